"""A list under caps and `diversity`: items are picked one by one from the best, each in view of those before it.

Diversity is maximal marginal relevance (Carbonell and Goldstein, SIGIR 1998). With d the diversity, the next item has
the highest

    (1 - d) * relevance - d * redundancy

Relevance is the score, scaled to run from 0 to 1 over the pool. Redundancy is half the item's greatest likeness to one
already listed and half its mean likeness to them, so that a list avoids both twins and a single theme. The pools never
depend on how many items are wanted, so every page is a slice of one list.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from featrec.core.sparse import Floats, Ints, Mask, floats, ints
from featrec.models.tfidf import weigh
from featrec.recommender.query.control.fields import Field
from featrec.recommender.state.state import State

_POOL, _LARGEST_POOL = 200, 1600

Fetch = Callable[[int, Floats | None], tuple[Ints, Floats]]
"""The best so many items and their scores, with these offsets added. Any with item -1 are dropped, and so is any
second dimension."""


class Arrangement(NamedTuple):
    caps: list[tuple[Field, int]]
    diversity: float


def arranged(
    state: State, fetch: Fetch, k: int, offsets: Floats | None, how: Arrangement | None
) -> tuple[Ints, Floats]:
    """The first k items of one list, with their scores as `fetch` gave them."""
    if how is None:
        items, scores = fetch(k, offsets)
        return items[items >= 0], scores[items >= 0]
    picked = list(islice(_picks(state, fetch, offsets, how), min(k, len(state.items))))
    return ints([item for item, _ in picked]), floats([score for _, score in picked])


def _picks(state: State, fetch: Fetch, offsets: Floats | None, how: Arrangement) -> Iterator[tuple[int, float]]:
    counts: list[Counter[Any]] = [Counter() for _ in how.caps]
    size, listed = _POOL, list[int]()
    while True:
        pool, scores = arranged(state, fetch, size, offsets, None)
        groups = [field.groups(pool) for field, _ in how.caps]
        is_open = np.ones(len(pool), np.bool_)
        order = _Diverse(state, pool, scores, listed[-_POOL:], how.diversity) if how.diversity and len(pool) else None
        for step in range(len(pool)):
            at = step if order is None else order.best(is_open)
            is_open[at] = False
            own = [(count, cap, group[at]) for count, (_, cap), group in zip(counts, how.caps, groups, strict=True)]
            if any(count[value] >= cap for count, cap, values in own for value in values):
                continue
            listed.append(pool.item(at))
            yield listed[-1], scores.item(at)
            for count, _, values in own:
                count.update(values)
            if order is not None:
                order.note(at)
        if len(pool) < size:
            return
        offsets = np.zeros(len(state.items), np.float32) if offsets is None else offsets.copy()
        offsets[pool], size = -np.inf, min(2 * size, _LARGEST_POOL)
        for count, (field, cap) in zip(counts, how.caps, strict=True):
            offsets[field.members([value for value, n in count.items() if n >= cap])] = -np.inf


class _Diverse:
    """Likeness is the mean of two cosines, of TF-IDF features and of taste vectors, or the one that the items have."""

    def __init__(self, state: State, pool: Ints, scores: Floats, listed: list[int], diversity: float) -> None:
        rows, scorer = np.append(pool, ints(listed)), state.ranking
        self._features = weigh(state.fitted_columns(state.features.take(rows)), state.rarity).narrowed()[0]
        self._matrix = self._features.scipy()
        vectors = scorer.index.take(rows).vectors * scorer.taste_dimensions
        self._vectors = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-30)
        self._signs = max(bool(len(self._features.data)) + bool(vectors.any()), 1)
        self._relevance = (1 - diversity) * (scores - scores.min()) / (np.ptp(scores) or 1)
        self._diversity, self._n_listed = diversity, 0
        self._greatest, self._total = np.zeros((2, len(pool)), np.float32)
        for at in range(len(pool), len(rows)):
            self.note(at)

    def best(self, is_open: Mask) -> int:
        return int(np.where(is_open, self._merit, -np.inf).argmax())

    @property
    def _merit(self) -> Floats:
        return floats(self._relevance - self._diversity * (self._greatest + self._total / max(self._n_listed, 1)) / 2)

    def note(self, at: int) -> None:
        """This item is now listed."""
        own, dense = self._features.span(at, at + 1), np.zeros(self._features.width, np.float32)
        dense[own.indices] = own.data
        likeness = (self._matrix @ dense + np.maximum((self._vectors * self._vectors[at]).sum(axis=1), 0)) / self._signs
        likeness = likeness[: len(self._total)]
        self._greatest, self._total = np.maximum(self._greatest, likeness), self._total + likeness
        self._n_listed += 1
