"""Delimited text. No type is guessed, so `007`, `NA` and `9007199254740993` arrive as they were written."""

import codecs
import csv
import io
import re

import numpy as np
import polars as pl
lazy from charset_normalizer import from_bytes

from featrec.core.printing import count
from featrec.data.io import formulas
from featrec.data.io.table import Dialect, File, Table, trim
from featrec.errors import InputError

UNIT = "\x1f"  # Stands in for a separator of several characters, which Polars does not take.
SEPARATORS = {UNIT: "::", "\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe"}


def to_utf8(data: bytes, file: File) -> tuple[bytes, str]:
    """The text as UTF-8 with line feeds, and the name of the encoding that it came in."""
    encoding = file.encoding or ("utf-8" if data.isascii() or _is_utf8(data) else _detect_encoding(data, file))
    try:
        data = data if file.encoding is None and encoding == "utf-8" else data.decode(encoding).encode()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{file.path}: cannot be read as {encoding} ({error}); set the option encoding") from error
    if b"\r" in data[:65536] and b"\n" not in data[:65536]:  # As Excel for Mac ends its lines.
        data = data.replace(b"\r", b"\n")
    return data.removeprefix(codecs.BOM_UTF8), encoding


def _is_utf8(data: bytes) -> bool:
    try:
        return bool(data.decode())
    except UnicodeDecodeError:
        return False


def _detect_encoding(data: bytes, file: File) -> str:

    # Among all the encodings that it knows, the library often takes a Western table for Baltic or Czech.
    # Its default threshold suits prose: short cells that repeat an accent or a currency sign look messier than that.
    candidates = ["utf_16", "utf_32", "cp1252"]
    match = from_bytes(data, cp_isolation=candidates, preemptive_behaviour=False, threshold=0.4).best()
    if match is None or (match.encoding != "cp1252" and not match.bom):
        raise InputError(f"{file.path} is not in UTF-8, UTF-16 or Windows-1252; set the option encoding")
    return codecs.lookup(match.encoding).name


def read_delimited(data: bytes, encoding: str, dialect: Dialect, file: File) -> Table:
    """Read UTF-8 bytes."""
    name, separator = str(file.path), dialect.separator
    form = f"{SEPARATORS.get(separator, repr(separator))}-separated, {encoding}"
    if len(separator.encode()) > 1:
        data, separator = data.replace(separator.encode(), UNIT.encode()), UNIT
    data, quote = _quoting(data, separator) if file.quote is None else (data, file.quote)
    frame = _parse(data, dialect, separator, quote, name)
    if not data.isascii() or any(mark in data for mark in {b" ", b'"', b"\t"} - {separator.encode()}):
        frame = frame.with_columns(trim(pl.col(pl.String)))
    if b"'" in data or (b"=" in data and b'="' in data):
        frame = frame.with_columns(formulas.unescape(pl.col(pl.String)))
    table = dialect.table(frame, form, "line", file)
    if frame.width > 2 and frame.to_series(-1).null_count():
        table = _check_short_rows(table, data, separator, quote)
    return table.without_repeated_header().without_underline()


def _quoting(data: bytes, separator: str) -> tuple[bytes, str]:
    r"""The text and its quote character. Database dumps write `\"` for CSV's `""`.

    Quotes are ordinary text where they break CSV's rules and protect nothing, as in `"Weird Al" Yankovic`.
    """
    if b'"' not in data:
        return data, ""
    if _is_well_quoted(data, separator):
        return data, '"'
    end = rf"\x{ord(separator):02x}\n"
    if b'\\"' in data:  # Some writers leave a backslash at the end of a cell unescaped.
        for escape in (rb'\\([\\"])', rf'\\([\\"])(?![{end}\r])'.encode()):
            doubled = re.sub(escape, lambda found: b'""' if found[1] == b'"' else found[0], data)
            if _is_well_quoted(doubled, separator):
                return doubled, '"'
    opens_a_cell = pl.Series([data]).cast(pl.String).str.contains(rf'(?:\A|[{end}]) *"').item()
    return data, '"' if opens_a_cell and separator not in ("\t", UNIT) else ""


def _is_well_quoted(data: bytes, separator: str) -> bool:
    """Whether quotes open and close in turn, each at the edge of a cell or beside its double."""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    edge = np.zeros(256, np.bool_)
    edge[list(f'{separator}\n\r"'.encode())] = True
    # At either end of the text, a quote is clipped to being its own neighbour.
    before, after = text.take(quotes[::2] - 1, mode="clip"), text.take(quotes[1::2] + 1, mode="clip")
    return len(quotes) % 2 == 0 and bool(edge[before].all() and edge[after].all())


def _check_short_rows(table: Table, data: bytes, separator: str, quote: str) -> Table:
    """Some writers leave out blanks at the end of a row. But short lines that add up to one row are a broken row."""
    width, height = table.frame.width, len(table.frame)
    text = np.frombuffer(data, np.uint8)
    between = text == ord(separator)
    texts = (
        cells.filter(cells.str.contains(separator, literal=True)) for cells in table.frame.select(pl.col(pl.String))
    )
    quoted = sum(int(cells.str.count_matches(separator, literal=True).sum()) for cells in texts) if quote else 0
    if np.count_nonzero(between) - quoted == (height + table.first - 1) * (width - 1):
        return table
    marks, ends = np.flatnonzero(between), np.append(np.flatnonzero(text == 10), len(text))
    above = ends[table.first - 2] if table.first > 1 else -1
    if quote:
        quotes = np.flatnonzero(text == ord(quote))
        quotes = quotes[quotes > above]
        marks, ends = (places[np.searchsorted(quotes, places) % 2 == 0] for places in (marks, ends))
    cells = np.diff(np.searchsorted(marks, np.append(above, ends[ends > above])))[:height] + 1
    if len(cells) != height or cells.min() >= width:
        return table
    filled = table.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    rows = np.flatnonzero(filled)
    short = np.flatnonzero(cells[rows] < width)
    runs = [rows[run] for run in np.split(short, np.flatnonzero(np.diff(short) > 1) + 1)] if len(short) < 1000 else []
    broken = [run for run in runs if len(run) > 1 and width <= cells[run].sum() - len(run) + 1 <= width + 1]
    if 2 * len(broken) > len(runs) and (width > 4 or 4 * len(short) <= len(rows)):
        counts = " and ".join(map(str, cells[broken[0]]))
        first, last = table.position(int(broken[0][0])), table.position(int(broken[0][-1]))
        raise InputError(
            f"{table.name}, lines {first} to {last}: {counts} cells for {width} columns, as if one row were broken; "
            "join the lines, or end each with its blank cells"
        )
    if 0 < 4 * len(short) <= len(rows):
        line = table.position(int(rows[short[0]]))
        return table.noting(f"{count(len(short), 'short line')}, such as line {line}: the missing cells are blank")
    return table


def _parse(data: bytes, dialect: Dialect, separator: str, quote: str, source: str) -> pl.DataFrame:
    """Columns of digits become integers, if that loses nothing: far less to hold and to hash."""
    names, whole, first = dialect.names, dialect.digits, dialect.first
    text = pl.scan_csv(
        data,
        has_header=False,
        skip_lines=first - 1,
        separator=separator,
        quote_char=quote or None,
        schema={str(n): pl.String for n in range(len(names))},
        missing_columns="insert",
    )
    try:
        frame = text.with_columns(_whole_number(pl.nth(n)) for n in whole).collect(engine="streaming")
        if spoiled := [n for n in whole if frame.to_series(n).min() == -1]:
            frame = frame.with_columns(text.select(pl.nth(spoiled)).collect())
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{source}{_fault(data, len(names), separator, quote, first)}") from error
    frame.columns = names
    return frame


def _whole_number(text: pl.Expr) -> pl.Expr:
    """-1 for text that a number would not spell back: signs, spaces and leading zeros all sort before "1"."""
    number = pl.when((text >= "1") | (text == "0")).then(text.cast(pl.Int64, strict=False))
    return pl.when(text.is_not_null()).then(number.fill_null(-1))


def _fault(data: bytes, width: int, separator: str, quote: str, first: int) -> str:
    """Polars does not say which line it could not read, so go over them again."""
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="\n")
    for _ in range(first - 1):
        lines.readline()
    reader = csv.reader(lines, delimiter=separator, quotechar=quote or None, strict=True)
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
