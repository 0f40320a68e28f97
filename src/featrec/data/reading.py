"""All the sources of one data set, read into checked tables with fixed column names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from featrec.data import headers
from featrec.data.catalogue import ITEMS, Catalogue, combine, read_catalogue
from featrec.data.events import TAGS, EventRows, read_events, read_tags
from featrec.data.lookups import read_lookups
from featrec.data.options import Options
from featrec.data.report import Reading
from featrec.data.roles import Roles, check_columns
from featrec.data.rules import Rule
from featrec.data.schema import Schema
from featrec.data.sources import Source, read_table, same_source, several
from featrec.data.table import Columns, Table
from featrec.errors import InputError
from featrec.progress import Progress


@dataclass(frozen=True)
class Inputs:
    events: EventRows
    catalogue: Catalogue
    tags: pl.DataFrame
    titles: pl.DataFrame
    """item, title: from the catalogue and then from lookups, which may name items that no other file has."""
    listed: list[tuple[str, pl.Series]]
    """The name and the distinct items of each table of features or tags."""
    user_type: pl.DataType
    item_type: pl.DataType
    schema: Schema
    readings: list[Reading]


def read_inputs(
    events: Source,
    features: Source | None,
    tags: Source | None,
    names: Source | Mapping[str, Source] | None,
    columns: Columns | None,
    options: Options,
    progress: Progress,
) -> Inputs:
    stated = check_columns(columns)
    progress("Reading events", 0, 0)
    event_table = read_table(events, "events", stated)
    if event_table.frame.is_empty():
        raise event_table.fault("it has no events")
    same = same_source(tags, events)
    tag_table = None if tags is None else event_table if same else read_table(tags, "tags", stated)
    feature_tables = [
        event_table if same_source(s, events) else read_table(s, "features", stated) for s in several(features)
    ]
    tables = [event_table, *feature_tables, *([] if tag_table is None else [tag_table])]
    _check_mentioned(stated, tables)

    event_roles = Roles(event_table, stated)
    lookups = read_lookups(names, tables)
    item_names = Roles(event_table, stated).pair()[1:]
    titles, value_names = [], dict[str, dict[str, str]]()
    for _, served, pairs in lookups:
        if {"item", *map(headers.plain, item_names)} & set(served):
            titles.append(pairs.rename({"id": "item", "name": "title"}))
        else:
            value_names |= {column: dict(pairs.iter_rows()) for column in served}
    rows = read_events(event_roles, replace(options, names=value_names))
    options = rows.options
    _check_options(event_roles, rows)
    found, readings = {"events": event_roles.found}, [Reading.of("events", event_roles)]

    listed, parts, rules = [], [], dict[str, Rule]()
    for number, table in enumerate(feature_tables):
        progress("Reading features", number, len(feature_tables))
        roles = Roles(table, stated)
        if table is event_table:  # One export with the items' columns joined on.
            taken = event_roles.uses.keys() - {*item_names, *event_roles.found.get("ignore", ())}
            roles.claim("ignore", sorted(taken), "left out: it belongs to the events")
        used = {column: rule for column, rule in rules.items() if rule.kind != "ignore"}
        part, table_rules = read_catalogue(roles, options, used, item_names)
        parts.append(part)
        rules = rules | table_rules | used
        listed.append((table.name, part.items["item"]))
        readings.append(Reading.of("features", roles))
        for role in roles.found:
            found.setdefault("features", {}).setdefault(role, []).extend(roles.found[role])

    all_tags = [TAGS.to_frame() if rows.tags is None else rows.tags]
    if tag_table is not None and not (same and event_roles.found.get("aspects")):
        roles = Roles(
            tag_table, {role: stated.get(role, event_roles.found[role]) for role in ("user", "item")} | stated
        )
        given = read_tags(roles, options)
        all_tags = [given] if same else [*all_tags, given]
        found["tags"] = roles.found
        listed.append((tag_table.name, given["item"].unique()))
        readings.append(Reading.of("tags", roles))

    catalogue = combine(parts)
    user_type, item_type = (_id_type(event_table, event_roles.found[role][0]) for role in ("user", "item"))
    return Inputs(
        events=rows,
        catalogue=catalogue,
        tags=pl.concat(all_tags),
        titles=pl.concat([ITEMS.to_frame(), catalogue.items, *titles]).drop_nulls().unique("item", keep="first"),
        listed=listed,
        user_type=user_type,
        item_type=item_type,
        schema=Schema(options=options, columns=found, rules=rules),
        readings=readings + [Reading.of("names", roles) for roles, _, _ in lookups],
    )


def _check_mentioned(stated: Mapping[str, list[str]], tables: list[Table]) -> None:
    present = {headers.plain(column) for table in tables for column in table.frame.columns}
    for role, names in stated.items():
        for name in names:
            if headers.plain(name) not in present:
                listing = f"{tables[0].name} has {Roles(tables[0]).listing()}"
                raise InputError(f"no table has the column {name!r} that was named as {role}; {listing}")


def _check_options(roles: Roles, rows: EventRows) -> None:
    if rows.options.half_life is not None and "time" not in rows.frame:
        raise roles.unclear("half_life needs the events' times, and no column plainly has them", "timestamp")
    if rows.options.event_weights is not None and not roles.found.get("event"):
        raise roles.unclear("event_weights needs the events' types, and no column plainly has them", "event")
    if rows.frame.is_empty():
        raise roles.table.fault("every event has the weight 0")


def _id_type(table: Table, column: str) -> pl.DataType:
    dtype = table.dtypes.get(column, pl.String())
    if dtype in (pl.Categorical, pl.Enum):
        return pl.Categorical()
    return dtype if dtype.is_integer() or dtype.is_float() else pl.String()
