"""Tables of events and of tags, checked and under fixed column names."""

from __future__ import annotations

from dataclasses import dataclass, replace

import polars as pl

from featrec.data import headers, limits
from featrec.data.ids import id_texts
from featrec.data.numbers import parse_numbers, read_numbers
from featrec.data.options import Options
from featrec.data.roles import Roles
from featrec.data.rules import split
from featrec.data.sources import MATRIX
from featrec.data.table import Table
from featrec.data.times import read_times

TAGS = pl.Schema({"user": pl.String, "item": pl.String, "tag": pl.String, "rating": pl.Float32, "time": pl.Float64})


@dataclass(frozen=True)
class EventRows:
    frame: pl.DataFrame
    """user, item (in the source's types), and those of weight, rating and time that it has."""
    tags: pl.DataFrame | None
    """From a column of tags, or the aspects' columns."""
    restated: pl.Series | None
    """The rows that say again that a pair happened, by a rating or a tag. Only a pair's latest such row counts."""
    options: Options
    """With what the table showed of the order of day and month, and of the mark for "not rated"."""


def read_events(roles: Roles, options: Options) -> EventRows:
    table = roles.table
    user, item = roles.pair()
    columns = {"user": table.ids(user), "item": table.ids(item)}
    tag = roles.find("tag")
    rating, weight, timestamp = _unnamed_columns(roles)
    times, day_first = read_times(roles, options.day_first, timestamp)
    options = replace(options, day_first=day_first)
    if rating := roles.find("rating", default=rating):
        columns["rating"] = _ratings(table, rating, options)
    weights = _weights(roles, options, weight)
    if times is not None:
        columns["time"] = times
    frame = pl.DataFrame(columns)

    tags = [] if tag is None else [_tags(frame.drop("rating", strict=False), roles, tag, options)]
    options, aspects = _find_aspects(roles, columns.get("rating"), options)
    for aspect in aspects:
        rated = frame.with_columns(rating=_ratings(table, aspect, options), tag=pl.lit(headers.label(aspect)))
        tags.append(_as_tags(rated.drop_nulls("rating")))
    if rating is None and weights is None:
        _refuse_possible_ratings(roles)
    roles.claim("ignore", roles.rest(), "left out")

    restated = None if tag is None else table.frame[tag].is_not_null()
    if rating and weights is None:
        restated = frame["rating"].is_not_null() if restated is None else restated | frame["rating"].is_not_null()
    if weights is not None:
        frame = frame.with_columns(weight=weights)
        if not (happened := weights > 0).all():
            roles.uses[roles.found.get("weight", roles.found.get("event", []))[0]] += (
                f" ({(~happened).sum():,} rows of weight 0 are no events)"
            )
            frame, restated = frame.filter(happened), None if restated is None else restated.filter(happened)
    return EventRows(frame, pl.concat(tags) if tags else None, restated, options)


def read_tags(roles: Roles, options: Options) -> pl.DataFrame:
    """A table with the columns of `TAGS`."""
    table = roles.table
    user, item = roles.pair()
    tag = roles.need("tag", [*headers.USUAL["tag"], {"tags", "keywords", "label"}], None if table.header else "3")
    columns = {"user": table.ids(user), "item": table.ids(item)}
    rating, _, timestamp = _unnamed_columns(roles)
    times, _ = read_times(roles, options.day_first, timestamp)
    if times is not None:
        columns["time"] = times
    if rating := roles.find("rating", default=rating):
        columns["rating"] = _ratings(table, rating, options)
    roles.claim("ignore", roles.rest(), "left out")
    return _tags(pl.DataFrame(columns), roles, tag, options)


def _tags(rows: pl.DataFrame, roles: Roles, column: str, options: Options) -> pl.DataFrame:
    cells = roles.table.frame[column]
    if cells.dtype.is_nested() or headers.plain(column) in ("tags", "keywords"):
        roles.table.limit(column, limits.CELL_BYTES)
        rows = rows.with_columns(tag=split(cells, ",")).explode("tag")
    else:
        roles.table.limit(column, limits.NAME_BYTES)
        rows = rows.with_columns(tag=cells)
    names = options.named(roles.table, column, rows["tag"]).str.replace_all(r"\s+", " ")
    return _as_tags(rows.with_columns(tag=names).filter(pl.col("tag") != ""))


def _as_tags(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(user=id_texts(rows["user"]), item=id_texts(rows["item"]))
    return rows.select((pl.col(n) if n in rows else pl.lit(None)).cast(dtype).alias(n) for n, dtype in TAGS.items())


def _unnamed_columns(roles: Roles) -> tuple[str | None, str | None, str | None]:
    """The rating, weight and timestamp of a source with no header, where its values leave no doubt."""
    table = roles.table
    if table.form == MATRIX:
        return None, "value", None
    rating = timestamp = None
    for column in [] if table.header else roles.free():
        numbers, text = parse_numbers(table, column), table.frame[column].cast(pl.String)
        if (numbers > 1e8).mean() == 1 or text.str.contains(r"^[0-9]+[-/.][0-9]+[-/.][0-9]").mean() == 1:
            timestamp = timestamp or column
        elif rating is None and roles.stated("rating") is None and roles.stated("weight") is None:
            if not numbers.count() or (numbers.abs() > 10).any():
                raise roles.unclear(f"with no header, column {column} could be a rating or a weight", "rating")
            rating = column
    return rating, None, timestamp


def _ratings(table: Table, column: str, options: Options) -> pl.Series:
    """Null where a cell is blank or holds the mark for "not rated"."""
    if options.not_rated is None:
        return read_numbers(table, column).cast(pl.Float32)
    cells = table.frame[column]
    if cells.dtype == pl.String:
        table = replace(table, frame=table.frame.with_columns(cells.replace(options.not_rated, None)))
    ratings, mark = read_numbers(table, column), pl.Series([options.not_rated]).cast(pl.Float64, strict=False).item()
    return (ratings if mark is None else ratings.replace(mark, None)).cast(pl.Float32)


def _weights(roles: Roles, options: Options, default: str | None) -> pl.Series | None:
    """The row's count times the weight of its type."""
    table, weights = roles.table, None
    if column := roles.find("weight", default=default):
        weights = read_numbers(table, column).fill_null(1)
        table.refuse(
            column, weights < 0, "is below 0, which no count is; remove the row, or read the column as the rating"
        )
    by_type = options.event_weights
    if column := roles.find("event", [*headers.USUAL["event"], {"type", "kind"} if by_type else set()]):
        if by_type is None:
            roles.uses[column] = "event type (all weigh 1; the option event_weights sets them apart)"
            return weights
        types = id_texts(table.frame[column]).str.to_lowercase()
        factors = types.replace_strict(by_type, default=None, return_dtype=pl.Float64)
        problem = f"is not among the event_weights ({', '.join(by_type)}); give it a weight, or 0 to leave it out"
        table.refuse(column, factors.is_null() & types.is_not_null(), problem)
        weights = factors.fill_null(1) * (1 if weights is None else weights)
    return weights


def _find_aspects(roles: Roles, ratings: pl.Series | None, options: Options) -> tuple[Options, list[str]]:
    """Unless the caller named them: two or more further columns that keep to the ratings' scale."""
    table, aspects = roles.table, roles.stated("aspects")
    if ratings is None or not ratings.count():
        roles.claim("aspects", aspects or [], "aspect rating")
        return options, aspects or []
    low, high = ratings.to_numpy()[ratings.is_not_null().to_numpy()].min(), ratings.max()
    assert isinstance(high, float)
    numbers = {column: parse_numbers(table, column) for column in (roles.free() if aspects is None else aspects)}
    if aspects is None:
        top = next((scale for scale in (5, 10, 100) if high <= scale), high)
        aspects = [
            column
            for column, values in numbers.items()
            if not headers.plain(column).endswith("id") and not column.isdigit()
            and values.count() > table.frame[column].count() / 4
            and values.is_between(min(low, -1), top).all()
            and (values > top / 2).any()
        ]  # fmt: skip
        if len(aspects) == 1:
            roles.claim("ignore", aspects, "left out (the option columns can name it under aspects)")
            aspects = []
    if options.not_rated is None and low > 0:
        marks = {value for aspect in aspects for value in numbers[aspect].filter(numbers[aspect] <= 0).unique()}
        if len(marks) == 1 and (roles.stated("aspects") is None or ratings.count() >= 100):
            options = replace(options, not_rated=f"{marks.pop():g}")
    mark = "" if options.not_rated is None else f" ({options.not_rated} means not rated)"
    roles.claim("aspects", aspects, f"aspect rating{mark}")
    roles.found["aspects"] = aspects
    return options, aspects


def _refuse_possible_ratings(roles: Roles) -> None:
    """Ratings under a name that we do not know must not pass for implicit feedback, where a 1 is as good as a 5."""
    if roles.stated("rating") is not None:
        return
    for column in roles.free():
        numbers = parse_numbers(roles.table, column).drop_nulls()
        vague = headers.plain(column) in ("value", "label", "target", "y", "liked", "like", "preference")
        small = numbers.is_between(-1, 10).all() and 1 < numbers.n_unique() < len(numbers)
        if len(numbers) > len(roles.table.frame) / 2 and (vague or small) and not headers.plain(column).endswith("id"):
            problem = f"column {column!r} could be a rating or a weight; say which with the option columns"
            raise roles.table.fault(f"{problem}, as rating={column}, weight={column} or ignore={column}")
