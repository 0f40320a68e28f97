"""A few words on why each item is listed, as in "Sci-Fi, space; like Alien"."""

import numpy as np

from featrec.ranking.reasons import find_reasons
from featrec.recommender.scoring import Cohort, liked_items
from featrec.recommender.state import State
from featrec.recommender.steering import Lift
from featrec.sparse import Csr, Indices, Ints, offsets

_WITNESSES = 200
"""How many of a user's items are searched for the one to name."""


def write_reasons(state: State, cohort: Cohort, lengths: Indices, items: Ints, lifts: list[Lift]) -> list[str]:
    """One for each of `items`, which holds the cohort's lists end to end. Only what raised the score is named."""
    if state.is_impersonal or cohort.popular:
        features = np.full((len(items), 2), -1)
        endings = ["popular" if score > 0 else "" for score in state.popular_scores[items].tolist()]
    else:
        cells = Csr(offsets(lengths), items, np.empty(len(items), np.float32), len(state.items))
        liked = liked_items(state, cohort.histories, _WITNESSES)
        features, witnesses = find_reasons(state.ranking.catalogue, cohort.users, cells, liked)
        rows = np.unique(witnesses[witnesses >= 0])
        like = {row: f"like {label}" for row, label in zip(rows.tolist(), state.labels(rows), strict=True)}
        endings = [like.get(witness, "") for witness in witnesses.tolist()]

    named = features.tolist()
    raised = [lift for lift in lifts if lift.amount > 0]
    for lift in reversed(raised):
        for at in np.flatnonzero(np.isin(items, lift.items)).tolist():
            named[at] = [lift.feature, next(other for other in named[at] if other != lift.feature)]
    rows = np.union1d(features[features >= 0], np.array([lift.feature for lift in raised], np.int64))
    words = dict(zip(rows.tolist(), map(_short, state.vocabulary.names.take(rows)), strict=True))
    return [
        _sentence(words.get(first), words.get(second), ending)
        for (first, second), ending in zip(named, endings, strict=True)
    ]


def _sentence(first: str | None, second: str | None, ending: str) -> str:
    if first is None:
        return ending or "no single reason"
    start = first if second is None or second.casefold() == first.casefold() else f"{first}, {second}"
    return f"{start}; {ending}" if ending else start


def _short(name: str) -> str:
    """A feature without its field, unless the value, such as a number or "yes", says nothing alone."""
    field, _, value = name.partition("=")
    if not value:
        return name
    if value[0].isalpha() and value.casefold() not in {"yes", "no", "true", "false"} and not value[-1].isdigit():
        return value
    return f"{field} {value}"
