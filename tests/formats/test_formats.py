"""What a release has stored opens in every later one. Never write these files again: add a folder for a new format.

Each model was fitted on a synthetic shop, and its `meta` holds the predictions that it gave then.
"""

import shutil
from pathlib import Path

import pytest

import featrec
from featrec.models import NAMES
from featrec.service.live import going_live

FIRST = Path(__file__).parent / "1"


def same(table, stored):
    assert table["item"].to_list() == stored["item"]
    assert table["score"].to_list() == pytest.approx(stored["score"], rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_a_model_of_format_1_answers_as_it_did(name):
    rec = featrec.load(FIRST / f"{name}.featrec")
    pairs = [("ann", item) for item in rec.meta["predicted"]["item"]]
    same(rec.predict(pairs), rec.meta["predicted"])
    same(rec.update(events=rec.meta["arrivals"]).predict([("ed", item) for _, item in pairs]), rec.meta["folded"])


def test_a_store_of_format_1_replays_its_writes(tmp_path):
    for name in "content.featrec", "content.featrec.sqlite":
        shutil.copy(FIRST / name, tmp_path)
    with going_live(tmp_path / "content.featrec") as live:
        assert live.recommender.recommend("flo", 2)["item"].to_list() == ["r2", "n2"]
