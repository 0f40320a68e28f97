"""A cart's side of the score of `featrec.models.complements`, with what a known user adds to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from featrec.core.histories import Histories
from featrec.core.simd import padded
from featrec.core.sparse import Csr, Floats, Indices, Ints, floats, ints, runs_of
from featrec.errors import InputError, concerning
from featrec.models.baskets import find_baskets
from featrec.models.complements import FLOOR, Complements, learn, sampled_users
from featrec.recommender.arguments import as_list, is_one
from featrec.recommender.lookup import find_or_skip
from featrec.recommender.query.shoppers import Shoppers, habits
from featrec.recommender.query.users import Cohort, cohorts
from featrec.recommender.state.state import State
from featrec.scoring.products import add_product
from featrec.scoring.topk import select

_LARGEST_CART = 1000
_NEIGHBOURS = 10
_LEAST_NOVELTY, _MOST_NOVEL = 0.25, 8
"""Each search for neighbours is a pass over the catalogue, so only the items that need it most get one."""
_HABIT, _STEEPNESS = 0.3, 3
_TASTE = 0.5
"""The most that lasting taste adds or takes away."""


def complements_of(state: State) -> Complements:
    """A model whose fit did not learn them gets them from the events that it stores, at the first call."""
    return state.model.complements or state.derived(_learned)


def _learned(state: State) -> Complements:
    stored, features = state.log.base, state.fitted_columns(state.features.base)
    baskets = find_baskets(stored.take(sampled_users(stored.events.counts)), None)
    undescribed = max(int(baskets.indices.max(initial=0)) + 1 - features.height, 0)
    features = Csr.stack([features, Csr.empty(undescribed, 0)])
    return learn(baskets, features, state.vocabulary.fields[: features.width])


def _shoppers(state: State) -> Callable[[Histories], Shoppers]:
    return partial(Shoppers.of, complements_of(state).shares, state.schema.now, state.neutral_rating)


class Walk(NamedTuple):
    """Amounts that go from the cart to items or to features. They add up for each target."""

    sources: Ints
    targets: Ints
    amounts: Floats

    @classmethod
    def along(cls, matrix: Csr, rows: Ints, weights: Floats, sources: Ints | None = None) -> Walk:
        """Through these rows, which are their own sources unless others are given."""
        indptr, entries = runs_of(matrix.indptr, rows)
        counts, sources = indptr[1:] - indptr[:-1], rows if sources is None else sources
        return cls(sources.repeat(counts), matrix.indices[entries], matrix.data[entries] * weights.repeat(counts))

    def to(self, target: int) -> Walk:
        return Walk._make(column[self.targets == target] for column in self)


@dataclass(frozen=True)
class Cart:
    state: State
    model: Complements
    items: Ints
    by_item: Walk
    """From its items to others: part of m."""
    by_neighbour: Walk
    """From its items, by way of those like them: another part."""
    by_shopper: Floats
    """For every item, from the users who would fill such a cart: the rest of m."""
    wanted: Walk
    """From its features to features: q."""
    user: Cohort | None

    @classmethod
    def read(cls, state: State, names: Any, user: Any, option: str) -> Cart:
        """`option` is what the caller calls the items. An unknown user is no user."""
        with concerning(option):
            if len(names := as_list(names)) > _LARGEST_CART:
                raise InputError(f"a cart has at most {_LARGEST_CART:,} items, not {len(names):,}")
            items = np.unique(find_or_skip(state, names, option))
        if not is_one(user):
            raise InputError("a cart has one user, or none", "user")
        row = state.find_user(user)
        owner = None if row < 0 else cohorts(state, state.ranking, ints([row]), None)[0]
        return cls.of(state, items[items >= 0], owner)

    @classmethod
    def of(cls, state: State, items: Ints, user: Cohort | None) -> Cart:
        """The items are distinct."""
        model, size = complements_of(state), max(len(items), 1)
        x, linked = model.describe(state.features.take(items)), items[items < model.links.height]
        by_item = Walk.along(model.links, linked, np.full(len(linked), 1 / size, np.float32))
        wanted = Walk.along(model.affinities, x.indices, x.data / size**0.5)
        by_shopper = _HABIT * habits(state, state.derived(_shoppers), items)
        return cls(state, model, items, by_item, _borrowed(state, model, items, x), by_shopper, wanted, user)

    def scores(self) -> Floats:
        """For every item."""
        features, amounts = _summed(self.wanted.targets, self.wanted.amounts)
        q = Csr(np.array([0, len(features)]), features, amounts, len(self.model.idf))
        scores, known = (
            saturated(_matches(self.state, self.model, q)[0, : len(self.state.items)]),
            self.model.links.height,
        )
        scores[:known] += self.model.popularity[:-1]
        scores[known:] += self.model.popularity[-1]
        masses = self.by_shopper.copy()
        for walk in self.by_item, self.by_neighbour:
            np.add.at(masses, walk.targets, walk.amounts)
        targets = np.flatnonzero(masses > 0)
        scores[targets] += self.linked(targets, masses[targets])
        for term in self.personal:
            scores += term
        return scores

    def linked(self, items: Indices, masses: Floats) -> Floats:
        return np.log1p(masses / (FLOOR * self.model.shares.take(items, mode="clip")))

    @cached_property
    def personal(self) -> tuple[Floats, ...]:
        """For every item, what the user's taste adds and what their own events on it do. Nothing without a user.

        What the taste has in common with popularity is regressed out, since the score has that already.
        """
        if self.user is None:
            return ()
        state, events = self.state, self.user.histories.events
        taste, again = np.zeros((2, len(state.items)), np.float32)
        again[events.indices] = np.log1p(events.data)
        if not (self.user.popular or state.is_impersonal):
            scores = state.ranking.index.scores(self.user.users)[0]
            fame = np.sqrt(self.model.shares.take(np.arange(len(taste)), mode="clip"))
            taste, fame = scores - scores.mean(), fame - fame.mean()
            taste -= fame * (fame * taste).sum() / max((fame * fame).sum(), 1e-30)
            taste *= _TASTE / max(np.abs(taste).max(), 1e-3 * np.abs(scores).max(), 1e-30)
        return taste, again


def saturated(matches: Floats) -> Floats:
    """Features that go together mostly say the same thing again, so they add at most 1. A clash counts in full."""
    return floats(np.tanh(_STEEPNESS * np.maximum(matches, 0)) + np.minimum(matches, 0))


def _borrowed(state: State, model: Complements, items: Ints, x: Csr) -> Walk:
    """The links of each novel item's neighbours, of which it may be one, by the fourth power of their cosine."""
    novelty = model.novelty.take(items, mode="clip")
    novel = np.argsort(-novelty, kind="stable")[:_MOST_NOVEL]
    novel = novel[novelty[novel] > _LEAST_NOVELTY]
    if not len(novel):
        return Walk(ints([]), ints([]), floats([]))
    likeness, known = _matches(state, model, x.take(novel)), model.links.height
    likeness[:, :known] *= model.authority
    likeness[:, known:] = 0
    neighbours, weights = best_of(likeness, _NEIGHBOURS)
    found = weights > 0
    # A neighbour's links already shrink by its 1 - novelty, so those are what must add up to one.
    trust = (1 - model.novelty.take(neighbours, mode="clip")) * found
    weights = (weights * found) ** 4
    weights *= (novelty[novel] / len(items) / ((weights * trust).sum(axis=1) + 1e-3))[:, None]
    return Walk.along(model.links, neighbours[found], weights[found], items[novel].repeat(found.sum(axis=1)))


def _matches(state: State, model: Complements, profiles: Csr) -> Floats:
    """Each profile's dot product with every item's x, in rows padded for `select`.

    Each layer of the catalogue is indexed once, so a new or changed item counts at once.
    """
    matches = np.zeros((profiles.height, padded(len(state.items) + 1)), np.float32)
    for layer in reversed(state.features.rows.layers):
        own = matches if layer.rows is None else np.zeros((len(matches), len(layer.rows)), np.float32)
        add_product(profiles, layer.derived(model.postings), own)
        if layer.rows is not None:
            matches[:, layer.rows] = own
    return matches


def best_of(scores: Floats, k: int) -> tuple[Ints, Floats]:
    """The top k of each padded row."""
    items, best = np.empty((len(scores), k), np.int32), np.empty((len(scores), k), np.float32)
    select(scores, items, best)
    return items, best


def _summed(targets: Ints, amounts: Floats) -> tuple[Ints, Floats]:
    distinct, places = np.unique(targets, return_inverse=True)
    return distinct, floats(np.bincount(places, amounts, len(distinct)))
