"""The terms of order and time as they are served: score = lasting taste + the sum of these terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featrec.core.histories import Histories
from featrec.core.jit import kernel
from featrec.core.sparse import Floats, Mask, floats
from featrec.core.stored import stored
from featrec.core.timeline import SECOND
from featrec.models.fcr.event_weights import EventWeights
from featrec.models.fcr.sequence.recent import CONTEXT, Recent
from featrec.models.fcr.sequence.term import Query, SequenceTerm
from featrec.models.fcr.sequence.timescale import Timescale
from featrec.models.trends import Moment, Trends
from featrec.scoring.scorer import ItemIndex, Part

_VISIT = 1800 * SECOND


@stored("horizon", "terms limits")
@dataclass(frozen=True)
class Horizon:
    """The terms, weighted for one question: the next step of a visit, or what someone will choose on a later day."""

    terms: tuple[SequenceTerm, ...]
    limits: Floats
    """3 x `recent.CONTEXT`: its centre, and the lowest and highest values for which the gates are trusted."""

    def parts(self, query: Query, asked: Mask) -> list[Part]:
        """They are 0 for the users who are not `asked`."""
        gains = _gains(self._gates, query.recent.context, self.limits, asked)
        return [term.part(query, gain) for term, gain in zip(self.terms, gains, strict=True)]

    @cached_property
    def _gates(self) -> Floats:
        return floats([term.gate for term in self.terms]).reshape(-1, len(CONTEXT))


@stored("sequence", "in_visit later event_weights scale traits trends")
@dataclass(frozen=True)
class SequenceModel:
    in_visit: Horizon
    later: Horizon
    """For users whose last event is over half an hour old. The two share the terms' arrays."""
    event_weights: EventWeights
    scale: Timescale
    traits: Floats
    """For each item, and last for a new one: the logs of its users and of its recent votes, against the typical."""
    trends: Trends | None
    """As at the fit."""

    def query(self, histories: Histories, index: ItemIndex, moment: Moment) -> Query:
        recent = Recent.of(histories, self.event_weights, self.scale, self.traits, moment.at)
        return Query(recent, index, self.scale, moment.trends)

    def parts(self, histories: Histories, index: ItemIndex, moment: Moment) -> list[Part]:
        query = self.query(histories, index, moment)
        left = query.recent.away > _VISIT
        gone = np.count_nonzero(left)
        parts = self.in_visit.parts(query, ~left) if gone < len(left) else []
        return parts + self.later.parts(query, left) if gone else parts


def centred(context: Floats, limits: Floats) -> Floats:
    centre, low, high = limits
    return floats(context.clip(low, high) - centre)


@kernel
def _gains(gates: Floats, context: Floats, limits: Floats, asked: Mask) -> Floats:
    """terms x users: exp(gates @ centred(context, limits).T) * asked"""
    gains = np.empty((len(gates), len(context)), np.float32)
    for i in range(len(context)):
        for t in range(len(gates)):
            total = 0.0
            for c in range(context.shape[1]):
                total += gates[t, c] * (min(max(context[i, c], limits[1, c]), limits[2, c]) - limits[0, c])
            gains[t, i] = np.exp(total) * asked[i]
    return gains
