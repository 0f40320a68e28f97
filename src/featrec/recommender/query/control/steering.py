"""Boosts, likes and mutes: amounts added to the items that have a feature, sized to the user's own scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from featrec.core.sparse import Floats, Indices, Ints, floats
from featrec.recommender.query.descriptions import Description
from featrec.recommender.query.users import Cohort
from featrec.recommender.state.state import State

_MARGINS = {"boost": 0.2, "like": 0.02}
_WHOLE = 1.2
_CLOSEST = 100


class Lift(NamedTuple):
    kind: Literal["boost", "like", "mute", "popularity", "description"]
    feature: int
    """-1 for popularity, and for a description in free text."""
    items: Indices
    amounts: Floats


@dataclass(frozen=True)
class Steering:
    """Each entry holds the features that one name stands for."""

    boost: list[Ints]
    likes: list[Description]
    mute: list[Ints]

    def lifts(self, state: State, user: Cohort) -> list[Lift]:
        """With R the range of the user's scores, and among the items that are neither seen nor muted:

        - a boost brings the feature's best item level with the best of all, and 0.2 R beyond;
        - a like, which has already shaped the user's taste, goes only 0.02 R beyond;
        - when likes are all that is known of someone, their items gain up to R by popularity, so that well-known ones
          come first, and each like adds 2.2 R, so that the items with most of them lead;
        - a like in free text does the same for the closest item, and less for each further one, up to the 100th;
        - a mute takes away 1.2 R and every other lift, so that its items come last.

        Filters play no part, so an item has one score whichever list it is in.
        """
        scores = state.ranking.index.scores(user.users)[0]
        if user.popular:
            scores += state.popular_scores
        spread = float(np.ptp(scores)) or max(abs(float(scores[0])), 1.0)
        muted = [state.features.rows_with(features) for features in self.mute]
        passed = np.concatenate([user.histories.events.indices, state.hidden_rows, *muted])
        scores[passed] = scores.min()
        only_clues = bool(self.likes) and not len(user.histories.events.indices)

        def size(kind: str, items: Indices) -> float:
            gap = float(scores.max() - scores[items].max(initial=scores.min()))
            return (_WHOLE + 1) * spread if kind == "like" and only_clues else gap + _MARGINS[kind] * spread

        def raised(kind: Literal["boost", "like"], features: Ints) -> Lift:
            items = state.features.rows_with(features)
            return Lift(kind, int(features[0]), items, np.full(len(items), size(kind, items), np.float32))

        def described(like: Description) -> Lift:
            closeness = like.closeness(state)
            closeness[passed] = -1
            items = state.items.best(closeness, _CLOSEST)
            shares = closeness[items] - max(closeness[items[-1]], 0)
            items, shares = items[shares > 0], shares[shares > 0] / (shares[0] or 1)
            return Lift("description", -1, items, floats(size("like", items[:1]) * shares))

        named = [like.features for like in self.likes if not like.vectors]
        lifts = [raised("boost", t) for t in self.boost] + [raised("like", t) for t in named]
        lifts += [described(like) for like in self.likes if like.vectors]
        if only_clues and named and not user.popular:
            items = state.features.rows_with(np.concatenate(named))
            fame = np.log1p(np.maximum(state.popularity.take(items), 0))
            lifts.append(Lift("popularity", -1, items, floats(spread * fame / (fame.max(initial=0) or 1))))
        drop = -_WHOLE * spread - sum(lift.amounts.max(initial=0) for lift in lifts)
        return lifts + [
            Lift("mute", int(features[0]), items, np.full(len(items), drop, np.float32))
            for features, items in zip(self.mute, muted, strict=True)
        ]


def lifted(offsets: Floats | None, lifts: Sequence[Lift], n_items: int) -> Floats:
    """A copy of `offsets` with the lifts added."""
    total = np.zeros(n_items, np.float32) if offsets is None else offsets.copy()
    for lift in lifts:
        total[lift.items] += lift.amounts
    return total
