"""A sampler for the Bayesian factor model of ratings.

    rating_ij ~ N(mean + scale * (u_i0 + v_j0 + u_i[1:] . v_j[1:]), scale^2 / (precision * weight_i))

Users and items each have a `Prior`, which regresses them on how many ratings they have, on their company, and for items
on their own features. Ratings are read through `Rows` alone.

This is Gibbs sampling with two shortcuts that make it mix many times faster, and slightly inexact: a prior redraws all
its lanes at once, and variances are estimated as the chain runs.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featrec.core.simd import padded, zeros
from featrec.core.sparse import Csr, Floats, floats
from featrec.core.threads import Rows
from featrec.solvers.design import Design, activity, company, constant, side_by_side
from featrec.solvers.gibbs_kernels import draw_rows
from featrec.solvers.gibbs_priors import Evidence, Prior
from featrec.solvers.mcmc import Noise, average_stretches, standardise

_SETTLING_SWEEPS = 3
_NOISE_FREEDOM = 8
_RIDGE_PASSES = 50


@dataclass(frozen=True)
class Plan:
    width: int
    """Lanes: the bias and the factors."""
    sweeps: int
    stretches: int
    company: bool = True
    """Whether the fact that a user rated an item is a feature of each."""
    user_noise: bool = True
    """Whether users differ in how noisy their ratings are."""


@dataclass(frozen=True)
class Posterior:
    """Averages of draws, in units of `scale`. Vectors are rows x stretches x width; predict the mean over stretches."""

    mean: float
    scale: float
    users: Floats
    items: Floats
    features: Floats
    """The regression of the items on their features alone, which is all that a new item has."""
    user_variances: Floats
    """stretches x width: the spread of the users around their prior."""
    item_variances: Floats
    """stretches x width: the spread of the items around what their features predict."""
    noise: float
    """The variance of a rating given the user's vector, with what is uncertain about the item counted in."""


class _Side:
    """The users or the items."""

    def __init__(self, rows: Rows, plan: Plan, *own_features: Design) -> None:
        height = rows.shape[0]
        parts = [constant(height), activity(rows), *own_features] + ([company(rows)] if plan.company else [])
        own_fields = sum(part.fields.max(initial=-1) + 1 for part in own_features)
        self.rows, self.prior = rows, Prior(side_by_side(*parts), plan.width, slice(2, 2 + own_fields))
        self.shares = floats(rows.counts / rows.counts.sum())
        self.evidence = Evidence(*(zeros(height, plan.width) for _ in Evidence._fields))
        self.vectors = self.expected = self.evidence.vectors
        self.weights = np.ones(height, np.float32)

    def draw(self, other: _Side, mean: float, scale: float, precision: float, noise: Noise) -> Floats:
        """Redraw the vectors, and return each row's squared error."""
        shocks, precisions = noise.like(self.vectors), 1 / self.prior.variances
        shared = other.vectors, other.weights, mean, scale, precisions, 1
        state = floats(self.weights * precision), self.prior.means, shocks, *self.evidence
        errors = np.concatenate(self.rows.apply(draw_rows, shared, state))
        self.expected = floats(self.vectors - shocks / np.sqrt(self.evidence.curvatures + precisions))
        return errors

    def draw_prior(self, other: _Side, precision: float, noise: Noise, adapt: bool) -> None:
        self.vectors += self.prior.draw(self.evidence, noise, self._pace(other, precision), adapt)

    def _pace(self, other: _Side, precision: float) -> float:
        """All lanes of the prior move at once, so they must go slower where several would correct the same error.

        They do if the other side's lanes are correlated, or if the prior explains much more than there is noise.
        """
        design = other.vectors.copy()
        design[:, 0] = 1
        moments = (design.T * other.shares) @ design
        sizes = np.diag(moments)
        overlap = np.linalg.eigvalsh(moments / np.sqrt(np.outer(sizes, sizes)))[-1]
        explained = np.einsum("ik,ik->k", self.prior.means, self.prior.means)[1:] @ sizes[1:] / len(self.vectors)
        return float(1 / max(2, overlap / 1.5, min(precision * explained, len(sizes)) / 8))


def sample(
    by_user: Rows, by_item: Rows, features: Design, plan: Plan, seed: int, report: Callable[[int], None]
) -> Posterior:
    """Run the chain. `features` describes the items, and `report` is told how many sweeps are done."""
    mean, scale = standardise(by_user)
    random = np.random.default_rng(seed)
    noise = Noise(random, (sum(by_user.shape) + len(features.fields) + 2) * plan.width)
    users, items = _Side(by_user, plan), _Side(by_item, plan, features)
    users.vectors += 0.1 * noise.like(users.vectors)
    described = Prior(side_by_side(constant(by_item.shape[0]), features), plan.width, slice(1, None))
    precision = 1.5

    def sweep(step: int) -> list[Floats]:
        nonlocal precision
        adapt = step >= _SETTLING_SWEEPS
        items.draw(users, mean, scale, precision, noise)
        # This second prior only watches the items. Nothing reads it back, so it can take whole steps.
        described.draw(items.evidence, noise, 1.0, adapt)
        items.draw_prior(users, precision, noise, adapt)
        errors = users.draw(items, mean, scale, precision, noise)
        users.draw_prior(items, precision, noise, adapt)
        if adapt and plan.user_noise:
            users.weights[:] = random.chisquare(_NOISE_FREEDOM + by_user.counts) / (_NOISE_FREEDOM + precision * errors)
        precision = random.chisquare(1 + by_user.counts.sum()) / float(1 + (errors * users.weights).sum(dtype=float))
        report(step + 1)
        return [users.expected, items.expected, described.expected[1:], users.prior.variances, described.variances]

    drawn_users, drawn_items, drawn_features, *variances = average_stretches(sweep, plan.sweeps, plan.stretches)
    doubts = items.shares @ (items.vectors - drawn_items[:, -1]) ** 2
    blur = doubts[0] + doubts[1:] @ (users.shares @ users.vectors[:, 1:] ** 2)
    unexplained = float(blur + users.shares @ (1 / users.weights) / precision)
    return Posterior(mean, scale, drawn_users, drawn_items, drawn_features, variances[0], variances[1], unexplained)


def ridge(ratings: Csr, others: Floats, mean: Floats, penalties: Floats) -> Floats:
    """The most probable vector of each row of `ratings`, given the other side's and one prior for all."""
    width = len(mean)
    vectors, means, noise, curvatures, slopes = (zeros(ratings.height, padded(width)) for _ in range(5))
    wide, precisions = zeros(len(others), padded(width)), np.ones(padded(width), np.float32)
    wide[:, :width], precisions[:width], means[:, :width], vectors[:, :width] = others, penalties, mean, mean
    shared = wide, np.ones(len(others), np.float32), 0.0, 1.0, precisions, _RIDGE_PASSES
    draw_rows(ratings, *shared, np.ones(ratings.height, np.float32), means, noise, vectors, curvatures, slopes)
    return vectors[:, :width]
