"""Tables of users' attributes. They are read as catalogues are, with the user's column in the place of the item's."""

import re
from collections.abc import Mapping, Sequence

from featrec.data.encoders import KINDS, Rule
from featrec.data.infer import headers
from featrec.data.infer.roles import Roles
from featrec.data.io.names import plain
from featrec.data.io.table import Table
from featrec.data.options import ReadOptions
from featrec.data.read.catalogue import ItemRows, read_catalogue

_ROLES = ("feature", "weight", "attribute", "value", "ignore", "filter", *KINDS)


def user_roles(table: Table, columns: Mapping[str, list[str]], known_as: Sequence[str], fitting: bool) -> Roles:
    """The user's column is the one stated, or is called as in the events, or has a usual name."""
    called = {plain(name) for name in known_as if not name.isdigit()}
    stated = {role: names for role, names in columns.items() if role == "user" and names}
    key = Roles(table, stated).need("user", [called, *headers.USUAL["user"], {"id"}], default="1")
    return Roles(table, {role: columns[role] for role in _ROLES if role in columns} | {"item": [key]}, fitting)


def read_attributes(
    roles: Roles, options: ReadOptions, known: Mapping[str, Rule], after_fit: bool = False
) -> tuple[ItemRows, dict[str, Rule]]:
    """As `read_catalogue`. Nothing is learned from a user's name or vector, so neither is kept."""
    rows, rules = read_catalogue(roles, options, known, [], after_fit)
    roles.uses.update({column: re.sub(r"\bitem", "user", use) for column, use in roles.uses.items()})
    roles.found["user"] = roles.found.pop("item")
    names = roles.found.pop("title", [])
    roles.uses.update({column: "left out: the user's name" for column in names if plain(column) not in rules})
    vectors = {name for name, rule in rules.items() if rule.kind == "vector"}
    roles.uses.update(
        {column: "left out: only items have vectors" for column in roles.uses if plain(column) in vectors}
    )
    dropped = {rules[name].field for name in vectors}
    return rows._replace(values={name: cells for name, cells in rows.values.items() if name not in dropped}), rules
