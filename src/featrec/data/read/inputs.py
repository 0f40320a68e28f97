"""All the sources of one data set, read into checked tables with fixed column names."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from featrec.core.progress import Progress
from featrec.data import posted, receipts
from featrec.data.encoders import KINDS, Rule
from featrec.data.infer import item_columns, keys
from featrec.data.infer.roles import Roles, check_columns
from featrec.data.io.names import plain
from featrec.data.io.table import Columns, Table
from featrec.data.options import ReadOptions
from featrec.data.read.attributes import read_attributes, user_roles
from featrec.data.read.catalogue import ItemRows, concatenated, read_catalogue
from featrec.data.read.events import TAGS, EventRows, read_events, read_tags, stack
from featrec.data.read.lookups import read_lookups
from featrec.data.report import Reading
from featrec.data.schema import Schema
from featrec.data.sources import Source, read_table, same_source, several
from featrec.errors import InputError


@dataclass(frozen=True)
class Inputs:
    events: EventRows
    catalogue: ItemRows
    attributes: ItemRows
    """Of users, whose ids are in the column `item`."""
    tags: pl.DataFrame
    titles: pl.DataFrame
    """item, title: from the catalogue and then from lookups, which may name items that no other file has."""
    listed: list[tuple[str, pl.Series]]
    """The name and the distinct items of each table of features or tags. Posted items, which may all be new, have
    no name."""
    user_type: pl.DataType
    item_type: pl.DataType
    schema: Schema
    readings: list[Reading]
    meta: dict[str, Any]
    """What a model notes of the service's exports among the sources."""


def read_inputs(
    events: Source,
    features: Source | None,
    tags: Source | None,
    names: Source | Mapping[str, Source] | None,
    columns: Columns | None,
    options: ReadOptions,
    progress: Progress,
    user_features: Source | None = None,
) -> Inputs:
    stated = check_columns(columns)
    progress("Reading", 0, 0)
    event_sources = several(events)
    event_tables = [read_table(source, "events", stated) for source in event_sources]
    if not any(len(table.frame) for table in event_tables):
        raise event_tables[0].fault("it has no events") if event_tables else InputError("no events were given")

    def table_of(source: Source, what: str) -> Table:
        """One export may serve twice, as when the events have a column of tags."""
        twins = (table for given, table in zip(event_sources, event_tables, strict=True) if same_source(source, given))
        return next(twins, None) or read_table(source, what, stated)

    feature_tables, posts = _apart([table_of(source, "features") for source in several(features)], "item")
    user_tables, user_posts = _apart([table_of(source, "user_features") for source in several(user_features)], "user")
    tag_tables = [table_of(source, "tags") for source in several(tags)]
    tables = [*event_tables, *feature_tables, *tag_tables, *user_tables]
    # An attribute's name is a cell, so a kind may be stated for what is no column.
    of_fields = {
        role: stated[role] for role in ("ignore", *KINDS) if role in stated and (feature_tables or user_tables)
    }
    _check_mentioned({role: names for role, names in stated.items() if role not in of_fields}, tables)
    shared = keys.shared_key(Roles(event_tables[0], stated), [t for t in feature_tables if t is not event_tables[0]])
    reader = _Reader(stated | shared, options)
    lookups = read_lookups(names, tables, keys.likely_item(Roles(event_tables[0], reader.stated)) or "item")
    reader.options = replace(options, names=lookups.names)

    rows = reader.events(event_tables, tag_tables)
    progress("Reading features", 0, 0)
    catalogue = concatenated([reader.features(table, rows.frame["item"]) for table in feature_tables])
    attributes = concatenated([reader.attributes(table) for table in user_tables])
    _check_mentioned(of_fields, tables, reader.rules | reader.user_rules)
    meta, rules = receipts.noted(rows.frame), Schema(rules=reader.rules, user_rules=reader.user_rules)
    if posts:
        catalogue, overridden = posted.laid_over(catalogue, posts, rules.rebinned)
        reader.listed.append(("", pl.Series("item", list(overridden), pl.String)))
        meta[posted.OVERRIDDEN] = {"item": overridden}
    if user_posts:
        attributes, overridden = posted.laid_over(attributes, user_posts, partial(rules.rebinned, kind="user"))
        meta[posted.OVERRIDDEN] = meta.get(posted.OVERRIDDEN, {}) | {"user": overridden}
    given_tags = [reader.tags(table) for table in tag_tables]
    return Inputs(
        events=rows,
        catalogue=catalogue,
        attributes=attributes,
        tags=pl.concat([rows.tags, *given_tags]),
        titles=pl.concat([catalogue.items, *lookups.titles]).drop_nulls().unique("item", keep="first"),
        listed=reader.listed,
        user_type=_id_type(event_tables[0], reader.first("user")),
        item_type=_id_type(event_tables[0], reader.first("item")),
        schema=replace(rules, options=reader.options, columns=reader.columns),
        readings=reader.readings + lookups.readings,
        meta=meta,
    )


def _apart(tables: list[Table], kind: posted.Described) -> tuple[list[Table], list[posted.Post]]:
    """The caller's own tables, and what the service's exports among them hold."""
    exports = (table for table in tables if posted.COLUMN in table.frame)
    own = [table for table in tables if posted.COLUMN not in table.frame]
    return own, [post for table in exports for post in posted.read(table, kind)]


class _Reader:
    """Reads one table after another. What it learns from each holds for the next, and ends up in the schema."""

    def __init__(self, stated: dict[str, list[str]], options: ReadOptions) -> None:
        self.stated, self.options = stated, options
        self.columns: dict[str, dict[str, list[str]]] = {}
        self.rules: dict[str, Rule] = {}
        self.user_rules: dict[str, Rule] = {}
        self.readings: list[Reading] = []
        self.listed: list[tuple[str, pl.Series]] = []
        self._event_roles: list[Roles] = []

    def first(self, role: str) -> list[str]:
        """The columns that have the role in the first table of events."""
        return self._event_roles[0].found[role]

    def events(self, tables: list[Table], tag_tables: list[Table]) -> EventRows:
        parts: list[EventRows] = []
        for table in tables:
            # A later file may hold a single row, from which nothing could be told.
            roles = Roles(table, self.columns.get("events", {}) | self.stated, fitting=True)
            rows = read_events(roles, self.options)
            if "tag" in roles.found and any(table is other for other in tag_tables):
                rows = replace(rows, tags=rows.tags.clear())  # Read as tags, they keep their own ratings.
            self.options = rows.options
            self._event_roles.append(roles)
            if parts and receipts.COLUMN in table.frame:  # One posted weight must not make all ratings add up.
                for role in ["weight"] if self.options.event_weights else ["weight", "event"]:
                    roles.found.pop(role, None)
            self._record("events", roles)
            parts.append(rows)
        undated = [roles for roles, rows in zip(self._event_roles, parts, strict=True) if rows.undated]
        if undated and (self.options.half_life or any("time" in rows.frame for rows in parts)):
            need = "half_life needs" if self.options.half_life else "the other events have"
            raise undated[0].unclear(f"{need} times, and no column plainly has them", "timestamp")
        if self.options.event_weights and not self.columns["events"].get("event"):
            problem = "event_weights needs the events' types, and no column plainly has them"
            raise self._event_roles[0].unclear(problem, "event")
        return stack(parts)

    def features(self, table: Table, event_items: pl.Series) -> ItemRows:
        key = keys.matching_key(Roles(table, self.stated), self.first("item"), event_items)
        roles = Roles(table, self.stated | key, fitting=True)
        if as_events := self._as_events(table):
            _leave_to_events(roles, as_events, "item")
            roles.claim("ignore", item_columns.about_users(as_events, roles.free()), "left out: it describes the users")
        known = {column: rule for column, rule in self.rules.items() if rule.kind != "ignore"}
        catalogue, rules = read_catalogue(roles, self.options, known, self.first("item"))
        self.rules |= rules | known
        self.listed.append((f"{table.name} (column {roles.found['item'][0]!r})", catalogue.items["item"]))
        self._record("features", roles)
        return catalogue

    def attributes(self, table: Table) -> ItemRows:
        roles = user_roles(table, self.stated, self.first("user"), fitting=True)
        if as_events := self._as_events(table):
            _leave_to_events(roles, as_events, "user")
        known = {column: rule for column, rule in self.user_rules.items() if rule.kind != "ignore"}
        rows, rules = read_attributes(roles, self.options, known)
        self.user_rules |= rules | known
        self._record("user_features", roles)
        return rows

    def tags(self, table: Table) -> pl.DataFrame:
        as_events = self._as_events(table)
        if as_events and as_events.found["aspects"] and "tag" not in as_events.found:
            return TAGS.to_frame()  # Its aspects came with the events.
        roles = Roles(table, {role: self.first(role) for role in ("user", "item")} | self.stated, fitting=True)
        tags = read_tags(roles, self.options)
        self.listed.append((table.name, tags["item"].unique()))
        self._record("tags", roles)
        return tags

    def _as_events(self, table: Table) -> Roles | None:
        return next((roles for roles in self._event_roles if roles.source is table), None)

    def _record(self, what: str, roles: Roles) -> None:
        self.readings.append(Reading.of(what, roles))
        known = self.columns.setdefault(what, {})
        for role, columns in roles.found.items():
            known[role] = list(dict.fromkeys([*known.get(role, ()), *columns]))


def _leave_to_events(roles: Roles, as_events: Roles, key: str) -> None:
    """For one export with the items' or the users' columns joined on. `key` is "item" or "user"."""
    taken = as_events.uses.keys() - {*as_events.found[key], *as_events.found.get("ignore", ())}
    roles.claim("ignore", sorted(taken), "left out: it belongs to the events")


def _check_mentioned(stated: Mapping[str, list[str]], tables: list[Table], fields: Collection[str] = ()) -> None:
    for role, name in ((role, name) for role, names in stated.items() for name in names):
        if plain(name) not in fields and not any(Roles(table).matching(name, role) for table in tables):
            listing = f"{tables[0].name} has {Roles(tables[0]).listing()}"
            raise InputError(f"no table has the column {name!r} that was named as {role}; {listing}")


def _id_type(table: Table, columns: list[str]) -> pl.DataType:
    dtype = table.dtypes.get(columns[0], pl.String()) if columns else pl.String()
    if dtype in (pl.Categorical, pl.Enum):
        return pl.Categorical()
    return dtype if dtype.is_integer() or dtype.is_float() else pl.String()
