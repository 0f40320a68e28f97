"""TF-IDF matching: score(i, j) = the cosine between the item's features and the sum of the user's items'."""

from dataclasses import dataclass, replace

import numpy as np

from featrec.interactions import Histories, Interactions
from featrec.models.base import Audience, Head, Model, Run
from featrec.models.weighting import inverse_frequency, weigh
from featrec.ranking.form import Items, Users
from featrec.sparse import Csr, Floats


@dataclass(frozen=True)
class Settings:
    pass


@dataclass(frozen=True, kw_only=True)
class Matching(Head):
    kind = "content"

    idf: Floats
    neutral: float
    """With ratings, items count by how far they were rated above this."""

    def fold_users(self, histories: Histories, items: Items) -> tuple[Floats, Floats]:
        return _nobody(histories.events.height)

    def fold_items(self, features: Csr, itself: Items | None = None, audience: Audience | None = None) -> Items:
        return Items.build(weigh(features, self.idf), self.feature_vectors)

    def add_evidence(self, users: Users, histories: Histories, items: Items) -> Users:
        weights = np.log1p(histories.events.data)
        if histories.ratings is not None:
            weights *= np.nan_to_num(histories.ratings - self.neutral, nan=1)
        events = histories.events.with_data(weights)._replace(width=len(items))
        profiles = Csr.from_scipy(events.scipy() @ items.features.scipy())
        lengths = np.sqrt(profiles.with_data(profiles.data**2).row_sums())
        return replace(users, own=profiles.scale_rows(1 / np.maximum(lengths, 1e-15)))


def _nobody(users: int) -> tuple[Floats, Floats]:
    return np.zeros((users, 1), np.float32), np.zeros(users, np.float32)


def fit(data: Interactions, settings: Settings, run: Run) -> Model:
    idf = inverse_frequency(data.features, data.histories.events.column_counts() > 0)
    ratings = data.histories.rating_matrix().data
    vectors, baselines = _nobody(data.n_users)
    feature_vectors = np.zeros((data.n_features, 1), np.float32)
    head = Matching(
        user_vectors=vectors,
        user_baselines=baselines,
        feature_vectors=feature_vectors,
        items=Items.build(weigh(data.features, idf), feature_vectors),
        idf=idf,
        neutral=float(ratings.min() + ratings.max()) / 2 if np.ptp(ratings) else float(ratings[0]) - 1,
    )
    return Model(name="content", settings={}, ranking=head)
