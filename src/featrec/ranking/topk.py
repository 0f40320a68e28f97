"""The best k of each row of scores."""

from typing import Any

import numpy as np

from featrec.solvers.jit import inline, kernel
from featrec.solvers.simd import LANES, exceeds, load, splat
from featrec.sparse import Csr, Floats, Ints


@inline
def _sink(items: Ints, scores: Floats, size: int, item: Any, score: float) -> None:
    """Put an entry in place of the root of a heap that keeps its worst entry on top."""
    at = 0
    while 2 * at + 1 < size:
        child, other = 2 * at + 1, 2 * at + 2
        if other < size and (scores[other], -items[other]) < (scores[child], -items[child]):
            child = other
        if (score, -item) <= (scores[child], -items[child]):
            break
        items[at], scores[at] = items[child], scores[child]
        at = child
    items[at], scores[at] = item, score


@kernel
def select(scores: Floats, n_items: int, excluded: Csr, items: Ints, best: Floats) -> None:
    """Fill `items` and `best` with each row's top entries, best first and ties to the lower index.

    Rows of `scores` are padded to whole vectors, and are overwritten. A score of -inf is never chosen;
    places left over get item -1.
    """
    k, stride = items.shape[1], scores.shape[1]
    for i in range(len(items)):
        for p in range(excluded.indptr[i], excluded.indptr[i + 1]):
            scores[i, excluded.indices[p]] = -np.inf
        top, top_scores = items[i], best[i]
        for place in range(k):
            top[place], top_scores[place] = -1, -np.inf
        for start in range(0, n_items, LANES):
            if exceeds(load(scores, i * stride + start), splat(top_scores[0])):
                for j in range(start, min(start + LANES, n_items)):
                    if scores[i, j] > top_scores[0]:
                        _sink(top, top_scores, k, j, scores[i, j])
        for size in range(k - 1, 0, -1):
            item, score = np.int64(top[size]), top_scores[size]
            top[size], top_scores[size] = top[0], top_scores[0]
            _sink(top, top_scores, size, item, score)
