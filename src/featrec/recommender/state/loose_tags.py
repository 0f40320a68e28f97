"""Tags on pairs that have no event. They describe their items, and must go when the one who gave them is erased."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from featrec.core.patched import Patched
from featrec.core.sparse import Indices, Ints, ints
from featrec.core.stored import stored
from featrec.data.ids import Ids
from featrec.data.numbering import number_ids


@stored("loose-tags", "givers entries")
@dataclass(frozen=True, eq=False)
class LooseTags:
    givers: Ids
    """They need not be users: a tag alone makes nobody one."""
    entries: Patched[Ints]
    """tags x (giver, item, feature), with -1 in a row that was removed."""

    @classmethod
    def of(cls, tags: pl.DataFrame) -> LooseTags:
        """From distinct rows of user (as text), item and feature."""
        givers, rows = number_ids(tags["user"]) if len(tags) else (tags["user"], ints([]))
        entries = ints(np.column_stack([rows, tags["item"], tags["feature"]]))
        return cls(Ids(givers), Patched.of(entries[np.lexsort(entries.T)]))

    def added(self, users: list[str], items: Indices, features: Indices) -> tuple[LooseTags, Ints]:
        """With these tags, and the entries of those that are new."""
        givers, rows = self.givers.admit(users)
        given = {*zip(rows.tolist(), items.tolist(), features.tolist(), strict=True)}
        had = self.entries.take(self._given_by(rows))
        new = ints(sorted(given.difference(map(tuple, had.tolist())))).reshape(-1, 3)
        return LooseTags(givers, self.entries.patched(self.entries.height + np.arange(len(new)), new)), new

    def without(self, givers: Indices) -> tuple[LooseTags, Ints]:
        """Without these distinct givers, and the entries that were theirs."""
        return self._dropping(self._given_by(givers), self.givers.removed(givers))

    def paired(self, users: list[str], items: Indices, features: Indices) -> tuple[LooseTags, Ints]:
        """Without these tags, which have come again with an event, and the entries that they had."""
        givers = self.givers.find(users)
        given = {*zip(givers.tolist(), items.tolist(), features.tolist(), strict=True)}
        rows = self._given_by(givers[givers >= 0])
        again = np.array([tuple(entry) in given for entry in self.entries.take(rows).tolist()], np.bool_)
        return self._dropping(rows[again], self.givers)

    def _dropping(self, rows: Indices, givers: Ids) -> tuple[LooseTags, Ints]:
        entries = self.entries.patched(rows, np.full((len(rows), 3), -1, np.int32))
        return LooseTags(givers, entries), self.entries.take(rows)

    def _given_by(self, givers: Indices) -> Indices:
        return self.entries.where(lambda layer: np.flatnonzero(np.isin(layer.block[:, 0], givers)))

    def compacted(self) -> LooseTags:
        present, entries = self.givers.present, self.entries.whole
        entries = entries[entries[:, 0] >= 0]
        entries[:, 0] = (np.cumsum(present) - 1)[entries[:, 0]]
        return LooseTags(self.givers.subset(np.flatnonzero(present)), Patched.of(entries))
