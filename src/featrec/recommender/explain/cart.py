"""Why an item goes with a cart: its score in parts, and the largest of them in a few words."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from featrec.core.sparse import Ints, floats, ints
from featrec.recommender.explain.contributions import Line, as_table
from featrec.recommender.explain.naming import Naming, exact_names, in_words
from featrec.recommender.query.cart import Cart, saturated

_LEAST = 0.3
"""A part must raise the odds by about a third to be a reason."""
_PHRASES = {
    "shoppers": "chosen by people who choose these",
    "taste": "a personal pick",
    "again": "chosen before",
    "trend": "trending",
}


class _Share(NamedTuple):
    kind: str
    value: float
    source: int = -1
    """The cart's item or feature that it comes from."""
    feature: int = -1
    """The listed item's feature that it goes to."""


def _shares(cart: Cart, item: int) -> list[_Share]:
    """They add up to the score. A term that is curved is shared among its sources in proportion."""
    model, row = cart.model, ints([item])
    walks = {"together": cart.by_item.to(item), "complement": cart.by_neighbour.to(item)}
    mass = np.concatenate([cart.by_shopper[row], *(walk.amounts for walk in walks.values())]).sum(keepdims=True)
    rate = float(cart.linked(row, mass)[0] / max(mass[0], 1e-30))
    values: dict[tuple[str, int, int], float] = defaultdict(float)
    values["shoppers", -1, -1] = rate * float(cart.by_shopper[item])
    for kind, walk in walks.items():
        for source, amount in zip(walk.sources.tolist(), walk.amounts.tolist(), strict=True):
            values[kind, source, -1] += rate * amount
    x = model.describe(cart.state.features.take(row))
    wanted = [cart.wanted.to(feature) for feature in x.indices.tolist()]
    match = floats([x.data @ floats([walk.amounts.sum() for walk in wanted])])
    weights = x.data * (saturated(match) / match if match[0] > 0 else 1)
    for feature, weight, walk in zip(x.indices.tolist(), weights.tolist(), wanted, strict=True):
        for source, amount in zip(walk.sources.tolist(), walk.amounts.tolist(), strict=True):
            values["feature", source, feature] += weight * amount
    return [
        *(_Share(kind, value, source, feature) for (kind, source, feature), value in values.items()),
        *(_Share(kind, float(term[item])) for kind, term in zip(("taste", "again"), cart.personal, strict=False)),
        _Share("trend", float(model.trends.take(item, mode="clip"))),
        _Share("popularity", float(np.log(model.shares.take(item, mode="clip")))),
    ]


def explain_cart(cart: Cart, item: int, naming: Naming) -> pl.DataFrame:
    state, labels = cart.state, _labels(cart)

    def name(feature: int) -> str:
        return exact_names(state, ints([feature])).item() if naming.allows(state, ints([feature]))[0] else ""

    values: dict[tuple[str, str, str], float] = defaultdict(float)
    for kind, value, source, feature in _shares(cart, item):
        line = f"({kind})", kind, ""
        if kind == "together":
            line = "(chosen together)", kind, labels.get(source, "")
        elif kind == "complement":
            line = "(chosen with similar items)", kind, labels.get(source, "")
        elif kind == "feature":
            line = (name(feature), kind, name(source)) if name(feature) else ("(other features)", "unnamed", "")
        values[line] += value
    lines = [
        Line(label, value, kind, why) for (label, kind, why), value in values.items() if value or kind == "popularity"
    ]
    lines.sort(key=lambda line: (line.kind == "popularity", -line.contribution))
    return as_table(lines)


def cart_reasons(cart: Cart, items: Ints, naming: Naming) -> list[str]:
    state, labels, prominence = cart.state, _labels(cart), naming.prominence(cart.state)

    def words(feature: int) -> str:
        return in_words(state.vocabulary.names.take(ints([feature])).item() or "") if prominence[feature] else ""

    def phrase(share: _Share) -> str:
        if share.kind in ("together", "complement"):
            like = "items like " * (share.kind == "complement")
            return f"goes with {like}{labels[share.source]}" if share.source in labels else ""
        if share.source < 0:
            return _PHRASES.get(share.kind, "")
        source, own = words(share.source), words(share.feature)
        if share.source == share.feature:
            return source and f"also {source}"
        return source and f"{own} goes with {source}".lstrip()

    def weight(share: _Share) -> float:
        return share.value * (float(prominence[share.source]) if share.kind == "feature" else 1)

    def reason(item: int) -> str:
        shares = sorted(_shares(cart, item), key=weight, reverse=True)
        if sum(share.value for share in shares if share.kind != "popularity") >= _LEAST:
            for words in filter(None, map(phrase, (share for share in shares if share.value > 0))):
                return words
        return "popular" if cart.model.shares.take(item, mode="clip") > cart.model.shares.mean() else "no single reason"

    return list(map(reason, items.tolist()))


def _labels(cart: Cart) -> dict[int, str]:
    """Of the cart's items, but for the hidden ones."""
    shown = np.setdiff1d(cart.items, cart.state.hidden_rows)
    return dict(zip(shown.tolist(), cart.state.labels(shown), strict=True))
