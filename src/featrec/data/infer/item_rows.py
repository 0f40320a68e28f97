"""Which rows of a catalogue are items, and what variants take from their product's row."""

import math
import re

import polars as pl

from featrec.core.printing import count
from featrec.data.ids import id_texts
from featrec.data.infer.identity import blanked, looks_merged
from featrec.data.infer.roles import Roles
from featrec.data.io.names import plain
from featrec.data.io.numbers import survey_numbers
from featrec.data.io.table import Table, quoted
from featrec.data.options import ReadOptions

_TOTAL = re.compile(r"(grand |sub ?)?totals?:?|sum:?", re.IGNORECASE)


def tidy(roles: Roles, item: str, options: ReadOptions, fitting: bool) -> None:
    """Leave `roles.table` with the items' rows alone, each complete."""
    table = roles.table = roles.table.one_a_row(item)
    if _ends_in_a_total(table, item):
        last = len(table.frame) - 1
        roles.table = table.keep(pl.int_range(last + 1, eager=True) < last).noting(
            "the last row, of totals, is left out"
        )
    _inherit(roles, item, fitting)
    ids, _, marks = blanked(roles, item, "item", options, of_events=False)
    if ids.count() and (fitting or table.file.path):
        roles.table = roles.table.leave_out(ids.is_null(), f"no id in {item!r}{marks}")
    if fitting and (stray := _strays(roles.table, item)) is not None:
        example = quoted(roles.table.frame[item].filter(stray)[0])
        roles.table = roles.table.leave_out(stray, f"{example} is unlike the other ids")
    if fitting and looks_merged(first := roles.table.frame.to_series()):
        roles.table = roles.table.noting(
            f"blanks in {first.name!r} stay blank: if they are merged cells, fill them down"
        )


def _ends_in_a_total(table: Table, item: str) -> bool:
    """A spreadsheet's last row: Total, and then blanks, or numbers of which one is its column's sum."""
    frame = table.frame
    if len(frame) < 3 or frame.width < 2 or not _TOTAL.fullmatch(str(frame[item][-1])):
        return False
    filled = [survey_numbers(table, c) for c in frame.columns if c != item and frame[c][-1] is not None]
    if any(numbers[-1] is None for numbers in filled):
        return False
    return not filled or any(math.isclose(n[-1], n[:-1].sum(), rel_tol=1e-3) for n in filled)


def _strays(table: Table, item: str) -> pl.Series | None:
    """A footer, a heading or the rest of a cell: words where the full rows have ids without spaces."""
    frame = table.frame
    if frame.width < 2 or frame[item].dtype != pl.String:
        return None
    ids, cells = frame[item], frame.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    sparse = 2 * cells <= frame.width
    full = ids.filter(~sparse)
    if len(full) < 3:
        return None
    odd = ids.str.contains(r"\s") & sparse & (not full.str.contains(r"\s").any())
    odd |= (cells == 1) & ids.str.contains(r"^\D*[.:!)]$|^\W+$|^[#*=-]{2}") & full.str.contains("[0-9]").all()
    if int(full.str.contains("^[0-9]+$").sum()) >= max(3, 0.95 * len(full)):
        odd |= ids.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$|\s.*\s") & ids.is_unique()
    return odd if odd.any() and odd.sum() <= len(full) else None


def _inherit(roles: Roles, item: str, fitting: bool) -> None:
    """Fill variants' blank cells from their product's row, which a column names or which comes first in its group."""
    table, frame = roles.table, roles.table.frame
    if len(frame) < 2 or not any(cells.has_nulls() for cells in frame):
        return
    stated = roles.stated("parent")
    named = roles.named("parent") if stated is None and fitting else stated or []
    for parent in named or (roles.free()[:3] if stated is None and fitting else ()):
        if frame[parent].dtype.is_nested() or parent == item:
            continue
        rows, keys = pl.int_range(len(frame), eager=True), id_texts(frame[parent])
        others = [cells for cells in frame if cells.name not in (item, parent) and cells.has_nulls()]
        heads = _rows_named(frame, item, keys) if named else None
        if heads is None:
            heads = pl.DataFrame({"row": rows, "key": keys}).select(pl.min("row").over("key")).to_series()
            follows = (heads != rows) & keys.is_not_null()
            # What only the first rows have belongs to the product. A variant's own blank stays a blank.
            others = [cells for cells in others if cells.count() and not cells.filter(follows).count()]
            always = [cells for cells in others if not cells.filter(~follows).has_nulls()]
            if not follows.any() or not (named or (len(always) > 1 and heads.filter(follows).n_unique() > 2)):
                continue
            heads = heads.zip_with(follows, rows)
        heads = heads.fill_null(rows)
        roles.found["parent"] = [parent]
        if others:
            filled = table.with_columns(*(cells.zip_with(cells.is_not_null(), cells.gather(heads)) for cells in others))
            variants = count(int((heads != rows).sum()), "row")
            roles.table = filled.noting(f"{variants} completed from the product's row, by {parent!r}")
        return


def _rows_named(frame: pl.DataFrame, item: str, parents: pl.Series) -> pl.Series | None:
    """The row that each parent is the id of, if any is. WooCommerce writes `id:12` for a parent that has no SKU."""
    parents, found = parents.str.strip_prefix("id:"), pl.repeat(None, len(frame), dtype=pl.Int64, eager=True)
    for column in (c for c in frame.columns if c == item or plain(c) in ("id", "sku")):
        ids = id_texts(frame[column]).to_frame("id").with_row_index("row").drop_nulls().unique("id", keep="first")
        found = found.fill_null(parents.replace_strict(ids["id"], ids["row"], default=None, return_dtype=pl.Int64))
    return found if found.count() else None
