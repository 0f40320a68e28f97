"""Excel and OpenDocument workbooks. Every cell is read as text."""

import polars as pl
lazy import fastexcel

from featrec.data.io.table import Dialect, File, Table, trim
from featrec.errors import InputError

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_sheets(data: bytes, file: File) -> dict[str, pl.DataFrame]:
    """The sheets that have content, or only the one that the caller named."""
    try:
        book = fastexcel.read_excel(data)
        names = [file.sheet] if file.sheet else book.sheet_names
        sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names)
        return {sheet.name: sheet.to_polars().with_columns(trim(pl.all())) for sheet in sheets if sheet.height}
    except fastexcel.FastExcelError as error:
        raise InputError(f"cannot read {file.path}: {str(error).splitlines()[0][:200]}") from error


def to_table(sheet: str, cells: pl.DataFrame, dialect: Dialect, file: File) -> Table:
    body = cells.slice(dialect.first - 1)
    body.columns = dialect.names
    return dialect.table(body, f"Excel, sheet {sheet!r}", "row", file).without_repeated_header()
