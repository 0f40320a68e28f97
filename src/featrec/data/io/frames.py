"""Tables that are in memory already, and any typed frame, as a `Table`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
lazy import pyarrow as pa

from featrec.data.ids import id_texts
from featrec.data.io import limits, nested
from featrec.data.io.columnar import from_arrow
from featrec.data.io.names import literal
from featrec.data.io.table import Table, trim
from featrec.errors import InputError


def typed(frame: pl.DataFrame, name: str, form: str) -> Table:
    """Numbers, dates and nested values keep their types; anything else becomes text."""
    header = not all(re.fullmatch(r"(column_)?[0-9]+", column) for column in frame.columns)
    names = [literal(column) if header else str(number) for number, column in enumerate(frame.columns, 1)]
    if names != frame.columns:
        frame = pl.DataFrame([cells.alias(name) for cells, name in zip(frame, names, strict=True)])
    limits.check_width(frame.width, name)
    dtypes = frame.schema
    if odd := [column for column, dtype in dtypes.items() if dtype in (pl.Duration, pl.Binary, pl.Decimal)]:
        frame = frame.with_columns(_ordinary(frame[column]) for column in odd)
    text = [n for n, dtype in enumerate(frame.dtypes) if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)]
    if text:
        frame = frame.with_columns(trim(pl.nth(text).cast(pl.String)))
    return Table(frame, name, form, header=header, dtypes=dtypes if form == "table" else {})


def _ordinary(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Duration:
        return cells.dt.total_seconds()
    if cells.dtype == pl.Decimal:  # Exact, and without the zeros that a database pads an id with.
        return cells.cast(pl.String).str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "${1}")
    try:  # Older Parquet files hold text as bytes. Other bytes, such as UUIDs, are spelled in hex.
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        return cells.bin.encode("hex")


def from_matrix(entries: Any, what: str) -> Table:
    """The ids are the numbers of its rows and columns."""
    row, column = {"features": ("item", "feature"), "user_features": ("user", "feature")}.get(what, ("user", "item"))
    frame = pl.DataFrame({row: entries.row, column: entries.col, "weight": entries.data})
    return Table(
        frame, f"the {what} matrix", "sparse matrix", unit="entry", dtypes={row: pl.Int64(), column: pl.Int64()}
    )


def to_polars(source: Any, what: str) -> pl.DataFrame:
    try:
        if isinstance(source, pl.DataFrame):
            frame = source
        elif isinstance(source, pl.LazyFrame):
            frame = source.collect()
        elif hasattr(source, "iloc") and hasattr(source, "columns"):
            named = [level for level in source.index.names if level is not None and level not in source.columns]
            source = source.reset_index(named) if named else source
            frame = pl.DataFrame([_from_pandas(column).alias(str(name)) for name, column in source.items()])
        elif isinstance(source, Mapping):
            frame = pl.DataFrame([_from_objects(values).alias(str(name)) for name, values in source.items()])
        elif isinstance(source, list) and all(isinstance(row, Mapping) for row in source):
            names = dict.fromkeys(name for row in source for name in row)
            return to_polars({name: [row.get(name) for row in source] for name in names}, what)
        elif type(source).__module__.startswith("pyarrow") and hasattr(source, "num_rows"):
            frame = from_arrow(source)
        elif hasattr(source, "__arrow_c_stream__"):
            frame = pl.DataFrame(source)
        else:
            raise InputError(f"{what} must be a path, a table or a sparse matrix, not {type(source).__name__}")
    except (pl.exceptions.PolarsError, OverflowError, TypeError) as error:
        raise InputError(f"cannot read the {what} table: {str(error).splitlines()[0]}") from error
    if pl.Object in frame.dtypes:
        frame = frame.with_columns(id_texts(c.to_list()).alias(c.name) for c in frame if c.dtype == pl.Object)
    return frame


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own conversion needs PyArrow, and refuses a column that mixes 196 and "196"."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return pl.Series(column.to_numpy("datetime64[us]" if column.dtype.kind == "M" else None), nan_to_null=True)
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return from_arrow(pa.table({"cells": pa.array(column)})).to_series()
    values = _from_objects(column.astype(object).where(column.notna(), None).tolist())
    return values.cast(pl.Categorical) if column.dtype == "category" and values.dtype == pl.String else values


def _from_objects(values: Any) -> pl.Series:
    if isinstance(values, pl.Series) or (isinstance(values, np.ndarray) and values.dtype.kind != "O"):
        return pl.Series(values)
    if isinstance(values, str):
        raise TypeError("each column must be a list of values")
    values = list(values)
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {list, tuple, set, np.ndarray}:
        cells: list[Any] = [[] if cell is None else [cell] if np.isscalar(cell) else cell for cell in values]
        if kinds == {np.ndarray} and all(cell is None or (cell.ndim, cell.dtype.kind) == (1, "f") for cell in values):
            return pl.Series([pl.Series(cell, dtype=pl.Float64) for cell in cells])
        inner = {type(value) for cell in cells for value in cell if value is not None}
        if inner & {dict, list, np.ndarray}:
            return nested.from_objects(cells)
        if inner & {float, np.float32, np.float64} and all(issubclass(kind, int | float | np.number) for kind in inner):
            return pl.Series(
                [[None if x is None else float(x) for x in cell] for cell in cells], dtype=pl.List(pl.Float64)
            )
        texts = [[str(value) for value in cell if value is not None] for cell in cells]
        return pl.Series(texts, dtype=pl.List(pl.String))
    if dict in kinds:
        return nested.from_objects(values)
    if len(kinds) > 1:
        return id_texts(values)
    series = pl.Series(values, strict=False)
    return series if series.null_count() == values.count(None) else id_texts(values)
