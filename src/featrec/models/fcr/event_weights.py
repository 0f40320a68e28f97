"""How strongly each pair says "more like this"."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from featrec.core.histories import Histories
from featrec.core.sparse import Csr, Floats, floats
from featrec.core.stored import stored
from featrec.models.training import TrainingData, peek

Sums = NDArray[np.float64]


def _moments(values: Floats) -> Sums:
    return np.array([len(values), values.sum(dtype=np.float64), np.einsum("i,i->", values, values, dtype=np.float64)])


@stored("event-weights", "typical mean_rating rating_spread")
@dataclass(frozen=True)
class EventWeights:
    """strength = log2(1 + event weight) * liking / typical, where liking rises from 0 to 1 around the mean rating."""

    typical: float = 1.0
    mean_rating: float = 0.0
    rating_spread: float = 0.0

    @classmethod
    def measure(cls, data: TrainingData) -> EventWeights:
        total = data.total
        weights = cls()
        if peek(data).ratings is not None:
            count, ratings, _ = total(lambda block: _moments(block.rating_matrix().data))
            mean = ratings / count
            squares = total(lambda block: _moments(block.rating_matrix().data - mean))[2]
            weights = cls(1, float(mean), float(np.sqrt(squares / count)))
        _, strengths, squares = total(lambda block: _moments(weights.strengths(block).data))
        # Weighted by itself, so that a mass of faded events does not inflate the fresh ones.
        return cls(float(squares / max(strengths, 1e-30)) or 1, weights.mean_rating, weights.rating_spread)

    def liking(self, ratings: Floats) -> Floats:
        """A pair with no rating counts as liked."""
        if not self.rating_spread:
            return np.ones_like(ratings)
        return floats(np.nan_to_num(1 + np.tanh((ratings - self.mean_rating) / self.rating_spread), nan=1.5) / 2)

    def strengths(self, histories: Histories) -> Csr:
        strengths = np.log1p(histories.events.data)
        strengths *= 1 / math.log(2) / self.typical
        if histories.ratings is not None:
            strengths *= self.liking(histories.ratings)
        return histories.events.with_data(strengths)
