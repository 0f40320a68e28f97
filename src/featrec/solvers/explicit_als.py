"""Weighted least squares over the observed cells of a matrix, and alternating least squares on top of it.

    minimize  sum over cells of weight_it * (value_it - u_i . f_t)^2 + penalty * (|U|^2 + |F|^2)

Each row's k x k normal equations are built and solved exactly. Vectors are padded with zeros to whole SIMD lanes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from featrec.core.jit import inline, kernel
from featrec.core.simd import LANES, fma, load, mul, padded, splat, store, zeros
from featrec.core.sparse import Csr, Floats, floats
from featrec.core.stored import stored
from featrec.core.threads import SERIAL, LocalRows, Rows, Workers

# Long rows are summed this many cells at a time, which keeps them in the cache and loses less to rounding.
_CHUNK = 64
# Rounding in float32 can outweigh a small penalty, so the diagonal grows by this share for a row of one chunk.
_ROUNDING = np.float32(2e-6)
# Unused factors decay geometrically, and would reach the subnormal numbers, on which arithmetic is very slow.
_NEGLIGIBLE = np.float32(1e-12)
_SHORTEST_START = 1e-3


class Cells(NamedTuple):
    """Observed cells, as the two matrices that the normal equations need. Both have the same entries."""

    weights: Rows
    totals: Rows
    """weight * value"""

    @classmethod
    def local(cls, weights: Csr, values: Floats, workers: Workers = SERIAL) -> Cells:
        return cls(LocalRows(weights, workers), LocalRows(weights.with_data(weights.data * values), workers))

    @classmethod
    def both_ways(cls, weights: Csr, values: Floats, workers: Workers = SERIAL) -> tuple[Cells, Cells]:
        """By row and by column."""
        flipped = weights.with_data(values).transpose().data
        return cls.local(weights, values, workers), cls.local(weights.transpose(), flipped, workers)


@stored("penalties", "fixed per_cell")
@dataclass(frozen=True)
class Penalties:
    """On the square of each factor: one number for all, or one each."""

    fixed: float | Floats = 1e-9
    """Positive, so that a row with no cell has a solution."""
    per_cell: float | Floats = 0.0


def pad(vectors: Floats) -> Floats:
    out = zeros(len(vectors), padded(vectors.shape[1]))
    out[:, : vectors.shape[1]] = vectors
    return out


@inline
def _add(array: Floats, at: int, lanes: Any) -> None:
    store(array, at, fma(splat(np.float32(1)), lanes, load(array, at)))


@kernel
def add_rows(block: Csr, other: Floats, out: Floats) -> None:
    """out += block @ other, for padded vectors."""
    width = other.shape[1]
    for i in range(len(out)):
        stop = block.indptr[i + 1]
        for first in range(block.indptr[i], stop, _CHUNK):
            for lane in range(0, width, LANES):
                sums = splat(np.float32(0))
                for p in range(first, min(first + _CHUNK, stop)):
                    sums = fma(splat(block.data[p]), load(other, block.indices[p] * width + lane), sums)
                _add(out, i * width + lane, sums)


@inline
def _add_outer_products(weights: Csr, first: int, last: int, other: Floats, factors: int, system: Floats) -> None:
    """Add weight * f f' for some entries to the upper triangle, four rows by one vector at a time."""
    width = other.shape[1]
    for k in range(0, factors, 4):
        for lane in range(k // LANES * LANES, width, LANES):
            a = b = c = d = splat(np.float32(0))
            for p in range(first, last):
                t, row = np.uint64(weights.indices[p]), np.uint64(k)
                f = mul(splat(weights.data[p]), load(other, weights.indices[p] * width + lane))
                a = fma(splat(other[t, row]), f, a)
                b = fma(splat(other[t, row + np.uint64(1)]), f, b)
                c = fma(splat(other[t, row + np.uint64(2)]), f, c)
                d = fma(splat(other[t, row + np.uint64(3)]), f, d)
            at = k * width + lane
            _add(system, at, a)
            _add(system, at + width, b)
            _add(system, at + 2 * width, c)
            _add(system, at + 3 * width, d)


@inline
def _eliminate(system: Floats, diagonal: Floats, x: Floats) -> None:
    """Reduce system @ solution = x to upper triangular form. `diagonal` is a copy of the system's."""
    factors, width = len(diagonal), system.shape[1]
    for k in range(factors):
        if system[k, k] < _ROUNDING / 2 * diagonal[k]:  # Only rounding is left of this direction: give it no say.
            system[k, k] = diagonal[k]
        scale = np.float32(-1) / system[k, k]
        for row in range(k + 1, factors):
            ratio = scale * system[k, row]
            x[row] += ratio * x[k]
            for lane in range(row // LANES * LANES, width, LANES):
                at = row * width + lane
                store(system, at, fma(splat(ratio), load(system, k * width + lane), load(system, at)))


@kernel
def _solve_rows(weights: Csr, other: Floats, fixed: Floats, per_cell: Floats, vectors: Floats, noise: Floats) -> None:
    factors, width = len(fixed), other.shape[1]
    system, diagonal = np.empty((width, width), np.float32), np.empty(factors, np.float32)
    for i in range(len(vectors)):
        x, stop = vectors[i], weights.indptr[i + 1]
        system[: factors + 3] = 0
        for first in range(weights.indptr[i], stop, _CHUNK):
            _add_outer_products(weights, first, min(first + _CHUNK, stop), other, factors, system)
        cells = stop - weights.indptr[i]
        gain = 1 + _ROUNDING * np.sqrt(1 + cells / _CHUNK)
        for k in range(factors):
            system[k, k] = diagonal[k] = system[k, k] * gain + fixed[k] + cells * per_cell[k]
        _eliminate(system, diagonal, x)
        for k in range(noise.shape[1]):
            x[k] += np.sqrt(system[k, k]) * noise[i, k]
        for k in range(factors - 1, -1, -1):
            x[k] = x[k] / system[k, k] if abs(x[k]) > _NEGLIGIBLE * system[k, k] else 0
            for row in range(k):
                x[row] -= system[row, k] * x[k]


def solve(
    cells: Cells, other: Floats, penalty: Penalties, prior: Floats | None = None, noise: Floats | None = None
) -> Floats:
    """Each row's argmin over u of

        sum over its cells of (weight * (value - u . other_t)^2 + per_cell . u^2) + fixed . (u - prior)^2

    With standard normal `noise` (rows x factors), it is a draw from the Gaussian whose energy is half of that sum.
    """
    height, factors = cells.weights.shape[0], other.shape[1]
    fixed, per_cell = (np.full(factors, part, np.float32) for part in (penalty.fixed, penalty.per_cell))
    vectors = zeros(height, padded(factors)) if prior is None else pad(prior * fixed)
    other = pad(other)
    cells.totals.apply(add_rows, (other,), (vectors,))
    noise = np.empty((height, 0), np.float32) if noise is None else floats(noise)
    cells.weights.apply(_solve_rows, (other, fixed, per_cell), (vectors, noise))
    return floats(vectors[:, :factors])


def multiply(rows: Rows, other: Floats) -> Floats:
    """rows @ other"""
    out = zeros(rows.shape[0], padded(other.shape[1]))
    rows.apply(add_rows, (pad(other),), (out,))
    return out[:, : other.shape[1]]


def spectral_start(by_row: Cells, by_column: Cells, factors: int, seed: int) -> Floats:
    """Column vectors to start from: a randomized SVD of the totals, zero where nothing is observed.

    Unlike random vectors, these make up no link between columns that no row connects.
    """
    basis = np.random.default_rng(seed).standard_normal((by_row.totals.shape[1], factors), np.float32)
    for _ in range(2):
        product = multiply(by_column.totals, multiply(by_row.totals, basis)).astype(np.float64)
        squares, rotation = np.linalg.eigh(product.T @ product)
        squares = np.maximum(squares, 1e-10 * squares.max() + 1e-300)
        basis = floats(product @ (rotation / np.sqrt(squares)))
    start = basis * (squares / squares.max()) ** 0.125
    # Columns far from the leading directions would otherwise start too near zero to grow in time.
    lengths = np.linalg.norm(start, axis=1, keepdims=True)
    return floats(start / np.clip(lengths / _SHORTEST_START, 1e-300, 1))


def alternate(
    by_row: Cells, by_column: Cells, start: Floats, penalty: Penalties, epochs: int, on_epoch: Callable[[int], None]
) -> tuple[Floats, Floats]:
    """Row and column vectors. The rows are solved last, so they are what `solve` gives for the columns."""
    columns = start
    for epoch in range(epochs):
        columns = solve(by_column, solve(by_row, columns, penalty), penalty)
        on_epoch(epoch + 1)
    return solve(by_row, columns, penalty), columns
