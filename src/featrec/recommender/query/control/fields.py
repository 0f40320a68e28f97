"""One field of the catalogue, as conditions and caps see it. It is a column of real values, or a group of features."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featrec.core.patched import Patched
from featrec.core.sparse import Doubles, Indices, Mask, ints
from featrec.data.encoders import Rule
from featrec.data.entities.blocks import Column
from featrec.data.entities.vocabulary import feature_key
from featrec.errors import InputError
from featrec.recommender.state.state import State

Test = Callable[[Doubles], Mask]
Parser = Callable[[pl.Series], Doubles]
"""What each text amounts to, or NaN."""

_YES_OR_NO = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_DAY = re.compile(r"(\d{4}(?:-\d\d){0,2})(?:[T ].*)?")


class Field(Protocol):
    """A *group* stands for one value. An item may be in several, or in none. A mask has an entry for every item."""

    def groups(self, items: Indices) -> list[list[Any]]: ...

    def members(self, groups: Sequence[Any]) -> Mask: ...

    def named(self, text: str) -> list[Any]:
        """The group of this value, in any spelling, or none."""

    def filled(self) -> Mask: ...

    def passing(self, parser: Parser, test: Test) -> Mask | None:
        """The items with a value that passes, or None if no value can be read that way."""

    def examples(self) -> list[str]: ...


def rule_of(state: State, name: Any) -> Rule:
    """How the fit read the field, if it was a column."""
    key = feature_key(str(name))
    return next((rule for rule in state.schema.rules.values() if feature_key(rule.field) == key), Rule("category"))


def find_field(state: State, name: Any, real: bool = False) -> Field:
    """Its features if it has any, unless its `real` values are wanted and say more, as numbers and dates do."""
    key, vocabulary = feature_key(str(name)), state.vocabulary
    column = next((cells for field, cells in state.item_table.values.items() if feature_key(field) == key), None)
    numbers = vocabulary.fields_called(key)
    # A category's features are its values, and an update may give them alone.
    rule = rule_of(state, name)
    is_category = column is not None and column.labels is not None and rule.kind != "year" and rule.learned
    if column is not None and (not numbers or (real and not is_category)):
        return (NumberField if column.labels is None else TextField)(column, len(state.items))
    if not numbers:
        names = {feature_key(field): field for field in (*vocabulary.field_names, *state.item_table.values)}
        raise InputError(f"there is no field {name!r}; the catalogue has {', '.join(names.values()) or 'none'}")
    return FeatureField(state, numbers[0])


@dataclass(frozen=True)
class FeatureField:
    """A group is a feature."""

    state: State
    number: int

    def groups(self, items: Indices) -> list[list[Any]]:
        features = self.state.features.take(items)
        own = features.keep(self.state.vocabulary.fields[features.indices] == self.number)
        values, bounds = own.indices.tolist(), own.indptr.tolist()
        return [values[bounds[at] : bounds[at + 1]] for at in range(len(items))]

    def members(self, groups: Sequence[Any] | Indices) -> Mask:
        return mask_of(self.state.features.rows_with(ints(groups)), len(self.state.items))

    def named(self, text: str) -> list[Any]:
        vocabulary = self.state.vocabulary
        rows = map(vocabulary.names.find_one, (f"{vocabulary.field_names[self.number]}={text}", text))
        return [row for row in rows if row >= 0 and vocabulary.fields[row] == self.number]

    def filled(self) -> Mask:
        return self.members(self._features())

    def passing(self, parser: Parser, test: Test) -> Mask | None:
        features = self._features()
        amounts = self.state.vocabulary.names.texts.map(parser).whole[features]
        return None if np.isnan(amounts).all() else self.members(features[test(amounts)])

    def examples(self) -> list[str]:
        return [_value(name) for name in self.state.vocabulary.names.take(self._features()[:1000]) if name]

    def _features(self) -> Indices:
        return np.flatnonzero(self.state.vocabulary.fields == self.number)


@dataclass(frozen=True)
class NumberField:
    """A group is a number."""

    column: Column
    n_items: int

    def groups(self, items: Indices) -> list[list[Any]]:
        return [[] if number is None else [number] for number in self.column.get(items)]

    def members(self, groups: Sequence[Any]) -> Mask:
        return _tested(self.column.cells, lambda numbers: np.isin(numbers, groups), self.n_items)

    def named(self, text: str) -> list[Any]:
        if np.isnan(number := _YES_OR_NO.get(text.lower(), to_number(text))):
            raise InputError(f"{text!r} is not a number")
        return [number]

    def filled(self) -> Mask:
        return _tested(self.column.cells, np.isfinite, self.n_items)

    def passing(self, parser: Parser, test: Test) -> Mask | None:
        return _tested(self.column.cells, test, self.n_items) if parser is as_numbers else None

    def examples(self) -> list[str]:
        return [f"{number:g}" for number in self.column.get(np.arange(min(self.n_items, 1000))) if number is not None]


@dataclass(frozen=True)
class TextField:
    """A group is a value's `feature_key`. A cell may hold several, with bars between them."""

    column: Column
    n_items: int

    @property
    def _labels(self) -> Patched[pl.Series]:
        assert self.column.labels is not None
        return self.column.labels.texts

    def groups(self, items: Indices) -> list[list[Any]]:
        return list(map(_keys, self.column.get(items)))

    def members(self, groups: Sequence[Any]) -> Mask:
        return self._labelled(mask_of(self._holding(groups), self._labels.height))

    def named(self, text: str) -> list[Any]:
        return [key for key in _keys(text) if len(self._holding([key]))]

    def filled(self) -> Mask:
        return _tested(self.column.cells, lambda codes: codes >= 0, self.n_items)

    def passing(self, parser: Parser, test: Test) -> Mask | None:
        amounts = self._labels.map(parser).whole
        return None if np.isnan(amounts).all() else self._labelled(test(amounts))

    def examples(self) -> list[str]:
        labels = self._labels.take(np.arange(min(self._labels.height, 1000)))
        return list(dict.fromkeys(value for label in labels for value in label.split("|")))

    def _holding(self, keys: Sequence[str]) -> Indices:
        return self._labels.where(lambda layer: ints([at for key in keys for at in layer.derived(_index).get(key, ())]))

    def _labelled(self, labels: Mask) -> Mask:
        return _tested(self.column.cells, np.append(labels, False).take, self.n_items)


def mask_of(rows: Indices, height: int) -> Mask:
    mask = np.zeros(height, np.bool_)
    mask[rows] = True
    return mask


def _tested(cells: Patched[NDArray[Any]], test: Callable[[Any], Mask], height: int) -> Mask:
    """Layer by layer, so that a change of one cell never copies the column. No test passes a blank."""
    mask = np.zeros(height, np.bool_)
    mask[: len(cells.base)] = test(cells.base)
    for rows, block in reversed(cells.patches):
        mask[rows] = test(block)
    return mask


def _keys(cell: str | None) -> list[str]:
    return [key for key in dict.fromkeys(feature_key(cell or "").split("|")) if key]


def _index(labels: pl.Series) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for at, label in enumerate(labels.to_list()):
        for key in _keys(label):
            places.setdefault(key, []).append(at)
    return places


def _value(name: str | None) -> str:
    return (name or "").split("=", 1)[-1].strip()


def to_number(text: str) -> float:
    with suppress(ValueError):
        if np.isfinite(number := float(text)):
            return number
    return np.nan


def to_days(text: str) -> tuple[float, float]:
    """The first and the last day, since 1970, of a year, a month or a day as ISO 8601 writes them. Or else NaN."""
    with suppress(ValueError):
        if found := _DAY.fullmatch(text):
            first, after = (np.datetime64(found[1]) + np.arange(2)).astype("datetime64[D]").astype(np.int64).tolist()
            return first, after - 1
    return np.nan, np.nan


def as_numbers(texts: pl.Series) -> Doubles:
    return np.array([to_number(_value(text)) for text in texts.to_list()], np.float64)


def as_days(texts: pl.Series) -> Doubles:
    return np.array([to_days(_value(text))[0] for text in texts.to_list()], np.float64)
