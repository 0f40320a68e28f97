"""A table as it was read, with enough about its origin to say where a bad cell is."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

import polars as pl

from featrec.core.printing import count
from featrec.data.io import limits
from featrec.data.io.names import literal
from featrec.errors import InputError

Columns = Mapping[str, str | Sequence[str] | None]
"""A role, and the column or columns that have it. None says that no column does."""


@dataclass(frozen=True)
class File:
    """A path, with whatever about the file should not be left to detection."""

    path: str | os.PathLike[str]
    _: KW_ONLY
    separator: str | None = None
    encoding: str | None = None
    quote: str | None = None
    """The quote character, or "" if quotes are ordinary text."""
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    skip: int | None = None
    """Lines above the table."""
    sheet: str | None = None
    columns: Columns | None = None

    def __post_init__(self) -> None:
        for option, wanted, valid in (
            ("decimal", "'.' or ','", self.decimal in (None, ".", ",")),
            ("quote", "one ASCII character, or none", len((self.quote or "").encode()) <= 1),
            ("skip", "a number of lines", self.skip is None or (isinstance(self.skip, int) and self.skip >= 0)),
        ):
            if not valid:
                raise InputError(f"{self.path}: the option {option} takes {wanted}, not {getattr(self, option)!r}")


@dataclass(frozen=True)
class Table:
    """Text cells are trimmed, and blank ones are null."""

    frame: pl.DataFrame
    name: str
    form: str = "table"
    """How it was read, for the report."""
    first: int = 1
    unit: Literal["line", "row", "entry"] = "row"
    """Positions in messages count these, from `first`."""
    header: bool = True
    """Without one, the columns are called 1, 2, 3..."""
    kept: pl.Series | None = None
    """Each row's position before empty rows were dropped."""
    file: File = field(default=File(""))
    dtypes: Mapping[str, pl.DataType] = field(default_factory=dict)
    """The types in a caller's frame."""
    notes: tuple[str, ...] = ()
    """For the report: what was left out or taken for granted."""

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.name}: {problem}")

    def position(self, row: int) -> int:
        position = self.first + int(row if self.kept is None else self.kept[row])
        if self.unit == "line":  # A quoted cell may span lines.
            above = self.frame.head(row).select(pl.col(pl.String))
            position += sum(int(text.str.count_matches("\n").sum()) for text in above)
        return position

    def error(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.unit} {self.position(row)}, column {column!r}: {problem}")

    def sample(self, column: str) -> str:
        """A column as it appears in a message: its name and its first values."""
        values = self.frame[column].head(1000).drop_nulls()
        shown = values.head(1) if values.dtype.is_nested() else values.unique(maintain_order=True).head(2)
        return f"{column[:40]!r} ({', '.join(quoted(value, 24) for value in shown) or 'blank'})"

    def refuse(self, column: str, bad: pl.Series, problem: str) -> None:
        """Raise for the first marked row, if there is one, quoting its cell before the problem."""
        if bad.any():
            row = bad.arg_true()[0]
            value = self.frame[column][row]
            raise self.error(row, column, f"{'a blank' if value is None else quoted(value)} {problem}")

    def ids(self, column: str) -> pl.Series:
        """A column of ids or names in its own type, checked."""
        values = self.frame[column]
        if values.null_count():
            self.refuse(column, values.is_null(), "cannot be an id; fill it in or remove the row")
        if values.dtype.is_nested():
            raise self.error(0, column, f"ids must be text or numbers, not {values.dtype}")
        if values.dtype.is_float():
            inexact = ~(values.abs() < (2**24 if values.dtype == pl.Float32 else 2**53))
            self.refuse(column, inexact, "is a float that may have lost digits; give the ids as text or integers")
        self.limit(column, limits.NAME_BYTES)
        return values

    def limit(self, column: str, size: int) -> None:
        values = self.frame[column]
        if values.dtype == pl.String:
            self.refuse(column, values.str.len_bytes() > size, f"is longer than the limit of {size:,} bytes")

    def keep(self, rows: pl.Series) -> Table:
        kept = rows.arg_true() if self.kept is None else self.kept.filter(rows)
        return replace(self, frame=self.frame.filter(rows), kept=kept)

    def take(self, rows: pl.Series) -> Table:
        """The rows with these numbers, which may repeat."""
        return replace(self, frame=self.frame[rows], kept=rows if self.kept is None else self.kept.gather(rows))

    def one_a_row(self, column: str) -> Table:
        """A column of lists as rows, along with the lists that came from the same objects, such as quantities."""
        cells, parent = self.frame[column], column.rpartition(".")[0]
        if cells.dtype != pl.List:
            return self
        sizes = cells.list.len().fill_null(0)
        siblings = (c for c in self.frame if c.dtype == pl.List and parent and c.name.startswith(f"{parent}."))
        return self.exploded([c for c in siblings if c.list.len().fill_null(0).equals(sizes)] or [cells])

    def exploded(self, lists: Sequence[pl.Series]) -> Table:
        """A row for each place in these columns of lists, which are in step. An empty list leaves a blank."""
        rows = pl.DataFrame(lists).with_row_index("").explode([cells.name for cells in lists], empty_as_null=True)
        rows = rows.with_columns(trim(pl.col(pl.String)))
        blanked = self.with_columns(*(pl.repeat(None, len(self.frame), eager=True).alias(c.name) for c in lists))
        return blanked.take(rows[""]).with_columns(*rows.drop(""))

    def with_columns(self, *columns: pl.Series) -> Table:
        """Each in the place of its namesake, or last. Polars' own method would plan a query, which one event feels."""
        if not columns:
            return self
        frame = self.frame.clone()
        for column in columns:
            if column.name in frame:
                frame.replace_column(frame.get_column_index(column.name), column)
            else:
                frame.insert_column(frame.width, column)
        return replace(self, frame=frame)

    def noting(self, note: str) -> Table:
        return replace(self, notes=(*self.notes, note))

    def leave_out(self, rows: pl.Series, reason: str) -> Table:
        """Without the marked rows, which the report counts."""
        number = int(rows.sum())
        return self.keep(~rows).noting(f"{count(number, 'row')} left out: {reason}") if number else self

    def without_repeated_header(self) -> Table:
        """Exports that were joined end to end repeat their header, in every column that has a name."""
        named = [cells for cells in self.frame if not cells.name.isdigit()]
        if len(named) < 2 or any(cells.dtype != pl.String for cells in named) or not (named[1] == named[1].name).any():
            return self
        same = (cells.str.strip_prefix("\ufeff").eq_missing(cells.name.strip()) for cells in named)
        return self.leave_out(pl.select(pl.all_horizontal(same)).to_series(), "the header again")

    def without_underline(self) -> Table:
        """Database clients draw a line under the header."""
        top = self.frame.head(1).rows()
        if not (self.header and top and all(isinstance(cell, str) and set(cell) == {"-"} for cell in top[0])):
            return self
        return self.leave_out(pl.int_range(len(self.frame), eager=True) == 0, "a line under the header")

    def without_empty_rows(self) -> Table:
        if not self.frame.width or not all(column.null_count() for column in self.frame):
            return self
        return self.keep(self.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())


@dataclass(frozen=True)
class Dialect:
    """Where the table is in a text or a sheet, and how its cells are set apart."""

    names: list[str]
    skip: int
    header: bool
    separator: str = ""
    digits: Sequence[int] = ()
    """The columns whose first cells are all digits."""

    @classmethod
    def of(cls, row: Sequence[str], skip: int, header: bool, source: str) -> Dialect:
        """From its first row. A column with no name is called by its number."""
        limits.check_width(len(row), source)
        names = [literal(cell) if header and cell else str(number) for number, cell in enumerate(row, 1)]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(f"{source} has two columns called {twice!r}; rename one")
        return cls(names, skip, header)

    @property
    def first(self) -> int:
        return self.skip + self.header + 1

    def table(self, body: pl.DataFrame, form: str, unit: Literal["line", "row"], file: File) -> Table:
        form += (f", from line {self.skip + 1}" if self.skip else "") + ("" if self.header else ", no header")
        notes = (f"{count(self.skip, unit)} above the table skipped",) if self.skip and file.skip is None else ()
        return Table(body, str(file.path), form, self.first, unit, self.header, file=file, notes=notes)


def trim(text: pl.Expr) -> pl.Expr:
    trimmed = text.str.strip_chars()
    return pl.when(trimmed != "").then(trimmed).name.keep()


def quoted(value: object, most: int = 40) -> str:
    """A cell as it appears in a message: short, and with control characters spelled out."""
    text = str(value.head(20).to_list() if isinstance(value, pl.Series) else value)
    return repr(text if len(text) <= most else text[:most] + "...")
