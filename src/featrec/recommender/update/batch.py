"""What an update brings, read as the fit's data was and turned into rows. New ids and features get theirs here."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featrec.core.cells import cell_keys
from featrec.core.events import Events
from featrec.core.sparse import Floats, Ints, Mask, Offsets, floats, ints
from featrec.data.changes import Resolved
from featrec.data.indexing import index_events
from featrec.data.read.events import EventRows
from featrec.errors import concerning
from featrec.recommender.arguments import read_id_pairs
from featrec.recommender.lookup import find_known_items
from featrec.recommender.state.state import State
from featrec.recommender.update.checks import check_ratings


class Tags(NamedTuple):
    keys: Offsets = np.empty(0, np.int64)
    """Each tag's pair. An unknown user is -1."""
    features: Ints = ints([])
    ratings: Floats = floats([])
    givers: Any = np.empty(0, object)
    """The users' ids."""

    def keep(self, marked: Mask) -> Tags:
        return Tags(self.keys[marked], self.features[marked], self.ratings[marked], self.givers[marked])


@dataclass(frozen=True)
class UpdateBatch:
    events: Events = field(default_factory=lambda: Events(ints([]), ints([])))
    tags: Tags = field(default_factory=Tags)
    retracted: Offsets = field(default_factory=lambda: np.empty(0, np.int64))
    n_retractions: int = 0
    """How many pairs were named, known or not."""


def read_retractions(state: State, source: Any) -> UpdateBatch:
    names = read_id_pairs(source)
    users, items = state.users.find(names[0]), find_known_items(state, names[1], isinstance(source, Resolved))
    known = (users >= 0) & (items >= 0)
    pairs = np.unique(cell_keys(users[known], items[known]))
    return UpdateBatch(retracted=pairs, n_retractions=len(pairs) + int((~known).sum()))


def read_batch(state: State, batch: UpdateBatch, events: Any, tags: Any) -> tuple[State, UpdateBatch]:
    """The state with room for what is new, and the batch with these in it. `EventRows` are taken as they stand."""
    tag_tables, as_read = [], isinstance(events, EventRows)
    if events is not None:
        read = events
        if not as_read:
            read, meta = state.schema.read_unseen_events(events, state.meta)
            state = replace(state, meta=meta)
            if "rating" in read.frame:
                check_ratings(read.frame["rating"].to_numpy(), state.scale)
        users, user_rows = state.users.admit(read.frame["user"])
        if users is not state.users:
            state = replace(state, user_table=replace(state.user_table, ids=users))
        state, item_rows = _admit_items(state, read.frame["item"], as_read)
        indexed = index_events(read, user_rows, item_rows)
        if not as_read and indexed.dated and "receipts" in state.meta:
            indexed = indexed.take(~_held(state, indexed, batch.retracted))
        batch = replace(batch, events=indexed)
        tag_tables.append(read.tags)
    if tags is not None:
        tag_tables.append(state.schema.read_tags(tags))
    if any(map(len, tag_tables)):
        table = pl.concat(tag_tables)
        state, item_rows = _admit_items(state, table["item"], as_read and tags is None)
        vocabulary, features = state.vocabulary.admit(table["tag"], as_tags=True)
        state = replace(state, item_table=state.item_table.with_vocabulary(vocabulary))
        keys, ratings = cell_keys(state.users.find(table["user"]), item_rows), floats(table["rating"].to_numpy())
        batch = replace(batch, tags=Tags(keys, features, ratings, table["user"].to_numpy()))
    return state, batch


def _held(state: State, events: Events, retracted: Offsets) -> Mask:
    """A posted event may come in an export and again in a log. It has the same user, item and time in both."""
    users = np.unique(events.users)
    old, keys = state.log.take(users), ["pair", "time"]
    if (line := old.timeline) is None or not line.dated:
        return np.zeros(len(events.users), np.bool_)
    had: dict[str, Any] = {"pair": cell_keys(users[line.users], line.items), "time": line.times}
    given: dict[str, Any] = {"pair": cell_keys(events.users, events.items), "time": events.times}
    is_held = pl.int_range(pl.len()).over(keys) < pl.col("copies")
    if old.ratings is not None and events.ratings is not None:  # Another rating is news.
        had["rating"], given["new"] = old.ratings[old.event_pairs()], events.ratings
        is_held &= pl.col("new").is_nan() | (pl.col("new") == pl.col("rating"))
    kept = pl.DataFrame(had).filter(~np.isin(had["pair"], retracted))
    copies = kept.group_by(keys).agg(pl.all().first(), copies=pl.len())
    joined = pl.DataFrame(given).join(copies, keys, how="left", maintain_order="left")
    return joined.select(is_held.fill_null(False)).to_series().to_numpy()


def _admit_items(state: State, names: pl.Series, exact: bool) -> tuple[State, Ints]:
    with concerning("item"):
        items, rows = state.items.admit(names, find_known_items(state, names, exact))
    return state if items is state.items else replace(state, item_table=replace(state.item_table, ids=items)), rows
