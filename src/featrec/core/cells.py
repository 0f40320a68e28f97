"""Rows to the cells of a sparse matrix: sort by row and column, and combine the repeats."""

import numpy as np

from featrec.core.sparse import Csr, Floats, Indices, Mask, Offsets, floats, ints


def cell_keys(rows: Indices, columns: Indices) -> Offsets:
    """One number for each cell, which sorts by row and then by column."""
    return rows.astype(np.int64) << 32 | columns


def split_keys(keys: Offsets) -> tuple[Offsets, Offsets]:
    return keys >> 32, keys & 0xFFFFFFFF


def locate(matrix: Csr, rows: Indices, columns: Indices) -> Offsets:
    """Where each cell stands among the matrix's entries, or -1. A row of -1 has no entries."""
    keys = np.append(cell_keys(matrix.rows, matrix.indices), np.iinfo(np.int64).max)
    wanted = cell_keys(rows, columns)
    order, places = np.argsort(wanted), np.empty(len(wanted), np.int64)  # Searches in order stay in the cache.
    places[order] = keys.searchsorted(wanted[order])
    return np.where(keys[places] == wanted, places, -1)


def sort_cells(rows: Indices, columns: Indices, shape: tuple[int, int]) -> tuple[Offsets, Indices]:
    """A stable sort: the keys `row << shape[1].bit_length() | column` in order, and where each came from.

    Sorting values is several times as fast as a stable argsort, so the places ride in the keys' spare bits.
    """
    keys = np.left_shift(rows, shape[1].bit_length(), dtype=np.int64)
    keys |= columns
    spare = len(keys).bit_length()
    if spare < 10 or shape[0].bit_length() + shape[1].bit_length() + spare > 63:
        order = keys.argsort(kind="stable")
        return keys[order], order
    keys <<= spare
    keys |= np.arange(len(keys), dtype=np.int32)
    keys.sort()
    places = keys.astype(np.int32)
    places &= (1 << spare) - 1
    keys >>= spare
    return keys, places


def combine(
    rows: Indices,
    columns: Indices,
    shape: tuple[int, int],
    weights: Floats | None = None,
    ratings: Floats | None = None,
    restated: Mask | None = None,
) -> tuple[Csr, Floats | None]:
    """The sum of each cell's weights (1 each by default), and the last of its ratings that is not NaN.

    A cell's `restated` entries say the same thing again, so only the heaviest of them adds its weight.
    """
    if len(rows) > 1000 and _ascend(rows, columns):
        indptr = rows.searchsorted(np.arange(shape[0] + 1, dtype=rows.dtype))
    else:
        bits = shape[1].bit_length()
        columns, order = sort_cells(rows, columns, shape)
        first = run_starts(columns)
        columns = columns[first]
        weights, ratings = _combine_runs(order, first, weights, ratings, restated)
        indptr = columns.searchsorted(np.arange(shape[0] + 1, dtype=np.int64) << bits)
        columns &= (1 << bits) - 1
    weights = np.ones(len(columns), np.float32) if weights is None else floats(weights)
    return Csr(indptr, ints(columns), weights, shape[1]), None if ratings is None else floats(ratings)


def run_starts(values: Indices, *more: Indices) -> Mask:
    """Where any of the arrays differs from its entry before."""
    first = np.empty(len(values), np.bool_)
    first[:1] = True
    np.not_equal(values[1:], values[:-1], out=first[1:])
    for others in more:
        first[1:] |= others[1:] != others[:-1]
    return first


def _ascend(rows: Indices, columns: Indices) -> bool:
    """Whether each cell comes after the one before it."""
    return bool((rows[1:] >= rows[:-1]).all() and ((rows[1:] > rows[:-1]) | (columns[1:] > columns[:-1])).all())


def _combine_runs(
    order: Indices, first: Mask, weights: Floats | None, ratings: Floats | None, restated: Mask | None
) -> tuple[Floats | None, Floats | None]:
    """Given the entries' order, and where each cell's run starts in it."""
    heads = order[first]
    sums, latest = (None if column is None else column[heads] for column in (weights, ratings))
    if len(heads) == len(order):
        return sums, latest
    # Most cells have one entry. Only the others go through the slower reductions.
    repeated = ~first
    repeated[:-1] |= repeated[1:]
    (places,) = repeated.nonzero()
    (starts,), entries = first[places].nonzero(), order[places]
    cells = places[starts] - starts + np.arange(len(starts))

    values = np.ones(len(entries)) if weights is None else weights[entries].astype(np.float64)
    once = 0 if restated is None else values * restated[entries]
    sums = np.ones(len(heads), np.float32) if sums is None else sums
    sums[cells] = np.add.reduceat(values - once, starts)
    if restated is not None:
        sums[cells] += np.maximum.reduceat(once, starts)
    if ratings is not None and latest is not None:
        last = np.maximum.reduceat(np.where(np.isnan(ratings[entries]), -1, entries), starts)
        latest[cells] = np.where(last < 0, np.nan, ratings[last])
    return sums, latest
