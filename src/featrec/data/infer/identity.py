"""Whose event a row is, and on which item. Exports have rows with neither, and rows with several items."""

from dataclasses import replace

import polars as pl

from featrec.core.printing import count
from featrec.data import receipts
from featrec.data.ids import id_texts
from featrec.data.infer import sequences, unnamed
from featrec.data.infer.roles import Roles
from featrec.data.io.table import Table, quoted
from featrec.data.options import NO_ID, ReadOptions

ONLY_USER = "me"
_TOTALS = [spell(word) for word in ("total", "subtotal", "grand total") for spell in (str.title, str.upper)]
_GUESTS = ["0", "0.0", "-1", "-", "NA", "none", "00000000-0000-0000-0000-000000000000"] + [
    spell(word) for word in ("guest", "anonymous", "anon", "unknown") for spell in (str.lower, str.title, str.upper)
]
"""Each may as well be a real user's id."""


def identify(roles: Roles, options: ReadOptions) -> tuple[dict[str, pl.Series], Table | None, ReadOptions]:
    """The columns user and item, the rows that have only an item, and the options with the placeholders found.

    `roles.table` is left with one row for each user and item. What is unclear is gathered in `roles`.
    """
    user = item = None
    alone = roles.stated("user") == [] and "user" not in roles.table.frame
    with roles.gathering():
        if roles.stated("user") == [] and not alone:  # A later file, with the plain columns.
            roles.claim("user", [user := "user"])
        elif not alone:
            user = roles.need("user", default="1")
    with roles.gathering():
        item = roles.chosen_item("1" if alone else "2")
        _one_item_a_row(roles, item)
    if item is None or (user is None and not alone):
        return {}, None, options

    for basket in sequences.likely_baskets(roles)[:1]:
        baskets, options, _ = blanked(roles, basket, "basket", options)
        roles.table = roles.table.with_columns(baskets)
    items, options, marks = blanked(roles, item, "item", options)
    roles.table = _with_ids(roles.table.with_columns(items), item, f"no item{marks}")
    if user is None:
        roles.table = roles.table.noting(f"all its events are of one user, {ONLY_USER!r}")
        return (
            {"user": pl.repeat(ONLY_USER, len(roles.table.frame), eager=True), "item": roles.table.ids(item)},
            None,
            options,
        )
    users, options, marks = blanked(roles, user, "user", options)
    if users.has_nulls():
        users = _from_baskets(roles, _from_other_ids(roles, users, options))
    table, guests = roles.table.with_columns(users), None
    if users.has_nulls():
        guests = table.keep(users.is_null())
        if roles.fitting and "user" not in options.missing_ids and not marks:
            _refuse_merged_cells(table, users)
    roles.table = _with_ids(table, user, f"no user{marks}")
    return {"user": roles.table.ids(user), "item": roles.table.ids(item)}, guests, options


def blanked(
    roles: Roles, column: str, role: str, options: ReadOptions, of_events: bool = True
) -> tuple[pl.Series, ReadOptions, str]:
    """The ids with null for each placeholder, the options with those placeholders, and words for the report.

    An id that the service took is never the cause of a guess, so that it means the same at the next fit.
    """
    table = roles.table
    ids = table.frame[column]
    ids = ids.fill_nan(None) if ids.dtype.is_float() else ids
    marks = options.missing_ids.get(role)
    if marks is None:
        marks = options.placeholders.get(role, [])
        if (roles.fitting or table.file.path) and table.unit != "entry":
            own = ids.filter(table.frame[receipts.COLUMN].is_null()) if receipts.COLUMN in table.frame else ids
            guessing = roles.fitting and of_events
            found = _among(own, NO_ID + _TOTALS * guessing).unique().to_list() if own.dtype == pl.String else []
            if set(found) & set(_TOTALS) and not own.filter(~own.is_in(found)).str.contains("[0-9]").all():
                found = [name for name in found if name not in _TOTALS]  # Among words, Total may be a name.
            found += _stand_ins(own, role) if guessing else []
            if found:
                marks = sorted({*marks, *found})
                options = replace(options, placeholders=options.placeholders | {role: marks})
    if not marks or not len(seen := _among(ids, marks).unique()):
        return ids, options, ""
    words = f" (blank or {', '.join(map(quoted, id_texts(seen).sort()))}; see missing_ids)"
    return ids.set(ids.is_in(seen.implode()).fill_null(False), None), options, words


def _among(ids: pl.Series, texts: list[str]) -> pl.Series:
    """The ids that are spelled as one of the texts."""
    if ids.dtype != pl.String and not ids.dtype.is_numeric():
        return pl.Series(dtype=pl.String)
    wanted = pl.Series(texts).cast(ids.dtype, strict=False).drop_nulls()
    wanted = wanted.filter([text in texts for text in id_texts(wanted)]) if len(wanted) else wanted
    return ids.filter(ids.is_in(wanted.implode())) if len(wanted) else wanted


def _stand_ins(ids: pl.Series, role: str) -> list[str]:
    """The ids that may be real, but have more rows than any that surely is."""
    sample = ids.gather_every(1 + len(ids) // 200_000).drop_nulls()
    suspects = _among(sample, _GUESTS if role == "user" else ["0", "-1"])
    if len(suspects) < 5:
        return []
    rows = dict(id_texts(suspects).alias("id").value_counts().iter_rows())
    digits = _among(sample, list("123456789"))

    def busier_than(others: pl.Series) -> list[str]:
        most = int(others.unique_counts().to_numpy().max(initial=0))
        least = dict.fromkeys(rows, max(5, most))
        if len(digits):
            # Many data sets number users and items from 0, and one has to be the busiest. An item may be far ahead.
            least["0"] = max(5, 2 * most + 1) if role == "user" else len(sample)
        return [name for name in rows if rows[name] >= least[name]]

    if not busier_than(digits):  # This mostly settles it, without counting every id.
        return []
    others = sample.filter(~sample.is_in(suspects.unique().implode()))
    return busier_than(others) if others.n_unique() >= 3 else []


def _with_ids(table: Table, column: str, reason: str) -> Table:
    ids = table.frame[column]
    if len(ids) and not ids.count() and table.kept is None:
        raise table.error(0, column, f"every row has {reason}; fill it in, or name another column")
    return table.leave_out(ids.is_null(), reason) if ids.has_nulls() else table


def _from_other_ids(roles: Roles, users: pl.Series, options: ReadOptions) -> pl.Series:
    """Visitors who are not logged in have an id in another column. A guess must not merge them with other users."""
    stated = (roles.stated("user") or [])[1:]
    for column in stated or (roles.named("visitor") if roles.fitting else ()):
        if not users.has_nulls() or roles.table.frame[column].dtype.is_nested():
            continue
        known, others = id_texts(users), id_texts(blanked(roles, column, "user", options)[0])
        used = others.filter(users.is_null()).drop_nulls()
        if stated or (len(used) and not used.is_in(known.drop_nulls().unique().implode()).any()):
            roles.claim("user", [column], f"user where {users.name} has none")
            users = known.fill_null(others)
    return users


def _from_baskets(roles: Roles, users: pl.Series) -> pl.Series:
    """Some exports name the customer on an order's first line only."""
    for basket in sequences.likely_baskets(roles)[:1]:
        user, rows = pl.col("user"), pl.DataFrame({"user": users, "basket": roles.table.frame[basket]})
        owners = rows.drop_nulls().unique().filter(pl.col("basket").is_unique())
        owner = rows.drop("user").join(owners, on="basket", how="left", maintain_order="left").select(user).to_series()
        if gained := int((users.is_null() & owner.is_not_null()).sum()):
            roles.table = roles.table.noting(f"{count(gained, 'row')} with no user given to the user of the {basket}")
            return users.fill_null(owner)
    return users


def looks_merged(cells: pl.Series) -> bool:
    """A pivot table names each value once, above its other rows."""
    named = cells.drop_nulls()
    return 3 <= len(named) <= cells.null_count() and cells.head(1).count() == 1 and named.n_unique() == len(named)


def _refuse_merged_cells(table: Table, users: pl.Series) -> None:
    if looks_merged(users):
        problem = "follows a user who is named only once, as merged cells do; fill the column down"
        table.refuse(
            users.name, users.is_null(), f"{problem}, or if these are guests, set the option missing_ids user="
        )


def _one_item_a_row(roles: Roles, item: str) -> None:
    table = roles.table
    cells = table.frame[item]
    if cells.dtype == pl.String and item in (roles.stated("list") or ()):
        roles.claim("list", [item], "item, several in a cell")
        table = table.with_columns(unnamed.split_ids(cells))
    elif roles.fitting and item not in (roles.stated("category") or ()) and unnamed.holds_lists(cells):
        problem = f"the item {table.sample(item)} may hold several ids in a cell"
        raise table.fault(f"{problem}; set the option columns to list={item} if so, and to category={item} if not")
    roles.table = table.one_a_row(item)
