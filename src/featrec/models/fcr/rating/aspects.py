"""What aspect ratings add to overall ratings.

A guest who gave a hotel 4, but 5 for rooms and service, was closer to 5 than to 3. A *gap* is the part of an aspect's
rating that the overall one does not predict. The mean gaps of a user and of an item say what their biases got wrong.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from featrec.core.histories import Histories
from featrec.core.interactions import Interactions
from featrec.core.sparse import Csr, Floats, Indices, Ints, floats, ints
from featrec.core.stored import stored
from featrec.models.base import Run
from featrec.models.baselines import bias
from featrec.models.grades import Grades, general_aspects

_MOST_ASPECTS = 32
_LEAST_RATINGS = 20
_MOST_PAIRS = 200_000
_SHRINKAGE = 4
_PENALTY = 100


@stored("aspects", "features intercepts slopes deviations by_user by_item graded")
@dataclass(frozen=True)
class Aspects:
    features: Ints
    """The features that are aspects, ascending. The arrays below have one value for each."""
    intercepts: Floats
    slopes: Floats
    deviations: Floats
    """gap = (aspect - intercept - slope * overall) / deviation"""
    by_user: Floats
    by_item: Floats
    """Rating points for each unit of mean gap."""
    graded: Ints
    """Those of `features` on which items get grades."""

    def user_offsets(self, histories: Histories) -> Floats:
        rated = histories.rated()
        sums, counts = _totals(self.gaps(rated), rated.events.rows, rated.events.height)
        return floats((sums / (counts + _SHRINKAGE) * self.by_user).sum(axis=1))

    def item_totals(self, histories: Histories) -> Floats:
        """3 x items x aspects: the sum of gaps, their number, and the sum of ratings. Blocks of users add up."""
        rated = histories.rated()
        items = rated.events.indices, rated.events.width
        return np.stack([*_totals(self.gaps(rated), *items), _totals(self.ratings(rated), *items)[0]])

    def item_offsets(self, totals: Floats) -> Floats:
        sums, counts, _ = totals
        return floats((sums / (counts + _SHRINKAGE) * self.by_item).sum(axis=1))

    def grades(self, totals: Floats, n_features: int) -> tuple[Grades, Csr]:
        _, counts, sums = totals[:, :, np.isin(self.features, self.graded)]
        return Grades.measure(self.graded, sums, counts, n_features)

    def ratings(self, rated: Histories) -> Csr:
        """pairs x aspects"""
        tags = Csr.empty(len(rated.events.data), 0) if rated.tags is None else rated.tags
        tags = tags.keep(~np.isnan(tags.data) & np.isin(tags.indices, self.features))
        return Csr(tags.indptr, ints(np.searchsorted(self.features, tags.indices)), tags.data, len(self.features))

    def gaps(self, rated: Histories) -> Csr:
        """pairs x aspects"""
        assert rated.ratings is not None
        given = self.ratings(rated)
        expected = self.intercepts[given.indices] + self.slopes[given.indices] * rated.ratings[given.rows]
        return given.with_data((given.data - expected) / self.deviations[given.indices])


def _totals(gaps: Csr, owners: Indices, height: int) -> tuple[Floats, Floats]:
    """owners x aspects: the sum and the number of gaps, given the user or item of each pair."""
    cells, size = owners[gaps.rows].astype(np.int64) * gaps.width + gaps.indices, height * gaps.width
    sums, counts = np.bincount(cells, gaps.data, size), np.bincount(cells, minlength=size)
    return floats(sums.reshape(height, gaps.width)), floats(counts.reshape(height, gaps.width))


def _unweighted(values: Csr, ratings: Floats) -> Aspects:
    """The commonest aspects in pairs x features, each with its straight-line fit to the pairs' overall `ratings`."""
    counts = values.column_counts()

    def mean(numbers: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(values.indices, numbers, values.width) / np.maximum(counts, 1))

    means, overall_means = mean(values.data), mean(ratings[values.rows])
    aspect, overall = values.data - means[values.indices], ratings[values.rows] - overall_means[values.indices]
    variances, overall_variances = mean(aspect**2), mean(overall**2)
    usable = np.flatnonzero((counts >= _LEAST_RATINGS) & (variances > 0) & (overall_variances > 0))
    chosen = np.sort(usable[np.argsort(-counts[usable], kind="stable")[:_MOST_ASPECTS]])
    slopes = mean(aspect * overall)[chosen] / overall_variances[chosen]
    intercepts, deviations = means[chosen] - slopes * overall_means[chosen], np.sqrt(variances[chosen])
    return Aspects(
        ints(chosen), floats(intercepts), floats(slopes), floats(deviations), floats([]), floats([]), ints([])
    )


def _left_out_residuals(data: Interactions) -> Floats:
    """What user and item biases would have missed of each rating, had they been fitted without it."""
    ratings, settings = data.histories.rating_matrix(), bias.Settings()
    head = bias.fit(data, settings, Run()).rating
    assert head is not None
    users, items = ratings.rows, ratings.indices
    leverage = 1 / (ratings.counts + settings.user_penalty)[users]
    leverage += 1 / (ratings.column_counts() + settings.item_penalty)[items]
    return floats((ratings.data - head.user_baselines[users] - head.items.vectors[items, 0]) / (1 - leverage))


def fit_aspects(data: Interactions, seed: int) -> Aspects | None:
    """Regress each rating's residual on the mean gaps of the *other* reviews by its user and of its item.

    A review's own aspects are left out, because they share its mood and will be missing when we predict.
    """
    rated = data.histories.rated()
    if rated.tags is None or rated.ratings is None:
        return None
    aspects = _unweighted(rated.tags.keep(~np.isnan(rated.tags.data)), rated.ratings)
    if not len(aspects.features):
        return None

    gaps = aspects.gaps(rated)
    pairs = np.sort(np.random.default_rng(seed).permutation(gaps.height)[:_MOST_PAIRS])
    own_sums, own_counts = _totals(gaps.take(pairs), np.arange(len(pairs)), len(pairs))
    columns = []
    for owners, height in (rated.events.rows, data.n_users), (rated.events.indices, data.n_items):
        sums, numbers = _totals(gaps, owners, height)
        columns.append((sums[owners[pairs]] - own_sums) / (numbers[owners[pairs]] - own_counts + _SHRINKAGE))
    design = np.hstack(columns, dtype=np.float64)
    normal = design.T @ design + _PENALTY * np.eye(design.shape[1])
    by_user, by_item = np.split(floats(np.linalg.solve(normal, design.T @ _left_out_residuals(data)[pairs])), 2)
    graded = ints(np.intersect1d(aspects.features, general_aspects(rated, data.catalogue)))
    return replace(aspects, by_user=by_user, by_item=by_item, graded=graded)
