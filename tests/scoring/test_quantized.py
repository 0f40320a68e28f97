"""Screening gives the very lists that exact scores give."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from featrec.core.patched import Patched
from featrec.core.sparse import Csr, floats, ints
from featrec.scoring.items import Items
from featrec.scoring.products import add_dense, pack
from featrec.scoring.quantized import STRIP, QuantizedItems, screen
from featrec.scoring.scorer import ItemIndex, Users

ITEMS = 40 * STRIP - 7


def best_of(scores, k):
    items = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    best = np.take_along_axis(scores, items, axis=1)
    return np.where(best > -np.inf, items, -1), best


def check(users, baseline, vectors, rest, k):
    """Whom screening left to the exact product, and the lists."""
    out = np.full((len(users), ITEMS + 7), -np.inf, np.float32)
    out[:, :ITEMS] = rest
    before, exact, askers = out.copy(), out.copy(), (floats(users), floats([baseline] * len(users)))
    add_dense(*askers, pack(vectors), exact)
    lists = np.empty((len(users), k), np.int32), np.empty((len(users), k), np.float32)
    left = screen(*askers, vectors, *QuantizedItems.of(vectors), out, *lists)
    assert np.array_equal(out, before)
    for found, expected in zip(lists, best_of(exact, k), strict=True):
        assert np.array_equal(found[~left], expected[~left])
    return left, lists[0]


@given(
    width=st.integers(1, 70),
    k=st.integers(1, 12),
    size=st.sampled_from([1e-12, 1, 1e8]),
    unevenness=st.sampled_from([0, 3]),
    likeness=st.sampled_from([0, 3, 30]),
    baseline=st.sampled_from([0, 3.5, -1e4]),
    lift=st.sampled_from([0, 1e5]),
    allowed=st.sampled_from([0.002, 0.8]),
    seed=st.integers(0, 1000),
)
def test_lists_and_scores_are_exact(width, k, size, unevenness, likeness, baseline, lift, allowed, seed):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(ITEMS, width)) + likeness * rng.normal(size=width)
    vectors *= size * np.exp(unevenness * rng.normal(size=width))
    vectors[rng.integers(ITEMS, size=500)] = vectors[rng.integers(ITEMS, size=500)]
    rest = np.where(rng.random((6, ITEMS)) < allowed, size * (lift + rng.choice([0, 0, 0.5], (6, ITEMS))), -np.inf)
    check(rng.normal(size=(6, width)), baseline, floats(vectors), rest, k)


def test_ordinary_users_are_settled_by_screening_alone():
    rng = np.random.default_rng(0)
    left, _ = check(rng.normal(size=(103, 65)), 0, floats(rng.normal(size=(ITEMS, 65))), 0, 10)
    assert not left.any()


@pytest.mark.parametrize("hidden_in", ["item", "user"])
def test_a_winner_that_rounding_hides_is_still_found(hidden_in):
    """One side rounds to 0 all that makes item 1 the best, so it is drawn below the others of other strips."""
    vectors = np.full((ITEMS, 41), -127, np.float32)
    vectors[:, 0] = -127 if hidden_in == "user" else 127
    if hidden_in == "item":
        vectors[100:900:100], vectors[1], user = [127, 10] + [0] * 39, [127] + [0.45] * 40, [0] + [1] * 40
    else:
        vectors[100:900:100], vectors[1], user = [10] + [-127] * 40, [0] + [127] * 40, [127] + [0.45] * 40
    left, items = check([user], 0, vectors, 0, 1)
    assert (left.tolist(), items.tolist()) == ([False], [[1]])


def test_a_catalogue_of_ties_is_left_to_the_exact_product():
    assert check([[1, 2]], 0, np.ones((ITEMS, 2), np.float32), 0, 10)[0].all()


def test_a_large_patched_catalogue_lists_alike_alone_and_in_a_batch(monkeypatch):
    def items(vectors):
        return Items(Csr.empty(len(vectors), 0), floats(vectors), *np.ones((2, len(vectors)), np.float32))

    monkeypatch.setattr("featrec.scoring.scorer._BLOCK_CELLS", 20_000)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(8000, 16))
    index = ItemIndex(np.empty((0, 16), np.float32), Patched.of(items(vectors)))
    for rows in np.arange(7500, 8300), np.arange(7900, 8100), np.array([3, 7950, 8300]):
        index = index.patched(rows, items(vectors[rng.integers(8000, size=len(rows))]))  # Twins, which tie.
    assert len(index.items.patches) == 3
    assert index.fitted.is_worth_screening(4, 10)

    users = Users(floats(rng.normal(size=(70, 16))), floats(rng.normal(size=70)))
    users.vectors[5] = 0  # Every item ties.
    favourites = np.sort(best_of(index.scores(users), 3)[0], axis=1)
    seen = Csr(np.arange(71) * 3, ints(favourites.ravel()), np.ones(210, np.float32), len(index))
    for offsets in None, floats(np.where(np.arange(8301) % 1590 == 0, 0, -np.inf)):
        expected = best_of(index.scores(users, seen, offsets), 10)
        alone = [index.top_k(users.span(i, i + 1), 10, seen.span(i, i + 1), offsets) for i in range(70)]
        for found in index.top_k(users, 10, seen, offsets), map(np.concatenate, zip(*alone, strict=True)):
            assert all(np.array_equal(a, b) for a, b in zip(found, expected, strict=True))


@pytest.mark.parametrize("processor", [{}, {"NUMBA_CPU_NAME": "generic"}])
def test_byte_products_are_exact_up_to_the_largest_weight_with_and_without_instructions_for_them(processor):
    script = """
import numba, numpy as np
from featrec.core.simd import add_quads, as_floats, largest_weight, splat_whole, store
rng, most = np.random.default_rng(0), numba.njit(lambda: largest_weight())()
codes, out = rng.integers(256, size=(16, 4), dtype=np.uint8), np.empty(16, "f")
weights = np.int8([most, most, -3, -most])
codes[0] = 255
run = numba.njit(lambda codes, weights, out: store(out, 0, as_floats(add_quads(codes, 0, weights, splat_whole(-5)))))
run(codes, weights.view(np.int32)[0], out)
assert np.array_equal(out, codes.astype(int) @ weights - 5)
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | processor, check=True)
