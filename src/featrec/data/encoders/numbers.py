"""Quantities and dates, in bins."""

import re
from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from featrec.data.encoders.base import Encoder, Rule, SourceColumn, is_blank, left_out, where
from featrec.data.encoders.categories import is_id_name
from featrec.data.ids import id_texts
from featrec.data.io import dates, names
from featrec.data.io.numbers import CURRENCY, parse_numbers
from featrec.data.io.table import Table
from featrec.errors import InputError

_DATE = r"^([0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/. ]\w{1,9}[-/. ][0-9]{4}|\w{3,9} [0-9]{1,2}, [0-9]{4})"
_DATE_NAME = re.compile(r"\b(date|released?|published|added|created|updated|launch(ed)?|timestamp)\b|ed at$")
_NUMBER = rf"^{CURRENCY}?[^\p{{L}}]*\d[^\p{{L}}]*{CURRENCY}?$|^[0-9.]+[eE][-+]?[0-9]+$"
_CODE_NAME = re.compile(
    r"zip|postal|code$|\w{4}id$|\b(no|nr|cd|category|department|dept|brand|store|type|class|group|genre|section|aisle"
    r"|colou?r|vendor|supplier|manufacturer|region|country|status|style|model)( number)?$"
)
_TITLE_YEAR = r"\(((?:18|19|20)[0-9]{2})\)$"
_MAX_BINS = 10


class Number(Encoder):
    kind = "number"
    can_be_stated = True

    def suits(self, column: SourceColumn) -> bool:
        if column.is_list or column.name.endswith("_seq") or _is_code(column):
            return False
        given = column.texts.filter(column.texts != "NA")  # R's blank, though among categories it may be Namibia.
        if int(given.str.contains(_NUMBER).sum()) < 0.8 * len(given) or not len(given):
            return False
        return int(parse_numbers(column.table, column.name).is_finite().sum()) >= 0.8 * len(given)

    def fit(self, column: SourceColumn) -> Rule:
        """With the decimal mark that the whole column shows."""
        numbers = parse_numbers(column.table, column.name)
        point = Rule(self.kind).numbers(column.table, column.name).equals(numbers)
        rule = Rule(self.kind, column.field, decimal=column.table.file.decimal or ("." if point else ","))
        return replace(_binned(self.kind, rule.field, rule.numbers(column.table, column.name)), decimal=rule.decimal)

    def describe(self, rule: Rule) -> str:
        return f"number, in {len(rule.labels)} bins"

    def labels(self, rule: Rule, column: SourceColumn) -> pl.Series:
        return _or_words(rule.bins(rule.numbers(column.table, column.name)), column.cells)

    def values(self, rule: Rule, column: SourceColumn, day_first: bool | None) -> pl.Series:
        numbers = rule.numbers(column.table, column.name)
        return where(numbers.is_finite(), numbers)


class Year(Encoder):
    """Dates, by their year. Under a name such as `released`, they may be a spreadsheet's day numbers or epoch times."""

    kind = "year"

    def suits(self, column: SourceColumn) -> bool:
        if column.is_list or is_id_name(column.name):
            return False
        if column.share(_DATE) > 0.9:
            return True
        if not _DATE_NAME.search(" ".join(column.words)) or column.share(r"^[0-9]{5,}(\.[0-9]+)?$") < 0.9:
            return False
        return int(_years(column.cells).is_between(1900, 2100).sum()) >= 0.9 * len(column.texts)

    def fit(self, column: SourceColumn) -> Rule:
        return _binned(self.kind, column.field, _years(column.cells))

    def describe(self, rule: Rule) -> str:
        return f"date, by year in {len(rule.labels)} bins"

    def labels(self, rule: Rule, column: SourceColumn) -> pl.Series:
        return _or_words(rule.bins(_years(column.cells)), column.cells)

    def values(self, rule: Rule, column: SourceColumn, day_first: bool | None) -> pl.Series:
        """As text such as 2024-03-25."""
        values = id_texts(column.cells)
        with suppress(InputError):  # Where day and month cannot be told apart, the cells stay as they were written.
            seconds = _counted(values).fill_null(dates.parse_dates(column.table, column.name, day_first))
            values = _to_date(seconds).cast(pl.String).fill_null(values)
        return where(~is_blank(values), values)


class Decade(Encoder):
    """Titles such as `Heat (1995)` hold the year, which is worth having unless a column gives it."""

    kind = "decade"

    def suits(self, column: SourceColumn) -> bool:
        dated = any(re.search("year|decade|date$", names.plain(name)) for name in column.table.frame.columns)
        return not dated and column.share(_TITLE_YEAR) > 0.5

    def fit(self, column: SourceColumn) -> Rule:
        return Rule(self.kind, "decade")

    def describe(self, rule: Rule) -> str:
        return "decade, from the year at its end"

    def labels(self, rule: Rule, column: SourceColumn) -> pl.Series:
        return id_texts(column.cells).str.extract(_TITLE_YEAR).str.slice(0, 3) + "0s"


def measures(rule: Rule, table: Table, column: str) -> pl.Series:
    """What a column of numbers or dates is binned by."""
    return _years(table.frame[column]) if rule.kind == "year" else rule.numbers(table, column)


def bin_of(rule: Rule, value: float | str) -> str | None:
    """The label of one real value's bin."""
    if rule.kind == "number" and not isinstance(value, str):
        return rule.labels[bisect_left(rule.edges, value)]
    label: str | None = rule.bins(measures(rule, Table(pl.DataFrame({"value": [value]}), ""), "value")).item()
    return label


def _is_code(column: SourceColumn) -> bool:
    """Numbers that name something, so that near ones have nothing in common."""
    words = " ".join(column.words)
    counts = re.search(r"\b(per|of|in|count|num|total)\b", words)
    named = _CODE_NAME.search(words) and not counts and column.share(r"^[0-9]+\.[0-9]*[1-9]$") == 0
    return bool(named) or is_id_name(column.name) or column.share("^0[0-9]+$") > 0


def _or_words(bins: pl.Series, cells: pl.Series) -> pl.Series:
    """A cell in no bin stands as it is, such as "ongoing" among numbers of episodes."""
    return bins.fill_null(where(cells != "NA", cells)) if cells.dtype == pl.String else bins


def _years(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String, strict=False)
    spelled = text.str.extract(r"\b([12][0-9]{3})\b").cast(pl.Float64)
    return _to_date(_counted(text)).dt.year().cast(pl.Float64).fill_null(spelled)


def _counted(text: pl.Series) -> pl.Series:
    """Seconds, for the cells that are a date's digits, a spreadsheet's day or an epoch time. Each is read by itself."""
    number = pl.lit(text.cast(pl.Float64, strict=False))
    digits = pl.lit(text.str.extract("^([0-9]{8})$").str.to_date("%Y%m%d", strict=False)).dt.epoch("s")
    days = pl.when(number.is_between(1e4, 1e5)).then((number - dates.SPREADSHEET_1970) * 86_400)
    epochs = (pl.when((number / scale).is_between(1e8, 1e10)).then(number / scale) for scale in (1, 1e3, 1e6, 1e9))
    return pl.select(pl.coalesce(days, digits, *epochs)).to_series()


def _to_date(seconds: pl.Series) -> pl.Series:
    return (seconds * 1000).cast(pl.Datetime("ms")).dt.date()


def _binned(kind: str, name: str, numbers: pl.Series) -> Rule:
    """Bins of about equal size. They depend on the values' order alone, so cents and euros give the same ones."""
    values = np.sort(numbers.filter(numbers.is_finite()).to_numpy())
    if not len(values):
        return left_out("no numbers")
    levels = np.unique(values)
    bins = int(np.clip(np.sqrt(len(values)), 2, _MAX_BINS))
    starts = np.arange(len(levels))
    if len(levels) > bins:
        cuts = np.searchsorted(levels, values[np.arange(bins) * len(values) // bins])
        # A value that fills a bin by itself, such as a price of 0, must not swallow its neighbours.
        starts = np.unique([*cuts, *(cut + 1 for cut, later in pairwise(cuts) if cut == later)])
        starts = starts[starts < len(levels)]
    lows, highs = levels[starts], levels[np.append(starts[1:], len(levels)) - 1]
    labels = [
        _spell(low) if low == high else f"{_spell(low)} to {_spell(high)}"
        for low, high in zip(lows, highs, strict=True)
    ]
    if len(labels) > 1 and lows[0] < highs[0]:
        labels[0] = f"up to {_spell(highs[0])}"
    if len(labels) > 1 and lows[-1] < highs[-1]:
        labels[-1] = f"{_spell(lows[-1])} or more"
    edges = (highs[:-1] / 2 + lows[1:] / 2).tolist()
    return Rule(kind, name, edges=edges, labels=labels)


def _spell(value: float) -> str:
    return f"{value:.0f}" if abs(value) < 1e15 and value == round(value) else f"{value:.6g}"
