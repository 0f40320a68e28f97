"""One score split into its parts, and one user's tastes, each with the user's own items as evidence."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from featrec.interactions import Histories
from featrec.recommender.log import tags_of
from featrec.recommender.predictions import clipped
from featrec.recommender.scoring import Cohort
from featrec.recommender.state import Scorer, State
from featrec.recommender.steering import Lift
from featrec.recommender.tables import table
from featrec.sparse import Csr, Floats, Indices, floats

_NAMED = 3
_DOUBT = 2
"""A taste is averaged over the items that show it and this many that do not, so that one item counts for little."""


class Line(NamedTuple):
    feature: str
    contribution: float
    kind: str
    evidence: str = ""


class Evidence:
    """Names the items in one user's history that stand behind a contribution."""

    def __init__(self, state: State, history: Histories, about: int = -1) -> None:
        items = history.events.indices
        self._state = state
        self._history = history.keep(~np.isin(items, state.hidden_rows) & (items != about))

    @cached_property
    def _sorted(self) -> tuple[Indices, Indices, Floats]:
        """The features of the user's items in ascending order, each with its pair and how well it bears witness."""
        features, tags = self._state.features.take(self._history.events.indices), tags_of(self._history)
        ratings = self._history.ratings
        strength = self._history.events.data if ratings is None else np.nan_to_num(ratings - self._state.neutral_rating)
        # The user's own tag outweighs an item that merely has the feature, and their rating of it replaces the item's.
        tagged = np.where(np.isnan(tags.data), strength[tags.rows], tags.data - self._state.neutral_rating)
        columns = np.concatenate([tags.indices, features.indices])
        order = np.argsort(columns, kind="stable")
        pairs, strengths = (
            np.concatenate([tags.rows, features.rows]),
            np.concatenate([8 * tagged, strength[features.rows]]),
        )
        return columns[order], pairs[order], strengths[order]

    def of_feature(self, feature: int, contribution: float) -> str:
        columns, pairs, strengths = self._sorted
        span = slice(*np.searchsorted(columns, np.array([feature, feature + 1], columns.dtype)))
        sign = -1 if contribution < 0 and self._history.ratings is not None else 1
        return self.naming(self._history.events.indices[pairs[span]], sign * strengths[span])

    def of_vector(self, scorer: Scorer, item: int) -> str:
        """The items that the user did not dislike and that lie nearest this one."""
        items, ratings = self._history.events.indices, self._history.ratings
        items = items if ratings is None else items[~(ratings < self._state.neutral_rating)]
        vectors, target = scorer.catalogue.take(items).vectors, scorer.catalogue.take(np.array([item])).vectors[0]
        closeness = vectors @ target / np.maximum(np.linalg.norm(vectors, axis=1), 1e-30)
        nearest = np.argsort(-closeness, kind="stable")[: min(_NAMED, int((closeness > 0).sum()))]
        return self.naming(items[nearest], closeness[nearest]) if len(target) > 2 else ""

    def naming(self, items: Indices, strengths: Floats) -> str:
        shown = np.isin(items, self._history.events.indices) if len(items) else slice(None)
        ranked = items[shown][np.argsort(-strengths[shown], kind="stable")]
        first = np.array(list(dict.fromkeys(ranked[: 2 * _NAMED].tolist()))[:_NAMED], np.int64)
        more = len(np.unique(ranked)) - len(first)
        return "; ".join(self._state.labels(first)) + (f" and {more:,} more" if more else "")


def explain(state: State, scorer: Scorer, user: Cohort, item: int, lifts: list[Lift], clip: bool) -> pl.DataFrame:
    if user.popular:
        lines = [Line("(popularity)", float(state.popular_scores[item]), "popularity")]
    else:
        lines = _model_lines(state, scorer, user, item)
    for lift in lifts:
        if item in lift.items:
            name = state.vocabulary.names.take(np.array([lift.feature]))[0]
            lines.append(Line(f"({lift.kind}: {name})", float(lift.amount), lift.kind))
    lines.sort(key=lambda line: (line.kind == "baseline", -line.contribution))
    if clip and not user.popular:
        cell = Csr(np.arange(2), np.array([item], np.int32), floats([0]), len(scorer.catalogue))
        score = scorer.catalogue.pair_scores(user.users, cell)
        if excess := float(clipped(state, score)[0] - score[0]):
            lines.append(Line("(clipped to the scale)", excess, "clipping"))
    return table([pl.Series(name, column) for name, column in zip(Line._fields, zip(*lines, strict=True), strict=True)])


def _model_lines(state: State, scorer: Scorer, user: Cohort, item: int) -> list[Line]:
    parts, evidence = scorer.catalogue.explain(user.users, item), Evidence(state, user.histories, item)
    names = state.vocabulary.names.take(parts.features)
    lines = [
        Line(name, value, "feature", evidence.of_feature(feature, value))
        for name, feature, value in zip(names, parts.features.tolist(), parts.by_feature.tolist(), strict=True)
    ]
    if parts.itself:
        nearest = evidence.of_vector(scorer, item) if parts.itself > 0 else ""
        lines.append(Line("(the item itself)", parts.itself, "itself", nearest))
    if len(parts.neighbours):
        total = float(parts.by_neighbour.sum(dtype=np.float64))
        sources = evidence.naming(parts.neighbours, parts.by_neighbour * (-1 if total < 0 else 1))
        lines.append(Line("(chosen together)", total, "neighbours", sources))
    return [*lines, Line("(baseline)", parts.baseline, "baseline")]


def profile(state: State, user: Cohort, k: int) -> pl.DataFrame:
    """taste(t) = the mean contribution of t to the scores of the user's own items, shrunk by `_DOUBT`."""
    catalogue = state.rating.catalogue
    items = catalogue.take(user.histories.events.indices)
    features, at, counts = np.unique(items.features.indices, return_inverse=True, return_counts=True)
    shared, own = catalogue.tastes(user.users, features)
    rows = items.features.rows
    contributions = items.features.data * (items.shared[rows] * shared[at] + items.direct[rows] * own[at])
    tastes = floats(np.bincount(at, contributions, len(features)) / (counts + _DOUBT))

    order = np.argsort(-tastes, kind="stable")
    likes, dislikes = order[tastes[order] > 0][:k], order[tastes[order] < 0][-k:]
    # Without ratings, nothing in a history says that the user disliked it.
    shown = likes if state.scale is None else np.concatenate([likes, dislikes])
    evidence = Evidence(state, user.histories)
    witnesses = [evidence.of_feature(int(features[t]), float(tastes[t])) for t in shown]
    names = state.vocabulary.names.take(features[shown]).alias("feature")
    return table([names, pl.Series("taste", tastes[shown]), pl.Series("evidence", witnesses, pl.String)])
