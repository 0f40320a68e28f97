"""How much of a refit's NDCG@10 a user gets when they are folded in from their history instead.

    python benchmarks/fold_in.py TASK_FOLDER...

A folder holds train.csv and test.csv, and perhaps features.csv, tags.csv and candidates.csv. A tenth of the users
is left out of one fit and added with `update`; the refit has them all, and both have the settings that the first chose.
The refit also learns about items from those users. The last column shows what that alone is worth: the same share
for the users whom both fits had.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import featrec

K = 10


def read(path: Path) -> pl.DataFrame | None:
    return pl.read_csv(path, infer_schema=False) if path.exists() else None


def ndcg(rec: featrec.Recommender, test: pl.DataFrame, candidates: pl.DataFrame | None) -> float:
    relevant = test.group_by("user").len()
    hits = rec.recommend(relevant["user"], K, candidates=candidates).join(test, on=["user", "item"], how="semi")
    hits = hits.join(relevant, on="user")
    gains = 1 / np.log2(np.arange(2, K + 2))
    ideal = gains.cumsum()[np.minimum(hits["len"].to_numpy(), K) - 1]
    return float((gains[hits["rank"].to_numpy() - 1] / ideal).sum() / len(relevant))


def compare(task: Path, model: str) -> tuple[int, float, float, float]:
    train, test, features, tags, candidates = (
        read(task / f"{name}.csv") for name in ("train", "test", "features", "tags", "candidates")
    )
    late = pl.col("user").is_in(train["user"].unique().sort().sample(fraction=0.1, seed=0).to_list())
    early_tags, late_tags = (None, None) if tags is None else (tags.filter(~late), tags.filter(late))
    early = featrec.fit(featrec.Dataset(train.filter(~late), features, early_tags), model)
    folded = early.update(events=train.filter(late), tags=late_tags)
    refitted = featrec.fit(featrec.Dataset(train, features, tags), model, **early.settings)
    others, test = test.filter(~late).join(train, on="user", how="semi"), test.filter(late)
    control = ndcg(folded, others, candidates) / ndcg(refitted, others, candidates)
    return test["user"].n_unique(), ndcg(folded, test, candidates), ndcg(refitted, test, candidates), control


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--model", default="fcr")
    arguments = parser.parse_args()
    print("| Task | Users | Folded in | Refitted | Share | Share for fitted users |\n|---|---|---|---|---|---|")
    for task in arguments.tasks:
        users, folded, refitted, control = compare(task, arguments.model)
        shares = f"{folded / refitted:.1%} | {control:.1%}"
        print(f"| {task.name} | {users:,} | {folded:.4f} | {refitted:.4f} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
