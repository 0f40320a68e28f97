"""Every way of getting a score, against the equation written out densely."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from featrec.core.patched import Patched
from featrec.core.sparse import Csr, floats
from featrec.scoring.items import Items
from featrec.scoring.parts import FeatureMatch, ItemLinks
from featrec.scoring.scorer import ItemIndex, Users
from tests.dense import sparse

FEATURES = 7
sizes = st.integers(1, 11), st.integers(1, 90), st.integers(1, 20), st.integers(0, 1000)


def example(n_users, n_items, width, seed):
    """Some items are corrected and two are added, in two patches, of which the newer overrules the older."""
    rng = np.random.default_rng(seed)

    def some(*shape):
        return rng.random(shape) * (rng.random(shape) < 0.4)

    total = n_items + 2
    u, f, e = (floats(rng.normal(size=(rows, width))) for rows in (n_users, FEATURES, total))
    x, own = some(total, FEATURES), some(n_users, FEATURES)
    history, links = some(n_users, total), some(n_items, n_items)
    baselines, shared, direct = (floats(rng.random(size)) for size in (n_users, total, total))
    scores = baselines[:, None] + u @ f.T @ x.T * shared + own @ x.T * direct + u @ e.T
    scores += history @ np.pad(links, (0, 2))

    items = Items.build(sparse(x), f, e, shared, direct)
    changed = np.flatnonzero(np.append(rng.random(n_items) < 0.2, [True, True]))
    stale = items.take(np.where(np.isin(np.arange(n_items), changed), total - 1, np.arange(n_items)))
    again = rng.random(len(changed)) < 0.5
    index = ItemIndex(f, Patched.of(stale)).patched(changed, items.take(np.where(again, 0, changed)))
    index = index.patched(changed[again][::-1], items.take(changed[again][::-1]))
    users = Users(u, baselines, (FeatureMatch(sparse(own)), ItemLinks(sparse(history), sparse(links))))
    return index, users, scores, rng


@given(*sizes)
def test_whole_rows_pairs_and_explanations_follow_the_equation(n_users, n_items, width, seed):
    index, users, scores, rng = example(n_users, n_items, width, seed)
    assert index.scores(users) == pytest.approx(scores, abs=1e-4)

    cells = sparse(1.0 * (rng.random(scores.shape) < 0.3))
    assert index.pair_scores(users, cells) == pytest.approx(scores[cells.rows, cells.indices], abs=1e-4)

    item = int(rng.integers(n_items + 2))
    parts = index.explain(users.span(0, 1), item)
    total = parts.baseline + parts.by_feature.sum() + parts.itself + sum(other.value for other in parts.others)
    assert total == pytest.approx(scores[0, item], abs=1e-4)


@given(*sizes)
def test_a_user_scores_the_same_alone_as_in_a_batch(n_users, n_items, width, seed):
    index, users, _, _ = example(n_users, n_items, width, seed)
    alone = [index.scores(users.span(i, i + 1))[0] for i in range(n_users)]
    assert np.array_equal(alone, index.scores(users))


@given(st.integers(1, 100) | st.just(1500), st.integers(1, 120), st.integers(0, 1000))
def test_top_k_is_a_stable_sort_of_what_is_allowed(n_items, k, seed):
    rng = np.random.default_rng(seed)
    u, v = floats(rng.integers(-2, 3, (5, 2))), floats(rng.integers(-2, 3, (n_items, 2)))
    seen, offsets = rng.random((5, n_items)) < 0.3, floats(rng.choice([0, 0, 1, -np.inf], n_items))
    no_features = np.zeros((0, 2), np.float32)
    index = ItemIndex(no_features, Patched.of(Items.build(Csr.empty(n_items, 0), no_features, v)))

    items, best = index.top_k(Users(u, np.zeros(5, np.float32)), k, sparse(1.0 * seen), offsets)
    for i, scores in enumerate(np.where(seen, -np.inf, u @ v.T + offsets)):
        order = [j for j in np.argsort(-scores, kind="stable")[:k] if np.isfinite(scores[j])]
        assert items[i].tolist() == order + [-1] * (min(k, n_items) - len(order))
        assert best[i, : len(order)].tolist() == scores[order].tolist()


@pytest.mark.parametrize("k", [1, 10, 300])
def test_a_lone_user_in_a_large_catalogue_gets_the_list_of_the_batch(k, monkeypatch):
    monkeypatch.setattr(Items, "is_worth_screening", lambda *_: True)
    index, users, _, rng = example(6, 1100, 65, 0)
    seen = sparse(1.0 * (rng.random((6, 1102)) < 0.1))
    offsets = floats(rng.choice([0, 0, 2, -np.inf], 1102))
    scores = index.scores(users, seen, offsets)
    for i in range(6):
        items, best = index.top_k(users.span(i, i + 1), k, seen.span(i, i + 1), offsets)
        assert items[0].tolist() == np.argsort(-scores[i], kind="stable")[:k].tolist()
        assert np.array_equal(best[0], scores[i, items[0]])
    assert "quantized" in vars(index.fitted)


@given(*sizes, st.integers(1, 30))
def test_the_best_of_each_group_are_the_best_with_the_rest_removed(n_users, n_items, width, seed, k):
    index, users, scores, rng = example(n_users, n_items, width, seed)
    seen, groups = sparse(1.0 * (rng.random(scores.shape) < 0.2)), [rng.random(n_items + 2) < p for p in (0, 0.3, 1)]
    for group, found in zip(groups, index.top_k_within(users, k, seen, groups), strict=True):
        expected = index.top_k(users, k, seen, floats(np.where(group, 0, -np.inf)))
        assert all(map(np.array_equal, found, expected, strict=False))
