import math

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel

import featrec
from featrec import FeatrecWarning, InputError
from featrec.evaluation import score
from featrec.evaluation.splits import NAMES, Split


def frame(rows, columns="user item"):
    return pl.DataFrame(rows, columns.split(), orient="row")


def mean(evaluation, metric, model):
    return evaluation.table.filter(metric=metric, model=model)["mean"].item()


@pytest.fixture(scope="module")
def best_sellers():
    """Ann is shown a, b, c, d, e in that order. `all` has seen everything, and is shown nothing."""
    rows = [(f"u{n}", item) for n in range(5) for item in "abcde"[: n + 1]]
    return featrec.fit(featrec.Dataset(frame([*rows, ("ann", "z"), *(("all", item) for item in "abcdez")])), "popular")


def test_a_worked_list(best_sellers):
    figures = score(best_sellers, frame([("ann", "a"), ("ann", "c")]), k=5)
    expected = {"ndcg@5": 0.9197, "recall@5": 1, "precision@5": 0.4, "map@5": 5 / 6, "coverage@5": 5 / 6}
    assert figures == pytest.approx(expected, abs=5e-5)


def test_an_empty_list_counts_as_zero(best_sellers):
    assert score(best_sellers, frame([("ann", "a"), ("all", "y")]))["ndcg@10"] == 0.5


def test_an_unknown_item_is_a_miss_and_an_unknown_user_is_left_out(best_sellers):
    held_out = frame([("ann", "a"), ("ann", "a"), ("ann", "y"), ("nobody", "e")])
    assert score(best_sellers, held_out)["recall@10"] == 0.5
    with pytest.raises(InputError, match="users whom the model knows"):
        score(best_sellers, held_out[3:])


def test_users_may_be_ranked_a_few_at_a_time(tables, monkeypatch):
    rec, held_out = featrec.fit(featrec.Dataset(tables["events"][::2]), "popular"), tables["events"][1::2]
    at_once = score(rec, held_out)
    monkeypatch.setattr("featrec.evaluation.scoring._PLACES_AT_ONCE", 70)
    assert score(rec, held_out) == at_once


def test_candidates_narrow_the_lists(best_sellers):
    figures = score(best_sellers, frame([("ann", "e")]), k=1, candidates=pl.DataFrame({"item": ["e", "z"]}))
    assert (figures["ndcg@1"], figures["coverage@1"]) == (1, 0.5)


def test_what_counts_as_a_hit_follows_the_models_scale(data):
    rec = featrec.fit(data, "popular")
    first, second = rec.recommend("u0", 2)["item"]
    held_out = frame([("u0", first, 4), ("u0", second, 5)], "user item rating")
    assert score(rec, held_out, k=2)["precision@2"] == 1
    assert score(rec, held_out, k=2, min_rating=5)["precision@2"] == 0.5


def test_figures_match_a_loop_over_users(data):
    (fold,) = Split.of("holdout").apply(data)
    rec = featrec.fit(fold.train, "bias")
    errors = (rec.predict(fold.test)["score"] - fold.test["rating"]).to_numpy()
    gains = []
    for (user,), liked in fold.test.filter(pl.col("rating") >= 4).group_by("user"):
        found = sum(1 / math.log2(2 + n) for n, item in enumerate(rec.recommend(user)["item"]) if item in liked["item"])
        gains.append(found / sum(1 / math.log2(2 + n) for n in range(len(liked))))
    evaluation = featrec.evaluate(data, "bias", "holdout")
    assert mean(evaluation, "rmse", "bias") == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert mean(evaluation, "mae", "bias") == pytest.approx(np.abs(errors).mean())
    assert mean(evaluation, "ndcg@10", "bias") == pytest.approx(np.mean(gains))


@pytest.mark.parametrize("split", NAMES)
def test_the_planted_taste_is_found_under_every_split(data, split):
    evaluation = featrec.evaluate(data, "content", split)
    assert mean(evaluation, "ndcg@10", "content") > 1.5 * mean(evaluation, "ndcg@10", "popular")
    assert evaluation.table.filter(metric="ndcg@10", model="content")["p_baseline"].item() < 0.05


def test_new_items_can_be_ranked_among_themselves(implicit):
    whole, only = (featrec.evaluate(implicit, "content", "new-item", only_new=flag, k=12) for flag in (False, True))
    assert mean(whole, "recall@12", "popular") == 0
    assert mean(only, "recall@12", "popular") == 1


def test_notes_count_the_hits_that_no_model_can_find(tables):
    loner = frame([("loner", "i0")])
    data = featrec.Dataset(pl.concat([tables["events"].select("user", "item"), loner]))
    assert featrec.evaluate(data, "popular", "new-item").notes == (
        "Users with no history are not ranked; they hold 1 of 481 possible hits.",
        "Items with no features and no training events hold 481 of 481 possible hits.",
    )


def test_a_trivial_baseline_is_always_beside_the_models(data, implicit):
    table = featrec.evaluate(data, ["bias"], "holdout").table
    assert table.filter(metric="rmse")["model"].to_list() == ["bias", "mean"]
    assert "popular" in table.filter(metric="ndcg@10")["model"]
    table = featrec.evaluate(implicit, ["popular", "content"], "holdout").table
    assert table.filter(metric="ndcg@10")["model"].to_list() == ["popular", "content"]
    assert "rmse" not in table["metric"]


def test_rmse_on_equal_ratings_is_flagged(tables, implicit):
    fives = featrec.Dataset(tables["events"].with_columns(rating=5.0))
    for data, metrics in (fives, None), (implicit, ["rmse"]):
        with pytest.warns(FeatrecWarning, match="meaningless"):
            evaluation = featrec.evaluate(data, "mean", "holdout", metrics=metrics)
        assert "meaningless" in str(evaluation)
        assert mean(evaluation, "rmse", "mean") == 0


def test_spread_and_t_tests_are_over_the_folds(data):
    evaluation = featrec.evaluate(data, ["bias", "fcr-a"], metrics=["rmse"], folds=4)
    errors = {name: evaluation.folds.filter(metric="rmse", model=name)["value"] for name in ("bias", "fcr-a", "mean")}
    row = evaluation.table.filter(metric="rmse", model="bias").row(0, named=True)
    best = min(errors.values(), key=pl.Series.mean)
    assert best is errors["fcr-a"]
    assert row["std"] == pytest.approx(np.std(errors["bias"].to_numpy(), ddof=1))
    assert row["p_baseline"] == pytest.approx(ttest_rel(errors["bias"], errors["mean"]).pvalue)
    assert row["p_best"] == pytest.approx(ttest_rel(errors["bias"], best).pvalue)
    assert len(evaluation.folds.filter(metric="fit_seconds")) == 12


def test_one_model_can_enter_with_several_settings(data):
    entrants = [("fcr-a", {"factors": 1}), ("fcr-a", {"factors": 4}), "fcr-a"]
    evaluation = featrec.evaluate(data, entrants, "holdout", settings={"factors": 4})
    one, four, shared = (mean(evaluation, "rmse", f"fcr-a{label}") for label in (" factors=1", " factors=4", ""))
    assert one != four == shared
    assert evaluation.tests.filter(metric="rmse", model="fcr-a", against="fcr-a factors=4")["p_value"].item() is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": ["svd"]}, "no model 'svd'"),
        ({"models": [("pmf", {"factors": 0})]}, "factors"),
        ({"models": [3]}, "a name or"),
        ({"settings": {"depth": 1}}, "none of the models"),
        ({"metrics": ["auc"]}, "no metric 'auc'"),
        ({"k": 0}, "k must"),
        ({"k": 10**9}, "at most"),
        ({"min_rating": 6}, "no rating reaches"),
    ],
)
def test_bad_arguments_are_refused(data, arguments, message):
    with pytest.raises(InputError, match=message):
        featrec.evaluate(data, **{"models": "bias"} | arguments)


def test_users_with_one_event_each_leave_nothing_to_measure():
    with pytest.raises(InputError, match="nothing can be measured"):
        featrec.evaluate(featrec.Dataset(frame([(f"u{n}", f"i{n % 3}") for n in range(20)])), "popular")
