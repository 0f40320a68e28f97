"""Columns whose values are features as they stand, and columns that give none."""

import re

import polars as pl

from featrec.data.encoders.base import Encoder, Rule, SourceColumn, is_blank, left_out, split, where
from featrec.data.ids import id_texts
from featrec.data.io import names

_ID_NAME = re.compile(
    r"(^|[^a-zA-Z])(?i:ids?|uuid|guid|key|sku|asin|ean|upc|gtin|isbn[0-9]*|doi|slug|index)$|[a-z]I[Dd]s?$"
)
_LINK = r"(?i)^(https?://|www\.|s3://)|\.(jpe?g|png|gif|webp|html?)$"


def is_id_name(column: str) -> bool:
    return _ID_NAME.search(names.label(column)) is not None


class Ignore(Encoder):
    kind = "ignore"

    def suits(self, column: SourceColumn) -> bool:
        return self._reason(column) is not None

    def fit(self, column: SourceColumn) -> Rule:
        return left_out(self._reason(column) or "as asked")

    def describe(self, rule: Rule) -> str:
        return f"left out: {rule.reason}"

    def labels(self, rule: Rule, column: SourceColumn) -> pl.Series:
        return pl.Series(dtype=pl.String)

    def _reason(self, column: SourceColumn) -> str | None:
        name, texts = column.name, column.texts
        if not len(texts):
            return "no values"
        if column.share(_LINK) > 0.5:
            return "links"
        if column.share(r"^a:[0-9]+:\{.*\}$") > 0.5:
            return "serialized by PHP; export it as JSON"
        if names.is_index(name) or (name.isdigit() and column.table.header):
            return "it has no name"
        if column.is_list:
            return None
        if is_id_name(name):
            others = set(map(names.plain, column.table.frame.columns)) - {names.plain(name)}
            named = names.stem(name) + "name" in others
            return "ids" if named or texts.n_unique() > 0.5 * len(texts) else None
        if re.search("title|name", names.plain(name)) and column.is_unique(texts) and column.share(r"\p{L}") > 0.2:
            return "names that no two items share; if they are the titles, name it as the title"
        return None


class Category(Encoder):
    kind = "category"
    can_be_stated = True

    def suits(self, column: SourceColumn) -> bool:
        return True

    def labels(self, rule: Rule, column: SourceColumn) -> pl.Series:
        return split(column.cells, rule.separator)

    def values(self, rule: Rule, column: SourceColumn, day_first: bool | None) -> pl.Series:
        """With a bar between several."""
        if rule.kind == "list" or column.is_list:
            values = self.labels(rule, column).list.eval(pl.element().str.strip_chars()).list.join("|")
        else:
            values = id_texts(column.cells)
        return where(~is_blank(values), values)


class Multiple(Category):
    """Several categories in a cell."""

    kind = "list"

    def suits(self, column: SourceColumn) -> bool:
        return column.is_list or column.name.endswith("_seq") or column.separator is not None

    def fit(self, column: SourceColumn) -> Rule:
        if column.is_list or column.name.endswith("_seq"):
            return Rule(self.kind, column.field, "|" if column.is_list else " ")
        return Rule(self.kind, column.field, column.separator or column.commonest_mark(0) or ",")

    def describe(self, rule: Rule) -> str:
        return f"list, split at {rule.separator!r}"


class Flag(Encoder):
    kind = "flag"

    def suits(self, column: SourceColumn) -> bool:
        is_binary = column.share(r"(?i)^([01]|[01]\.0|true|false|yes|no)$") == 1
        return is_binary and not column.is_list and not is_id_name(column.name) and not column.name.endswith("_seq")

    def describe(self, rule: Rule) -> str:
        return "yes or no"

    def labels(self, rule: Rule, column: SourceColumn) -> pl.Series:
        is_set = id_texts(column.cells).str.contains(r"(?i)^(1|1\.0|true|yes)$")
        return is_set.replace_strict({True: "yes"}, default=None, return_dtype=pl.String)

    def values(self, rule: Rule, column: SourceColumn, day_first: bool | None) -> pl.Series:
        """1 or 0. Any other number stands, since a stock may be all ones and zeros at the fit."""
        text = id_texts(column.cells).str.to_lowercase().replace({"true": "1", "yes": "1", "false": "0", "no": "0"})
        numbers = text.cast(pl.Float64, strict=False)
        return where(numbers.is_finite(), numbers)
