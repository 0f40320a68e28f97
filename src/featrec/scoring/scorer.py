"""The one form that every model's score takes, so that lists, predictions and explanations are written once.

    score(i, j) = baseline_i + u_i . v_j + the sum of the user's further terms at j
    v_j = shared_j * sum over t of x_jt * f_t + e_j

The sum over t runs over the item's features, and e_j is the item *itself*. Each further term is a `Part`, which knows
how to score and explain itself; `featrec.scoring.parts` has the usual kinds.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featrec.core.patched import Patched
from featrec.core.simd import zeros
from featrec.core.sparse import Csr, Floats, Indices, Ints, Mask, floats, ints
from featrec.core.threads import spans
from featrec.scoring.contributions import Contributions, Grounds
from featrec.scoring.items import Items
from featrec.scoring.products import sampled_dots
from featrec.scoring.quantized import STRIP
from featrec.scoring.topk import admit, select, select_among, start_scores

_BLOCK_CELLS = 1 << 19
_MIN_BLOCK_USERS = 32
_NO_OFFSETS = np.empty(0, np.float32)


class Part(ABC):
    """One term of the score, worked out for a block of users."""

    __slots__ = ()

    @abstractmethod
    def span(self, start: int, stop: int) -> Part:
        """Users start to stop."""

    @abstractmethod
    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        """Add the term to the first columns of `out`, in the same order whoever else is in the block."""

    @abstractmethod
    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        """The term at each entry of a users x items matrix."""

    @abstractmethod
    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        """`split` with this term added to it, for a block of one user."""

    @abstractmethod
    def personal(self) -> Indices:
        """The users about whose own taste the term says anything. They may repeat."""

    def value_at(self, index: ItemIndex, item: int) -> float:
        """For a block of one user."""
        return float(self.pair_scores(index, index.cell(item))[0])

    def tastes(self) -> Csr | None:
        """users x features, if the term is a lasting taste that counts x_jt * direct_j times in a score."""
        return None

    def grounds(self, index: ItemIndex, cells: Csr, citable: Csr) -> Grounds | None:
        """How a short reason puts the term at each entry of `cells`, unless it is one with the user's lasting taste.

        `citable` is users x items: those of their own that a reason may name.
        """
        return None


class Users(NamedTuple):
    """The user side of the score, for a block of users."""

    vectors: Floats
    baselines: Floats
    parts: tuple[Part, ...] = ()

    def span(self, start: int, stop: int) -> Users:
        if stop - start == len(self.vectors):
            return self
        parts = tuple(part.span(start, stop) for part in self.parts)
        return Users(self.vectors[start:stop], self.baselines[start:stop], parts)

    def each_term(self) -> list[Users]:
        """These users with their vectors and baselines alone, and then with each part alone."""
        zeros = np.zeros_like(self.vectors), np.zeros_like(self.baselines)
        return [self._replace(parts=()), *(Users(*zeros, (part,)) for part in self.parts)]

    @property
    def own(self) -> Csr:
        """users x features: their own tastes, beside the u . f_t that they share with similar users."""
        found = (tastes for part in self.parts if (tastes := part.tastes()) is not None)
        return next(found, Csr.empty(len(self.vectors), 0))


@dataclass(frozen=True)
class ItemIndex:
    """The fitted items under patches of corrected and added ones, so that an update never indexes the rest again."""

    feature_vectors: Floats
    items: Patched[Items]

    def __len__(self) -> int:
        return self.items.height

    @property
    def fitted(self) -> Items:
        return self.items.base

    def patched(self, rows: Indices, items: Items) -> ItemIndex:
        """With these distinct rows replaced or appended."""
        return ItemIndex(self.feature_vectors, self.items.patched(rows, items))

    def take(self, rows: Indices) -> Items:
        return self.items.take(rows)

    def cell(self, item: int) -> Csr:
        """One user's one item, as cells."""
        return Csr(np.arange(2), ints([item]), floats([1]), len(self))

    def covering(self, cells: Csr) -> tuple[Items, Csr]:
        """Plain items that include the columns of `cells`, and `cells` renumbered to match."""
        if not self.items.patches or not self.items.is_patched(cells.indices).any():
            return self.fitted, cells
        rows, columns = np.unique(cells.indices, return_inverse=True)
        return self.take(rows), Csr(cells.indptr, ints(columns), cells.data, len(rows))

    def scores(self, users: Users, excluded: Csr | None = None, offsets: Floats | None = None) -> Floats:
        """users x items, as `top_k` sees them. For many users, call that or `pair_scores`."""
        out = _buffer(len(users.vectors), len(self))
        self._write_parts(users, excluded or Csr.empty(len(out), 0), offsets, out)
        self._add_dense(users, out)
        return out[:, : len(self)]

    def _write_parts(self, users: Users, excluded: Csr, offsets: Floats | None, out: Floats) -> None:
        """All of the score but the baseline and the dot product."""
        start_scores(_NO_OFFSETS if offsets is None else offsets, self.items.height, excluded, out)
        for part in users.parts:
            part.add_scores(self, out)

    def _add_dense(self, users: Users, out: Floats) -> None:
        self.add_by_layer(out, lambda items, to: items.add_dense(users.vectors, users.baselines, to))

    def _select(self, users: Users, out: Floats, items: Ints, scores: Floats) -> None:
        """Finish the scores that `_write_parts` began, as far as the lists need."""
        if not self.fitted.is_worth_screening(*items.shape):
            self._add_dense(users, out)
            return select(out, items, scores)

        def add(layer: Items, to: Floats) -> None:
            if to is out:
                layer.screen(users.vectors, users.baselines, out, items, scores)
            else:
                layer.add_dense(users.vectors, users.baselines, to)

        self.add_by_layer(out, add)
        for rows, _ in self.items.patches:
            admit(out, rows, items, scores)

    def add_by_layer(self, out: Floats, add: Callable[[Items, Floats], None]) -> None:
        """Let `add` score the fitted items and each patch, and give every column of `out` its newest item's score."""
        if not self.items.patches:
            return add(self.fitted, out)
        patched = []
        for rows, patch in self.items.patches:
            scores = _buffer(len(out), len(patch))
            scores.fill(0)
            add(patch, scores)
            patched.append((rows, out[:, rows] + scores[:, : len(patch)]))
        for rows, _ in patched:
            out[:, rows] = -np.inf  # What they were as fitted must not push another item out.
        add(self.fitted, out)
        for rows, scores in reversed(patched):
            out[:, rows] = scores

    def top_k(self, users: Users, k: int, excluded: Csr, offsets: Floats | None = None) -> tuple[Ints, Floats]:
        """Each user's best items and their scores, as two users x k arrays; a short list ends in item -1.

        `excluded` is users x items. `offsets` are added to every user's scores, and -inf removes an item.
        """
        items, scores = _lists(len(users.vectors), min(k, self.items.height))
        if len(items) == 1 and items.size:
            out = _buffer(1, self.items.height)
            self._write_parts(users, excluded, offsets, out)
            self._select(users, out, items, scores)
        elif items.size:
            for rows, block, out in self._blocks(users, excluded, offsets):
                self._select(block, out, items[rows], scores[rows])
        return items, scores

    def top_k_within(self, users: Users, k: int, excluded: Csr, groups: Sequence[Mask]) -> list[tuple[Ints, Floats]]:
        """`top_k` among the items of each group, for the price of scoring the catalogue once."""
        found = [_lists(len(users.vectors), min(k, self.items.height)) for _ in groups]
        members = [np.flatnonzero(group) for group in groups]
        for rows, block, out in self._blocks(users, excluded, None) if k and self.items.height else ():
            self._add_dense(block, out)
            for columns, (items, scores) in zip(members, found, strict=True):
                select_among(out, columns, items[rows], scores[rows])
        return found

    def _blocks(self, users: Users, excluded: Csr, offsets: Floats | None) -> Iterator[tuple[slice, Users, Floats]]:
        """`_write_parts` for a few users at a time, in one buffer. Each block reads all the items' vectors once."""
        height, width = users.vectors.shape
        block = max(_BLOCK_CELLS // self.items.height, _MIN_BLOCK_USERS, width // 4) // 4 * 4
        at_once = max(2 * _BLOCK_CELLS // self.items.height, 1)  # Parts scatter, so their rows should be in the cache.
        buffer = _buffer(min(block, height), self.items.height)
        for start, stop in spans(height, block):
            for first in range(start, stop, at_once):
                last = min(first + at_once, stop)
                out = buffer[first - start : last - start]
                self._write_parts(users.span(first, last), excluded.span(first, last), offsets, out)
            yield slice(start, stop), users._replace(parts=()).span(start, stop), buffer[: stop - start]

    def pair_scores(self, users: Users, cells: Csr) -> Floats:
        """The score at each entry of a users x items matrix."""
        items, local = self.covering(cells)
        scores = sampled_dots(local, users.vectors, items.vectors) + np.repeat(users.baselines, cells.counts)
        for part in users.parts:
            scores += part.pair_scores(self, cells)
        return scores

    def tastes(self, user: Users, features: Indices) -> tuple[Floats, Floats]:
        """One user's u . f_t and own_t for the given features."""
        return self.feature_vectors[features] @ user.vectors[0], values_at(user.own, features)

    def explain(self, user: Users, item: int) -> Contributions:
        """Split one user's score for one item."""
        one, vector = self.take(np.array([item])), user.vectors[0]
        features = one.features.indices
        by_feature = floats(one.features.data * one.shared[0] * (self.feature_vectors[features] @ vector))
        itself = float(one.itself(self.feature_vectors)[0] @ vector)
        split = Contributions(float(user.baselines[0]), features, by_feature, itself)
        for part in user.parts:
            split = part.explain(self, item, split)
        return split


def _lists(users: int, k: int) -> tuple[Ints, Floats]:
    return np.empty((users, k), np.int32), np.empty((users, k), np.float32)


def _buffer(users: int, items: int) -> Floats:
    """Room for a block of scores. An odd number of strips a row keeps rows from colliding in the cache."""
    shape = users, (-(-items // STRIP) | 1) * STRIP
    return zeros(*shape) if users > 1 else np.empty(shape, np.float32)  # Aligning one row costs more than it saves.


def values_at(row: Csr, columns: Indices) -> Floats:
    """The values of a one-row matrix at the given columns."""
    return floats(np.bincount(row.indices, row.data, int(columns.max(initial=0)) + 1)[columns])
