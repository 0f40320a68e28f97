"""Receipts: the service numbers the events that it stores, so that none is counted twice when they come back.

A receipt names a store and a number. A model's `meta` holds the numbers of all the events that it has taken in.
"""

import base64
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featrec.core.sparse import Mask, Offsets
from featrec.data.io.table import Table

COLUMN = "featrec_receipt"

Meta = Mapping[str, Any]


class Received(NamedTuple):
    """Those of one store's receipts that a model has."""

    up_to: int
    """A model of format 1 kept only its highest, which stands for all below it."""
    others: Offsets
    """Ascending. They are mostly consecutive, so their differences pack into next to nothing."""

    @classmethod
    def of(cls, meta: Meta, store: str) -> Received:
        packed = meta.get("receipts", {}).get(store, 0)
        if isinstance(packed, int):
            return cls(packed, np.empty(0, np.int64))
        return cls(packed[0], np.frombuffer(zlib.decompress(base64.b64decode(packed[1])), "<i8").cumsum())

    def packed(self) -> list[Any]:
        steps = np.diff(self.others, prepend=0).astype("<i8")
        return [self.up_to, base64.b64encode(zlib.compress(steps.tobytes())).decode()]

    def has(self, numbers: Sequence[int] | Offsets) -> Mask:
        given = np.asarray(numbers, np.int64)
        return (given <= self.up_to) | (self.others.searchsorted(given, "right") > self.others.searchsorted(given))


def receipt(store: str, number: int) -> str:
    return f"{store}-{number}"


def checked(table: Table, column: str) -> pl.Series:
    """A table's column of receipts. An event that never passed through the service has none."""
    cells = table.frame[column].cast(pl.String)
    table.refuse(column, ~cells.str.contains(r"^.+-[0-9]{1,18}$"), "is not a receipt from `featrec export`")
    return cells


def noted(events: pl.DataFrame) -> dict[str, Any]:
    """The meta of a model that has these events."""
    if "receipt" not in events or not events["receipt"].count():
        return {}
    stores = _parts(events["receipt"].drop_nulls()).partition_by("store", as_dict=True)
    found = {str(key[0]): Received(0, np.unique(rows["number"].to_numpy())) for key, rows in stores.items()}
    return {"receipts": {store: found[store].packed() for store in sorted(found)}}


def joined(metas: Iterable[Meta]) -> dict[str, Any]:
    """The meta of a model that has the events of all these."""
    metas = list(metas)
    whole = {name: value for meta in metas for name, value in meta.items()}
    for store in sorted({store for meta in metas for store in meta.get("receipts", {})}):
        floors, others = zip(*(Received.of(meta, store) for meta in metas), strict=True)
        numbers = Received(max(floors), np.unique(np.concatenate(others)))
        whole["receipts"] = whole["receipts"] | {store: numbers.packed()}
    return whole


def unseen(table: Table, meta: Meta) -> Table:
    """Without the rows whose receipts a model has, and with each of the others once."""
    if COLUMN not in table.frame:
        return table
    cells = checked(table, COLUMN)
    parts, fresh = _parts(cells).with_row_index(), (cells.is_null() | cells.is_first_distinct()).to_numpy().copy()
    for (store,), rows in parts.drop_nulls().partition_by("store", as_dict=True).items():
        fresh[rows["index"].to_numpy()] &= ~Received.of(meta, str(store)).has(rows["number"].to_numpy())
    return table.keep(pl.Series(fresh))


def once(events: pl.DataFrame) -> pl.DataFrame:
    """Each posted event once, though it comes in several exports, or also in a log with no receipts.

    The log's row stays, and gains the receipt and any rating that it lacks.
    """
    if "receipt" not in events:
        return events
    is_plain = pl.col("receipt").is_null()
    events = events.filter(is_plain | pl.col("receipt").is_first_distinct())
    if "time" not in events or events["receipt"].count() in (0, len(events)):
        return events
    keys = ["user", "item", "time"]
    rows = events.select("user", "item", "receipt", time=(pl.col("time") * 1e6).round()).with_row_index()
    sides = [rows.filter(is_plain).join(exported := rows.filter(~is_plain), keys, how="semi"), exported]
    logged, exported = (side.sort("index").with_columns(nth=pl.int_range(pl.len()).over(keys)) for side in sides)
    twins = logged.join(exported, [*keys, "nth"]).sort("index")
    kept, dropped = twins["index"], twins["index_right"]
    gained = (events[name] for name in ("receipt", "rating") if name in events)
    events = events.with_columns(each.clone().scatter(kept, each[kept].fill_null(each[dropped])) for each in gained)
    return events.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(dropped.implode()))


def _parts(receipts: pl.Series) -> pl.DataFrame:
    parts = receipts.str.extract_groups(r"^(?<store>.+)-(?<number>[0-9]+)$").struct.unnest()
    return parts.cast({"number": pl.Int64})
