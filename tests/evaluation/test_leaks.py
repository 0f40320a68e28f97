"""Whatever is held out, changing it must not change any fitted model."""

import numpy as np
import polars as pl
import pytest

import featrec
from featrec import models
from featrec.evaluation import comparison
from featrec.evaluation.splits import NAMES, Split

PAIR = ["user", "item"]


@pytest.fixture
def fitted(monkeypatch):
    """Every recommender that `evaluate` fits, in order."""
    recommenders = []

    def spy(*arguments, **keywords):
        recommenders.append(featrec.fit(*arguments, **keywords))
        return recommenders[-1]

    monkeypatch.setattr(comparison, "fit", spy)
    return recommenders


def tampered(tables, pairs):
    """These pairs get the opposite rating, and every tag."""
    events, pairs = tables["events"], pairs.select(PAIR)
    changed = events.join(pairs, on=PAIR).with_columns(rating=6 - pl.col("rating"))
    tags = changed.drop("rating").join(tables["tags"].select("tag").unique(), how="cross")
    events = pl.concat([events.join(pairs, on=PAIR, how="anti"), changed.select(events.columns)])
    return featrec.Dataset(events, tables["features"], pl.concat([tables["tags"], tags]))


def everything(rec):
    lists = rec.recommend_all(60)
    return np.concatenate([lists["score"], rec.predict(lists.select(PAIR))["score"]])


CASES = [(model, "holdout") for model in models.NAMES] + [("fcr-r", name) for name in NAMES if name != "holdout"]


@pytest.mark.parametrize(("model", "split"), CASES)
def test_held_out_ratings_and_tags_never_reach_the_model(tables, data, fitted, model, split):
    folds = 2 if split == "k-fold" else 1
    fold = next(Split.of(split, folds).apply(data))
    scores = []
    for version in data, tampered(tables, fold.test):
        fitted.clear()
        featrec.evaluate(version, model, split, folds=folds)
        scores.append(everything(fitted[0]))
    np.testing.assert_array_equal(*scores)


def test_the_same_tampering_shows_when_it_is_in_the_training_data(tables, data):
    fold = next(Split.of("holdout").apply(data))
    honest, changed = (featrec.fit(version, "fcr-r") for version in (data, tampered(tables, fold.test)))
    assert not np.allclose(everything(honest), everything(changed))


def test_after_a_time_split_nothing_seen_is_later_than_the_cut(tables, fitted):
    """Events, tags and IDF counts must all be those of an export made at the cut."""
    events = tables["events"]
    cut = int(events["timestamp"].median())
    early, afterwards = pl.col("timestamp") <= cut, {"timestamp": pl.lit(cut + 1, pl.Int64)}
    late_tags = [
        events.filter(early).drop("rating").with_columns(tag=pl.lit("hindsight"), **afterwards),
        events.drop("rating").with_columns(user=pl.lit("visitor"), tag=pl.lit("a"), **afterwards),
    ]
    tags = pl.concat([tables["tags"], *late_tags])
    whole = featrec.Dataset(events, tables["features"], tags, half_life=100)
    featrec.evaluate(whole, "content", "time", cut=cut)

    export = featrec.Dataset(events.filter(early), tables["features"], tags.filter(early), half_life=100)
    seen, expected = fitted[0], featrec.fit(export, "content")
    columns = [*PAIR, "score"]
    ours, theirs = (rec.recommend_all(60).select(columns).sort(PAIR) for rec in (seen, expected))
    assert ours.select(PAIR).equals(theirs.select(PAIR))
    np.testing.assert_allclose(ours["score"], theirs["score"], atol=1e-6)
    for item in export.items.text:
        assert sorted(seen.item_features(item).rows()) == sorted(expected.item_features(item).rows())
