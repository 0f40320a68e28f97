"""A state to a model file and back."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from featrec import models
from featrec.core.patched import Patched, take
from featrec.core.sparse import Indices, ints, offsets
from featrec.data.io.files import atomic_write
from featrec.data.schema import Schema
from featrec.errors import FeatrecError, ModelFileError
from featrec.models.base import Head
from featrec.persistence import archive
from featrec.persistence.codec import Serializer, build, decode
from featrec.persistence.migrations import migrate
from featrec.recommender.state.state import State

_RECODED: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "schema": (Schema.to_json, Schema.from_json),
    "meta": (json.dumps, json.loads),
    "hidden": (sorted, frozenset),
}
"""The fields that a file holds in another form: how each is written, and how it is read."""


def compact(state: State) -> State:
    """With the patches merged in, so that nothing is left of what they replaced. Erased users lose their rows."""
    present, model = state.users.present, state.model
    users = np.flatnonzero(present)
    fitted = users[users < state.users.ordered]
    audiences = state.audiences.compacted()
    if len(users) < len(present):
        model = replace(model, ranking=_only(model.ranking, fitted), rating=_only(model.rating, fitted))
        events = audiences.base.events
        renumbered = events._replace(indices=ints(offsets(present)[events.indices]))
        audiences = Patched.of(replace(audiences.base, events=renumbered), audiences.blank)
    return replace(
        state,
        model=model,
        user_table=state.user_table.compacted(),
        item_table=state.item_table.compacted(),
        tagged=state.tagged and state.features.compacted(np.arange(len(state.items))).rows,
        loose_tags=state.loose_tags.compacted(),
        placed=tuple(items.squashed() for items in state.placed),
        log=state.log.compacted(users),
        audiences=audiences,
        unchanged=state.is_as_fitted(fitted),
        popularity=state.popularity.compacted(),
        trends=state.trends and state.trends.compacted(),
    )


def _only(head: Head | None, users: Indices) -> Head | None:
    if head is None:
        return head
    parts = {name: getattr(head, name) for name in head.per_user}
    return replace(head, **{name: take(part, users) for name, part in parts.items() if part is not None})


def write(state: State, path: str | os.PathLike[str]) -> None:
    """Atomically: whatever goes wrong, an old file at `path` stays whole. Any array may be an `archive.Streamed`."""
    model = replace(state.model, settings={name: _storable(value) for name, value in state.model.settings.items()})
    state = replace(state, model=model, **{name: to(getattr(state, name)) for name, (to, _) in _RECODED.items()})
    with atomic_write(Path(path).expanduser()) as file:
        writer = archive.Writer(file)
        writer.finish({"model": model.name, "snapshot": Serializer(writer).encode(state)})


def _storable(setting: Any) -> Any:
    """An object given as a setting, such as a factorizer, is recorded by name alone."""
    plain = setting is None or isinstance(setting, bool | int | float | str | tuple | np.generic)
    return setting if plain else getattr(setting, "__name__", type(setting).__name__)


def read(path: str | os.PathLike[str], verify: bool, mapped: bool = False) -> State:
    version, content, arrays = archive.read(Path(path).expanduser(), verify, mapped)
    try:
        models.module(content["model"])  # Its heads must be defined before they can be found by kind.
        state: State = build(migrate(decode(content["snapshot"], arrays), version))
        return replace(state, **{name: back(getattr(state, name)) for name, (_, back) in _RECODED.items()})
    except (FeatrecError, KeyError, TypeError) as error:
        raise ModelFileError(
            f"{path} holds a model that this featrec cannot use ({error}); upgrade or fit again"
        ) from None
