"""Where results go: the file named by -o, a readable table on a terminal, or CSV in a pipe."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

lazy import polars as pl
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from featrec.core.printing import printable
from featrec.errors import InputError
lazy from featrec.data import write_table

_ROWS_DRAWN_AT_ONCE = 500


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Refuse, before the work starts, a path that cannot be written or that would replace an input."""
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    if path.exists() and not path.is_file():
        return  # A device or a pipe, such as /dev/stdout.
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: the folder {path.parent} is read-only")
    sources = [source for source in inputs if source and os.access(source, os.F_OK)]
    if path.exists() and any(map(path.samefile, sources)):
        raise InputError(f"cannot write {path}: it is also an input; choose another name")


def is_read_on_screen(path: Path | None) -> bool:
    return path is None and sys.stdout.isatty()


def emit(tables: pl.DataFrame | Iterable[pl.DataFrame], path: Path | None = None) -> None:
    """Write a command's result. Several tables are parts of one, and are written as they come."""
    if is_read_on_screen(path):
        for table in [tables] if isinstance(tables, pl.DataFrame) else tables:
            # Rich measures every row before it draws the first.
            for start in range(0, max(table.height, 1), _ROWS_DRAWN_AT_ONCE):
                show(table.slice(start, _ROWS_DRAWN_AT_ONCE))
    else:
        write_table(tables, path or sys.stdout.buffer)


def show(table: pl.DataFrame) -> None:
    """Draw a table on standard output. Its cells are never read as markup."""
    drawing = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, dtype in table.schema.items():
        drawing.add_column(Text(printable(name)), justify="right" if dtype.is_numeric() else "left", overflow="fold")
    for row in table.iter_rows():
        drawing.add_row(*(Text(_cell(value)) for value in row))
    Console().print(drawing)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return f"{value:z.4f}" if isinstance(value, float) else printable(str(value))
