"""Which column plays which part: as the caller said, or else by its name."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from featrec.data.encoders import KINDS
from featrec.data.infer import headers
from featrec.data.io.names import plain, stem
from featrec.data.io.table import Columns, Table
from featrec.errors import FeatrecWarning, InputError

_OF_EVENTS = ("user", "item", "rating", "weight", "event", "timestamp", "position", "basket", "tag", "aspects")
ROLES = (*_OF_EVENTS, "feature", "title", "attribute", "value", "parent", "ignore", "filter", *KINDS)
_NOT_ITEMS = {"id", "paid", "valid"}.union(
    (noun + "id" for noun in ("event", "review", "rating", "row", "tag", "lineitems")),
    *headers.USUAL["basket"],
    *headers.USUAL["visitor"],
)


def check_columns(columns: Columns | None) -> dict[str, list[str]]:
    """Each role with a list of names."""
    for role in columns or {}:
        if role not in ROLES:
            raise InputError(f"the option columns maps a role to a column, and {role!r} is none of {', '.join(ROLES)}")
    return {
        role: [str(names)] if isinstance(names, str | int) else [str(name) for name in names or ()]
        for role, names in (columns or {}).items()
    }


class Roles:
    """Hands out a table's columns, each to one role, and remembers what became of them.

    Only when `fitting` is there enough of a table to guess from its values: an update may be a single row.
    """

    def __init__(self, table: Table, columns: Columns | None = None, fitting: bool = False) -> None:
        self.source, self.fitting = table, fitting
        self.table = table
        """The source without the rows that have been left out."""
        self.uses: dict[str, str] = {}
        """For the report: how each column was read."""
        self.hints: dict[str, str] = {}
        """For the report: what a column might be, if it is left out."""
        self.found: dict[str, list[str]] = {}
        """Each role's columns, as the option `columns` would give them for the next file of this kind."""
        self._plain = {column: plain(column) for column in table.frame.columns}
        self._inner = headers.inner_names(table.frame.columns)
        self._problems: list[InputError] = []
        own = check_columns(table.file.columns)
        for role, name in ((role, name) for role, names in own.items() for name in names):
            if not self.matching(name, role):
                raise InputError(f"{table.name} has no column {name!r}; it has {self.listing()}")
        self.asked = check_columns(columns) | own
        """What the caller said, of this table or of others."""
        matches = {role: [c for name in names for c in self.matching(name, role)] for role, names in self.asked.items()}
        self._stated = {role: list(dict.fromkeys(cs)) for role, cs in matches.items() if cs or not self.asked[role]}
        self.found.update({role: [] for role, names in self._stated.items() if not names})
        self.claim("ignore", self._stated.get("ignore", []), "left out, as asked")

    def matching(self, name: str, role: str) -> list[str]:
        """The columns that a name stands for. That of a nested value may stand for all that was in it."""
        if name in self._plain:
            return [name]
        alike = self._called({plain(name)}, self._plain)
        return alike or [c for c in self._inner if c.startswith(f"{name}.") and role in ("ignore", "filter", *KINDS)]

    def _called(self, names: Collection[str], among: Collection[str]) -> list[str]:
        return [c for c in among if self._plain[c] in names] or [c for c in among if self._inner.get(c) in names]

    def stated(self, role: str) -> list[str] | None:
        """The columns that the caller gave this role, or None if they did not say."""
        return self._stated.get(role)

    def rest(self) -> list[str]:
        return [column for column in self._plain if column not in self.uses]

    def free(self) -> list[str]:
        """The columns that nothing has claimed and that the caller did not mention."""
        spoken = {column for columns in self._stated.values() for column in columns}
        return [column for column in self.rest() if column not in spoken]

    def claim(self, role: str, columns: Sequence[str], use: str | None = None) -> None:
        if columns:
            self.found[role] = self.found.get(role, []) + list(columns)
            self.uses.update(dict.fromkeys(columns, use or role))

    def leave_the_rest(self) -> None:
        for column in self.rest():
            self.claim("ignore", [column], f"left out: {self.hints[column]}" if column in self.hints else "left out")

    def find(
        self, role: str, levels: Sequence[Collection[str]] | None = None, default: str | None = None
    ) -> str | None:
        """The one column with this role, if any. `default` is its number in a table with no header."""
        matches = self.stated(role)
        if matches is None:
            free = self.free()
            by_level = (self._called(names, free) for names in levels or headers.USUAL[role])
            matches = [default] if default in free and not self.table.header else next(filter(None, by_level), [])
            if len(matches) > 1:
                self.uses.update(dict.fromkeys(matches, ""))
                one, other = map(self.table.sample, matches[:2])
                raise self.unclear(f"both {one} and {other} could be the {role}", role)
        self.claim(role, matches[:1])
        return matches[0] if matches else None

    def named(self, role: str) -> list[str]:
        """The free columns with one of the role's usual names, the surest first."""
        free = self.free()
        return [column for names in headers.USUAL[role] for column in self._called(names, free)]

    def take(self, role: str, guesses: Iterable[str]) -> str | None:
        """For a role that a table can do without: the stated column, or else the first guess, and no question."""
        stated = self.stated(role)
        column = next(iter(guesses if stated is None else stated), None)
        self.claim(role, [] if column is None else [column])
        return column

    def need(self, role: str, levels: Sequence[Collection[str]] | None = None, default: str | None = None) -> str:
        column = self.find(role, levels, default)
        if column is None and self.table.frame.width == 1 and self.table.unit == "line":
            raise self.table.fault(
                f"it has one column, and no {role}; if it should have more, set the option separator"
            )
        if column is None:
            listing = "" if any("its columns" in str(problem) for problem in self._problems) else self.listing()
            problem = f"none of its columns{listing and f' ({listing})'} is plainly the {role}"
            alone = "; if it is all one person's, set user= with no column" if role == "user" else ""
            join = f"; if the {role} is in another table, join the two first, as a featrec.Query can"
            raise InputError(f"{self.unclear(problem, role)}{alone}{join}")
        return column

    def unclear(self, problem: str, role: str) -> InputError:
        return self.table.fault(f"{problem}; name it with the option columns, as {role}=COLUMN")

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Keep an error for `settle`, so that one run shows all that is unclear."""
        try:
            yield
        except InputError as problem:
            self._problems.append(problem)

    def settle(self) -> None:
        """Raise for what was gathered. A question about roles also says which columns were taken for what."""
        if not self._problems:
            return
        first, *others = dict.fromkeys(map(str, self._problems))
        message = ". Also, ".join([first, *(other.removeprefix(self.table.name)[2:] for other in others)])
        taken = [(role, found[0]) for role, found in self.found.items() if found and role != "ignore"]
        if taken and "the option columns" in message:
            message += ". So far, " + ", ".join(f"{role} is {self.table.sample(column)}" for role, column in taken)
        self._problems[0].args = (message,)
        raise self._problems[0]

    def warn(self, notes: Iterable[str]) -> None:
        """After a fit, there is no report to put notes in."""
        for note in notes:
            warnings.warn(f"{self.table.name}: {note}", FeatrecWarning, stacklevel=3)

    def listing(self) -> str:
        columns = self.table.frame.columns
        return ", ".join(map(self.table.sample, columns[:16])) + (", ..." if len(columns) > 16 else "")

    def pair(self) -> tuple[str, str]:
        """The user's column and the item's."""
        return self.need("user", default="1"), self.chosen_item("2")

    def chosen_item(self, default: str) -> str:
        """The item's column among events. One other column of ids, such as `wine_label_id`, can only be that."""
        other_ids = {name for name in self._plain.values() if name.endswith("id")} - _NOT_ITEMS
        levels = [*headers.USUAL["item"], other_ids]
        # These two kinds say whether a cell holds one id or several, and do not take the column from its role.
        said = [column for kind in ("list", "category") for column in self.stated(kind) or ()]
        usual = (c for c in said if c == default or any(self._plain[c] in names for names in levels))
        return self.find("item", levels, default) or self.take("item", usual) or self.need("item", levels, default)

    def item(self, known_as: Sequence[str] = ()) -> str:
        """The item's column in a table of items: as the events call it, `id` before `artist_id`, or else the first."""
        surest, *usual = headers.USUAL["item"]
        known_as = [name for name in known_as if not name.isdigit()]
        stems = set(map(stem, known_as))
        alike = {name for name in self._plain.values() if stem(name) in stems}
        as_ids = {name for name in alike if name.endswith(("id", "ids"))}
        frame = self.table.frame  # A first column of numbers under an unknown name may as well be a price.
        first = {self._plain[c] for c in frame.columns[:1] if frame[c].dtype == pl.String or frame.width == 1}
        first |= {name for name in list(self._plain.values())[:1] if name.endswith(("id", "key", "code", "number"))}
        return self.need("item", [set(map(plain, known_as)), surest, as_ids, {"id"}, alike, *usual, first], "1")
