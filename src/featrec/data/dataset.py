"""Events, item features and tags under the users' own ids, as the integer arrays that models take."""

import copy
import os
import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featrec.core.cells import locate
from featrec.core.clock import present_second, whole_seconds
from featrec.core.events import Events
from featrec.core.fork import need_polars_threads
from featrec.core.histories import Histories
from featrec.core.interactions import Interactions
from featrec.core.merging import merge
from featrec.core.progress import Progress, silent
from featrec.core.sparse import Mask, Offsets, ints, offsets
from featrec.data import findings
from featrec.data.baskets import basket_matrix, with_baskets, with_guests
from featrec.data.describing import describe_items, describe_users
from featrec.data.entities.blocks import counted
from featrec.data.entities.table import Entities
from featrec.data.ids import Ids
from featrec.data.indexing import (
    UNPAIRED,
    attach_tags,
    index_events,
    number_types,
    ordered,
)
from featrec.data.io.table import Columns
from featrec.data.numbering import distinct, number_ids
from featrec.data.options import ReadOptions
from featrec.data.read.inputs import Inputs, read_inputs
from featrec.data.report import Report
from featrec.data.sources import Source
from featrec.errors import FeatrecWarning, InputError

Until = float | NDArray[np.float64]
"""In epoch seconds: one time, or one for each user."""


class Dataset:
    """What a model is fitted on. A source is a path, a `File`, a pandas, Polars or Arrow table, or a sparse matrix.

    Events, features, tags and user_features may each be one source or a list of them.

    Args:
        events: user, item[, rating][, weight][, event][, timestamp], and any aspect ratings as further columns.
        features: long (item, feature[, weight]), or wide with a column for each field.
        tags: user, item, tag[, rating].
        user_features: users' attributes, long or wide as the features are, with the user in the item's place.
        embed: a Sentence Transformers model, by its name on the hub or its folder, to embed titles and texts with.
        names: lookups from id to name, such as `{"tag": "tags.dat", "item": "artists.dat"}`.
        columns: the column of a role where its name does not say, such as `{"user": "buyer", "text": ["blurb"]}`.
        event_weights: by event type, such as `{"view": 1, "purchase": 5}`.
        half_life: the days, counted back from the newest event, in which an event's weight halves.
        not_rated: what stands in a column of ratings for no rating, such as 0.
        day_first: whether 01/02/2024 is in February.
        missing_ids: the ids that stand for no user or no item, such as `{"user": [0]}`, in place of a guess.
    """

    users: Ids
    """In id order, as are the items: a position is the tie-break order, and the order of rows never matters."""
    items: Ids
    user_table: Entities
    """The `users`, and then those who have attributes but no events."""
    item_table: Entities
    unpaired: pl.DataFrame
    """The tags on pairs that have no event."""
    interactions: Interactions
    event_types: tuple[str, ...] = ()
    """The names of `log.types`."""
    meta: dict[str, Any]
    """What its model notes of the service's exports among the sources."""
    report: Report

    def __init__(
        self,
        events: Source,
        features: Source | None = None,
        tags: Source | None = None,
        *,
        user_features: Source | None = None,
        embed: str | os.PathLike[str] | None = None,
        names: Source | Mapping[str, Source] | None = None,
        columns: Columns | None = None,
        event_weights: Mapping[str, float] | None = None,
        half_life: float | None = None,
        not_rated: str | float | None = None,
        day_first: bool | None = None,
        missing_ids: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> None:
        options = ReadOptions.checked(event_weights, half_life, not_rated, day_first, missing_ids, embed)
        inputs = read_inputs(events, features, tags, names, columns, options, progress, user_features)
        progress("Indexing", 0, 0)
        self.schema = inputs.schema
        frame = inputs.events.frame
        findings.check_events(len(frame), inputs)
        self.meta = inputs.meta
        histories, event_items = self._index_events(inputs)
        notes, overlap_warnings = findings.check_overlap(event_items, inputs)
        self._assemble(self._index_features(inputs, histories, progress))
        # Guests' rows have no times to cut at, so no subset has them.
        baskets = with_guests(self.interactions.baskets, inputs.events.guests, self.items)
        self.interactions = replace(self.interactions, baskets=baskets)
        self.report = findings.build_report(self, inputs, len(event_items), len(self.unpaired), notes, overlap_warnings)
        for warning in self.report.warnings:
            warnings.warn(warning, FeatrecWarning, stacklevel=2)

    def __repr__(self) -> str:
        return f"<Dataset: {findings.size(self)}>"

    @property
    def vocabulary(self) -> Ids:
        """The features' names as they are shown: `genres=Comedy`, or a bare `noir`."""
        return self.item_table.vocabulary.names

    @property
    def field_names(self) -> tuple[str, ...]:
        return self.item_table.vocabulary.field_names

    @property
    def titles(self) -> pl.Series | None:
        return None if self.item_table.titles is None else self.item_table.titles.base

    @property
    def times(self) -> Offsets | None:
        """Each pair's latest time, in epoch seconds."""
        histories = self.interactions.histories
        return None if self.schema.newest is None else whole_seconds(histories.latest_times())

    @cached_property
    def events(self) -> pl.DataFrame:
        """user, item, weight[, rating][, time]: one row for each pair, in the order of `interactions`."""
        histories = self.interactions.histories
        matrix = histories.events
        users, items = self.users.text.gather(matrix.rows), self.items.text.gather(matrix.indices)
        columns = {"user": users, "item": items, "weight": matrix.data, "rating": histories.ratings, "time": self.times}
        return pl.DataFrame({name: values for name, values in columns.items() if values is not None}, nan_to_null=True)

    @cached_property
    def log(self) -> Events:
        """The events before they were merged, or the pairs if those say as much."""
        histories = self.interactions.histories
        pairs = histories.events
        return self._events or Events(pairs.rows, pairs.indices, pairs.data, histories.ratings)

    @cached_property
    def log_pairs(self) -> Offsets:
        """The pair of each event of `log`."""
        pairs = self.interactions.histories.events
        return np.arange(len(pairs.data)) if self._events is None else locate(pairs, *self._events[:2])

    def keep(self, pairs: Mask) -> Dataset:
        """The marked pairs, with the same items. The other pairs' tags, and users left with nothing, are gone."""
        if np.shape(pairs) != (shape := self.interactions.histories.events.data.shape):
            raise InputError(f"the mask must have one entry for each of the {shape[0]:,} pairs")
        return self.keep_events(np.asarray(pairs, np.bool_)[self.log_pairs])

    def before(self, time: float | date) -> Dataset:
        """Only the events and tags up to a time, given as a date or in epoch seconds.

        A pair with any later event is left out whole, so that it cannot be on both sides of a split.
        """
        if (times := self.times) is None:
            raise InputError("the events have no timestamps to cut at")
        cut = pl.Series([time]).dt.epoch("s").item() if isinstance(time, date) else time
        return self.keep_events((times <= cut)[self.log_pairs], cut)

    def keep_events(self, events: Mask, until: Until = np.inf) -> Dataset:
        """As if the marked events of `log` were all, with the tags given `until` then."""
        need_polars_threads()
        whole = replace(self.interactions.histories, timeline=None)
        pairs, cut = np.zeros((2, len(whole.events.data)), np.bool_)
        pairs[self.log_pairs[events]] = cut[self.log_pairs[~events]] = True
        histories, subset = whole.keep(pairs), copy.copy(self)
        for cached in ("events", "log", "log_pairs"):
            subset.__dict__.pop(cached, None)
        active, tags = histories.events.counts > 0, histories.tags
        rows, described = np.flatnonzero(active), np.flatnonzero(self.user_table.features.base.counts)
        subset.user_table = self.user_table.subset(np.append(rows, np.setdiff1d(described, rows)), len(rows))
        subset.users = self.users.subset(rows)
        if self._events is None:
            histories = histories.without_idle_users()
        else:
            kept = self._events.take(events)
            histories = subset._merge(kept._replace(users=ints(offsets(active))[kept.users]))
        if whole.tags is not None and tags is not None:
            limits = np.append(np.broadcast_to(until, len(self.users)), np.max(until))  # The last is a stranger's.
            times, ends = self._tag_times[pairs[whole.tags.rows]], limits[whole.events.rows[pairs]][tags.rows]
            # Of a pair that lost events, a tag may have come with those, unless it is known to be earlier.
            in_time = (times <= ends) & (~cut[pairs][tags.rows] | (np.isfinite(times) & np.isfinite(ends)))
            tags, subset._tag_times = tags.keep(in_time), times[in_time]
            ends = limits[self.users.find(self.unpaired["user"])]
            subset.unpaired = self.unpaired.filter(self.unpaired["time"].fill_null(np.inf).to_numpy() <= ends)
        subset._assemble(replace(self.interactions, histories=replace(histories, tags=tags)))
        subset.report = Report([findings.size(subset)], self.report.readings)
        return subset

    def _index_events(self, inputs: Inputs) -> tuple[Histories, pl.Series]:
        """The histories, with no tags, and the items that they have."""
        frame = inputs.events.frame
        with ThreadPoolExecutor(2) as pool:
            (users, user_codes), (event_items, item_codes) = pool.map(number_ids, (frame["user"], frame["item"]))
        self.users = Ids(users, inputs.user_type, "user")
        self.user_table = describe_users(self.users, inputs)
        self.items = Ids(event_items, inputs.item_type, "item")
        if inputs.listed:
            self.items = Ids(distinct(event_items, *(items for _, items in inputs.listed)), inputs.item_type, "item")
        if len(self.items) > len(event_items):
            item_codes = self.items.find(event_items)[item_codes]
        events = with_baskets(index_events(inputs.events, user_codes, item_codes), frame)
        del user_codes, item_codes
        if "event" in frame:
            self.event_types, types = number_types(frame["event"])
            events = events._replace(types=types)
        events = ordered(events, len(self.users))
        return self._merge(events), event_items

    def _merge(self, events: Events) -> Histories:
        """A subset is merged afresh from the events, if they hold more than the pairs do."""
        more = events.times, events.baskets, events.types
        self._events = events if any(column is not None for column in more) else None
        newest = present_second(events.times) if events.dated and events.times is not None else None
        self.schema = replace(self.schema, newest=newest)
        return merge(events, (len(self.users), len(self.items)), self.schema.weighting)

    def _index_features(self, inputs: Inputs, histories: Histories, progress: Progress) -> Interactions:
        tags = inputs.tags
        self.item_table, features = describe_items(self.items, inputs, tags["tag"], progress=progress)
        catalogue, fields = self.item_table.features.base, self.item_table.vocabulary.fields
        self.unpaired = UNPAIRED.to_frame()
        self._tag_times = np.empty(0)
        if len(tags):
            histories, self._tag_times, self.unpaired = attach_tags(
                histories, tags, self.users, self.items, features, catalogue.width
            )
        return Interactions(histories, catalogue, fields)

    def _assemble(self, given: Interactions) -> None:
        """Add what a subset has to work out afresh: the baskets, and the tags that have no pair."""
        items, features = (self.unpaired[column].to_numpy() for column in ("item", "feature"))
        catalogue = counted(self.item_table.features.base, items, features)
        baskets = None if self._events is None else basket_matrix(self._events, len(self.items), self.schema.now)
        self.interactions = replace(
            given,
            catalogue=catalogue,
            baskets=baskets,
            user_features=self.user_table.learned(len(self.users)),
            vectors=self.item_table.dense(),
        )
