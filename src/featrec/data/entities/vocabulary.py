"""Feature names: which spellings are one feature, which one is shown, and which field it is in."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from featrec.core.patched import Patched
from featrec.core.sparse import Indices, Ints, Offsets, ints
from featrec.core.stored import stored
from featrec.data.entities.matching import close_matches
from featrec.data.ids import Ids, Places, id_order
from featrec.data.numbering import factorize
from featrec.errors import InputError

FIELD_PREFIX = r"^([^=]{1,60}?)\s*=."
"""Captures the field of a name such as `genres=Comedy`."""


def feature_key(name: str) -> str:
    """The form under which two spellings are one feature: `Hip Hop`, `hip  hop` and `hiphop` agree."""
    return "".join(unicodedata.normalize("NFKC", name).split()).lower()


def feature_keys(names: pl.Series) -> pl.Series:
    """`feature_key` of each name."""
    return names.str.normalize("NFKC").str.replace_all(r"[\s\x1c-\x1f]+", "").str.to_lowercase()


def _field(name: pl.Expr, is_tag: pl.Expr) -> pl.Expr:
    prefix = name.str.extract(FIELD_PREFIX).str.to_lowercase()
    return pl.when(is_tag).then(pl.lit("tag")).otherwise(prefix.fill_null("feature"))


class _PlacesByKey(Places):
    def __init__(self, names: pl.Series) -> None:
        self._by_key = {feature_key(name): at for at, name in enumerate(names.to_list()) if name is not None}

    def find_one(self, text: str) -> int:
        return self._by_key.get(text, -1)

    def find(self, texts: pl.Series) -> Ints:
        names = texts.to_list()
        places = {name: self.find_one(feature_key(name)) for name in set(names)}
        return ints([places[name] for name in names])


@stored("feature-names")
class FeatureNames(Ids):
    """Ids that are found in any spelling."""

    _places = _PlacesByKey

    @staticmethod
    def key(value: Any) -> str:
        return feature_key(str(value))


@stored("vocabulary", "names field_numbers field_names")
@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The fitted features, then those that updates have brought."""

    names: FeatureNames
    """As they are shown: `genres=Comedy`, or a bare `noir`. Null for one that only erased users had."""
    field_numbers: Patched[Ints]
    field_names: tuple[str, ...]

    @classmethod
    def build(
        cls, features: pl.Series, tags: pl.Series, bins: Mapping[str, int], tag_uses: Offsets | None = None
    ) -> tuple[Vocabulary, Ints]:
        """The vocabulary, and the feature of each of `features` and then `tags`.

        A feature is shown in its commonest spelling. `bins` ranks the names of numeric bins, so that they keep their
        order, and a model its result, whatever the unit. `tag_uses` says how many rows each of `tags` stands for.
        """
        if features.is_empty() and tags.is_empty():
            return cls(FeatureNames(pl.Series(dtype=pl.String)), Patched.of(ints([])), ()), ints([])
        names, spelling = factorize(pl.concat([features.alias("name"), tags.alias("name")]))
        keys, key = factorize(feature_keys(names))
        listed = np.bincount(spelling[: len(features)], minlength=len(names)) > 0
        weights = None if tag_uses is None else np.concatenate([np.ones(len(features)), tag_uses], dtype=np.float64)
        uses = np.bincount(spelling, weights)
        spellings = pl.DataFrame({"name": names, "key": key, "listed": listed, "uses": uses})
        if len(keys) < len(names):
            spellings = spellings.sort("listed", "uses", "name", descending=[True, True, False])
            spellings = spellings.unique("key", keep="first")
        shown = spellings.with_columns(
            field=_field(pl.col("name"), ~pl.col("listed")),
            rank=pl.col("name").replace_strict(bins, default=-1, return_dtype=pl.Int32) if bins else -1,
        ).sort("field", "rank", id_order(pl.lit(keys).gather("key")))
        fields, field_names = ints(shown["field"].rle_id()), tuple(shown["field"].unique(maintain_order=True))
        vocabulary = cls(FeatureNames(shown["name"]), Patched.of(fields), field_names)
        return vocabulary, ints(shown["key"].arg_sort())[key[spelling]]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def fields(self) -> Ints:
        """The field of each feature."""
        return self.field_numbers.whole

    def find(self, name: Any, noun: str = "feature") -> Ints:
        """The features that a name stands for, in any case: one by its full name, or those with this bare value.

        So "horror" is both `genres=Horror` and the tag `horror`, lest a filter let half of them through, and
        "tag=horror" is the tag alone. A value that two fields have is ambiguous.
        """
        if not len(rows := self.matches(text := str(name), noun)):
            raise InputError(f"there is no {noun} {text!r}{close_matches(self.names.texts, text, ints([]))}")
        return rows

    def matches(self, text: str, noun: str = "feature") -> Ints:
        """`find`, with no rows for an unknown name."""
        in_fields, exact = self._in_fields(text), self.names.find_one(text)
        if len(in_fields) > 1:
            choices = self.names.take(np.array(in_fields)).to_list()
            choices += [f"{self._field_of(exact)}={text}"] if exact >= 0 else []
            raise InputError(f"{noun} {text!r} is ambiguous; write {' or '.join(choices)}")
        if rows := in_fields + ([exact] if exact >= 0 else []):
            return ints(rows)
        field, _, value = feature_key(text).partition("=")
        bare = self.names.find_one(value)
        return ints([bare] if bare >= 0 and feature_key(self._field_of(bare)) == field else [])

    def spell_out(self, name: str) -> list[str]:
        """The features that an item gets from a name. A bare value of exactly one field means what it does to `find`,
        unless a catalogue has used the name as it stands."""
        if "=" in name:
            return [name]
        exact = self.names.find_one(name)
        if (exact >= 0 and self._field_of(exact) != "tag") or len(self._in_fields(name)) != 1:
            return [name]
        return self.names.take(self.find(name)).to_list()

    def _in_fields(self, value: str) -> list[int]:
        return [row for field in self.field_names if (row := self.names.find_one(f"{field}={value}")) >= 0]

    def _field_of(self, row: int) -> str:
        numbers, at = self.field_numbers.locate(row)
        name: str = self.field_names[numbers[at]]
        return name

    def fields_called(self, name: str) -> list[int]:
        return self._fields_by_key.get(feature_key(name), [])

    @cached_property
    def _fields_by_key(self) -> dict[str, list[int]]:
        numbers: dict[str, list[int]] = {}
        for number, name in enumerate(self.field_names):
            numbers.setdefault(feature_key(name), []).append(number)
        return numbers

    def admit(self, spellings: pl.Series | Sequence[str], as_tags: bool = False) -> tuple[Vocabulary, Ints]:
        """With those of these features that are new, and the row of each."""
        names, rows = self.names.admit(spellings)
        if names is self.names:
            return self, rows
        added = np.arange(len(self), len(names))
        fields = pl.select(_field(pl.lit(names.take(added)), pl.repeat(as_tags, len(added))))
        numbers = {name: number for number, name in enumerate(self.field_names)}
        new = ints([numbers.setdefault(name, len(numbers)) for name in fields.to_series()])
        return Vocabulary(names, self.field_numbers.patched(added, new), tuple(numbers)), rows

    def forgetting(self, rows: Indices) -> Vocabulary:
        """Without these features' names."""
        return replace(self, names=self.names.removed(rows))

    def compacted(self) -> Vocabulary:
        return replace(self, names=self.names.subset(), field_numbers=self.field_numbers.compacted())
