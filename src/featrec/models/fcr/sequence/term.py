"""What a term of order or time is. Each is one module, named once in `fitting.TERMS`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from featrec.core.histories import Histories
from featrec.core.sparse import Csr, Floats, Offsets
from featrec.core.stored import stored
from featrec.core.threads import Workers
from featrec.models.fcr.event_weights import EventWeights
from featrec.models.fcr.sequence.recent import Recent
from featrec.models.fcr.sequence.timescale import Timescale
from featrec.models.trends import Trends
from featrec.scoring.items import Items
from featrec.scoring.scorer import ItemIndex, Part


class SequenceData(NamedTuple):
    histories: Histories
    """Of every user, or of a large sample."""
    item_counts: Offsets
    """Over every user."""
    items: Items
    event_weights: EventWeights
    scale: Timescale
    trends: Trends | None
    workers: Workers


class Query(NamedTuple):
    """A block of users at one moment."""

    recent: Recent
    item_index: ItemIndex
    scale: Timescale
    trends: Trends | None


@stored("sequence-term", "weights gate")
@dataclass(frozen=True, kw_only=True)
class SequenceTerm(ABC):
    """term(i, j) = exp(gate . context_i) * weights . basis(i, j). `fit` sets both to defaults that suit most data."""

    name: ClassVar[str]
    description: ClassVar[str]
    """For the fit's report."""
    signed: ClassVar[bool] = False
    """Whether its weights may be negative."""

    weights: Floats
    gate: Floats

    @classmethod
    @abstractmethod
    def fit(cls, data: SequenceData) -> Self | None:
        """None if the data leaves no room for the term."""

    @abstractmethod
    def basis(self, query: Query, cells: Csr) -> Floats:
        """weights x the entries of a users x items matrix"""

    @abstractmethod
    def part(self, query: Query, gains: Floats) -> Part:
        """The term, given each user's exp(gate . context)."""
