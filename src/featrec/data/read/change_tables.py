"""What a table, or a list of records, changes about the items or users that it names."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featrec.data.encoders import Rule, is_blank, measures
from featrec.data.entities.table import Change, Entities, no_change
from featrec.data.ids import id_text
from featrec.data.infer.roles import Roles
from featrec.data.io.files import read_bytes
from featrec.data.io.names import plain
from featrec.data.io.table import Table, quoted
from featrec.data.read.attributes import read_attributes, user_roles
from featrec.data.read.catalogue import ItemRows, read_catalogue
from featrec.data.schema import Schema
from featrec.data.sources import Source, read_table, several


def read_changes(sources: Source, schema: Schema, known: Entities) -> list[Change]:
    """One change for each id that the sources name. What several rows give it adds up, as at the fit."""
    return _renumbered(sources, schema, known) or _read(sources, schema, known)


def _renumbered(records: Source, schema: Schema, known: Entities) -> list[Change] | None:
    """Records that only give known ids new numbers, such as prices and stocks, need no table to be understood."""
    kind, changes = known.ids.name, {}
    for record in records if isinstance(records, list) else [None]:
        if not isinstance(record, Mapping) or known.ids.find_one(record.get(kind, "")) < 0:
            return None
        change = no_change(id_text(record[kind]))
        for name, cell in record.items():
            if name != kind:
                rule = schema.rules_for(kind).get(plain(str(name)))
                if rule is None or rule.kind != "number" or type(cell) not in (int, float) or not abs(cell) < 1e30:
                    return None
                change["values"][rule.field] = float(cell)
        changes[change["id"]] = schema.rebinned(change | {"fields": list(change["values"])}, kind)
    return list(changes.values()) if len(changes) == len(records) else None


def _read(sources: Source, schema: Schema, known: Entities) -> list[Change]:
    kind, fitted = known.ids.name, schema.rules_for(known.ids.name)
    changes: dict[str, Change] = {}
    rules = {plain(name): _later_rule(name, known) for name in known.values if plain(name) not in fitted} | fitted
    called = [name for roles in schema.columns.values() for name in roles.get(kind, ())]
    for table in (table for source in several(sources) for table in _tables(source, schema, kind)):
        if kind == "user":
            roles = user_roles(table, schema.columns.get("user_features", {}), called, fitting=False)
            rows, given = read_attributes(roles, schema.options, rules, after_fit=True)
        else:
            roles = schema.roles(_titled_as_fitted(table, schema), "features")
            rows, given = read_catalogue(roles, schema.options, rules, called, after_fit=True)
        _check_numbers(roles.table, given, known)
        if late := [rule.field for name, rule in given.items() if rule.kind == "vector" and name not in fitted]:
            raise table.fault(f"the fit had no vectors called {late[0]!r}; leave the column out, or fit again with it")
        # Numbers that the fit never saw serve filters alone: bins cut from a few rows would mean nothing.
        unbinned = {rule.field for name, rule in given.items() if rule.labels and name not in fitted}
        _gather(changes, rows, roles, given, unbinned, known)
    return list(changes.values())


def _later_rule(name: str, known: Entities) -> Rule:
    """A column that came after the fit keeps the kind that it first had."""
    column = known.values[name]
    if column.labels is not None:
        return Rule("category", name, learned=bool(known.vocabulary.fields_called(name)))
    if all(layer.derived(_is_binary) for layer in column.cells.layers):
        return Rule("flag", name)
    return Rule("number", name, labels=["any"])


def _is_binary(cells: NDArray[np.float64]) -> bool:
    return bool(((cells == 0) | (cells == 1) | np.isnan(cells)).all())


def _tables(source: Source, schema: Schema, kind: str) -> Iterator[Table]:
    """Records give only the keys that each has, and are read in groups of the same keys and types."""
    what = "user_features" if kind == "user" else "features"
    columns = schema.columns.get(what)
    whole = None if isinstance(source, list) else read_table(source, what, columns)
    if whole is not None:
        if not (whole.form in ("JSON", "JSON Lines") and any(column.has_nulls() for column in whole.frame)):
            yield whole
            return
        text = read_bytes(whole.file.path).decode(whole.file.encoding or "utf-8-sig")
        lines = (json.loads(line) for line in text.split("\n") if line.strip())
        source = list(lines) if whole.form == "JSON Lines" else json.loads(text)
    if not all(isinstance(record, Mapping) for record in source):
        yield read_table(source, what, columns)
        return
    groups: dict[frozenset[Any], list[int]] = {}
    for at, record in enumerate(source):
        groups.setdefault(frozenset((key, type(cell)) for key, cell in record.items()), []).append(at)
    renamed = {} if "features" in schema.rules_for(kind) else {"features": "feature"}
    for rows in groups.values():
        records = [{renamed.get(key, key): cell for key, cell in source[at].items()} for at in rows]
        table = read_table(records, what, columns)
        table = replace(table, kept=pl.Series(rows) if table.kept is None else pl.Series(rows).gather(table.kept))
        yield table if whole is None else replace(table, name=whole.name, file=whole.file)


def _titled_as_fitted(table: Table, schema: Schema) -> Table:
    """The plain column `title` gets the name that the fit's had, since the rule for its decade goes by that."""
    fitted, columns = schema.columns.get("features", {}).get("title"), table.frame.columns
    if not fitted or "title" not in columns or "title" in schema.rules or plain(fitted[0]) in map(plain, columns):
        return table
    return replace(table, frame=table.frame.rename({"title": fitted[0]}))


def _check_numbers(table: Table, rules: Mapping[str, Rule], known: Entities) -> None:
    """Among numbers or dates, a word is taken only if the fit met it there, as it may "ongoing" among episodes."""
    for column in table.frame.columns:
        rule = rules.get(plain(column))
        if rule is None or rule.kind not in ("number", "year"):
            continue
        cells = table.frame[column]
        odd = measures(rule, table, column).is_null() & ~is_blank(cells)
        for row in odd.arg_true():
            cell = str(cells.slice(row, 1).to_list()[0])
            if cell != "NA" and known.vocabulary.names.find_one(f"{rule.field}={cell}") < 0:
                mark = table.file.decimal or rule.decimal
                wanted = "a date" if rule.kind == "year" else f"a number with {mark!r} for its decimal mark"
                raise table.error(row, column, f"{quoted(cell)} is not {wanted}; correct it, or leave it blank")


def _gather(
    changes: dict[str, Change],
    catalogue: ItemRows,
    roles: Roles,
    rules: Mapping[str, Rule],
    unbinned: set[str],
    known: Entities,
) -> None:
    """Add what one table gives to the changes."""
    is_long, has_titles = bool(roles.found.get("feature")), bool(roles.found.get("title"))
    fields = [rule.field for rule in rules.values() if rule.kind not in ("ignore", "decade", "vector")]
    decades = [rule.field for rule in rules.values() if rule.kind == "decade"]
    for item, title in catalogue.items.iter_rows():
        change = changes.setdefault(item, no_change(item))
        if has_titles and change.get("title") is None and (title is not None or not is_long):
            change["title"] = title
        _replace_fields(change, None if is_long else fields + decades * (title is None))
    for item, name, weight in catalogue.features.iter_rows():
        change, field = changes[item], name.partition("=")[0]
        if field in decades:  # A title without a year says nothing of the decade.
            _replace_fields(change, [field])
        for full in () if field in unbinned else known.vocabulary.spell_out(name):
            change["features"][full] = max(weight, change["features"].get(full, 0))
    for name, cells in catalogue.values.items():
        for item, value in cells.iter_rows():
            change = changes[item]
            given = change.setdefault("vectors", {}) if cells["value"].dtype == pl.Array else change["values"]
            if given.get(name) is None or value is not None:
                given[name] = value


def _replace_fields(change: Change, fields: list[str] | None) -> None:
    before = change["fields"]
    change["fields"] = None if before is None or fields is None else list(dict.fromkeys(before + fields))
