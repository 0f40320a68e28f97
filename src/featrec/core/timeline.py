"""The order of each user's events, repeats included."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featrec.core.sparse import Csr, Indices, Ints, Mask, Offsets, offsets, runs_of
from featrec.core.stored import stored
lazy from featrec.core.timeline_kernels import find_pairs

SECOND = 1_000_000
DAY = 86_400 * SECOND


@stored("timeline", "indptr items times dated")
class Timeline(NamedTuple):
    """Every event, by user and oldest first. It passes straight into a kernel.

    Events of equal time have no order, and stand by item. Times are as given, so a stray one may lie after the present.
    """

    indptr: Offsets
    items: Ints
    times: Offsets
    """Epoch microseconds if `dated`. Otherwise positions, of which only the order within a user means anything."""
    dated: bool

    @classmethod
    def empty(cls, n_users: int, dated: bool) -> Timeline:
        return cls(np.zeros(n_users + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64), dated)

    @classmethod
    def stack(cls, blocks: Sequence[Timeline]) -> Timeline:
        return cls(
            offsets(np.concatenate([block.counts for block in blocks])),
            np.concatenate([block.items for block in blocks]),
            np.concatenate([block.times for block in blocks]),
            blocks[0].dated,
        )

    @property
    def counts(self) -> Offsets:
        """The number of each user's events."""
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def users(self) -> Ints:
        """The user of each event."""
        return np.arange(len(self.indptr) - 1, dtype=np.int32).repeat(self.counts)

    def span(self, start: int, stop: int) -> Timeline:
        """Users start to stop, as a view."""
        indptr, items, times, dated = self
        first, last = indptr.item(start), indptr.item(stop)
        return Timeline(indptr[start : stop + 1] - first, items[first:last], times[first:last], dated)

    def take(self, users: Indices) -> Timeline:
        indptr, events = runs_of(self.indptr, users)
        return Timeline(indptr, self.items[events], self.times[events], self.dated)

    def keep(self, events: Mask) -> Timeline:
        """The same users, with only the marked events."""
        return Timeline(offsets(events)[self.indptr], self.items[events], self.times[events], self.dated)

    def pairs_in(self, matrix: Csr) -> Offsets:
        """Where each event stands among the entries of a users x items matrix that has them all."""
        room = np.empty(max(items.max(initial=0) for items in (matrix.indices, self.items)) + 1, np.int64)
        places = np.empty(len(self.items), np.int64)
        find_pairs(self.indptr, self.items, matrix.indptr, matrix.indices, room, places)
        return places
