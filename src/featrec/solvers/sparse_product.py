"""A product of sparse matrices that keeps only the largest entries of each row, so that its size stays linear."""

import numpy as np

from featrec.solvers.jit import inline, kernel
from featrec.sparse import Csr, Floats, Ints, Offsets


def largest_products(left: Csr, right: Csr, scales: Floats, limit: int) -> Csr:
    """left @ right @ diag(scales), cut to at most `limit` entries a row, in no order.

    No value may be negative. Columns of `left` past the last row of `right` count for nothing.
    """
    return Csr(*_largest_products(left, right, scales, limit), right.width)


def at_length(matrix: Csr, lengths: Floats) -> Csr:
    """With each row that is not zero scaled to the given Euclidean length."""
    return Csr(matrix.indptr, matrix.indices, _at_length(matrix.indptr, matrix.data, lengths), matrix.width)


@kernel
def _at_length(indptr: Offsets, data: Floats, lengths: Floats) -> Floats:
    scaled = np.empty(len(data), np.float32)
    for i in range(len(lengths)):
        squares = 1e-60
        for p in range(indptr[i], indptr[i + 1]):
            squares += np.float64(data[p]) ** 2
        for p in range(indptr[i], indptr[i + 1]):
            scaled[p] = data[p] * (lengths[i] / squares**0.5)
    return scaled


@inline
def _move_largest_first(columns: Ints, values: Floats, size: int, wanted: int) -> None:
    """Quickselect."""
    low, high = 0, size - 1
    while low < high:
        pivot, a, b = values[wanted], low, high
        while a <= b:
            while values[a] > pivot:
                a += 1
            while values[b] < pivot:
                b -= 1
            if a <= b:
                values[a], values[b], columns[a], columns[b] = values[b], values[a], columns[b], columns[a]
                a, b = a + 1, b - 1
        if b < wanted:
            low = a
        if wanted < a:
            high = b


@kernel
def _largest_products(left: Csr, right: Csr, scales: Floats, limit: int) -> tuple[Offsets, Ints, Floats]:
    height, depth = len(left.indptr) - 1, len(right.indptr) - 1
    room = 0
    for i in range(height):
        reach = 0
        for k in left.indices[left.indptr[i] : left.indptr[i + 1]]:
            reach += right.indptr[k + 1] - right.indptr[k] if k < depth else 0
        room += min(reach, limit)
    indptr, indices, data = np.zeros(height + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    sums = np.zeros(right.width, np.float32)
    columns, values = np.empty(right.width + 1, np.int32), np.empty(right.width + 1, np.float32)

    for i in range(height):
        touched = 0
        for p in range(left.indptr[i], left.indptr[i + 1]):
            k, weight = left.indices[p], left.data[p]
            if k < depth:
                for q in range(np.uint64(right.indptr[k]), np.uint64(right.indptr[k + 1])):
                    j = np.uint32(right.indices[q])
                    before, columns[np.uint64(touched)] = sums[j], j
                    sums[j] = before + weight * right.data[q]
                    touched += (before == 0) & (sums[j] != 0)

        # Keep up to twice the limit, and halve when full: most entries then fail one comparison.
        kept, floor = 0, np.float32(0)
        for c in range(touched):
            j = np.uint32(columns[c])
            value, sums[j] = sums[j] * scales[j], 0
            if value > floor:
                columns[kept], values[kept] = j, value
                kept += 1
            if kept > limit and (kept > 2 * limit or c == touched - 1):
                _move_largest_first(columns, values, kept, limit)
                kept, floor = limit, values[limit]
        for c in range(kept):
            indices[indptr[i] + c], data[indptr[i] + c] = columns[c], values[c]
        indptr[i + 1] = indptr[i] + kept
    return indptr, indices[: indptr[-1]], data[: indptr[-1]]
