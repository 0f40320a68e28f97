"""Descriptions that were posted to the service, field by field, and how a fit lays their export over its own files.

Files carry no time for a cell, so a post notes a fingerprint of what the files said of its field. It stands while they
say the same. Once they say anything else, they have the later word.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
import polars as pl

from featrec.data.encoders.text import digest
from featrec.data.entities.table import Change, no_change
from featrec.data.entities.vocabulary import FIELD_PREFIX, feature_key
from featrec.data.ids import id_texts
from featrec.data.io.table import Table
from featrec.data.read.catalogue import FEATURES, ITEMS, ItemRows, concatenated

Described = Literal["item", "user"]
KINDS: tuple[Described, ...] = ("item", "user")
COLUMN = "featrec_posted"
OVERRIDDEN = "overridden"
"""In a model's meta: by kind, id and field, the fingerprint of what its files said where it took a post instead."""
TITLE = "="
"""Stands for the title among fields, none of which can have this name."""
_NOTE = "fields:"
"""Before the JSON in `COLUMN`, which the reader would otherwise spread over columns."""
_BARE = "feature"
_PREFIX = re.compile(FIELD_PREFIX)


class Post(TypedDict):
    field: str
    change: Change
    """Of that field alone."""
    over: str | None
    """The fingerprint of what the files said, "" for nothing, or None if that is not known."""


def by_field(change: Change, cleared: Iterable[str] = ()) -> dict[str, Change]:
    """The change, taken apart. If it replaces all features, the `cleared` fields get their parts too."""
    parts: dict[str, Change] = {}

    def part(name: str) -> Change:
        field = _field(name)
        fields = [_BARE, "tag"] if field == _BARE else [field]  # A bare feature may have been a tag first.
        return parts.setdefault(field, Change(id=change["id"], fields=fields, features={}, values={}))

    for name in cleared if change["fields"] is None else change["fields"]:
        part(name)
    for name, weight in change["features"].items():
        part(field_of(name))["features"][name] = weight
    for name, value in change["values"].items():
        part(name)["values"][name] = value
    for name, vector in change.get("vectors", {}).items():
        part(name).setdefault("vectors", {})[name] = vector
    if "title" in change:
        parts[TITLE] = no_change(change["id"]) | {"title": change["title"]}
    return parts or {TITLE * 2: change | {"fields": []}}  # It only says that there is such an item.


def joined(parts: Iterable[Change]) -> list[Change]:
    """One change for each id, from parts of different fields."""
    wholes: dict[str, Any] = {}
    for part in parts:
        whole = wholes.setdefault(part["id"], {})
        for name, given in part.items():
            if name == "fields":
                whole[name] = [*whole.get(name, ()), *(part["fields"] or ())]
            else:
                whole[name] = whole.get(name, {}) | given if isinstance(given, dict) else given
    return list(wholes.values())


def field_of(feature: str) -> str:
    return _field(prefix[1]) if (prefix := _PREFIX.match(feature)) else _BARE


def fingerprints(change: Change) -> dict[str, str]:
    """Of each field that says something. Real values come first, since bins and words differ from fit to fit."""
    found = {}
    for field, part in by_field(change).items():
        values = [_number(value) for value in (*part["values"].values(), part.get("title")) if value is not None]
        vectors = [np.array(vector, np.float32).tolist() for vector in part.get("vectors", {}).values() if vector]
        features = sorted((feature_key(name), f"{weight:.5g}") for name, weight in part["features"].items())
        for kind, content in (("f", features), ("e", vectors), ("v", values)):
            if content:
                found[field] = kind + hashlib.blake2b(json.dumps(content).encode(), digest_size=6).hexdigest()
    return found


def stands(over: str | None, said: str) -> bool:
    """Whether a post over that still holds, now that the files say this. Unlike kinds cannot be compared."""
    return over is None or over == said or (bool(over and said) and over[0] != said[0])


def forgetting(meta: dict[str, Any], users: Iterable[str]) -> dict[str, Any]:
    """A model's meta, without a word of these users."""
    noted = meta.get(OVERRIDDEN, {}).get("user", {})
    if not (gone := {user for user in users if user in noted}):
        return meta
    kept = {user: fields for user, fields in noted.items() if user not in gone}
    return meta | {OVERRIDDEN: meta[OVERRIDDEN] | {"user": kept}}


def table(kind: Described, posts: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """A long table of features. The first row of each id has, in `COLUMN`, what such a table cannot say."""
    notes: dict[str, dict[str, Any]] = {}
    for post in posts:
        rest = {name: post["change"].get(name) for name in ("values", "vectors") if post["change"].get(name)}
        notes.setdefault(post["change"]["id"], {})[post["field"]] = {"over": post["over"], **rest}
    rows = [
        (whole["id"], feature, weight, whole.get("title"), None if at else _NOTE + json.dumps(notes[whole["id"]]))
        for whole in sorted(joined(post["change"] for post in posts), key=lambda whole: whole["id"])
        for at, (feature, weight) in enumerate(sorted(whole["features"].items()) or [(None, None)])
    ]
    columns = {kind: pl.String, "feature": pl.String, "weight": pl.Float32, "title": pl.String, COLUMN: pl.String}
    return pl.DataFrame(rows, columns, orient="row")


def read(export: Table, kind: Described) -> list[Post]:
    """The way back from `table`."""
    wholes: dict[str, Change] = {}
    notes: dict[str, dict[str, Any]] = {}
    try:
        texts = (id_texts(export.frame[name]) for name in (kind, "feature", "weight", "title", COLUMN))
        for name, feature, weight, title, note in zip(*texts, strict=True):
            whole = wholes.setdefault(name, no_change(name))
            whole["features"].update({feature: float(weight or 1)} if feature else {})
            for field, said in json.loads((note or "{}").removeprefix(_NOTE)).items():
                notes.setdefault(name, {})[field] = said["over"]
                whole["values"].update(said.get("values", {}))
                whole.setdefault("vectors", {}).update(said.get("vectors", {}))
                whole.update({"title": title} if field == TITLE else {})
    except pl.exceptions.ColumnNotFoundError, ValueError, KeyError, TypeError, AttributeError:
        raise export.fault(f"it has the column {COLUMN}, but is not as `featrec export --{kind}s` writes it") from None
    return [
        Post(field=field, change=part, over=notes.get(name, {}).get(field))
        for name, whole in wholes.items()
        for field, part in by_field(whole | {"fields": [f for f in notes.get(name, ()) if TITLE not in f]}).items()
    ]


def laid_over(
    catalogue: ItemRows, posts: Sequence[Post], rebinned: Callable[[Change], Change]
) -> tuple[ItemRows, dict[str, dict[str, str]]]:
    """The catalogue with the posts that stand, and the fingerprints of what they replaced. Later posts win."""
    latest = {(post["change"]["id"], post["field"]): post for post in posts}
    wholes = _descriptions(catalogue, {name for name, _ in latest})
    said = {name: fingerprints(whole) for name, whole in wholes.items()}
    parts = {name: by_field(whole) for name, whole in wholes.items()}
    overridden: dict[str, dict[str, str]] = {}
    for (name, field), post in latest.items():
        if stands(post["over"], now := said[name].get(field, "")):
            overridden.setdefault(name, {})[field] = now
            part = rebinned(post["change"]).copy()
            part["values"] = parts[name].get(field, part)["values"] | part["values"]
            parts[name][field] = part
    changes = joined(part for name in overridden for part in parts[name].values())
    others = ~pl.col("item").is_in(list(overridden))
    rest = ItemRows(
        catalogue.features.filter(others),
        catalogue.items.filter(others),
        {field: cells.filter(others) for field, cells in catalogue.values.items()},
    )
    return concatenated([rest, _catalogue(changes, catalogue)]), overridden


def _descriptions(catalogue: ItemRows, ids: set[str]) -> dict[str, Change]:
    wholes = {name: no_change(name) for name in ids}
    wanted = pl.col("item").is_in(list(ids))
    for name, title in catalogue.items.filter(wanted).iter_rows():
        wholes[name]["title"] = title
    for name, feature, weight in catalogue.features.filter(wanted).iter_rows():
        wholes[name]["features"][feature] = max(weight, wholes[name]["features"].get(feature, 0))
    for field, cells in catalogue.values.items():
        for name, value in cells.filter(wanted).drop_nulls().iter_rows():
            if isinstance(value, list):
                wholes[name].setdefault("vectors", {})[field] = value
            else:
                wholes[name]["values"][field] = value
    return wholes


def _catalogue(changes: Sequence[Change], like: ItemRows) -> ItemRows:
    """A vector counts only if the files have such a column, and with that length."""
    features = [(change["id"], *entry) for change in changes for entry in change["features"].items()]
    values: dict[str, dict[str, Any]] = {}
    for change in changes:
        for field, value in change["values"].items():
            values.setdefault(field, {}).update({} if value is None else {change["id"]: value})
    vectors = {}
    for field, cells in like.values.items():
        if isinstance(dtype := cells["value"].dtype, pl.Array):
            given = ((change["id"], change.get("vectors", {}).get(field)) for change in changes)
            rows = [(name, vector) for name, vector in given if vector and len(vector) == dtype.size]
            vectors[field] = pl.DataFrame(rows, cells.schema, orient="row")
    return ItemRows(
        pl.DataFrame(features, FEATURES, orient="row"),
        pl.DataFrame([(change["id"], change.get("title")) for change in changes], ITEMS, orient="row"),
        {
            field: pl.DataFrame({"item": list(cells), "value": list(cells.values())}, strict=False)
            for field, cells in values.items()
            if cells and field not in vectors
        }
        | vectors,
    )


def _field(name: str) -> str:
    return _BARE if (key := feature_key(name)) == "tag" else key


def _number(value: float | str) -> float:
    """A model keeps a long text as its digest, and another fit may take a column of numbers for categories."""
    try:
        return float(value)
    except ValueError:
        return digest(str(value))
