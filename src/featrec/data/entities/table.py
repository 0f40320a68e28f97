"""The table of users, or of items: their ids and all that describes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
import polars as pl

from featrec.core.cells import cell_keys
from featrec.core.patched import Patched
from featrec.core.sparse import Csr, Floats, Indices, Ints, Mask, floats, ints
from featrec.core.stored import stored
from featrec.data.entities.blocks import Column, FeatureBlock, differ, strongest
from featrec.data.entities.vocabulary import Vocabulary
from featrec.data.ids import Ids, column_of_texts


class Change(TypedDict):
    """What one write means for one user or item, as plain JSON. Whatever it does not mention stays."""

    id: str
    fields: list[str] | None
    """Whose features go. None stands for all."""
    features: dict[str, float]
    """Those that come, with their weights."""
    values: dict[str, float | str | None]
    title: NotRequired[str | None]
    vectors: NotRequired[dict[str, Any]]
    """A list of numbers each, or None."""


def no_change(id: str) -> Change:
    """A change to fill in, which so far mentions nothing."""
    return Change(id=id, fields=[], features={}, values={})


class Changed(NamedTuple):
    entities: Entities
    rows: Ints
    """Ascending: all that now differ in any way."""
    redescribed: Ints
    """Those of them that differ in their features or vectors."""


@stored("entities", "ids features titles vectors values")
@dataclass(frozen=True, eq=False)
class Entities:
    """It never changes. A change makes a new table, at a cost in proportion to the rows that it touches."""

    ids: Ids
    features: FeatureBlock[Csr]
    """From the catalogue. Tags are in its vocabulary, but not in its rows."""
    titles: Patched[pl.Series] | None = None
    vectors: dict[str, FeatureBlock[Floats]] = field(default_factory=dict)
    values: dict[str, Column] = field(default_factory=dict)
    """By field."""

    @classmethod
    def bare(cls, ids: Ids) -> Entities:
        nothing = pl.Series(dtype=pl.String)
        return cls(ids, FeatureBlock.of(Csr.empty(len(ids), 0), Vocabulary.build(nothing, nothing, {})[0]))

    @property
    def vocabulary(self) -> Vocabulary:
        assert self.features.vocabulary is not None
        return self.features.vocabulary

    def learned(self, height: int) -> Csr | None:
        """What a fit sees of the first rows' features, if there are any."""
        return self.features.base.span(0, height) if len(self.vocabulary) else None

    def dense(self) -> dict[str, Floats]:
        """What a fit sees of the vectors."""
        return {name: block.base for name, block in self.vectors.items()}

    def with_vocabulary(self, vocabulary: Vocabulary) -> Entities:
        return replace(self, features=replace(self.features, vocabulary=vocabulary))

    def changed(self, changes: Sequence[Change]) -> Changed:
        """After these changes, in order. It makes no difference whether they come together or one by one."""
        ids, rows = self.ids.admit([change["id"] for change in changes])
        features, redescribed = self._features_after(rows, changes)
        latest: dict[str, dict[str, dict[int, Any]]] = {"vectors": {}, "values": {}}
        titles = {}
        for row, change in zip(rows.tolist(), changes, strict=True):
            if "title" in change:
                titles[row] = change["title"]
            for part, cells in (("vectors", change.get("vectors", {})), ("values", change["values"])):
                for name, cell in cells.items():
                    latest[part].setdefault(name, {})[row] = cell
        vectors, moved = self._vectors_after(latest["vectors"])
        values, revalued = self._values_after(latest["values"])
        column = self.titles or column_of_texts(pl.Series(dtype=pl.String))
        titles = _news(titles, column.take(ints(list(titles))).to_list())
        column = column.patched(ints(list(titles)), pl.Series(list(titles.values()), dtype=pl.String))
        table = Entities(ids, features, column if titles else self.titles, vectors, values)
        redescribed = np.union1d(redescribed, ints(moved))
        return Changed(table, np.union1d(redescribed, ints([*revalued, *titles])), redescribed)

    def _features_after(self, rows: Ints, changes: Sequence[Change]) -> tuple[FeatureBlock[Csr], Ints]:
        if not any(_touches(change, self.vocabulary) for change in changes):
            return self.features, ints([])
        vocabulary, given = self.vocabulary.admit([name for change in changes for name in change["features"]])
        touched, places = np.unique(rows, return_inverse=True)
        old = self.features.take(touched)
        steps = np.repeat(np.arange(len(changes)), [len(change["features"]) for change in changes])
        owners, columns = np.concatenate([old.rows, places[steps]]), np.concatenate([old.indices, given])
        weights = np.concatenate([old.data, floats([w for change in changes for w in change["features"].values()])])
        steps = np.concatenate([np.full(len(old.data), -1), steps])
        kept = _standing(vocabulary, changes, places, owners, columns, steps)
        new = strongest(owners[kept], columns[kept], weights[kept], (len(touched), len(vocabulary)))
        unlike = np.flatnonzero(differ(old, new))
        return FeatureBlock(self.features.rows.patched(touched[unlike], new.take(unlike)), vocabulary), touched[unlike]

    def _vectors_after(self, latest: Mapping[str, dict[int, Any]]) -> tuple[dict[str, FeatureBlock[Floats]], list[int]]:
        """A vector of another name or length was meant for another fit, and is passed over."""
        blocks, moved = dict(self.vectors), []
        for name in latest.keys() & blocks.keys():
            block, zero = blocks[name], np.zeros(blocks[name].width)
            given = {row: zero if cell is None else cell for row, cell in latest[name].items()}
            rows = ints([row for row, vector in given.items() if len(vector) == block.width])
            matrix = floats([given[row] for row in rows.tolist()]).reshape(len(rows), block.width)
            unlike = (matrix != block.take(rows)).any(axis=1)
            blocks[name] = block.patched(rows[unlike], matrix[unlike])
            moved += rows[unlike].tolist()
        return blocks, moved

    def _values_after(self, latest: Mapping[str, dict[int, Any]]) -> tuple[dict[str, Column], list[int]]:
        columns = dict(self.values)
        revalued: list[int] = []
        for name, cells in latest.items():
            if name not in columns:
                if (first := next((cell for cell in cells.values() if cell is not None), None)) is None:
                    continue
                columns[name] = Column.of(ints([]), pl.Series([first]).clear(), 0)
            cells = _news(cells, columns[name].get(ints(list(cells))))
            columns[name] = columns[name].patched(ints(list(cells)), list(cells.values()))
            revalued += cells
        return columns, revalued

    def descriptions(self, rows: Indices) -> list[Change]:
        """The changes that make any row into each of these."""
        matrix = self.features.take(rows)
        entries = list(zip(self.vocabulary.names.take(matrix.indices), matrix.data.tolist(), strict=True))
        titles = [None] * len(rows) if self.titles is None else self.titles.take(rows).to_list()
        values = {name: column.get(rows) for name, column in self.values.items()}
        vectors = {name: block.take(rows) for name, block in self.vectors.items()}
        changes = []
        for at, text in enumerate(self.ids.texts.take(rows)):
            features = dict(entries[matrix.indptr[at] : matrix.indptr[at + 1]])
            own = {name: cells[at] for name, cells in values.items()}
            changes.append(Change(id=text, fields=None, features=features, values=own, title=titles[at]))
            if vectors:
                changes[-1]["vectors"] = {n: m[at].tolist() if m[at].any() else None for n, m in vectors.items()}
        return changes

    def texts(self, rows: Indices, fields: Sequence[str]) -> list[list[str | None]]:
        """For each row, its title and then its value in each of these fields."""
        blank = [None] * len(rows)
        titles = blank if self.titles is None else self.titles.take(rows).to_list()
        columns = [self.values[name].get(rows) if name in self.values else blank for name in fields]
        return [list(parts) for parts in zip(titles, *columns, strict=True)]

    def removed(self, rows: Indices) -> Entities:
        """Without these ids, what described them, and the names of the features that they alone had."""
        own = np.unique(self.features.take(rows).indices)
        values, vectors = dict.fromkeys(self.values), dict.fromkeys(self.vectors)
        wiped = [
            Change(id=text, fields=None, features={}, values=values, title=None, vectors=vectors)
            for text in self.ids.texts.take(rows)
        ]
        table = replace(self.changed(wiped).entities, ids=self.ids.removed(rows))
        return table.with_vocabulary(table.vocabulary.forgetting(table.features.unused(own)))

    def compacted(self) -> Entities:
        """With no patches. Removed ids lose their rows, and later ones move up."""
        return self.subset(np.flatnonzero(self.ids.present))

    def subset(self, rows: Indices, ordered: int | None = None) -> Entities:
        """These rows, as in `Ids.subset`."""
        return Entities(
            self.ids.subset(rows, ordered),
            self.features.compacted(rows),
            self.titles and self.titles.compacted(rows),
            {name: block.compacted(rows) for name, block in self.vectors.items()},
            {name: column.compacted(rows) for name, column in self.values.items()},
        )


def _touches(change: Change, vocabulary: Vocabulary) -> bool:
    """Whether it can change any feature, as a new stock cannot."""
    fields = change["fields"]
    return fields is None or bool(change["features"]) or any(map(vocabulary.fields_called, fields))


def _news(cells: dict[int, Any], before: list[Any]) -> dict[int, Any]:
    return {row: cell for (row, cell), was in zip(cells.items(), before, strict=True) if cell != was}


def _standing(
    vocabulary: Vocabulary, changes: Sequence[Change], places: Indices, owners: Indices, columns: Ints, steps: Indices
) -> Mask:
    """Which entries, each brought by a step or there from the start (-1), no later change of their owner replaces."""
    emptied = np.full(int(places.max(initial=-1)) + 1, -1)
    replaced = {-1: -1}
    for step, (place, change) in enumerate(zip(places.tolist(), changes, strict=True)):
        if change["fields"] is None:
            emptied[place] = step
        for name in change["fields"] or ():
            replaced.update({place << 32 | number: step for number in vocabulary.fields_called(name)})
    cells, last = np.array(sorted(replaced.items())).T
    own = cell_keys(owners, vocabulary.field_numbers.take(columns))
    at = np.searchsorted(cells, own, side="right") - 1
    standing: Mask = steps >= np.maximum(emptied[owners], np.where(cells[at] == own, last[at], -1))
    return standing
