"""How much each feature says about each item, before anything is learned."""

from dataclasses import dataclass

import numpy as np

from featrec.core.sparse import Csr, Floats, Mask, floats
from featrec.core.stored import stored


def inverse_frequency(features: Csr, known: Mask) -> Floats:
    """Smoothed IDF, counted over the `known` items alone, so that later items never change the weights."""
    counts = features.keep(np.repeat(known, features.counts)).column_counts()
    return floats(np.log((known.sum() + 1) / (counts + 0.5)))


def log_counts(features: Csr, weights: Floats) -> Csr:
    """log(1 + count) times the feature's weight."""
    return features.with_data(np.log1p(features.data) * weights[features.indices])


def weigh(features: Csr, weights: Floats) -> Csr:
    """x_jt: log count times the feature's weight, scaled to unit length for each item."""
    x = log_counts(features, weights)
    return unit_length(x.keep(x.data > 0))


def unit_length(x: Csr) -> Csr:
    return x.scale_rows(np.maximum(x.row_squares(), 1e-30) ** -0.5)


@stored("tfidf-weights", "idf typical")
@dataclass(frozen=True)
class TfidfWeights:
    """x_jt = log(1 + count) * sqrt(IDF), with pivoted normalization: by a length between the item's and the typical.

    At unit length, an item with one tag would match as strongly as an item with twenty that all fit.
    """

    idf: Floats
    typical: float

    @classmethod
    def measure(cls, features: Csr, known: Mask) -> TfidfWeights:
        idf = np.sqrt(inverse_frequency(features, known))
        squares = log_counts(features, idf).row_squares()[known]
        return cls(idf, float(squares[squares > 0].mean()) if squares.any() else 1)

    def __call__(self, features: Csr) -> Csr:
        x = log_counts(features, self.idf)
        return x.scale_rows((0.6 * x.row_squares() + 0.4 * self.typical) ** -0.5)
