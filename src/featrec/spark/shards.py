"""Chunks of rows to shards: the whole histories of a run of users, merged as on one machine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from pyspark import RDD, Broadcast

from featrec.core.clock import Weighting
from featrec.core.histories import Histories
from featrec.core.merging import merge
from featrec.core.sparse import Csr, Ints, Offsets
from featrec.data.baskets import basket_matrix, with_baskets
from featrec.data.ids import Ids, id_order
from featrec.data.indexing import UNPAIRED, attach_tags, index_events, ordered
from featrec.data.infer.sequences import LAST
from featrec.data.numbering import number_ids
from featrec.data.read.events import TAGS, stack
from featrec.errors import InputError
from featrec.spark.cluster import exchange
from featrec.spark.reading import Chunk
from featrec.spark.rows import Spans


@dataclass(frozen=True)
class Shard:
    start: int
    """The number of its first user."""
    histories: Histories
    unpaired: pl.DataFrame
    """The tags on pairs that have no event."""
    baskets: Csr


@dataclass(frozen=True)
class Index:
    """What every executor needs to know of the whole data set."""

    items: pl.Series
    tags: pl.Series
    tag_features: Ints
    n_features: int
    rated: bool
    weighting: Weighting
    positioned: bool
    """Whether any source has positions."""


def build_shards(chunks: RDD[Chunk], users: Ids, counts: Offsets, spans: Spans, index: Broadcast[Index]) -> RDD[Shard]:
    """`counts` holds each user's rows. Users are numbered in id order, so the spans' first ids suffice to route by."""
    bounds = id_order(users.text.gather([start for start, _ in spans[1:]]))
    expected = [(stop - start, int(counts[start:stop].sum())) for start, stop in spans]

    def deal(chunk: Chunk) -> Iterator[tuple[int, Any, Chunk]]:
        summary, events = chunk.summary, chunk.events
        if events is not None:
            for shard, rows in _route(events.frame["user"], bounds):
                restated = None if events.restated is None else events.restated.gather(rows)
                yield shard, summary.key, Chunk(summary, replace(events, frame=events.frame[rows], restated=restated))
        if len(chunk.tags):
            for shard, rows in _route(chunk.tags["user"], bounds):
                yield shard, summary.key, Chunk(summary, tags=chunk.tags[rows])

    def build(number: int, arrivals: Any) -> Iterator[Shard]:
        (pieces,) = arrivals
        yield _merge(pieces, spans[number][0], expected[number], index.value)

    return exchange(chunks, deal, len(spans)).mapPartitionsWithIndex(build)


def _route(users: pl.Series, bounds: pl.Series) -> Iterator[tuple[int, pl.Series]]:
    """Each shard with its rows, in their order."""
    ids, codes = number_ids(users)
    shards = bounds.search_sorted(id_order(ids), side="right").gather(codes)
    for (shard,), rows in shards.to_frame("shard").with_row_index().partition_by("shard", as_dict=True).items():
        yield shard, rows["index"]


def _merge(pieces: list[Chunk], start: int, expected: tuple[int, int], index: Index) -> Shard:
    parts = [piece.events for piece in pieces if piece.events is not None]
    events, items = stack(parts), Ids(index.items)
    (users, user_codes), (own_items, item_codes) = number_ids(events.frame["user"]), number_ids(events.frame["item"])
    found = items.find(own_items)
    if (len(users), sum(len(part.frame) for part in parts)) != expected or found.min() < 0:
        raise InputError("the events changed while they were read; write them to Parquet, and fit from that")
    if index.positioned and "position" not in events.frame:
        events = replace(events, frame=events.frame.with_columns(position=pl.lit(LAST)))
    rows = ordered(with_baskets(index_events(events, user_codes, found[item_codes]), events.frame), len(users))
    histories = merge(rows, (len(users), len(items)), index.weighting)
    pairs = len(histories.events.data)
    if index.rated and histories.ratings is None:
        histories = replace(histories, ratings=np.full(pairs, np.nan, np.float32))

    unpaired = UNPAIRED.to_frame()
    if len(tags := pl.concat([TAGS.to_frame(), *(piece.tags for piece in pieces)])):
        features = index.tag_features[Ids(index.tags).find(tags["tag"])]
        histories, _, unpaired = attach_tags(histories, tags, Ids(users), items, features, index.n_features)
    elif len(index.tags):
        histories = replace(histories, tags=Csr.empty(pairs, index.n_features))
    baskets = basket_matrix(rows, len(items), index.weighting.now)
    return Shard(start, histories, unpaired, baskets or Csr.empty(0, len(items)))
