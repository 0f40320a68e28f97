"""Which features may be named to a customer, and in what words."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from featrec.core.cells import cell_keys, split_keys
from featrec.core.sparse import Floats, Indices, Ints, Mask, floats, ints
from featrec.models.grades import general_aspects
from featrec.recommender.state.state import State

_BIN_PROMINENCE = 0.02
"""A range of numbers says less than a word, so it is named only if it adds far more."""
_COMMON = 0.7
"""A feature of more than this share of the items is no reason to choose one of them."""
_SPEAKS_FOR_ITSELF = re.compile(r"(?!(yes|no|true|false)$)[^\W\d_].*(?<!\d)|\d{1,3}0s", re.IGNORECASE)
_CODED_FIELD = re.compile(
    r"(^|[\W_])(?i:ids?|codes?|sku|asin|ean|upc|gtin|isbn\d*|sizes?|dimensions?)([\W_]|$)|[a-z]I[Dd]$"
)
_CODED_VALUE = re.compile(
    r"""\d{5,} | (?=\S*[a-z])(?!\d{4}s$)\S*\d{3}\S*  # 40021, P0277
    | [\d.,/ x-]+ (oz|lbs?|ct|pk|m?l|[km]?g|[cm]m|in) | x*[sl] | one[ -]size  # 12 oz, XL""",
    re.IGNORECASE | re.VERBOSE,
)


class Naming(NamedTuple):
    """What a request lets be named."""

    barred: Ints = ints([])
    min_taggers: int = 3

    def allows(self, state: State, features: Indices) -> Mask:
        """Whether each feature is neither barred nor a tag that too few users gave."""
        allowed: Mask = state.derived(_taggers).take(features, mode="clip") >= self.min_taggers
        return allowed & ~np.isin(features, self.barred) if len(self.barred) else allowed

    def prominence(self, state: State) -> Floats:
        """For each fitted feature, how readily a reason names it: from 1 down to 0, never."""
        if self.min_taggers != Naming().min_taggers or len(self.barred):
            return _prominence(state, self)
        return state.derived(_usual_prominence)


def _prominence(state: State, naming: Naming) -> Floats:
    return floats(state.derived(_telling) * naming.allows(state, np.arange(state.n_fitted_features)))


def _usual_prominence(state: State) -> Floats:
    return _prominence(state, Naming())


def _telling(state: State) -> Floats:
    """Each fitted feature's prominence, whoever may see it."""
    rules, fields = state.schema.rules.values(), state.vocabulary.field_names
    binned = {rule.field.lower() for rule in rules if rule.kind in ("number", "year", "decade")}
    by_field = floats([0 if _CODED_FIELD.search(name) else _BIN_PROMINENCE if name in binned else 1 for name in fields])
    features, size = state.features.base, state.n_fitted_features
    is_telling = features.column_counts()[:size] <= _COMMON * features.height
    is_telling[general_aspects(state.log.base, state.item_table.features.base)] = False
    return floats(by_field[state.vocabulary.fields[:size]] * is_telling)


def _taggers(state: State) -> Floats:
    """How many users gave each stored feature as a tag, on any item. One that a catalogue lists is everyone's.

    A last entry stands for the features that came later: they have no weight, so only a caller's boost names them.
    """
    histories, vocabulary, size = state.log.base, state.vocabulary, state.features.base.width
    tags, loose = histories.tags_or_empty(), state.loose_tags.entries.base
    users = histories.events.rows[tags.rows] if len(tags.data) else tags.indices
    # Those who tagged without an event are numbered apart, so a sum could count someone twice.
    counts = np.maximum(_givers(users, tags.indices, size), _givers(loose[:, 0], loose[:, 2], size))
    is_tag = np.isin(vocabulary.fields[:size], vocabulary.fields_called("tag"))
    nobodys = np.flatnonzero(is_tag & (counts == 0))  # A catalogue's own column may be called "tag" too.
    is_tag[nobodys] = [not (name or "").lower().startswith("tag=") for name in vocabulary.names.take(nobodys)]
    return floats(np.append(np.where(is_tag, counts, np.inf), np.inf))


def _givers(users: Ints, tags: Ints, size: int) -> Indices:
    return np.bincount(split_keys(np.unique(cell_keys(users, tags)))[1], minlength=size)


def exact_names(state: State, features: Indices) -> pl.Series:
    """Names that stand for these features alone: beside genres=Horror, the tag "horror" is tag=horror."""
    vocabulary, names = state.vocabulary, state.vocabulary.names.take(features).to_list()
    fields = vocabulary.field_names
    for at, name in enumerate(names):
        if name and "=" not in name and any(vocabulary.names.find_one(f"{field}={name}") >= 0 for field in fields):
            names[at] = f"{fields[vocabulary.fields[features[at]]]}={name}"
    return pl.Series("feature", names, pl.String)


def in_words(name: str) -> str:
    """A feature without its field, unless the value, such as a number or "yes", says nothing alone.

    An id, a code or a size has no words.
    """
    field, _, value = name.partition("=")
    if _CODED_VALUE.fullmatch(value or name) or name.isdigit() or (value and _CODED_FIELD.search(field)):
        return ""
    if not value:
        return name
    return value if _SPEAKS_FOR_ITSELF.fullmatch(value) else f"{field} {value}"
