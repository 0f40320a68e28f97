"""The products that scores are made of."""

from typing import Any

import numpy as np

from featrec.core.jit import inline, kernel
from featrec.core.simd import LANES, add, fma, is_wide, load, splat, store, zeros
from featrec.core.sparse import Csr, Floats, Offsets
from featrec.solvers.sparse_product import add_row

PANEL = 2 * LANES
_LONG_ROW = 400
"""Summed in float32, more terms than this can drift from their explanation by over 1e-5."""


def pack(vectors: Floats) -> Floats:
    """Lay items x d out as panels x d x PANEL, so that scoring reads memory straight through."""
    height, width = vectors.shape
    whole, rest = divmod(height, PANEL)
    panels = zeros(whole + bool(rest), width, PANEL)
    panels[:whole] = vectors[: whole * PANEL].reshape(whole, PANEL, width).transpose(0, 2, 1)
    panels[whole:, :, :rest] = vectors[whole * PANEL :].T
    return panels


@inline
def _add_to(out: Floats, at: int, sums: Any) -> None:
    store(out, at, add(load(out, at), sums))


@inline
def _add_rows(out: Floats, at: int, a: Any, b: Any, c: Any, d: Any) -> None:
    _add_to(out, at, a)
    _add_to(out, at + out.shape[1], b)
    _add_to(out, at + 2 * out.shape[1], c)
    _add_to(out, at + 3 * out.shape[1], d)


@inline
def _four_users(users: Floats, baselines: Floats, i: int, panels: Floats, panel: int, half: int, out: Floats) -> None:
    """A whole panel, or on narrow registers one half of it: the compiler then drops the sums b."""
    a0 = b0 = splat(baselines[i])
    a1 = b1 = splat(baselines[i + 1])
    a2 = b2 = splat(baselines[i + 2])
    a3 = b3 = splat(baselines[i + 3])
    width, stride = users.shape[1], out.shape[1]
    for k in range(width):
        at = (panel * width + k) * PANEL + half * LANES
        a, b = load(panels, at), load(panels, at + LANES)
        u0, u1, u2, u3 = splat(users[i, k]), splat(users[i + 1, k]), splat(users[i + 2, k]), splat(users[i + 3, k])
        a0, a1, a2, a3 = fma(u0, a, a0), fma(u1, a, a1), fma(u2, a, a2), fma(u3, a, a3)
        b0, b1, b2, b3 = fma(u0, b, b0), fma(u1, b, b1), fma(u2, b, b2), fma(u3, b, b3)
    at = i * stride + panel * PANEL + half * LANES
    _add_rows(out, at, a0, a1, a2, a3)
    if is_wide():
        _add_rows(out, at + LANES, b0, b1, b2, b3)


@inline
def _one_user(users: Floats, baselines: Floats, i: int, panels: Floats, panel: int, out: Floats) -> None:
    a = b = splat(baselines[i])
    width = users.shape[1]
    for k in range(width):
        at = (panel * width + k) * PANEL
        u = splat(users[i, k])
        a, b = fma(u, load(panels, at), a), fma(u, load(panels, at + LANES), b)
    at = i * out.shape[1] + panel * PANEL
    _add_to(out, at, a)
    _add_to(out, at + LANES, b)


@kernel
def add_dense(users: Floats, baselines: Floats, panels: Floats, out: Floats) -> None:
    """out[i, j] += baselines[i] + users[i] . item j.

    Unlike BLAS, this sums every cell in one order, so equal items tie exactly and a user's scores
    are the same alone as in a batch.
    """
    fours = len(users) // 4 * 4
    for panel in range(len(panels)):
        for i in range(0, fours, 4):
            for half in range(1 if is_wide() else 2):
                _four_users(users, baselines, i, panels, panel, half, out)
        for i in range(fours, len(users)):
            _one_user(users, baselines, i, panels, panel, out)


@kernel
def add_product(left: Csr, right: Csr, out: Floats) -> None:
    """out += left @ right. Columns of `left` past the last row of `right` count for nothing."""
    for i in range(len(out)):
        if left.indptr[i + 1] - left.indptr[i] <= _LONG_ROW:
            add_row(left, i, right, out[i])
        else:
            sums = np.zeros(out.shape[1], np.float64)
            add_row(left, i, right, sums)
            for j in range(len(sums)):
                out[i, j] += sums[j]


@kernel
def sampled_product(left: Csr, right: Csr, cells: Csr) -> Floats:
    """(left @ right.T) at the entries of `cells`."""
    out = np.zeros(len(cells.indices), np.float32)
    row = np.zeros(max(left.width, right.width), np.float32)
    for i in range(len(cells.indptr) - 1):
        for p in range(left.indptr[i], left.indptr[i + 1]):
            row[left.indices[p]] += left.data[p]
        for c in range(cells.indptr[i], cells.indptr[i + 1]):
            j = cells.indices[c]
            for q in range(right.indptr[j], right.indptr[j + 1]):
                out[c] += row[right.indices[q]] * right.data[q]
        for p in range(left.indptr[i], left.indptr[i + 1]):
            row[left.indices[p]] = 0
    return out


@kernel
def sampled_dots(cells: Csr, left: Floats, right: Floats) -> Floats:
    """(left @ right.T) at the entries of `cells`."""
    out = np.empty(len(cells.indices), np.float32)
    for i in range(len(cells.indptr) - 1):
        for c in range(cells.indptr[i], cells.indptr[i + 1]):
            j, dot = cells.indices[c], np.float32(0)
            for k in range(left.shape[1]):
                dot += left[i, k] * right[j, k]
            out[c] = dot
    return out


@kernel
def sampled_walk(left: Csr, right: Csr, cells: Csr) -> Floats:
    """(left @ right) at the entries of `cells`. Columns of `left` past the last row of `right` count for nothing."""
    out = np.empty(len(cells.indices), np.float32)
    row = np.zeros(max(cells.width, right.width), np.float64)
    for i in range(len(cells.indptr) - 1):
        for c in range(cells.indptr[i], cells.indptr[i + 1]):
            row[cells.indices[c]] = 0
        add_row(left, i, right, row)
        for c in range(cells.indptr[i], cells.indptr[i + 1]):
            out[c] = row[cells.indices[c]]
    return out


@kernel
def add_entries(matrix: Csr, gains: Floats, out: Floats) -> None:
    """out += diag(gains) @ matrix"""
    for i in range(len(out)):
        for p in range(matrix.indptr[i], matrix.indptr[i + 1]):
            out[i, matrix.indices[p]] += gains[i] * matrix.data[p]


@kernel
def add_outer(gains: Floats, values: Floats, out: Floats) -> None:
    """out[i, j] += gains[i] * values[j]"""
    for i in range(len(out)):
        row, gain = out[i], gains[i]
        for j in range(min(len(values), len(row))):
            row[j] += gain * values[j]


@kernel
def places_in(matrix: Csr, cells: Csr) -> Offsets:
    """Where each entry of `cells` stands among those of the matrix, or -1. Neither need be sorted."""
    size = max(matrix.width, cells.width)
    for j in matrix.indices:
        size = max(size, j + 1)
    found, place = np.full(len(cells.indices), -1, np.int64), np.zeros(size, np.int64)
    for i in range(len(cells.indptr) - 1):
        for p in range(matrix.indptr[i], matrix.indptr[i + 1]):
            place[matrix.indices[p]] = p + 1
        for c in range(cells.indptr[i], cells.indptr[i + 1]):
            if place[cells.indices[c]] > matrix.indptr[i]:
                found[c] = place[cells.indices[c]] - 1
    return found


def sampled_entries(matrix: Csr, gains: Floats, cells: Csr) -> Floats:
    """(diag(gains) @ matrix) at the entries of `cells`."""
    return np.append(matrix.data, np.float32(0))[places_in(matrix, cells)] * gains[cells.rows]
