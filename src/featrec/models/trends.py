"""What is popular now: each item's recent votes at several half-lives, kept up as events arrive.

A user has one vote for each item that they do not dislike, cast at their latest event on it. Up to the fit, votes fade
with time. After it they fade by the number of votes that have come since, at the rate that keeps their total as it was.
So neither a quiet spell nor a stray date wipes the trends out, and they depend on which events there are, never on the
order in which they came or on the wall clock.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from featrec.core.clock import ABSURD
from featrec.core.histories import Histories
from featrec.core.patched import Patched
from featrec.core.sparse import Floats, Indices, Ints, Offsets, floats
from featrec.core.stored import stored
from featrec.core.timeline import DAY
from featrec.models.training import TrainingData

HALF_LIVES = np.array([0.25, 1, 4, 16, 64])
"""In days."""

_TICKS_A_DAY = 96
_ENOUGH_TO_LIST = 500
_SILENCE, _STRAYS = 30 * DAY, 20
"""After so long without a vote, the present moves on only once so many have come."""
_RISING = 1.5


class Moment(NamedTuple):
    """When a list is asked for."""

    at: int
    trends: Trends | None


@stored("votes", "items times signs")
class Votes(NamedTuple):
    items: Ints
    times: Offsets
    signs: NDArray[np.int8]
    """-1 takes a vote back."""

    @classmethod
    def of(cls, histories: Histories, least_liked: float, sign: int = 1) -> Votes:
        items = histories.events.indices
        votes = cls(items, histories.latest_times(), np.full(len(items), sign, np.int8))
        return votes if histories.ratings is None else votes.take(~(histories.ratings < least_liked))

    def take(self, which: NDArray[Any]) -> Votes:
        return Votes(self.items[which], self.times[which], self.signs[which])

    def plus(self, other: Votes) -> Votes:
        """Without the votes that cancel."""
        both = Votes(*(np.append(mine, theirs) for mine, theirs in zip(self, other, strict=True)))  # type: ignore[call-overload]
        if not len(both.signs) or both.signs.min() > 0:
            return both
        both = both.take(np.lexsort((both.items, both.times)))
        starts = np.flatnonzero(np.append(True, (np.diff(both.items) != 0) | (np.diff(both.times) != 0)))
        net = np.add.reduceat(both.signs, starts, dtype=np.int64)
        return both.take(starts.repeat(np.abs(net)))._replace(signs=np.sign(net).repeat(np.abs(net)).astype(np.int8))


@stored("trends", "start day least_liked masses listed earlier ticks later votes")
@dataclass(frozen=True, eq=False)
class Trends:
    start: int
    """The present at the fit."""
    day: int
    least_liked: float
    masses: NDArray[np.float64]
    """The total at each half-life, at the fit."""
    listed: int
    """Which half-life ranks the list of unknown users. One past the last means all time."""
    earlier: Patched[Floats]
    """items x half-lives: the votes up to `start`, as they stood then."""
    ticks: Offsets
    """For each quarter of an hour since then that has votes, in order: its number, its votes and its newest time."""
    later: tuple[Votes, ...]
    votes: Patched[Floats]
    """items x half-lives: all the votes, as they stand."""
    _mapped: dict[Any, Floats] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def fit(cls, data: TrainingData, least_liked: float, now: int, day: int) -> Trends:
        counts = data.total(partial(_count, least_liked, now, day))
        masses, votes = np.maximum(counts.sum(axis=0), 1), _rows(counts)
        listed = 2 + int(np.append(masses[2:] >= _ENOUGH_TO_LIST, True).argmax())
        return cls(now, day, least_liked, masses, listed, votes, np.empty((0, 3), np.int64), (), votes)

    @cached_property
    def now(self) -> int:
        """The time of the newest vote that is no stray."""
        times, following = np.append(self.start, self.ticks[:, 2]), self.ticks[::-1, 1].cumsum()[::-1]
        return int(times[np.append((np.diff(times) > _SILENCE) & (following < _STRAYS), True).argmax()])

    def mapped(self, function: Callable[[Floats], Floats]) -> Floats:
        """A function of each item's votes. After an event, it is worked out for the changed items alone."""
        if function not in self._mapped:
            self._mapped[function] = self.votes.map(function).whole
        return self._mapped[function]

    def popular(self, all_time: Floats, half_life: int) -> Floats:
        """The scores of one list for everyone, in which all-time votes break ties. `half_life` is as `listed`."""
        if half_life == len(HALF_LIVES):
            return all_time
        recent = self.votes.whole[: len(all_time), half_life]
        return floats(np.pad(recent, (0, len(all_time) - len(recent))) + all_time * 1e-4)

    def describe(self, items: Indices) -> list[str]:
        """In a word or two: an item is trending if its share of the newest votes is well above its usual one."""
        votes = self.votes.take(items)
        shares = votes / self.masses
        rising = ((shares[:, :-1] > _RISING * shares[:, -1:]) & (votes[:, :-1] >= 2)).any(axis=1)
        often = votes[:, -2] >= max(self.masses[-2] / self.votes.height, 2)
        return np.select([rising, often], ["trending", "popular lately"], "").tolist()  # type: ignore[no-any-return]

    def updated(self, old: Histories, new: Histories) -> Trends:
        """After some users' `old` histories have become the `new`."""
        change = Votes.of(old, self.least_liked, -1).plus(Votes.of(new, self.least_liked))
        if not len(change.items):
            return self
        is_later = (change.times > self.start) & (change.times <= self.start + ABSURD)
        past, later = change.take(~is_later), change.take(is_later)
        faded = past.signs[:, None] * _faded(past.times, self.start, self.day)
        numbers = (later.times - self.start) // max(self.day // _TICKS_A_DAY, 1)
        trends = replace(self._with_later(later, numbers), earlier=_added(self.earlier, past.items, faded))

        if not np.array_equal(trends._clock, self._clock):
            return replace(trends, votes=trends._recounted())
        amounts = np.vstack([faded * trends._earlier_weights, later.signs[:, None] * trends._weights(numbers)])
        return replace(trends, votes=_added(self.votes, np.concatenate([past.items, later.items]), amounts))

    def compacted(self) -> Trends:
        return replace(self, earlier=self.earlier.compacted(), votes=self.votes.compacted())

    def _with_later(self, votes: Votes, numbers: Offsets) -> Trends:
        ticks, later = self.ticks, list(self.later)
        order = np.argsort(numbers, kind="stable")
        distinct, starts = np.unique(numbers[order], return_index=True)
        for number, which in zip(distinct.tolist(), np.split(order, starts[1:]), strict=False):
            at = int(ticks[:, 0].searchsorted(number))
            stop = at + int(at < len(ticks) and ticks[at, 0] == number)
            tick = later[at].plus(votes.take(which)) if stop > at else votes.take(which)
            kept = [tick] if len(tick.items) else []
            rows = np.array([(number, len(t.items), t.times.max()) for t in kept], np.int64).reshape(-1, 3)
            ticks, later[at:stop] = np.concatenate([ticks[:at], rows, ticks[stop:]]), kept
        return replace(self, ticks=ticks, later=tuple(later))

    @cached_property
    def _clock(self) -> Offsets:
        """The ticks in which it moves, and the votes cast by the end of each. While it stands, so do all weights.

        It moves in steps so coarse that recounting every item costs little for each event.
        """
        step = int(max(16, self.masses[0] / 16, len(self.earlier.base) / 256))
        cast = self.ticks[:, 1].cumsum() // step * step
        moves = np.flatnonzero(np.diff(cast, prepend=0))
        return np.array([np.append(-1, self.ticks[moves, 0]), np.append(0, cast[moves])])

    @property
    def _earlier_weights(self) -> NDArray[np.float64]:
        return np.exp(-self._clock[1, -1:] / self.masses)

    def _weights(self, ticks: Offsets) -> NDArray[np.float64]:
        """ticks x half-lives. The votes of one tick share the mean of their fading."""
        numbers, cast = self._clock
        begin, end = (cast[numbers.searchsorted(last, "right") - 1, None] for last in (ticks - 1, ticks))
        during = np.maximum((end - begin) / self.masses, 1e-12)
        weights: NDArray[np.float64] = np.exp((end - cast[-1]) / self.masses) * -np.expm1(-during) / during
        return weights

    def _recounted(self) -> Patched[Floats]:
        items = np.concatenate([np.empty(0, np.int32), *(tick.items for tick in self.later)])
        earlier, weights = self.earlier.whole * self._earlier_weights, self._weights(self.ticks[:, 0])
        height = max(len(earlier), int(items.max(initial=0)) + 1)
        counts = np.column_stack([np.bincount(items, w.repeat(self.ticks[:, 1]), height) for w in weights.T])
        return _rows(counts + np.pad(earlier, ((0, height - len(earlier)), (0, 0))))


def _faded(times: Offsets, now: int, day: int) -> Floats:
    """votes x half-lives"""
    days = floats(np.maximum(now - times, 0) / day)
    return floats(np.exp2(np.maximum(np.multiply.outer(floats(-1 / HALF_LIVES), days), -60))).T


def _count(least_liked: float, now: int, day: int, histories: Histories) -> NDArray[np.float64]:
    votes, counts = Votes.of(histories, least_liked), np.zeros((histories.events.width, len(HALF_LIVES)))
    for start in range(0, len(votes.items), size := max(1 << 18, len(counts))):
        items, faded = votes.items[start : start + size], _faded(votes.times[start : start + size], now, day)
        counts += np.column_stack([np.bincount(items, weights, len(counts)) for weights in faded.T])
    return counts


def _rows(counts: NDArray[Any]) -> Patched[Floats]:
    return Patched.of(floats(counts), np.zeros((1, len(HALF_LIVES)), np.float32))


def _added(rows: Patched[Floats], items: Ints, amounts: NDArray[Any]) -> Patched[Floats]:
    distinct, places = np.unique(items, return_inverse=True)
    totals = rows.take(distinct).astype(np.float64)
    np.add.at(totals, places, amounts)
    return rows.patched(distinct, floats(np.maximum(totals, 0)))
