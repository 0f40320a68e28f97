"""The factors: implicit alternating least squares (iALS; Hu, Koren and Volinsky, 2008) with a prior from features.

Confidence and regularization scale with frequency, as in Rendle et al. (2022). An item's vector is drawn towards the
sum of its features' vectors, and that sum alone places an item with no event: the cold start.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from featrec.core.sparse import Csr, Floats, Indices, Offsets, floats
from featrec.core.stored import stored
from featrec.models.base import Run
from featrec.models.fcr.blend import Gain
from featrec.models.fcr.data import RankingData
from featrec.models.fcr.settings import RankingSettings
from featrec.solvers.implicit_als import Side, fold_in

_USER_RARITY = 0.4
_REGULARIZATION_POWER = 0.25
_NEW_ITEM_RIDGE = 0.1
_TILT = 0.25
_ENOUGH_EVENTS = 20_000


@stored("frequency-scaling", "typical powers penalty mean_count")
@dataclass(frozen=True)
class FrequencyScaling:
    """How the confidence, the targets and the regularization of a row depend on its number of events."""

    typical: tuple[float, ...]
    powers: tuple[float, ...]
    """Both hold a figure for confidence and one for targets."""
    penalty: float
    mean_count: float

    @classmethod
    def measure(
        cls, counts: Offsets, confidence: float, powers: tuple[float, float], penalty: float
    ) -> FrequencyScaling:
        active = counts[counts > 0].astype(np.float64)
        means = [float(np.average(active**power, weights=active)) for power in powers]
        return cls((confidence / means[0], 1 / means[1]), powers, penalty, float(active.mean()))

    def scales(self, counts: Floats | Offsets) -> Floats:
        scales = floats(np.power.outer(np.maximum(counts, 1), self.powers) * self.typical)
        scales[counts == 0, 1] = 1  # What features predict is on the typical item's scale.
        return scales

    def penalties(self, counts: Floats | Offsets) -> Floats:
        return floats(self.penalty * ((counts + 1) / (self.mean_count + 1)) ** _REGULARIZATION_POWER)


@stored("als", "item_gram user_gram user_scaling item_scaling typical_user")
@dataclass(frozen=True)
class Als:
    """What it takes to fold in a user or an item without a refit. The vectors themselves are the head's."""

    name: ClassVar[str] = "factors"
    default_gain: ClassVar[Gain] = Gain((1.1, 0.15, -0.7, 0, 0, 0), new=(0.8, 0, -0.55, 0.2, 0.1, 0.2), activity=0.05)

    item_gram: Floats
    user_gram: Floats
    """The diagonals of the Gram matrices."""
    user_scaling: FrequencyScaling
    item_scaling: FrequencyScaling
    typical_user: float = 1
    """Of `lengths`."""

    def lengths(self, users: Floats) -> Floats:
        """The root of the sum of each user's squared scores over the known items."""
        return floats(np.sqrt(np.einsum("ik,ik,k->i", users, users, self.item_gram[: users.shape[1]])))

    def fold_in_users(self, strengths: Csr, items: Floats, item_counts: Floats) -> Floats:
        """`strengths` is users x these items, which had so many events at the fit."""
        scales, counts, own = self.item_scaling.scales(item_counts), strengths.counts, self.user_scaling
        # In a fit, a rare item's vector gives way to its few users. Held fixed, it would have too much say.
        scales[:, 0] *= (item_counts + 0.5) / (item_counts + 1.5)
        priors = np.zeros((len(counts), items.shape[1]), np.float32)
        return fold_in(strengths, items, scales, self.item_gram, own.scales(counts), own.penalties(counts), priors)

    def fold_in_items(self, strengths: Csr, users: Floats, priors: Floats) -> Floats:
        """`strengths` is items x these users, each of whom counts as a typical one."""
        users = users * (self.typical_user / (self.lengths(users) + 1e-15))[:, None]
        scales = self.user_scaling.scales(np.full(len(users), self.user_scaling.mean_count, np.float32))
        counts, own = strengths.counts, self.item_scaling
        return fold_in(strengths, users, scales, self.user_gram, own.scales(counts), own.penalties(counts), priors)


@dataclass(frozen=True)
class Factors:
    users: Floats
    items: Floats
    """For an item with no event, what its features predict."""
    features: Floats
    """With one more column, of zeros, as the ranking head stores them."""
    explained: Floats
    """The share of X F that each item's vector owes to its features."""
    als: Als


def _regularization(data: RankingData, settings: RankingSettings, feature_weight: float) -> float:
    """The largest singular value of sparse noise grows as sqrt(events per user) + sqrt(events per item)."""
    events = int(data.by_user.counts.sum())
    noise = sum((events / np.count_nonzero(side.counts)) ** 0.5 for side in (data.by_user, data.by_item))
    # A handful of events has no signal above that level, and should be taken at its word.
    small = min(1, events / _ENOUGH_EVENTS) ** 0.3
    return float(settings.penalty * noise * small * (settings.confidence / 10) ** 0.6 * (1 + 2 * feature_weight) ** 0.5)


def factorize(data: RankingData, settings: RankingSettings, run: Run, probe: Indices) -> Factors:
    """`probe` are some users with events, who stand for all."""
    by_user, by_item, workers, size = data.by_user, data.by_item, run.workers, settings.factors
    prior = data.prior if len(data.prior.features.data) else None
    weight = settings.feature_weight if prior else 0
    penalty = _regularization(data, settings, weight)
    # Scaling a row's targets by s weighs all its pairs by s^2. Its events' confidence gives much of that back.
    power = settings.prominence
    user_scaling = FrequencyScaling.measure(
        by_user.counts, settings.confidence, (-_USER_RARITY - power, power), penalty
    )
    item_scaling = FrequencyScaling.measure(by_item.counts, 1, (-settings.rarity - 1.3 * power, power), penalty)

    user_terms = by_user, size, user_scaling.scales(by_user.counts), user_scaling.penalties(by_user.counts)
    users = data.source.user_side(*user_terms)
    item_terms = by_item, size, item_scaling.scales(by_item.counts), item_scaling.penalties(by_item.counts)
    items = Side(*item_terms, prior, penalty / max(weight, 1e-9)) if weight else Side(*item_terms)
    items.randomize(run.seed)
    users.improve(items, workers)
    for epoch in range(settings.epochs):
        run.progress("Fitting", epoch, settings.epochs)
        user_gram = items.improve(users, workers)
        item_gram = users.improve(items, workers)
    run.progress("Fitting", settings.epochs, settings.epochs)
    user_vectors = users.gather()[:, :size]

    feature_vectors = np.zeros((data.features.width, size + 1), np.float32)
    explained = floats(by_item.counts == 0)
    if prior:
        # The joint fit leaves the features only what items cannot hold themselves. New items need the whole.
        fitted, predicted = items.regress(prior, penalty * _NEW_ITEM_RIDGE, workers)
        # Features foretell the broad directions of taste better than the fine ones.
        tilt, energy = item_gram**_TILT, np.einsum("jk,jk->k", predicted, predicted)
        tilt *= (energy.sum() / (energy @ tilt**2 + 1e-30)) ** 0.5
        fitted *= tilt
        predicted *= tilt
        feature_vectors[prior.columns, :size] = fitted[:, :size]
        if weight:
            overlap, length = (np.einsum("jk,jk->j", v, predicted) for v in (items.features(workers)[1], predicted))
            explained += np.clip(overlap / (length + 1e-30), 0, items.scales[:, 1])
        new = np.flatnonzero(by_item.counts == 0)
        items.vectors[new, :size] = (data.x.take(new).scipy() @ feature_vectors)[:, :size]
    als = Als(item_gram, user_gram, user_scaling, item_scaling)
    als = replace(als, typical_user=float(np.median(als.lengths(user_vectors[probe]))))
    return Factors(user_vectors, items.vectors[:, :size], feature_vectors, explained, als)
