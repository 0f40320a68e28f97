"""The events and features, in the form that the ranking head is trained on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from featrec.core.sparse import Csr
from featrec.core.threads import Rows
from featrec.models.fcr.event_weights import EventWeights
from featrec.models.tfidf import TfidfWeights
from featrec.models.training import TrainingData
from featrec.solvers.implicit_als import Prior


@dataclass(frozen=True)
class RankingData:
    """What the terms are fitted on, whatever the settings. A search shares one among all its fits."""

    source: TrainingData
    event_weights: EventWeights
    by_user: Rows
    by_item: Rows
    """Both are valued by `EventWeights.strengths`."""
    features: Csr
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, source: TrainingData) -> RankingData:
        weights = EventWeights.measure(source)
        by_user = source.rows(weights.strengths)
        return cls(source, weights, by_user, source.transpose(by_user, source.item_counts), source.features)

    def once[R](self, key: Hashable, work: Callable[[], R]) -> R:
        """For what a term makes of the events alone, which many settings share."""
        if key not in self._kept:
            self._kept[key] = work()
        found: R = self._kept[key]
        return found

    @cached_property
    def tfidf(self) -> TfidfWeights:
        return TfidfWeights.measure(self.features, self.by_item.counts > 0)

    @cached_property
    def x(self) -> Csr:
        return self.tfidf(self.features)

    @cached_property
    def prior(self) -> Prior:
        return Prior(self.x, self.by_item.counts > 0)
