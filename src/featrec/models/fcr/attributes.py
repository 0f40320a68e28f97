"""Users' attributes: how much more or less often than others the users with some attributes choose each item.

    term(i, j) = log(1 + sum over a of y_ia * lift_aj),  lift_aj = W_aj / (p_j + p_typical)

Here p_j is the share of all users who chose j, and W comes from a regression of their choices on their attributes.
Added to the item's fame, log(1 + p_j / p_typical), the term gives its fame among such users: the user cold start.
With n events it counts 1 / sqrt(1 + n) times, and times its gain.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from featrec.core.sparse import Csr, Floats, Offsets, floats
from featrec.core.stored import stored
from featrec.models.base import Run, Seen
from featrec.models.fcr.blend import Gain
from featrec.models.fcr.data import RankingData
from featrec.models.fcr.settings import RankingSettings
from featrec.models.fcr.term import Term
from featrec.models.sampling import commonest_attributes, draw_users, only_columns
from featrec.scoring.parts import AttributeLifts
from featrec.scoring.scorer import Part
from featrec.solvers.shrunk_regression import shrunk_regression

_MOST_EVENTS = 5_000_000
_MOST_ITEMS = 10_000


@stored("attributes", "columns items lifts gains")
@dataclass(frozen=True)
class Attributes(Term):
    name = "attributes"
    default_gain = Gain(activity=-0.3).times(0.5)
    has_own_scale = True

    columns: Offsets
    items: Offsets
    """The attributes that were learned and the items that they lift, both ascending."""
    lifts: Floats
    """These attributes x these items."""
    gains: Floats
    """Of these items. They were learned on users with a history, and count for no others."""

    @classmethod
    def fit(cls, data: RankingData, settings: RankingSettings, run: Run) -> Sequence[Self]:
        if (attributes := data.source.user_features) is None:
            return ()
        return data.once(cls.name, lambda: cls._learn(data, attributes, run))

    @classmethod
    def _learn(cls, data: RankingData, attributes: Csr, run: Run) -> Sequence[Self]:
        users = draw_users(data.by_user.counts, _MOST_EVENTS, np.random.default_rng([run.seed, 4]))
        users, counts = users[data.by_user.counts[users] > 0], data.by_item.counts
        y, columns = commonest_attributes(attributes.take(users))
        if not len(columns):
            return ()
        items = np.sort(np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_ITEMS)])
        x = only_columns(data.event_weights.strengths(data.source.histories(users)), items).scipy()
        shares, described = x.mean(axis=0), x[np.flatnonzero(y.counts)]
        variances = (described**2).mean(axis=0) - 2 * shares * described.mean(axis=0) + shares**2
        cross = (y.scipy().T @ x).toarray() - np.outer(floats(y.column_sums()), shares)
        weights = shrunk_regression((y.scipy().T @ y.scipy()).toarray(), cross, variances.clip(0))
        typical = np.exp(np.average(np.log(counts.clip(1)), weights=counts)) / np.count_nonzero(data.by_user.counts)
        lifts = floats(weights / (shares + typical))
        return (cls(columns, items, lifts, np.ones(len(items), np.float32)),) if lifts.any() else ()

    def weighted(self, gains: Floats) -> Self:
        return replace(self, gains=gains[self.items])

    def part(self, seen: Seen, strengths: Csr, gains: Floats) -> Part:
        y, counts = only_columns(seen.attributes or Csr.empty(strengths.height, 0), self.columns), strengths.counts
        fading = floats(gains / np.sqrt(1 + counts))
        return AttributeLifts(y, self.columns, self.lifts, self.items, fading, self.gains, counts == 0)
