"""Who comes back to what, and when: learned curves of the user's own events on the item.

They are counted with fading by steps, as in TIFU-KNN (Hu et al., 2020), and by days. Weights may be negative, so that
what was bought yesterday can be less due than what was bought last month. It is 0 for an item that the user lacks.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from featrec.core.jit import kernel
from featrec.core.sparse import Csr, Floats, Indices, Offsets, floats
from featrec.core.stored import stored
from featrec.core.timeline import DAY, Timeline
from featrec.models.fcr.sequence.curves import basis, bend
from featrec.models.fcr.sequence.recent import believed_end, gate, pair_of, step_start
from featrec.models.fcr.sequence.term import Query, SequenceData, SequenceTerm
from featrec.models.fcr.sequence.timescale import Timescale
from featrec.scoring.contributions import Contribution, Contributions, Grounds
from featrec.scoring.products import add_entries, places_in, sampled_entries
from featrec.scoring.scorer import ItemIndex, Part

_RATES = np.array([1, 0.98, 0.9, 0.7, 0.3])
_HALF_LIVES = np.array([120.0, 30, 7, 2])
_SIGNALS = len(_RATES) + len(_HALF_LIVES) + 2
"""The last two are how often anyone comes back to the item, and a constant."""
_KNOTS = floats([0.3, 2, 12])
_FEWEST = 0.01
"""The share of the events that must be repeats."""
_DOUBT = 5


@stored("repeats", "rates")
@dataclass(frozen=True, kw_only=True)
class Repeats(SequenceTerm):
    name = "repeats"
    description = "coming back"
    signed = True

    rates: Floats
    """For each item and last for a new one: the share of its users who came back to it."""

    @classmethod
    def fit(cls, data: SequenceData) -> Self | None:
        pairs, timeline = data.histories.events, data.histories.timeline
        assert timeline is not None
        if len(timeline.items) - len(pairs.indices) < _FEWEST * len(timeline.items):
            return None
        again = _returns(timeline, pairs.width)
        usual = again.sum() / len(pairs.indices)
        rates = np.append((again + _DOUBT * usual) / (pairs.column_counts() + _DOUBT), usual)
        default = np.zeros((_SIGNALS, len(_KNOTS)), np.float32)
        default[:3] = default[5:7] = 0, 1, 0.7
        return cls(rates=floats(rates), weights=default.ravel(), gate=gate(events=-0.1)) if usual else None

    def basis(self, query: Query, cells: Csr) -> Floats:
        signals, _ = self.signals(query)
        places = places_in(query.recent.pairs, cells)
        return basis(np.vstack([signals, np.zeros((1, _SIGNALS), np.float32)])[places], _KNOTS)

    def part(self, query: Query, gains: Floats) -> Part:
        return _ComingBack(query.recent.pairs, gains, _Counted(self, query))

    def signals(self, query: Query) -> tuple[Floats, Offsets]:
        recent = query.recent
        return _count(recent.timeline, recent.pairs, recent.liking, recent.clocks, query.scale, self.rates)


@dataclass
class _Counted:
    """Worked out on demand, since most lists leave the user's own items out."""

    term: Repeats
    query: Query

    @cached_property
    def values_and_facts(self) -> tuple[Floats, Offsets]:
        """For each pair. The facts are on how many occasions, and how many whole days ago last, or -1 without dates."""
        signals, facts = self.term.signals(self.query)
        return bend(signals, _KNOTS, self.term.weights), facts


@dataclass(slots=True)
class _ComingBack(Part):
    pairs: Csr
    gains: Floats
    counted: _Counted
    first: int = 0
    """Where these pairs begin among those counted."""

    def span(self, start: int, stop: int) -> Part:
        first = self.first + self.pairs.indptr.item(start)
        return _ComingBack(self.pairs.span(start, stop), self.gains[start:stop], self.counted, first)

    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        if _any_allowed(self.pairs, out):
            add_entries(self._scores(), self.gains, out)

    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        if (places_in(self.pairs, cells) < 0).all():
            return np.zeros(len(cells.indices), np.float32)
        return sampled_entries(self._scores(), self.gains, cells)

    def personal(self) -> Indices:
        """Nobody: it says nothing about the items that a user lacks."""
        return np.empty(0, np.int32)

    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        if not (value := self.value_at(index, item)):
            return split
        (note,) = self._phrases(index.cell(item))
        return split.adding(Contribution("repeat", "(coming back)", value, note=note))

    def grounds(self, index: ItemIndex, cells: Csr, citable: Csr) -> Grounds:
        # Of an item that someone keeps choosing, that says more than its likeness to their others.
        return Grounds(self.pair_scores(index, cells), self._phrases(cells), prominence=5)

    def _scores(self) -> Csr:
        return self.pairs.with_data(self.counted.values_and_facts[0][self.first : self.first + len(self.pairs.data)])

    def _phrases(self, cells: Csr) -> list[str]:
        places = places_in(self.pairs, cells).tolist()
        return [_in_words(*self.counted.values_and_facts[1][self.first + at]) if at >= 0 else "" for at in places]


def _in_words(times: int, days: int) -> str:
    often = "chosen once" if times <= 1 else "chosen twice" if times == 2 else f"chosen {times:,} times"
    when = "under a day ago" if days == 0 else "1 day ago" if days == 1 else f"{days:,} days ago"
    return often if days < 0 else f"{often}, {when}" if times <= 1 else f"{often}, last {when}"


@kernel
def _any_allowed(pairs: Csr, out: Floats) -> bool:
    for i in range(len(out)):
        for p in range(pairs.indptr[i], pairs.indptr[i + 1]):
            if out[i, pairs.indices[p]] > -np.inf:
                return True
    return False


@kernel
def _returns(timeline: Timeline, n_items: int) -> Offsets:
    """How many users had each item at more than one time."""
    returns, since, owner = np.zeros(n_items, np.int64), np.zeros(n_items, np.int64), np.full(n_items, -1, np.int64)
    for i in range(len(timeline.indptr) - 1):
        for p in range(timeline.indptr[i], timeline.indptr[i + 1]):
            j = timeline.items[p]
            if owner[j] < 2 * i:
                owner[j], since[j] = 2 * i, timeline.times[p]
            elif owner[j] == 2 * i and timeline.times[p] != since[j]:
                owner[j], returns[j] = 2 * i + 1, returns[j] + 1
    return returns


@kernel
def _count(
    timeline: Timeline, pairs: Csr, liking: Floats, clocks: Offsets, scale: Timescale, rates: Floats
) -> tuple[Floats, Offsets]:
    """pairs x signals, and the pairs' facts. Several events in one step are one occasion."""
    signals, facts = np.zeros((len(pairs.indices), _SIGNALS), np.float32), np.zeros((len(pairs.indices), 2), np.int64)
    fading = np.zeros(_SIGNALS - 2, np.float32)
    for i in range(len(clocks)):
        stop = believed_end(timeline, i, scale)
        for c in range(len(_RATES)):
            fading[c] = 1
        while stop > timeline.indptr[i]:
            start = step_start(timeline, i, stop)
            age = clocks[i] - timeline.times[start]
            for c in range(len(_HALF_LIVES) if timeline.dated else 0):
                fading[len(_RATES) + c] = np.exp2(np.float32(max(-age / scale.day / _HALF_LIVES[c], -60)))
            for p in range(start, stop):
                j = timeline.items[p]
                if p > start and j == timeline.items[p - 1]:
                    continue
                pair = pair_of(pairs, i, j)
                liked = liking[pair] if len(liking) else np.float32(1)
                if not facts[pair, 0]:
                    facts[pair, 1] = age // DAY if timeline.dated else -1
                    signals[pair, -2], signals[pair, -1] = 4 * liked * rates[min(j, len(rates) - 1)], 1
                facts[pair, 0] += 1
                for c in range(len(fading)):
                    signals[pair, c] += liked * fading[c]
            for c in range(len(_RATES)):
                fading[c] = max(fading[c] * _RATES[c], 1e-18)
            stop = start
    return signals, facts
