"""How strongly each pair says "more like this"."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featrec.interactions import Histories
from featrec.sparse import Csr, Floats, floats


@dataclass(frozen=True)
class Signal:
    """strength = log2(1 + event weight) * liking / typical, where liking rises from 0 to 1 around the mean rating."""

    typical: float = 1.0
    mean_rating: float = 0.0
    rating_spread: float = 0.0

    @classmethod
    def measure(cls, histories: Histories) -> Signal:
        signal = cls()
        if histories.ratings is not None:
            ratings = histories.rating_matrix().data
            signal = cls(1, float(ratings.mean(dtype=np.float64)), float(ratings.std(dtype=np.float64)))
        strengths = signal.strengths(histories).data
        # Weighted by itself, so that a mass of faded events does not inflate the fresh ones.
        typical = np.einsum("i,i->", strengths, strengths, dtype=np.float64) / max(
            strengths.sum(dtype=np.float64), 1e-30
        )
        return cls(float(typical) or 1, signal.mean_rating, signal.rating_spread)

    def liking(self, ratings: Floats) -> Floats:
        """A pair with no rating counts as liked."""
        if not self.rating_spread:
            return np.ones_like(ratings)
        return floats(np.nan_to_num(1 + np.tanh((ratings - self.mean_rating) / self.rating_spread), nan=1.5) / 2)

    def strengths(self, histories: Histories) -> Csr:
        strengths = np.log1p(histories.events.data)
        strengths *= np.float32(1 / np.log(2) / self.typical)
        if histories.ratings is not None:
            strengths *= self.liking(histories.ratings)
        return histories.events.with_data(strengths)
