"""How the data was read, what it holds, and what looks wrong with it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from featrec.core.printing import printable
from featrec.data.infer.roles import Roles
from featrec.data.io.names import label


@dataclass(frozen=True)
class Reading:
    """How one table was read."""

    what: str
    name: str
    form: str
    rows: int
    columns: dict[str, str]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, what: str, roles: Roles) -> Reading:
        table = roles.table
        uses = {column: roles.uses[column] for column in table.frame.columns} | roles.uses
        return cls(what, table.name, table.form, len(table.frame), uses, table.notes)

    def summary(self) -> str:
        """Columns that were read alike are named together, each use in its first words."""
        groups: dict[str, list[str]] = {}
        for column, use in self.columns.items():
            groups.setdefault(re.split("[,:]", use)[0], []).append(label(column))
        parts = (use if names == [use] else f"{_some(names)} ({use})" for use, names in groups.items())
        guessed = " (as Windows-1252)" if "cp1252" in self.form else ""
        return f"{Path(self.name).name}{guessed}: {'; '.join([*parts, *self.notes])}"

    def details(self) -> list[str]:
        width = min(30, max(map(len, self.columns), default=0))
        heading = f"{self.what.capitalize()}: {self.name} ({self.form}; {self.rows:,} rows)"
        lines = [*(f"{column:<{width}}  {use}" for column, use in self.columns.items()), *self.notes]
        return [heading, *(f"  {line}" for line in lines)]


@dataclass(frozen=True)
class Report:
    counts: list[str]
    readings: list[Reading] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Only the details show these."""
    warnings: list[str] = field(default_factory=list)
    """`Dataset` also issues each as a `FeatrecWarning`."""

    def summary(self) -> list[str]:
        """A line for each table, and the counts."""
        return [printable(line) for line in (*(reading.summary() for reading in self.readings), *self.counts)]

    def details(self) -> list[str]:
        tables = [line for reading in self.readings for line in (*reading.details(), "")]
        return [printable(line) for line in (*tables, *self.counts, *self.notes)]

    def __str__(self) -> str:
        return "\n".join([*self.details(), *(f"Warning: {warning}" for warning in self.warnings)])


def _some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
