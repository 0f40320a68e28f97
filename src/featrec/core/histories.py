"""What some users did: their pairs, the order of their events, and the paper's feature ratings derived from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featrec.core.sparse import Csr, Floats, Indices, Mask, Offsets, floats, runs_of
from featrec.core.stored import stored
from featrec.core.timeline import Timeline


@stored("histories", "events ratings tags timeline")
@dataclass(frozen=True)
class Histories:
    """What some users did. A *pair* is one entry of `events`; `ratings` and `tags` follow that order."""

    events: Csr
    """users x items, sorted by item: the pair's total event weight (1 for one plain event), after any decay."""
    ratings: Floats | None = None
    """Each pair's rating, NaN for a pair without one; None for implicit feedback."""
    tags: Csr | None = None
    """pairs x features: the features that the user selected, valued by their own rating or else NaN."""
    timeline: Timeline | None = None
    """Every event of those pairs, in order. None for data with neither times nor positions."""

    @classmethod
    def stack(cls, blocks: Sequence[Histories]) -> Histories:
        """Blocks may differ in having tags, since the first ones can arrive with an update."""
        ratings = [block.ratings for block in blocks if block.ratings is not None]
        timelines = [block.timeline for block in blocks if block.timeline is not None]
        tagged = any(block.tags is not None for block in blocks)
        return cls(
            Csr.stack([block.events for block in blocks]),
            np.concatenate(ratings) if ratings else None,
            Csr.stack([block.tags_or_empty() for block in blocks]) if tagged else None,
            Timeline.stack(timelines) if timelines else None,
        )

    @property
    def height(self) -> int:
        return self.events.height

    def span(self, start: int, stop: int) -> Histories:
        """Users start to stop, as a view."""
        first, last = self.events.indptr.item(start), self.events.indptr.item(stop)
        return Histories(
            self.events.span(start, stop),
            None if self.ratings is None else self.ratings[first:last],
            None if self.tags is None else self.tags.span(first, last),
            None if self.timeline is None else self.timeline.span(start, stop),
        )

    def take(self, users: Indices) -> Histories:
        if len(users) == 1:
            return self.span(int(users[0]), int(users[0]) + 1)
        indptr, pairs = runs_of(self.events.indptr, users)
        events = Csr(indptr, self.events.indices[pairs], self.events.data[pairs], self.events.width)
        return self._at(events, pairs, None if self.timeline is None else self.timeline.take(users))

    def blank(self, height: int) -> Histories:
        """Users with no events, and otherwise like these."""
        nobody, events = self.take(np.empty(0, np.int64)), Csr.empty(height, self.events.width)
        return nobody._reindexed(events.indptr, events.indptr)

    def without_idle_users(self) -> Histories:
        """Only the users who have events."""
        bounds = np.append(0, np.flatnonzero(self.events.counts) + 1)
        return self._reindexed(self.events.indptr[bounds], (self.timeline or self.events).indptr[bounds])

    def keep(self, pairs: Mask) -> Histories:
        """The same users, with only the marked pairs, their tags and their events."""
        timeline = None if self.timeline is None else self.timeline.keep(pairs[self.event_pairs()])
        return self._at(self.events.keep(pairs), np.flatnonzero(pairs), timeline)

    def keep_events(self, events: Mask) -> Histories:
        """The same users, with only the marked events of the timeline.

        A pair that loses all its events goes, with its tags. One that loses some keeps that share of its weight, and
        its rating and tags: a history does not say which event brought them.
        """
        assert self.timeline is not None
        places, n_pairs = self.event_pairs(), len(self.events.data)
        shares = np.bincount(places[events], minlength=n_pairs) / np.bincount(places, minlength=n_pairs)
        matrix = self.events.with_data(self.events.data * shares).keep(shares > 0)
        return self._at(matrix, np.flatnonzero(shares), self.timeline.keep(events))

    def event_pairs(self) -> Offsets:
        """The pair of each event of the timeline."""
        assert self.timeline is not None
        return self.timeline.pairs_in(self.events)

    def latest_times(self) -> Offsets:
        """The time, or the position, of each pair's latest event."""
        assert self.timeline is not None
        latest = np.empty(len(self.events.data), np.int64)
        latest[self.event_pairs()] = self.timeline.times  # Of several values for one place, the last stays.
        return latest

    def tags_or_empty(self) -> Csr:
        return Csr.empty(len(self.events.data), 0) if self.tags is None else self.tags

    def _at(self, events: Csr, pairs: Indices, timeline: Timeline | None) -> Histories:
        return Histories(
            events,
            None if self.ratings is None else self.ratings[pairs],
            None if self.tags is None else self.tags.take(pairs),
            timeline,
        )

    def _reindexed(self, pairs: Offsets, events: Offsets) -> Histories:
        timeline = None if self.timeline is None else self.timeline._replace(indptr=events)
        return replace(self, events=self.events._replace(indptr=pairs), timeline=timeline)

    def rated(self) -> Histories:
        """The pairs that have a rating. Implicit feedback counts as a rating of 1, as in the paper.

        The timeline goes if any pair does.
        """
        if self.ratings is None:
            return replace(self, ratings=np.ones_like(self.events.data))
        missing = np.isnan(self.ratings)
        return replace(self, timeline=None).keep(~missing) if missing.any() else self

    def rating_matrix(self) -> Csr:
        """users x items, valued by the ratings of `rated()`."""
        rated = self.rated()
        assert rated.ratings is not None
        return rated.events.with_data(rated.ratings)

    def tag_cells(self) -> tuple[Indices, Indices]:
        """The item and the feature of each tag."""
        tags = Csr.empty(0, 0) if self.tags is None else self.tags
        return self.events.indices[tags.rows], tags.indices

    def tag_counts(self, n_features: int) -> Csr:
        """items x features: how many of these users selected each feature of each item."""
        items, features = self.tag_cells()
        return Csr.from_entries(items, features, np.ones(len(items)), (self.events.width, n_features))

    def feature_ratings(self, features: Csr) -> FeatureRatings:
        """Apply the paper's four rules, given the items x features matrix.

        A feature that the user rated keeps that rating, and one that they only selected takes the item's.
        If they selected none, every feature of the item takes the item's rating; otherwise the rest stay undefined.
        """
        rated = self.rated()
        matrix = rated.rating_matrix()
        tags = Csr.empty(len(matrix.data), features.width) if rated.tags is None else rated.tags
        untagged = np.flatnonzero(tags.counts == 0)
        inherited = features.take(matrix.indices[untagged])
        pairs = np.concatenate([tags.rows, untagged[inherited.rows]])
        values = matrix.data[pairs]
        np.copyto(values[: len(tags.data)], tags.data, where=~np.isnan(tags.data))

        cells = matrix.rows[pairs], np.concatenate([tags.indices, inherited.indices])
        shape = matrix.height, features.width
        counts = Csr.from_entries(*cells, np.ones(len(pairs)), shape)
        return FeatureRatings(counts, floats(Csr.from_entries(*cells, values, shape).data / counts.data))


@dataclass(frozen=True)
class FeatureRatings:
    """The users x features matrix of bags. Under squared error a bag is exactly its size and its mean."""

    counts: Csr
    means: Floats
    """One for each entry of `counts`."""
