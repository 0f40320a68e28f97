"""Validation forward in time: earlier events to fit on, and later ones to foretell.

There are two questions. *In a visit*: given all that a user has done, what is their very next step? *At a cut*: what
will each user choose in the days after it, however long they have been away? Data without dates has only the first.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from featrec.core.histories import Histories
from featrec.core.interactions import Interactions
from featrec.core.sparse import Csr, Indices, Mask, runs_of
from featrec.core.timeline import DAY, Timeline
from featrec.models.fcr.event_weights import EventWeights
from featrec.models.fcr.sequence.recent import likings

_CUTS = 4
"""One window is not enough: it may hold a holiday."""
_WINDOW, _LONGEST_WINDOW, _MOST_HELD = 1 / 20, 45 * DAY, 0.5
_AT_CUTS, _IN_VISITS, _CHECKPOINTS = 0.7, 0.4, 5
"""Shares of the cases. Those in a visit follow so many times in each window, at which the trends catch up."""
_MOST_EVENTS = 6_000_000
"""In all the cases' histories together."""
_JUST_AFTER = np.iinfo(np.int64).min


class Cases(NamedTuple):
    histories: Histories
    fitted: Indices | None
    """The users' rows, if these are the very histories that they were fitted on."""
    wanted: Csr
    at: int
    heard_until: int | None = None
    """The time up to which the trends have followed the events, if that is after the fit."""


@dataclass(frozen=True)
class Fold:
    train: Interactions
    now: int
    cases: list[Cases]
    available: Mask
    """Items whose first event comes after the fold's end may not have existed yet."""


def folds(data: Interactions, weights: EventWeights, now: int, cases: int, seed: int) -> Iterator[Fold]:
    """With about so many cases in all, the latest fold first."""
    histories, timeline, rng = data.histories, data.histories.timeline, np.random.default_rng([seed, 3])
    assert timeline is not None
    times, users = timeline.times, timeline.users
    cases = min(cases, int(_MOST_EVENTS / np.average(timeline.counts, weights=timeline.counts)))
    liking = likings(histories, weights)
    liked = liking[histories.event_pairs()] > 0 if len(liking) else np.ones(len(times), bool)

    if not timeline.dated:
        held = _last_steps(timeline, cases, rng)
        visits = [_visits(histories, held & liked, liked, cases, rng)]
        yield Fold(_before(data, ~held), 0, visits, np.ones(data.n_items, bool))
        return

    first, earliest = np.quantile(times, [0.05, _MOST_HELD], method="lower").tolist()
    window = min(int((now - first) * _WINDOW), _LONGEST_WINDOW, (now - earliest) // _CUTS)
    never = np.bincount(timeline.items, minlength=data.n_items) == 0
    for end in range(now, now - _CUTS * window, -window) if window > 0 else ():
        earlier, later = times <= end - window, (end - window < times) & (times <= end) & liked
        train = _before(data, earlier)
        wanted = Csr.from_entries(users[later], timeline.items[later], np.ones(later.sum()), histories.events.shape)
        known = np.flatnonzero((wanted.counts > 0) & (train.histories.events.counts > 0))
        known = np.sort(rng.permutation(known)[: int(cases * _AT_CUTS) // _CUTS])
        at_cut = Cases(train.histories.take(known), known, wanted.take(known), end - window)
        visits = []
        for since in range(end - window, end, -(-window // _CHECKPOINTS)):
            wanted_each = int(cases * _IN_VISITS) // (_CUTS * _CHECKPOINTS)
            soon = later & (since < times) & (times <= since + window // _CHECKPOINTS)
            visits.append(_visits(histories, soon, liked, wanted_each, rng)._replace(heard_until=since))
        out = np.bincount(timeline.items[times <= end], minlength=data.n_items) > 0
        if earlier.any() and later.any():
            yield Fold(train, end - window, [at_cut, *visits], out | never)


def _before(data: Interactions, events: Mask) -> Interactions:
    return replace(data, histories=data.histories.keep_events(events), baskets=None)


def _last_steps(timeline: Timeline, cases: int, rng: np.random.Generator) -> Mask:
    """The last step or two of some users, or more of each where users are few, but never most of a history."""
    counts = timeline.counts
    users = np.flatnonzero(counts > 1)
    each = max(-(-cases // max(len(users), 1)), 2)
    users, depths = rng.permutation(users)[: -(-cases // each)], np.zeros(len(counts), np.int64)
    depths[users] = np.clip(counts[users] // 3, 1, each)
    owners = timeline.users
    return timeline.times > timeline.times[timeline.indptr[owners + 1] - 1] - depths[owners]


def _visits(histories: Histories, held: Mask, liked: Mask, cases: int, rng: np.random.Generator) -> Cases:
    """Some of the steps with a held event, each with all that came before it."""
    timeline = histories.timeline
    assert timeline is not None
    users, times = timeline.users[held], timeline.times[held]
    begins = (np.diff(users, prepend=-1) != 0) | (np.diff(times, prepend=0) != 0)
    steps = np.flatnonzero(begins & (times > timeline.times[timeline.indptr[users]]))
    steps = np.sort(rng.permutation(steps)[:cases])
    users, times = users[steps], times[steps]

    whole = histories.take(users)
    events, rows = runs_of(timeline.indptr, users)[1], np.repeat(np.arange(len(users)), timeline.counts[users])
    next_up = (timeline.times[events] == times[rows]) & liked[events]
    shape = len(users), histories.events.width
    wanted = Csr.from_entries(rows[next_up], timeline.items[events[next_up]], np.ones(next_up.sum()), shape)
    return Cases(whole.keep_events(timeline.times[events] < times[rows]), None, wanted, _JUST_AFTER)
