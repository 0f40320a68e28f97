"""Work out once what a table of items or users means as an update. Applying that, now or later, infers nothing."""

from typing import Any

from featrec.data.encoders.text import digest, text_fields
from featrec.data.entities import embedding
from featrec.data.entities.table import Change, Changed, Entities
from featrec.data.read.change_tables import read_changes
from featrec.data.schema import Schema
from featrec.data.sources import Source


class Resolved(list[Any]):
    """What has been worked out already, and is taken as it stands: `Change`s, or ids that are never titles."""


def resolve(sources: Source, schema: Schema, known: Entities) -> list[Change]:
    """The changes that the sources stand for, in this fit's bins and with this fit's embeddings."""
    kind = known.ids.name
    if isinstance(sources, Resolved):
        changes = [schema.rebinned(change, kind) for change in sources]
    else:
        changes = read_changes(sources, schema, known)
    return changes if kind == "user" or schema.options.embed is None else _embedded(changes, schema, known)


def applied(sources: Source, schema: Schema, known: Entities) -> Changed:
    """The table after what the sources say. It keeps a text only to embed it again, and otherwise a digest."""
    changes, fields = resolve(sources, schema, known), text_fields(schema.rules_for(known.ids.name))
    keeps_texts = known.ids.name == "item" and schema.options.embed is not None
    for at, change in enumerate(changes if fields else ()):
        texts = {name: text for name in fields if isinstance(text := change["values"].get(name), str)}
        others = {name: value for name, value in change["values"].items() if name not in fields or value is None}
        digests = change["values"] | {name: digest(text) for name, text in texts.items()}
        changes[at] = change | {"values": others | texts if keeps_texts else digests}
    return known.changed(changes)


def _embedded(changes: list[Change], schema: Schema, known: Entities) -> list[Change]:
    """With the vector of each item's whole text as it then stands, where a change gives a part of it and no vector."""
    model, fields = schema.options.embed, text_fields(schema.rules)
    assert model is not None
    name, rows = embedding.block_name(model), known.ids.find([change["id"] for change in changes])
    stored = known.texts(rows, fields)
    parts = {change["id"]: list(own) for change, own in zip(changes, stored, strict=True)}
    texts: dict[int, str] = {}
    vectors: dict[str, Any] = {}
    for at, change in enumerate(changes):
        given = _texts_in(change, fields)
        for place, text in given.items():
            parts[change["id"]][place] = text
        if given and name not in change.get("vectors", {}):
            texts[at] = embedding.joined(parts[change["id"]])
            if texts[at] == embedding.joined(stored[at]):
                vectors[texts[at]] = known.vectors[name].take(rows[at : at + 1])[0]
    if missing := list({*texts.values()} - {"", *vectors}):
        vectors.update(zip(missing, embedding.embed(model, missing), strict=True))
    for at, whole in texts.items():
        vector = vectors[whole].tolist() if whole else None
        changes[at] = changes[at] | {"vectors": changes[at].get("vectors", {}) | {name: vector}}
    return changes


def _texts_in(change: Change, fields: list[str]) -> dict[int, str | None]:
    """By their places in `Entities.texts`. A number is the digest that a model without embeddings kept."""
    given = {0: change["title"]} if "title" in change else {}
    for place, field in enumerate(fields, 1):
        if field in change["values"] and isinstance(text := change["values"][field], str | None):
            given[place] = text
    return given
