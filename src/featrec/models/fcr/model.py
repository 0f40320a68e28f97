"""Fit every term of the ranking score, and put them together into a head."""

from dataclasses import replace

import numpy as np

from featrec.core.sparse import Csr, Floats, Indices, Mask, Offsets, floats
from featrec.models.base import Run
from featrec.models.fcr.als import Als, factorize
from featrec.models.fcr.attributes import Attributes
from featrec.models.fcr.blend import Blend
from featrec.models.fcr.content_profile import ContentProfile
from featrec.models.fcr.data import RankingData
from featrec.models.fcr.ease import Ease
from featrec.models.fcr.embeddings import Embedding
from featrec.models.fcr.head import RankingHead, raw_traits
from featrec.models.fcr.item_knn import ItemKnn
from featrec.models.fcr.lookalikes import Lookalikes
from featrec.models.fcr.settings import RankingSettings
from featrec.models.fcr.term import Term
from featrec.scoring.items import Items
from featrec.scoring.scorer import Users

TERMS: tuple[type[Term], ...] = (ContentProfile, Ease, ItemKnn, Lookalikes, Embedding, Attributes)
"""The terms beside the factors."""

_POPULARITY = 0.4
_PROBE_USERS = 64


class FittedTerms:
    """Fits every term once; `head` then weighs them by any blend."""

    def __init__(self, data: RankingData, settings: RankingSettings, run: Run) -> None:
        self.data, self.settings, self._workers = data, settings, run.workers
        users, items = data.by_user.counts, data.by_item.counts
        self.known: Mask = items > 0
        active = np.flatnonzero(users)
        probe = active[:: -(-len(active) // _PROBE_USERS)]

        self._factors = factors = factorize(data, settings, run, probe)
        terms = tuple(term for kind in TERMS for term in kind.fit(data, settings, run))
        gains = {Als.name: Als.default_gain} | {term.name: term.default_gain for term in terms}
        self.default_blend = Blend(gains, _POPULARITY)

        met = np.zeros(data.x.width, np.float32)
        met[data.prior.columns] = 1
        centre = np.average(raw_traits(data.x, factors.items, items, met, factors.als)[:, 1:], axis=0, weights=items)
        self._bare = RankingHead(
            user_vectors=factors.users[:0],
            user_baselines=np.zeros(0, np.float32),
            feature_vectors=factors.features,
            items=Items.build(Csr.empty(0, len(met)), factors.features),
            als=factors.als,
            terms=terms,
            blend=self.default_blend,
            units=dict.fromkeys(gains, 1.0),
            event_weights=data.event_weights,
            tfidf=data.tfidf,
            met=met,
            centre=floats([0, *centre, np.average(np.log(np.maximum(users, 1)), weights=users)]),
        )
        units = self._units(probe)
        if not settings.feature_weight:
            terms = tuple(term.without_features_of_known_items() for term in terms)
        self._bare = replace(self._bare, units=units, terms=terms)

    def _units(self, probe: Indices) -> dict[str, float]:
        """Scale each term by its top scores for a few users, so that one blend suits any data."""
        head, histories = self.head(self.default_blend.even(), probe), self.data.source.histories(probe)
        index, nothing = head.index(), Csr.empty(len(probe), len(self.known))
        # With next to no data, everything that a term knows about may have been seen.
        excluded = histories.events if len(probe) > _PROBE_USERS // 2 else nothing

        def unit(users: Users) -> float:
            top = index.top_k_within(users, 10, excluded, [self.known])[0][1]
            return float(1 / top[top > 0].mean()) if (top > 1e-20).any() else 1

        alone = head.users(histories, index, np.arange(len(probe))).each_term()
        units = dict(zip(head.blend.gains, map(unit, alone), strict=True))
        return units | {term.name: 1.0 for term in head.terms if term.has_own_scale}

    def activity(self, counts: Offsets) -> Floats:
        return self._bare.activity(counts)

    def traits(self) -> Floats:
        return self._bare.traits(self.data.x, self._factors.items, self.data.by_item.counts)

    def head(self, blend: Blend | None = None, users: Indices | slice = slice(None)) -> RankingHead:
        """The head, with only the given users. A term that `blend` lacks gets its default."""
        data, factors, default = self.data, self._factors, self.default_blend
        blend = blend or default
        blend = replace(blend, gains={name: blend.gains.get(name, gain) for name, gain in default.gains.items()})
        head = replace(self._bare, blend=blend)
        items, gains = head.scale_items(
            data.x, data.source.vectors, factors.items, data.by_item.counts, factors.explained, self._workers
        )
        vectors = head.scale_users(factors.users[users], data.by_user.counts[users], self._workers)
        return replace(
            head,
            user_vectors=vectors,
            user_baselines=np.zeros(len(vectors), np.float32),
            items=items,
            terms=tuple(term.weighted(gain) for term, gain in zip(head.terms, gains, strict=True)),
        )
