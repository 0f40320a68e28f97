"""The items of a user's own history that stand behind a contribution or a taste."""

from functools import cached_property

import numpy as np

from featrec.core.histories import Histories
from featrec.core.sparse import Floats, Indices, Mask, floats
from featrec.recommender.explain.naming import Naming
from featrec.recommender.query.liking import bars
from featrec.recommender.state.state import Scorer, State

_NAMED = 3
_OWN_TAG = 8
"""How far the user's own tag outweighs, as a witness, an item that merely has the feature."""


class Evidence:
    """For one user. Only what they liked speaks for an item, and only what they did not speaks against a feature."""

    def __init__(self, state: State, history: Histories, about: int = -1) -> None:
        items = history.events.indices
        self._state, self._is_rated = state, history.ratings is not None
        self._own_tags = history.tags_or_empty().indices
        self._bar = bars(state, history)[0] if self._is_rated else 0
        self._history = history.keep(~np.isin(items, state.hidden_rows) & (items != about))

    def may_name(self, features: Indices, naming: Naming) -> Mask:
        """A user's own tags are no secret to them."""
        is_own = np.isin(features, self._own_tags) & ~np.isin(features, naming.barred)
        return naming.allows(self._state, features) | is_own

    @cached_property
    def _sorted(self) -> tuple[Indices, Indices, Floats, Mask]:
        """The features of the user's items in ascending order, each with its pair, its rating (or else its weight),
        and whether the user tagged it. Their rating of a tag replaces that of the item."""
        features, tags = self._state.features.take(self._history.events.indices), self._history.tags_or_empty()
        of_pairs = self._history.events.data if self._history.ratings is None else self._history.ratings
        of_tags = np.where(np.isnan(tags.data) | (not self._is_rated), of_pairs[tags.rows], tags.data)
        columns, pairs = np.concatenate([tags.indices, features.indices]), np.concatenate([tags.rows, features.rows])
        order = np.unique(columns.astype(np.int64) * len(of_pairs) + pairs, return_index=True)[1]
        values = np.concatenate([of_tags, of_pairs[features.rows]])
        return columns[order], pairs[order], values[order], order < len(of_tags)

    def mean_ratings(self, features: Indices) -> Floats:
        """Over the user's rated items that have each feature, and NaN where there is none."""
        columns, _, values, _ = self._sorted
        rated, size = ~np.isnan(values), int(features.max(initial=0)) + 1
        sums, counts = (np.bincount(columns[rated], weights, size)[features] for weights in (values[rated], None))
        return floats(sums / np.where(counts > 0, counts, np.nan))

    def of_feature(self, feature: int, contribution: float) -> str:
        """The best witnesses and, if there are more, a summary: "A; B; C (9 of 40 items, rated 4.6 on average)"."""
        columns, pairs, values, tagged = self._sorted
        entries = slice(*np.searchsorted(columns, np.array([feature, feature + 1], columns.dtype)))
        items, values = self._history.events.indices, values[entries]
        if not len(values):
            return "on no other item of theirs"
        strengths = np.nan_to_num(values - self._bar) * np.where(tagged[entries], _OWN_TAG, 1)
        agree = (strengths < 0) == (contribution < 0) if self._is_rated else np.ones(len(values), bool)
        names = self._naming(items[pairs[entries]][agree], np.abs(strengths[agree]))
        if len(values) <= _NAMED and agree.all():
            return names
        rated = f", rated {np.nanmean(values):.1f} on average" if self._is_rated and not np.isnan(values).all() else ""
        summary = f"{len(values):,} of {len(items):,} items{rated}"
        return f"{names} ({summary})" if names else summary

    def mean_given(self, aspect: int) -> float | None:
        """The user's own mean rating of an aspect."""
        tags = self._history.tags_or_empty()
        given = tags.data[(tags.indices == aspect) & ~np.isnan(tags.data)]
        return float(given.mean()) if len(given) else None

    def of_vector(self, scorer: Scorer, item: int) -> str:
        """The liked items that lie nearest this one."""
        vectors = scorer.index.take(np.append(self._liked, item)).vectors * scorer.taste_dimensions
        closeness = vectors[:-1] @ vectors[-1] / np.maximum(np.linalg.norm(vectors[:-1], axis=1), 1e-30)
        return self._naming(self._liked[closeness > 0], closeness[closeness > 0])

    def of_links(self, items: Indices, values: Floats, total: float) -> str:
        """Of the items whose `values` add up to a term, those that pull its way."""
        shown = np.isin(items, self._liked if total > 0 else self._history.events.indices) & (values * total > 0)
        return self._naming(items[shown], np.abs(values[shown]))

    @cached_property
    def _liked(self) -> Indices:
        items, ratings = self._history.events.indices, self._history.ratings
        return items if ratings is None else items[~(ratings < self._bar)]

    def _naming(self, items: Indices, strengths: Floats) -> str:
        return "; ".join(self._state.labels(items[np.argsort(-strengths, kind="stable")[:_NAMED]]))
