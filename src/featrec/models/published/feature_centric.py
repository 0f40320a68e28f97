"""What `fcr-a`, `fcr-u` and `fcr-r` share: everything up to the predicted feature ratings p_it = u_i . f_t."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from featrec.core.histories import FeatureRatings, Histories
from featrec.core.interactions import Interactions
from featrec.core.sparse import Csr, Floats, Mask
from featrec.core.stored import stored
from featrec.core.threads import Workers, balanced_spans
from featrec.errors import InputError
from featrec.models.base import Audience, Head, Run
from featrec.models.published.collaborative import Settings, factorize
from featrec.models.published.common import average, or_else
from featrec.scoring.items import Items
from featrec.solvers.explicit_als import Cells, Penalties, solve


def _feature_ratings(data: Interactions, workers: Workers) -> FeatureRatings:
    """A block of users at a time: before they are merged into bags, the values far outnumber the ratings."""
    histories, features = data.histories, data.features
    blocks = workers.map(
        lambda span: histories.span(*span).feature_ratings(features), balanced_spans(histories.events.indptr)
    )
    return FeatureRatings(
        Csr.stack([block.counts for block in blocks]), np.concatenate([block.means for block in blocks])
    )


@stored("feature-tastes", "feature_vectors known typical_user typical_feature penalty")
@dataclass(frozen=True)
class Tastes:
    """The outcome of collaborative filtering on feature ratings."""

    feature_vectors: Floats
    known: Mask
    """The features that have a rating. The others have no p_it, and are left out of every B_j."""
    typical_user: Floats
    """Stands in for a user with no feature rating."""
    typical_feature: Floats
    """Stands in for the features of an item that has no known one."""
    penalty: float

    @classmethod
    def learn(cls, data: Interactions, settings: Settings, run: Run) -> tuple[Floats, Tastes]:
        """The users' vectors, and the rest."""
        bags = _feature_ratings(data, run.workers)
        sizes = bags.counts.column_sums()
        return cls.of(lambda: factorize(bags, settings, run), bags.counts.counts > 0, sizes, settings)

    @classmethod
    def of(
        cls, factorized: Callable[[], tuple[Floats, Floats]], active: Mask, sizes: NDArray[Any], settings: Settings
    ) -> tuple[Floats, Tastes]:
        """`learn`, given how to factorize, which users have a feature rating, and how many each feature has."""
        assert settings.penalty
        if not active.any():
            raise InputError("no rated item has features, which this model needs; give features or tags, or use fcr")
        users, features = factorized()
        tastes = cls(features, sizes > 0, average(users, active), average(features, sizes), settings.penalty)
        return or_else(users, active, tastes.typical_user), tastes

    def bags(self, features: Csr) -> Csr:
        """B_j, as an items x features matrix of ones."""
        known = features.keep(self.known[features.indices])
        return known.binary()

    def fold_users(self, histories: Histories, items: Items) -> Floats:
        bags = histories.feature_ratings(items.features)
        counts, used = bags.counts.narrowed()
        vectors = solve(Cells.local(counts, bags.means), self.feature_vectors[used], Penalties(self.penalty))
        return or_else(vectors, counts.keep(self.known[bags.counts.indices]).counts > 0, self.typical_user)

    def averaged(self, features: Csr) -> Items:
        """Items whose vector is the mean of their features'."""
        bags = self.bags(features)
        stand_in = np.outer(bags.counts == 0, self.typical_feature)
        return Items.build(bags.scale_rows(1 / np.maximum(bags.counts, 1)), self.feature_vectors, stand_in)


@stored("fcr-a", "tastes")
@dataclass(frozen=True, kw_only=True)
class Averaging(Head):
    """score(i, j) = the mean of p_it over B_j."""

    tastes: Tastes

    @classmethod
    def fit(cls, data: Interactions, settings: Settings, run: Run) -> Self:
        return cls.of(data.features, *Tastes.learn(data, settings, run))

    @classmethod
    def of(cls, features: Csr, users: Floats, tastes: Tastes) -> Self:
        return cls(
            user_vectors=users,
            user_baselines=np.zeros(len(users), np.float32),
            feature_vectors=tastes.feature_vectors,
            items=tastes.averaged(features),
            tastes=tastes,
        )

    def fold_users(self, histories: Histories, items: Items) -> tuple[Floats, Floats]:
        return self.tastes.fold_users(histories, items), np.zeros(histories.events.height, np.float32)

    def fold_items(self, features: Csr, itself: Items | None = None, audience: Audience | None = None) -> Items:
        return self.tastes.averaged(features)
