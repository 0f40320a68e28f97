"""Merge events, tags and retractions into the histories, and keep up all that is counted from them."""

from dataclasses import replace

import numpy as np

from featrec.core.cells import cell_keys, locate, split_keys
from featrec.core.clock import Weighting
from featrec.core.events import Events
from featrec.core.histories import Histories
from featrec.core.merging import add_tags, extend
from featrec.core.sparse import Indices, Offsets, floats, ints
from featrec.recommender.state.state import State, votes
from featrec.recommender.update.batch import UpdateBatch
from featrec.recommender.update.items import retag


def merge_batch(state: State, batch: UpdateBatch) -> tuple[State, Indices, int]:
    """The new state, the items that must be placed again, and the number of pairs retracted."""
    events = batch.events
    keys = cell_keys(events.users, events.items)
    users = np.unique(np.concatenate([batch.retracted, keys, batch.tags.keys]) >> 32)
    if not len(users):
        return state, users, 0
    old = state.log.take(users)
    had = pair_keys(old, users)
    retracted = np.intersect1d(batch.retracted, had)
    paired = np.isin(batch.tags.keys, np.concatenate([np.setdiff1d(had, retracted), keys]))
    tags = batch.tags.keep(paired)

    # A retraction or a tag that matches no event must leave its user as fitted.
    mentioned = np.unique(np.concatenate([retracted, keys, tags.keys]))
    touched = np.isin(users, mentioned >> 32)
    users, old = users[touched], old.take(np.flatnonzero(touched))
    gone = np.isin(pair_keys(old, users), retracted) if len(retracted) else None
    new = extend(old, events._replace(users=ints(users.searchsorted(events.users))), state.schema.weighting, gone)
    if len(tags.keys):
        tag_users, tag_items = split_keys(tags.keys)
        pairs = locate(new.events, users.searchsorted(tag_users), tag_items)
        new = add_tags(new, pairs, tags.features, tags.ratings, len(state.vocabulary))
    state = _tally(replace(state, log=state.log.patched(users, new)), old, new)
    state, watched = _update_audiences(state, mentioned, pair_keys(new, users), new)

    went, come = [old.tag_cells()], [new.tag_cells()]
    if len(tags.keys) and len(state.loose_tags.givers):
        loose_tags, had_been = state.loose_tags.paired(tags.givers.tolist(), split_keys(tags.keys)[1], tags.features)
        state = replace(state, loose_tags=loose_tags)
        went.append((had_been[:, 1], had_been[:, 2]))
    if not paired.all():
        loose = batch.tags.keep(~paired)
        loose_tags, added = state.loose_tags.added(loose.givers.tolist(), split_keys(loose.keys)[1], loose.features)
        state = replace(state, loose_tags=loose_tags)
        come.append((added[:, 1], added[:, 2]))
    state, retagged = retag(state, went, come)
    return state, np.concatenate([watched, retagged]), len(retracted)


def pair_keys(block: Histories, rows: Indices) -> Offsets:
    return cell_keys(rows[block.events.rows], block.events.indices)


def _tally(state: State, old: Histories, new: Histories) -> State:
    """With the popularity and the trends that follow when some users' `old` histories become the `new`."""
    items, places = np.unique(np.concatenate([old.events.indices, new.events.indices]), return_inverse=True)
    change = np.bincount(places, np.concatenate([-votes(old, state.scale), votes(new, state.scale)]), len(items))
    items, change = items[change != 0], change[change != 0]
    now = floats(np.maximum(state.popularity.take(items) + change, 0))
    trends = state.live_trends and state.live_trends.updated(old, new)
    return replace(state, popularity=state.popularity.patched(items, now), trends=trends)


def _update_audiences(state: State, mentioned: Offsets, keys: Offsets, new: Histories) -> tuple[State, Offsets]:
    """Copy the mentioned pairs of items that were fitted without events, as they now stand in `new`."""
    users, items = split_keys(mentioned)
    cold = ~state.is_warm(items)
    rows = np.unique(items[cold])
    if not len(rows):
        return state, rows
    standing = np.flatnonzero(np.isin(keys, mentioned[cold]))
    viewers, viewed = split_keys(keys)
    events = Events(ints(rows.searchsorted(viewed)), ints(viewers), new.events.data, new.ratings).take(standing)
    old = state.audiences.take(rows)
    block = extend(old, events, Weighting(), np.isin(pair_keys(old, rows), cell_keys(items, users)))
    return replace(state, audiences=state.audiences.patched(rows, block)), rows
