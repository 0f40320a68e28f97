"""The end of each user's history, as every term of order and time reads it."""

from typing import Any, NamedTuple

import numpy as np

from featrec.core.histories import Histories
from featrec.core.jit import inline, kernel
from featrec.core.sparse import Csr, Floats, Ints, Offsets, floats
from featrec.core.timeline import Timeline
from featrec.models.fcr.event_weights import EventWeights
from featrec.models.fcr.sequence.timescale import Timescale

LARGEST_STEP = 200
"""More events than this at one time are an import, not a basket."""
CONTEXT = "events", "days_away", "repeats", "last_popularity", "usual_popularity", "usual_freshness"
"""What a term's weight depends on: the logs of the user's events and of the days since their last, how much of their
history is repeats, and the `traits` of their recent items."""

_EVENTS, _STEPS = 48, 30
_DISLIKED = 0.25
_ALL_LIKED = np.empty(0, np.float32)


class Recent(NamedTuple):
    """A *step* is all of a user's events that have one time, such as a basket. They have no order among them."""

    timeline: Timeline
    pairs: Csr
    liking: Floats
    """Of each pair, as from `likings`."""
    events: Csr
    """users x items, the newest first, with repeats. A step of fresh, liked events weighs 1 in all."""
    steps: Ints
    """For each of those, how many steps have come since."""
    clocks: Offsets
    """The time for which each user is asked about, which is never before their last event."""
    away: Offsets
    """How long that is after their last event."""
    context: Floats
    """users x `CONTEXT`"""

    @classmethod
    def of(cls, histories: Histories, event_weights: EventWeights, scale: Timescale, traits: Floats, at: int) -> Recent:
        """`traits` are as in `SequenceModel`."""
        timeline, pairs, liking = histories.timeline, histories.events, likings(histories, event_weights)
        assert timeline is not None
        indptr, items, weights, steps, clocks, away, context = _recent(timeline, pairs, liking, scale, traits, at)
        return cls(timeline, pairs, liking, Csr(indptr, items, weights, pairs.width), steps, clocks, away, context)

    def faded(self, powers: Floats) -> Csr:
        """`events`, each times the entry of `powers` for its number of steps."""
        return self.events.with_data(self.events.data * powers[self.steps])


def gate(**weights: float) -> Floats:
    """A weight for each of `CONTEXT`, given by name."""
    return floats([weights.get(name, 0) for name in CONTEXT])


def powers_of(rate: float) -> Floats:
    return np.float32(rate) ** np.arange(_STEPS, dtype=np.float32)


def likings(histories: Histories, event_weights: EventWeights) -> Floats:
    """For each pair, from 0 for a dislike to 1. Without ratings it is empty, and all are liked."""
    if histories.ratings is None:
        return _ALL_LIKED
    liking = event_weights.liking(histories.ratings)
    return np.minimum(2 * liking, 1) * (liking >= _DISLIKED)


def least_liked(event_weights: EventWeights) -> float:
    """The rating under which `likings` are 0."""
    return event_weights.mean_rating + event_weights.rating_spread * float(np.arctanh(2 * _DISLIKED - 1))


@kernel
def remembered(age: Any, memory: int) -> Any:
    """From 1 for a fresh event down to 0."""
    return 1 / (1 + (age / memory) ** 2)


@inline
def pair_of(pairs: Csr, user: int, item: Any) -> Any:
    low, high = pairs.indptr[user], pairs.indptr[user + 1] - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if pairs.indices[middle] < item else (low, middle)
    return low


@inline
def believed_end(timeline: Timeline, user: int, scale: Timescale) -> Any:
    stop = timeline.indptr[user + 1]
    while stop > timeline.indptr[user] and timeline.times[stop - 1] > scale.limit:
        stop -= 1
    return stop


@inline
def step_start(timeline: Timeline, user: int, stop: Any) -> Any:
    """Where the step begins that ends before `stop`."""
    start = stop - 1
    while start > timeline.indptr[user] and timeline.times[start - 1] == timeline.times[stop - 1]:
        start -= 1
    return start


@inline
def _describe(items: Ints, weights: Floats, steps: Ints, traits: Floats, context: Floats) -> None:
    """Fill in the context's means over one user's recent items."""
    for column, trait, rate in (3, 0, 0.1), (4, 0, 0.95), (5, 1, 0.95):
        total = mass = 0.0
        for p in range(len(items)):
            weight = weights[p] * rate ** steps[p]
            total, mass = total + weight * traits[min(items[p], len(traits) - 1), trait], mass + weight
        context[column] = total / mass if mass else 0


@kernel
def _recent(
    timeline: Timeline, pairs: Csr, liking: Floats, scale: Timescale, traits: Floats, at: int
) -> tuple[Offsets, Ints, Floats, Ints, Offsets, Offsets, Floats]:
    height = len(timeline.indptr) - 1
    room = min(len(timeline.items), height * (_EVENTS + LARGEST_STEP))
    indptr, clocks, context = (
        np.zeros(height + 1, np.int64),
        np.zeros(height, np.int64),
        np.zeros((height, len(CONTEXT)), np.float32),
    )
    items, weights, steps = np.empty(room, np.int32), np.empty(room, np.float32), np.empty(room, np.int32)
    away, size = np.zeros(height, np.int64), 0
    for i in range(height):
        first, stop, step = timeline.indptr[i], believed_end(timeline, i, scale), 0
        clocks[i] = last = timeline.times[stop - 1] if stop > first else at
        if timeline.dated and at > last:
            clocks[i], away[i], context[i, 1] = at, at - last, np.log1p((at - last) / scale.day)
        events = max(stop - first, 1)
        context[i, 0], context[i, 2] = np.log(events), 4 * max(1 - (pairs.indptr[i + 1] - pairs.indptr[i]) / events, 0)
        while stop > first and step < _STEPS and size - indptr[i] < _EVENTS:
            start = step_start(timeline, i, stop)
            weight = remembered(clocks[i] - timeline.times[start], scale.memory) / (stop - start)
            for p in range(start, stop if stop - start <= LARGEST_STEP else start):
                liked = liking[pair_of(pairs, i, timeline.items[p])] if len(liking) else np.float32(1)
                items[size], weights[size], steps[size] = timeline.items[p], weight * liked, step
                size += 1 if liked else 0
            stop, step = start, step + 1
        indptr[i + 1] = size
        _describe(items[indptr[i] : size], weights[indptr[i] :], steps[indptr[i] :], traits, context[i])
    return indptr, items[:size], weights[:size], steps[:size], clocks, away, context
