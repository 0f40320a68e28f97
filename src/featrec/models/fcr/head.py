"""The default model's answer to "what would they choose?": the factors and the other terms, weighed by the blend.

The last column of the vectors carries the items' popularity bias: it is 1 for every user.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featrec.core.histories import Histories
from featrec.core.sparse import Csr, Floats, Offsets, floats
from featrec.core.stored import stored
from featrec.core.threads import SERIAL, Workers
from featrec.models.base import Audience, Head, Seen
from featrec.models.fcr.als import Als
from featrec.models.fcr.attributes import Attributes
from featrec.models.fcr.blend import POPULARITY, Blend
from featrec.models.fcr.event_weights import EventWeights
from featrec.models.fcr.sequence.model import SequenceModel
from featrec.models.fcr.term import Term
from featrec.models.tfidf import TfidfWeights
from featrec.models.trends import Moment, Trends
from featrec.scoring.items import Items
from featrec.scoring.scorer import ItemIndex, Part, Users

_MOST_ACTIVE = 2000


@stored("fcr-ranking", "als terms blend units event_weights tfidf met centre sequence")
@dataclass(frozen=True, kw_only=True)
class RankingHead(Head):
    als: Als
    terms: tuple[Term, ...]
    blend: Blend
    """Of the factors, and then of `terms` in their order."""
    units: dict[str, float]
    """For each, what makes a typical user's top scores about 1."""
    event_weights: EventWeights
    tfidf: TfidfWeights
    met: Floats
    """1 for each feature that some known item has."""
    centre: Floats
    """The typical event's item, as traits, and its user's log number of events."""
    sequence: SequenceModel | None = None

    @property
    def trends(self) -> Trends | None:
        return self.sequence.trends if self.sequence else None

    def at(self, moment: Moment, users: Users, histories: Histories, index: ItemIndex) -> Users:
        if self.sequence is None:
            return users
        return Users(users.vectors, users.baselines, (*users.parts, *self.sequence.parts(histories, index, moment)))

    @property
    def neighbours(self) -> Csr | None:
        return next((term.neighbours for term in self.terms if term.neighbours is not None), None)

    @property
    def uses_attributes(self) -> bool:
        return Attributes.name in self.units

    def activity(self, counts: Offsets) -> Floats:
        return floats(np.log(counts.clip(1, _MOST_ACTIVE)) - self.centre[-1])

    @cached_property
    def _user_gains(self) -> Floats:
        """terms x number of events. With none, a term has only the items' fame beside it, and counts as that does."""
        gains = self.blend.user_gains(self.activity(np.arange(_MOST_ACTIVE + 1)))
        gains[:, 0] = self.blend.popularity
        return gains

    def traits(self, x: Csr, vectors: Floats, counts: Offsets) -> Floats:
        traits = raw_traits(x, vectors, counts, self.met, self.als) - self.centre[:-1]
        traits[counts == 0, POPULARITY] = 0
        return floats(traits.clip(-4, 4))

    def scale_users(self, vectors: Floats, counts: Offsets, workers: Workers = SERIAL) -> Floats:
        gains = self._user_gains[0].take(counts, mode="clip") / (self.als.lengths(vectors) + 1e-15)
        return _widened(vectors, gains, np.ones_like(gains), workers)

    def scale_items(
        self,
        x: Csr,
        given: Mapping[str, Floats],
        vectors: Floats,
        counts: Offsets,
        explained: Floats,
        workers: Workers = SERIAL,
    ) -> tuple[Items, list[Floats]]:
        """The items, and their gains for each of `terms`."""
        traits, known = self.traits(x, vectors, counts), counts > 0
        units = floats([self.units[name] for name in self.blend.gains])
        gain, *others = self.blend.item_gains(traits, known) * units[:, None]
        scaled = _widened(vectors, gain, self.blend.popularity_bias(traits, known), workers)
        items = Items(x, scaled, gain * explained, np.zeros_like(gain), {"events": floats(counts), "gain": gain})
        for term, gains in zip(self.terms, others, strict=True):
            items = term.place(items, counts, gains, given)
        return items, others

    def fold_users(self, histories: Histories, items: Items) -> tuple[Floats, Floats]:
        strengths, rows = self.event_weights.strengths(histories).narrowed()
        unscaled = items.vectors[rows, :-1] / items.extras["gain"][rows, None]
        vectors = self.als.fold_in_users(strengths, unscaled, items.extras["events"][rows])
        return self.scale_users(vectors, strengths.counts), np.zeros(strengths.height, np.float32)

    def fold_items(self, features: Csr, itself: Items | None = None, audience: Audience | None = None) -> Items:
        return self.place(features, {}, itself, audience)

    def place(
        self,
        features: Csr,
        vectors: Mapping[str, Floats],
        itself: Items | None = None,
        audience: Audience | None = None,
    ) -> Items:
        x, ones = self.tfidf(features), np.ones(features.height, np.float32)
        if itself is not None:
            own = itself.itself(self.feature_vectors)
            corrected = Items.build(x, self.feature_vectors, own, itself.shared, itself.direct)
            if not vectors:
                return replace(corrected, extras=itself.extras)
            factors = itself.vectors[:, :-1] / itself.extras["gain"][:, None]
            counts = itself.extras["events"].astype(np.int64)
            extras = self.scale_items(itself.features, vectors, factors, counts, ones)[0].extras
            return replace(corrected, extras=extras | {"gain": itself.extras["gain"]})
        factors = floats(Items.build(x, self.feature_vectors).vectors[:, :-1])
        if audience is not None:
            strengths = self.event_weights.strengths(Histories(audience.events, audience.ratings))
            factors = self.als.fold_in_items(strengths, audience.vectors[:, :-1], factors)
        # Until the next fit it keeps a new item's weights, or its first event would push it down the lists.
        return self.scale_items(x, vectors, factors, np.zeros(features.height, np.int64), ones)[0]

    def parts(self, users: Users, seen: Seen) -> tuple[Part, ...]:
        strengths = self.event_weights.strengths(seen.histories)
        gains = self._user_gains.take(strengths.counts, axis=1, mode="clip")
        return tuple([term.part(seen, strengths, gains[at]) for at, term in enumerate(self.terms, 1)])


def _widened(vectors: Floats, gains: Floats, last: Floats, workers: Workers) -> Floats:
    """Each vector times its gain, and one more column."""
    wide = np.empty((len(vectors), vectors.shape[1] + 1), np.float32)

    def fill(rows: slice) -> None:
        np.multiply(vectors[rows], gains[rows, None], out=wide[rows, :-1])
        wide[rows, -1] = last[rows]

    workers.by_rows(fill, len(wide))
    return wide


def raw_traits(x: Csr, vectors: Floats, counts: Offsets, met: Floats, als: Als) -> Floats:
    """items x `blend.TRAITS`, not yet centred."""
    squares = x.data**2
    share = (x.with_data(squares * met[x.indices]).row_sums() + 0.1) / (x.with_data(squares).row_sums() + 0.1)
    sizes = np.sqrt(np.einsum("jk,jk->j", vectors, vectors)) + 1e-12
    breadth = als.lengths(vectors) / sizes + 1e-12
    columns = np.full(len(counts), np.e), np.maximum(counts, 1), sizes, x.counts + 1, share, breadth
    return floats(np.log(np.column_stack(columns)))
