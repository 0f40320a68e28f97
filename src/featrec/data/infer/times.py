"""Which columns of events hold their time."""

import re

import polars as pl

from featrec.data.infer.roles import Roles
from featrec.data.io.dates import from_numbers, from_text, midnight, whole
from featrec.data.io.names import name_words, plain
from featrec.data.io.numbers import parse_numbers

_PARTS = ("year", "month", "day", "hour", "minute", "second")


def read_times(roles: Roles, day_first: bool | None, default: str | None) -> tuple[pl.Series | None, bool | None]:
    """The table's times as Float64, if it has any, and whether the day comes first, if that is now known."""
    table = roles.table
    column = roles.find("timestamp", default=default)
    if column is None and roles.stated("timestamp") is None:
        if (seconds := _from_parts(roles)) is not None:
            return seconds, day_first
        column = roles.find("timestamp", [_only_date(roles)])
    if column is None:
        return None, day_first
    cells = table.frame[column]
    if cells.null_count() == len(cells):
        return None, day_first
    if cells.dtype.is_nested():
        raise table.error(0, column, f"times must be dates, numbers or text, not {cells.dtype}")
    if cells.dtype in (pl.Date, pl.Datetime):
        seconds = cells.dt.epoch("us") / 1e6
    elif cells.dtype.is_numeric() or re.fullmatch(
        r"[-+]?[0-9]+([.,][0-9]+)?([eE][+]?[0-9]+)?", str(cells.first(ignore_nulls=True))
    ):
        seconds, unit = from_numbers(parse_numbers(table, column))
        roles.uses[column] = f"timestamp, as {unit}"
    else:
        clock = [c for c in roles.free() if plain(c) == "time" and table.frame[c].dtype == pl.String]
        if clock and table.frame[clock[0]].str.contains(r"^[0-9]{1,2}:[0-9]{2}").all():
            roles.uses[clock[0]] = "time of day"
            cells = cells + (" " + table.frame[clock[0]]).fill_null("")
        seconds, day_first = from_text(table, cells.cast(pl.String).alias(column), day_first)
    table.refuse(
        column,
        ~seconds.is_between(-1e12, 1e12).fill_null(False),
        "is not a date or an epoch time; correct it, or ignore the column",
    )
    return seconds, day_first


def _only_date(roles: Roles) -> set[str]:
    """The plain name of the one full column that is called or typed as a time, or that holds the events' own dates."""
    frame = roles.table.frame
    likely = [c for c in roles.free() if re.search("ed[_ ]?[aA]t$", c) or frame[c].dtype == pl.Datetime]
    if not likely and roles.fitting:
        head, owners = frame.head(1000), [roles.found[role][0] for role in ("user", "item") if roles.found.get(role)]
        dates = [c for c in roles.free() if _holds_dates(head[c])]
        # A date of birth or of release is the same in all the rows of a user or an item.
        likely = [c for c in dates if all(head.n_unique([owner, c]) > head[owner].n_unique() for owner in owners)]
        roles.hints |= dict.fromkeys(dates, "if it is the events' time, name it as the timestamp")
    return {plain(c) for c in likely if len(likely) == 1 and not frame[c].null_count()}


def _holds_dates(cells: pl.Series) -> bool:
    if cells.dtype == pl.String and cells.count():
        return bool(cells.str.contains(r"^[12][0-9]{3}-[01][0-9]-[0-3][0-9]([T ][0-9:.]+Z?)?$").all())
    return cells.dtype == pl.Date or (cells.dtype.is_integer() and name_words(cells.name)[-1] == "timestamp")


def _from_parts(roles: Roles) -> pl.Series | None:
    """A time spread over columns, such as day, month and year, or date_day to date_second."""
    columns = {plain(column).removeprefix("date"): column for column in roles.free()}
    if not columns.keys() >= {"year", "month", "day"}:
        return None
    used = [columns[part] for part in _PARTS if part in columns]
    year, month, day, hour, minute, second = (whole(pl.col(columns[p])) if p in columns else 0 for p in _PARTS)
    assert isinstance(year, pl.Expr) and isinstance(month, pl.Expr) and isinstance(day, pl.Expr)
    seconds = roles.table.frame.select(midnight(year, month, day) + 3600 * hour + 60 * minute + second).to_series()
    roles.table.refuse(columns["day"], seconds.is_null(), "and the month and year beside it are not a date")
    roles.uses.update(dict.fromkeys(used, "timestamp"))
    return seconds.cast(pl.Float64)
