"""Learned links between items: EASE (Steck, 2019), with features as further rows (Jeunen et al., 2020).

Each item's column of Z is regressed on all the others', where Z is the users' rows over the features' rows:

    B = I - P / diag(P),  P = (Z'Z + diag(link_penalty * sqrt(events of each item)))^-1

Unlike a cosine, a link is what an item says once the others are accounted for, so ten volumes of a series do not count
ten times, and a link may be negative.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from featrec.core.sparse import Csr, floats, ints, offsets
from featrec.core.stored import stored
from featrec.models.base import Run
from featrec.models.fcr.blend import Gain
from featrec.models.fcr.data import RankingData
from featrec.models.fcr.item_knn import ItemKnn
from featrec.models.fcr.settings import RankingSettings
from featrec.models.sampling import draw_users
from featrec.solvers.sparse_inverse import sparse_inverse

_MOST_EVENTS = 10_000_000
_MOST_WORTH = 10
_LINKS = 5_000_000


@stored("ease")
@dataclass(frozen=True)
class Ease(ItemKnn):
    name = "ease"
    default_gain = Gain(known=(-0.1, -0.15, -0.15, -0.05, 0, 0), activity=0.05)

    @classmethod
    def fit(cls, data: RankingData, settings: RankingSettings, run: Run) -> Sequence[Self]:
        if not settings.ease or settings.neighbours == 0:
            return ()
        limit = settings.neighbours or int(np.clip(_LINKS / np.count_nonzero(data.by_item.counts), 40, 300))
        weight = settings.link_features if settings.feature_weight and len(data.x.data) else 0
        key = weight, settings.link_penalty, limit
        label = "(chosen together, or alike)" if weight else cls.label
        return (cls(data.once((cls.name, *key), lambda: _regress(data, *key, run)), label),)


def _regress(data: RankingData, feature_weight: float, penalty: float, limit: int, run: Run) -> Csr:
    users = draw_users(data.by_user.counts, _MOST_EVENTS, np.random.default_rng([run.seed, 3]))
    events, known = data.event_weights.strengths(data.source.histories(users)).narrowed()
    weights = events.counts.clip(1) ** -0.5
    z = events.scale_rows(np.sqrt(weights / np.average(weights, weights=events.counts)))
    if feature_weight:
        # Features weigh as much as a typical item's events, or they would drown out very sparse ones.
        features, events_worth = data.x.take(known).transpose(), min(len(events.data) / len(known), _MOST_WORTH)
        z = Csr.stack([z, features.with_data(features.data * feature_weight * events_worth**0.5)])
    inverse, diagonal = sparse_inverse(z, floats(penalty * events.column_counts() ** 0.5), limit, run.workers)
    counts = np.zeros(data.by_item.shape[0], np.int64)
    counts[known] = inverse.counts
    return Csr(offsets(counts), ints(known)[inverse.indices], -inverse.data / diagonal[inverse.indices], len(counts))
