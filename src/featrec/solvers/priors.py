"""A learned prior for the rows of a factor model: a regression on their features, with one variance for each field.

    vector_ik ~ N(sum over t of x_it * coefficient_tk, variance_k)
    coefficient_tk ~ N(0, field_variance[field of t, k])

Lane 0 is the bias. Values are in standard deviations of the ratings.
"""

from __future__ import annotations

import numpy as np

from featrec.solvers.gibbs_kernels import draw_coefficients
from featrec.solvers.simd import zeros
from featrec.sparse import Csr, Floats, Ints, floats, ints

_BIAS_VARIANCE = 0.15
_FACTOR_VARIANCE = 0.03
_LEAST_CURVATURE = 1e-12


class Noise:
    """Standard normal arrays, as random windows on one long draw. Drawing afresh would take a third of each sweep."""

    def __init__(self, random: np.random.Generator, largest: int) -> None:
        self.random = random
        self._pool = random.standard_normal(largest + min(64 * largest, 1 << 20), np.float32)

    def like(self, array: Floats) -> Floats:
        start = self.random.integers(len(self._pool) - array.size + 1)
        return self._pool[start : start + array.size].reshape(array.shape)


class Prior:
    """The regression's state. `features` is rows x features."""

    def __init__(self, features: Csr, fields: Ints, width: int) -> None:
        self._features, self._columns, self._fields = features.scipy(), features.transpose(), ints(fields)
        self.means = zeros(features.height, width)
        self.coefficients, self.expected = zeros(features.width, width), zeros(features.width, width)
        self.variances = floats([_BIAS_VARIANCE] + [_FACTOR_VARIANCE] * (width - 1))
        self.field_variances = np.tile(self.variances / 2, (fields.max(initial=0) + 1, 1))

    def draw(
        self, vectors: Floats, curvatures: Floats, slopes: Floats, noise: Noise, pace: float, adapt: bool
    ) -> Floats:
        """Redraw the coefficients, and return how far each lane of `vectors` would move with its new mean.

        The ratings' log likelihood around `vectors` has these slopes and curvatures. Each lane is integrated out
        under it: given the vectors themselves, which for a row with few ratings only echo the prior, the
        coefficients would barely move from sweep to sweep.
        """
        curvatures = np.maximum(curvatures, _LEAST_CURVATURE)
        trust = 1 / (1 + curvatures * self.variances)
        weights = curvatures * trust
        pulls = (vectors - self.means) * weights + slopes * trust
        row_signal = np.einsum("ik,ik->k", pulls, pulls) * self.variances**2
        signal, freedom = np.zeros_like(self.field_variances), np.zeros_like(self.field_variances)
        shocks, precisions = noise.like(self.coefficients), 1 / self.field_variances
        state = pulls, self.coefficients, self.expected, signal, freedom
        draw_coefficients(self._columns, self._fields, precisions, weights, shocks, pace, *state)
        before, self.means = self.means, floats(self._features @ self.coefficients)
        if adapt:
            self.variances = _adapted(self.variances, row_signal, weights.sum(axis=0) * self.variances, 0.3)
            self.field_variances = _adapted(self.field_variances, signal, freedom, 0.5)
        return floats((self.means - before) * trust)


def _adapted(variances: Floats, signal: Floats, freedom: Floats, rate: float) -> Floats:
    """Part of a step to MacKay's estimate: the sum of squared means, over how many values the data determine.

    Each lane counts one value more: for a factor, the average of all factors; for the bias, a fifth of its start.
    """
    typical = (signal[..., 1:].sum(-1, keepdims=True) + _FACTOR_VARIANCE / 10) / (
        freedom[..., 1:].sum(-1, keepdims=True) + 1
    )
    guess = np.where(np.arange(variances.shape[-1]) == 0, _BIAS_VARIANCE / 5, typical)
    return floats(variances ** (1 - rate) * ((signal + guess) / (freedom + 1)) ** rate)
