"""What the users who would fill a cart like this one choose: a mixture of their histories, cut to the likeliest few.

With n_uj the faded weight of user u's events on item j, n_u their sum, and p an item's share of the baskets:

    P(j | u) = (n_uj + PRIOR * p_j) / (n_u + PRIOR)
    P(u | C) is proportional to n_u * the product over k in C of P(k | u), among the users who have an item of C
    h_j = sum over the nearest u of P(u | C) * n_uj / (n_u + PRIOR)

Rules hear each of the cart's items alone, whereas this hears them at once. It reads the stored histories as they stand,
so the model holds no second copy of them, and an erased user is gone at once.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from featrec.core.histories import Histories
from featrec.core.sparse import Csr, Floats, Indices, Ints, floats, ints
from featrec.core.timeline import DAY
from featrec.models.complements import fading, sampled_users
from featrec.recommender.state.state import State
from featrec.scoring.products import add_product

_PRIOR = 60
"""In events."""
_NEAREST = 60


class Shoppers(NamedTuple):
    """An index of a block of histories, or of an even sample of a large one."""

    places: Indices
    """In the block."""
    weights: Csr
    """shoppers x items: n_uj"""
    totals: Floats
    evidence: Csr
    """items x shoppers: the log of how many times likelier P(j | u) is than if u had never chosen j."""

    @classmethod
    def of(cls, shares: Floats, now: int, least_liked: float, block: Histories) -> Shoppers:
        places = sampled_users(block.events.counts)
        sample = block if len(places) == block.height else block.take(places)
        weights = sample.events
        if sample.timeline is not None and sample.timeline.dated:
            weights = weights.with_data(weights.data * fading(np.maximum(now - sample.latest_times(), 0) / DAY))
        if sample.ratings is not None:
            weights = weights.keep(~(sample.ratings < least_liked))
        evidence = np.log1p(weights.data / (_PRIOR * shares.take(weights.indices, mode="clip")))
        return cls(places, weights, weights.row_sums(), weights.with_data(evidence).transpose())


def habits(state: State, index: Callable[[Histories], Shoppers], cart: Ints) -> Floats:
    """h, for every item. Pass the same `index` again, and only new layers of the histories are indexed."""
    layers, found = state.log.layers, []
    for depth, layer in enumerate(layers):
        shoppers = layer.derived(index)
        evidence = np.zeros((1, len(shoppers.places)), np.float32)
        add_product(_row(cart, np.ones(len(cart), np.float32), shoppers.evidence.height), shoppers.evidence, evidence)
        who = np.flatnonzero(evidence[0] > 0)
        users = shoppers.places[who] if layer.rows is None else layer.rows[shoppers.places[who]]
        for newer in layers[:depth]:
            current = ~newer.find(users)[1]
            who, users = who[current], users[current]
        found.append((np.full(len(who), depth), who, users, shoppers.totals[who], evidence[0, who]))
    depths, who, users, totals, fits = map(np.concatenate, zip(*found, strict=True))

    mixed = np.zeros((1, len(state.items)), np.float32)
    if len(users):
        fits = fits + np.log(totals) - len(cart) * np.log1p(totals / _PRIOR)
        odds = np.exp(fits - fits.max())
        last = max(len(fits) - _NEAREST, 0)
        nearest = np.flatnonzero(fits >= np.partition(fits, last)[last])
        # Ties go by the user and not by the layer, so that a saved model gives the same list.
        nearest = nearest[np.lexsort((users[nearest], -fits[nearest]))[:_NEAREST]]
        for depth, layer in enumerate(layers):
            own, weights = nearest[depths[nearest] == depth], layer.derived(index).weights
            add_product(_row(who[own], odds[own] / odds.sum() / (totals[own] + _PRIOR), weights.height), weights, mixed)
    return mixed.ravel()


def _row(columns: Indices, values: Floats, width: int) -> Csr:
    return Csr(np.array([0, len(columns)]), ints(columns), floats(values), width)
