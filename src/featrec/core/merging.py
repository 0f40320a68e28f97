"""Events to histories, by one set of rules for a fit, an update, a visitor and Spark.

A pair's weights add up, after any decay, and its latest rating stands. Among events of one time, or with none, the
one that came later is the latest.
"""

from dataclasses import replace

import numpy as np

from featrec.core.cells import cell_keys, combine
from featrec.core.clock import Weighting
from featrec.core.events import Events
from featrec.core.histories import Histories
from featrec.core.sparse import Csr, Floats, Indices, Mask, offsets
from featrec.core.timeline import Timeline


def merge(events: Events, shape: tuple[int, int], weighting: Weighting) -> Histories:
    """The histories of events that are in order."""
    users, items, weights, ratings, restated, times, *_ = events
    if weighting.half_life is not None and times is not None:
        ages = weighting.clocks(users, times, shape[0])[users]
        ages -= weighting.believed(times)
        weights = weighting.aged(weights, ages)
    return Histories(*combine(users, items, shape, weights, ratings, restated), timeline=events.timeline(shape[0]))


def extend(old: Histories, new: Events, weighting: Weighting, retracted: Mask | None = None) -> Histories:
    """These users' histories with more events, after the `retracted` pairs have gone with their tags.

    Unless both the timeline and the new events have dates, the new ones come after their user's latest. Ratings and
    times are left out if the histories have none.
    """
    kept = old if retracted is None else old.keep(~retracted)
    line, (n_users, width) = kept.timeline, kept.events.shape
    may_be_late = line is not None and line.dated and new.dated
    new = new.in_order() if line is None or may_be_late else new.after(line, weighting.now)
    rows = _stacked(kept, new, weighting)
    timeline = None if line is None else _joined(line, new, may_be_late)

    if weighting.half_life is not None and old.timeline is not None and timeline is not None:
        assert new.times is not None
        # Old weights stand as of their user's old clock, and new ones as of their own time.
        was, clocks = (weighting.clocks(t.users, t.times, n_users) for t in (old.timeline, timeline))
        as_of = np.concatenate([was[kept.events.rows], weighting.believed(new.times)])
        rows = rows._replace(weights=weighting.aged(rows.weights, clocks[rows.users] - as_of))
    if may_be_late and rows.ratings is not None:
        assert new.times is not None
        rows = rows.take(np.concatenate([kept.latest_times(), new.times]).argsort(kind="stable"))

    # Items that came after the fit lie beyond the width.
    shape = n_users, int(rows.items.max(initial=0)) + 1
    pairs, ratings = combine(rows.users, rows.items, shape, rows.weights, rows.ratings, rows.restated)
    return Histories(Csr(*pairs[:3], width), ratings, _moved_tags(kept, pairs), timeline)


def add_tags(histories: Histories, pairs: Indices, features: Indices, ratings: Floats, n_features: int) -> Histories:
    """With more tags, oldest first. A tag that its pair has already keeps its latest rating."""
    old = histories.tags_or_empty()
    cells = np.concatenate([old.rows, pairs]), np.concatenate([old.indices, features])
    tags, latest = combine(*cells, (old.height, n_features), ratings=np.concatenate([old.data, ratings]))
    assert latest is not None
    return replace(histories, tags=tags.with_data(latest))


def _stacked(old: Histories, new: Events, weighting: Weighting) -> Events:
    """Each old pair as one row, and then the new events."""
    pairs, count = old.events, len(new.items)
    ratings, restated = None, new.restated
    if old.ratings is not None:
        given = np.full(count, np.nan, np.float32) if new.ratings is None else new.ratings
        ratings = np.concatenate([old.ratings, given])
        if restated is None and not weighting.ratings_add_up:
            restated = ~np.isnan(given)
    if restated is not None:
        # A rating or a tag that comes with no weight restates an old one, even where other events have weights.
        stated = old.tags_or_empty().counts > 0
        restated = np.concatenate([stated if old.ratings is None else stated | ~np.isnan(old.ratings), restated])
    weights = np.concatenate([pairs.data, np.ones(count, np.float32) if new.weights is None else new.weights])
    users, items = np.concatenate([pairs.rows, new.users]), np.concatenate([pairs.indices, new.items])
    return Events(users, items, weights, ratings, restated)


def _joined(old: Timeline, new: Events, may_be_late: bool) -> Timeline | None:
    assert new.times is not None
    items, times = np.concatenate([old.items, new.items]), np.concatenate([old.times, new.times])
    is_one_user = len(old.indptr) == 2 and new.restated is None  # A visitor, who is waiting.
    if is_one_user and not may_be_late and (times[1:] >= times[:-1]).all():
        return Timeline(np.array([0, len(items)]), items, times, old.dated)
    restated = None if new.restated is None else np.concatenate([np.zeros(len(old.items), np.bool_), new.restated])
    events = Events(np.concatenate([old.users, new.users]), items, restated=restated, times=times, dated=old.dated)
    return events.in_order().timeline(len(old.indptr) - 1)


def _moved_tags(old: Histories, pairs: Csr) -> Csr | None:
    """The old tags, by the new pairs."""
    if old.tags is None:
        return None
    counts = np.zeros(len(pairs.data), np.int64)
    places = cell_keys(pairs.rows, pairs.indices).searchsorted(cell_keys(old.events.rows, old.events.indices))
    counts[places] = old.tags.counts
    return old.tags._replace(indptr=offsets(counts))
