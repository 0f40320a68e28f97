"""How a data set was read. It is saved with the model, so that tomorrow's events and items are read the same way."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import polars as pl

from featrec.core.clock import Weighting
from featrec.core.timeline import SECOND
from featrec.data import receipts
from featrec.data.encoders import Rule
from featrec.data.encoders.numbers import bin_of
from featrec.data.entities.table import Change
from featrec.data.ids import id_texts
from featrec.data.infer.roles import Roles
from featrec.data.options import ReadOptions
from featrec.data.read import events
from featrec.data.read.events import EventRows
from featrec.data.sources import Source, read_table


@dataclass(frozen=True, kw_only=True)
class Schema:
    """Each reader takes the columns that the fit's files had, or the plain ones: user, item, rating and so on."""

    options: ReadOptions = field(default_factory=ReadOptions)
    columns: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """For events, features, tags and user_features: each role's columns."""
    rules: dict[str, Rule] = field(default_factory=dict)
    """For each column of a wide catalogue, by its plain name."""
    user_rules: dict[str, Rule] = field(default_factory=dict)
    """The same for users' attributes."""
    newest: int | None = None
    """The data's present in epoch seconds: the time of its newest event, strays aside."""

    @property
    def half_life(self) -> float | None:
        return self.options.half_life

    @property
    def now(self) -> int:
        """The same in microseconds, as a timeline counts. It is 0 for data without times."""
        return (self.newest or 0) * SECOND

    @property
    def weighting(self) -> Weighting:
        return Weighting(self.now, self.half_life, bool({"weight", "event"} & self.columns.get("events", {}).keys()))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Schema:
        fields = json.loads(text)
        for name in ("rules", "user_rules"):
            fields[name] = {column: Rule(**rule) for column, rule in fields.get(name, {}).items()}
        return cls(**fields | {"options": ReadOptions(**fields["options"])})

    def read_events(self, source: Source) -> EventRows:
        """In the source's order, with ids as text. The tags are as from `read_tags`."""
        return self.read_unseen_events(source, {})[0]

    def read_unseen_events(self, source: Source, meta: dict[str, Any]) -> tuple[EventRows, dict[str, Any]]:
        """Without the exported events that a model with this meta has, and with its meta once it has the rest."""
        roles = self.roles(source, "events")
        roles.table = receipts.unseen(roles.table, meta)
        read = events.read_events(roles, self.options).without_returns()
        frame = pl.DataFrame([id_texts(c).alias(c.name) if c.name in ("user", "item") else c for c in read.frame])
        meta = receipts.joined([meta, noted]) if (noted := receipts.noted(frame)) else meta
        return replace(read, frame=frame, tags=_oldest_first(read.tags)), meta

    def read_tags(self, source: Source) -> pl.DataFrame:
        """user, item, tag, rating (or null), oldest first."""
        return _oldest_first(events.read_tags(self.roles(source, "tags"), self.options))

    def rules_for(self, kind: str) -> dict[str, Rule]:
        """Of "item" or "user"."""
        return self.user_rules if kind == "user" else self.rules

    def rebinned(self, change: Change, kind: str = "item") -> Change:
        """A change that was resolved for another fit, with its numbers in this fit's bins."""
        for rule in self.rules_for(kind).values():
            if not rule.labels or (value := change["values"].get(rule.field)) is None:
                continue
            prefix = f"{rule.field}="
            given = [name for name in change["features"] if name.startswith(prefix)]
            if given[0].removeprefix(prefix) in rule.labels if given else rule.field not in (change["fields"] or ()):
                continue
            if (label := bin_of(rule, value)) is not None:
                others = {name: weight for name, weight in change["features"].items() if name not in given}
                change = change | {"features": others | {prefix + label: 1.0}}
        return change

    def roles(self, source: Source, what: str) -> Roles:
        columns = self.columns.get(what) or {
            r: n for r, n in self.columns.get("events", {}).items() if r in ("user", "item")
        }
        return Roles(read_table(source, what, columns), columns)


def _oldest_first(tags: pl.DataFrame) -> pl.DataFrame:
    return (tags.sort("time", maintain_order=True) if len(tags) > 1 else tags)[:, :-1]
