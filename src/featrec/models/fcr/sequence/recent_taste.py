"""Recent taste for features: the match of an item's features with those of the user's last few items.

It needs no events on the item, so it brings a brand-new one into the current visit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from featrec.core.cells import locate
from featrec.core.jit import kernel
from featrec.core.sparse import Csr, Floats, Indices, Ints, floats
from featrec.core.stored import stored
from featrec.models.fcr.sequence.recent import gate, powers_of
from featrec.models.fcr.sequence.term import Query, SequenceData, SequenceTerm
from featrec.scoring.contributions import Contribution, Contributions, Grounds
from featrec.scoring.products import add_product, sampled_product
from featrec.scoring.scorer import ItemIndex, Part
from featrec.solvers.sparse_product import at_length, largest_products

_FADING = powers_of(0.7)
_FEATURES = 32
_COMMON = 5000
"""Scoring a feature costs as much as it has items, and one on more than this says little."""


@stored("recent-taste", "usable")
@dataclass(frozen=True, kw_only=True)
class RecentTaste(SequenceTerm):
    name = "recent_taste"
    description = "recent taste for features"

    usable: Floats
    """1 for each feature that counts."""

    @classmethod
    def fit(cls, data: SequenceData) -> Self | None:
        counts = data.items.features.column_counts()
        usable = (counts > 0) & (counts <= _COMMON)
        fading = gate(days_away=-0.2)
        return cls(usable=floats(usable), weights=floats([4]), gate=fading) if usable.any() else None

    def basis(self, query: Query, cells: Csr) -> Floats:
        return self._match(query, np.ones(cells.height, np.float32)).pair_scores(query.item_index, cells)[None]

    def part(self, query: Query, gains: Floats) -> Part:
        return self._match(query, gains * self.weights)

    def _match(self, query: Query, gains: Floats) -> Part:
        recent = query.recent.faded(_FADING)
        items, local = query.item_index.covering(recent)
        profile = largest_products(local, items.features, self.usable, _FEATURES)
        return _RecentMatch(at_length(profile, _lengths(recent, gains)), recent)


@dataclass(slots=True)
class _RecentMatch(Part):
    profile: Csr
    """users x features"""
    recent: Csr
    """users x items: what it was made from."""

    def span(self, start: int, stop: int) -> Part:
        return _RecentMatch(self.profile.span(start, stop), self.recent.span(start, stop))

    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        index.add_by_layer(out, lambda items, to: add_product(self.profile, items.by_feature, to))

    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        items, local = index.covering(cells)
        return sampled_product(self.profile, items.features, local)

    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        cell = index.cell(item)
        if not (value := self.pair_scores(index, cell))[0]:
            return split
        source = self._sources(index, self.recent, cell)
        line = Contribution("recent", "(recent taste)", float(value[0]), source[source >= 0], value[source >= 0])
        return split.adding(line)

    def personal(self) -> Indices:
        return self.profile.rows

    def grounds(self, index: ItemIndex, cells: Csr, citable: Csr) -> Grounds:
        recent = self.recent.keep(locate(citable, self.recent.rows, self.recent.indices) >= 0)
        sources = self._sources(index, recent, cells)
        phrases = ["like {}, chosen lately" if source >= 0 else "" for source in sources.tolist()]
        return Grounds(self.pair_scores(index, cells), phrases, sources)

    def _sources(self, index: ItemIndex, recent: Csr, cells: Csr) -> Ints:
        items, local = index.covering(Csr.stack([cells, recent]))
        at = _nearest(local.span(0, cells.height), local.span(cells.height, local.height), items.features)
        return np.append(recent.indices, np.int32(-1))[at]


@kernel
def _lengths(recent: Csr, gains: Floats) -> Floats:
    """A profile of old or disliked events alone stays short."""
    lengths = np.empty(len(gains), np.float32)
    for i in range(len(gains)):
        total = 0.0
        for p in range(recent.indptr[i], recent.indptr[i + 1]):
            total += recent.data[p]
        lengths[i] = gains[i] * min(total, 1.0)
    return lengths


@kernel
def _nearest(cells: Csr, recent: Csr, x: Csr) -> Ints:
    """For each cell, the entry in its row of `recent` whose weight times its overlap of features is largest, or -1."""
    found, row = np.full(len(cells.indices), -1, np.int32), np.zeros(x.width, np.float32)
    for i in range(len(cells.indptr) - 1):
        for c in range(cells.indptr[i], cells.indptr[i + 1]):
            j, best = cells.indices[c], 0.0
            for q in range(x.indptr[j], x.indptr[j + 1]):
                row[x.indices[q]] = x.data[q]
            for p in range(recent.indptr[i], recent.indptr[i + 1]):
                k, overlap = recent.indices[p], 0.0
                for q in range(x.indptr[k], x.indptr[k + 1]):
                    overlap += recent.data[p] * row[x.indices[q]] * x.data[q]
                if overlap > best and k != j:
                    found[c], best = p, overlap
            for q in range(x.indptr[j], x.indptr[j + 1]):
                row[x.indices[q]] = 0
    return found
