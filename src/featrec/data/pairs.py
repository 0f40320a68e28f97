"""Rows to pairs: sort by user and item, and merge the repeats."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from featrec.sparse import Csr, Floats, Ints, Mask, Offsets, floats

Seconds = NDArray[np.float64]


class Rows(NamedTuple):
    """What each row says about its pair. None stands for a column that the source lacks."""

    weights: Floats | None = None
    ratings: Floats | None = None
    times: Seconds | None = None
    restated: Mask | None = None
    """Of a pair's marked rows, only the latest adds its weight."""

    def take(self, rows: Offsets) -> Rows:
        return Rows._make(None if column is None else column.take(rows) for column in self)


class Pairs(NamedTuple):
    matrix: Csr
    """The sum of each pair's weights, decayed to the pair's own latest time."""
    ratings: Floats | None
    """Each pair's latest rating."""
    times: Seconds | None


def decay(ages: NDArray[np.generic], half_life: float) -> Floats:
    """0.5 ** (age / half-life), for ages in seconds. It never reaches 0, so that an old event is still an event."""
    return floats(np.exp2(-np.clip(np.divide(ages, 86_400 * half_life), 0, 60)))


def whole_seconds(times: Seconds) -> Offsets:
    """Rounded up, so that nothing after a cut passes for being before it."""
    return np.ceil(times).astype(np.int64)


def merge(users: Ints, items: Ints, shape: tuple[int, int], rows: Rows, half_life: float | None = None) -> Pairs:
    """Among rows of one time, or with no times, the later row is the latest."""
    item_bits = shape[1].bit_length()
    keys = users.astype(np.int64)
    keys <<= item_bits
    keys |= items
    if (keys[1:] < keys[:-1]).any():
        keys, rows = _sort(keys, shape[0].bit_length() + item_bits, rows)
    weights = np.ones(len(keys), np.float32) if rows.weights is None else rows.weights
    ratings, times = rows.ratings, rows.times

    first = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    if not first.all():
        # Most pairs have one row. Only the others go through the slower reductions.
        repeated = np.flatnonzero(~(first & np.append(first[1:], True)))
        starts = np.flatnonzero(first[repeated])
        merged = _reduce(rows._replace(weights=weights).take(repeated), starts, half_life)
        at = repeated[starts] - (starts - np.arange(len(starts)))
        keys, weights = keys[first], weights[first]
        weights[at] = merged.weights
        if ratings is not None:
            ratings = ratings[first]
            ratings[at] = merged.ratings
        if times is not None:
            times = times[first]
            times[at] = merged.times

    indptr = np.searchsorted(keys, np.arange(shape[0] + 1, dtype=np.int64) << item_bits)
    keys &= (1 << item_bits) - 1
    matrix = Csr(indptr.astype(np.int64), keys.astype(np.int32), floats(weights), shape[1])
    return Pairs(matrix, None if ratings is None else floats(ratings), times)


def _sort(keys: Offsets, key_bits: int, rows: Rows) -> tuple[Offsets, Rows]:
    """Stable. Sorting values is several times as fast as an argsort, so row numbers ride in the keys' spare bits."""
    row_bits = len(keys).bit_length()
    if all(column is None for column in rows):
        keys.sort()
        return keys, rows
    if key_bits + row_bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], rows.take(order)
    keys <<= row_bits
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    rows = rows.take(keys & ((1 << row_bits) - 1))
    keys >>= row_bits
    return keys, rows


def _reduce(rows: Rows, starts: Offsets, half_life: float | None) -> Rows:
    """One row for each run of rows."""
    assert rows.weights is not None
    sizes = np.diff(starts, append=len(rows.weights))
    clock = np.zeros(len(rows.weights)) if rows.times is None else rows.times

    def latest(marked: Mask) -> Offsets:
        """Each run's latest marked row, or -1."""
        newest = np.maximum.reduceat(np.where(marked, clock, -np.inf), starts).repeat(sizes)
        return np.maximum.reduceat(np.where(marked & (clock == newest), np.arange(len(clock)), -1), starts)

    weights, times, ratings = rows.weights.astype(np.float64), np.maximum.reduceat(clock, starts), None
    if half_life is not None:
        weights *= decay(times.repeat(sizes) - clock, half_life)
    if rows.restated is not None:
        counted, kept = ~rows.restated, latest(rows.restated)
        counted[kept[kept >= 0]] = True
        weights *= counted
    if rows.ratings is not None:
        ratings = np.append(rows.ratings, np.float32("nan"))[latest(~np.isnan(rows.ratings))]
    return Rows(floats(np.add.reduceat(weights, starts)), ratings, times)


def locate(matrix: Csr, users: Ints, items: Ints) -> Offsets:
    """Where each (user, item) stands among the matrix's entries, or -1. A user of -1 has no entries."""
    keys = matrix.rows.astype(np.int64) * matrix.width + matrix.indices
    wanted = users.astype(np.int64) * matrix.width + items
    positions = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[positions] == wanted, positions, -1)
