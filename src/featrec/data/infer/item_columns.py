"""What the columns of a catalogue are: the title, a long table's features, attributes with their values, or fields."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from itertools import pairwise

import polars as pl

from featrec.data.encoders import ENCODERS, KINDS, Rule, SourceColumn
from featrec.data.ids import id_texts
from featrec.data.infer import headers
from featrec.data.infer.roles import Roles
from featrec.data.infer.times import read_times
from featrec.data.io import limits
from featrec.data.io.names import is_index, literal, name_words, plain, stem
from featrec.data.io.numbers import survey_numbers
from featrec.data.options import ReadOptions

_ATTRIBUTE = ("attribute", "property", "attr", "field", "feature", "spec", "option", "parameter", "characteristic")
_NOT_THE_TITLE = {"original", "sub", "job", "seo", "meta", "series", "category", "collection", "variant", "option"}
_WEIGHTS = [*headers.USUAL["weight"][:2], {"value", "score", "relevance"}]


def find_title(roles: Roles, item_names: Sequence[str], fields: Set[str]) -> str | None:
    """`artist_name` is the title where the items are artists, but a feature where they are tracks."""
    frame = roles.table.frame
    stems = {"item", *map(stem, [*item_names, *roles.found["item"]])}
    own = {noun + ending for noun in stems for ending in ("title", "name")}
    if roles.stated("title") is None:  # A title may be read as text as well.
        as_text = [column for column in roles.stated("text") or () if plain(column) in {"title", "name", *own}]
        if as_text:
            return roles.take("title", as_text)
    free, default = [column for column in roles.free() if frame[column].dtype == pl.String], None
    if not roles.table.header and len(roles.free()) > 1:  # As in MovieLens: id, title, genres.
        second = frame[roles.free()[0]]
        if second.dtype == pl.String and second.n_unique() > 0.9 * len(second) and second.str.contains(" ").any():
            default = second.name
    if title := roles.find("title", [names - fields for names in ({"title"}, own, {"name"})], default):
        return title
    titles = [c for c in free if plain(c).endswith("title") and not _NOT_THE_TITLE & {*name_words(c), plain(c)[:-5]}]
    titles += [c for c in free if re.fullmatch("(prod|product|display|full|movie|film|book|game)name", plain(c))]
    varied = (c for c in titles if plain(c) not in fields and frame[c].n_unique() > 0.25 * frame[c].count())
    return roles.take("title", varied)


def find_features(
    roles: Roles, items: pl.Series, known: Mapping[str, Rule]
) -> tuple[str | None, str | None, list[str]]:
    """The columns of features and of their weights, if the table is long, and the columns that are fields."""
    table, free = roles.table, [column for column in roles.free() if not is_index(column)]
    repeats = items.n_unique() < len(items)
    if not table.header:
        weighted = len(free) == 2 and survey_numbers(table, free[1]).count() == table.frame[free[1]].count()
        feature = roles.find("feature", default="2" if len(free) == 1 or weighted else None)
    else:
        # Beside other columns, and with one row for each item, `tag` is one field among the rest.
        tags = {"tag", "tagid", "tagname"} if "tag" not in known and (len(free) == 1 or repeats) else set()
        prose = {plain(c) for c in roles.named("feature") if len(free) > 1 and _is_prose(SourceColumn(table, c), known)}
        feature = roles.find("feature", [headers.USUAL["feature"][0] - prose, tags])
    # With a row for each item and several more columns, those are fields, and a `weight` is the item's own.
    is_long = feature is not None and (repeats or len(free) <= 2 or roles.stated("feature") is not None)
    weight = roles.find("weight", _WEIGHTS if is_long else [set()], default="3") if feature else None
    stated = [column for kind in (*KINDS, "filter") for column in roles.stated(kind) or ()]
    for column in roles.rest() if is_long and (repeats or not roles.fitting) else ():
        if column not in stated and plain(column) not in known and not _is_per_item(items, table.frame[column]):
            roles.uses[column] = f"left out: a table with the column {feature!r} is long, unless columns has feature="
    return feature, weight, list(dict.fromkeys([*roles.rest(), *stated]))


def _is_prose(column: SourceColumn, known: Mapping[str, Rule]) -> bool:
    if rule := known.get(plain(column.name)):
        return rule.kind == "text" and column.is_list
    return ENCODERS["text"].suits(column)


def _is_per_item(items: pl.Series, cells: pl.Series) -> bool:
    """Whether rows of one item agree, where there are enough to tell, as in a long table joined to a wide one."""
    distinct = items.n_unique()
    agree = pl.DataFrame({"item": items, "cells": cells}).n_unique() == distinct
    return agree and len(items) >= distinct + 10 and cells.n_unique() > 1


def about_users(events: Roles, columns: Sequence[str]) -> list[str]:
    """Those of a joined export's columns that follow the user and not the item, as a customer's country does."""
    if not events.found["user"]:
        return []
    frame = events.table.frame.head(100_000)
    user, item = events.found["user"][0], events.found["item"][0]

    def values_each(owner: str, column: str) -> float:
        return frame.n_unique([owner, column]) / frame[owner].n_unique()

    columns = [column for column in columns if column != item and len(frame) >= 2 * frame[user].n_unique() >= 10]
    return [column for column in columns if values_each(user, column) < 1.05 and values_each(item, column) > 1.2]


def spread_attributes(roles: Roles, item: str, options: ReadOptions, fitting: bool) -> list[SourceColumn]:
    """A column for each attribute, where one column names attributes and another gives their values.

    Each is in a table of its own, with the item's column and the rows that have the attribute.
    """
    columns = []
    for attribute, value in _attribute_pairs(roles, item, fitting):
        roles.claim("attribute", [attribute], f"attribute names for {value}")
        roles.claim("value", [value], "attribute values")
        table = roles.table
        tall = len(roles.rest()) <= 3 and not any(table.frame[c].has_nulls() for c in roles.rest())
        if (
            tall
            and table.frame[attribute].dtype != pl.List
            and (times := read_times(roles, options.day_first, None)[0]) is not None
        ):
            rows = pl.DataFrame({"item": table.frame[item], "attribute": table.frame[attribute], "time": times})
            latest = rows.select(pl.col("time") == pl.max("time").over("item", "attribute")).to_series()
            table = table.keep(latest)
            roles.table = roles.table.noting("an attribute's latest value stands")
        table = replace(table, frame=table.frame[[item, attribute, value]])
        if table.frame[attribute].dtype == pl.List:
            table = table.exploded([table.frame[attribute], table.frame[value]])
        names = options.named(table, attribute).to_frame("name").with_row_index("row").drop_nulls()
        limits.check_width(names["name"].n_unique(), f"{table.name}, with a column for each {attribute!r},")
        for (name,), rows in sorted(names.partition_by("name", as_dict=True).items()):
            part = table.take(rows["row"])
            name = literal(f"{attribute} {name}" if name.isdigit() or name == item else name)
            columns.append(SourceColumn(replace(part, frame=part.frame[[item, value]].rename({value: name})), name))
    if fitting and not columns:
        _note_possible_attributes(roles, item)
    return columns


def _note_possible_attributes(roles: Roles, item: str) -> None:
    """Under unknown names, attributes and their values look just like categories and their subcategories."""
    frame, free = roles.table.frame.head(10_000), roles.free()
    if not 2 <= len(free) <= 3 or roles.named("feature") or len(frame) < 1.5 * frame[item].n_unique():
        return
    for attribute, value in pairwise(free):
        once = frame[attribute].dtype == pl.String and frame.n_unique([item, attribute]) > 0.8 * len(frame)
        if once and frame[attribute].n_unique() < frame[value].n_unique():
            advice = f"if {attribute!r} says what {value!r} is, set columns to attribute={attribute} value={value}"
            roles.table = roles.table.noting(f"items have several rows: {advice}")


def _attribute_pairs(roles: Roles, item: str, fitting: bool) -> list[tuple[str, str]]:
    """`property` and `value`, or `Option1 Name` and `Option1 Value`."""
    frame, attributes, values = roles.table.frame, roles.stated("attribute"), roles.stated("value")
    if attributes is not None or values is not None:
        if attributes and values and len(attributes) == len(values):
            return [pair for pair in zip(attributes, values, strict=True) if _in_step(*(frame[c] for c in pair))]
        if (attributes and values) or (fitting and (attributes or values)):
            raise roles.table.fault("the option columns needs as many columns under attribute as under value")
        return []
    free, pairs = {plain(column): column for column in roles.free()}, []
    for name, value in free.items():
        if (match := re.fullmatch("(.*?)val(ues?)?", name)) is None:
            continue
        prefix = match[1]
        choices = [prefix + end for end in (*_ATTRIBUTE, *(f"{a}name" for a in _ATTRIBUTE), "key", "name")]
        nouns = (prefix,) if prefix in _ATTRIBUTE else () if prefix else _ATTRIBUTE
        choices += [noun + end for noun in nouns for end in ("", "id", "code", "key", "label", "type")]
        attribute = next((free[choice] for choice in choices if choice in free), None)
        if attribute and _in_step(frame[attribute], frame[value]) and _names_attributes(roles, attribute, value, item):
            pairs.append((attribute, value))
    return pairs


def _in_step(names: pl.Series, values: pl.Series) -> bool:
    if names.dtype != pl.List:
        return not names.dtype.is_nested()
    return values.dtype == pl.List and names.list.len().equals(values.list.len())


def _names_attributes(roles: Roles, attribute: str, value: str, item: str) -> bool:
    """Not where `value` is a long table's weight, or the worth of an item that has a `name`."""
    frame = roles.table.frame
    if plain(attribute).startswith("feature"):
        return survey_numbers(roles.table, value).count() < frame[value].count()
    if plain(attribute) in ("name", "key"):
        return id_texts(frame[item]).n_unique() < len(frame) and frame[attribute].n_unique() < len(frame)
    return frame[attribute].count() > 0 and plain(attribute).removesuffix("name") not in ("item", "product", stem(item))
