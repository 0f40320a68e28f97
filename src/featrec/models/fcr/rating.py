"""The default model's answer to "how would they rate it?".

    rating(i, j) = baseline_i + sum over t of x_jt * (u_i . f_t + own_it) + u_i . e_j

The vectors are averages of draws from a Bayesian factor model (`featrec.solvers.gibbs`), one average for each stretch
of the chain, laid end to end. The first lane of each stretch is a bias: it is constant in the users' vectors.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from featrec.interactions import Histories, Interactions
from featrec.models.base import Audience, Head, Run
from featrec.models.settings import Count, Factors, Weight
from featrec.models.weighting import inverse_frequency
from featrec.ranking.form import Items, Users
from featrec.ranking.products import sampled_dots
from featrec.solvers.gibbs import COMPANY_ENTRIES, Plan, Posterior, ridge, sample
from featrec.solvers.simd import padded
from featrec.solvers.workers import LocalRows, Rows
from featrec.sparse import Csr, Floats, Ints, Offsets, floats, ints

_MOST_FEATURES = 50_000
_WORK = 250e6
_STORED_ROWS = 1_000_000
NOISE = 0.6


@dataclass(frozen=True)
class RatingSettings:
    factors: Factors = 31
    """With the bias, rounded up to a multiple of 16."""
    sweeps: Count | None = None
    """By default from 300 down to 20, as the data grow."""
    own: Weight = 0.03
    """The variance of a user's own taste for a feature, relative to the noise."""
    features: bool = True
    company: bool = True
    """Learn from who rated what, whatever the rating."""
    user_noise: bool = True
    """Trust erratic raters less."""
    aspects: bool = True


@dataclass(frozen=True, kw_only=True)
class RatingHead(Head):
    kind = "fcr-rating"

    idf: Floats
    fields: Ints
    mean: float
    scale: float
    centre: Floats
    """stretches x width: the typical item, which is counted in the users' baselines and not in the items' vectors."""
    typical_user: Floats
    user_penalties: Floats
    item_penalties: Floats
    own: float
    sweeps: int

    def fold_users(self, histories: Histories, items: Items) -> tuple[Floats, Floats]:
        ratings, rated = _compact(histories.rating_matrix())
        ratings = ratings.with_data((ratings.data - self.mean) / self.scale)
        others = items.vectors[rated].reshape(-1, *self.centre.shape) / self.scale + self.centre
        stretches = [
            ridge(ratings, others[:, s], np.tile(typical, (ratings.height, 1)), self.user_penalties[s])
            for s, typical in enumerate(self.typical_user)
        ]
        return _user_side(np.stack(stretches, axis=1), self.centre, self.mean, self.scale)

    def fold_items(self, features: Csr, itself: Items | None = None, audience: Audience | None = None) -> Items:
        items = Items.build(describe(features, self.idf, self.fields), self.feature_vectors)
        if itself is not None:
            return replace(items, vectors=items.vectors + itself.itself(self.feature_vectors))
        if audience is None or audience.ratings is None:
            return items
        ratings = Histories(audience.events, audience.ratings).rating_matrix()
        expected = sampled_dots(ratings, items.vectors, floats(audience.vectors)) + audience.baselines[ratings.indices]
        residuals = ratings.with_data(ratings.data - expected)
        users = audience.vectors.reshape(-1, *self.centre.shape) * len(self.centre)
        users[:, :, 0] = 0
        nothing = np.zeros((len(items), self.centre.shape[1]), np.float32)
        stretches = [ridge(residuals, users[:, s], nothing, penalty) for s, penalty in enumerate(self.item_penalties)]
        return replace(items, vectors=items.vectors + np.hstack(stretches))

    def add_evidence(self, users: Users, histories: Histories, items: Items) -> Users:
        if not self.own:
            return users
        ratings = histories.rating_matrix()._replace(width=len(items))
        expected = sampled_dots(ratings, users.vectors, items.vectors) + np.repeat(users.baselines, ratings.counts)
        residuals = ratings.with_data(ratings.data - expected)
        return replace(users, own=own_tastes(residuals, items.features, 1 / self.own))


def own_tastes(residuals: Csr, features: Csr, penalty: float) -> Csr:
    x = features.scipy()
    a = residuals.scipy() @ x
    b = residuals.with_data(np.ones_like(residuals.data)).scipy() @ x.multiply(x)
    b.data = 1 / (b.data + penalty)
    return Csr.from_scipy(a.multiply(b))


def describe(features: Csr, idf: Floats, fields: Ints) -> Csr:
    """x_jt: log count times IDF, at unit length within each of the item's fields."""
    x = features.with_data(np.log1p(features.data) * idf[features.indices])
    x = x.keep(x.data > 0)
    _, groups = np.unique(x.rows.astype(np.int64) * len(fields) + fields[x.indices], return_inverse=True)
    return x.with_data(x.data / np.sqrt(np.bincount(groups, x.data.astype(np.float64) ** 2))[groups])


def _compact(matrix: Csr) -> tuple[Csr, Offsets]:
    """The matrix without its empty columns, and which the others were."""
    used = matrix.column_counts() > 0
    columns = np.flatnonzero(used)
    return Csr(matrix.indptr, ints(np.cumsum(used) - 1)[matrix.indices], matrix.data, len(columns)), columns


def _user_side(drawn: Floats, centre: Floats, mean: float, scale: float) -> tuple[Floats, Floats]:
    """Vectors and baselines, from users x stretches x width as the sampler has them."""
    vectors = drawn / np.float32(len(centre))
    biases = vectors[:, :, 0].sum(axis=1)
    vectors[:, :, 0] = 1 / len(centre)
    vectors = vectors.reshape(len(drawn), centre.size)
    return floats(vectors), floats(mean + scale * (biases + np.einsum("ik,k->i", vectors, centre.ravel())))


def _plan(settings: RatingSettings, by_user: Rows, features: Csr, n_features: int) -> Plan:
    """As many sweeps as a fixed amount of work allows, and fewer stretches where the model would be large."""
    ratings = int(by_user.counts.sum())
    work = (
        ratings
        + min(ratings, COMPANY_ENTRIES) / 2
        + len(features.data) / 2
        + 20 * sum(by_user.shape)
        + 5 * features.width
    )
    sweeps = settings.sweeps or int(np.clip(_WORK / work, 20, 300))
    stretches = int(np.clip(min(sweeps // 20, _STORED_ROWS // (sum(by_user.shape) + n_features)), 1, 4))
    return Plan(padded(settings.factors + 1), sweeps, stretches, settings.company, settings.user_noise)


def fit_rows(
    by_user: Rows, by_item: Rows, rated: Offsets, features: Csr, fields: Ints, settings: RatingSettings, run: Run
) -> RatingHead:
    """Fit from ratings that may live elsewhere. Their items are the rows `rated` of the raw `features`."""
    known = np.zeros(features.height, bool)
    known[rated] = True
    idf = inverse_frequency(features, known) * np.float32(settings.features)
    x = describe(features, idf, fields)
    seen = x.take(rated)
    counts = seen.column_counts()
    commonest = np.zeros(x.width, bool)
    commonest[np.argsort(-counts, kind="stable")[:_MOST_FEATURES]] = True
    seen, learned = _compact(seen.keep(commonest[seen.indices]))

    plan = _plan(settings, by_user, seen, x.width)
    posterior = sample(
        by_user, by_item, seen, fields[learned], plan, run.seed, lambda done: run.progress("ratings", done, plan.sweeps)
    )
    shape, scale = posterior.item_variances.shape, np.float32(posterior.scale)
    size = plan.width * plan.stretches
    feature_vectors = np.zeros((x.width, size), np.float32)
    feature_vectors[learned] = posterior.features.reshape(-1, size) * scale
    items = Items.build(x, feature_vectors)
    drawn = posterior.items.reshape(-1, size)
    # Weighted by ratings, since the new items that get rated are not the obscure ones.
    centre = floats(np.average(drawn - items.vectors[rated] / scale, axis=0, weights=by_item.counts))
    items.vectors[rated] = (drawn - centre) * scale
    vectors, baselines = _user_side(posterior.users, centre.reshape(shape), posterior.mean, posterior.scale)
    typical = posterior.users.mean(axis=0)
    return RatingHead(
        user_vectors=vectors,
        user_baselines=baselines,
        feature_vectors=feature_vectors,
        items=items,
        idf=idf,
        fields=fields,
        mean=posterior.mean,
        scale=posterior.scale,
        centre=centre.reshape(shape),
        typical_user=typical,
        user_penalties=floats(NOISE / (posterior.user_variances + posterior.users.var(axis=0))),
        item_penalties=floats(NOISE / posterior.item_variances),
        own=settings.own,
        sweeps=plan.sweeps,
    )


def fit_rating(data: Interactions, settings: RatingSettings, run: Run) -> RatingHead:
    ratings, rated = _compact(data.histories.rating_matrix())
    by_user, by_item = LocalRows(ratings, run.workers), LocalRows(ratings.transpose(), run.workers)
    return fit_rows(by_user, by_item, rated, data.features, data.fields, settings, run)
