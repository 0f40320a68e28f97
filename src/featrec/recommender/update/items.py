"""What the models know of items: the catalogue's features, and how many users gave each tag."""

from dataclasses import replace

import numpy as np

from featrec.core.cells import cell_keys, split_keys
from featrec.core.sparse import Csr, Indices, Ints, ints
from featrec.data.entities.blocks import counted
from featrec.data.entities.table import Entities
from featrec.recommender.state.state import State

Cells = tuple[Indices, Indices]
"""Items, and a tag for each."""


def redescribe(state: State, table: Entities, rows: Ints) -> State:
    """With a new table of items, in which these rows have other features. Their tags stay."""
    new = replace(state, item_table=table)
    if state.tagged is None or not len(rows):
        return new
    return _with_tags(new, rows, _tag_counts(state, rows, len(table.vocabulary)))


def retag(state: State, gone: list[Cells], come: list[Cells]) -> tuple[State, Ints]:
    """The new state, and the items whose counts of tags changed."""
    keys = [cell_keys(*cells) for cells in (*gone, *come)]
    if not any(map(len, keys)):
        return state, ints([])
    cells, cell_of = np.unique(np.concatenate(keys), return_inverse=True)
    change = np.bincount(cell_of, np.repeat([-1] * len(gone) + [1] * len(come), [len(part) for part in keys]))
    items, features = split_keys(cells[change != 0])
    rows, places = np.unique(items, return_inverse=True)
    counts = counted(_tag_counts(state, rows, len(state.vocabulary)), places, features, change[change != 0])
    return _with_tags(state, rows, counts), ints(rows)


def _tag_counts(state: State, rows: Indices, width: int) -> Csr:
    total, described = (block.take(rows)._replace(width=width) for block in (state.features, state.item_table.features))
    counts = Csr.from_scipy((total.scipy() - described.scipy()).rint())
    return counts.keep(counts.data != 0)


def _with_tags(state: State, rows: Indices, counts: Csr) -> State:
    described = state.item_table.features.take(rows)._replace(width=counts.width)
    total = counted(described, counts.rows, counts.indices, counts.data)
    return replace(state, tagged=state.features.rows.patched(rows, total))
