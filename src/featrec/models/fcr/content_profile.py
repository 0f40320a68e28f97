"""The content profile: a Rocchio vector of the features of the user's items, matched with each item's.

    own_it = shrinkage_t * sum over the user's items k of strength_ik * count_k^(-1/4) * x_kt

Only its largest entries are kept. It holds a single author or niche tag, which factors are too coarse for, and so does
much for the item cold start.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from featrec.core.sparse import Csr, Floats, Offsets, floats, ints
from featrec.core.stored import stored
from featrec.models.base import Run, Seen
from featrec.models.fcr.blend import Gain
from featrec.models.fcr.data import RankingData
from featrec.models.fcr.event_weights import EventWeights
from featrec.models.fcr.settings import RankingSettings
from featrec.models.fcr.term import Term
from featrec.scoring.items import Items
from featrec.scoring.parts import FeatureMatch
from featrec.scoring.scorer import Part
from featrec.solvers.sparse_product import at_length, largest_products

_FEATURES = 200
_COMMON = 300
"""Factors hold a feature on more items than this well enough, and scoring it directly would be slow."""
_RIDGE = np.float32(0.5)


@stored("content-profile", "shrinkage selected event_weights known_items")
@dataclass(frozen=True)
class ContentProfile(Term):
    name = "content_profile"
    default_gain = Gain(known=(-1.0, -0.1, -0.2, 0, 0, 0), new=(-1.2, 0, -0.2, -0.1, 0, 0), activity=0.2)

    shrinkage: Floats
    """1 / (1/2 + sum over known items of x_jt^2): the diagonal of a ridge regression from features to choices."""
    selected: float
    """The weight of the tags that the user chose."""
    event_weights: EventWeights
    known_items: bool = True
    """Whether the term counts for items with events too, and not for new ones alone."""

    @classmethod
    def fit(cls, data: RankingData, settings: RankingSettings, run: Run) -> Sequence[Self]:
        if not (settings.own and len(data.x.data)):
            return ()
        shrinkage, by_feature = np.full(data.x.width, 1 / _RIDGE), data.prior.by_feature
        shrinkage[data.prior.columns] = (by_feature.counts <= _COMMON) / (_RIDGE + by_feature.row_squares())
        return (cls(shrinkage, settings.selected, data.event_weights),)

    def without_features_of_known_items(self) -> Self:
        return replace(self, known_items=False)

    def place(self, items: Items, counts: Offsets, gains: Floats, given: Mapping[str, Floats]) -> Items:
        direct = floats(gains if self.known_items else gains * (counts == 0))
        return replace(items, direct=direct, extras=items.extras | {"rarity": floats(counts.clip(1) ** -0.25)})

    def part(self, seen: Seen, strengths: Csr, gains: Floats) -> Part:
        history, features, tags = seen.local.events, seen.items.features, seen.local.tags
        history = history.with_data(strengths.data * seen.items.extras["rarity"][history.indices])
        if tags is not None and self.selected and len(tags.data):
            history, features = self._with_tags(history, features, tags)
        return FeatureMatch(at_length(largest_products(history, features, self.shrinkage, _FEATURES), gains))

    def _with_tags(self, history: Csr, features: Csr, tags: Csr) -> tuple[Csr, Csr]:
        """Each pair twice: with its item's features, and with its tags, which together are about as long."""
        liked = tags.with_data(self.event_weights.liking(tags.data))
        rows = Csr.stack(
            [features.take(history.indices), liked.scale_rows(self.selected * tags.counts.clip(1) ** -0.5)]
        )
        pairs = np.arange(len(history.data))
        both = ints(np.column_stack([pairs, pairs + len(pairs)]).ravel())
        return Csr(2 * history.indptr, both, np.repeat(history.data, 2), rows.height), rows
