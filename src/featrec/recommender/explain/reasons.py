"""A few words on why each item is listed, as in "Sci-Fi, space; like Alien".

A reason has up to two features that raised the score and that the user's history backs, and then the term that added
most: lasting taste, popularity, or any `Part` that states its `grounds`.
"""

from collections.abc import Sequence

import numpy as np

from featrec.core.sparse import Csr, Floats, Ints, Mask, floats, ints
from featrec.recommender.explain.naming import Naming, in_words
from featrec.recommender.query.control.steering import Lift, lifted
from featrec.recommender.query.liking import leanings
from featrec.recommender.query.users import Cohort
from featrec.recommender.state.state import State
from featrec.scoring.contributions import Grounds
from featrec.scoring.reasons import strongest_features, witnesses
from featrec.scoring.scorer import ItemIndex, Users

_WITNESSES = 200
"""How many of a user's items are searched for the one to name."""
_POOLED = 0.5
"""Lasting taste pools the features, the item's own vector and its links, and competes with single terms."""
_LEAST_SHARE = 0.04
"""Of a score, for a feature to be named."""


def write_reasons(
    state: State,
    cohort: Cohort,
    scores: Csr,
    naming: Naming,
    lifts: Sequence[Lift] = (),
    index: ItemIndex | None = None,
) -> list[str]:
    """One for each entry of `scores`, which is users x items. `index` may hold an item that the state lacks."""
    index, users, items = index or state.ranking.index, cohort.users, scores.indices
    earned = scores.data - np.repeat(users.baselines, scores.counts)
    if lifts:
        earned -= lifted(None, lifts, len(index))[items]
    history, tags = _visible_leanings(state, cohort)
    liked = history.keep(history.data >= 0)

    floors = scores.with_data(_LEAST_SHARE * np.maximum(earned, 0))
    features, words = _features(state, index, users, floors, naming.prominence(state), history, tags)
    stated = [grounds for part in users.parts if (grounds := part.grounds(index, scores, liked)) is not None]
    stated.append(_popularity(state, index, cohort, scores))
    if not (cohort.popular or state.is_impersonal):
        rest = earned - sum(grounds.values for grounds in stated)
        stated.append(_taste(state, index, scores.with_data(rest), features, liked))

    named = [[words[feature] for feature in pair if feature >= 0] for pair in features.tolist()]
    for lift in reversed(lifts):
        if lift.kind in ("boost", "like") and naming.allows(state, steered := np.array([lift.feature]))[0]:
            word = in_words(state.vocabulary.names.take(steered)[0])
            for at in np.flatnonzero(np.isin(items, lift.items)).tolist() if word else ():
                named[at].insert(0, word)
        elif lift.kind == "description":
            close = lift.items[lift.amounts >= lift.amounts.max(initial=0) / 2]
            for at in np.flatnonzero(np.isin(items, close)).tolist():
                named[at] = list(dict.fromkeys(["fits the description", *named[at]]))
    return list(map(_sentence, named, _endings(state, stated), strict=False))


def _visible_leanings(state: State, cohort: Cohort) -> tuple[Csr, Csr]:
    """The users' `leanings`, and for each how far they rated single features above the item."""
    histories = cohort.histories
    history, tags = leanings(state, histories), histories.tags
    if histories.ratings is None or tags is None:
        tags = Csr.empty(len(history.data), 0)
    else:
        above = tags.data - histories.ratings[tags.rows]
        tags = tags.with_data(above).keep(~np.isnan(above))
    if not len(state.hidden_rows):
        return history, tags
    visible = ~np.isin(history.indices, state.hidden_rows)
    return history.keep(visible), tags.take(np.flatnonzero(visible))


def _features(
    state: State, index: ItemIndex, users: Users, floors: Csr, prominence: Floats, history: Csr, tags: Csr
) -> tuple[Ints, dict[int, str]]:
    """As `strongest_features`, with their words. A code is struck off when it first comes up: a vocabulary is long."""
    while True:
        features = strongest_features(index, users, floors, prominence, history, tags)
        rows = list(set(features.ravel().tolist()) - {-1})
        names = state.vocabulary.names.texts.cells(ints(rows))
        words = {row: in_words(name or "") for row, name in zip(rows, names, strict=True)}
        if all(words.values()):
            return features, words
        prominence[[row for row, word in words.items() if not word]] = 0


def _popularity(state: State, index: ItemIndex, cohort: Cohort, cells: Csr) -> Grounds:
    """What is the same for every user: their vectors agree in the dimensions that hold the items' biases."""
    counts = state.popular_scores.take(cells.indices, mode="clip") * (cells.indices < len(state.items))
    if cohort.popular or state.is_impersonal:
        return Grounds(counts, ["popular"] * len(counts))
    biases = np.flatnonzero(state.ranking.taste_dimensions == 0)
    items, local = index.covering(cells)
    values = (cohort.users.vectors[:, biases][cells.rows] * items.vectors[local.indices[:, None], biases]).sum(axis=1)
    if state.model.ranking is None and state.scale is not None:
        return Grounds(values, ["highly rated" if count else "" for count in counts.tolist()])
    return Grounds(values, ["popular" if count > state.usual_popularity else "" for count in counts.tolist()])


def _taste(state: State, index: ItemIndex, cells: Csr, features: Ints, liked: Csr) -> Grounds:
    """Lasting taste, told by the liked item that is nearest. `cells` holds what it adds."""
    scorer = state.ranking
    sources, sharing = witnesses(
        index, cells, features, liked.keep(_best_liked(liked)), scorer.taste_dimensions, scorer.head.neighbours
    )
    otherwise = "suits people of similar taste" if scorer.taste_dimensions.any() else ""
    phrases = [
        "like {}" if shares else "for fans of {}" if source >= 0 else "" if first >= 0 else otherwise
        for source, shares, first in zip(sources.tolist(), sharing.tolist(), features[:, 0].tolist(), strict=True)
    ]
    # A named feature raised the score even where the rest of the taste lowers it.
    return Grounds(floats(np.where(sharing, np.maximum(cells.data, 1e-30), cells.data)), phrases, sources, _POOLED)


def _best_liked(liked: Csr) -> Mask:
    kept = np.ones(len(liked.data), bool)
    for user in np.flatnonzero(liked.counts > _WITNESSES).tolist():
        start, stop = liked.indptr[user : user + 2]
        kept[start + np.argsort(-liked.data[start:stop], kind="stable")[_WITNESSES:]] = False
    return kept


def _endings(state: State, stated: list[Grounds]) -> list[str]:
    """For each cell, the words of the term that adds most, of those that have any."""
    best = [(0.0, "", -1)] * len(stated[0].values)
    for grounds in stated:
        sources = [-1] * len(best) if grounds.sources is None else grounds.sources.tolist()
        offers = zip((grounds.prominence * grounds.values).tolist(), grounds.phrases, sources, strict=True)
        best = [new if new[1] and new[0] > old[0] else old for old, new in zip(best, offers, strict=True)]
    rows = list({source for _, _, source in best} - {-1})
    labels = dict(zip(rows, state.labels(ints(rows)), strict=True))
    return [phrase.format(labels.get(source)) for _, phrase, source in best]


def _sentence(named: list[str], ending: str) -> str:
    others = [words for words in named[1:] if _letters(words) != _letters(named[0])]
    start = ", ".join(named[:1] + others[:1])
    return f"{start}; {ending}" if start and ending else start or ending or "no single reason"


def _letters(words: str) -> str:
    """So that "trip-hop" is not named beside "trip hop"."""
    return words.casefold().replace("-", "").replace(" ", "")
