"""At log-in, all that a visitor did becomes the user's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from featrec.core.cells import cell_keys
from featrec.core.clock import Weighting
from featrec.core.events import Events
from featrec.core.histories import Histories
from featrec.core.patched import take
from featrec.core.printing import count
from featrec.core.sparse import Ints, floats, ints
from featrec.data.entities.table import Entities
from featrec.data.posted import field_of
from featrec.errors import InputError
from featrec.recommender.state.state import State
from featrec.recommender.update.apply import erase
from featrec.recommender.update.batch import Tags, UpdateBatch
from featrec.recommender.update.events import merge_batch
from featrec.recommender.update.fold_in import place_items


def merge(state: State, into: Mapping[str, str]) -> State:
    """Give each user a copy of their visitors' events, tags and attributes, and then erase the visitors."""
    into = {visitor: user for visitor, user in into.items() if visitor != user}
    if chained := into.keys() & into.values():
        raise InputError(f"{min(chained)!r} is both a visitor and a user that another joins; merge them in turn")
    visitors, users = (pl.Series(list(names), dtype=pl.String) for names in (into, into.values()))
    sources, givers = state.users.find(visitors), state.loose_tags.givers.find(visitors)
    if not (np.maximum(sources, givers) >= 0).any():
        why = "is not in the model" if into else "is that user already"
        return replace(state, report=(f"Merged nothing: the visitor {why}",))
    table = replace(state.user_table, ids=state.users.admit(take(users, np.flatnonzero(sources >= 0)))[0])
    targets = table.ids.find(users)
    state = replace(state, user_table=_with_attributes(table, sources[sources >= 0], targets[sources >= 0]))

    history = state.log.take(sources)
    events = _events(history, targets, state.schema.weighting)
    loose = state.loose_tags.without(np.sort(givers[givers >= 0]))[1]
    by_giver = np.argsort(givers)
    places = history.events.rows[history.tags_or_empty().rows], by_giver[givers[by_giver].searchsorted(loose[:, 0])]
    owners = ints(np.concatenate(places))
    items, features = map(np.concatenate, zip(history.tag_cells(), loose[:, 1:].T, strict=True))
    ratings = floats(np.append(history.tags_or_empty().data, np.full(len(loose), np.nan)))
    tags = Tags(cell_keys(targets[owners], items), ints(features), ratings, np.array(list(users), "O")[owners])

    state, moved, _ = merge_batch(state, UpdateBatch(events, tags))
    state = erase(place_items(state, np.unique(moved)), visitors)
    return replace(state, report=(f"Merged {count(len(events.items), 'event')} and {count(len(items), 'tag')}",))


def _events(history: Histories, users: Ints, weighting: Weighting) -> Events:
    """Events that make these histories again. A pair's events share its weight, and the last carries its rating."""
    pairs, line = history.events, history.timeline
    if line is None:
        return Events(users[pairs.rows], pairs.indices, pairs.data, history.ratings)
    pair, faded = history.event_pairs(), np.ones(len(line.items), np.float32)
    if weighting.half_life is not None:
        clocks = weighting.clocks(line.users, line.times, len(users))[line.users]
        faded = weighting.aged(None, clocks - weighting.believed(line.times))
    weights = floats(pairs.data[pair] / np.bincount(pair, faded)[pair])
    ratings = None
    if history.ratings is not None:
        ratings = np.full(len(pair), np.nan, np.float32)
        last = len(pair) - 1 - np.unique(pair[::-1], return_index=True)[1]
        ratings[last] = history.ratings
        if not weighting.ratings_add_up:
            # Earlier ratings added no weight, so the last counts in full and the other events share what is left.
            earlier = np.bincount(pair, np.where(np.isnan(ratings), faded, 0))
            own = np.where(earlier > 0, np.minimum(pairs.data, faded[last]), pairs.data) * ~np.isnan(history.ratings)
            shares = ((pairs.data - own) / np.where(earlier > 0, earlier, 1))[pair]
            weights = floats(np.where(np.isnan(ratings), shares, own[pair] / faded))
    # Positions count within one visitor, whose events must come after those of the one before.
    times = line.times if line.dated else cell_keys(line.users, line.times)
    return Events(users[line.users], line.items, weights, ratings, times=times, dated=line.dated)


def _with_attributes(table: Entities, sources: Ints, targets: Ints) -> Entities:
    """A user keeps each field that they have, and takes the others from their visitors."""
    known = dict(zip(targets.tolist(), table.descriptions(targets), strict=True))
    gained = {}
    for target, theirs in zip(targets.tolist(), table.descriptions(sources), strict=True):
        own = known[target]
        fields = set(map(field_of, own["features"]))
        features = {name: weight for name, weight in theirs["features"].items() if field_of(name) not in fields}
        values, vectors = (_lacking(own.get(part, {}), theirs.get(part, {})) for part in ("values", "vectors"))
        if features or values or vectors:
            own["features"].update(features)
            own["values"].update(values)
            own.setdefault("vectors", {}).update(vectors)
            gained[target] = own
    return table.changed(list(gained.values())).entities if gained else table


def _lacking(own: Any, theirs: Any) -> dict[str, Any]:
    return {name: cell for name, cell in theirs.items() if cell is not None and own[name] is None}
