"""Any source of rows, as a `Table`. A file's format is told from its content, never from its name."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from featrec.core.fork import need_polars_threads
from featrec.data import receipts
from featrec.data.infer import headers, layout
from featrec.data.infer.roles import check_columns
from featrec.data.io import characters, delimited, frames, nested, workbooks
from featrec.data.io.columnar import read_columnar
from featrec.data.io.files import read_bytes
from featrec.data.io.names import plain
from featrec.data.io.query import Query, fetch
from featrec.data.io.table import Columns, File, Table
from featrec.errors import InputError

Source = Any
"""A path, `File` or `Query`; a pandas, Polars or Arrow table; a dict of columns; a list of dicts; a sparse matrix."""


def read_table(source: Source, what: str, columns: Columns | None = None) -> Table:
    """`what` stands for a frame in messages. Names in `columns` help to recognize a header."""
    need_polars_threads()
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike | File):
        file = source if isinstance(source, File) else File(source)
        table = _read_file(file, mentioned(columns) | mentioned(file.columns))
    elif isinstance(source, Query):
        table = _read_query(source, what)
    elif hasattr(source, "tocoo"):
        table = frames.from_matrix(source.tocoo(), what)
    else:
        table = frames.typed(frames.to_polars(source, what), f"the {what} table", "table")
    return _flat(table, what, columns).without_empty_rows()


def several(sources: Source | None) -> list[Source]:
    """None, one source or a list of them, as a list. A list of dicts is one table."""
    if not isinstance(sources, list | tuple):
        return [] if sources is None else [sources]
    cells = sources[0].values() if sources and isinstance(sources[0], Mapping) else ()
    is_row = any(np.isscalar(cell) or isinstance(cell, Mapping) for cell in cells)
    return [sources] if is_row else list(sources)


def same_source(one: Source, other: Source) -> bool:
    return one is other or (
        isinstance(one, str | os.PathLike | File | Query) and type(one) is type(other) and one == other
    )


def mentioned(columns: Columns | None) -> set[str]:
    """The plain names of all the columns in a mapping of roles."""
    return set(map(plain, _names(columns)))


def _names(columns: Columns | None) -> list[str]:
    return [name for names in check_columns(columns).values() for name in names]


def _flat(table: Table, what: str, columns: Columns | None) -> Table:
    """Objects written as text are decoded in a catalogue, but among events only where the items may be in them."""
    frame, is_catalogue = table.frame, "features" in what
    texts = frame.columns
    if not is_catalogue:
        names = _names(columns) + _names(table.file.columns)
        wanted = {plain(name.partition(".")[0]) for name in names if "." in name and name not in frame}
        flat = any(plain(column) in level for level in headers.USUAL["item"][:2] for column in texts)
        texts = [column for column in texts if plain(column) in (wanted if flat else wanted | headers.CONTAINERS)]
    if decoded := [nested.decode(frame[column]) for column in texts if nested.holds_objects(frame[column])]:
        frame = frame.with_columns(decoded)
    if not any(map(nested.is_deep, frame.dtypes)):
        return replace(table, frame=frame)
    flattened = frames.typed(nested.flatten(frame, is_catalogue), table.name, table.form)
    return _flat(replace(table, frame=flattened.frame), what, columns)  # Objects may hold more, written as text.


def _read_query(query: Query, what: str) -> Table:
    """It goes by its role, as its address and its text may hold secrets."""
    name = f"the {what} query"
    table = frames.typed(fetch(query, name, lambda columns: frames.to_polars(columns, what)), name, "table")
    return replace(table, form="SQL", file=File(name, columns=query.columns))


def _read_file(file: File, named: Collection[str]) -> Table:
    name, data = str(file.path), read_bytes(file.path)
    if data.startswith(b"SQLite format 3\0"):
        ways = f'Query("select ...", "sqlite:///{name}"), or a .sql file with --database sqlite:///{name}'
        raise InputError(f"{name} is a SQLite database, not one table; read it with {ways}")
    try:
        if data.startswith(workbooks.SIGNATURES):
            sheet, cells = layout.choose_sheet(workbooks.read_sheets(data, file), name)
            top = layout.of_sheet(cells, file, named)
            return characters.as_typed(workbooks.to_table(sheet, cells, top, file))
        records = read_columnar(data, name)
        if records is None:
            data, encoding = delimited.to_utf8(data, file)
            records = nested.read_json(data, name)
        if records is not None:
            return replace(frames.typed(records[0], name, records[1]), file=file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"cannot read {name}: {str(error).splitlines()[0][:200]}") from error
    table = delimited.read_delimited(data, encoding, layout.of_text(data, file, named), file)
    # The service's own export is exact.
    return characters.as_typed(table) if characters.may_be_odd(data) and receipts.COLUMN not in table.frame else table
