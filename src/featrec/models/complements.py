"""What goes with what in a basket. For a cart C, with n_kj the weight of the baskets that hold both k and j:

    score(j) = log p_j + trend_j + log(1 + m_j / (FLOOR * p_j)) + saturated(sum over j's features s of x_js * q_s)
    m_j = mean over k in C of links_kj + novelty_k * (the mean links to j of the items most like k), plus 0.3 * h_j
    q_s = sum over k in C and its features t of x_kt * affinity_ts / sqrt(|C|)

p is an item's share of the baskets, and the trend says how that has moved in the last days. A link is mostly the
confidence of the rule "k, so j", n_kj / (n_k + PRIOR). It is smoothed as by a Dirichlet prior: for an item with few
baskets, whose novelty PRIOR / (n_k + PRIOR) is near 1, its nearest neighbours by features speak. An affinity is the
log lift of two features on different items of a basket. It is below 0 for one that nobody takes twice, such as "phone".
h, the habits of the users who would fill such a cart, is not learned: it is read from their histories for each cart.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from featrec.core.jit import kernel
from featrec.core.sparse import Csr, Doubles, Floats, Indices, Ints, Mask, Offsets, floats
from featrec.core.stored import stored
from featrec.models.baskets import find_baskets
from featrec.models.tfidf import inverse_frequency, unit_length
from featrec.models.training import TrainingData, peek
from featrec.scoring.products import sampled_walk
from featrec.solvers.sparse_product import largest_products

FLOOR = 0.03
_PRIOR, _UNSEEN = 15, 0.5
"""In baskets."""
_CONVERSE = 0.2
"""The weight in a link of the rule "j, so k", which finds the accessory that is bought with nothing else."""
_DETOUR, _KNOT, _DETOURS = 0.4, 0.002, 25
"""A link counts less where the item's other links lead there too: that is a crowd's habit, not a pairing."""
_SIZE_POWER = 0.7
_HALF_LIFE, _LASTING = 30, 0.3
_TREND, _TREND_HALF_LIFE, _TREND_PRIOR = 0.4, 5, 8
_AFFINITY, _SELF_AFFINITY, _AFFINITY_PRIOR = 0.1, 0.35, 5
_LINKS, _AFFINITIES, _FEATURES = 60, 30, 10
"""The most that a row keeps."""
_SAMPLED_PAIRS, _ITEM_WORK, _FEATURE_WORK, _LARGEST = 1_500_000, 6e7, 6e7, 1000


@stored("complements", "shares trends novelty links affinities idf")
@dataclass(frozen=True, eq=False)
class Complements:
    shares: Floats
    """p. This and the next two have a last entry for any item that came after the fit."""
    trends: Floats
    novelty: Floats
    links: Csr
    """items x items"""
    affinities: Csr
    """features x features"""
    idf: Floats
    """0 for a feature that only one item has."""

    @cached_property
    def popularity(self) -> Floats:
        return np.log(self.shares) + self.trends

    @cached_property
    def authority(self) -> Floats:
        """(1 - novelty)^(1/4), by which a cosine is scaled to choose neighbours: they must have baskets to tell of."""
        return floats((1 - self.novelty[:-1]) ** 0.25)

    def describe(self, features: Csr) -> Csr:
        """x, from raw features. Those that came after the fit are left out."""
        return _described(features, self.idf)

    def postings(self, features: Csr) -> Csr:
        return self.describe(features).transpose()


def sampled_users(counts: Offsets) -> Indices:
    """Evenly spaced, with a bounded number of pairs in all."""
    return np.arange(0, len(counts), -(-int(counts.sum()) // _SAMPLED_PAIRS) or 1)


def fading(ages: Doubles) -> Doubles:
    """What a choice made so many days ago counts for."""
    return _LASTING + (1 - _LASTING) * 0.5 ** (ages / _HALF_LIFE)


def fit_complements(data: TrainingData) -> Complements | None:
    """None for data with neither baskets nor an order, which seldom has carts to fill."""
    stated = data.baskets(2 * _SAMPLED_PAIRS)
    if stated is None and peek(data).timeline is None:
        return None
    return learn(find_baskets(data.histories(sampled_users(data.user_counts)), stated), data.features, data.fields)


def learn(baskets: Csr, features: Csr, fields: Ints) -> Complements:
    """`baskets` holds ages. The newest count most, and are the ones kept when there are too many."""
    ages = baskets.data[baskets.indptr[:-1]].astype(np.float64)
    kept = _newest(ages, np.where(baskets.counts <= _LARGEST, baskets.counts, np.inf), _ITEM_WORK)
    matrix, ages = baskets.take(kept)._replace(width=features.height), ages[kept]
    matrix, sizes = matrix.binary(), matrix.counts
    # One item of a large basket says less about another.
    plain = sizes**-_SIZE_POWER
    weights = _at_unit_mean(plain * fading(ages), sizes)
    weighted = matrix.scale_rows(weights)
    counts = weighted.column_sums()
    company = _mean(sizes - 1, weights * sizes) or 1

    together = _off_diagonal(largest_products(weighted.transpose(), matrix, floats(np.ones(len(counts))), _LINKS + 1))
    confidence = 1 / (company * (counts + _PRIOR))
    links = together.with_data(together.data * (confidence[together.rows] + _CONVERSE * confidence[together.indices]))

    strongest = _strongest(together.scale_rows(confidence), _DETOURS)
    links = links.with_data(links.data / (1 + sampled_walk(strongest, strongest, links) / _KNOT) ** _DETOUR)

    idf = inverse_frequency(features, np.ones(features.height, np.bool_)) * (features.column_counts() > 1)
    has = _described(features, idf)

    fresh = 0.5 ** (ages / _TREND_HALF_LIFE)
    recent, scale = matrix.scale_rows(_at_unit_mean(plain * fresh, sizes)).column_sums(), _mean(fresh, sizes)
    trends = _TREND * np.log((scale * recent + _TREND_PRIOR) / (scale * counts + _TREND_PRIOR))
    counts = np.append(counts, 0)
    return Complements(
        shares=floats((counts + _UNSEEN) / (counts.sum() + _UNSEEN)),
        trends=floats(np.append(trends, 0)),
        novelty=floats(_PRIOR / (counts + _PRIOR)),
        links=links,
        affinities=_affinities(matrix, ages, weights, has.binary(), fields),
        idf=floats(idf),
    )


def _affinities(baskets: Csr, ages: Doubles, weights: Doubles, has: Csr, fields: Ints) -> Csr:
    """log((seen + prior) / (expected + prior)), over the ordered pairs of different items in a basket.

    With itself, a feature starts from the lift that is usual in its field, so a new model name finds its accessories.
    """
    kept = _newest(ages, baskets.scipy() @ has.counts, _FEATURE_WORK)
    matrix, weights = baskets.take(kept), weights[kept]
    counted = Csr.from_scipy(matrix.scipy() @ has.scipy())
    by_item = matrix.scale_rows(weights * (matrix.counts - 1)).column_sums()
    totals, whole = by_item @ has.scipy(), max(by_item.sum(), 1e-30)

    # Among all pairs, those of an item with itself are counted too, and taken out below.
    alone = has.scipy().T @ has.scale_rows(matrix.scale_rows(weights).column_sums()).scipy()
    scales = floats(1 / (totals + _AFFINITY_PRIOR * whole / (totals.mean() + 1))) if len(totals) else floats([])
    pairs = _off_diagonal(largest_products(counted.scale_rows(weights).transpose(), counted, scales, 2 * _AFFINITIES))
    rows, columns = pairs.rows, pairs.indices
    seen = np.maximum(pairs.data / scales[columns] - (alone.tocsr()[rows, columns] if len(rows) else 0), 0)
    lifts = np.log((seen + _AFFINITY_PRIOR) / (totals[rows] * totals[columns] / whole + _AFFINITY_PRIOR))
    others = _strongest(pairs.with_data(_AFFINITY * lifts).keep(lifts > 0), _AFFINITIES)

    seen = counted.with_data(counted.data * (counted.data - 1)).scale_rows(weights).column_sums()
    expected = np.maximum(totals**2 - by_item**2 @ has.scipy(), 0) / whole
    telling = expected > 1e-6
    usual = np.bincount(fields, np.log((seen + 1) / (expected + 1)) * telling) / np.maximum(
        np.bincount(fields, telling), 1
    )
    own = _SELF_AFFINITY * np.log((seen + _AFFINITY_PRIOR * np.exp(usual)[fields]) / (expected + _AFFINITY_PRIOR))
    diagonal = np.flatnonzero(has.column_counts())
    cells = np.append(others.rows, diagonal), np.append(others.indices, diagonal)
    return Csr.from_entries(*cells, np.append(others.data, own[diagonal]), (has.width, has.width))


def _described(features: Csr, idf: Floats) -> Csr:
    x = features.first_columns(len(idf))
    x = x.with_data(np.log1p(x.data) * idf[x.indices])
    return unit_length(_strongest(x.keep(x.data > 0), _FEATURES))


def _strongest(matrix: Csr, limit: int) -> Csr:
    """Each row's largest entries, with ties to the earlier."""
    return matrix.keep(_are_strongest(matrix.indptr, matrix.data, limit))


@kernel
def _are_strongest(indptr: Offsets, data: Floats, limit: int) -> Mask:
    kept = np.zeros(len(data), np.bool_)
    for row in range(len(indptr) - 1):
        for _ in range(min(limit, indptr[row + 1] - indptr[row])):
            best = -1
            for at in range(indptr[row], indptr[row + 1]):
                if not kept[at] and (best < 0 or data[at] > data[best]):
                    best = at
            kept[best] = True
    return kept


def _newest(ages: Doubles, sizes: NDArray[np.number], work: float) -> Indices:
    """The newest baskets whose pairs add up to no more than `work`. Of one age, a spread and not the first users'."""
    order = np.lexsort((np.arange(len(ages)) * 0.618_033_988_75 % 1, ages, np.isinf(sizes)))
    return np.sort(order[np.cumsum(sizes[order].astype(np.float64) ** 2) <= work])


def _off_diagonal(matrix: Csr) -> Csr:
    return matrix.keep(matrix.indices != matrix.rows)


def _mean(values: NDArray[np.number], weights: NDArray[np.number]) -> float:
    return float((values * weights).sum() / max(weights.sum(), 1e-30))


def _at_unit_mean(weights: Doubles, sizes: Offsets) -> Doubles:
    return weights / max(_mean(weights, sizes), 1e-30)
