"""Cross-validation: events held out from the training data, on known items and on items made to look new."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featrec.core.interactions import Interactions
from featrec.core.sparse import Csr, Floats, Ints, Mask, Offsets, floats, ints
from featrec.core.threads import Workers, spans
from featrec.models.base import Run
from featrec.models.fcr.blend import Blend
from featrec.models.fcr.data import RankingData
from featrec.models.fcr.model import FittedTerms
from featrec.models.fcr.softmax import SoftmaxLoss
from featrec.models.training import LocalData
from featrec.scoring.metrics import PerUser, hits, ndcg
from featrec.scoring.scorer import ItemIndex, Users
from featrec.solvers.sparse_product import largest_products, longest_row

_PARTS = 7
_FEW_EVENTS = 5000
_WORK = 700_000
_COPY_COSINE, _COPY_OVERLAP = 0.4, 5
# A few copies are part of what a model should learn from. This share of the events would drown out the rest.
_MANY_COPIES = 0.25
_MOST_USERS = 4000
_SCORES = 60_000_000
"""A fold judges the lists of as many users as about so many scores cover."""
_NEGATIVES = 100


def near_duplicates(events: Csr) -> Offsets:
    """For each user, the first user with nearly the same history.

    Shared accounts, imported lists and co-authors make copies of events. If one copy is held out and another is not,
    validation rewards looking the answer up.
    """
    ones = events.with_data(np.ones_like(events.data))
    by_item = ones.transpose()
    by_item = by_item.keep(np.repeat(by_item.counts <= longest_row(by_item.counts), by_item.counts))
    roots = floats(np.maximum(events.counts, 1) ** 0.5)
    near = largest_products(ones.scale_rows(1 / roots), by_item, floats(1 / roots), 16)
    overlaps = near.data * roots[near.rows] * roots[near.indices]
    near = near.keep((near.data >= _COPY_COSINE) & (overlaps > _COPY_OVERLAP - 0.5))
    first = np.arange(events.height)
    np.minimum.at(first, near.rows, near.indices)
    return first[first]


@dataclass(frozen=True)
class Lists:
    items: Ints
    scores: Floats

    def merged(self, other: Lists, factor: float) -> Lists:
        """The best of both, with the other's scores multiplied by `factor`."""
        items, scores = np.hstack([self.items, other.items]), np.hstack([self.scores, other.scores * factor])
        best = np.argsort(-scores, axis=1, kind="stable")[:, : self.items.shape[1]]
        return Lists(np.take_along_axis(items, best, 1), np.take_along_axis(scores, best, 1))


def cut_folds(data: Interactions, run: Run) -> list[Fold]:
    """Each fold holds out another seventh of the items, whole, and of the other events. Small data needs more folds."""
    events, rng = data.histories.events, np.random.default_rng([run.seed, 2])
    counts = events.column_counts()
    # Evenly along the popularity ranking, so that luck with a few hits does not decide how new items fare.
    by_item = (np.argsort(np.lexsort((rng.random(len(counts)), -counts))) + rng.integers(_PARTS)) % _PARTS
    _, draws = np.unique(near_duplicates(events)[events.rows] * events.width + events.indices, return_inverse=True)
    if draws.max() > (1 - _MANY_COPIES) * len(draws):
        draws = np.arange(len(draws))
    by_event = rng.integers(_PARTS, size=len(draws))[draws]
    cost = len(draws) + len(data.features.data) + 4 * (data.n_users + data.n_items)
    folds = min(max(round(_WORK / cost), 1), _PARTS if len(draws) < _FEW_EVENTS else _PARTS // 2)
    users = int(np.clip(_SCORES / np.count_nonzero(counts), _MOST_USERS / 6, _MOST_USERS / folds**0.5))
    return [Fold(data, by_item == at, by_event == at, users, rng, run.workers) for at in range(folds)]


class Fold:
    def __init__(
        self, data: Interactions, items: Mask, pairs: Mask, most_users: int, rng: np.random.Generator, workers: Workers
    ) -> None:
        """Hold out these `pairs`, and every event on these `items`."""
        events, ratings, self._workers = data.histories.events, data.histories.ratings, workers
        # Real new items may never be chosen, so the made-up ones have a like share of the eventless among them.
        self.like_new, self.made_new = items, items & (events.column_counts() > 0)
        held = pairs | items[events.indices]
        self._train = data.keep(~held)
        if ratings is not None:
            held &= ~(ratings < np.nanmean(ratings))
        wanted = events.keep(held)

        users = np.flatnonzero((wanted.counts > 0) & (self._train.histories.events.counts > 0))
        self._users = np.sort(rng.permutation(users)[:most_users])
        self._histories = self._train.histories.take(self._users)
        self._attributes = data.user_features and data.user_features.take(self._users)
        self.wanted = wanted.take(self._users)
        self.on_known = self.wanted.keep(~items[self.wanted.indices])
        self.on_new = self.wanted.keep(items[self.wanted.indices])

    @cached_property
    def data(self) -> RankingData:
        return RankingData.of(LocalData(self._train, self._workers))

    @property
    def evidence(self) -> int:
        """The held-out events that can tell settings apart: an item that lost its only event is in no list."""
        return int(np.count_nonzero(self._train.histories.events.column_counts()[self.on_known.indices]))

    def _each_block[R](self, terms: FittedTerms, blend: Blend, task: Callable[[ItemIndex, Users, slice], R]) -> list[R]:
        head = terms.head(blend, self._users)
        index = head.index()
        index.fitted.panels, index.fitted.postings, index.fitted.by_source  # noqa: B018  Before the threads race.

        def run(span: tuple[int, int]) -> R:
            attributes = self._attributes and self._attributes.span(*span)
            users = head.users(self._histories.span(*span), index, np.arange(*span), attributes)
            return task(index, users, slice(*span))

        return self._workers.map(run, spans(len(self._users), 256))

    def lists(self, terms: FittedTerms, blend: Blend, groups: Sequence[Mask], k: int = 10) -> list[Lists]:
        """Each user's best items within each group."""

        def best(index: ItemIndex, users: Users, at: slice) -> list[tuple[Ints, Floats]]:
            return index.top_k_within(users, k, self._histories.events.span(at.start, at.stop), groups)

        by_group = zip(*self._each_block(terms, blend, best), strict=True)
        return [Lists(*map(np.concatenate, zip(*blocks, strict=True))) for blocks in by_group]

    def at_random(self, among: Mask, k: int) -> Lists:
        items = ints(np.random.default_rng(0).choice(np.flatnonzero(among), (len(self._users), k)))
        return Lists(items, np.zeros(items.shape, np.float32))

    def popular(self) -> Lists:
        counts = self._train.histories.events.column_counts()
        best = np.argsort(-counts, kind="stable")[:200]
        items = ints(np.tile(best, (len(self._users), 1)))
        unseen = np.argsort(hits(items, self._histories.events), axis=1, kind="stable")[:, :10]
        return Lists(ints(best[unseen]), floats(counts[best[unseen]]))

    def loss(self, terms: FittedTerms, blend: Blend) -> SoftmaxLoss:
        """The known items, and apart from them the new ones, that `blend` puts near the top, with each term's score."""
        groups = (terms.known, self.on_known), (self.like_new, self.on_new)
        negatives = self.lists(terms, blend, [among for among, _ in groups], _NEGATIVES)
        # An item with no score is there by its id alone.
        items = np.hstack([np.where(lists.scores > 0, lists.items, -1) for lists in negatives])
        indptr = np.arange(len(items) + 1) * items.shape[1]
        cells = Csr(indptr, items.clip(0).ravel(), np.ones(items.size, np.float32), len(terms.known))

        def score(index: ItemIndex, users: Users, at: slice) -> list[Floats]:
            return [index.pair_scores(part, cells.span(at.start, at.stop)) for part in users.each_term()]

        parts = np.hstack(self._each_block(terms, blend.even(), score)).reshape(len(blend.gains), 2 * len(items), -1)
        found, items = hits(items, self.wanted).reshape(parts.shape[1:]), items.reshape(parts.shape[1:])
        # As in NDCG, an event counts for less when its user has many.
        counts = np.column_stack([wanted.counts for _, wanted in groups]).reshape(-1, 1)
        chosen = found / np.cumsum(1 / np.log2(np.arange(2, 12)))[counts.clip(1, 10) - 1]
        rows = found.any(axis=1)
        return SoftmaxLoss(
            items[rows],
            floats(parts[:, rows]),
            floats(chosen[rows] * found.sum() / max(chosen.sum(), 1)),
            terms.activity(self._histories.events.counts.repeat(2)[rows]),
            terms.traits(),
            terms.known,
        )


def quality(lists: Lists, wanted: Csr) -> PerUser:
    """NDCG, for each user who wants anything."""
    return ndcg(lists.items, wanted)[wanted.counts > 0]
