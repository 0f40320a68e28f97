"""What there is to say about a data set once it is built: the lines of its report."""

import re
from typing import Protocol

import numpy as np
import polars as pl

from featrec.core.interactions import Interactions
from featrec.core.printing import count
from featrec.core.timeline import SECOND
from featrec.data.entities.table import Entities
from featrec.data.ids import Ids
from featrec.data.io.table import quoted
from featrec.data.read.inputs import Inputs
from featrec.data.report import Report
from featrec.data.schema import Schema
from featrec.errors import InputError

_OUTCOME = re.compile("rating|review|score|vote|members|views|likes|sales|sold|clicks|downloads|popular", re.IGNORECASE)
_DAMAGED_IDS = {
    r"^[0-9](\.[0-9]+)?[eE]\+[0-9]+$": "a spreadsheet has rounded them, so several may have become one",
    r"^[0-9]+\.0$": "they were saved as floats, and will not match the same ids without the .0",
    r"[\u{a0}\u{202f}\u{200b}]": "they have a no-break or zero-width space, and will not match the same ids without",
}


class Reported(Protocol):
    """What the report reads of a `Dataset`."""

    schema: Schema
    users: Ids
    items: Ids
    item_table: Entities
    interactions: Interactions


def size(data: Reported) -> str:
    pairs, users, items = len(data.interactions.histories.events.data), len(data.users), len(data.items)
    sizes = f"{count(users, 'user')}, {count(items, 'item')}, {count(pairs, 'pair')}"
    density = 100 * pairs / max(users * items, 1)
    return f"{sizes} ({density:.3g}% of all possible), {count(data.interactions.n_features, 'feature')}"


def check_events(number: int, inputs: Inputs) -> None:
    if not number:
        raise InputError(
            f"{inputs.readings[0].name}: no event is left: each has the weight 0, was returned or lacks an id"
        )


def odd_scale(highest: float) -> list[str]:
    return [f"ratings reach {highest:g}; if they are counts, name their column as the weight"] if highest > 100 else []


def check_overlap(event_items: pl.Series, inputs: Inputs) -> tuple[list[str], list[str]]:
    """Notes and warnings on how many items each table shares with the events. Sharing none is an error."""
    notes, warnings = [], []
    listed = [(name, items) for name, items in inputs.listed if name]
    shared = [int(items.is_in(event_items.implode()).sum()) for _, items in listed]
    for (name, items), both in zip(listed, shared, strict=True):
        note = f"{name} has {both:,} of the events' {count(len(event_items), 'item')}, and {len(items) - both:,} others"
        notes.append(note)
        if both < 0.5 * min(len(items), len(event_items)):
            ours, theirs = (
                _examples(a.filter(~a.is_in(b.implode()))) for a, b in ((event_items, items), (items, event_items))
            )
            examples = f"the events have ids such as {ours}, and it has {theirs}"
            if not any(shared):
                events = f"{inputs.readings[0].name} (column {inputs.schema.columns['events']['item'][0]!r})"
                advice = "if the ids are in another column, name it with the option columns, as item=COLUMN"
                raise InputError(f"{events} and {name} share no item: {examples}; {advice}")
            warnings.append(f"little overlap: {note}; {examples}")
    return notes, warnings


def build_report(
    data: Reported, inputs: Inputs, event_items: int, unpaired_tags: int, notes: list[str], warnings: list[str]
) -> Report:
    histories, catalogue = data.interactions.histories, data.interactions.catalogue
    events, ratings, tags = histories.events, histories.ratings, histories.tags
    counts = [size(data)]
    if ratings is None:
        counts.append("No ratings: implicit feedback")
    else:
        unrated = int(np.isnan(ratings).sum())
        low, high = np.nanmin(ratings), np.nanmax(ratings)
        counts.append(
            f"Ratings from {low:g} to {high:g}" + (f"; {count(unrated, 'pair')} with none" if unrated else "")
        )
        warnings = [*warnings, *odd_scale(float(high))]
    if repeats := len(inputs.events.frame) - len(events.data):
        counts.append(f"{count(repeats, 'repeated row')} merged: {_how_merged(inputs, ratings is not None)}")
    if dropped := sum(r.rows for r in inputs.readings if r.what == "events") - len(inputs.events.frame):
        counts.append(f"{count(dropped, 'row')} left out, for a weight of 0, a return or a receipt seen before")
    if half_life := data.schema.half_life:
        counts.append(f"An event's weight halves every {half_life:g} days before the newest one")

    has_features = catalogue.counts > 0
    if tags is not None:
        has_features[events.indices[tags.counts > 0]] = True
        unpaired = (
            f"; {unpaired_tags:,} more, on pairs with no event, describe their items only" if unpaired_tags else ""
        )
        counts.append(f"{count(len(tags.data), 'tag')} on {count(int((tags.counts > 0).sum()), 'pair')}{unpaired}")
    if data.interactions.n_features:
        counts.append(
            f"{count(len(data.items) - event_items, 'item')} with no events, {(~has_features).sum():,} with no features"
        )
    elif inputs.listed and not data.interactions.vectors:
        warnings = [*warnings, "the files of features and tags gave no feature"]
    for name, vectors in data.interactions.vectors.items():
        counts.append(
            f"Vectors {name!r}: {count(int(vectors.any(axis=1).sum()), 'item')}, {vectors.shape[1]:,} numbers each"
        )
    if (attributes := data.interactions.user_features) is not None:
        others = len(inputs.attributes.items) - int((data.users.find(inputs.attributes.items["item"]) >= 0).sum())
        described = f"{count(attributes.width, 'attribute')} of {count(int((attributes.counts > 0).sum()), 'user')}"
        counts.append(described + (f", and {others:,} more with no events" if others else ""))
    elif len(inputs.attributes.items):
        warnings = [*warnings, "the user_features gave no attribute"]

    numbers = (rule.field for rule in data.schema.rules.values() if rule.kind == "number")
    if outcomes := [name for name in numbers if _OUTCOME.search(name)]:
        counts.append(f"Features that look like outcomes, which a new item lacks; consider ignore={','.join(outcomes)}")

    notes = [f"Pairs for each user: {_spread(events.counts)}", *_period(data), *notes, *_fields(data)]
    return Report(counts, inputs.readings, notes, [*warnings, *damaged_ids(data.users, data.items)])


def _how_merged(inputs: Inputs, rated: bool) -> str:
    rows = inputs.events
    if inputs.schema.columns["events"].get("tag"):
        return "a pair's tags are one event"
    if not rated:
        return "their weights add up"
    return "the later rating stands" + (", and weights add up" if "weight" in rows.frame else "")


def _spread(values: np.ndarray) -> str:
    return f"{values.min():,} to {values.max():,}, median {np.median(values):,.0f}"


def _period(data: Reported) -> list[str]:
    timeline = data.interactions.histories.timeline
    if timeline is None or data.schema.newest is None:
        return []
    first, last = np.datetime64(int(timeline.times.min()) // SECOND, "s"), np.datetime64(data.schema.newest, "s")
    strays = int((timeline.times > data.schema.now).sum())
    return [f"Times from {first} to {last} UTC" + f", and {count(strays, 'stray event')} far beyond" * (strays > 0)]


def _fields(data: Reported) -> list[str]:
    """Each field with its commonest features, so that a column that was read wrongly is plain to see."""
    vocabulary = data.item_table.vocabulary
    if not vocabulary.field_names:
        return []
    interactions = data.interactions
    uses = interactions.catalogue.column_counts()
    if interactions.histories.tags is not None:
        uses = uses + interactions.histories.tags.column_counts()
    features = pl.DataFrame({"name": vocabulary.names.text, "field": interactions.fields, "uses": uses})
    commonest = pl.col("name").top_k_by(["uses", "name"], 3, reverse=[False, True])
    fields = features.group_by("field").agg(pl.len(), commonest).sort("field").head(50)
    return [
        f"Field {vocabulary.field_names[field]}: {count(size, 'feature')}, such as {', '.join(map(quoted, names))}"
        for field, size, names in fields.iter_rows()
    ]


def damaged_ids(users: Ids, items: Ids) -> list[str]:
    warnings = []
    for what, ids in (("user", users), ("item", items)):
        if ids.dtype.is_numeric():
            continue
        for pattern, consequence in _DAMAGED_IDS.items():
            found = ids.text.filter(ids.text.str.contains(pattern))
            if len(found):
                warnings.append(
                    f"{count(len(found), f'suspicious {what} id')}, such as {_examples(found)}: {consequence}"
                )
    return warnings


def _examples(ids: pl.Series) -> str:
    return ", ".join(map(quoted, ids.sort().head(3)))
