"""Tables of events and of tags, checked and under fixed column names."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from featrec.core.printing import count
from featrec.data import receipts
from featrec.data.encoders import split
from featrec.data.ids import id_texts
from featrec.data.infer import headers, sequences, unnamed
from featrec.data.infer.identity import identify
from featrec.data.infer.roles import Roles
from featrec.data.infer.times import read_times
from featrec.data.io import limits
from featrec.data.io.names import field_name, plain
from featrec.data.io.numbers import read_numbers, survey_numbers
from featrec.data.io.table import Table
from featrec.data.options import ReadOptions
from featrec.data.read.weights import read_weights, take_back

TAGS = pl.Schema({"user": pl.String, "item": pl.String, "tag": pl.String, "rating": pl.Float32, "time": pl.Float64})
_NO_TAGS = TAGS.to_frame()
_NO_GUESTS = pl.DataFrame(schema={"item": pl.String, "basket": pl.String})


@dataclass(frozen=True)
class EventRows:
    frame: pl.DataFrame
    """user, item (in the source's types), and any of weight, rating, time, position, basket, event and receipt."""
    tags: pl.DataFrame
    """From a column of tags, or the aspects' columns."""
    restated: pl.Series | None
    """The rows that say again that a pair happened, by a rating or a tag. Only a pair's latest such row counts."""
    options: ReadOptions
    """With what the table showed: the order of day and month, the mark for "not rated", and placeholders for ids."""
    returns: pl.DataFrame | None = None
    """Rows like those of `frame`, with weights below 0, that `without_returns` has yet to apply."""
    guests: pl.DataFrame = field(default_factory=lambda: _NO_GUESTS)
    """item, basket (as text): a fit's rows that have a basket and no user."""

    @property
    def undated(self) -> bool:
        return len(self.frame) > 0 and "time" not in self.frame

    def without_returns(self) -> EventRows:
        """Each return takes back what the same user bought of the item before it."""
        if self.returns is None:
            return self
        frame = self.frame.with_columns(weight=take_back(self.frame, self.returns))
        return replace(self, frame=frame, returns=None)._happened()

    def _happened(self) -> EventRows:
        if "weight" not in self.frame or (happened := self.frame["weight"] > 0).all():
            return self
        restated = None if self.restated is None else self.restated.filter(happened)
        return replace(self, frame=self.frame.filter(happened), restated=restated)


def read_events(roles: Roles, options: ReadOptions) -> EventRows:
    noted = len(roles.table.notes)
    columns, guests, options = identify(roles, options)
    tag = explicit = None
    with roles.gathering():
        tag = roles.find("tag")
    if receipt := roles.find("receipt", [{plain(receipts.COLUMN)}]):
        columns["receipt"] = receipts.checked(roles.table, receipt)
    options = _add_rating_and_time(columns, roles, options)
    with roles.gathering():
        weighed, explicit = read_weights(roles, options)
        columns |= weighed
    aspects, options = _find_aspects(roles, columns.get("rating"), options)
    with roles.gathering():
        order = {
            "position": sequences.read_positions(roles, "time" in columns),
            "basket": sequences.read_baskets(roles),
        }
        columns |= {name: values for name, values in order.items() if values is not None}
        if not (roles.found.get("rating") or roles.found.get("weight") or "weight" in columns):
            unnamed.refuse_possible_ratings(roles)
    roles.settle()
    roles.leave_the_rest()
    roles.found.pop("receipt", None)  # It always has the one name, and no caller gives it.

    frame, table = pl.DataFrame(columns), roles.table
    tags = [] if tag is None else [_tags(frame.drop("rating", strict=False), roles, tag, options)]
    for aspect in aspects:
        rated = frame.with_columns(rating=_ratings(table, aspect, options), tag=pl.lit(field_name(aspect)))
        tags.append(_as_tags(rated.drop_nulls("rating")))
    restated = None if tag is None else table.frame[tag].is_not_null()
    if "rating" in frame and (explicit is None or not explicit.all()):
        # Row by row, so that one row's weight changes nothing about the others.
        bare = frame["rating"].is_not_null() if explicit is None else frame["rating"].is_not_null() & ~explicit
        restated = bare if restated is None else restated | bare
    rows = EventRows(frame, pl.concat(tags) if tags else _NO_TAGS, restated, options)
    if "weight" in frame and (returned := frame["weight"] < 0).any():
        rows = replace(rows, returns=frame.filter(returned))
        roles.table = table.noting(f"{count(int(returned.sum()), 'return')}, taken off earlier purchases in the data")
    if guests is not None and roles.fitting and roles.found.get("basket"):
        rows = replace(rows, guests=_baskets(guests, roles.found))
    if not roles.fitting:
        roles.warn(roles.table.notes[noted:])
    return rows._happened()


def _baskets(guests: Table, found: dict[str, list[str]]) -> pl.DataFrame:
    rows = pl.DataFrame({role: id_texts(guests.frame[found[role][0]]) for role in _NO_GUESTS.columns})
    for weight in found.get("weight", ()):
        rows = rows.filter(survey_numbers(guests, weight).fill_null(1) > 0)
    return rows.drop_nulls()


def stack(parts: Sequence[EventRows]) -> EventRows:
    """Several tables' events as one. An event that two exports of the service share counts once."""
    returns = [part.returns for part in parts if part.returns is not None]
    guests, options = pl.concat(part.guests for part in parts), parts[-1].options
    parts = [part for part in parts if len(part.frame)] or parts[:1]
    rows = parts[0]
    if len(parts) > 1 or "receipt" in rows.frame:
        frame = _joined([p.frame.with_columns(restated=False if p.restated is None else p.restated) for p in parts])
        frame = frame.with_columns(pl.col("^weight$").fill_null(1), pl.col("^position$").fill_null(sequences.LAST))
        frame = receipts.once(frame)
        rows = EventRows(frame.drop("restated"), pl.concat(part.tags for part in parts), frame["restated"], options)
    return replace(rows, returns=_joined(returns) if returns else None, guests=guests).without_returns()


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    for name in ("user", "item", "basket", "event"):
        if len({frame[name].dtype for frame in frames if name in frame}) > 1:
            frames = [frame.with_columns(id_texts(frame[name])) if name in frame else frame for frame in frames]
    return pl.concat(frames, how="diagonal_relaxed")


def read_tags(roles: Roles, options: ReadOptions) -> pl.DataFrame:
    """A table with the columns of `TAGS`."""
    columns = identify(roles, options)[0]
    with roles.gathering():
        tag = roles.need("tag", [*headers.USUAL["tag"], {"tags", "keywords", "label"}], default="3")
    _add_rating_and_time(columns, roles, options)
    roles.settle()
    roles.leave_the_rest()
    return _tags(pl.DataFrame(columns), roles, tag, options)


def _add_rating_and_time(columns: dict[str, pl.Series], roles: Roles, options: ReadOptions) -> ReadOptions:
    rating = timestamp = None
    with roles.gathering():
        rating, timestamp = unnamed.by_position(roles)
    with roles.gathering():
        times, day_first = read_times(roles, options.day_first, timestamp)
        options = replace(options, day_first=day_first)
        if times is not None:
            columns["time"] = times
    with roles.gathering():
        if rating := roles.find("rating", default=rating):
            columns["rating"] = _ratings(roles.table, rating, options)
            guessing = roles.fitting and options.not_rated is None
            if guessing and (mark := unnamed.guess_not_rated(roles, columns["rating"])):
                options = replace(options, not_rated=mark)
                columns["rating"] = _ratings(roles.table, rating, options)
    return options


def _find_aspects(roles: Roles, ratings: pl.Series | None, options: ReadOptions) -> tuple[list[str], ReadOptions]:
    aspects = roles.stated("aspects")
    if ratings is not None:
        aspects = unnamed.find_aspects(roles, ratings) if aspects is None else aspects
        if options.not_rated is None:
            options = replace(options, not_rated=unnamed.find_not_rated(roles, aspects, ratings))
    mark = f" with {options.not_rated} for not rated" if options.not_rated else ""
    roles.claim("aspects", aspects or [], f"aspect rating{mark}")
    roles.found.setdefault("aspects", [])
    return aspects or [], options


def _tags(rows: pl.DataFrame, roles: Roles, column: str, options: ReadOptions) -> pl.DataFrame:
    cells = roles.table.frame[column]
    if getattr(cells.dtype, "inner", pl.String).is_nested():
        raise roles.table.error(0, column, f"tags must be text or lists of text, not {cells.dtype}")
    if cells.dtype.is_nested() or plain(column) in ("tags", "keywords"):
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


def _ratings(table: Table, column: str, options: ReadOptions) -> pl.Series:
    """Null where a cell is blank or holds the mark for "not rated"."""
    cells, mark = table.frame[column], options.not_rated
    if mark and cells.dtype == pl.String:
        table = table.with_columns(cells.replace(mark, None))
    ratings = read_numbers(table, column, "; if it stands for no rating, set the option not_rated {}")
    if mark and (number := pl.Series([mark]).cast(pl.Float64, strict=False).item()) is not None:
        ratings = ratings.replace(number, None)
    return ratings.cast(pl.Float32)
