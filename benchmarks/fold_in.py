"""How much of a refit's NDCG@10 a user gets when they are folded in from their history instead.

    python benchmarks/fold_in.py TASK_FOLDER...

A folder holds train.csv and test.csv, and perhaps features.csv, tags.csv and candidates.csv. In each of 12 rounds,
a fiftieth of the users is left out of the fit and added with `update`. The refit has them all, and chose the settings.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import featrec

K, ROUNDS = 10, 12


def read(path: Path) -> pl.DataFrame | None:
    return pl.read_csv(path, infer_schema=False) if path.exists() else None


def ndcg(rec: featrec.Recommender, test: pl.DataFrame, candidates: pl.DataFrame | None) -> float:
    relevant = test.group_by("user").len()
    hits = rec.recommend(relevant["user"], K, candidates=candidates).join(test, on=["user", "item"], how="semi")
    hits = hits.join(relevant, on="user")
    gains = 1 / np.log2(np.arange(2, K + 2))
    ideal = gains.cumsum()[np.minimum(hits["len"].to_numpy(), K) - 1]
    return float((gains[hits["rank"].to_numpy() - 1] / ideal).sum() / len(relevant))


def compare(task: Path, model: str) -> tuple[int, float, float]:
    train, test, features, tags, candidates = (
        read(task / f"{name}.csv") for name in ("train", "test", "features", "tags", "candidates")
    )
    refitted = featrec.fit(featrec.Dataset(train, features, tags), model)
    users, rounds = train["user"].unique().sort().shuffle(seed=0), []
    for turn in range(ROUNDS):
        late = pl.col("user").is_in(users.gather_every(50, turn).to_list())
        early_tags, late_tags = (None, None) if tags is None else (tags.filter(~late), tags.filter(late))
        early = featrec.fit(featrec.Dataset(train.filter(~late), features, early_tags), model, **refitted.settings)
        folded, theirs = early.update(events=train.filter(late), tags=late_tags), test.filter(late)
        rounds.append((theirs["user"].n_unique(), *(ndcg(rec, theirs, candidates) for rec in (folded, refitted))))
    sizes, *scores = zip(*rounds, strict=True)
    return sum(sizes), *np.average(scores, axis=1, weights=sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--model", default="fcr")
    arguments = parser.parse_args()
    print("| Task | Users | Folded in | Refitted | Share |\n|---|---|---|---|---|")
    for task in arguments.tasks:
        users, folded, refitted = compare(task, arguments.model)
        print(f"| {task.name} | {users:,} | {folded:.4f} | {refitted:.4f} | {folded / refitted:.1%} |", flush=True)


if __name__ == "__main__":
    main()
