"""Numbers as people write them: 4,5 or 1 234.50 or €12."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from featrec.data.io.table import Table, quoted
from featrec.errors import InputError

CURRENCY = r"(?:(?:US|[ACR])?\$|[€£¥₹₩₽₺]|USD|EUR|GBP|JPY|CNY|INR|CAD|AUD|NZD|CHF|SEK|NOK|DKK|PLN|CZK|BRL|MXN|kr|zł|Kč)"
_DECORATION = rf"^{CURRENCY}\s*|\s*(?:{CURRENCY}|%)$|[\s'\u{{2019}}]"
_PRICE_RANGE = r"^([$€£¥₹][0-9.,]+) ?[-\u{2013}] ?[$€£¥₹][0-9.,]+$"
_STYLES = {
    ".": r"^[+-]?([1-9][0-9]{0,2}(,[0-9]{3})+|[0-9]*)(\.[0-9]*)?([eE][+-]?[0-9]+)?$",
    ",": r"^[+-]?([1-9][0-9]{0,2}(\.[0-9]{3})+|[0-9]*)(,[0-9]*)?([eE][+-]?[0-9]+)?$",
}
_AMBIGUOUS = "could have a decimal mark or a thousands separator; set the option decimal to '.' or ','"


def parse_numbers(table: Table, column: str) -> pl.Series:
    """The column as Float64, null where a cell is blank or no number. One decimal mark holds for the whole column."""
    cells = table.frame[column]
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    if cells.dtype != pl.String:
        return _nulls(cells)
    decimal = table.file.decimal
    # Files have semicolons where the comma is the decimal mark, and there 1.234 may well be a thousand and more.
    doubt = decimal is None and table.form.startswith("semicolon")
    plain = cells.cast(pl.Float64, strict=False)
    if decimal != "," and not doubt and plain.null_count() == cells.null_count():
        return plain

    spellings = cells.drop_nulls().unique()
    point, comma = (_read(spellings, mark) for mark in ".,")
    if decimal is None and point.count() == comma.count() and (differ := point != comma).any():
        table.refuse(column, cells.is_in(spellings.filter(differ).implode()), _AMBIGUOUS)
    values = comma if decimal == "," or (decimal is None and comma.count() > point.count()) else point
    return cells.replace_strict(spellings, values, default=None, return_dtype=pl.Float64)


def survey_numbers(table: Table, column: str) -> pl.Series:
    """The numbers in a column that may not be wanted at all: it never raises, and gives up early on text."""
    cells = table.frame[column]
    with suppress(InputError):
        if parse_numbers(replace(table, frame=cells.drop_nulls().head(100).to_frame()), column).count():
            return parse_numbers(table, column)
    return _nulls(cells)


def _nulls(cells: pl.Series) -> pl.Series:
    return pl.Series(cells.name, dtype=pl.Float64).extend_constant(None, len(cells))


def read_numbers(table: Table, column: str, advice: str = "") -> pl.Series:
    """As `parse_numbers`, but every cell must be blank or a finite number. A column of Float32 stays as it is."""
    cells = table.frame[column]
    values = cells if cells.dtype == pl.Float32 else parse_numbers(table, column)
    finite = values.is_between(-1e30, 1e30)  # Larger numbers would overflow in float32 sums.
    if values.null_count() > cells.null_count() or not finite.all():
        bad = cells.is_not_null() & ~finite.fill_null(False)
        table.refuse(column, bad, "is not a finite number" + advice.format(quoted(cells.filter(bad).first())))
    return values


def _read(spellings: pl.Series, decimal: str) -> pl.Series:
    lowest = spellings.str.normalize("NFKC").str.replace(_PRICE_RANGE, "${1}")
    bare = lowest.str.replace_all(_DECORATION, "").str.replace("\u2212", "-")
    digits = bare.str.replace_all("," if decimal == "." else ".", "", literal=True).str.replace(",", ".")
    return pl.select(
        pl.when(bare.str.contains(_STYLES[decimal])).then(digits.cast(pl.Float64, strict=False))
    ).to_series()
