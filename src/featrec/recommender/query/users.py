"""From rows of users to their side of the score. Lists, predictions and explanations all start here."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from featrec.core.clock import Weighting
from featrec.core.events import Events
from featrec.core.histories import Histories
from featrec.core.merging import extend
from featrec.core.sparse import Csr, Floats, Indices, Ints, Mask, floats, ints, offsets
from featrec.models.trends import Moment
from featrec.recommender.query.descriptions import Description
from featrec.recommender.state.state import Scorer, State
from featrec.scoring.items import Items
from featrec.scoring.scorer import ItemIndex, Users

_FIRST = np.zeros(1, np.int64)


class Cohort(NamedTuple):
    """Users who are scored alike: by the model, or by popularity."""

    places: Indices
    """Where they stand among the users asked for."""
    histories: Histories
    users: Users
    popular: bool = False
    """Nothing is known of their taste: `users` is all zeros, and each item's popularity is added."""

    def member(self, at: int) -> Cohort:
        if len(self.places) == 1:
            return self
        return Cohort(
            self.places[at : at + 1], self.histories.span(at, at + 1), self.users.span(at, at + 1), self.popular
        )


@dataclass(frozen=True)
class Visit:
    """What someone has just told us, which counts for one request only."""

    items: Ints
    ratings: Floats
    likes: list[Description]
    attributes: Ints = field(default_factory=lambda: ints([]))
    """They take the place of the user's own in the same fields."""


def cohorts(state: State, scorer: Scorer, rows: Indices, moment: Moment | None, fall_back: bool = True) -> list[Cohort]:
    """Split users, with -1 for an unknown one. With `fall_back`, those of no known taste get popular items.

    Without a `moment`, only lasting taste counts.
    """
    if not len(rows):
        return []
    histories, attributes = state.histories(rows), state.attributes(rows)
    users = scorer.head.users(histories, scorer.index, np.where(state.is_as_fitted(rows), rows, -1), attributes)
    users = users if moment is None else scorer.head.at(moment, users, histories, scorer.index)
    blank = _without_taste(state, scorer, histories, users, attributes) if fall_back else None
    if blank is None or not blank.any():
        return [Cohort(np.arange(len(rows)), histories, users)]
    unknown, rest = np.flatnonzero(blank), np.flatnonzero(~blank)
    others = (cohort._replace(places=rest) for cohort in cohorts(state, scorer, rows[rest], moment, False))
    return [_popular(unknown, histories.take(unknown), users), *others]


def one_user(
    state: State, scorer: Scorer, row: int, visit: Visit | None, moment: Moment, fall_back: bool = True
) -> Cohort:
    """One user, known or not, with a visit on top of their stored history."""
    rows, index = np.array([row]), scorer.index
    stored = 0 <= row < len(state.unchanged) and state.unchanged[row] and state.log.locate(row)[0] is state.log.base
    histories = state.for_heads(state.log.base.span(row, row + 1)) if stored else state.histories(rows)
    scored, attributes = histories, state.attributes(rows)
    if visit is not None:
        histories = _visited(histories, visit.items, visit.ratings, moment.at)
        scored, index = _with_likes(state, scorer, histories, visit.likes)
        attributes = attributes and _with_attributes(state, attributes, visit.attributes)
    users = scorer.head.users(scored, index, rows if stored and visit is None else None, attributes)
    users = scorer.head.at(moment, users, histories, index)
    has_taste = scored.ratings is None and len(scored.events.data) and np.count_nonzero(users.vectors) > 1
    if fall_back and not has_taste and _without_taste(state, scorer, scored, users, attributes)[0]:
        return _popular(_FIRST, histories, users)
    return Cohort(_FIRST, histories, users)


def _with_likes(
    state: State, scorer: Scorer, history: Histories, likes: list[Description]
) -> tuple[Histories, ItemIndex]:
    """Each like joins the history as an item with that description alone, in a catalogue made for this call."""
    if not (likes := [like for like in likes if like.vectors or (like.features < state.n_fitted_features).any()]):
        return history, scorer.index
    stand_ins = ints(len(scorer.index) + np.arange(len(likes)))
    placed = Items.stack([like.placed(state, scorer.head) for like in likes])
    # A like is no event, so it stays out of the timeline.
    liked = _visited(replace(history, timeline=None), stand_ins, np.full(len(likes), state.top_rating, np.float32), 0)
    return replace(liked, timeline=history.timeline), scorer.index.patched(stand_ins, placed)


def _with_attributes(state: State, own: Csr, given: Ints) -> Csr:
    fields = state.user_table.vocabulary.fields
    own = own.keep(~np.isin(fields[own.indices], fields[given]))
    columns, weights = np.append(own.indices, given), np.append(own.data, np.ones(len(given)))
    order = np.argsort(columns)
    return Csr(offsets([len(order)]), ints(columns[order]), floats(weights[order]), own.width)


def _visited(history: Histories, items: Ints, ratings: Floats, now: int) -> Histories:
    """One user's history, followed by an event on each of these items in turn."""
    return extend(history, Events(np.zeros(len(items), np.int32), items, None, ratings), Weighting(now))


def _without_taste(state: State, scorer: Scorer, histories: Histories, users: Users, attributes: Csr | None) -> Mask:
    """Users with no events or only dislikes, unless their attributes tell; or for whom all items would score alike."""
    if scorer.head.cold_start:
        return np.zeros(len(users.vectors), np.bool_)
    # A head with a single column, such as `bias`, ranks by it whoever asks.
    blank: Mask = np.logical_not(users.vectors[:, : users.vectors.shape[1] - 1 or 1].any(axis=1))
    if blank.any():
        if (last := users.vectors[:, -1:].sum(axis=1))[blank & (histories.events.counts > 0)].any():
            blank &= last == _stranger(state, scorer)[0, -1]  # It may be a constant, which everyone has.
        for part in users.parts:
            blank[part.personal()] = False
    events = histories.events
    if histories.ratings is not None and scorer.head is not state.rating.head:
        # A head that learns from choices alone has nothing to go on when every choice was regretted.
        events = events.keep(~(histories.ratings < state.neutral_rating))
    blank[events.counts == 0] = True
    return blank & (attributes.counts == 0) if attributes and scorer.head.uses_attributes else blank


def _stranger(state: State, scorer: Scorer) -> Floats:
    return scorer.head.users(state.histories(np.array([-1])), scorer.index).vectors


def _popular(places: Indices, histories: Histories, like: Users) -> Cohort:
    nobody = Users(np.zeros((len(places), like.vectors.shape[1]), np.float32), np.zeros(len(places), np.float32))
    return Cohort(places, histories, nobody, popular=True)
