"""The default model on synthetic data of unusual shape, large enough for a search of its settings."""

import numpy as np

import featrec


def test_features_still_count_when_each_item_has_one_event():
    items = np.arange(6000)
    users = np.random.default_rng(0).integers(80, size=len(items)) * 5 + items % 5
    data = featrec.Dataset({"user": users, "item": items}, {"item": items, "feature": [f"g{j % 5}" for j in items]})
    lists = featrec.fit(data, factors=16).recommend_all(k=5)
    assert (lists["user"] % 5 == lists["item"] % 5).mean() > 0.9
