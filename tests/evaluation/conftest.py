import numpy as np
import polars as pl
import pytest

import featrec

DAY = 86_400
START = 1_600_000_000


@pytest.fixture(scope="session")
def tables():
    """Synthetic: 40 users each like one of four genres, and mostly choose it among 60 items."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(40):
        liked = np.arange(60) % 4 == user % 4
        chances = np.where(liked, 12, 1)
        for item in rng.choice(60, 12, replace=False, p=chances / chances.sum()):
            rows.append((f"u{user}", f"i{item}", float(rng.integers(4, 6) if liked[item] else rng.integers(1, 3))))
    events = pl.DataFrame(rows, ["user", "item", "rating"], orient="row")
    events = events.with_columns(timestamp=START + DAY * rng.permutation(len(events)))
    features = pl.DataFrame({"item": [f"i{n}" for n in range(60)], "feature": [f"genre={n % 4}" for n in range(60)]})
    tags = events.drop("rating").with_columns(tag=rng.choice(list("abcdef"), len(events)))[::2]
    return {"events": events, "features": features, "tags": tags}


@pytest.fixture(scope="session")
def data(tables):
    return featrec.Dataset(**tables)


@pytest.fixture(scope="session")
def implicit(tables):
    return featrec.Dataset(tables["events"].drop("rating"), tables["features"])
