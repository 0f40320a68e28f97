"""The support vector regression of `fcr-r`, solved in the primal.

    minimize  |w|^2 / 2 + cost * (|b|^2 / 2 + sum over ratings of max(0, |w . x_ij + b_i - r_ij| - epsilon)^2)

where x_ij(t) = u_i . f_t for the features t of item j. The design matrix is never formed: w . x_ij = u_i . v_j with
v_j = sum over t of w_t f_t, so a pass costs one short dot product a rating. Each b_i is solved exactly for the
current w, which leaves L-BFGS a smaller and better conditioned problem.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.optimize import minimize

from featrec.core.jit import inline, kernel
from featrec.core.simd import LANES, fma, load, splat, store, total, zeros
from featrec.core.sparse import Csr, Doubles, Floats, Mask, floats
from featrec.core.threads import Rows
from featrec.solvers.explicit_als import add_rows, pad

_MAX_STEPS = 500
_TOLERANCE = 1e-8
_MAX_BIAS_STEPS = 60


@inline
def _dot(left: Floats, i: int, right: Floats, j: int) -> float:
    width, sums = left.shape[1], splat(np.float32(0))
    for lane in range(0, width, LANES):
        sums = fma(load(left, i * width + lane), load(right, j * width + lane), sums)
    return total(sums)  # type: ignore[no-any-return]


@inline
def _excess(error: float, epsilon: float) -> float:
    """How far, and on which side, an error lies outside the tube."""
    return error - min(max(error, -epsilon), epsilon)


@kernel
def _solve_biases(ratings: Csr, items: Floats, epsilon: float, users: Floats, biases: Doubles) -> None:
    """Newton's method on each user's piecewise linear derivative, with bisection whenever a step overshoots."""
    errors = np.empty(len(ratings.data))
    for i in range(len(users)):
        first, last = ratings.indptr[i], ratings.indptr[i + 1]
        for p in range(first, last):
            errors[p] = _dot(users, i, items, ratings.indices[p]) - ratings.data[p]
        bias, low, high = biases[i], -np.inf, np.inf
        for _ in range(_MAX_BIAS_STEPS):
            slope, curvature = bias / 2, 0.5
            for p in range(np.uint64(first), np.uint64(last)):
                excess = _excess(errors[p] + bias, epsilon)
                slope += excess
                curvature += excess != 0
            step = slope / curvature
            if abs(step) <= 1e-9 * abs(bias):
                break
            low, high = (low, bias) if slope > 0 else (bias, high)
            bias = bias - step if low < bias - step < high else (low + high) / 2
        biases[i] = bias


@kernel
def _item_gradients(ratings: Csr, users: Floats, biases: Doubles, epsilon: float, items: Floats, out: Floats) -> float:
    """Add excess_ij * u_i to out_j, and return the sum of the squared excesses."""
    width, loss = users.shape[1], 0.0
    for j in range(len(items)):
        for p in range(ratings.indptr[j], ratings.indptr[j + 1]):
            i = ratings.indices[p]
            excess = _excess(_dot(users, i, items, j) + biases[i] - ratings.data[p], epsilon)
            loss += excess * excess
            for lane in range(0, width, LANES):
                at = j * width + lane
                store(out, at, fma(splat(np.float32(excess)), load(users, i * width + lane), load(out, at)))
    return loss


@kernel
def _column_moments(ratings: Csr, bags: Csr, features: Floats, users: Floats) -> Doubles:
    """Rows 0 and 1: each column's sums of x^2 and x * r. The extra last column is that of the ratings themselves."""
    moments = np.zeros((2, len(features) + 1))
    for i in range(len(users)):
        for p in range(ratings.indptr[i], ratings.indptr[i + 1]):
            j, rating = ratings.indices[p], ratings.data[p]
            moments[0, -1] += rating * rating
            for q in range(bags.indptr[j], bags.indptr[j + 1]):
                t = bags.indices[q]
                x = np.float64(_dot(users, i, features, t))
                moments[0, t] += x * x
                moments[1, t] += x * rating
    return moments


def solve_biases(ratings: Rows, users: Floats, items: Floats, epsilon: float) -> Floats:
    """The best b_i for each row of a users x items matrix, given u_i and v_j."""
    biases = np.zeros(len(users))
    ratings.apply(_solve_biases, (pad(items), epsilon), (pad(users), biases))
    return floats(biases)


@dataclass(frozen=True)
class Design:
    """The regression's inputs, in factored form."""

    by_user: Rows
    """users x items: the ratings."""
    by_item: Rows
    bags: Csr
    """items x features: ones."""
    user_vectors: Floats
    feature_vectors: Floats

    @cached_property
    def _moments(self) -> Doubles:
        shared, state = (self.bags, pad(self.feature_vectors)), (pad(self.user_vectors),)
        return sum(self.by_user.apply(_column_moments, shared, state), np.zeros(1))

    def cosines(self) -> Floats:
        """The cosine between each feature's column and the ratings; 0 for a column of zeros."""
        squares, products = self._moments
        return floats(products[:-1] / np.maximum(np.sqrt(squares[:-1] * squares[-1]), 1e-300))

    def regress(self, kept: Mask, cost: float, epsilon: float, on_step: Callable[[], None]) -> Floats:
        """w, which is zero for the features that are not `kept`."""
        users, features, postings = pad(self.user_vectors), pad(self.feature_vectors), self.bags.transpose()
        biases = np.zeros(len(users))
        scale = kept / np.sqrt(1 + 2 * cost * self._moments[0, :-1])

        def objective(scaled: Doubles) -> tuple[float, Doubles]:
            w = scaled * scale
            items, pulls = (zeros(self.bags.height, users.shape[1]) for _ in range(2))
            add_rows(self.bags.with_data(floats(w)[self.bags.indices]), features, items)
            self.by_user.apply(_solve_biases, (items, epsilon), (users, biases))
            loss = sum(self.by_item.apply(_item_gradients, (users, biases, epsilon), (items, pulls)))
            gathered = zeros(*features.shape)
            add_rows(postings, pulls, gathered)
            gradient = w + 2 * cost * np.einsum("tk,tk->t", gathered, features)
            return float(w @ w / 2 + cost * (biases @ biases / 2 + loss)), gradient * scale

        if not kept.any():
            return np.zeros(len(kept), np.float32)
        options = {"maxiter": _MAX_STEPS, "ftol": _TOLERANCE, "gtol": 0}
        start = np.zeros(len(kept))
        result = minimize(objective, start, method="L-BFGS-B", jac=True, callback=lambda _: on_step(), options=options)
        return floats(result.x * scale)
