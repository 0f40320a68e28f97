"""The ranking head's parts, and its choice of settings, on synthetic data."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import approx_fprime

import featrec
from benchmarks import synthetic
from featrec.core.histories import Histories
from featrec.core.interactions import Interactions
from featrec.core.sparse import Csr, floats, ints
from featrec.core.threads import SERIAL
from featrec.evaluation import score
from featrec.models.base import Run
from featrec.models.fcr import tuning
from featrec.models.fcr.blend import Blend, Gain
from featrec.models.fcr.data import RankingData
from featrec.models.fcr.ease import Ease
from featrec.models.fcr.item_knn import ItemKnn
from featrec.models.fcr.settings import RankingSettings
from featrec.models.fcr.softmax import SoftmaxLoss
from featrec.models.fcr.validation import near_duplicates
from featrec.models.sampling import sample_users
from featrec.models.training import LocalData
from featrec.solvers.sparse_product import longest_row
from tests.dense import sparse


@pytest.fixture(scope="module")
def world():
    """Planted topics. A fifth of the items is new, and a fifth of the other events is held out."""
    rng, events = np.random.default_rng(0), synthetic.events(16_000, users=600, items=2000)
    new = rng.random(2000) < 0.2
    held = new[events["item"]] | (rng.random(len(events)) < 0.2)
    train, test, features = events.filter(~held), events.filter(held), synthetic.features(2000, vocabulary=3000)
    data = featrec.Dataset(train, features)
    return data, featrec.fit(data, factors=32), test, new


def test_the_blend_gradient_is_the_slope_of_its_loss():
    rng = np.random.default_rng(0)
    items = ints([[*rng.permutation(12)[:5], -1] for _ in range(9)])
    chosen = floats((rng.random(items.shape) < 0.3) & (items >= 0))
    traits = floats(np.column_stack([np.ones(12), rng.normal(0, 0.5, (12, 5))]))
    loss = SoftmaxLoss(
        items, floats(rng.random((4, 9, 6))), chosen, floats(rng.normal(size=9)), traits, np.arange(12) < 8
    )
    blend = Blend(dict.fromkeys("abcd", Gain()), 0).with_flat(weights := rng.normal(0, 0.3, 53))
    slope = approx_fprime(weights, lambda at: loss(blend.with_flat(at))[0], 1e-3)
    assert loss(blend)[1] == pytest.approx(slope, rel=0.02, abs=0.03)


def test_neighbours_are_the_weighted_cosines_of_audiences():
    events = 1.0 * (np.random.default_rng(0).random((30, 12)) < 0.3)
    events[:, 0] = 1
    users, items = events.sum(axis=1), events.sum(axis=0)
    cosines = events.T @ (events / np.sqrt(users)[:, None]) / np.sqrt(np.outer(items, items)) * (1 - np.eye(12))
    data = RankingData.of(LocalData(Interactions(Histories(sparse(events)), Csr.empty(12, 0), ints([])), SERIAL))
    found = ItemKnn.fit(data, RankingSettings(ease=False), Run())[0].links
    assert found.scipy().toarray() == pytest.approx(cosines, abs=1e-5)


def test_only_histories_too_long_to_afford_are_left_out_of_the_neighbours():
    assert longest_row(np.array([3, 2000, 40])) == 2000
    assert 2000 <= longest_row(np.array([3, 2000, 100_000])) < 100_000


def test_near_duplicates_are_users_with_nearly_the_same_long_history():
    events = np.zeros((5, 40))
    events[0, :10] = events[1, 8:25] = events[2, 1:11] = events[3, 30:32] = events[4, 30:32] = 1
    assert near_duplicates(sparse(events)).tolist() == [0, 1, 0, 3, 4]


def test_a_sample_holds_whole_histories_and_only_what_they_touch(world):
    whole = world[0].interactions
    sample = sample_users(LocalData(whole, SERIAL), 1000, 0)
    events = sample.histories.events
    assert 1000 <= len(events.data) < 1000 + whole.histories.events.counts.max()
    assert set(events.counts) <= set(whole.histories.events.counts)
    assert sample.n_items < whole.n_items
    assert sample.catalogue.column_counts().all()


def test_the_fit_reports_its_validation_beside_the_most_popular_list(world):
    figures = world[1].model.validation
    assert figures["ndcg"] > 2 * figures["popular_ndcg"] > 0
    assert figures["feature_gain"] > 0.01
    assert figures["new_item_ndcg"] > 0.1


def test_the_chosen_settings_give_the_same_model(world):
    data, rec, _, _ = world
    assert list(rec.model.ranking.blend.gains) == ["factors", "content_profile", "ease", "lookalikes"]
    assert featrec.fit(data, **rec.settings).recommend_all().equals(rec.recommend_all())


def test_settings_that_were_given_are_not_searched(world):
    given = {"factors": 8, "penalty": 3.3, "confidence": 7, "rarity": 0.1, "feature_weight": 2}
    assert given.items() <= featrec.fit(world[0], **given).settings.items()


def test_large_data_is_tuned_on_a_sample(world, monkeypatch):
    monkeypatch.setattr(tuning, "sample_size", lambda events: 7000)
    data, rec, test, _ = world
    assert score(featrec.fit(data, factors=32), test)["ndcg@10"] > 0.9 * score(rec, test)["ndcg@10"]


def test_new_and_known_items_share_one_scale(world):
    _, rec, test, new = world
    mixed, known = rec.recommend_all(), rec.recommend_all(candidates=np.flatnonzero(~new))
    assert 0.5 < new[mixed["item"]].mean() / new[test["item"]].mean() < 2
    assert len(mixed.join(test, on=["user", "item"])) > len(known.join(test, on=["user", "item"]))


def test_a_new_item_is_explained_by_its_features_alone(world):
    _, rec, _, new = world
    assert set(rec.explain(0, int(np.flatnonzero(new)[0])).filter(pl.col("contribution") != 0)["kind"]) == {"feature"}


def test_the_tags_that_a_user_chose_decide_between_items():
    """The paper's example: A chose W and X for one feature, and B for the other."""
    features = {"W": "anti-allergy rose", "X": "anti-allergy rose", "Y": "anti-allergy orange", "Z": "sun-proof rose"}
    catalogue = pl.DataFrame(
        [(j, t) for j, words in features.items() for t in words.split()], ["item", "feature"], orient="row"
    )
    tags = pl.DataFrame({"user": list("AABB"), "item": list("WXWX"), "tag": ["anti-allergy"] * 2 + ["rose"] * 2})
    rec = featrec.fit(featrec.Dataset(tags.drop("tag"), catalogue, tags))
    assert rec.recommend(["A", "B"], 1)["item"].to_list() == ["Y", "Z"]


def test_someone_who_disliked_everything_gets_popular_items_and_not_more_of_it(clubs):
    rec = featrec.fit(featrec.Dataset(clubs.events, clubs.features), tune=False, rating_sweeps=5)
    rec = rec.update(events=pl.DataFrame({"user": ["ed", "flo"], "item": "i0", "rating": [1.0, 5.0]}))
    assert rec.recommend(["ed", "flo"], 1)["source"].to_list() == ["popular", "personal"]
    assert rec.recommend(history={"i0": 1}, k=1)["source"].to_list() == ["popular"]


def test_a_profile_is_not_empty_when_features_serve_new_items_only(shop_data):
    assert set(featrec.fit(shop_data, feature_weight=0).profile("ann")["feature"]) == {"scifi", "space"}


def test_a_folded_in_user_gets_the_same_list_alone_as_among_others(world):
    users = list(range(40))
    rec = world[1].update(events={"user": users, "item": [7] * 40})
    assert pl.concat(rec.recommend(user) for user in users).equals(rec.recommend(users))


@pytest.mark.parametrize("seed", range(8))
def test_next_to_no_penalty_on_next_to_no_data_still_gives_lists(seed):
    user, item = np.random.default_rng(seed).integers(3, size=(2, 100))
    data = featrec.Dataset({"user": user, "item": item}, {"item": np.arange(5), "feature": list("abcab")})
    rec = featrec.fit(data, tune=False, penalty=1e-6, feature_weight=1000)
    assert rec.recommend_all(3, include_seen=True)["score"].is_finite().sum() == 9


@pytest.mark.parametrize("weight", [0, 2])
def test_a_learned_link_is_a_weight_of_the_ridge_regression_of_one_item_on_the_others(weight, monkeypatch):
    monkeypatch.setattr("featrec.solvers.sparse_inverse._STEPS", 12)
    rng = np.random.default_rng(0)
    events, features = 1.0 * (rng.random((30, 13)) < 0.2), sparse(1.0 * (rng.random((13, 5)) < 0.4))
    events[:, 0], events[:, 6] = 1, 0
    data = RankingData.of(LocalData(Interactions(Histories(sparse(events)), features, ints([0] * 5)), SERIAL))
    users, known = events.sum(axis=1), np.flatnonzero(events.any(axis=0))
    weights = users**-0.5 / np.average(users**-0.5, weights=users)
    described = weight * np.sqrt(users.sum() / len(known)) * data.x.scipy().toarray().T
    z = np.vstack([events * np.sqrt(weights)[:, None], described])
    expected = np.zeros((13, 13))
    for j in known:
        rest = known[known != j]
        ridge = np.diag(20 * events.sum(axis=0)[rest] ** 0.5)
        expected[rest, j] = np.linalg.solve(z[:, rest].T @ z[:, rest] + ridge, z[:, rest].T @ z[:, j])
    found = Ease.fit(data, RankingSettings(link_features=weight, link_penalty=20), Run())[0].links
    assert found.scipy().toarray() == pytest.approx(expected, abs=1e-4)


def test_the_quickest_fit_keeps_to_cosines(world):
    events = world[0].events
    assert list(featrec.fit(featrec.Dataset(events), tune=False, factors=4).model.ranking.blend.gains)[1:] == [
        "item_knn"
    ]


@pytest.mark.parametrize("seed", range(3))
def test_on_small_data_shuffled_features_are_left_out_and_real_ones_kept(seed):
    rng = np.random.default_rng(seed)
    tastes, topics = rng.integers(10, size=(150, 1)), rng.integers(10, size=200)
    user, item = np.nonzero(rng.random((150, 200)) < np.where(tastes == topics, 0.3, 0.03))

    def fit(features):
        catalogue = {"item": np.arange(200), "feature": [f"g{topic}" for topic in features]}
        return featrec.fit(featrec.Dataset({"user": user, "item": item}, catalogue), factors=32)

    bare = featrec.fit(featrec.Dataset({"user": user, "item": item}), factors=32)
    junk, real = fit(rng.permutation(topics)), fit(topics)
    assert (junk.settings["feature_weight"], real.settings["feature_weight"]) == (0, 1)
    shared = junk.recommend_all().join(bare.recommend_all(), on=["user", "item"])
    assert len(shared) > 0.97 * len(bare.recommend_all())
