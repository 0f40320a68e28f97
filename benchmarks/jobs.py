"""How long the jobs that start from files take, from Python and on the command line.

    python benchmarks/jobs.py [--events 100000] [--only reading fitting evaluating]

The data is synthetic: ratings with times and text ids, and a catalogue with titles, words and descriptions. Every
model has its default settings. Python's time leaves out imports and compilation; a command's is its whole process.
"""

import argparse
import gzip
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import synthetic
from interfaces import command, seconds, shown

import featrec
from featrec import models

SHEET_ROWS = 200_000


def write_files(events, folder):
    rng, items = np.random.default_rng(3), synthetic.shape(events)[1]
    table = synthetic.rated(synthetic.events(events, seed=3)).sample(fraction=1, shuffle=True, seed=3)
    times = pl.from_epoch(pl.Series(rng.integers(1_500_000_000, 1_700_000_000, len(table))))
    table = table.with_columns(user=pl.format("u{}", "user"), item=pl.format("SKU{}", "item"), timestamp=times)
    table.write_csv(folder / "events.csv")
    (folder / "events.csv.gz").write_bytes(gzip.compress((folder / "events.csv").read_bytes(), 1))
    european = table.write_csv(separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M")
    (folder / "european.csv").write_text(european, "utf-16")
    table.write_parquet(folder / "events.parquet")
    table.write_ipc(folder / "events.arrow")
    table.write_ndjson(folder / "events.jsonl")
    table.write_json(folder / "events.json")
    table.head(SHEET_ROWS).write_excel(folder / "events.xlsx")

    long = synthetic.features(items, seed=3).with_columns(item=pl.format("SKU{}", "item"))
    long.write_csv(folder / "long.csv")
    words = pl.Series((30_000 * rng.random((items, 150)) ** 3).astype(int)).arr.to_list()
    texts = words.list.eval(pl.format("word{}", pl.element())).list.join(" ")
    wide = long.group_by("item", maintain_order=True).agg(keywords=pl.col("feature").str.join("|"))
    wide = wide.with_columns(title=pl.format("Title {}", "item"), price=rng.lognormal(3, 1, items), description=texts)
    wide.write_csv(folder / "wide.csv")
    table.select("user", "item", tag=pl.format("t{}", pl.col("item").hash() % 5000)).write_csv(folder / "tags.csv")


def reading(folder):
    formats = {
        "CSV": "events.csv",
        "CSV, gzipped": "events.csv.gz",
        "CSV in UTF-16, with semicolons and day-first dates": "european.csv",
        "Parquet": "events.parquet",
        "Arrow": "events.arrow",
        "JSON Lines": "events.jsonl",
        "JSON": "events.json",
        f"Excel, up to {SHEET_ROWS:,} rows": "events.xlsx",
    }
    for name, file in formats.items():
        yield f"Read {name}", partial(featrec.Dataset, folder / file), ["inspect", file]
    for name, role, file in (
        ("a long file of features", "features", "long.csv"),
        ("a catalogue with descriptions of 150 words", "features", "wide.csv"),
        ("a tag on every pair", "tags", "tags.csv"),
    ):
        call = partial(featrec.Dataset, folder / "events.csv", **{role: folder / file})
        yield f"Read CSV and {name}", call, ["inspect", "events.csv", f"--{role}", file]


def fitting(folder):
    data = featrec.Dataset(folder / "events.csv", folder / "long.csv")
    for name in models.NAMES:
        line = ["fit", "events.csv", "--features", "long.csv", "--model", name, "-o", "model.featrec"]
        yield f"Fit `{name}`", partial(featrec.fit, data, name), line


def evaluating(folder):
    data = featrec.Dataset(folder / "events.csv", folder / "long.csv")
    for split in "holdout", "time", "new-item", "new-user":
        line = ["evaluate", "events.csv", "--features", "long.csv", "--model", "content", "--split", split]
        call = partial(featrec.evaluate, data, "content", split, folds=1)
        yield f"Evaluate `content` and two baselines, {split}", call, [*line, "--folds", "1"]
    rec = featrec.fit(data, tune=False)
    rec.save(folder / "lists.featrec")
    for file in "lists.csv", "lists.parquet":
        call = lambda file=file: featrec.data.write_table(rec.recommend_batches(), folder / file)  # noqa: E731
        yield f"Write everyone's top-10 to {file}", call, ["recommend", "lists.featrec", "--all-users", "-o", file]


def main():
    parts = {part.__name__: part for part in (reading, fitting, evaluating)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", featrec.FeatrecWarning)
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as real:
        write_files(10_000, Path(small))
        write_files(arguments.events, Path(real))
        print("| Job | Python | Command |\n|---|---|---|")
        for part in arguments.only:
            for (_, warm_up, _), (name, call, line) in zip(*map(parts[part], map(Path, (small, real))), strict=True):
                warm_up()
                times = seconds(call), seconds(partial(command, *line, folder=real))
                print(f"| {name} | {' | '.join(map(shown, times))} |", flush=True)


if __name__ == "__main__":
    main()
