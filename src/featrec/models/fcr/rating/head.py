"""The default model's answer to "how would they rate it?".

    rating(i, j) = baseline_i + sum over t of x_jt * (u_i . f_t + own_it) + u_i . e_j

u, f and e come from a Bayesian factor model (`featrec.solvers.gibbs`), which learns its own penalties. `own` is a ridge
regression of what that model missed of the user's ratings on the items' features.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from featrec.core.histories import Histories
from featrec.core.interactions import Interactions
from featrec.core.simd import padded
from featrec.core.sparse import Csr, Floats, Ints, Offsets, floats, ints
from featrec.core.stored import stored
from featrec.core.threads import Rows
from featrec.models.averaged import AveragedHead, Population, stretches_for
from featrec.models.base import Audience, Run, Seen
from featrec.models.fcr.rating.aspects import Aspects, fit_aspects
from featrec.models.fcr.rating.attributes import AttributePrior
from featrec.models.grades import Grades
from featrec.models.sampling import draw_users
from featrec.models.settings import Between, Count, Weight
from featrec.models.tfidf import inverse_frequency, log_counts
from featrec.models.training import TrainingData, peek
from featrec.scoring.items import Items
from featrec.scoring.parts import FeatureMatch
from featrec.scoring.products import sampled_dots
from featrec.scoring.scorer import Part, Users
from featrec.solvers.design import COMPANY_ENTRIES, Design
from featrec.solvers.gibbs import Plan, sample
from featrec.solvers.residual_ridge import residual_ridge

_MOST_FEATURES = 50_000
_LEAST_LENGTH = 0.5
_WORK = 200e6
_SWEEPS = 20, 300
_STRETCHES = 4
_OWN = 0.03
_FEW_RATINGS = 20
_FEW_FIELDS = 4
_ASPECT_EVENTS = 1_500_000

RatingFactors = Annotated[int, Between(1, 255)]


@dataclass(frozen=True)
class RatingSettings:
    factors: RatingFactors = 31
    """With the bias, rounded up to a multiple of 16."""
    sweeps: Count | None = None
    """By default from 300 down to 20, as the data grow."""
    own: Weight | None = None
    """The variance of a user's own taste for a feature, relative to the noise. By default about 0.03."""
    features: bool = True
    company: bool = True
    """Learn from who rated what, whatever the rating."""
    user_noise: bool = True
    """Trust erratic raters less."""
    aspects: bool = True


@stored("fcr-rating", "idf fields own sweeps aspects grades attributes")
@dataclass(frozen=True, kw_only=True)
class RatingHead(AveragedHead):
    idf: Floats
    fields: Ints
    own: float
    sweeps: int
    aspects: Aspects | None = None
    grades: Grades | None = None
    attributes: AttributePrior | None = None

    @property
    def uses_attributes(self) -> bool:
        return self.attributes is not None

    def weigh(self, features: Csr) -> Csr:
        x = weigh_by_field(features, self.idf, self.fields)
        return x if self.grades is None else self.grades.without(x)

    def fold_items(self, features: Csr, itself: Items | None = None, audience: Audience | None = None) -> Items:
        items = super().fold_items(features, itself, audience)
        if itself is None or self.grades is None:
            return items
        return self.grades.carry(itself.features, features, items, self.feature_vectors)

    def fold_users(self, histories: Histories, items: Items) -> tuple[Floats, Floats]:
        vectors, baselines = super().fold_users(histories, items)
        return vectors, baselines if self.aspects is None else baselines + self.aspects.user_offsets(histories)

    def parts(self, users: Users, seen: Seen) -> tuple[Part, ...]:
        ratings, items = seen.local.rating_matrix(), seen.items
        described = (
            (self.attributes.part(seen.attributes, ratings.counts),) if self.attributes and seen.attributes else ()
        )
        if not self.own:
            return described
        expected = sampled_dots(ratings, users.vectors, items.vectors) + np.repeat(users.baselines, ratings.counts)
        own = residual_ridge(ratings.with_data(ratings.data - expected), items.features, self.own)
        return FeatureMatch(own), *described


def weigh_by_field(features: Csr, idf: Floats, fields: Ints) -> Csr:
    """x_jt: log count times IDF, at unit length within each field of the item.

    So one director is not drowned by fifty tags. A field of features that nearly all items have stays short.
    """
    x = log_counts(features, idf)
    x = x.keep(x.data > 0)
    _, groups = np.unique(x.rows.astype(np.int64) * len(fields) + fields[x.indices], return_inverse=True)
    lengths = np.sqrt(np.bincount(groups, x.data.astype(np.float64) ** 2))
    return x.with_data(x.data / np.maximum(lengths, _LEAST_LENGTH)[groups])


def _commonest(x: Csr) -> tuple[Csr, Offsets]:
    """The columns that get factors, and which they are. Rarer features count through `own` alone."""
    chosen = np.zeros(x.width, bool)
    chosen[np.argsort(-x.column_counts(), kind="stable")[:_MOST_FEATURES]] = True
    return x.keep(chosen[x.indices]).narrowed()


def _plan(settings: RatingSettings, by_user: Rows, x: Csr, stored_rows: int) -> Plan:
    """As many sweeps as a fixed amount of work allows. Its unit is the cost of one rating in one sweep."""
    ratings = int(by_user.counts.sum())
    work = ratings + (min(ratings, COMPANY_ENTRIES) + len(x.data)) / 2 + 20 * sum(by_user.shape) + 5 * x.width
    sweeps = settings.sweeps or int(np.clip(_WORK / work, *_SWEEPS))
    stretches = stretches_for(sweeps, stored_rows, _STRETCHES)
    return Plan(padded(settings.factors + 1), sweeps, stretches, settings.company, settings.user_noise)


def _own_variance(x: Csr, ratings: int) -> float:
    """More with hardly any ratings, when other users teach nothing; less with many fields, which share a budget."""
    fields = float((x.data**2).sum()) / x.height
    return round((_OWN + _FEW_RATINGS / (_FEW_RATINGS + ratings)) / max(fields / _FEW_FIELDS, 1), 4)


def _fit_rows(
    by_user: Rows, by_item: Rows, rated: Offsets, features: Design, settings: RatingSettings, run: Run
) -> RatingHead:
    """The ratings' items are the rows `rated` of the raw `features`."""
    raw, fields = features
    idf = inverse_frequency(raw, np.isin(np.arange(raw.height), rated)) * np.float32(settings.features)
    x = weigh_by_field(raw, idf, fields)
    seen, learned = _commonest(x.take(rated))
    plan = _plan(settings, by_user, seen, by_user.shape[0] + sum(x.shape))

    def report(done: int) -> None:
        run.progress("Sampling ratings", done, plan.sweeps)

    posterior = sample(by_user, by_item, Design(seen, fields[learned]), plan, run.seed, report)
    size, scale = plan.stretches * plan.width, np.float32(posterior.scale)
    feature_vectors = np.zeros((x.width, size), np.float32)
    feature_vectors[learned] = posterior.features.reshape(-1, size) * scale
    items = Items.build(x, feature_vectors)
    drawn = posterior.items.reshape(-1, size)
    # Weighted by ratings, since the new items that go on to be rated are not the obscure ones.
    typical_item = floats(by_item.counts / by_item.counts.sum()) @ (drawn - items.vectors[rated] / scale)
    items.vectors[rated] = (drawn - typical_item) * scale

    population = Population(
        mean=posterior.mean,
        scale=posterior.scale,
        typical_user=posterior.users.mean(axis=0),
        typical_item=typical_item.reshape(plan.stretches, plan.width),
        user_penalties=floats(posterior.noise / (posterior.user_variances + posterior.users.var(axis=0))),
        item_penalties=floats(posterior.noise / posterior.item_variances),
    )
    vectors, baselines = population.user_side(posterior.users)
    return RatingHead(
        user_vectors=vectors,
        user_baselines=baselines,
        feature_vectors=feature_vectors,
        items=items,
        population=population,
        idf=idf,
        fields=fields,
        own=_own_variance(seen, int(by_user.counts.sum())) if settings.own is None else settings.own,
        sweeps=plan.sweeps,
    )


def fit_rating(data: TrainingData, settings: RatingSettings, run: Run) -> RatingHead:
    counts = data.total(lambda histories: histories.rating_matrix().column_counts())
    rated, columns = np.flatnonzero(counts), ints(np.cumsum(counts > 0) - 1)

    def ratings(histories: Histories) -> Csr:
        matrix = histories.rating_matrix()
        return matrix._replace(indices=columns[matrix.indices], width=len(rated))

    by_user = data.rows(ratings)
    by_item = data.transpose(by_user, counts[rated])
    head = _fit_rows(by_user, by_item, rated, Design(data.features, data.fields), settings, run)
    if (attributes := data.user_features) is not None:
        head = replace(head, attributes=AttributePrior.fit(head, attributes, by_user.counts, counts))
    if not settings.aspects or peek(data).tags is None:
        return head
    sample = data.histories(draw_users(data.user_counts, _ASPECT_EVENTS, np.random.default_rng(run.seed)))
    if (aspects := fit_aspects(Interactions(sample, data.catalogue, data.fields), run.seed)) is None:
        return head
    user_offsets = np.concatenate(data.gather(aspects.user_offsets))
    return _with_aspects(head, aspects, user_offsets, data.total(aspects.item_totals))


def _with_aspects(head: RatingHead, aspects: Aspects, user_offsets: Floats, item_totals: Floats) -> RatingHead:
    vectors = head.items.vectors.copy()
    vectors[:, :: head.population.typical_item.shape[1]] += aspects.item_offsets(item_totals)[:, None]
    baselines = head.user_baselines + user_offsets
    head = replace(head, aspects=aspects, items=replace(head.items, vectors=vectors), user_baselines=baselines)
    if not len(aspects.graded):
        return head
    grades, x = aspects.grades(item_totals, len(head.feature_vectors))
    items, feature_vectors = grades.credit(x, head.items, head.feature_vectors)
    return replace(head, grades=grades, items=items, feature_vectors=feature_vectors)
