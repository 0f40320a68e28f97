"""Text that looks the same, or stands for the same, in one spelling."""

import html
import json
import re
from html.entities import html5

import polars as pl

from featrec.data.io.table import Table, trim

_UNSEEN = dict.fromkeys("\u00a0\u202f\u2007", " ") | dict.fromkeys("\u200b\u2060\ufeff\u200e\u200f\u202a\u202c", "")
_ODD = rf"[{''.join(_UNSEEN)}\u0300-\u036f\u3099\u309a]"
_FIRST_BYTES = b"\xc2\xe2\xef\xcc\xcd\xe3"
"""Of those characters in UTF-8. A search for one byte costs next to nothing."""
_ESCAPE = (
    r"&(amp;)*#?\w{1,30};|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-cA-CefEF][0-9a-fA-F]{3}"
)


def may_be_odd(data: bytes) -> bool:
    return any(byte in data for byte in _FIRST_BYTES)


def as_typed(table: Table) -> Table:
    """Without what nobody sees or types: odd spaces, marks of direction, and accents apart from their letters."""
    odd = [cells.name for cells in table.frame if cells.dtype == pl.String and cells.str.contains(_ODD).any()]
    return table.with_columns(*table.frame.select(trim(pl.col(odd).str.replace_many(_UNSEEN).str.normalize("NFC"))))


def unescaped(cells: pl.Series) -> pl.Series | None:
    r"""With the characters that `&eacute;` and `\u00e9` stand for, or None if the column has no such escape."""
    is_list = cells.dtype == pl.List(pl.String)
    if not is_list and cells.dtype != pl.String:
        return None
    text = cells.explode() if is_list else cells
    escapes = text.filter(text.str.contains(r"&|\\u")).str.extract_all(_ESCAPE).explode().drop_nulls().unique()
    meanings = {escape: _meaning(escape) for escape in sorted(escapes, key=len, reverse=True)}
    if not meanings:
        return None
    if is_list:
        return cells.list.eval(pl.element().str.replace_many(meanings, leftmost=True))
    return cells.str.replace_many(meanings, leftmost=True)


def _meaning(escape: str) -> str:
    """Some exports escape twice, as in `&amp;amp;`. `html.unescape` alone would find `&reg` in `Rock&reggae;`."""
    if escape.startswith("\\"):
        return str(json.loads(f'"{escape}"'))
    name = re.sub("^&(amp;)*(?=.)", "", escape)
    return html.unescape(f"&{name}") if name.startswith("#") else html5.get(name, f"&{name}")
