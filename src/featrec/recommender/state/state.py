"""Everything that a recommender knows. An update makes a new state that shares all it can with the old one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featrec.core.histories import Histories
from featrec.core.patched import Patched
from featrec.core.sparse import Csr, Floats, Indices, Ints, Mask, floats
from featrec.core.stored import stored
from featrec.data.entities.blocks import FeatureBlock
from featrec.data.entities.table import Entities
from featrec.data.entities.vocabulary import Vocabulary
from featrec.data.ids import Ids
from featrec.data.schema import Schema
from featrec.models.base import Head, Model
from featrec.models.grades import Grades
from featrec.models.trends import Moment, Trends
from featrec.recommender.state.loose_tags import LooseTags
from featrec.scoring.items import Items
from featrec.scoring.scorer import ItemIndex

_SAMPLE = 128


@dataclass(frozen=True)
class Scorer:
    """A head with its items as they now stand."""

    head: Head
    index: ItemIndex

    @cached_property
    def taste_dimensions(self) -> Floats:
        """1 where users' vectors differ. The other dimensions hold biases, which do not make items alike."""
        vectors = self.head.user_vectors
        return floats((vectors[:_SAMPLE] != vectors[:1]).any(axis=0))


@stored(
    "state",
    "model schema scale tagged loose_tags placed rarity log audiences warm unchanged popularity hidden hidden_rows "
    "n_fitted_attributes report meta trends",
    users="user_table",
    items="item_table",
)
@dataclass(frozen=True, kw_only=True, eq=False)
class State:
    model: Model
    schema: Schema
    scale: tuple[float, float] | None
    """The lowest and the highest rating at the fit."""
    user_table: Entities
    item_table: Entities
    tagged: Patched[Csr] | None
    """items x features: the catalogue's weights plus the number of users who gave each tag. None without tags."""
    loose_tags: LooseTags
    placed: tuple[Patched[Items], ...]
    """For each head, its items under those that were corrected or added since the fit."""
    rarity: Floats
    """Each fitted feature's IDF, by which `similar` weighs it whatever the model."""
    log: Patched[Histories]
    """users x items"""
    audiences: Patched[Histories]
    """items x users, for the items that are not `warm`."""
    warm: Mask
    """The fitted items that had events at the fit."""
    unchanged: Mask
    """The fitted users whose stored history is the one that they were fitted on."""
    popularity: Patched[Floats]
    n_fitted_attributes: int = 0
    hidden: frozenset[str]
    hidden_rows: Ints
    """Of the hidden ids, those that the model has."""
    report: tuple[str, ...]
    meta: dict[str, Any]
    trends: Trends | None = None
    """Those of the ranking head, once events have come since the fit."""
    _derived: dict[Any, Any] = field(default_factory=dict)

    def derived[T](self, function: Callable[[State], T]) -> T:
        """function(self), worked out once. It must read only what was fitted, since every later state shares it."""
        if function not in self._derived:
            self._derived[function] = function(self)
        found: T = self._derived[function]
        return found

    @cached_property
    def users(self) -> Ids:
        return self.user_table.ids

    @cached_property
    def items(self) -> Ids:
        return self.item_table.ids

    @cached_property
    def titles(self) -> Patched[pl.Series] | None:
        return self.item_table.titles

    @property
    def vocabulary(self) -> Vocabulary:
        return self.item_table.vocabulary

    @cached_property
    def features(self) -> FeatureBlock[Csr]:
        """The items' features, tags included."""
        return self.item_table.features if self.tagged is None else FeatureBlock(self.tagged, self.vocabulary)

    @cached_property
    def scorers(self) -> tuple[Scorer, ...]:
        """The ranking head and then the rating head, of those that the model has."""
        pairs = zip(self.model.heads, self.placed, strict=True)
        return tuple(Scorer(head, ItemIndex(head.feature_vectors, items)) for head, items in pairs)

    @property
    def ranking(self) -> Scorer:
        return self.scorers[0]

    @property
    def rating(self) -> Scorer:
        return self.scorers[-1]

    @property
    def n_fitted_features(self) -> int:
        return len(self.rarity)

    @property
    def is_impersonal(self) -> bool:
        """Whether the model itself is the list of popular items."""
        return self.ranking.head.impersonal

    @property
    def grades(self) -> Grades | None:
        """The aspects on which the rating head grades items, if it does."""
        return getattr(self.model.rating, "grades", None)

    @property
    def top_rating(self) -> float:
        return np.nan if self.scale is None else self.scale[1]

    @property
    def neutral_rating(self) -> float:
        return neutral_rating(self.scale)

    @cached_property
    def popular_scores(self) -> Floats:
        """What ranks the list of someone of whom nothing is known."""
        counted = self.popularity.whole
        counted = counted if len(counted) == len(self.items) else np.pad(counted, (0, len(self.items) - len(counted)))
        return counted if self.live_trends is None else self.live_trends.popular(counted, self.live_trends.listed)

    @cached_property
    def usual_popularity(self) -> float:
        """The mean of the `popular_scores` that are not 0."""
        return float(self.popular_scores.sum() / (np.count_nonzero(self.popular_scores) or 1))

    @cached_property
    def live_trends(self) -> Trends | None:
        return self.trends or self.ranking.head.trends

    def moment(self, at: int | None) -> Moment:
        """By default the time of the newest events."""
        trends = self.live_trends
        return Moment(at if at is not None else self.schema.now if trends is None else trends.now, trends)

    @cached_property
    def visible(self) -> Floats | None:
        """Offsets that take the hidden items out of a list."""
        if not len(self.hidden_rows):
            return None
        offsets = np.zeros(len(self.items), np.float32)
        offsets[self.hidden_rows] = -np.inf
        return offsets

    def find_user(self, user: Any) -> int:
        """-1 for an unknown user, or for None, a visitor."""
        return -1 if user is None else self.users.find_one(user)

    def is_as_fitted(self, rows: Indices) -> Mask:
        known = (rows >= 0) & (rows < len(self.unchanged))
        if len(self.unchanged):
            known &= self.unchanged.take(rows, mode="clip")
        return known & ~self.log.is_patched(rows) if self.log.patches else known

    def is_warm(self, items: Indices) -> Mask:
        return (items < len(self.warm)) & self.warm.take(items, mode="clip")

    def histories(self, rows: Indices) -> Histories:
        return self.for_heads(self.log.take(rows))

    def for_heads(self, histories: Histories) -> Histories:
        """Without the tags that the fit never saw."""
        if histories.tags is None or histories.tags.width == self.n_fitted_features:
            return histories
        return replace(histories, tags=self.fitted_columns(histories.tags))

    def fitted_columns(self, features: Csr) -> Csr:
        """Without the features that the fit never saw, for which no head has weights."""
        return features.first_columns(self.n_fitted_features)

    def attributes(self, users: Indices) -> Csr | None:
        """users x the attributes that the fit saw, if it saw any."""
        if not (width := self.n_fitted_attributes):
            return None
        matrix = self.user_table.features.take(users)
        return matrix if matrix.width == width else matrix.first_columns(width)

    def vectors(self, items: Indices) -> dict[str, Floats]:
        return {name: block.take(items) for name, block in self.item_table.vectors.items()}

    def labels(self, items: Indices) -> list[str]:
        """What to call items in a sentence: their titles, or else their ids."""
        titles: list[str] = [""] * len(items) if self.titles is None else self.titles.cells(items)
        if all(titles):
            return titles
        return [title or text for title, text in zip(titles, self.items.texts.cells(items), strict=True)]


def neutral_rating(scale: tuple[float, float] | None) -> float:
    """The middle of the scale: a rating below it is a dislike."""
    return 0.0 if scale is None else (scale[0] + scale[1]) / 2


def votes(histories: Histories, scale: tuple[float, float] | None) -> Floats:
    """What each pair adds to its item's popularity: 1 however often it recurs, less once faded, 0 for a dislike."""
    counted = np.minimum(histories.events.data, 1)
    return counted if histories.ratings is None else counted * ~(histories.ratings < neutral_rating(scale))


def popularity(histories: Histories, scale: tuple[float, float] | None) -> NDArray[np.float64]:
    """Each item's votes. Blocks of users add up."""
    return histories.events.with_data(votes(histories, scale)).column_sums()
