"""What follows what: sequential rules (Ludewig and Jannach, 2018) at several reaches, each through a learned curve.

    signal_c(i, j) = sum over the user's recent events k of rate_c ^ (steps since k) * T_c(k, j)

T_c counts how often j came g steps after k, weighted 1/g^2, 1/g and 1/sqrt(g). A fourth counts how often it came before
k or with it. Rows have about unit length, and keep their strongest entries.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from featrec.core.jit import inline, kernel
from featrec.core.sparse import Csr, Floats, Indices, Ints, Offsets, floats, offsets
from featrec.core.stored import stored
from featrec.core.threads import LocalRows
from featrec.core.timeline import Timeline
from featrec.models.fcr.sequence.curves import basis, bend
from featrec.models.fcr.sequence.recent import (
    LARGEST_STEP,
    Recent,
    believed_end,
    gate,
    likings,
    pair_of,
    powers_of,
    step_start,
)
from featrec.models.fcr.sequence.term import Query, SequenceData, SequenceTerm
from featrec.models.fcr.sequence.timescale import Timescale
from featrec.scoring.contributions import Contributions, Grounds
from featrec.scoring.parts import ItemLinks
from featrec.scoring.products import add_entries, places_in, sampled_entries
from featrec.scoring.scorer import ItemIndex, Part

_REACH, _MOST_MET, _LINKS = 30, 40, 100
"""Events count as following one another within so many steps, and about so many events. An item keeps so many links."""
_STARTS, _STARTS_EACH = 4_000_000, (3000, 1000, 500, 300, 200, 100)
"""Events that are counted from: about so many in all, and of each item the most that this allows."""
_GAPS = np.arange(_REACH + 1).clip(1)
_AFTER = floats(np.column_stack([_GAPS**-2.0, 1 / _GAPS, _GAPS**-0.5]))
_FADING = floats(np.column_stack([powers_of(rate) for rate in (0.1, 0.6, 0.85, 0.7)]))
_FADING /= np.sqrt(_FADING.sum(axis=0))
_NAMING = powers_of(0.6)
_KNOTS = floats([0.015, 0.08, 0.4])
_DAMPING = 0.5
"""Added to a row's squared length, so that a single sighting is no certainty."""


@stored("transitions", "links strengths")
@dataclass(frozen=True, kw_only=True)
class Transitions(SequenceTerm):
    name = "transitions"
    description = "what follows what"

    links: Csr
    """items x items, valued by their strengths in all."""
    strengths: Floats
    """links x 4: T_c"""

    @classmethod
    def fit(cls, data: SequenceData) -> Self | None:
        histories = data.histories
        assert histories.timeline is not None
        liking = likings(histories, data.event_weights)
        items, steps, weights = _number_steps(histories.timeline, histories.events, liking, data.scale)
        counts = np.bincount(items, minlength=histories.events.width)
        most = next((most for most in _STARTS_EACH if counts.clip(max=most).sum() <= _STARTS), _STARTS_EACH[-1])
        starts = _starts(items, counts, offsets(counts.clip(max=most)))
        blocks = LocalRows(starts, data.workers).apply(_count, (items, steps, weights, starts.height, _AFTER))
        links = Csr.stack([Csr(*block[:3], starts.height) for block in blocks])
        strengths = np.concatenate([block[3] for block in blocks])
        if not strengths[:, 0].any():
            return None
        default = floats([0.3, 0.4, 2, 0, 1, 3, 0.3, 1, 1.5, 0.3, 0.6, 0.3])
        return cls(links=links, strengths=strengths, weights=default, gate=gate(days_away=-0.4))

    def basis(self, query: Query, cells: Csr) -> Floats:
        reached, signals = self._signals(query.recent)
        places = places_in(reached, cells)
        return basis(np.vstack([signals, np.zeros((1, 4), np.float32)])[places], _KNOTS)

    def part(self, query: Query, gains: Floats) -> Part:
        reached, signals = self._signals(query.recent)
        scores = reached._replace(data=bend(signals, _KNOTS, self.weights))
        return _Follows(scores, gains, ItemLinks(query.recent.faded(_NAMING), self.links, *_WORDS))

    def _signals(self, recent: Recent) -> tuple[Csr, Floats]:
        """users x items, of which only the pattern counts; and its entries x 4."""
        indptr, items, signals = _follow(recent.events, recent.steps, _FADING, self.links, self.strengths)
        return Csr(indptr, items, self.weights[:0], self.links.width), signals


_WORDS = "sequence", "(comes next)", "after {}"


@dataclass(slots=True)
class _Follows(Part):
    """The curves' value is shared among the user's recent items in proportion to their links."""

    scores: Csr
    gains: Floats
    sources: ItemLinks

    def span(self, start: int, stop: int) -> Part:
        return _Follows(self.scores.span(start, stop), self.gains[start:stop], self.sources.span(start, stop))

    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        add_entries(self.scores, self.gains, out)

    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        return sampled_entries(self.scores, self.gains, cells)

    def personal(self) -> Indices:
        return self.scores.rows

    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        if not (value := self.value_at(index, item)):
            return split
        line = self.sources.explain(index, item, split).others[-1]
        sources, repeats = np.unique(line.sources, return_inverse=True)
        shares = floats(np.bincount(repeats, line.by_source) * value / line.value)
        return split.adding(line._replace(value=value, sources=sources, by_source=shares))

    def grounds(self, index: ItemIndex, cells: Csr, citable: Csr) -> Grounds | None:
        grounds = self.sources.grounds(index, cells, citable)
        return grounds and grounds._replace(values=self.pair_scores(index, cells))


@kernel
def _number_steps(timeline: Timeline, pairs: Csr, liking: Floats, scale: Timescale) -> tuple[Ints, Offsets, Floats]:
    """The item, step and weight of the events that are liked. Different users' steps are out of reach."""
    size = len(timeline.items)
    items, steps, weights = np.empty(size, np.int32), np.empty(size, np.int64), np.empty(size, np.float32)
    step = 0
    for i in range(len(timeline.indptr) - 2, -1, -1):
        stop, step = believed_end(timeline, i, scale), step - _REACH
        while stop > timeline.indptr[i]:
            start, step = step_start(timeline, i, stop), step - 1
            for p in range(start, stop if stop - start <= LARGEST_STEP else start):
                liked = liking[pair_of(pairs, i, timeline.items[p])] if len(liking) else np.float32(1)
                if liked > 0:
                    size -= 1
                    items[size], steps[size], weights[size] = timeline.items[p], step, liked / np.sqrt(stop - start)
            stop = start
    return items[size:], steps[size:], weights[size:]


@kernel
def _starts(items: Ints, counts: Offsets, indptr: Offsets) -> Csr:
    """items x events: evenly spread events of each item, valued by how many each stands for."""
    n_items = len(counts)
    events, values, met = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32), np.zeros(n_items, np.int64)
    for p in range(len(items)):
        k = items[p]
        kept = indptr[k + 1] - indptr[k]
        at = indptr[k] + met[k] * kept // counts[k]
        events[at], values[at] = p, counts[k] / kept
        met[k] += 1
    return Csr(indptr, events, values, len(items))


@inline
def _row_of(item: Any, slots: Ints, columns: Ints, size: Any) -> tuple[Any, Any]:
    """An item's row, which is the next one if it has none yet, and how many are then taken. Rows count from 1."""
    slot = slots[np.uint32(item)]
    size += slot == 0  # With no branch, which would be guessed wrong half the time.
    row = np.uint32(slot + size * (slot == 0))
    slots[np.uint32(item)], columns[row] = row, item
    return row, size


@inline
def _level(values: Floats) -> float:
    """What at most `_LINKS` values exceed. Ties at the cut all go, as only their ids would tell them apart."""
    low, high = 0.0, 4.0 * (len(values) > _LINKS)
    while high - low > 1e-6:
        middle, passing = (low + high) / 2, 0
        for value in values:
            passing += value > middle
        low, high = (middle, high) if passing > _LINKS else (low, middle)
    return high


@kernel
def _count(
    starts: Csr, items: Ints, steps: Offsets, weights: Floats, n_items: int, after: Floats
) -> tuple[Offsets, Ints, Floats, Floats]:
    height = len(starts.indptr) - 1
    room = min(height * _LINKS, len(starts.indices) * _LINKS, height * n_items)
    indptr, linked = np.zeros(height + 1, np.int64), np.empty(room, np.int32)
    totals, strengths = np.empty(room, np.float32), np.empty((room, 4), np.float32)
    slots, columns, sums = (
        np.zeros(n_items, np.int32),
        np.empty(n_items + 1, np.int32),
        np.zeros((n_items + 1, 4), np.float32),
    )
    for k in range(height):
        size = 0
        for e in range(starts.indptr[k], starts.indptr[k + 1]):
            p = starts.indices[e]
            for way in (1, -1):
                q, met = p + way, 0
                while 0 <= q < len(items):
                    gap = (steps[q] - steps[p]) * way
                    if gap > _REACH or (met >= _MOST_MET and steps[q] != steps[q - way]):
                        break
                    if items[q] != items[p]:
                        row, size = _row_of(items[q], slots, columns, size)
                        weight = starts.data[e] * weights[p] * weights[q]
                        if way > 0 and gap:
                            for c in range(3):
                                sums[row, c] += weight * after[gap, c]
                        else:
                            sums[row, 3] += weight * after[gap, 1]
                    q, met = q + way, met + (gap > 0)
        values = np.zeros(size, np.float32)
        for c in range(4):
            squares = _DAMPING
            for r in range(1, size + 1):
                squares += sums[r, c] ** 2
            for r in range(1, size + 1):
                sums[r, c] /= np.sqrt(squares)
                values[r - 1] += sums[r, c]
        indptr[k + 1] = indptr[k]
        least = _level(values)
        for r in range(1, size + 1):
            slots[columns[r]] = 0
            if values[r - 1] > least:
                at = indptr[k + 1]
                linked[at], totals[at], indptr[k + 1] = columns[r], values[r - 1], at + 1
                for c in range(4):
                    strengths[at, c] = sums[r, c]
            for c in range(4):
                sums[r, c] = 0
    return indptr, linked[: indptr[-1]].copy(), totals[: indptr[-1]].copy(), strengths[: indptr[-1]].copy()


@kernel
def _follow(recent: Csr, steps: Ints, fading: Floats, links: Csr, strengths: Floats) -> tuple[Offsets, Ints, Floats]:
    height, room = len(recent.indptr) - 1, 1
    for k in recent.indices:
        room += links.indptr[k + 1] - links.indptr[k] if k < links.width else 0
    indptr, slots = np.zeros(height + 1, np.int64), np.zeros(links.width, np.int32)
    columns, sums, size = np.empty(room, np.int32), np.zeros((room, 4), np.float32), 0
    for i in range(height):
        for p in range(recent.indptr[i], recent.indptr[i + 1]):
            k, w, step = recent.indices[p], recent.data[p], steps[p]
            weights = w * fading[step, 0], w * fading[step, 1], w * fading[step, 2], w * fading[step, 3]
            if k < links.width:
                for q in range(np.uint64(links.indptr[k]), np.uint64(links.indptr[k + 1])):
                    row, size = _row_of(links.indices[q], slots, columns, size)
                    for c in range(4):
                        sums[row, c] += weights[c] * strengths[q, c]
        for taken in range(indptr[i] + 1, size + 1):
            slots[np.uint32(columns[taken])] = 0
        indptr[i + 1] = size
    return indptr, columns[1 : size + 1], sums[1 : size + 1]
