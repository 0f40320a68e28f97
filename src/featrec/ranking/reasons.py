"""The strongest positive parts of many scores at once: the stuff of a list's short reasons."""

from typing import NamedTuple

import numpy as np

from featrec.ranking.form import Catalogue, Users
from featrec.solvers.jit import kernel
from featrec.sparse import Csr, Floats, Ints, floats, ints

_WORTH_NAMING = 0.25
"""A second feature is named if it adds at least this share of what the first does."""


class Reasons(NamedTuple):
    """One row for each cell, with -1 where there is nothing to name."""

    features: Ints
    """cells x 2: the features that add the most to the score."""
    witnesses: Ints
    """The user's own item that does the most to lead to this one."""


def find_reasons(catalogue: Catalogue, users: Users, cells: Csr, liked: Csr) -> Reasons:
    """`cells` and `liked` are users x items: the scores to account for, and the items that may be named.

    The witness is the liked item with the strongest neighbour link. Failing that, it is the one that shares
    the most of what raises the score: each feature by its contribution, and the vector by that of the item itself.
    """
    both = Csr.stack([cells, liked])
    items, local = catalogue.covering(both)
    height = cells.height
    nothing = Csr.empty(height, 0)
    reasons = Reasons(ints(np.full((len(cells.indices), 2), -1)), ints(np.full(len(cells.indices), -1)))
    _strongest(
        local.span(0, height),
        local.span(height, 2 * height),
        floats(users.vectors),
        nothing if users.own is None else users.own,
        catalogue.feature_vectors,
        items.features,
        items.vectors,
        items.shared,
        items.direct,
        *reasons,
    )
    found = reasons.witnesses >= 0
    reasons.witnesses[found] = liked.indices[reasons.witnesses[found]]
    if users.history is not None and catalogue.neighbours is not None:
        history = users.history
        sources = history.keep(np.isin(_keys(history), _keys(liked)) & (history.indices < catalogue.neighbours.height))
        _strongest_links(cells, sources, catalogue.neighbours, len(catalogue), reasons.witnesses)
    return reasons


def _keys(matrix: Csr) -> np.ndarray:
    return matrix.rows.astype(np.int64) << 32 | matrix.indices


@kernel
def _strongest(
    cells: Csr,
    liked: Csr,
    users: Floats,
    own: Csr,
    feature_vectors: Floats,
    x: Csr,
    vectors: Floats,
    shared: Floats,
    direct: Floats,
    features: Ints,
    witnesses: Ints,
) -> None:
    """Fill in each cell's two features, and its witness as an entry of `liked`."""
    own_row, gains = np.zeros(len(feature_vectors), np.float32), np.zeros(len(feature_vectors), np.float32)
    width = users.shape[1]
    for i in range(len(users)):
        for p in range(own.indptr[i], own.indptr[i + 1]):
            own_row[own.indices[p]] += own.data[p]
        for c in range(cells.indptr[i], cells.indptr[i + 1]):
            j = cells.indices[c]
            itself, length, first, second = np.float32(0), np.float32(0), np.float32(0), np.float32(0)
            for d in range(width):
                itself += users[i, d] * vectors[j, d]
                length += vectors[j, d] * vectors[j, d]
            for q in range(x.indptr[j], x.indptr[j + 1]):
                t, taste = x.indices[q], np.float32(0)
                for d in range(width):
                    taste += users[i, d] * feature_vectors[t, d]
                itself -= x.data[q] * shared[j] * taste
                gain = x.data[q] * (shared[j] * taste + direct[j] * own_row[t])
                if gain > 0:
                    gains[t] = gain
                if gain > first:
                    features[c, 0], features[c, 1], first, second = t, features[c, 0], gain, first
                elif gain > second:
                    features[c, 1], second = t, gain
            if second < _WORTH_NAMING * first:
                features[c, 1] = -1

            best = np.float32(0)
            for p in range(liked.indptr[i], liked.indptr[i + 1]):
                k, affinity = liked.indices[p], np.float32(0)
                for q in range(x.indptr[k], x.indptr[k + 1]):
                    affinity += gains[x.indices[q]] * x.data[q]
                # One or two dimensions hold biases, in which all items are alike.
                if itself > 0 and width > 2:
                    dot, other = np.float32(0), np.float32(0)
                    for d in range(width):
                        dot += vectors[j, d] * vectors[k, d]
                        other += vectors[k, d] * vectors[k, d]
                    affinity += itself * dot / np.sqrt(length * other + np.float32(1e-30))
                if affinity > best and k != j:
                    best, witnesses[c] = affinity, p
            for q in range(x.indptr[j], x.indptr[j + 1]):
                gains[x.indices[q]] = 0
        for p in range(own.indptr[i], own.indptr[i + 1]):
            own_row[own.indices[p]] = 0


@kernel
def _strongest_links(cells: Csr, sources: Csr, neighbours: Csr, n_items: int, witnesses: Ints) -> None:
    """Where a source links to a cell's item, make the strongest such source the witness."""
    cell_of, best = np.zeros(n_items, np.int32), np.zeros(len(witnesses) + 1, np.float32)
    for i in range(len(cells.indptr) - 1):
        for c in range(cells.indptr[i], cells.indptr[i + 1]):
            cell_of[cells.indices[c]] = c + 1
        for p in range(sources.indptr[i], sources.indptr[i + 1]):
            k = sources.indices[p]
            for q in range(neighbours.indptr[k], neighbours.indptr[k + 1]):
                c, link = cell_of[neighbours.indices[q]], sources.data[p] * neighbours.data[q]
                if c > cells.indptr[i] and link > best[c]:
                    best[c], witnesses[c - 1] = link, k
