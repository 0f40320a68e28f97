"""Links to new items from the known ones that they are most like."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import nnls

import featrec
from featrec.models.fcr import lookalikes
from featrec.solvers.local_regression import local_weights
from tests.dense import sparse

FILMS = {f"{a}{b}{c}": [f"genre={a}", f"director={b}", f"decade={c}"] for a in "abcd" for b in "efgh" for c in "ijkl"}


def catalogue(films):
    return pl.DataFrame(
        [(film, name) for film, names in films.items() for name in names], ["item", "feature"], orient="row"
    )


@pytest.fixture(scope="module")
def events():
    """Every user has a few films at random, so that single features say next to nothing."""
    rng = np.random.default_rng(0)
    pairs = [(f"u{user}", str(film)) for user in range(150) for film in rng.choice(list(FILMS), 8, replace=False)]
    return pl.DataFrame(pairs, ["user", "item"], orient="row")


def fitted(events, films):
    return featrec.fit(featrec.Dataset(events, catalogue(films)), tune=False, factors=8)


def alike(rec, user, item):
    return rec.explain(user, item).filter(feature="(much alike)")


@pytest.mark.parametrize("seed", range(3))
def test_the_weights_solve_the_nonnegative_kernel_ridge_regression(seed):
    rng = np.random.default_rng(seed)
    rows = rng.random((14, 9)) * (rng.random((14, 9)) < 0.5) + np.eye(14, 9) + np.eye(14, 9, -9)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    queries, examples = rows[:3], rows[3:]
    nearest = sparse(queries @ examples.T)
    found = nearest.with_data(local_weights(nearest, sparse(examples), 1.0)).scipy().toarray()
    for query, weights in zip(queries, found, strict=True):
        gram, target = (0.15 * cosines + 0.85 * cosines**5 for cosines in (examples @ examples.T, examples @ query))
        root = np.linalg.cholesky(gram + np.eye(len(gram)))
        assert weights == pytest.approx(nnls(root.T, np.linalg.solve(root, target))[0], abs=1e-3)


def test_a_sequel_goes_to_those_who_saw_the_first_film(events):
    sequels = {f"{film} 2": names for film, names in FILMS.items()}
    lists = fitted(events, FILMS | sequels).recommend(events["user"].unique(), k=5, candidates=list(sequels))
    firsts = lists.select("user", pl.col("item").str.strip_suffix(" 2"))
    assert len(firsts.join(events, on=["user", "item"])) > 0.9 * len(lists)


def test_an_item_gets_the_same_links_from_an_update_as_from_the_fit_and_keeps_them_in_a_file(events, tmp_path):
    user, film = events.row(0)
    sequel = {"sequel": FILMS[film]}
    fitted(events, FILMS).save(path := tmp_path / "films.featrec")
    featrec.load(path).update(features=catalogue(sequel)).save(path)
    added, listed = alike(featrec.load(path), user, "sequel"), alike(fitted(events, FILMS | sequel), user, "sequel")
    assert added["contribution"].item() == pytest.approx(listed["contribution"].item(), rel=1e-4)
    assert film in added["evidence"].item()


def test_a_corrected_item_loses_its_old_links_and_a_known_item_has_none(events):
    user, film = events.row(0)
    rec = fitted(events, FILMS | {"sequel": FILMS[film]})
    assert len(alike(rec, user, "sequel")) == 1
    assert alike(rec, user, film).is_empty()
    corrected = rec.update(features=catalogue({"sequel": ["genre=x", "director=y", "decade=z"]}))
    assert alike(corrected, user, "sequel").is_empty()
    listed = corrected.recommend(user, candidates=["sequel"])["score"].item()
    assert listed == pytest.approx(corrected.explain(user, "sequel")["contribution"].sum(), abs=1e-5)


def test_a_large_catalogue_takes_its_examples_from_the_most_chosen(events, monkeypatch):
    monkeypatch.setattr(lookalikes, "_MOST_ENTRIES", 30)
    head = fitted(events, FILMS).model.ranking
    is_example, counts = head.terms[-1].examples.counts > 0, head.items.extras["events"]
    assert is_example.sum() == 10
    assert counts[is_example].min() >= counts[~is_example].max()
