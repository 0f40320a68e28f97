"""Delimited text. Every cell is read as text, so that `007`, `NA` and `9007199254740993` arrive as they were written."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Collection, Sequence

import polars as pl

from featrec.data import formulas, headers, limits
from featrec.data.table import File, Table, trim
from featrec.errors import InputError

_UNIT = "\x1f"  # Stands in for a separator of several characters, which Polars does not take.
_SEPARATORS = {_UNIT: "::", "\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe"}
_SAMPLE_LINES = 100


def to_utf8(data: bytes, file: File) -> tuple[bytes, str]:
    """The text as UTF-8, and the name of the encoding that it came in."""
    encoding = file.encoding or "utf-8"
    if file.encoding is None and data.isascii():
        return data, encoding
    try:
        if file.encoding is None:
            encoding = _detect_encoding(data, file)
        return data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8), encoding
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{file.path}: cannot be read as {encoding} ({error}); set the option encoding") from error


def _detect_encoding(data: bytes, file: File) -> str:
    from charset_normalizer import from_bytes

    # Left to rank all that it knows, the library takes Western text for Baltic, and UTF-8 with a few bad names for either.
    candidates = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
    matches = from_bytes(data, cp_isolation=candidates, preemptive_behaviour=False, threshold=10)
    found = {encoding for match in matches for encoding in match.could_be_from_charset}
    if not found:
        raise InputError(f"{file.path}: cannot tell its encoding; set the option encoding")
    return codecs.lookup(min(found, key=candidates.index)).name


def read_delimited(data: bytes, encoding: str, file: File, named: Collection[str]) -> Table:
    """Read UTF-8 bytes. `named` holds the column names that the caller mentioned."""
    name = str(file.path)
    if b"\0" in data[:4096]:
        raise InputError(f"{name} is not a table that featrec reads; if it is UTF-16 text, set the option encoding")
    if b"\r" in data[:65536] and b"\n" not in data[:65536]:
        data = data.replace(b"\r", b"\n")
    lines = [line[:65536].strip("\r") for line in data[: 1 << 21].decode(errors="ignore").split("\n", 10_000)]
    lines = lines[file.skip or 0 :][:_SAMPLE_LINES]
    given = "\t" if file.separator in ("tab", r"\t") else file.separator
    separators = [given or _sniff(line) for line in lines]
    rows = [_split(line, separator) for line, separator in zip(lines, separators, strict=True)]
    if not any(map(any, rows)):
        raise InputError(f"{name} is empty")
    start = headers.locate(rows) if file.skip is None else next(n for n, row in enumerate(rows) if any(row))
    separator, skip = separators[start], (file.skip or 0) + start
    rows = [_split(line, separator) for line in lines[start:] if line]
    header = headers.is_header(rows, named, name) if file.header is None else file.header
    names = column_names(rows[0] if header else [""] * max(map(len, rows)), name)

    form = f"{_SEPARATORS.get(separator, repr(separator))}-separated, {encoding}"
    if len(separator.encode()) > 1:
        data, separator = data.replace(separator.encode(), _UNIT.encode()), _UNIT
    first = skip + header + 1
    quote = _quote(data, separator) if file.quote is None else file.quote
    frame = _parse(data, names, separator, quote, first, name)
    if not data.isascii() or any(mark in data for mark in {b" ", b'"', b"\t"} - {separator.encode()}):
        frame = frame.with_columns(trim(pl.all()))
    if b"'" in data:
        frame = frame.with_columns(formulas.unescape(pl.nth(n)).alias(column) for n, column in enumerate(names))
    table = Table(frame, name, form + describe_top(skip, header), first, "line", header, file=file)
    return without_repeated_header(table) if header else table


def describe_top(skip: int, header: bool) -> str:
    return (f", from line {skip + 1}" if skip else "") + ("" if header else ", no header")


def column_names(cells: Sequence[str], source: str) -> list[str]:
    """A column with no name is called by its number."""
    if len(cells) > limits.COLUMNS:
        raise InputError(f"{source} has {len(cells):,} columns, more than the limit of {limits.COLUMNS:,}")
    names = [cell or str(number) for number, cell in enumerate(cells, 1)]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{source} has two columns called {twice!r}; rename one")
    return names


def without_repeated_header(table: Table) -> Table:
    """Exports that were joined end to end repeat their header."""
    frame = table.frame
    repeats = frame.to_series(0).eq_missing(frame.columns[0])
    if frame.width < 2 or not repeats.any():
        return table
    return table.keep(~(repeats & frame.to_series(1).eq_missing(frame.columns[1])))


def _sniff(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # Quoted text says nothing about the separator, and misleads the sniffer.
    bare = re.sub(r'"[^"]*"|["\']', "x", line[:2000]).replace("::", _UNIT)
    try:
        return sniffer.sniff(bare, "".join(_SEPARATORS)).delimiter.replace(_UNIT, "::")
    except csv.Error:  # One column.
        return ","


def _split(line: str, separator: str) -> list[str]:
    cells = next(
        csv.reader([line.replace(separator, _UNIT).replace("\r", " ")], delimiter=_UNIT, skipinitialspace=True)
    )
    return [cell.replace(_UNIT, separator).strip() for cell in cells] or [""]


def _quote(data: bytes, separator: str) -> str:
    """Quotes are ordinary text where they break CSV's rules and protect nothing, as in `"Weird Al" Yankovic`."""
    if b'"' not in data:
        return ""
    end = rf"\x{ord(separator):02x}\n"
    text = pl.Series([data]).cast(pl.String).str
    cell = rf'(?:"(?:[^"]|"")*"\r?|[^"{end}]*)'
    if text.contains(rf"\A{cell}(?:[{end}]{cell})*\z").item():
        return '"'
    return "" if separator in ("\t", _UNIT) or not text.contains(rf'(?:\A|[{end}]) *"').item() else '"'


def _parse(data: bytes, names: list[str], separator: str, quote: str, first: int, source: str) -> pl.DataFrame:
    if len(quote) > 1:
        raise InputError(f"{source}: the option quote takes one character, or none")
    try:
        return pl.read_csv(
            data,
            has_header=False,
            skip_lines=first - 1,
            separator=separator,
            quote_char=quote or None,
            schema=dict.fromkeys(names, pl.String),
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{source}{_fault(data, len(names), separator, quote, first)}") from error


def _fault(data: bytes, width: int, separator: str, quote: str, first: int) -> str:
    """Polars does not say which line it could not read, so go over them again."""
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="\n")
    for _ in range(first - 1):
        lines.readline()
    quoting = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, quotechar=quote or None, quoting=quoting, strict=True)
    line = first
    try:
        for row in reader:
            if len(row) > width:
                return (
                    f", line {line}: {len(row)} cells for {width} columns; quote the cell, or set the option separator"
                )
            line = first + reader.line_num
    except csv.Error:
        return f", line {line}: a quote is not closed where its cell ends; double the quotes inside a quoted cell"
    return (
        ": a cell has a quote in it but none around it; quote that cell and double its quotes, or set the option quote"
    )
