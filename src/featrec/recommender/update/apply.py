"""Changes without a refit. Each costs in proportion to the users and items that it touches."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from featrec.core.printing import count
from featrec.core.sparse import Indices, floats, ints
from featrec.data import posted
from featrec.data.changes import applied
from featrec.errors import InputError
from featrec.recommender.lookup import find_known_items
from featrec.recommender.state.state import State
from featrec.recommender.update.batch import UpdateBatch, read_batch, read_retractions
from featrec.recommender.update.events import merge_batch, pair_keys
from featrec.recommender.update.fold_in import place_items
from featrec.recommender.update.items import redescribe, retag


def update(old: State, events: Any, features: Any, tags: Any, retract: Any, user_features: Any = None) -> State:
    if all(source is None for source in (events, features, tags, retract, user_features)):
        raise InputError("update needs events, features, tags, user_features or retract")
    state, batch = old, UpdateBatch() if retract is None else read_retractions(old, retract)
    corrected = redescribed = ints([])
    if features is not None:
        table, corrected, redescribed = applied(features, old.schema, old.item_table)
        state = redescribe(state, table, redescribed)
    redone = ints([])
    if user_features is not None:
        table, redone, refolded = applied(user_features, old.schema, old.user_table)
        # Writing a history again marks its user as no longer as fitted.
        state = replace(state, user_table=table, log=state.log.patched(refolded, state.log.take(refolded)))
    state, batch = read_batch(state, batch, events, tags)
    state, moved, retracted = merge_batch(state, batch)
    added = np.arange(len(old.items), len(state.items), dtype=np.int32)
    if len(added) and state.hidden:
        awaited = [text in state.hidden for text in state.items.texts.take(added)]
        state = replace(state, hidden_rows=np.concatenate([state.hidden_rows, added[awaited]]))
    state = place_items(state, np.unique(np.concatenate([moved, redescribed, added])))
    counts = {
        "event": len(batch.events.users),
        "tag": len(batch.tags.keys),
        "new user": len(state.users) - len(old.users),
        "new item": len(added),
        "corrected item": int((corrected < len(old.items)).sum()),
        "corrected user": int((redone < len(old.users)).sum()),
        "retracted pair": retracted,
    }
    report = ["Updated: " + (", ".join(count(n, what) for what, n in counts.items() if n) or "nothing changed")]
    if missed := batch.n_retractions - retracted:
        report.append(f"{count(missed, 'pair')} to retract matched no event")
    if unseen := len(state.user_table.vocabulary) - len(old.user_table.vocabulary):
        report.append(f"{count(unseen, 'attribute')} never seen before: of no effect until the next fit")
    return replace(
        state, report=(*report, *_rating_notes(state, batch), *_item_notes(state, batch, redescribed, added))
    )


def _rating_notes(state: State, batch: UpdateBatch) -> list[str]:
    ratings = floats([]) if batch.events.ratings is None else batch.events.ratings
    ratings = ratings[~np.isnan(ratings)]
    if state.scale is None and len(ratings):
        return [f"{count(len(ratings), 'rating')} left out: the model was fitted without ratings"]
    if state.scale and (outside := int((ratings != ratings.clip(*state.scale)).sum())):
        return [f"{count(outside, 'rating')} outside the fit's scale of {state.scale[0]:g} to {state.scale[1]:g}"]
    return []


def _item_notes(state: State, batch: UpdateBatch, redescribed: Indices, added: Indices) -> list[str]:
    notes, given = [], batch.tags.features
    if len(redescribed):
        given = np.concatenate([given, state.item_table.features.take(redescribed).indices])
    if len(unseen := np.unique(given[given >= state.n_fitted_features])):
        names = ", ".join(state.vocabulary.names.take(unseen[:5])) + (", ..." if len(unseen) > 5 else "")
        notes.append(
            f"{count(len(unseen), 'feature')} never seen before ({names}): for filters only until the next fit"
        )
    if len(added):
        bare = state.fitted_columns(state.features.take(added)).counts == 0
        for block in state.item_table.vectors.values():
            bare &= ~block.take(added).any(axis=1)
        notes += [f"{count(int(bare.sum()), 'new item')} with no feature that the fit has seen"] * bool(bare.any())
    return notes


def hide(state: State, names: pl.Series, hidden: bool, exact: bool) -> State:
    rows = find_known_items(state, names, exact)
    known = rows[rows >= 0]
    ids = {*state.items.texts.take(known), *names[np.flatnonzero(rows < 0)]}
    now = state.hidden | ids if hidden else state.hidden - ids
    report = f"{'Hid' if hidden else 'Unhid'} {count(len(now ^ state.hidden), 'item')}"
    if hidden and len(known) < len(rows):
        report += f"; {len(rows) - len(known):,} not in the model will be hidden on arrival"
    hidden_rows = (np.union1d if hidden else np.setdiff1d)(state.hidden_rows, known)
    return replace(state, hidden=now, hidden_rows=ints(hidden_rows), report=(report,))


def erase(state: State, names: pl.Series) -> State:
    """Retract all that these users did, and drop their ids. Their fitted vectors go when the model is saved."""
    found, as_givers = state.users.find(names), state.loose_tags.givers.find(names)
    known = (found >= 0) | (as_givers >= 0)
    report = f"Erased {count(len({*names[np.flatnonzero(known)]}), 'user')}"
    report += "" if known.all() else f"; {(~known).sum():,} not in the model"
    if not known.any():
        return replace(state, report=(report,))
    rows = np.unique(found[found >= 0])
    histories = state.log.take(rows)
    state, moved, _ = merge_batch(state, UpdateBatch(retracted=pair_keys(histories, rows)))
    loose_tags, gone = state.loose_tags.without(np.unique(as_givers[as_givers >= 0]))
    state, retagged = retag(state, [(gone[:, 1], gone[:, 2])], [])
    state = place_items(state, np.union1d(moved, retagged))
    # A tag is the user's own words: if nobody else gave it, its name goes too.
    orphans = state.features.unused(np.union1d(histories.tag_cells()[1], gone[:, 2]))
    return replace(
        state,
        user_table=state.user_table.removed(rows),
        item_table=state.item_table.with_vocabulary(state.vocabulary.forgetting(orphans)),
        loose_tags=loose_tags,
        meta=posted.forgetting(state.meta, names),
        report=(report,),
    )
