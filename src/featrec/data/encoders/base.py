"""What every kind of column shares: the view of a column, the fitted rule, and the encoder's interface."""

import dataclasses
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from featrec.data.ids import id_texts
from featrec.data.io import names
from featrec.data.io.numbers import parse_numbers
from featrec.data.io.table import Table

_NOTHING = (
    r"(?i)^(|n/a|nan|-?inf|none|null|unknown|undefined|not available|\\N|#N/A|#[A-Z/0]+[!?]|-+|\?|\[\]|\{\}"
    r"|\(no .* listed\)|\((not set|none)\)|character\(0\))$"
)
_TUPLE = r"""^c?\((["'].*["']),?\)$"""
_BRACKETED = rf"^(\[.*\]|\{{.*\}})$|{_TUPLE}"
_SETTINGS = r"^\w+=[^,]*,\w+="  # As in color=red,material=wool|silk.
_HELD = "\x1f"  # Stands in for a separator behind a backslash.


@dataclasses.dataclass(frozen=True)
class Rule:
    """What a fit learned of one column. It is saved with the model, and applied to new items."""

    kind: str
    field: str = ""
    separator: str = "|"
    """Between the values in a cell. Even a category is split at a bar: a new item may be the first to have two."""
    edges: list[float] = dataclasses.field(default_factory=list)
    labels: list[str] = dataclasses.field(default_factory=list)
    """A number between edges[n - 1] and edges[n] is in the bin labels[n]."""
    stop_words: list[str] = dataclasses.field(default_factory=list)
    reason: str = ""
    """Why the column is left out."""
    decimal: Literal[".", ","] = "."
    """The decimal mark that the fit's numbers had, by which later ones are read."""
    size: int = 0
    """How many numbers a vector has."""
    learned: bool = True
    """Whether it gives features. If not, only its real values are kept, for filters."""

    def numbers(self, table: Table, column: str) -> pl.Series:
        """Each cell is read by itself, so that what it means never depends on the rows that it comes with."""
        file = dataclasses.replace(table.file, decimal=table.file.decimal or self.decimal)
        numbers = parse_numbers(dataclasses.replace(table, file=file), column)
        return numbers.replace([0, -1], None) if "year" in names.name_words(self.field) else numbers  # For "unknown".

    def bins(self, numbers: pl.Series) -> pl.Series:
        labels = pl.Series(self.labels).gather(np.searchsorted(self.edges, numbers.to_numpy()))
        return where(numbers.is_finite(), labels)


class SourceColumn:
    """One column of a catalogue, and what several encoders ask of it."""

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name, self.cells = table, name, table.frame[name]
        self.field, self.words = names.field_name(name), names.name_words(name)
        self.is_list = self.cells.dtype.is_nested()

    @cached_property
    def texts(self) -> pl.Series:
        """The cells that say something, or the values in them if they are real lists."""
        cells = self.cells.explode() if self.is_list else self.cells
        return filled(id_texts(cells).to_frame("value"))["value"]

    @cached_property
    def separator(self) -> str | None:
        """The mark between values, if the cells look like lists."""
        separator = None if self.is_list else self.commonest_mark(0.02)
        if separator == "," and self.share("^[^,\\[{]+, [^,]+$") > 0.9 and not self.field.endswith("s"):
            return None  # "Austen, Jane" and "Paris, France" are one value.
        return separator

    @cached_property
    def pieces(self) -> pl.Series:
        """The single values."""
        if self.is_list:
            return self.texts
        if self.separator is None and not self.share(r"[|\[{]"):
            return self.texts
        return split(self.texts, self.separator or "|").explode().drop_nulls().str.strip_chars()

    def commonest_mark(self, least: float) -> str | None:
        if self.share(f"{_BRACKETED}|{_SETTINGS}") > 0.5:
            return ","
        bare = self.texts.str.replace_all(r"\\[|;,]|[0-9],[0-9]{3} ", "")  # Escaped, or as in 1,000 pieces.
        shares = {mark: int(bare.str.contains(mark, literal=True).sum()) / max(len(bare), 1) for mark in "|;,"}
        return next((mark for mark, part in shares.items() if part > least and part >= max(shares.values()) / 4), None)

    def share(self, pattern: str) -> float:
        return int(self.texts.str.contains(pattern).sum()) / max(len(self.texts), 1)

    def is_unique(self, values: pl.Series) -> bool:
        """In a handful of rows every value may differ by chance, and in lists a few that recur are worth having."""
        share = 0.9 if len(values) <= len(self.cells) else 0.99
        return self.cells.count() >= 20 and len(values) >= 20 and values.n_unique() > share * len(values)


class Encoder:
    """One kind of column."""

    kind: ClassVar[str]
    can_be_stated: ClassVar[bool] = False

    def suits(self, column: SourceColumn) -> bool:
        """Whether the column is of this kind, given that it is of no earlier one."""
        return False

    def fit(self, column: SourceColumn) -> Rule:
        return Rule(self.kind, column.field)

    def describe(self, rule: Rule) -> str:
        return self.kind

    def labels(self, rule: Rule, column: SourceColumn) -> pl.Series:
        """For each row, what follows `field=` in its features: text, a list of it, or null."""
        raise NotImplementedError

    def encode(self, rule: Rule, column: SourceColumn) -> pl.DataFrame:
        """row, feature, weight."""
        found = self.labels(rule, column).to_frame("value").with_row_index("row")
        found = filled(found.explode("value") if found["value"].dtype == pl.List else found)
        return found.select("row", feature=rule.field + "=" + pl.col("value"), weight=pl.lit(1, pl.Float32))

    def values(self, rule: Rule, column: SourceColumn, day_first: bool | None) -> pl.Series | None:
        """Each row's real value or null, for filters to compare, if this kind has such."""
        return None


def left_out(reason: str) -> Rule:
    return Rule("ignore", reason=reason)


def where(condition: pl.Series, values: pl.Series) -> pl.Series:
    """Null elsewhere."""
    return pl.select(pl.when(condition).then(values)).to_series()


def is_blank(cells: pl.Series) -> pl.Series:
    """Whether each cell says nothing, as "N/A" does."""
    if cells.dtype.is_nested():
        return cells.is_null() | (cells.list.len() == 0) if cells.dtype == pl.List else cells.is_null()
    return cells.cast(pl.String).str.contains(_NOTHING).fill_null(True)


def filled(found: pl.DataFrame) -> pl.DataFrame:
    """The rows whose value says something."""
    value = pl.col("value").str.replace_all(r"\s+", " ").str.strip_chars()
    return found.with_columns(value).filter(~pl.col("value").str.contains(_NOTHING))


def split(cells: pl.Series, separator: str) -> pl.Series:
    r"""Each cell as a list of text. A list may be a real one, or written as in JSON, Python or R. `\,` is a comma."""
    if cells.dtype in (pl.List, pl.Array):
        return cells.cast(pl.List(pl.String))
    texts = id_texts(cells)
    text = pl.lit(texts)
    inside = text.str.replace(_TUPLE, "${1}")
    quoted = inside.str.extract_all(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\[\]{},\s"'][^\[\]{},]*""")
    unquoted = quoted.list.eval(pl.element().str.replace(r"""^"(.*)"$|^'(.*)'$""", "${1}${2}"))
    plain = text.str.replace_all("\\" + separator, _HELD, literal=True)
    plain = plain.str.replace_all("|", separator, literal=True).str.split(separator)
    bracketed = texts.str.contains(_BRACKETED)
    lists = pl.when(bracketed).then(unquoted).otherwise(plain) if bracketed.any() else plain
    if texts.str.contains("\\", literal=True).any():
        lists = lists.list.eval(pl.element().str.replace_all(_HELD, separator).str.replace_all(r"""\\([,;"'])""", "$1"))
    return pl.select(lists).to_series()
