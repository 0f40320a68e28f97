"""A sampler for the Bayesian factor model of ratings.

    rating_ij ~ N(mean + scale * (u_i0 + v_j0 + u_i[1:] . v_j[1:]), scale^2 / (precision * weight_i))

Users and items each have a `Prior`. Its features are a constant, the log of the row's number of ratings, whom or what
it was rated with, and for items their own features. Ratings are read through `Rows` alone.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from featrec.solvers.gibbs_kernels import draw_rows
from featrec.solvers.priors import Noise, Prior
from featrec.solvers.simd import zeros
from featrec.solvers.workers import Rows
from featrec.sparse import Csr, Floats, Ints, floats, ints

COMPANY_ENTRIES = 4_000_000
"""The most ratings of one side that serve as features. Past it, long rows are thinned."""

_SETTLING = 3
_NOISE_FREEDOM = 8
_GOLDEN = (5**0.5 - 1) / 2
_RIDGE_PASSES = 50


@dataclass(frozen=True)
class Plan:
    width: int
    """Lanes: the bias and the factors."""
    sweeps: int
    stretches: int
    """The sweeps after the first twentieth are cut into this many runs, and each is averaged."""
    company: bool = True
    """Whether the fact that a user rated an item is a feature of each."""
    user_noise: bool = True
    """Whether users differ in how noisy their ratings are."""


@dataclass(frozen=True)
class Posterior:
    """Averages of draws. Vectors are rows x stretches x width; the prediction is the mean over stretches."""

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


class _Side:
    """The users or the items."""

    def __init__(self, rows: Rows, features: Csr, fields: Ints, plan: Plan) -> None:
        self.rows = rows
        parts = [_activity(rows), (features, fields)]
        if plan.company:
            parts.append((_company(rows), np.zeros(rows.shape[1], np.int32)))
        self.prior = Prior(*_side_by_side(parts), plan.width)
        self.vectors, self.curvatures, self.slopes = (zeros(rows.shape[0], plan.width) for _ in range(3))
        self.expected = self.vectors
        self.weights = np.ones(rows.shape[0], np.float32)

    def draw(self, other: _Side, mean: float, scale: float, precision: float, noise: Noise) -> Floats:
        """Redraw the vectors, and return each row's squared error."""
        others = zeros(*other.vectors.shape)
        others[:] = other.vectors
        others[:, 0] += mean / scale
        shocks, precisions = noise.like(self.vectors), 1 / self.prior.variances
        state = floats(self.weights * precision), self.prior.means, shocks, self.vectors, self.curvatures, self.slopes
        errors = np.concatenate(self.rows.apply(draw_rows, (others, other.weights, scale, precisions, 1), state))
        self.expected = self.vectors - shocks / np.sqrt(self.curvatures + precisions)
        return errors

    def draw_prior(self, other: _Side, precision: float, noise: Noise, adapt: bool) -> None:
        pace = self._pace(other, precision)
        self.vectors += self.prior.draw(self.vectors, self.curvatures, self.slopes, noise, pace, adapt)

    def _pace(self, other: _Side, precision: float) -> float:
        """All lanes of the prior move at once, so they must go slower where several would correct the same error.

        They do if the other side's lanes are correlated, or if the prior explains much more than there is noise.
        """
        design = np.column_stack([np.ones(len(other.vectors), np.float32), other.vectors[:, 1:]])
        moments = (design.T * floats(other.rows.counts / other.rows.counts.sum())) @ design
        sizes = np.diag(moments)
        overlap = np.linalg.eigvalsh(moments / np.sqrt(np.outer(sizes, sizes)))[-1]
        explained = precision * np.einsum("ik,ik->k", self.prior.means, self.prior.means)[1:] @ sizes[1:]
        return float(1 / max(2, overlap / 1.5, min(explained / len(self.vectors), len(sizes)) / KAPPA))


KAPPA = 4


def sample(
    by_user: Rows, by_item: Rows, features: Csr, fields: Ints, plan: Plan, seed: int, report: Callable[[int], None]
) -> Posterior:
    """Run the chain. `features` is items x features, and `report` is told how many sweeps are done."""
    mean, scale = _standardise(by_user)
    random = np.random.default_rng(seed)
    noise = Noise(random, (sum(by_user.shape) + features.width + 2) * plan.width)
    users = _Side(by_user, Csr.empty(by_user.shape[0], 0), ints([]), plan)
    items = _Side(by_item, features, fields, plan)
    users.vectors += 0.1 * noise.like(users.vectors)
    # Nothing reads this second prior back, so it can take whole steps.
    described = Prior(*_side_by_side([(features, fields), _constant(features.height)]), plan.width)

    def sweep(precision: float, adapt: bool) -> float:
        items.draw(users, mean, scale, precision, noise)
        described.draw(items.vectors, items.curvatures, items.slopes, noise, 1.0, adapt)
        items.draw_prior(users, precision, noise, adapt)
        errors = users.draw(items, mean, scale, precision, noise)
        users.draw_prior(items, precision, noise, adapt)
        if adapt and plan.user_noise:
            users.weights = floats(
                random.chisquare(_NOISE_FREEDOM + by_user.counts) / (_NOISE_FREEDOM + precision * errors)
            )
        return float(random.chisquare(1 + by_user.counts.sum()) / (1 + (errors * users.weights).sum(dtype=np.float64)))

    def draws() -> tuple[Floats, ...]:
        return users.expected, items.expected, described.expected[:-1], users.prior.variances, described.variances

    precision = 1.5
    cuts = np.linspace(
        min(plan.sweeps // 20 + 2, plan.sweeps - plan.stretches), plan.sweeps, plan.stretches + 1
    ).astype(int)
    averages = [np.zeros((*draw.shape[:-1], plan.stretches, plan.width), np.float32) for draw in draws()]
    for stretch, (first, last) in enumerate(pairwise([0, *cuts]), -1):
        for done in range(first, last):
            precision = sweep(precision, done >= _SETTLING)
            if stretch >= 0:
                for average, draw in zip(averages, draws(), strict=True):
                    average[..., stretch, :] += draw / np.float32(last - first)
            report(done + 1)
    return Posterior(mean, scale, *averages)


def ridge(ratings: Csr, others: Floats, means: Floats, penalties: Floats) -> Floats:
    """The most probable vector of each row, given the other side's and a prior with these means and penalties."""
    vectors, noise, curvatures, slopes = (zeros(*means.shape) for _ in range(4))
    vectors[:] = means
    given = floats(others), np.ones(len(others), np.float32), 1.0, floats(penalties), _RIDGE_PASSES
    draw_rows(ratings, *given, np.ones(len(means), np.float32), floats(means), noise, vectors, curvatures, slopes)
    return vectors


def _moments(block: Csr, centre: float) -> tuple[float, float]:
    excess = block.data.astype(np.float64) - centre
    return float(excess.sum()), float((excess**2).sum())


def _standardise(rows: Rows) -> tuple[float, float]:
    """The ratings' mean and standard deviation. That of equal ratings is taken to be float32's rounding error."""
    count = rows.counts.sum()
    mean = np.sum(rows.apply(_moments, (0.0,)), axis=0)[0] / count
    variance = np.sum(rows.apply(_moments, (mean,)), axis=0)[1] / count
    return float(mean), float(max(variance**0.5, 1e-7 * abs(mean)) or 1e-7)


def _constant(height: int) -> tuple[Csr, Ints]:
    return Csr(np.arange(height + 1), np.zeros(height, np.int32), np.ones(height, np.float32), 1), ints([0])


def _activity(rows: Rows) -> tuple[Csr, Ints]:
    logs = np.log(np.maximum(rows.counts, 1))
    ones, field = _constant(len(logs))
    return _side_by_side([(ones, field), (ones.with_data(logs - np.average(logs, weights=rows.counts)), field)])


def _thinned(block: Csr, most: float) -> Csr:
    """About `most` entries a row, at unit length. Rows drop the same columns, so that they still overlap."""
    kept = block.keep(block.indices * _GOLDEN % 1 * np.repeat(block.counts, block.counts) < most)
    return kept.with_data(np.repeat(np.maximum(kept.counts, 1) ** -0.5, kept.counts))


def _company(rows: Rows) -> Csr:
    most = np.inf if rows.counts.sum() <= COMPANY_ENTRIES else COMPANY_ENTRIES / rows.shape[0]
    return Csr.stack(rows.apply(_thinned, (most,)))


def _side_by_side(parts: list[tuple[Csr, Ints]]) -> tuple[Csr, Ints]:
    """Several sets of features of the same rows as one, with their fields kept apart."""
    from scipy.sparse import hstack

    starts = np.cumsum([0] + [fields.max(initial=-1) + 1 for _, fields in parts])
    fields = np.concatenate([part[1] + start for part, start in zip(parts, starts, strict=False)])
    return Csr.from_scipy(hstack([features.scipy() for features, _ in parts])), ints(fields)
