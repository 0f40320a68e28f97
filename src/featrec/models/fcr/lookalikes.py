"""Links to an item with no event from the known items that it is most like: the item cold start, by example.

The other terms add up features one by one. But a sequel shares its director *and* genres *and* decade, and says far
more than three films that share one each. A power of the features' cosine counts such conjunctions. The links are
the weights of a kernel ridge regression with it, so ten alike examples do not count ten times.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from featrec.core.sparse import Csr, Floats, Offsets, floats, offsets
from featrec.core.stored import stored
from featrec.core.threads import spans
from featrec.models.base import Run, Seen
from featrec.models.fcr.blend import Gain
from featrec.models.fcr.data import RankingData
from featrec.models.fcr.settings import RankingSettings
from featrec.models.fcr.term import Term
from featrec.models.tfidf import unit_length
from featrec.scoring.items import Items
from featrec.scoring.parts import LinksToNew
from featrec.scoring.scorer import Part
from featrec.solvers.local_regression import local_weights
from featrec.solvers.sparse_product import at_length, largest_products

_RIDGE, _PROMINENCE = 1.0, 0.15
_LINKS = 4_000_000
_MOST_ENTRIES = 3_000_000
_WORK_PER_LINK = 600
"""How many of the examples' features are matched to find one of a typical item's nearest."""


@stored("lookalikes", "examples prominence nearest")
@dataclass(frozen=True)
class Lookalikes(Term):
    name = "lookalikes"
    default_gain = Gain(activity=0.2).times(1, new=10)
    has_own_scale = True

    examples: Csr
    """items x features, at unit length. A row is empty unless the item is known and among the most chosen."""
    prominence: Floats
    """Of each example: a well-known one says a little more."""
    nearest: int
    """How many examples an item is linked from."""

    @classmethod
    def fit(cls, data: RankingData, settings: RankingSettings, run: Run) -> Sequence[Self]:
        if not (settings.own and len(data.prior.features.data)) or settings.neighbours == 0:
            return ()
        return (data.once(cls.name, partial(cls._learn, data, run)),)

    @classmethod
    def _learn(cls, data: RankingData, run: Run) -> Any:
        x, counts = data.x, data.by_item.counts
        known = x.keep(np.repeat(counts > 0, x.counts))
        work = float(known.column_counts().astype(np.float64) @ x.column_counts() / np.count_nonzero(x.counts))
        nearest = int(np.clip(_LINKS / (np.count_nonzero(counts == 0) + 1), 5, 50))
        affordable = min(len(known.data) * nearest * _WORK_PER_LINK / work, _MOST_ENTRIES)
        order, chosen = np.argsort(-counts, kind="stable"), np.empty(len(counts), bool)
        chosen[order] = offsets(known.counts[order])[:-1] < affordable
        examples = unit_length(known.keep(np.repeat(chosen, known.counts)))
        term = cls(examples, floats((counts / 10) ** _PROMINENCE), nearest)
        blocks = run.workers.map(lambda at: term._links(x.span(*at), counts[slice(*at)]), spans(x.height, 2048))
        return _InFitting(examples, term.prominence, nearest, Csr.stack(blocks))

    @cached_property
    def _postings(self) -> Csr:
        return self.examples.transpose()

    def _links(self, x: Csr, counts: Offsets) -> Csr:
        """These items x the fitted ones."""
        new = unit_length(x.keep(np.repeat(counts == 0, x.counts)))
        nearest = largest_products(new, self._postings, np.ones(self.examples.height, np.float32), self.nearest)
        weights = local_weights(nearest, self.examples, _RIDGE) * self.prominence[nearest.indices]
        return nearest.with_data(weights).keep(weights > 0)

    def place(self, items: Items, counts: Offsets, gains: Floats, given: Mapping[str, Floats]) -> Items:
        return replace(items, sources=self._links(items.features, counts).scale_rows(gains))

    def part(self, seen: Seen, strengths: Csr, gains: Floats) -> Part:
        return LinksToNew(at_length(strengths, gains))


@dataclass(frozen=True)
class _InFitting(Lookalikes):
    """With the fitted items' links at hand, since a search places these items many times over."""

    links: Csr

    def _links(self, x: Csr, counts: Offsets) -> Csr:
        return self.links

    def weighted(self, gains: Floats) -> Any:
        return Lookalikes(self.examples, self.prominence, self.nearest)
