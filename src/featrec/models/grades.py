"""An item's *grade* on an aspect: how its reviews rated that aspect, against the typical item.

Nearly every hotel has rooms, so having the aspect says nothing. In x the grade takes the place of its presence:

    x_jt = unit_t * (mean_jt - typical_t) * n_jt / (n_jt + 2),    over the n_jt ratings of aspect t of item j
"""

from dataclasses import dataclass, replace

import numpy as np

from featrec.core.cells import cell_keys
from featrec.core.histories import Histories
from featrec.core.sparse import Csr, Floats, Ints, floats, ints, offsets
from featrec.core.stored import stored
from featrec.scoring.items import Items

_LEAST_SHARE = 0.1
_DOUBT = 2
_LEAST_SPREAD = 1e-3
_PENALTY = 0.3


def general_aspects(histories: Histories, catalogue: Csr) -> Ints:
    """The features that reviews rate as a matter of course, ascending.

    A tag that few reviews rate, or that a features file gives too, tells items apart by its presence and is not one.
    """
    tags = histories.tags
    if tags is None or not (is_rated := ~np.isnan(tags.data)).any():
        return ints([])
    common = np.bincount(tags.indices[is_rated]) >= _LEAST_SHARE * np.count_nonzero(tags.counts)
    return ints([t for t in np.flatnonzero(common) if t not in catalogue.indices])


@stored("grades", "features typical spreads")
@dataclass(frozen=True)
class Grades:
    features: Ints
    """The graded aspects, ascending. The arrays below have one value for each, in points of its own scale."""
    typical: Floats
    """The mean over all reviews."""
    spreads: Floats
    """How far an item usually is from that."""

    @classmethod
    def measure(cls, features: Ints, sums: Floats, counts: Floats, width: int) -> tuple[Grades, Csr]:
        """From the sum and the number of ratings, as items x aspects. Also returns the grades' part of x."""
        typical = sums.sum(axis=0, dtype=np.float64) / counts.sum(axis=0, dtype=np.float64)
        points = (sums - typical * counts) / (counts + _DOUBT)
        spreads = np.sqrt(np.average(points**2, axis=0, weights=counts))
        grades = cls(features, floats(typical), floats(np.maximum(spreads, _LEAST_SPREAD)))
        rows, columns = np.nonzero(counts)
        x = points[rows, columns] * grades.units[columns]
        return grades, Csr(offsets(np.count_nonzero(counts, axis=1)), features[columns], floats(x), width)

    @property
    def units(self) -> Floats:
        """x for each point. Whatever their scales, an item's grades have about unit length, as a field does."""
        return floats(1 / (self.spreads * np.sqrt(len(self.features))))

    def without(self, x: Csr) -> Csr:
        return x.keep(~np.isin(x.indices, self.features))

    def credit(self, x: Csr, items: Items, feature_vectors: Floats) -> tuple[Items, Floats]:
        """Give the grades `x` what they explain of the items' own parts, by ridge regression. No rated item moves."""
        plain = Items.build(self.without(items.features), feature_vectors)
        is_new = np.count_nonzero(items.itself(feature_vectors), axis=1) == 0
        vectors = np.where(is_new[:, None], plain.vectors, items.vectors)
        x = x.keep(~is_new[x.rows])

        design = x.scipy()[:, self.features].toarray()
        normal = (design.T @ design).astype(np.float64)
        # Aspects rise and fall together. A penalty that grows with the data keeps them from cancelling each other.
        normal += np.diag(_PENALTY * normal.diagonal() + 1)
        feature_vectors = feature_vectors.copy()
        feature_vectors[self.features] = np.linalg.solve(normal, design.T @ (vectors - plain.vectors))
        return replace(items, features=plain.features.plus(x), vectors=vectors), feature_vectors

    def carry(self, fitted: Csr, raw: Csr, items: Items, feature_vectors: Floats) -> Items:
        """`items` with the grades in their `fitted` x, except on aspects that have left their `raw` features."""
        stays = np.isin(cell_keys(fitted.rows, fitted.indices), cell_keys(raw.rows, raw.indices))
        x = fitted.keep(np.isin(fitted.indices, self.features) & stays)
        vectors = items.vectors + Items.build(x, feature_vectors).vectors
        return replace(items, features=items.features.plus(x), vectors=vectors)
