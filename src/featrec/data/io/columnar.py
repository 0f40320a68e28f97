"""Parquet and Arrow, clear of the two types that Polars cannot take: offset time zones and 256-bit decimals."""

import base64
import re
from typing import Any

import polars as pl
lazy import pyarrow as pa

from featrec.data.io import limits

_OFFSET = re.compile(rb"(?<=\x06\0\0\0)[+-][0-9]{2}:[0-9]{2}(?=\0)")
"""A zone such as +05:30 in Arrow's schema. The values are instants in UTC, so the zone can be changed freely."""


def read_columnar(data: bytes, name: str) -> tuple[pl.DataFrame, str] | None:
    """The rows and the name of their form, or None if the bytes are neither Parquet nor an Arrow file."""
    if data.startswith(b"PAR1"):
        schema = pl.read_parquet_metadata(data).get("ARROW:schema", "").encode()
        in_utc = base64.b64encode(_OFFSET.sub(b"+00:00", base64.b64decode(schema)))
        rows, form = pl.scan_parquet(data if in_utc == schema else data.replace(schema, in_utc)), "Parquet"
    elif data.startswith(b"ARROW1"):
        footer = len(data) - 10 - int.from_bytes(data[-10:-6], "little")
        if _OFFSET.search(data[footer:]):
            data = data[:footer] + _OFFSET.sub(b"+00:00", data[footer:])
        rows, form = pl.scan_ipc(data), "Arrow"
    else:
        return None
    types = rows.collect_schema()
    limits.check_cells(rows.select(pl.len()).collect().item(), len(types), len(data), name)
    if wide := [column for column, dtype in types.items() if isinstance(dtype, pl.Decimal) and dtype.precision > 38]:
        rows, form = rows.drop(wide), f"{form}, without {', '.join(wide)}: decimals of over 38 digits are not read"
    return rows.collect(), form


def from_arrow(table: Any) -> pl.DataFrame:
    """A table or a batch of PyArrow's."""

    def readable(dtype: Any) -> Any:
        if pa.types.is_timestamp(dtype) and dtype.tz:
            return pa.timestamp(dtype.unit, "UTC")
        return pa.string() if pa.types.is_decimal256(dtype) else dtype

    schema = pa.schema([field.with_type(readable(field.type)) for field in table.schema])
    return pl.DataFrame(table if schema == table.schema else table.cast(schema))
