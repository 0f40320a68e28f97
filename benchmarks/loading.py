"""How long `Dataset` takes on synthetic events, beside a bare Polars read with id encoding.

    python benchmarks/loading.py [--events 1000000 10000000]

Each figure is the best of three runs, each in a fresh process, so that peak memory is its own.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from featrec.data import Dataset

SHAPES = ("number ids", "number ids, ratings and times", "text ids")


def synthetic(events: int, shape: str) -> pl.DataFrame:
    """Power-law users and items, in no order, with repeats."""
    rng = np.random.default_rng(0)
    users, items = ((size * rng.random(events) ** 2).astype(np.int64) for size in (events // 50, events // 200))
    table = pl.DataFrame({"user": users, "item": items})
    if "ratings" in shape:
        times = rng.integers(1_500_000_000, 1_700_000_000, events)
        return table.with_columns(rating=rng.integers(1, 11, events) / 2, timestamp=times)
    if "text" in shape:
        return table.select(user=pl.format("customer-{}", "user"), item=pl.format("SKU{}", "item"))
    return table


def bare(path: str) -> object:
    """Read, and number each column's distinct ids from 0 by the faster of Polars' ways for its type."""
    table = pl.read_csv(path)
    codes = [
        pl.col(name).cast(pl.Categorical(pl.Categories.random())).to_physical()
        if table[name].dtype == pl.String
        else pl.col(name).replace_strict(ids := table[name].unique(), pl.int_range(len(ids), eager=True))
        for name in ("user", "item")
    ]
    return table.with_columns(codes)


def run_once(reader: str, path: str) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    {"bare": bare, "featrec": Dataset}[reader](path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, peak]))


def in_fresh_process(*arguments: object) -> bytes:
    return subprocess.run([sys.executable, __file__, *map(str, arguments)], check=True, stdout=subprocess.PIPE).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--once", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.once:
        return run_once(*arguments.once)
    if arguments.write:
        return synthetic(arguments.events[0], arguments.write[0]).write_csv(arguments.write[1])

    print("| Events | Columns | Polars, s | featrec, s | Ratio | Ratio of CPU time | Peak memory, MB |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.csv")
        for events in arguments.events:
            for shape in SHAPES:
                in_fresh_process("--events", events, "--write", shape, path)
                theirs, ours = (
                    np.min([json.loads(in_fresh_process("--once", reader, path)) for _ in range(arguments.runs)], 0)
                    for reader in ("bare", "featrec")
                )
                ratios = f"{ours[0] / theirs[0]:.2f} | {ours[1] / theirs[1]:.2f}"
                print(
                    f"| {events:,} | {shape} | {theirs[0]:.2f} | {ours[0]:.2f} | {ratios} | {ours[2]:,.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
