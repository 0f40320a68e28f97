"""Rendle's Bayesian factorization machine, for inputs that are a user's features beside an item's.

    y = w_0 + sum over t of x_t * w_t + sum over s < t of x_s * x_t * (v_s . v_t)

Each coefficient is drawn in turn, under a normal prior whose mean and precision are drawn for each field and lane, with
libFM's hyperpriors. The ratings of one user or item are summed up once for each lane, so a sweep costs
(ratings + feature entries) * factors, and not their product.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featrec.core.jit import kernel
from featrec.core.sparse import Csr, Floats, Ints, floats
from featrec.solvers.design import Design
from featrec.solvers.mcmc import Noise, average_stretches

_START_DEVIATION = 0.1


def combine(x: Csr, coefficients: Floats) -> Floats:
    """rows x lanes, from features x lanes: in lane 0 all terms within the row, in the others sum of x_t * v_t."""
    sums = x.scipy() @ coefficients
    squares = x.with_data(x.data**2).scipy() @ np.einsum("tk,tk->t", coefficients[:, 1:], coefficients[:, 1:])
    sums[:, 0] += (np.einsum("ik,ik->i", sums[:, 1:], sums[:, 1:]) - squares) / 2
    return floats(sums)


@kernel
def _residuals(ratings: Csr, rows: Floats, others: Floats, offset: float) -> Floats:
    out = np.empty_like(ratings.data)
    for i in range(len(rows)):
        for p in range(ratings.indptr[i], ratings.indptr[i + 1]):
            j, dot = ratings.indices[p], np.float32(0)
            for k in range(1, rows.shape[1]):
                dot += rows[i, k] * others[j, k]
            out[p] = ratings.data[p] - offset - rows[i, 0] - others[j, 0] - dot
    return out


@kernel
def draw_lane(
    residuals: Csr,
    partners: Floats,
    columns: Csr,
    fields: Ints,
    means: Floats,
    penalties: Floats,
    noise: Floats,
    linear: bool,
    sums: Floats,
    coefficients: Floats,
) -> None:
    """Draw one lane of one side's `coefficients`, keeping `residuals` and the rows' `sums` of that lane up to date.

    `partners` holds the other side's sums, or zeros in the `linear` lane. A rating of row j moves with coefficient t at
    the rate x_jt * (inner + partner), where inner is 1 in the linear lane and else the sum over the row's other
    features. `penalties` and `noise` are relative to the ratings' noise.
    """
    # For each row, over its ratings: the count and the sums of z, z^2, e and e*z, for partner z and residual e.
    # Then how far its ratings' predictions have moved: a constant, and a multiple of z.
    stats = np.zeros((len(sums), 8), np.float32)
    for j in range(len(sums)):
        z1 = z2 = e1 = ez = np.float32(0)
        for p in range(np.uint64(residuals.indptr[j]), np.uint64(residuals.indptr[j + 1])):
            z, e = partners[np.uint32(residuals.indices[p])], residuals.data[p]
            z1, z2, e1, ez = z1 + z, z2 + z * z, e1 + e, ez + e * z
        stats[j, 0] = residuals.indptr[j + 1] - residuals.indptr[j]
        stats[j, 1], stats[j, 2], stats[j, 3], stats[j, 4] = z1, z2, e1, ez

    for t in range(len(coefficients)):
        old, curvature, slope = coefficients[t], np.float32(0), np.float32(0)
        for p in range(columns.indptr[t], columns.indptr[t + 1]):
            j, x = columns.indices[p], columns.data[p]
            inner = np.float32(1) if linear else sums[j] - x * old
            curvature += x * x * (inner * (inner * stats[j, 0] + stats[j, 1] + stats[j, 1]) + stats[j, 2])
            slope += x * (inner * stats[j, 3] + stats[j, 4])
        variance = np.float32(1) / (max(curvature, np.float32(0)) + penalties[fields[t]])
        step = (slope + penalties[fields[t]] * (means[fields[t]] - old)) * variance + noise[t] * np.sqrt(variance)
        coefficients[t] += step
        for p in range(columns.indptr[t], columns.indptr[t + 1]):
            j, x = columns.indices[p], columns.data[p]
            along = x * step
            level = along if linear else along * (sums[j] - x * old)
            stats[j, 3] -= level * stats[j, 0] + along * stats[j, 1]
            stats[j, 4] -= level * stats[j, 1] + along * stats[j, 2]
            stats[j, 5] += level
            stats[j, 6] += along
            sums[j] += along

    for j in range(len(sums)):
        level, along = stats[j, 5], stats[j, 6]
        for p in range(np.uint64(residuals.indptr[j]), np.uint64(residuals.indptr[j + 1])):
            residuals.data[p] -= level + along * partners[np.uint32(residuals.indices[p])]


@dataclass(frozen=True)
class Averages:
    """One side's draws, averaged. The last two axes are stretches x lanes."""

    rows: Floats
    """As from `combine`."""
    coefficients: Floats
    means: Floats
    """The prior mean of each field."""
    penalties: Floats
    """The prior precision of each field, over that of the noise."""


class _Side:
    """The users or the items. Arrays are lanes x features or lanes x fields."""

    def __init__(self, ratings: Csr, design: Design, lanes: int, random: np.random.Generator) -> None:
        self._ratings, self._design, self._columns, self._random = ratings, design, design.features.transpose(), random
        self._sizes = np.bincount(design.fields)
        self._coefficients = floats(random.normal(0, _START_DEVIATION, (lanes, len(design.fields))))
        self._means, self._penalties = np.zeros((2, lanes, len(self._sizes)), np.float32)
        self.rows = combine(design.features, self._coefficients.T)

    def _by_field(self, values: Floats) -> Floats:
        return floats([np.bincount(self._design.fields, lane) for lane in values])

    def _draw_priors(self, precision: float) -> None:
        sums, squares, count = (
            self._by_field(self._coefficients),
            self._by_field(self._coefficients**2),
            self._sizes + 1,
        )
        spread = np.maximum(squares - 2 * self._means * sums + count * self._means**2, 0)
        precisions = self._random.chisquare(count + 1, spread.shape) / (1 + spread)
        self._means = floats(self._random.normal(sums / count, (count * precisions) ** -0.5))
        self._penalties = floats(precisions / precision)

    def draw(self, other: _Side, offset: float, precision: float, noise: Noise) -> Floats:
        """Redraw everything on this side, and return the residuals."""
        self._draw_priors(precision)
        residuals = self._ratings.with_data(_residuals(self._ratings, self.rows, other.rows, offset))
        sums, partners = self.rows.T.copy(), other.rows.T.copy()
        partners[0] = 0
        shocks = noise.like(self._coefficients) * np.float32(precision**-0.5)
        for k, lane in enumerate(self._coefficients):
            prior = self._design.fields, self._means[k], self._penalties[k]
            draw_lane(residuals, partners[k], self._columns, *prior, shocks[k], k == 0, sums[k], lane)
        self.rows = combine(self._design.features, self._coefficients.T)
        return residuals.data

    def draws(self) -> list[Floats]:
        return [self.rows, self._coefficients.T, self._means.T, self._penalties.T]


def sample_machine(
    ratings: Csr,
    users: Design,
    items: Design,
    factors: int,
    sweeps: int,
    stretches: int,
    seed: int,
    report: Callable[[int], None],
) -> tuple[Averages, Averages]:
    """The users' and the items' averages, from users x items ratings of about unit size. w_0 is in the users' rows."""
    random = np.random.default_rng(seed)
    noise = Noise(random, (len(users.fields) + len(items.fields)) * (factors + 1))
    left, right = _Side(ratings, users, factors + 1, random), _Side(ratings.transpose(), items, factors + 1, random)
    offset, precision, count = 0.0, 1.0, len(ratings.data)

    def sweep(step: int) -> list[Floats]:
        nonlocal offset, precision
        left.draw(right, offset, precision, noise)
        residuals = right.draw(left, offset, precision, noise).astype(np.float64)
        precision = random.chisquare(1 + count) / float(1 + residuals @ residuals)
        offset += random.normal(float(residuals.mean()), (count * precision) ** -0.5)
        report(step + 1)
        return [*left.draws(), *right.draws(), floats([offset])]

    *averages, offsets = average_stretches(sweep, sweeps, stretches)
    averages[0][:, :, 0] += offsets[:, 0]
    return Averages(*averages[:4]), Averages(*averages[4:])
