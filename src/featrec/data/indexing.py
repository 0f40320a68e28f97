"""Checked tables to integer arrays. Each step takes all the users or any block of them, so a cluster can share it."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featrec.core.cells import locate
from featrec.core.events import Events
from featrec.core.histories import Histories
from featrec.core.merging import add_tags
from featrec.core.sparse import Ints, Offsets, floats, ints
from featrec.core.timeline import SECOND, Timeline
from featrec.data.ids import Ids, id_texts
from featrec.data.infer.sequences import LAST
from featrec.data.numbering import number_ids
from featrec.data.read.events import EventRows

UNPAIRED = pl.Schema({"user": pl.String, "item": pl.Int32, "feature": pl.Int32, "time": pl.Float64})
"""Of the tags on pairs that have no event."""


def to_microseconds(seconds: pl.Series) -> Offsets:
    scaled = seconds.to_numpy() * SECOND
    return np.asarray(np.rint(scaled, out=scaled), np.int64)


def index_events(rows: EventRows, users: Ints, items: Ints) -> Events:
    """In the order of the rows. If they have both times and positions, the times rule."""
    frame, times = rows.frame, None
    if "time" in frame:
        times = to_microseconds(frame["time"])
    elif "position" in frame:
        times = frame["position"].to_numpy()
        times = np.where(times == LAST, LAST - len(times) + np.arange(len(times)), times)
    return Events(
        ints(users),
        ints(items),
        weights=floats(frame["weight"].to_numpy()) if "weight" in frame else None,
        ratings=floats(frame["rating"].to_numpy()) if "rating" in frame and frame["rating"].count() else None,
        restated=None if rows.restated is None else rows.restated.to_numpy(),
        times=times,
        dated="time" in frame,
    )


def ordered(events: Events, n_users: int) -> Events:
    """As `merge` takes them, with each user's positions counted from 1."""
    if events.times is None or events.dated:
        return events.in_order()
    return events.after(Timeline.empty(n_users, dated=False), 0)


def number_types(types: pl.Series) -> tuple[tuple[str, ...], Ints]:
    """The types of event in lower case, with "" for a blank, and each row's number among them."""
    spellings, rows = number_ids(id_texts(types).fill_null(""))
    names, numbers = number_ids(spellings.str.to_lowercase())
    return tuple(names), numbers[rows]


def attach_tags(
    histories: Histories, tags: pl.DataFrame, users: Ids, items: Ids, features: Ints, n_features: int
) -> tuple[Histories, NDArray[np.float64], pl.DataFrame]:
    """The histories with their tags, those tags' times, and the `UNPAIRED` tags."""
    rows = items.find(tags["item"])
    tags = tags.with_columns(item=rows, feature=features, pair=locate(histories.events, users.find(tags["user"]), rows))
    unpaired = tags.filter(pl.col("pair") < 0).group_by("user", "item", "feature").agg(pl.col("time").min())
    # A tag with no time of its own is as old as its pair.
    tags = tags.filter(pl.col("pair") >= 0).with_columns(pl.col("time").fill_null(-np.inf))
    tags = tags.sort("time", maintain_order=True)
    cells = tags["pair"].to_numpy(), tags["feature"].to_numpy()
    histories = add_tags(histories, *cells, tags["rating"].to_numpy(), n_features)
    merged = histories.tags_or_empty()
    times = np.full(len(merged.data), -np.inf)
    np.maximum.at(times, locate(merged, *cells), tags["time"].to_numpy())
    return histories, times, unpaired
