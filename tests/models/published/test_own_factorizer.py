import pytest

import featrec
from examples import own_factorizer


@pytest.mark.filterwarnings("ignore:All ratings are equal")
def test_the_example_recommends_by_taste_and_its_model_needs_no_plug_in_to_load(shop_events, shop_features, tmp_path):
    rec = own_factorizer.fit(shop_events, shop_features)
    rec.save(tmp_path / "shop.featrec")
    loaded = featrec.load(tmp_path / "shop.featrec")
    assert loaded.settings["factorizer"] == "NonNegative"
    assert loaded.recommend(["ann", "bob"], k=1)["item"].to_list() == ["s3", "r3"]
    assert loaded.recommend(history=["r1"], k=1)["item"].to_list() == ["r2"]
    assert loaded.recommend("ann")["score"].to_list() == pytest.approx(rec.recommend("ann")["score"].to_list())
