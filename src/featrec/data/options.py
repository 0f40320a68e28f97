"""What the caller said about the data, and what a fit learned about it. Every reader takes one of these."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import polars as pl

from featrec.data.entities.embedding import check_model
from featrec.data.ids import id_text, id_texts
from featrec.data.io.names import plain
from featrec.data.io.table import Table
from featrec.errors import InputError

NO_ID = [
    *("(not set)", "(none)", "(null)", "null", "NULL", "None", "undefined", "nan", "NaN", "<NA>", "\\N"),
    *("N/A", "n/a", "#N/A", "#REF!", "#VALUE!", "#NAME?", "(other)", "(blank)"),
]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    event_weights: dict[str, float] | None = None
    """By event type, in lower case."""
    half_life: float | None = None
    """In days."""
    not_rated: str | None = None
    """None while it is open, and "" once it is clear that there is no such mark."""
    day_first: bool | None = None
    embed: str | None = None
    """The model that embeds items' titles and texts: a hub's name for it, or its folder."""
    missing_ids: dict[str, list[str]] = field(default_factory=dict)
    """For user or item: all the ids that stand for none, as the caller gave them."""
    placeholders: dict[str, list[str]] = field(default_factory=dict)
    """The same as a fit found them, where the caller did not say."""
    names: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a column, by its plain name: what each id in it is called."""

    @classmethod
    def checked(
        cls,
        event_weights: Mapping[str, float] | None,
        half_life: float | None,
        not_rated: str | float | None,
        day_first: bool | None,
        missing_ids: Mapping[str, Any] | None = None,
        embed: str | os.PathLike[str] | None = None,
    ) -> ReadOptions:
        """From the caller's keywords."""
        return cls(
            event_weights=check_event_weights(event_weights),
            half_life=check_half_life(half_life),
            not_rated=None if not_rated is None else id_text(not_rated),
            day_first=day_first,
            embed=check_model(embed),
            missing_ids=check_missing_ids({} if missing_ids is None else missing_ids),
        )

    def stands_for_none(self, role: str, name: str) -> bool:
        """Whether a fit of the same files would leave out this id of a user or an item."""
        if role in self.missing_ids:
            return name in self.missing_ids[role]
        return name in NO_ID or name in self.placeholders.get(role, ())

    def named(self, table: Table, column: str, ids: pl.Series | None = None) -> pl.Series:
        """The column (or `ids` taken from it) as text, with names for the ids that have one."""
        text = id_texts(table.frame[column] if ids is None else ids)
        lookup = self.names.get(plain(column))
        if not lookup:
            return text
        used = text.drop_nulls().unique()
        return text.replace(used, pl.Series([lookup.get(value, value) for value in used], dtype=pl.String))


def check_event_weights(weights: Mapping[str, float] | None) -> dict[str, float] | None:
    if not weights:
        return None
    for event, weight in weights.items():
        if not isinstance(weight, Real) or not 0 <= float(weight) < 1e30:
            raise InputError(f"the weight of the event type {event!r} must be a number, 0 or more, not {weight!r}")
    return {str(event).strip().lower(): float(weight) for event, weight in weights.items()}


def check_half_life(days: float | None) -> float | None:
    if days is not None and (not isinstance(days, Real) or not 0 < float(days) < math.inf):
        raise InputError(f"half_life must be a number of days above 0, not {days!r}")
    return None if days is None else float(days)


def check_missing_ids(given: Mapping[str, Any]) -> dict[str, list[str]]:
    if not isinstance(given, Mapping) or given.keys() - {"user", "item"}:
        raise InputError(f"the option missing_ids maps user or item to the ids that stand for none, not {given!r}")
    lists = {role: ids if isinstance(ids, list | tuple | set) else [ids] for role, ids in given.items()}
    return {role: sorted(id_text(one) for one in ids if one is not None) for role, ids in lists.items()}
