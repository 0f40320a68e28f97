"""What a fit may ask of its data, so that it is written once for one machine and for a cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from featrec.core.histories import Histories
from featrec.core.interactions import Interactions
from featrec.core.sparse import Csr, Floats, Indices, Ints, Offsets
from featrec.core.threads import LocalRows, Rows, Workers
from featrec.solvers.implicit_als import Side


class TrainingData(Protocol):
    """The catalogue and the counts are in memory. The histories may be anywhere, in blocks of whole users."""

    @property
    def catalogue(self) -> Csr: ...

    @property
    def features(self) -> Csr:
        """As in `Interactions`."""

    @property
    def fields(self) -> Ints: ...

    @property
    def user_features(self) -> Csr | None:
        """As in `Interactions`."""

    @property
    def vectors(self) -> Mapping[str, Floats]:
        """As in `Interactions`."""

    @property
    def user_counts(self) -> Offsets:
        """The number of each user's pairs."""

    @property
    def item_counts(self) -> Offsets: ...

    def histories(self, users: Indices) -> Histories:
        """Fetch a bounded number of users, given in ascending order."""

    def baskets(self, entries: int) -> Csr | None:
        """As in `Interactions`. If they have more entries than this, only every n-th basket."""

    def gather[R](self, function: Callable[[Histories], R]) -> list[R]:
        """The function's value on each block, in order."""

    def total[R](self, function: Callable[[Histories], R]) -> R:
        """The sum of those values."""

    def rows(self, matrix: Callable[[Histories], Csr]) -> Rows:
        """The matrix that has, for each user, the row that the function gives."""

    def transpose(self, rows: Rows, column_counts: Offsets) -> Rows: ...

    def user_side(self, by_user: Rows, factors: int, scales: Floats, penalties: Floats) -> Side:
        """The users in implicit ALS, with their vectors kept beside their histories."""

    def cooccurring[R](self, by_user: Rows, longest: int, task: Callable[[Csr, Offsets, Csr], R]) -> list[R]:
        """`task(by_item, items, histories)` for each run of items, in order.

        Only rows of `by_user` with at most `longest` entries count. `histories` holds at least those that have one of
        the items, and `by_item` is items x these histories.
        """


@dataclass(frozen=True)
class LocalData:
    """`TrainingData` in memory, as one block."""

    data: Interactions
    workers: Workers

    @property
    def catalogue(self) -> Csr:
        return self.data.catalogue

    @property
    def features(self) -> Csr:
        return self.data.features

    @property
    def fields(self) -> Ints:
        return self.data.fields

    @property
    def user_features(self) -> Csr | None:
        return self.data.user_features

    @property
    def vectors(self) -> Mapping[str, Floats]:
        return self.data.vectors

    @cached_property
    def user_counts(self) -> Offsets:
        return self.data.histories.events.counts

    @cached_property
    def item_counts(self) -> Offsets:
        return self.data.histories.events.column_counts()

    def histories(self, users: Indices) -> Histories:
        return self.data.histories if len(users) == self.data.n_users else self.data.histories.take(users)

    def baskets(self, entries: int) -> Csr | None:
        whole = self.data.baskets
        return None if whole is None else whole.take(np.arange(0, whole.height, -(-len(whole.data) // entries)))

    def gather[R](self, function: Callable[[Histories], R]) -> list[R]:
        return [self.total(function)]

    def total[R](self, function: Callable[[Histories], R]) -> R:
        return function(self.data.histories)

    def rows(self, matrix: Callable[[Histories], Csr]) -> Rows:
        return LocalRows(self.total(matrix), self.workers)

    def transpose(self, rows: Rows, column_counts: Offsets) -> Rows:
        assert isinstance(rows, LocalRows)
        return LocalRows(rows.matrix.transpose(), self.workers)

    def user_side(self, by_user: Rows, factors: int, scales: Floats, penalties: Floats) -> Side:
        return Side(by_user, factors, scales, penalties)

    def cooccurring[R](self, by_user: Rows, longest: int, task: Callable[[Csr, Offsets, Csr], R]) -> list[R]:
        assert isinstance(by_user, LocalRows)
        short = by_user.matrix.take(np.flatnonzero(by_user.counts <= longest))
        by_item = LocalRows(short.transpose(), self.workers)
        return by_item.apply(lambda block, items: task(block, items, short), state=(np.arange(short.width),))


def peek(data: TrainingData) -> Histories:
    """No user at all, which still shows whether the data has ratings, tags and an order."""
    return data.histories(np.empty(0, np.int64))
