"""The two terms that are the same for everyone: what is trending, and what all-time popularity adds or takes away."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from featrec.core.sparse import Csr, Floats, Indices, floats
from featrec.core.stored import stored
from featrec.models.fcr.sequence.curves import basis, bend
from featrec.models.fcr.sequence.recent import gate, remembered
from featrec.models.fcr.sequence.term import Query, SequenceData, SequenceTerm
from featrec.models.trends import HALF_LIVES
from featrec.scoring.parts import ItemBias
from featrec.scoring.scorer import Part

_KNOTS = floats([0.5, 4, 32, 256])
"""In multiples of the typical item's count."""
_RISING = 1.5
"""An item is called trending when its share of the recent votes is so many times its share of all."""


@stored("trend", "units")
@dataclass(frozen=True, kw_only=True)
class Trend(SequenceTerm):
    """Learned curves of the item's recent votes, at each of `trends.HALF_LIVES`."""

    name = "trend"
    description = "trends"

    units: Floats
    """The typical item's votes at each half-life, but no fewer than a few, which could be chance."""

    @classmethod
    def fit(cls, data: SequenceData) -> Self | None:
        if data.trends is None:
            return None
        units = np.maximum(data.trends.masses / np.count_nonzero(data.item_counts), 2)
        default = np.tile(floats([0.1, 0.5, 0.55, 0.55]), len(HALF_LIVES))
        return cls(units=floats(units), weights=default, gate=gate())

    def basis(self, query: Query, cells: Csr) -> Floats:
        assert query.trends is not None
        return basis(query.trends.votes.take(cells.indices) / self.units, _KNOTS)

    def part(self, query: Query, gains: Floats) -> Part:
        assert query.trends is not None
        return ItemBias(query.trends.mapped(self._curves), gains, "trend", "(trending)", query.trends.describe)

    def _curves(self, votes: Floats) -> Floats:
        return bend(votes / self.units, _KNOTS, self.weights)


@stored("popularity-correction", "shares")
@dataclass(frozen=True, kw_only=True)
class Popularity(SequenceTerm):
    """A curve of the item's users, centred so that a new item stands level with the typical known one.

    The other terms all favour popular items, so this mostly takes back what they count twice. It fades as
    they do, or someone long away would be left with the most obscure items.
    """

    name = "popularity"
    description = "all-time popularity"
    signed = True

    shares: Floats
    """Each item's users, relative to the typical known item's."""

    @classmethod
    def fit(cls, data: SequenceData) -> Self | None:
        counts = data.item_counts
        shares = floats(counts / max(counts[counts > 0].mean(), 2))
        return cls(shares=shares, weights=floats([0, -1.5, -1.5, 0]), gate=gate(days_away=-0.4))

    @cached_property
    def _basis(self) -> Floats:
        raw, known = basis(self.shares[:, None], _KNOTS), self.shares > 0
        return floats((raw - raw[:, known].mean(axis=1, keepdims=True)) * known)

    @cached_property
    def _values(self) -> Floats:
        return floats(np.einsum("k,kj->j", self.weights, self._basis))

    def basis(self, query: Query, cells: Csr) -> Floats:
        return floats(self._basis[:, cells.indices] * _presence(query)[cells.rows])

    def part(self, query: Query, gains: Floats) -> Part:
        return ItemBias(
            self._values, floats(gains * _presence(query)), "popularity", "(all-time popularity)", self._describe
        )

    def _describe(self, items: Indices) -> list[str]:
        return ["popular" if share > 1 else "" for share in self.shares.take(items, mode="clip").tolist()]


def _presence(query: Query) -> Floats:
    return floats(remembered(query.recent.away, query.scale.memory))
