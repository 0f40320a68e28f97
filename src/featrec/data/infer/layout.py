"""Where a table is in a text or a workbook, and whether its first row names the columns."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

import polars as pl

from featrec.data.infer.headers import KEYS, KNOWN, SURE
from featrec.data.io.delimited import SEPARATORS, UNIT
from featrec.data.io.names import plain
from featrec.data.io.table import Dialect, File
from featrec.errors import InputError

Cells = Sequence[Sequence[str]]

_SAMPLE = 100
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*")


def of_text(data: bytes, file: File, named: Collection[str]) -> Dialect:
    """`named` holds the plain names of the columns that the caller mentioned."""
    name = str(file.path)
    if b"\0" in data[:4096]:
        raise InputError(f"{name} is not a table that featrec reads; if it is UTF-16 text, set the option encoding")
    top = (line[:100_000].decode(errors="ignore") for line in io.BytesIO(data))
    lines = [line.strip("\r\n") for line in islice(top, file.skip or 0, (file.skip or 0) + _SAMPLE)]
    given = "\t" if file.separator in ("tab", r"\t") else file.separator
    separators = [given or _separator(line) for line in lines]
    rows = [_split(line, separator) for line, separator in zip(lines, separators, strict=True)]
    if not any(map(any, rows)):
        raise InputError(f"{name} is empty")
    start = _locate(rows) if file.skip is None else next(n for n, row in enumerate(rows) if any(row))
    separator = separators[start]
    rows = [_split(line, separator) for line in lines]
    start, header = _top(rows, start, file, named)
    rows = [row for row in rows[start:] if row != [""]]
    width = max(len(row) for row in rows if not header or not any(row[len(rows[0]) :]))  # Rows may end in a separator.
    dialect = Dialect.of([*rows[0], *[""] * width][:width], (file.skip or 0) + start, header, name)
    body = [row for row in rows[header:] if any(row)]
    digits = [n for n in range(width) if all("".join(row[n : n + 1]).isdigit() for row in body)]
    return replace(dialect, separator=separator, digits=digits)


def choose_sheet(sheets: Mapping[str, pl.DataFrame], name: str) -> tuple[str, pl.DataFrame]:
    """Notes and charts may stand beside the one sheet that has ids."""
    with_ids = [sheet for sheet, cells in sheets.items() if any(map(_has_ids, cells.head(30).fill_null("").rows()))]
    choices = with_ids or list(sheets)
    if len(choices) != 1:
        problem = f"has the sheets {choices}; name one with the option sheet" if choices else "is empty"
        raise InputError(f"{name} {problem}")
    return choices[0], sheets[choices[0]]


def of_sheet(cells: pl.DataFrame, file: File, named: Collection[str]) -> Dialect:
    rows = cells.head(_SAMPLE + (file.skip or 0)).fill_null("").rows()
    start, header = _top(rows, _locate(rows) if file.skip is None else min(file.skip, len(rows) - 1), file, named)
    return Dialect.of(rows[start], start, header, str(file.path))


def _top(rows: Cells, start: int, file: File, named: Collection[str]) -> tuple[int, bool]:
    """With no header, the rows just above that begin as the first full one does are data too, however blank."""
    header = file.header
    if header is None:
        header = _is_header([row for row in rows[start:] if any(row)] or rows[start:], named, str(file.path))
    while not header and file.skip is None and start and _shape(rows[start - 1][0]) == _shape(rows[start][0]) != "":
        start -= 1
    return start, header


def _shape(cell: str) -> str:
    return re.sub("[0-9]+", "9", cell)


def _has_ids(row: Sequence[str]) -> bool:
    """Whether some cell is what a column of users or items is usually called."""
    return any(plain(cell) in KEYS for cell in row if len(cell) < 100)


def _locate(rows: Cells) -> int:
    """Where the table starts among a file's first rows: below any title, comments and empty rows."""
    widths = [sum(map(bool, row)) for row in rows]
    comment = [row[0].startswith(("#", "sep=")) for row in rows]
    # A comment is the header only if nothing else is, and `book` only if no row has the like of `user_id`.
    for start in sorted(range(len(rows)), key=lambda n: (comment[n], not _surely_header(rows[n]))):
        if widths[start] >= min(2, max(widths)) and _has_ids(rows[start]):
            # One word such as `news` may as well be a value, in a row below other rows.
            sure = _surely_header(rows[start]) or sum(plain(cell[:100]) in KNOWN for cell in set(rows[start])) > 1
            above = [n for n in range(start) if widths[n] >= min(widths[start], 99 if sure else 2) and not comment[n]]
            if not above or (len(above) <= 5 and (_surely_header(rows[start]) or not widths[start - 1])):
                return start
    filled = [width for width in widths if width]
    least = 2 if filled and sum(width > 1 for width in filled) * 2 >= len(filled) else 1
    return next((start for start, width in enumerate(widths) if width >= least), 0)


def _surely_header(row: Sequence[str]) -> bool:
    return any(plain(cell[:100]) in SURE for cell in row) and not any(map(_NUMBER.fullmatch, row))


def _is_header(rows: Cells, named: Collection[str], source: str) -> bool:
    first = [cell for cell in rows[0] if cell]
    names = {plain(cell) for cell in first if not _NUMBER.fullmatch(cell)}
    if names & {*named, *SURE}:
        return True
    if any(map(_NUMBER.fullmatch, first)):
        return False
    below = [[row[n] for row in rows[1:] if n < len(row) and row[n]] for n in range(len(rows[0]))]
    if any(cell in cells or _is_a_code_like(cell, cells) for cell, cells in zip(rows[0], below, strict=True)):
        return False
    if names & KNOWN or any(cells and all(map(_NUMBER.fullmatch, cells)) for cells in below):
        return True
    if len(first) == 1 or len(rows) == 1 or any(re.search(r"[0-9]", cell) for cell in first):
        return False
    raise InputError(f"{source}: cannot tell whether the first row is a header; set the option header to true or false")


def _is_a_code_like(cell: str, others: Sequence[str]) -> bool:
    """As `N1` is like `N25`, and one hash like another."""
    alike = all(_shape(other) == _shape(cell) or len(other) == len(cell) >= 10 for other in others)
    return alike and bool(others) and re.search("[0-9]", cell) is not None


def _separator(line: str) -> str:
    """Only the candidates outside quotes say anything, and other text misleads the sniffer."""
    outline = re.sub(r'"[^"]*"', "x", line[:2000]).replace("::", UNIT)
    return _sniff(re.sub(f"[^{''.join(SEPARATORS)}]+", "x", outline)).replace(UNIT, "::")


@lru_cache(maxsize=256)
def _sniff(outline: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff(outline, "".join(SEPARATORS)).delimiter
    except csv.Error:  # One column.
        return ","


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.replace(separator, UNIT).replace("\r", " ")], delimiter=UNIT, skipinitialspace=True))
    return [cell.replace(UNIT, separator).strip() for cell in cells] or [""]
