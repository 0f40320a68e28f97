"""A fit's catalogue and attributes, as its tables of items and of users."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from featrec.core.progress import Progress, silent
from featrec.core.sparse import Floats, Ints, Offsets, floats
from featrec.data.encoders import Rule
from featrec.data.encoders.text import digest, text_fields
from featrec.data.entities import embedding
from featrec.data.entities.blocks import Column, FeatureBlock, strongest
from featrec.data.entities.table import Entities
from featrec.data.entities.vocabulary import Vocabulary
from featrec.data.ids import Ids, column_of_texts
from featrec.data.io.table import quoted
from featrec.data.numbering import distinct
from featrec.data.read.catalogue import ItemRows
from featrec.data.read.inputs import Inputs
from featrec.errors import InputError


def describe_items(
    items: Ids, inputs: Inputs, tags: pl.Series, uses: Offsets | None = None, progress: Progress = silent
) -> tuple[Entities, Ints]:
    """The table of items, and the feature of each of the `tags`, each of which stands for `uses` rows, or for one."""
    model, rules = inputs.schema.options.embed, inputs.schema.rules
    table, tag_features = _describe(items, inputs.catalogue, rules, tags, uses, keep_texts=model is not None)
    if len(inputs.titles):
        titles = items.text.replace_strict(inputs.titles["item"], inputs.titles["title"], default=None)
        table = replace(table, titles=column_of_texts(titles.alias("title")) if titles.count() else None)
    if model is not None:
        texts = list(map(embedding.joined, table.texts(np.arange(len(items)), text_fields(rules))))
        if not any(texts):
            advice = "name their columns with the option columns, as title=COLUMN or text=COLUMN"
            raise InputError(f"embed needs titles or texts, and the features have neither; {advice}", "embed")
        block = FeatureBlock.of(embedding.embed(model, texts, progress))
        table = replace(table, vectors=table.vectors | {embedding.block_name(model): block})
    return table, tag_features


def describe_users(users: Ids, inputs: Inputs) -> Entities:
    """These users, who have events, and after them those who have attributes alone."""
    listed = inputs.attributes.items["item"]
    if listed.is_empty():
        return Entities.bare(users)
    strangers = listed.filter(users.find(listed) < 0)
    if len(strangers) == len(listed):
        examples = f"the events have ids such as {quoted(users.text[0])}, and they have {quoted(listed[0])}"
        advice = "if the ids are in another column, name it with the option columns, as user=COLUMN"
        raise InputError(f"the events and the user_features share no user: {examples}; {advice}", "user_features")
    everyone = users.admit(distinct(strangers))[0].subset()
    return _describe(everyone, inputs.attributes, inputs.schema.user_rules, listed.clear(), None, keep_texts=False)[0]


def _describe(
    ids: Ids, rows: ItemRows, rules: Mapping[str, Rule], tags: pl.Series, uses: Offsets | None, keep_texts: bool
) -> tuple[Entities, Ints]:
    listed = rows.features
    bins = {f"{rule.field}={label}": n for rule in rules.values() for n, label in enumerate(rule.labels)}
    vocabulary, codes = Vocabulary.build(listed["feature"], tags, bins, uses)
    entries = ids.find(listed["item"]), codes[: len(listed)], floats(listed["weight"].to_numpy())
    features = FeatureBlock.of(strongest(*entries, (len(ids), len(vocabulary))), vocabulary)
    values: dict[str, Column] = {}
    vectors: dict[str, FeatureBlock[Floats]] = {}
    for name, cells in rows.values.items():
        cells = cells.drop_nulls().unique("item", keep="last", maintain_order=True)
        owners, given = ids.find(cells["item"]), cells["value"]
        if isinstance(given.dtype, pl.Array):
            matrix = np.zeros((len(ids), given.dtype.size), np.float32)
            matrix[owners] = given.to_numpy()
            vectors[name] = FeatureBlock.of(matrix)
            continue
        if name in text_fields(rules) and not keep_texts:
            given = pl.Series(map(digest, given.to_list()), dtype=pl.Float64)
        values[name] = Column.of(owners, given, len(ids))
    return Entities(ids, features, vectors=vectors, values=values), codes[len(listed) :]
