"""Tables of items: long ones with a row for each feature, and wide ones with a column for each field."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from featrec.data.encoders import ENCODERS, KINDS, Rule, SourceColumn, fit_rule
from featrec.data.ids import id_texts
from featrec.data.infer import item_columns, item_rows
from featrec.data.infer.roles import Roles
from featrec.data.io import limits
from featrec.data.io.characters import unescaped
from featrec.data.io.names import plain, stem
from featrec.data.io.numbers import read_numbers
from featrec.data.io.table import Table, quoted
from featrec.data.options import ReadOptions

FEATURES = pl.Schema({"item": pl.String, "feature": pl.String, "weight": pl.Float32})
ITEMS = pl.Schema({"item": pl.String, "title": pl.String})
_TITLES = ("title", "name")
_DECADE = ENCODERS["decade"]


class ItemRows(NamedTuple):
    features: pl.DataFrame
    """item, feature, weight."""
    items: pl.DataFrame
    """item, title (or null): every item that the table names, once, even if it has no feature."""
    values: Mapping[str, pl.DataFrame] = {}
    """For each column that filters can compare, by its field: item, value (or null)."""


def concatenated(parts: Sequence[ItemRows]) -> ItemRows:
    """An item keeps the first title that it was given."""
    features = pl.concat([FEATURES.to_frame(), *(part.features for part in parts)])
    items = pl.concat([ITEMS.to_frame(), *(part.items for part in parts)])
    titled = items.group_by("item", maintain_order=True).agg(pl.col("title").first(ignore_nulls=True))
    return ItemRows(features, titled, _by_field([part.values for part in parts]))


def read_catalogue(
    roles: Roles, options: ReadOptions, known: Mapping[str, Rule], item_names: Sequence[str], after_fit: bool = False
) -> tuple[ItemRows, dict[str, Rule]]:
    """The table's items, and the rule for each of its columns by plain name. A rule that is `known` is used again.

    `after_fit`, the table may be a single row, so nothing about a known column is told from it.
    """
    item, fitting = roles.item(item_names), not after_fit
    table = _cleaned(roles, item, options, fitting)
    items = id_texts(table.ids(item))

    attributes = item_columns.spread_attributes(roles, item, options, fitting)
    title = item_columns.find_title(roles, item_names, set() if fitting else known.keys())
    titles = SourceColumn(table, title) if title else next((c for c in attributes if plain(c.name) in _TITLES), None)
    attributes = [column for column in attributes if titles is None or plain(column.name) != plain(titles.name)]
    feature, weight, wide = item_columns.find_features(roles, items, known)
    parts = [FEATURES.to_frame() if feature is None else _long(table, options, feature, weight, items)]

    kinds = {plain(name): kind for kind in (*KINDS, "ignore") for name in roles.asked.get(kind, ())}
    kinds |= {plain(name): kind for kind in KINDS for name in roles.stated(kind) or ()}
    filters = set(map(plain, [*roles.asked.get("filter", ()), *(roles.stated("filter") or ())]))
    columns = [SourceColumn(table, c) for c in wide if c != item or kinds.get(plain(c)) not in ("list", "category")]
    if title and titles and title not in wide and (plain(title) in known or (fitting and _DECADE.suits(titles))):
        columns.append(titles)
        kinds[plain(title)] = _DECADE.kind

    rules: dict[str, Rule] = {}
    values = []
    for column in [*columns, *attributes]:
        name = plain(column.name)
        if name in options.names:
            column = SourceColumn(column.table.with_columns(options.named(column.table, column.name)), column.name)
            learned = known[name].learned if name in known else name not in filters
            rules[name] = Rule("category", stem(column.name), learned=learned)
        rule = rules[name] = rules.get(name) or known.get(name) or fit_rule(column, kinds.get(name), name in filters)
        roles.uses[column.name] = ("title and " if column.name == title else "") + _use(rule)
        owners = items if column.table is table else id_texts(column.table.frame[item])
        if rule.learned:
            parts.append(_encoded(column, rule, owners))
        if (kept := ENCODERS[rule.kind].values(rule, column, options.day_first)) is not None:
            values.append({rule.field: pl.DataFrame({"item": owners, "value": kept})})
    return ItemRows(_within_limit(pl.concat(parts), table), _titled(items, titles, item), _by_field(values)), rules


def _cleaned(roles: Roles, item: str, options: ReadOptions, fitting: bool) -> Table:
    """The items' rows alone, complete and without escapes."""
    for name in roles.table.frame.columns:
        roles.table.limit(name, limits.CELL_BYTES)
    rows = len(roles.table.frame)
    item_rows.tidy(roles, item, options, fitting)
    if not fitting and len(roles.table.frame) < rows:
        roles.warn(roles.table.notes)
    texts = (unescaped(cells) for cells in roles.table.frame if cells.name != item)
    roles.table = roles.table.with_columns(*(cells for cells in texts if cells is not None))
    return roles.table


def _use(rule: Rule) -> str:
    use = ENCODERS[rule.kind].describe(rule)
    return use if rule.learned else use.partition(",")[0] + ", for filters only"


def _within_limit(features: pl.DataFrame, table: Table) -> pl.DataFrame:
    if len(features) > limits.FEATURES_PER_ITEM:
        busiest, count = features["item"].value_counts().top_k(1, by="count").row(0)
        if count > limits.FEATURES_PER_ITEM:
            limit = f"more than the limit of {limits.FEATURES_PER_ITEM:,}"
            raise table.fault(f"the item {quoted(busiest)} has {count:,} features, {limit}")
    return features


def _by_field(parts: Sequence[Mapping[str, pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: pl.concat([part[name] for part in parts if name in part], how="vertical_relaxed") for name in names}


def _titled(items: pl.Series, column: SourceColumn | None, item: str) -> pl.DataFrame:
    """Each item once, with its commonest title: among order lines, the others are remarks such as "damaged"."""
    listed = items.unique(maintain_order=True).to_frame("item")
    if column is None:
        return listed.with_columns(title=pl.lit(None, pl.String))
    cells = column.cells.list.first() if column.cells.dtype == pl.List else column.cells
    titles = pl.DataFrame({"item": id_texts(column.table.frame[item]), "title": id_texts(cells)}).drop_nulls()
    if titles["item"].is_duplicated().any():
        ranked = titles.group_by("item", "title").len().sort("len", "title", descending=[True, False])
        titles = ranked.unique("item", keep="first").drop("len")
    return listed.join(titles, "item", "left", maintain_order="left")


def _encoded(column: SourceColumn, rule: Rule, items: pl.Series) -> pl.DataFrame:
    found = ENCODERS[rule.kind].encode(rule, column)
    too_long = found.filter(pl.col("feature").str.len_bytes() > limits.NAME_BYTES)
    if len(too_long):
        problem = f"a value is longer than the limit of {limits.NAME_BYTES:,} bytes; read the column as text"
        raise column.table.error(too_long["row"][0], column.name, problem)
    return found.select(pl.lit(items).gather("row").alias("item"), "feature", "weight")


def _long(table: Table, options: ReadOptions, feature: str, weight: str | None, items: pl.Series) -> pl.DataFrame:
    table.limit(feature, limits.NAME_BYTES)
    rows = pl.DataFrame({"item": items, "feature": table.frame[feature]}).with_columns(weight=1.0)
    if weight is not None:
        weights = read_numbers(table, weight).fill_null(1)
        table.refuse(weight, weights < 0, "is below 0; a feature's weight says how much of it the item has")
        rows = rows.with_columns(weight=weights).filter(weights > 0)
    rows = rows.with_columns(pl.col("weight").clip(limits.SMALLEST_WEIGHT).cast(pl.Float32))
    if rows["feature"].dtype == pl.List:
        rows = rows.explode("feature")
    names = options.named(table, feature, rows["feature"]).str.replace_all(r"\s+", " ")
    return rows.with_columns(feature=names).filter(pl.col("feature") != "")
