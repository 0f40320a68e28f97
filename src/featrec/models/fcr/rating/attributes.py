"""What a user's attributes say of their ratings, until their own ratings say more.

With n ratings, a posterior mean holds about n / (n + k) of a user's true vector or bias. So the fitted ones are
regressed on that share of the attributes, and the attributes then supply the rest, k / (n + k).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from featrec.core.sparse import Csr, Floats, Offsets, floats, ints
from featrec.core.stored import stored
from featrec.models.averaged import AveragedHead
from featrec.models.sampling import commonest_attributes, only_columns
from featrec.scoring.parts import AttributeFactors
from featrec.solvers.shrunk_regression import shrunk_regression


@stored("attribute-prior", "columns vectors biases halfway")
@dataclass(frozen=True)
class AttributePrior:
    columns: Offsets
    """The attributes that have a row below, ascending."""
    vectors: Floats
    biases: Floats
    halfway: tuple[float, float]
    """k, for the vector and for the bias."""

    @classmethod
    def fit(cls, head: AveragedHead, attributes: Csr, user_counts: Offsets, item_counts: Offsets) -> Self | None:
        """The counts are of ratings. None if the attributes say nothing."""
        known, users = head.population, np.flatnonzero((attributes.counts > 0) & (user_counts > 0))
        (y, columns), counts = commonest_attributes(attributes.take(users)), user_counts[users]
        if not len(columns):
            return None
        moments = np.einsum("j,jk,jk->k", item_counts / item_counts.sum(), head.items.vectors, head.items.vectors)
        # How much one rating tells of each lane of the vector, against the prior. The lanes that tell most matter most.
        telling = (moments.reshape(known.user_penalties.shape) / known.scale**2 / known.user_penalties)[:, 1:]
        halfway = float((telling.sum() + 1e-9) / ((telling**2).sum() + 1e-18)), float(known.user_penalties[:, 0].mean())

        def regress(deviations: Floats, k: float) -> Floats:
            # A posterior mean varies by n / (n + k) of what the truth does, so its root evens out the noise.
            roots = np.sqrt(counts / (counts + k))
            inputs, targets = y.scale_rows(roots).scipy(), deviations / roots[:, None]
            variances = np.square(targets).sum(axis=0) / len(users)
            return shrunk_regression((inputs.T @ inputs).toarray(), inputs.T @ targets, variances)

        vector, baseline = known.user_side(known.typical_user[None])
        sizes = floats(np.sqrt(moments) + 1e-12)
        vectors = regress((head.user_vectors[users] - vector) * sizes, halfway[0]) / sizes
        biases = regress((head.user_baselines[users] - baseline)[:, None], halfway[1])[:, 0]
        return cls(columns, vectors, biases, halfway) if vectors.any() or biases.any() else None

    def part(self, attributes: Csr, counts: Offsets) -> AttributeFactors:
        y = only_columns(attributes, self.columns)
        for_vector, for_bias = (floats(y.data * k / (counts[y.rows] + k)) for k in self.halfway)
        named = attributes._replace(indptr=y.indptr, indices=ints(self.columns[y.indices]), data=y.data)
        return AttributeFactors(named, self.vectors[y.indices] * for_vector[:, None], self.biases[y.indices] * for_bias)
