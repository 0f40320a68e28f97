"""Rows that take a change without copying what they already hold: a log-structured merge of immutable blocks.

A block of rows, `B`, is an array, a Polars column, or any class with `take`, `stack`, and `height` or a length.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from featrec.core.sparse import Indices, Ints, Mask, ints
from featrec.core.stored import stored

FEW = 200
"""Up to so many rows are quickest handled as a Python list."""


def take(block: Any, rows: Indices) -> Any:
    """block[rows]. A column is gathered without Polars' thread pool, which a fork leaves dead."""
    if isinstance(block, pl.Series):
        return block[pl.Series("", rows.tolist(), pl.UInt32) if len(rows) <= FEW else rows.astype(np.uint32)]
    return block[rows] if isinstance(block, np.ndarray) else block.take(rows)


def stack(blocks: Sequence[Any]) -> Any:
    first = blocks[0]
    if isinstance(first, pl.Series):  # Afresh, as a gathered string keeps the whole buffer that it came from alive.
        return pl.Series(first.name, [cell for block in blocks for cell in block.to_list()], first.dtype)
    return np.concatenate(blocks) if isinstance(first, np.ndarray) else type(first).stack(blocks)


def height(block: Any) -> int:
    return int(block.height if hasattr(block, "height") else len(block))


@stored("layer", "rows block")
@dataclass(frozen=True, eq=False)
class Layer[B]:
    rows: Ints | None
    """Where the block's rows stand, ascending. None for the base, whose rows stand where they are."""
    block: B
    _derived: dict[Any, Any] = field(default_factory=dict, repr=False)

    def derived[T](self, function: Callable[[B], T]) -> T:
        """function(block), such as an index, worked out once for every version that shares this layer."""
        if function not in self._derived:
            self._derived[function] = function(self.block)
        found: T = self._derived[function]
        return found

    @cached_property
    def places(self) -> dict[int, int]:
        """Where in the block each row of a patch is."""
        assert self.rows is not None
        return dict(zip(self.rows.tolist(), range(len(self.rows)), strict=True))

    def find(self, rows: Indices) -> tuple[Indices, Mask]:
        """Where in the block each of these rows is, and whether it is there at all."""
        if self.rows is None:
            return rows, (rows >= 0) & (rows < height(self.block))
        at = np.minimum(self.rows.searchsorted(rows.astype(np.int32, copy=False)), len(self.rows) - 1)
        return at, self.rows[at] == rows


@stored("patched", "layers blank")
@dataclass(frozen=True, eq=False)
class Patched[B]:
    """A base under patches of replaced and appended rows. A change makes a new version, and old ones stand.

    Each patch has at least twice the rows of the next newer one. So there are O(log n) of them, a row is copied
    O(log n) times in all, and the rows that have been superseded never outnumber those that count.
    """

    layers: tuple[Layer[B], ...]
    """The newest first, and the base last."""
    blank: B | None = None
    """One row, which stands for any that was never written, such as -1. Without it, rows must leave no gap."""

    @classmethod
    def of(cls, base: B, blank: B | None = None) -> Patched[B]:
        return cls((Layer(None, base),), blank)

    @cached_property
    def base(self) -> B:
        return self.layers[-1].block

    @cached_property
    def _stored(self) -> int:
        return height(self.base)

    @cached_property
    def patches(self) -> tuple[tuple[Ints, B], ...]:
        """The rows and the block of each patch, the newest first."""
        return tuple((layer.rows, layer.block) for layer in self.layers if layer.rows is not None)

    @cached_property
    def height(self) -> int:
        return max([self._stored, *(int(rows[-1]) + 1 for rows, _ in self.patches)])

    def patched(self, rows: Indices, block: B) -> Patched[B]:
        """With these distinct rows, in any order, replaced or appended."""
        if not len(rows):
            return self
        newer, size = [(ints(rows), block)], len(rows)
        for older in self.patches:
            if len(older[0]) >= 2 * size:
                break
            newer.append(older)
            size += len(older[0])
        return Patched((_merged(newer), *self.layers[len(newer) - 1 :]), self.blank)

    def locate(self, row: int) -> tuple[B, int]:
        """The block that holds one row, and its place there."""
        for layer in self.layers[:-1]:
            if (at := layer.places.get(row)) is not None:
                return layer.block, at
        return (self.base, row) if self.blank is None or 0 <= row < self._stored else (self.blank, 0)

    def is_patched(self, rows: Indices) -> Mask:
        patched = np.zeros(len(rows), bool)
        for layer in self._holding(rows):
            patched |= layer.find(rows)[1]
        return patched

    def take(self, rows: Indices) -> B:
        taken: B
        if isinstance(self.base, pl.Series) and self._are_few(rows):
            return pl.Series("", self.cells(rows), self.base.dtype)  # type: ignore[return-value]
        if len(rows) == 1:
            block, place = self.locate(int(rows[0]))
            taken = take(block, np.array([place]))
            return taken
        parts: list[B] = []
        places, left = [], np.arange(len(rows))
        for layer in (*self._holding(rows), self.layers[-1]):
            at, here = layer.find(rows[left])
            if not parts and here.all():
                taken = take(layer.block, at)
                return taken
            if here.any():
                parts.append(take(layer.block, at[here]))
                places.append(left[here])
                left = left[~here]
        if len(left):
            parts.append(take(self.blank, np.zeros(len(left), np.int64)))
        taken = take(stack(parts), np.argsort(np.concatenate([*places, left])))
        return taken

    def cells(self: Patched[Any], rows: Indices) -> list[Any]:
        """`take` from a column, as a list."""
        if self._are_few(rows):
            return [block.item(at) for block, at in map(self.locate, rows.tolist())]
        return list(self.take(rows).to_list())

    def _are_few(self, rows: Indices) -> bool:
        """Whether to fetch a column's cells one by one. A gather soon wins, unless it has several layers to join."""
        return len(rows) <= (FEW if self.patches else 32)

    def _holding(self, rows: Indices) -> Iterator[Layer[B]]:
        """The patches that may have some of these rows."""
        few = rows.tolist() if len(rows) <= FEW else None
        return (layer for layer in self.layers[:-1] if few is None or not layer.places.keys().isdisjoint(few))

    @cached_property
    def whole(self) -> B:
        """Every row, as one block."""
        if not self.patches:
            return self.base
        if not isinstance(self.base, np.ndarray):
            return self.take(np.arange(self.height))
        whole: Any = np.empty((self.height, *self.base.shape[1:]), self.base.dtype)
        whole[: len(self.base)], whole[len(self.base) :] = self.base, 0 if self.blank is None else self.blank
        for rows, block in reversed(self.patches):
            whole[rows] = block
        return whole  # type: ignore[no-any-return]

    def map[T](self, function: Callable[[B], T]) -> Patched[T]:
        """A function of each row alone, applied block by block. Pass the same one again, and only new blocks cost."""
        layers = tuple(Layer(layer.rows, layer.derived(function)) for layer in self.layers)
        return Patched(layers, None if self.blank is None else function(self.blank))

    def where(self, test: Callable[[Layer[B]], Indices]) -> Indices:
        """The rows that pass, given the places in a layer's block that do."""
        found: Indices = test(self.layers[-1])
        for layer in reversed(self.layers[:-1]):
            assert layer.rows is not None
            found = np.concatenate([found[~layer.find(found)[1]], layer.rows[test(layer)]])
        return found

    def compacted(self, rows: Indices | None = None) -> Patched[B]:
        """As a base alone, which holds nothing of what was replaced. With `rows`, of those only."""
        is_all = rows is None or np.array_equal(rows, np.arange(self.height))
        return Patched.of(self.whole if rows is None or is_all else self.take(rows), self.blank)

    def squashed(self) -> Patched[B]:
        """The same base, under at most one patch."""
        return replace(self, layers=(_merged(self.patches), self.layers[-1])) if len(self.layers) > 2 else self


def _merged[B](newest_first: Sequence[tuple[Ints, B]]) -> Layer[B]:
    numbers, blocks = zip(*newest_first, strict=True)
    if len(blocks) == 1 and (numbers[0][1:] > numbers[0][:-1]).all():
        return Layer(numbers[0], blocks[0])
    rows, first = np.unique(np.concatenate(numbers), return_index=True)
    return Layer(ints(rows), take(stack(blocks), first))
