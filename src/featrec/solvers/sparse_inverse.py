"""The largest entries of (Z'Z + diag(ridge))^-1, in time and memory that grow with the entries of a sparse Z.

An entry of the inverse is a partial correlation, so it is large only between columns that are close. As in Steck's
Markov random fields (2019), a group of like columns is therefore solved within its own neighbourhood. The neighbourhood
is never made dense: a few steps of conjugate gradients read Z itself, for the whole group at once.
"""

import numpy as np
lazy from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree

from featrec.core.jit import inline, kernel
from featrec.core.simd import LANES, fma, load, scratch, splat, store
from featrec.core.sparse import Csr, Floats, Ints, Offsets, floats, ints
from featrec.core.threads import LocalRows, Workers, spans
from featrec.solvers.sparse_product import largest_products, longest_row

_GROUP = 4 * LANES
_NEAREST = 100
_NEIGHBOURHOOD = 2000
_STEPS = 4
_RUNS = 64
# How many entries of Z all the neighbourhoods may hold together.
_FREE_WORK = 30e6
_WORK_PER_ENTRY = 10


def sparse_inverse(z: Csr, ridge: Floats, limit: int, workers: Workers) -> tuple[Csr, Floats]:
    """At most `limit` entries of each row, off the diagonal, and the diagonal. Z must not be negative."""
    scales = floats((z.with_data(z.data**2).column_sums() + ridge) ** -0.5)
    z = z.with_data(z.data * scales[z.indices])  # A diagonal of ones preconditions the steps.
    columns, ridge = z.transpose(), floats(ridge * scales**2)
    order, neighbourhoods = _neighbourhoods(z, workers)
    groups = spans(z.width, _GROUP)
    budget = (_FREE_WORK + _WORK_PER_ENTRY * len(z.data)) / len(groups)
    sizes, diagonal = columns.counts, np.empty(z.width, np.float32)

    def solve(at: int, marks: Ints) -> Csr:
        group, near = order[slice(*groups[at])], neighbourhoods.span(at, at + 1)
        others = np.setdiff1d(near.indices[np.argsort(-near.data, kind="stable")], group, assume_unique=True)
        members = np.concatenate([group, others[sizes[others].cumsum() <= budget]])
        rows = Csr(*_restrict(columns, members, raised := ridge[members], marks), len(members))
        found = _solve(rows, raised, _STEPS)[:, : len(group)].T.copy()
        diagonal[group] = found.diagonal() * scales[group] ** 2
        np.fill_diagonal(found, 0)
        best = np.argpartition(-np.abs(found), min(limit, len(members)) - 1, axis=1)[:, :limit]
        values = np.take_along_axis(found, best, 1) * scales[group, None] * scales[members[best]]
        block = Csr(np.arange(len(group) + 1) * best.shape[1], members[best].ravel(), values.ravel(), z.width)
        return block.keep(block.data != 0)

    def solve_run(run: tuple[int, int]) -> Csr:
        marks = np.zeros(z.height, np.int32)
        return Csr.stack([solve(at, marks) for at in range(*run)])

    runs = workers.map(solve_run, spans(len(groups), -(-len(groups) // _RUNS)))
    return Csr.stack(runs).take(np.argsort(order)), diagonal


def _neighbourhoods(z: Csr, workers: Workers) -> tuple[Ints, Csr]:
    """The columns in an order that keeps like ones together, and groups x columns: how close each is to each group."""
    size, ones = z.width, np.ones(z.width, np.float32)
    groups = Csr(np.append(np.arange(0, size, _GROUP), size), ints(np.arange(size)), ones, size)
    if size <= _NEIGHBOURHOOD:
        everything = np.tile(groups.indices, groups.height)
        closeness = floats(z.column_sums()[everything])
        return groups.indices, Csr(np.arange(groups.height + 1) * size, everything, closeness, size)
    short = z.take(np.flatnonzero(z.counts <= longest_row(z.counts)))
    near = Csr.stack(LocalRows(short.transpose(), workers).apply(largest_products, (short, ones, _NEAREST)))
    # Single linkage: a walk along the spanning tree of the closest pairs. Long edges from column 0 join up the rest.
    closest = largest_products(Csr(np.arange(size + 1), groups.indices, ones, size), near, ones, 8)
    star = Csr.from_entries(np.zeros(size), groups.indices, 3 * ones, (size, size))
    tree = minimum_spanning_tree(closest.with_data(2 - closest.data).scipy() + star.scipy())
    order = ints(depth_first_order(tree, 0, directed=False, return_predecessors=False))
    return order, largest_products(groups._replace(indices=order), near.with_data(near.data**2), ones, _NEIGHBOURHOOD)


@kernel
def _restrict(columns: Csr, members: Ints, ridge: Floats, marks: Ints) -> tuple[Offsets, Ints, Floats]:
    """Z's rows with two or more entries in these columns. Other entries touch only the diagonal, so they join `ridge`.

    `marks` has a zero for each row of Z, and is left so.
    """
    size = 0
    for k in members:
        size += columns.indptr[k + 1] - columns.indptr[k]
    touched, rows, height = np.empty(size + 1, np.int32), 0, 0
    for k in members:
        for i in columns.indices[columns.indptr[k] : columns.indptr[k + 1]]:
            touched[rows] = i
            rows += marks[i] == 0
            marks[i] += 1
    indptr = np.zeros(rows + 1, np.int64)
    for i in touched[:rows]:  # A mark turns from a count into where the row's next entry goes.
        count, marks[i] = marks[i], -1
        if count > 1:
            marks[i], indptr[height + 1] = indptr[height], indptr[height] + count
            height += 1
    indices, data = np.empty(indptr[height], np.int32), np.empty(indptr[height], np.float32)
    for c, k in enumerate(members):
        for p in range(columns.indptr[k], columns.indptr[k + 1]):
            i, value = columns.indices[p], columns.data[p]
            if marks[i] < 0:
                ridge[c] += value * value
            else:
                indices[marks[i]], data[marks[i]] = c, value
                marks[i] += 1
    for i in touched[:rows]:
        marks[i] = 0
    return indptr[: height + 1], indices, data


@kernel
def _solve(z: Csr, ridge: Floats, steps: int) -> Floats:
    """The first `_GROUP` columns of (Z'Z + diag(ridge))^-1."""
    size = len(ridge)
    x, residual = scratch(size, _GROUP), scratch(size, _GROUP)
    step, image = scratch(size, _GROUP), scratch(size, _GROUP)
    squares, rates, sums = scratch(1, _GROUP)[0], scratch(1, _GROUP)[0], scratch(1, _GROUP)[0]
    for c in range(_GROUP):
        squares[c] = 1
    for k in range(size):
        for c in range(_GROUP):
            x[k, c] = 0
            residual[k, c] = step[k, c] = k == c
    for _ in range(steps):
        for k in range(size):
            for c in range(_GROUP):
                image[k, c] = ridge[k] * step[k, c]
        _add_gram_product(z, step.reshape(-1), image.reshape(-1))
        _column_dots(step, image, sums)
        for c in range(_GROUP):
            rates[c] = squares[c] / sums[c]
        for k in range(size):
            for c in range(_GROUP):
                x[k, c] += rates[c] * step[k, c]
                residual[k, c] -= rates[c] * image[k, c]
        _column_dots(residual, residual, sums)
        for c in range(_GROUP):
            rates[c], squares[c] = sums[c] / squares[c], sums[c]
        for k in range(size):
            for c in range(_GROUP):
                step[k, c] = residual[k, c] + rates[c] * step[k, c]
    return x


@inline
def _column_dots(left: Floats, right: Floats, sums: Floats) -> None:
    """Never quite 0, so that a column that is already solved stays as it is."""
    for c in range(_GROUP):
        sums[c] = 1e-30
    for k in range(len(left)):
        for c in range(_GROUP):
            sums[c] += left[k, c] * right[k, c]


@inline
def _add_gram_product(z: Csr, x: Floats, out: Floats) -> None:
    """out += Z'Z x, for flat arrays of `_GROUP` columns. A row of Z x lives in registers only."""
    for i in range(len(z.indptr) - 1):
        a = b = c = d = splat(0)
        for p in range(z.indptr[i], z.indptr[i + 1]):
            at, value = z.indices[p] * _GROUP, splat(z.data[p])
            a, b = fma(value, load(x, at), a), fma(value, load(x, at + LANES), b)
            c, d = fma(value, load(x, at + 2 * LANES), c), fma(value, load(x, at + 3 * LANES), d)
        for p in range(z.indptr[i], z.indptr[i + 1]):
            at, value = z.indices[p] * _GROUP, splat(z.data[p])
            store(out, at, fma(value, a, load(out, at)))
            store(out, at + LANES, fma(value, b, load(out, at + LANES)))
            store(out, at + 2 * LANES, fma(value, c, load(out, at + 2 * LANES)))
            store(out, at + 3 * LANES, fma(value, d, load(out, at + 3 * LANES)))
