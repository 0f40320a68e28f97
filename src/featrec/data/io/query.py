"""The rows of an SQL query, as a frame."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl
lazy import sqlalchemy as sa

from featrec.data.io.table import Columns
from featrec.errors import InputError
lazy from featrec.data.io import database

type Url = str | sa.URL
"""An alias, since a dataclass would evaluate the annotation and so import SQLAlchemy."""

_BATCH = 50_000
_CONNECT_SECONDS = "10"


@dataclass(frozen=True)
class Query:
    """A source whose rows a database gives, each time that it is read. Nothing is ever committed.

    Args:
        sql: one statement. It is sent as it stands, unless there are `parameters`.
        url: SQLAlchemy's, such as "sqlite:///shop.db" or "postgresql://user:password@host/shop".
        parameters: the value of each `:name` in the statement.
        columns: the roles of its columns, as for a `File`.
    """

    sql: str
    url: Url = field(repr=False)
    _: KW_ONLY
    parameters: Mapping[str, Any] | None = None
    columns: Columns | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.sql, str) or "://" in self.sql.strip().partition(" ")[0]:
            raise InputError("Query takes the SQL first, and then the database's URL")


def fetch(query: Query, name: str, to_frame: Callable[[dict[str, Any]], pl.DataFrame]) -> pl.DataFrame:
    """Only one batch at a time is held as Python objects. `to_frame` converts a dict of columns."""
    url = database.parse_url(query.url)
    try:
        frames = [to_frame(batch) for batch in _batches(query, _for_reading(url), name)]
    except (sa.exc.SQLAlchemyError, OverflowError) as error:
        raise InputError(f"{name} failed on {database.shown(url)}: {database.cause(error, url)}") from None
    try:
        return pl.concat(frames, how="vertical_relaxed", rechunk=True)
    except pl.exceptions.PolarsError:
        raise InputError(f"{name}: a column changes its type from row to row; cast it in the query") from None


def _for_reading(url: sa.URL) -> sa.URL:
    if url.get_backend_name() == "postgresql":
        return url.set(query={"connect_timeout": _CONNECT_SECONDS, **url.query})
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:") and "uri" not in url.query:
        # SQLite would otherwise make an empty database of a mistyped name.
        if not (path := Path(url.database).expanduser()).is_file():
            raise InputError(
                f"there is no SQLite file {path}; an absolute path follows four slashes, as in sqlite:////"
            )
        return url.set(database=path.resolve().as_uri()).update_query_dict({"uri": "true", "mode": "ro"})
    return url


def _batches(query: Query, url: sa.URL, name: str) -> Iterator[dict[str, Sequence[Any]]]:
    """There is always at least one."""
    with sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True).connect() as connection:
        connection.execution_options(stream_results=True, postgresql_readonly=True, no_parameters=not query.parameters)
        if query.parameters:
            result = connection.execute(sa.text(query.sql), dict(query.parameters))
        else:
            result = connection.exec_driver_sql(query.sql)
        with result:
            names = list(result.keys())
            if twice := [column for column, count in Counter(names).items() if count > 1]:
                raise InputError(f"{name} has two columns called {twice[0]!r}; select one, or rename it with AS")
            rows = result.fetchmany(_BATCH)
            yield dict(zip(names, map(_plain, zip(*rows, strict=True) if rows else [()] * len(names)), strict=True))
            while rows := result.fetchmany(_BATCH):
                yield dict(zip(names, map(_plain, zip(*rows, strict=True)), strict=True))


def _plain(values: Sequence[Any]) -> Sequence[Any]:
    """One column, in types that a frame has."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, bool} or kinds in ({str}, {float}):
        return values
    values = [_value(value) for value in values]
    if set(map(type, values)) - {type(None)} == {int, float}:
        return [None if value is None else float(value) for value in values]
    return values


def _value(value: Any) -> Any:
    match value:
        case Decimal():  # An id of type NUMERIC(38, 10) is 1, not 1.0000000000, and keeps all its digits.
            return int(value) if value.is_finite() and value == int(value) else float(value)
        case datetime():
            return value.astimezone(UTC) if value.tzinfo else value
        case dict() | [dict(), *_]:  # As text, since the next batch may have other keys.
            return json.dumps(value, ensure_ascii=False, default=str)
        case list():
            return [_value(each) for each in value]
    return value if type(value).__module__ in ("builtins", "datetime") else str(value)
