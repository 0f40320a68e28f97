"""How a column of a catalogue becomes features. Each kind of column is one `Encoder`, listed here."""

import re
from dataclasses import replace

from featrec.data.encoders.base import Encoder, Rule, SourceColumn, is_blank, left_out, split
from featrec.data.encoders.categories import Category, Flag, Ignore, Multiple, is_id_name
from featrec.data.encoders.numbers import Decade, Number, Year, measures
from featrec.data.encoders.text import Text
from featrec.data.encoders.vectors import Vector

__all__ = ["ENCODERS", "KINDS", "Encoder", "Rule", "SourceColumn", "fit_rule", "is_blank", "measures", "split"]

ENCODERS: dict[str, Encoder] = {
    encoder.kind: encoder
    for encoder in (Vector(), Ignore(), Flag(), Year(), Number(), Text(), Multiple(), Category(), Decade())
}
"""A column is of the first kind that suits it. `Decade` is for titles alone."""
KINDS = tuple(sorted(kind for kind, encoder in ENCODERS.items() if encoder.can_be_stated))
"""Those that the option `columns` takes."""
_STOCK = re.compile(r"\b((in)?stock|inventory|availab(le|ility)|sold ?out|on ?hand)\b|^(qty|quantity)$")


def fit_rule(column: SourceColumn, kind: str | None = None, for_filters: bool = False) -> Rule:
    """`kind` is what the caller said that the column holds, and `for_filters` that it is not to be learned from."""
    if kind == "vector" or (kind is None and ENCODERS["vector"].suits(column)):
        return ENCODERS["vector"].fit(column)  # Before anything spells out its millions of numbers as text.
    is_stated = kind is not None and (kind == "text" or len(column.texts) > 0)
    rule = ENCODERS[kind].fit(column) if kind and is_stated else _inferred(column)
    if kind == "ignore" or not len(column.texts):
        return rule
    if (for_filters and rule.kind in ("ignore", "text")) or (rule.kind == "ignore" and _joins_variants(column)):
        return Rule("category", column.field, learned=False)
    if for_filters or (not is_stated and _is_stock(column, rule)):
        return replace(rule, edges=[], labels=[], learned=False)
    return rule


def _inferred(column: SourceColumn) -> Rule:
    rule = next(encoder for encoder in ENCODERS.values() if encoder.suits(column)).fit(column)
    if rule.kind in ("category", "list") and column.is_unique(column.pieces):
        return left_out("nearly every item has a value of its own")
    return rule


def _joins_variants(column: SourceColumn) -> bool:
    """An id that some items share says too little to learn from, but is what `per_group` needs."""
    return is_id_name(column.name) and not column.is_list and column.texts.n_unique() < len(column.texts)


def _is_stock(column: SourceColumn, rule: Rule) -> bool:
    """Stock changes by the hour, and follows sales: a model would learn that what has run out is popular."""
    is_level = rule.kind in ("number", "flag") or (rule.kind == "category" and column.texts.n_unique() <= 10)
    return is_level and _STOCK.search(" ".join(column.words)) is not None
