"""SIM (after Gedikli and Jannach): support vector regression on a user's inferred feature preferences.

    score(i, j) = m_i + sum over the item's features of x_jt * (c_t + w_t * preference_it)

m_i is the user's mean rating, and preference_it is how far their ratings of feature t lie above it. Both are damped.
There is no latent space: a user has no preference for a feature that they never met.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array, hstack
lazy from sklearn.svm import LinearSVR

from featrec.core.histories import Histories
from featrec.core.interactions import Interactions
from featrec.core.sparse import Csr, Floats, floats, offsets
from featrec.core.stored import stored
from featrec.models.base import Audience, Head, Model, Run, Seen
from featrec.models.published.common import warnings_for
from featrec.models.settings import Penalty, Weight
from featrec.models.tfidf import inverse_frequency, weigh
from featrec.scoring.items import Items
from featrec.scoring.parts import FeatureMatch
from featrec.scoring.scorer import Part, Users


@dataclass(frozen=True)
class Settings:
    cost: Penalty = 0.1
    epsilon: Weight = 0.1
    damping: Penalty = 3.0
    """A mean or a preference is shrunk as if by this many more neutral ratings."""


@stored("sim", "idf weights mean damping")
@dataclass(frozen=True, kw_only=True)
class Sim(Head):
    """Its `feature_vectors` are the one column c, and every user's vector is (1)."""

    idf: Floats
    weights: Floats
    mean: float
    damping: float

    def fold_users(self, histories: Histories, items: Items) -> tuple[Floats, Floats]:
        return _users(histories.rating_matrix(), self.mean, self.damping)

    def fold_items(self, features: Csr, itself: Items | None = None, audience: Audience | None = None) -> Items:
        return Items.build(weigh(features, self.idf), self.feature_vectors)

    def parts(self, users: Users, seen: Seen) -> tuple[Part, ...]:
        histories, items = seen.local, seen.items
        bags = histories.feature_ratings(items.features)
        counts = bags.counts
        preferences = _excess(counts.data * bags.means, counts.data, users.baselines[counts.rows], self.damping)
        return (FeatureMatch(counts.with_data(self.weights[counts.indices] * preferences)),)


def _excess(totals: Any, counts: Any, neutral: Any, damping: float) -> Floats:
    """How far a mean lies above `neutral`, damped."""
    return floats((totals - counts * neutral) / (counts + np.float32(damping)))


def _users(ratings: Csr, mean: float, damping: float) -> tuple[Floats, Floats]:
    baselines = _excess(ratings.row_sums(), ratings.counts, mean, damping) + np.float32(mean)
    return np.ones((ratings.height, 1), np.float32), baselines


def _examples(histories: Histories, x: Csr, mean: float, damping: float) -> tuple[Csr, Csr, Floats]:
    """For each rating: x_jt, x_jt * preference_it and r_ij - m_i.

    Each rating is left out of its own m_i and preferences. Otherwise the regression would find its target among its
    inputs, and learn to trust the rarest features most.
    """
    rated = histories.rated()
    ratings = rated.rating_matrix()
    users = ratings.rows
    means = mean + _excess(ratings.row_sums()[users] - ratings.data, ratings.counts[users] - 1, mean, damping)

    present = x.take(ratings.indices)
    pairs, features = present.rows, present.indices
    each_alone = replace(rated, events=rated.events._replace(indptr=offsets(np.ones(len(users), np.int64))))
    totals, counts = _bags_at(rated, x, users[pairs], features) - _bags_at(each_alone, x, pairs, features)
    preferred = present.with_data(present.data * _excess(totals, counts, means[pairs], damping))
    return present, preferred.keep(counts > 0), floats(ratings.data - means)


def _bags_at(histories: Histories, x: Csr, rows: Any, features: Any) -> Floats:
    """The totals and the sizes of the given cells' bags, as two rows."""
    if not len(rows):
        return np.zeros((2, 0), np.float32)
    bags = histories.feature_ratings(x)
    sums = bags.counts.with_data(bags.counts.data * bags.means), bags.counts
    return floats([matrix.scipy()[rows, features] for matrix in sums])


def _regress(present: Csr, preferred: Csr, targets: Floats, spread: float, settings: Settings) -> tuple[Floats, Floats]:
    """c and w. Each w_t is a weight that all features share plus its own, so a rare feature gets the usual one.

    Ratings are measured in units of `spread`, so that one `cost` suits every scale.
    """

    preferred = preferred.with_data(preferred.data / spread)
    shared = csr_array(preferred.row_sums()[:, None])
    svr = LinearSVR(
        C=settings.cost,
        epsilon=settings.epsilon / spread,
        loss="squared_epsilon_insensitive",
        dual=False,
        fit_intercept=False,
        random_state=0,
    )
    found = svr.fit(hstack([present.scipy(), preferred.scipy(), shared], "csr"), targets / spread).coef_
    return floats(found[: present.width] * spread), floats(found[present.width : -1] + found[-1])


def fit(data: Interactions, settings: Settings, run: Run) -> Model:
    ratings = data.histories.rating_matrix()
    idf = inverse_frequency(data.features, ratings.column_counts() > 0)
    x, mean = weigh(data.features, idf), float(ratings.data.mean(dtype=np.float64))
    spread = float(ratings.data.std(dtype=np.float64)) or 1.0
    run.progress("Regressing on preferences", 0, 0)
    intercepts, weights = _regress(*_examples(data.histories, x, mean, settings.damping), spread, settings)
    vectors, baselines = _users(ratings, mean, settings.damping)
    head = Sim(
        user_vectors=vectors,
        user_baselines=baselines,
        feature_vectors=intercepts[:, None],
        items=Items.build(x, intercepts[:, None]),
        idf=idf,
        weights=weights,
        mean=mean,
        damping=settings.damping,
    )
    return Model(name="sim", settings=asdict(settings), rating=head, warnings=warnings_for("sim", data))
