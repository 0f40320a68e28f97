"""How much each row of events weighs, and what returns take back."""

import polars as pl

from featrec.data.ids import id_texts
from featrec.data.infer import headers
from featrec.data.infer.roles import Roles
from featrec.data.io import limits
from featrec.data.io.names import plain
from featrec.data.io.numbers import read_numbers
from featrec.data.io.table import quoted
from featrec.data.options import ReadOptions

_AGAINST = r"(?i)refund|return|cancel|remove|dislike|unlike|unfollow|thumbs.?down|skip|hide|block"


def read_weights(roles: Roles, options: ReadOptions) -> tuple[dict[str, pl.Series], pl.Series | None]:
    """Those of the columns weight and event that the table has, and the rows that state a weight.

    A row weighs its count times the weight of its type.
    """
    table, columns, explicit = roles.table, {}, None
    # Counts in lists become rows along with their items, so they wait until the item is clear.
    if (column := roles.find("weight")) and (roles.found.get("item") or table.frame[column].dtype != pl.List):
        counts = read_numbers(table, column)
        explicit, columns["weight"] = counts.is_not_null(), counts.fill_null(1)
        if plain(column) == "weight":
            advice = "if it is a return, call the column quantity, and if it is a dislike, read it as the rating"
            table.refuse(column, counts < 0, f"is below 0; {advice}")
    by_type = options.event_weights
    if column := roles.find("event", [*headers.USUAL["event"], {"type", "kind"} if by_type else set()]):
        if by_type is None and table.frame[column].dtype.is_nested():
            return columns, explicit
        columns["event"] = table.frame[column]
        if by_type is None:
            _describe_types(roles, column)
        else:
            types = id_texts(table.frame[column]).str.to_lowercase()
            factors = types.replace_strict(by_type, default=None, return_dtype=pl.Float64)
            if (unknown := factors.is_null() & types.is_not_null()).any():
                others = "".join(
                    f", nor is {quoted(t)}" for t in types.filter(unknown).unique(maintain_order=True)[1:9]
                )
                problem = f"is not among the event_weights ({', '.join(by_type)}){others}"
                table.refuse(column, unknown, f"{problem}; give it a weight, or 0 to leave it out")
            explicit = types.is_not_null() if explicit is None else explicit | types.is_not_null()
            columns["weight"] = factors.fill_null(1) * columns.get("weight", 1)
    if by_type is None and roles.fitting:
        _note_rejections(roles, [*roles.found.get("event", ()), *(c for c in roles.free() if "status" in plain(c))])
    if (weights := columns.get("weight")) is not None and (weights < limits.SMALLEST_WEIGHT).any():
        columns["weight"] = weights.clip(limits.SMALLEST_WEIGHT).zip_with(weights > 0, weights)
    return columns, explicit


def _describe_types(roles: Roles, column: str) -> None:
    roles.uses[column] = "event type with no event_weights: every type counts as 1"
    if roles.fitting:
        types = _types(roles.table.frame[column])
        roles.uses[column] += f" ({', '.join(types.head(12))}{', ...' * (len(types) > 12)})"


def _types(cells: pl.Series) -> pl.Series:
    return id_texts(cells.gather_every(1 + len(cells) // 100_000).drop_nulls().unique()).sort()


def _note_rejections(roles: Roles, columns: list[str]) -> None:
    """Refunds and dislikes are no interest, but only the caller can say what each type is worth."""
    for column in (c for c in columns if roles.table.frame[c].dtype == pl.String):
        types = _types(roles.table.frame[column])
        if against := ", ".join(map(quoted, types.filter(types.str.contains(_AGAINST)).head(5))):
            advice = f"with event={column} in columns, event_weights can give them 0"
            roles.table = roles.table.noting(f"rows with {against} count as interest: {advice}")


def take_back(events: pl.DataFrame, returns: pl.DataFrame) -> pl.Series:
    """The events' weights after each return has been taken off its pair's latest earlier events.

    With S the pair's running sum of weights, what stays of an event is how far all the sums from it on remain above
    the sum before it.
    """
    pair = ["user", "item"]
    events = events if "weight" in events else events.with_columns(weight=1.0)
    rows = [frame.select(*pair, "weight", pl.col("^time$")) for frame in (events, returns)]
    if any(events[name].dtype != returns[name].dtype for name in pair):
        rows = [frame.with_columns(id_texts(frame[name]) for name in pair) for frame in rows]
    bought = rows[0].with_row_index("row").join(rows[1], on=pair, how="semi", maintain_order="left")
    both = pl.concat([bought, rows[1]], how="diagonal_relaxed")
    both = both.sort("time", maintain_order=True, nulls_last=True) if "time" in both else both
    weight = pl.col("weight").cast(pl.Float64)
    stays = (weight.cum_sum().cum_min(reverse=True) - weight.cum_sum() + weight).over(pair)
    kept = both.select("row", weight=pl.when(stays > 1e-9 * weight).then(stays).otherwise(0)).drop_nulls("row")
    return events["weight"].cast(pl.Float64).clone().scatter(kept["row"], kept["weight"])
