"""A learned prior for the rows of a factor model: a regression on their features, with variances for each field.

    vector_ik ~ N(sum over t of x_it * coefficient_tk, variance_k)
    coefficient_tk ~ N(0, field_variance[field of t, k])

Lane 0 is the bias. Values are in standard deviations of the ratings.
"""

from typing import NamedTuple

import numpy as np

from featrec.core.simd import zeros
from featrec.core.sparse import Floats, floats
from featrec.solvers.design import Design
from featrec.solvers.gibbs_kernels import draw_coefficients
from featrec.solvers.mcmc import Noise

_BIAS_VARIANCE = 0.15
_FACTOR_VARIANCE = 0.03
_ROW_RATE, _FIELD_RATE = 0.3, 0.5
# Any one field is expected to explain little, so that a table with many useless columns does no harm.
_ROW_GUESS, _FIELD_GUESS = 0.15, 0.01
# The more fields there are, the more of them look useful by chance, and the more each has to prove.
_FIELDS_PER_DOUBT, _MOST_DOUBT = 6, 8


class Evidence(NamedTuple):
    """The rows' vectors, with the slope and curvature there of their ratings' log likelihood. Each is rows x width."""

    vectors: Floats
    curvatures: Floats
    slopes: Floats


class Prior:
    """The regression's state in a chain: `coefficients` is its last draw, and `expected` that draw's mean."""

    def __init__(self, design: Design, width: int, doubted: slice) -> None:
        """`doubted` picks the fields that the caller brought, any number of which may be useless."""
        self._columns, self._fields = design.features.transpose(), design.fields
        self.means = zeros(design.features.height, width)
        self.coefficients, self.expected = zeros(len(design.fields), width), zeros(len(design.fields), width)
        self.variances = floats([_BIAS_VARIANCE] + [_FACTOR_VARIANCE] * (width - 1))
        self.field_variances = floats(np.tile(self.variances / 2, (int(design.fields.max()) + 1, 1)))
        self._doubts = np.ones((len(self.field_variances), 1), np.float32)
        self._doubts[doubted] = np.clip(len(self._doubts[doubted]) / _FIELDS_PER_DOUBT, 1, _MOST_DOUBT)

    def draw(self, evidence: Evidence, noise: Noise, pace: float, adapt: bool) -> Floats:
        """Redraw the coefficients, and return how far the vectors should move with their new means.

        Each lane of the vectors is integrated out, given the others. The vector of a row with few ratings only echoes
        its prior, so coefficients drawn given the vectors themselves would barely move from sweep to sweep.
        """
        trust = 1 / (1 + evidence.curvatures * self.variances)
        weights = floats(evidence.curvatures * trust)
        pulls = floats((evidence.vectors - self.means) * weights + evidence.slopes * trust)
        row_signal = np.einsum("ik,ik->k", pulls, pulls) * self.variances**2
        signal, freedom = np.zeros_like(self.field_variances), np.zeros_like(self.field_variances)
        precisions = floats(1 / self.field_variances)
        given = self._columns, self._fields, precisions, weights, noise.like(self.coefficients), pace
        moves = zeros(*pulls.shape)
        draw_coefficients(*given, pulls, moves, self.coefficients, self.expected, signal, freedom)
        self.means += moves
        if adapt:
            row_freedom = weights.sum(axis=0) * self.variances
            self.variances = _adapted(self.variances, row_signal, row_freedom, _ROW_RATE, _ROW_GUESS, 1)
            belief = _FIELD_GUESS, self._doubts
            self.field_variances = _adapted(self.field_variances, signal, freedom, _FIELD_RATE, *belief)
        return floats(moves * trust)


def _adapted(
    variances: Floats, signal: Floats, freedom: Floats, rate: float, guess: float, doubt: Floats | int
) -> Floats:
    """Part of a step to MacKay's estimate: the sum of squared means, over how many values the data determine.

    Each lane counts `doubt` values more, which decide where there are hardly any data. Their squares add up to the
    share `guess` of its starting variance. For a factor, they are first pooled with all the factors.
    """
    pooled = signal[..., 1:].sum(-1, keepdims=True) + guess * _FACTOR_VARIANCE
    pooled /= freedom[..., 1:].sum(-1, keepdims=True) + doubt
    extra = np.where(np.arange(variances.shape[-1]) == 0, guess * _BIAS_VARIANCE, doubt * pooled)
    return floats(variances ** (1 - rate) * ((signal + extra) / (freedom + doubt)) ** rate)
