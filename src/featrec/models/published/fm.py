"""Rendle's factorization machine on the user, the item and the item's features, sampled by MCMC as in libFM.

With q_j the sum of the item's factors (its id's and its features'), the machine is

    rating(i, j) = w_0 + w_i + v_i . q_j + c_j

where c_j holds the linear terms of the item and the pairs among its features. Those pairs belong to no one feature, so
they count as the item itself, even for a new item. A new item's id has the prior mean of all ids.
"""

from dataclasses import asdict, dataclass, replace

import numpy as np

from featrec.core.interactions import Interactions
from featrec.core.sparse import Csr, Floats
from featrec.core.stored import stored
from featrec.core.threads import LocalRows
from featrec.models.averaged import AveragedHead, Population, stretches_for
from featrec.models.base import Model, Run
from featrec.models.published.common import warnings_for
from featrec.models.settings import Count, Factors
from featrec.models.tfidf import weigh
from featrec.scoring.items import Items
from featrec.solvers.design import Design, constant, identity, side_by_side
from featrec.solvers.factorization_machine import combine, sample_machine
from featrec.solvers.mcmc import standardise

_STRETCHES = 8


@dataclass(frozen=True)
class Settings:
    factors: Factors = 8
    epochs: Count = 100
    """The number of draws."""


@stored("fm", "new_id")
@dataclass(frozen=True, kw_only=True)
class Machine(AveragedHead):
    new_id: Floats
    """stretches x lanes: the coefficients of an item id that was never rated."""

    def weigh(self, features: Csr) -> Csr:
        return _unit_length(features)

    def unrated(self, x: Csr) -> Items:
        return _unrated(x, self.feature_vectors, self.new_id, self.population.scale)


def _unit_length(features: Csr) -> Csr:
    return weigh(features, np.ones(features.width, np.float32))


def _unrated(x: Csr, feature_vectors: Floats, new_id: Floats, scale: float) -> Items:
    narrow, used = x.narrowed()
    with_id = side_by_side(constant(x.height), Design(narrow, np.zeros(len(used), np.int32))).features
    coefficients = np.concatenate([new_id[None], feature_vectors[used].reshape(-1, *new_id.shape) / scale])
    vectors = np.hstack([combine(with_id, coefficients[:, stretch]) for stretch in range(len(new_id))])
    return replace(Items.build(x, feature_vectors), vectors=vectors * scale)


def fit(data: Interactions, settings: Settings, run: Run) -> Model:
    ratings, rated = data.histories.rating_matrix().narrowed()
    mean, scale = standardise(LocalRows(ratings))
    x = _unit_length(data.features)
    seen, learned = x.take(rated).narrowed()
    stretches = stretches_for(settings.epochs, data.n_users + sum(x.shape), _STRETCHES)
    users, items = sample_machine(
        ratings.with_data((ratings.data - mean) / scale),
        identity(data.n_users),
        side_by_side(identity(len(rated)), Design(seen, data.fields[learned])),
        settings.factors,
        settings.epochs,
        stretches,
        run.seed,
        lambda done: run.progress("Sampling", done, settings.epochs),
    )

    size = stretches * (settings.factors + 1)
    feature_vectors = np.zeros((x.width, size), np.float32)
    feature_vectors[learned] = items.coefficients[len(rated) :].reshape(-1, size) * scale
    catalogue = _unrated(x, feature_vectors, items.means[0], scale)
    catalogue.vectors[rated] = items.rows.reshape(-1, size) * scale
    typical_user = users.rows.mean(axis=0)
    population = Population(mean, scale, typical_user, 0 * typical_user, users.penalties[0], items.penalties[0])
    vectors, baselines = population.user_side(users.rows)
    head = Machine(
        user_vectors=vectors,
        user_baselines=baselines,
        feature_vectors=feature_vectors,
        items=catalogue,
        population=population,
        new_id=items.means[0],
    )
    return Model(name="fm", settings=asdict(settings), rating=head, warnings=warnings_for("fm", data))
