"""Events as they arrive, one row each, and the order in which a timeline holds them."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from featrec.core.cells import run_starts, sort_cells
from featrec.core.clock import Weighting
from featrec.core.sparse import Floats, Indices, Ints, Mask, Offsets
from featrec.core.timeline import SECOND, Timeline

_FEW = 2048
_BLOCK = 1 << 16
"""About as many events as stay in the cache."""


class Events(NamedTuple):
    """None stands for a column that the source lacks."""

    users: Ints
    items: Ints
    weights: Floats | None = None
    ratings: Floats | None = None
    """NaN for an event without one."""
    restated: Mask | None = None
    """The events that say again that their pair happened, by a rating or a tag. A pair counts only one of them."""
    times: Offsets | None = None
    """Epoch microseconds if `dated`, and otherwise any keys that sort a user's events."""
    dated: bool = False
    baskets: Ints | None = None
    """Numbered across users, and -1 for none."""
    types: Ints | None = None
    """Such as view and purchase, numbered."""

    def take(self, rows: Indices | Mask) -> Events:
        def pick(column: Any) -> Any:
            return column[rows] if isinstance(column, np.ndarray) else column

        if len(rows) < 1 << 17:
            return Events._make(map(pick, self))
        with ThreadPoolExecutor(2) as pool:  # Random access waits on memory, and NumPy lets go of the GIL.
            return Events._make(pool.map(pick, self))

    def in_order(self) -> Events:
        """By user, time and item, and then as given. Events without times stay as they are."""
        return self if self.times is None else self.take(_chronological(self.users, self.items, self.times))

    def after(self, earlier: Timeline, now: int) -> Events:
        """In order, and with times that continue the timeline, one tick apart. If it is dated, none is before `now`.

        Events with no times of their own keep the order given. Those of one user and time still share one. They come
        before any event with an absurd date.
        """
        if self.times is not None:
            events = self.in_order()
            assert events.times is not None
            ticks = run_starts(events.users, events.times).cumsum()
        else:
            events = self.take(self.users.argsort(kind="stable")) if len(earlier.indptr) > 2 else self
            ticks = np.arange(len(self.users))
        indptr = indptr_of(events.users, len(earlier.indptr) - 1)
        counts = indptr[1:] - indptr[:-1]
        first = np.full(len(counts), now if earlier.dated else 1, np.int64)
        if len(earlier.times) and (believed := Weighting(now).believed(earlier.times) == earlier.times).any():
            earlier = earlier if believed.all() else earlier.keep(believed)
            np.maximum(first, earlier.times[earlier.indptr[1:] - 1] + 1, out=first, where=earlier.counts > 0)
        if len(ticks):
            ticks += (first - ticks.take(indptr[:-1], mode="clip")).repeat(counts)
        return events._replace(times=ticks, dated=earlier.dated)

    def timeline(self, n_users: int) -> Timeline | None:
        """Of events that are in order. One that restates another of the same pair and time is no event of its own."""
        if self.times is None:
            return None
        timeline = Timeline(indptr_of(self.users, n_users), self.items, self.times, self.dated)
        if self.restated is None or (first := run_starts(self.users, self.times, self.items)).all():
            return timeline
        run = first.cumsum()
        has_plain = np.bincount(run, ~self.restated) > 0
        return timeline.keep(~self.restated | (first & ~has_plain[run]))


def indptr_of(users: Ints, n_users: int) -> Offsets:
    return users.searchsorted(np.arange(n_users + 1, dtype=users.dtype))


def _chronological(users: Ints, items: Ints, times: Offsets) -> Indices:
    """As `np.lexsort`, which takes ten times as long on many events: by pair first, then block by block by time."""
    if len(users) <= _FEW:
        return np.lexsort((items, times, users))
    shape = int(users.max()) + 1, int(items.max()) + 1
    keys, order = sort_cells(users, items, shape)
    indptr = keys.searchsorted(np.arange(shape[0] + 1, dtype=np.int64) << shape[1].bit_length())
    del keys

    def sort_block(bounds: tuple[int, int]) -> None:
        edges = indptr[bounds[0] : bounds[1] + 1]
        rows, owners = order[edges[0] : edges[-1]], np.arange(len(edges) - 1).repeat(np.diff(edges))
        keys = _small_keys(times.take(rows))
        rows[:] = rows.take(sort_cells(owners, keys, (len(edges), int(keys.max(initial=0)) + 1))[1])

    starts = indptr.searchsorted(np.arange(0, len(users), _BLOCK)).tolist()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(sort_block, pairwise(sorted({*starts, shape[0]}))))
    return order


def _small_keys(times: Offsets) -> Indices:
    """Numbers under 2^32 in the same order. Most times are whole seconds or positions, which spares ranking them."""
    seconds = times // SECOND
    keys = seconds if np.array_equal(seconds * SECOND, times) else times
    if len(keys) and int(keys.max()) - int(least := keys.min()) < 1 << 32:
        keys -= least
        return keys
    return np.unique(times, return_inverse=True)[1]
