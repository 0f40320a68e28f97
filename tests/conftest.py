"""Fixtures that every test folder shares."""

from pathlib import Path

import polars as pl
import pytest
from hypothesis import settings

settings.register_profile("featrec", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("featrec")

SHOP_EVENTS = {"ann": "s1 s2", "bob": "r1 r2", "cy": "s1 s2 s3", "di": "r1 r2 r3"}
SHOP_FEATURES = dict.fromkeys(["s1", "s2", "s3"], "scifi space") | dict.fromkeys(["r1", "r2", "r3"], "romance paris")


def long_table(words, columns):
    rows = [(key, word) for key, text in words.items() for word in text.split()]
    return pl.DataFrame(rows, schema=columns, orient="row")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets and benchmark tasks, beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data sets are not in ../shared")
    return folder


@pytest.fixture(scope="session")
def shop_events():
    """The small shop: two users who read science fiction and two who read romance."""
    return long_table(SHOP_EVENTS, ["user", "item"])


@pytest.fixture(scope="session")
def shop_features():
    return long_table(SHOP_FEATURES, ["item", "feature"])


@pytest.fixture(scope="session")
def shop_data(shop_events, shop_features):
    import featrec

    return featrec.Dataset(shop_events, features=shop_features)


@pytest.fixture(scope="session")
def shop(shop_data):
    """The default model, fitted on the small shop."""
    import featrec

    return featrec.fit(shop_data)
