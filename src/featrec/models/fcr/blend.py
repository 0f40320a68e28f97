"""How much each term of the ranking score counts, for each user and item.

    score(i, j) = sum over terms p of exp(a_p . traits_j + b_p * activity_i) * term_p(i, j) + c * fame_j

The last term is the item's popularity bias. Known and new items have weights a_p of their own. All are fitted by a
softmax over held-out events, so among known items one point more means about e times as likely to be chosen.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from featrec.core.sparse import Floats, Mask, floats
from featrec.core.stored import stored

TRAITS = "constant", "popularity", "vector_length", "features", "share_met", "breadth"
"""An item's traits: 1, then the logs of its popularity, its vector's length, its number of features, their share
that the model has met, and how far its vector points where many others do. Each is relative to the typical event's."""
POPULARITY = TRAITS.index("popularity")
KNOWN, NEW, ACTIVITY = slice(len(TRAITS)), slice(len(TRAITS), -1), -1
"""The columns of `Blend.table`."""


@stored("gain", "known new activity")
@dataclass(frozen=True)
class Gain:
    """One term's weights: on the traits of known and of new items, and on the user's activity."""

    known: tuple[float, ...] = (0,) * len(TRAITS)
    new: tuple[float, ...] = (0,) * len(TRAITS)
    activity: float = 0

    def times(self, known: float, new: float | None = None) -> Gain:
        """With the term multiplied by these for known and for new items, or by the first for all."""
        logs = math.log(known), math.log(new or known)
        return Gain((self.known[0] + logs[0], *self.known[1:]), (self.new[0] + logs[1], *self.new[1:]), self.activity)


@stored("blend", "gains popularity")
@dataclass(frozen=True)
class Blend:
    gains: dict[str, Gain]
    """By the term's name. Arrays with an axis of terms follow this order."""
    popularity: float

    @cached_property
    def table(self) -> NDArray[np.float64]:
        return np.array([(*gain.known, *gain.new, gain.activity) for gain in self.gains.values()], np.float64)

    def flat(self) -> NDArray[np.float64]:
        return np.append(self.table, self.popularity)

    def with_flat(self, weights: NDArray[np.float64]) -> Blend:
        rows = zip(self.gains, weights[:-1].reshape(len(self.gains), -1).tolist(), strict=True)
        gains = {name: Gain(tuple(row[KNOWN]), tuple(row[NEW]), row[ACTIVITY]) for name, row in rows}
        return Blend(gains, float(weights[-1]))

    def even(self) -> Blend:
        """Every term counts once, and popularity not at all."""
        return Blend(dict.fromkeys(self.gains, Gain()), 0)

    def scaling_new(self, factor: float) -> Blend:
        """With every new item's score multiplied by `factor`."""
        return Blend({name: gain.times(1, factor) for name, gain in self.gains.items()}, self.popularity)

    def towards(self, other: Blend, known: float, new: float) -> Blend:
        """So much of the way to the other's weights, for known and for new items."""
        shares = np.full(self.table.shape, (known + new) / 2)
        shares[:, KNOWN], shares[:, NEW] = known, new
        return self.with_flat((self.flat() + np.append(shares, known) * (other.flat() - self.flat())).round(2) + 0.0)

    def item_gains(self, traits: Floats, known: Mask) -> Floats:
        """terms x items"""
        logs = np.einsum("jt,pt->pj", traits, self.table[:, KNOWN])
        logs[:, ~known] = np.einsum("jt,pt->pj", traits[~known], self.table[:, NEW])
        return floats(np.exp(logs.clip(-30, 10)))

    def user_gains(self, activity: Floats) -> Floats:
        """terms x users"""
        return floats(np.exp(np.multiply.outer(self.table[:, ACTIVITY], activity).clip(-30, 10)))

    def popularity_bias(self, traits: Floats, known: Mask) -> Floats:
        return floats(fame(traits, known) * self.popularity)


def fame(traits: Floats, known: Mask) -> Floats:
    return floats(known * np.log1p(np.exp(traits[:, POPULARITY])))
