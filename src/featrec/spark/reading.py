"""The one pass over the sources: executors check their rows with the ordinary readers, and count the ids."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import RDD

from featrec.core.clock import newest_times, present_second
from featrec.core.sparse import Offsets
from featrec.data import receipts
from featrec.data.indexing import to_microseconds
from featrec.data.infer.roles import Roles
from featrec.data.io.columnar import from_arrow
from featrec.data.numbering import number_ids
from featrec.data.read.events import TAGS, EventRows, read_events, read_tags
from featrec.data.schema import Schema
from featrec.errors import InputError
from featrec.spark.cluster import exchange
from featrec.spark.sources import POSITION, Distributed, Origin

_CHUNK_ROWS = 1 << 20
_TALLY = pl.Schema({"kind": pl.String, "id": pl.String, "rows": pl.Int64})


@dataclass(frozen=True)
class Summary:
    """What the driver learns of a chunk."""

    key: tuple[int, int]
    """Its source's number and its first row's position: sorting by it gives the order of the rows."""
    error: InputError | None = None
    rows: int = 0
    of_events: bool = False
    events: int = 0
    ratings: int = 0
    positioned: bool = False
    meta: dict[str, Any] = field(default_factory=dict)
    guesses: dict[str, object] = field(default_factory=dict)
    """What the readers told from the values. All of a source's chunks must agree."""


@dataclass(frozen=True)
class Chunk:
    """A run of one source's rows, checked and under fixed column names."""

    summary: Summary
    events: EventRows | None = None
    tags: pl.DataFrame = field(default_factory=TAGS.to_frame)


def read_chunks(source: Distributed, number: int, schema: Schema, with_tags: bool = True) -> RDD[Chunk]:
    """`with_tags` is False for events whose tags are read apart, because the same table was given as tags too."""
    ignored = schema.columns[source.origin.what].get("ignore", [])
    # Unless columns are known by their number, or the file's own options may name them.
    frame = source.frame.drop(*ignored) if source.head.header and not source.origin.file.columns else source.frame
    task = partial(_read_partition, partial(_read, source.origin, number, schema, with_tags))
    return frame.mapInArrow(task, "chunk binary").rdd.map(lambda row: pickle.loads(row[0]))


def _read_partition(read: Any, batches: Iterable[Any]) -> Iterator[Any]:
    for rows in _gathered(batches):
        # A partition may join pieces of files that are not adjacent.
        starts = np.append(0, np.flatnonzero(np.diff(rows[POSITION].to_numpy()) != 1) + 1)
        for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
            yield pa.record_batch({"chunk": [pickle.dumps(read(rows[start:stop]))]})


def _gathered(batches: Iterable[Any]) -> Iterator[pl.DataFrame]:
    """Spark's batches are too short for the readers to reach their speed."""
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        if (rows := rows + len(batch)) >= _CHUNK_ROWS:
            yield from_arrow(pa.Table.from_batches(waiting)).rechunk()
            waiting, rows = [], 0
    if rows:
        yield from_arrow(pa.Table.from_batches(waiting)).rechunk()


def _read(origin: Origin, number: int, schema: Schema, with_tags: bool, rows: pl.DataFrame) -> Chunk:
    summary = Summary((number, rows[POSITION][0]))
    try:
        roles = Roles(origin.table(rows), schema.columns[origin.what])
        summary = replace(summary, rows=len(roles.table.frame), of_events=origin.what == "events")
        if not summary.rows:
            return Chunk(summary)
        if origin.what == "tags":
            return Chunk(summary, tags=read_tags(roles, schema.options))
        events = read_events(roles, schema.options)
        if events.returns is not None:
            problem = "a return must meet its purchase, which may be in another partition; net the quantities first"
            raise roles.table.fault(f"it has quantities below 0, and on Spark {problem}")
    except InputError as error:  # As a value, since Spark would retry a task that raised it.
        return Chunk(replace(summary, error=error))
    frame = events.frame
    times = {column: roles.uses[column] if "time" in frame else "blank" for column in roles.found.get("timestamp", ())}
    summary = replace(
        summary,
        events=len(frame),
        ratings=frame["rating"].count() if "rating" in frame else 0,
        positioned="position" in frame,
        meta=receipts.noted(frame),
        guesses={"day_first": events.options.day_first, "not_rated": events.options.not_rated, **times},
    )
    frame = frame.drop("event", strict=False)  # Types serve `evaluate` only, and would weigh on the shuffle.
    rest = replace(events, frame=frame, tags=TAGS.to_frame()) if len(frame) else None
    return Chunk(summary, rest, events.tags if with_tags else TAGS.to_frame())


def summarize(chunks: RDD[Chunk], sources: list[Distributed]) -> list[Summary]:
    """Raise for the first bad row, or for a column that two parts of a source would read differently."""
    summaries = sorted(chunks.map(lambda chunk: chunk.summary).collect(), key=lambda summary: summary.key)
    agreed: dict[tuple[int, str], object] = {}
    for summary in summaries:
        if summary.error is not None:
            raise summary.error
        source = summary.key[0]
        for name, guess in summary.guesses.items():
            if guess is not None and (other := agreed.setdefault((source, name), guess)) != guess:
                raise sources[source].head.fault(
                    f"its parts disagree on {name} ({other}, and {guess}); "
                    "give every time as a timestamp, or set the options day_first and not_rated"
                )
    return summaries


def find_present(chunks: RDD[Chunk]) -> int | None:
    """As `Schema.newest`."""

    def newest(chunk: Chunk) -> Offsets:
        frame = pl.DataFrame() if chunk.events is None else chunk.events.frame
        return newest_times(to_microseconds(frame["time"])) if "time" in frame else np.empty(0, np.int64)

    return present_second(chunks.map(newest).treeReduce(lambda a, b: newest_times(np.concatenate([a, b]))))


def tally(chunks: RDD[Chunk]) -> pl.DataFrame:
    """kind, id, rows: each "user", "item" and "tag" once, and under each source's number the items that it tags."""
    partitions = chunks.getNumPartitions()

    def deal(chunks: list[pl.DataFrame]) -> Iterator[tuple[int, int, pl.DataFrame]]:
        counts = _added(chunks)
        for (partition,), piece in counts.group_by(pl.col("id").hash().alias("partition") % partitions):
            yield partition, 0, piece

    counted = exchange(chunks.map(_count).glom(), deal, partitions)
    return pl.concat(counted.map(_added).collect())


def _count(chunk: Chunk) -> pl.DataFrame:
    columns = {} if chunk.events is None else {name: chunk.events.frame[name] for name in ("user", "item")}
    if len(chunk.tags):
        columns |= {"tag": chunk.tags["tag"], str(chunk.summary.key[0]): chunk.tags["item"]}
    counts = ((kind, *number_ids(column)) for kind, column in columns.items())
    return _added(pl.DataFrame({"kind": kind, "id": ids, "rows": np.bincount(codes)}) for kind, ids, codes in counts)


def _added(tallies: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([_TALLY.to_frame(), *tallies]).group_by("kind", "id").sum()
