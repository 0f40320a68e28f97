"""The training loop of `rlfm`, on standardized ratings.

Arrays of *effects* have a row for each user or item: the factors, and then the bias.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featrec.core.sparse import Csr, Floats, floats
from featrec.core.threads import Workers
from featrec.models.base import Run
from featrec.models.published.factored import once_each
from featrec.models.published.ridge import Ridge
from featrec.scoring.products import sampled_dots
from featrec.solvers.explicit_als import Cells, Penalties, solve

_MIN_VARIANCE = 1e-6


class Estimate(NamedTuple):
    """The outcome of one round."""

    means: Floats
    """The posterior means of the items' effects."""
    squares: Floats
    """The posterior means of their squares."""
    coefficients: Floats
    """D: features x effects"""
    noise: float
    user_variances: Floats
    item_variances: Floats


def less(ratings: Csr, biases: Floats) -> Csr:
    """The ratings, less their columns' biases."""
    return ratings.with_data(ratings.data - biases[ratings.indices])


def regressors(effects: Floats) -> Floats:
    """What the other side's effects are multiplied by: the factors, and 1 for its bias."""
    out = effects.copy()
    out[:, -1] = 1
    return out


@dataclass
class _Side:
    """The sampler's state for the users, or for the items."""

    ratings: Csr
    """These x the others."""
    effects: Floats
    prior: Floats
    variances: Floats

    @classmethod
    def start(cls, ratings: Csr, factors: int) -> _Side:
        """With the ratings' unit variance shared evenly between the two biases, the product and the noise."""
        effects = np.zeros((ratings.height, factors + 1), np.float32)
        return cls(ratings, effects, effects, floats([0.5 / np.sqrt(factors)] * factors + [0.25]))

    def draw(self, other: _Side, noise: float, rng: np.random.Generator, workers: Workers) -> None:
        weights, values = once_each(less(self.ratings, other.effects[:, -1]))
        cells = Cells.local(weights.with_data(weights.data / noise), values, workers)
        normals = rng.standard_normal(self.effects.shape, np.float32)
        precisions = Penalties(floats(1 / self.variances))
        self.effects = solve(cells, regressors(other.effects), precisions, self.prior, normals)

    def set_variances(self, each: Floats) -> None:
        """The factors share one variance, and the bias has its own."""
        shared = np.append(np.full(len(each) - 1, each[:-1].mean()), each[-1])
        self.variances = floats(np.maximum(shared, _MIN_VARIANCE))


def _squared_error(users: _Side, items: _Side) -> float:
    ratings = users.ratings
    scores = sampled_dots(ratings, regressors(users.effects), items.effects) + users.effects[ratings.rows, -1]
    return float(np.mean((ratings.data - scores) ** 2, dtype=np.float64))


def rounds(ratings: Csr, ridge: Ridge, factors: int, samples: int, run: Run) -> Iterator[Estimate]:
    """Rounds of EM without end, each with `samples` Gibbs sweeps. No row or column of `ratings` is empty."""
    rng, noise = np.random.default_rng(run.seed), 0.25
    users, items = _Side.start(ratings, factors), _Side.start(ratings.transpose(), factors)
    coefficients = np.zeros((ridge.design.width, factors + 1), np.float32)
    while True:
        means, squares = np.zeros_like(items.effects), np.zeros_like(items.effects)
        error, user_squares = 0.0, np.zeros(factors + 1, np.float32)
        for _ in range(samples):
            users.draw(items, noise, rng, run.workers)
            items.draw(users, noise, rng, run.workers)
            error += _squared_error(users, items) / samples
            user_squares += (users.effects**2).mean(axis=0) / samples
            means += items.effects / samples
            squares += items.effects**2 / samples

        coefficients = ridge.refine(coefficients, means)
        items.prior = ridge.predict(coefficients)
        # At the ridge solution, this is the expected squared distance to the prior mean plus the penalty on D.
        items.set_variances(floats((squares - means * items.prior).mean(axis=0)))
        users.set_variances(user_squares)
        noise = max(error, _MIN_VARIANCE)
        yield Estimate(means, squares, coefficients, noise, users.variances, items.variances)
