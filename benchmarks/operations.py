"""How long each call on a recommender takes, on synthetic data of awkward shapes.

    python benchmarks/operations.py [--items 1000000 --features 1000000 --factors 16]

One feature is on every item, and user 0 has up to 100,000 events. The first call includes any index that it builds.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

import featrec


def synthetic(users: int, items: int, features: int, events: int) -> featrec.Dataset:
    rng, heavy = np.random.default_rng(0), min(100_000, items // 2)
    history = {
        "user": np.append(rng.integers(users, size=events), np.zeros(heavy, int)),
        "item": np.append((items * rng.random(events) ** 2).astype(int), np.arange(heavy)),
    }
    words = (features * rng.random((items, 5)) ** 2).astype(int) * [0, 1, 1, 1, 1]
    catalogue = pl.DataFrame({"item": np.arange(items).repeat(5), "feature": words.ravel()})
    catalogue = catalogue.with_columns(feature=pl.format("word=w{}", "feature"), title=pl.format("Title {}", "item"))
    return featrec.Dataset(history, catalogue)


def calls(rec: featrec.Recommender, path: Path) -> dict[str, Callable[[], object]]:
    numbers, latest = count(), [rec]

    def update(**sources: dict[str, list[object]]) -> None:
        latest[0] = latest[0].update(**sources)

    pairs = pl.DataFrame({"user": np.arange(100_000) % 5000, "item": np.arange(100_000) % 4999})
    return {
        "recommend": lambda: rec.recommend(5),
        "with reasons": lambda: rec.recommend(5, reasons=True),
        "with reasons, for user 0": lambda: rec.recommend(0, reasons=True),
        "for an unknown user": lambda: rec.recommend(-1),
        "for a visitor, steered": lambda: rec.recommend(history=[1, 2], likes="w1", mute="w2"),
        "filtered and capped": lambda: rec.recommend(5, any_of="w1", per_group=("word", 2)),
        "for 5,000 users": lambda: rec.recommend(range(1, 5001)),
        "for 5,000 users, with reasons": lambda: rec.recommend(range(1, 5001), reasons=True),
        "predict one pair": lambda: rec.predict([(5, 7)]),
        "predict 100,000 pairs": lambda: rec.predict(pairs),
        "explain": lambda: rec.explain(5, 7),
        "explain, for user 0": lambda: rec.explain(0, 7),
        "profile": lambda: rec.profile(5),
        "similar": lambda: rec.similar(7),
        "similar, by title": lambda: rec.similar("title 7"),
        "audience": lambda: rec.audience(7),
        "search items": lambda: rec.search_items("le 12"),
        "update with one more event": lambda: update(events={"user": [1 + next(numbers) % 5000], "item": [7]}),
        "update with one more item": lambda: update(features={"item": [-1 - next(numbers)], "feature": ["word=w1"]}),
        "recommend, after these": lambda: latest[0].recommend(5),
        "erase": lambda: rec.erase(9),
        "save": lambda: latest[0].save(path),
        "load and recommend": lambda: featrec.load(path).recommend(5),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"users": 20_000, "items": 20_000, "features": 2000, "events": 400_000, "factors": 64}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    size = parser.parse_args()
    data = synthetic(size.users, size.items, size.features, size.events)
    rec = featrec.fit(data, factors=size.factors, epochs=2, tune=False)
    print("| Call | First, ms | Then, median ms |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, call in calls(rec, Path(folder, "m.featrec")).items():
            times: list[float] = []
            while len(times) < 2 or sum(times[1:]) < 0.3:
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
            print(f"| {name} | {1e3 * times[0]:.2f} | {1e3 * np.median(times[1:]):.2f} |", flush=True)


if __name__ == "__main__":
    main()
