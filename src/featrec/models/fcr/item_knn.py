"""Item-based nearest neighbours (item-kNN; Deshpande and Karypis, 2004): links from the user's items to their like.

A link is the cosine of two items' audiences, in which a user with n events weighs 1 / sqrt(n). They are far cheaper
to find than the learned links of `ease`, and stand in for them where the fit must be quick.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from featrec.core.sparse import Csr, Floats, Offsets, floats
from featrec.core.stored import stored
from featrec.models.base import Run, Seen
from featrec.models.fcr.blend import Gain
from featrec.models.fcr.data import RankingData
from featrec.models.fcr.settings import RankingSettings
from featrec.models.fcr.term import Term
from featrec.scoring.parts import ItemLinks
from featrec.scoring.scorer import Part
from featrec.solvers.sparse_product import at_length, largest_products, longest_row

_LINKS = 40


@stored("item-knn", "links label")
@dataclass(frozen=True)
class ItemKnn(Term):
    name = "item_knn"
    default_gain = Gain(known=(-0.6, 0, 0.15, -0.1, 0, 0), activity=-0.15)

    links: Csr
    """items x items"""
    label: str = "(chosen together)"

    @classmethod
    def fit(cls, data: RankingData, settings: RankingSettings, run: Run) -> Sequence[Self]:
        if settings.ease or settings.neighbours == 0:
            return ()
        limit = settings.neighbours or _LINKS
        task = partial(_strongest_links, floats(np.maximum(data.by_item.counts, 1) ** -0.5), limit)
        blocks = partial(data.source.cooccurring, data.by_user, longest_row(data.by_user.counts), task)
        return (cls(data.once((cls.name, limit), lambda: Csr.stack(blocks()))),)

    def weighted(self, gains: Floats) -> Self:
        return replace(self, links=self.links.with_data(self.links.data * gains[self.links.indices]))

    def part(self, seen: Seen, strengths: Csr, gains: Floats) -> Part:
        return ItemLinks(at_length(strengths, gains), self.links, label=self.label)

    @property
    def neighbours(self) -> Csr:
        return self.links


def _strongest_links(scales: Floats, limit: int, by_item: Csr, items: Offsets, histories: Csr) -> Csr:
    weights = scales[items][by_item.rows] * floats(histories.counts[by_item.indices]) ** -0.5
    links = largest_products(by_item.with_data(by_item.data * weights), histories, scales, limit + 1)
    return links.keep(links.indices != items[links.rows])
