"""Users' own ids, and the row numbers that stand for them inside. Every id has one text form."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from featrec.core.patched import FEW, Patched, take
from featrec.core.sparse import Floats, Indices, Ints, Mask, ints
from featrec.core.stored import stored
from featrec.errors import InputError

# Hashing a million ids costs about as much as this many scans of them, so a short-lived process never pays for it.
_SCANS_BEFORE_HASHING = 64
_SCANS_IN_A_JOIN = 8
_FLOATS = float, np.floating
_WHOLE = "^(0|[1-9][0-9]{0,18})$"
_INTEGERS = pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64
_TYPES = {kind.__name__: kind for kind in (*_INTEGERS, pl.Float32, pl.Float64, pl.Categorical)}
_IMPORTED_IN = os.getpid()


def _forked() -> bool:
    """Most of Polars waits for ever on its thread pool once a fork has left that pool dead."""
    return os.getpid() != _IMPORTED_IN


def id_text(value: Any) -> str:
    """The text form of one id: 196, 196.0 and "196" agree, while "007" and "7" do not."""
    if isinstance(value, _FLOATS) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def id_texts(values: pl.Series | Iterable[Any]) -> pl.Series:
    """`id_text` of each value. Nulls stay null."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        values = pl.Series(values)
    if not isinstance(values, pl.Series) or _forked():
        return pl.Series([None if value is None else id_text(value) for value in values], dtype=pl.String)
    if values.dtype.is_integer():
        return values.cast(pl.String)
    if len(values) <= FEW and values.dtype == pl.String:  # Waking Polars' threads costs more than all of this.
        texts = values.to_list()
        if all(text is None or text == text.strip() for text in texts):
            return values.clone()
    if values.dtype.is_float():
        return values.cast(pl.String).str.strip_suffix(".0")
    if values.dtype.is_nested():
        raise InputError(f"ids must be text or numbers, not {values.dtype}")
    return values.cast(pl.String).str.strip_chars()


def id_order[Text: (pl.Expr, pl.Series)](text: Text) -> Text:
    """The key that ids sort by, which also breaks ties: whole numbers by value, then everything else as text."""
    if isinstance(text, pl.Series):
        return pl.select(id_order(pl.lit(text))).to_series().alias(text.name)
    return pl.when(text.str.contains(_WHOLE)).then("0" + text.str.zfill(19)).otherwise("1" + text)


def _order_of(text: str) -> str:
    """`id_order` of one id, for the lists that a forked process makes."""
    return "0" + text.zfill(19) if re.fullmatch(_WHOLE, text) else "1" + text


def column_of_texts(texts: pl.Series) -> Patched[pl.Series]:
    """Strings that can be replaced and appended. A row that was never written is null."""
    return Patched.of(texts, pl.Series([None], dtype=pl.String))


class Places:
    """Where each text stands in one block, or -1."""

    def __init__(self, text: pl.Series) -> None:
        self._text = text
        self._scans_left = _SCANS_BEFORE_HASHING if len(text) > 50_000 else 0

    @cached_property
    def _hashed(self) -> dict[str, int]:
        return dict(zip(self._text.to_list(), range(len(self._text)), strict=True))

    def find_one(self, text: str) -> int:
        if self._scans_left <= 0:
            return self._hashed.get(text, -1)
        self._scans_left -= 1
        matches = self._text == text
        return matches.arg_max() or 0 if matches.any() else -1

    def find(self, texts: pl.Series) -> Ints:
        if (self._scans_left <= 0 and len(texts) <= FEW + len(self._text) // 100) or _forked():
            return ints([-1 if text is None else self.find_one(text) for text in texts.to_list()])
        self._scans_left -= _SCANS_IN_A_JOIN
        found = texts.to_frame("id").join(
            self._text.to_frame("id").with_row_index(), "id", "left", maintain_order="left"
        )
        return ints(found["index"].cast(pl.Int32).fill_null(-1).to_numpy())


@stored("ids", "texts ordered type_name name")
class Ids:
    """Distinct ids, each known by its row: first those that a fit put in id order, then any added since.

    It never changes. Adding or removing ids makes a new one, at a cost that does not grow with the rest.
    """

    _places: type[Places] = Places

    def __init__(
        self,
        texts: pl.Series | Patched[pl.Series],
        dtype: pl.DataType | type[pl.DataType] = pl.String,
        name: str = "id",
        *,
        ordered: int | None = None,
        type_name: str | None = None,
    ) -> None:
        """`dtype` is the type of the caller's frame, in which ids go back, under this `name`, if they all fit it."""
        self.texts = column_of_texts(texts) if isinstance(texts, pl.Series) else texts
        """Null for an id that was removed."""
        self.name, self.ordered = name, len(self) if ordered is None else ordered
        self.type_name = type_name or _typed(self.texts.base, dtype).dtype.base_type().__name__

    def __len__(self) -> int:
        """The number of rows, those of removed ids included."""
        return self.texts.height

    def __repr__(self) -> str:
        return f"<{len(self):,} ids>"

    @property
    def text(self) -> pl.Series:
        return self.texts.whole

    @cached_property
    def dtype(self) -> pl.DataType:
        return _TYPES.get(self.type_name, pl.String)()

    @property
    def has_added(self) -> bool:
        return len(self) > self.ordered

    @cached_property
    def present(self) -> Mask:
        return self.texts.map(_is_present).whole

    @staticmethod
    def key(value: Any) -> str:
        """The form under which two values are one id."""
        return id_text(value)

    def find_one(self, value: Any) -> int:
        """The row of an id, or -1."""
        key, layers = self.key(value), self.texts.layers
        for depth, layer in enumerate(layers):
            if (at := layer.derived(self._places).find_one(key)) >= 0:
                row = at if layer.rows is None else layer.rows.item(at)
                # A row is patched again only to remove its id.
                return -1 if depth and any(row in newer.places for newer in layers[:depth]) else row
        return -1

    def find(self, values: pl.Series | Iterable[Any]) -> Ints:
        """The row of each id, with -1 for those that are unknown."""
        few = isinstance(values, pl.Series) and len(values) <= _SCANS_IN_A_JOIN and values.dtype == pl.String
        return self._find(values if few else id_texts(values))  # type: ignore[arg-type]

    def _find(self, texts: pl.Series) -> Ints:
        if len(texts) <= _SCANS_IN_A_JOIN:
            return ints([-1 if text is None else self.find_one(text) for text in texts.to_list()])
        rows: Ints = self.texts.layers[-1].derived(self._places).find(texts)
        for layer in reversed(self.texts.layers[:-1]):
            assert layer.rows is not None
            rows[layer.find(rows)[1]] = -1
            at = layer.derived(self._places).find(texts)
            rows[at >= 0] = layer.rows[at[at >= 0]]
        return rows

    def take(self, rows: Indices) -> pl.Series:
        """The ids in these rows, in the caller's type."""
        if self.texts.patches:
            return self.texts.take(rows).cast(self.dtype).alias(self.name)
        taken: pl.Series = take(self._column, rows)
        return taken

    def repeat(self, row: int, times: int) -> pl.Series:
        """`take` for one row that is present, over and over."""
        if self.texts.patches:
            return self.take(np.array([row])).new_from_index(0, times)
        return self._column.new_from_index(row, times)

    @cached_property
    def _column(self) -> pl.Series:
        """Only while there is no patch: as a Categorical, it would name the removed among its categories."""
        return self.texts.base.cast(self.dtype).alias(self.name)

    def typed(self, texts: pl.Series) -> pl.Series:
        """Any ids in the caller's type, or as text if one does not fit it."""
        return _typed(texts, self.dtype).alias(self.name)

    def admit(self, texts: pl.Series | Sequence[str], rows: Ints | None = None) -> tuple[Self, Ints]:
        """With those of these ids that are new, and the row of each. `rows` may say which are known already."""
        texts = texts if isinstance(texts, pl.Series) else pl.Series(texts, dtype=pl.String)
        rows = self._find(texts) if rows is None else rows.copy()
        if not len(missing := np.flatnonzero(rows < 0)):
            return self, rows
        new: dict[str, tuple[int, str]] = {}
        rows[missing] = [
            new.setdefault(self.key(text), (len(self) + len(new), text))[0] for text in take(texts, missing)
        ]
        added = pl.Series([text for _, text in new.values()], dtype=pl.String)
        texts_now = self.texts.patched(np.arange(len(self), len(self) + len(new)), added)
        return self._with(texts_now, self.ordered, self.typed(added).dtype.base_type().__name__), rows

    def removed(self, rows: Indices) -> Self:
        """Their rows stay empty: an id that comes back starts afresh."""
        nulls = pl.Series([None] * len(rows), dtype=pl.String)
        return self._with(self.texts.patched(rows, nulls), self.ordered, self.type_name)

    def subset(self, rows: Indices | None = None, ordered: int | None = None) -> Self:
        """These rows, or all, with no trace of the others. They ascend, unless only the first `ordered` need to."""
        if ordered is None:
            ordered = self.ordered if rows is None else int((rows < self.ordered).sum())
        return self._with(self.texts.compacted(rows), ordered, self.type_name)

    def _with(self, texts: Patched[pl.Series], ordered: int, type_name: str) -> Self:
        return type(self)(texts, name=self.name, ordered=ordered, type_name=type_name)

    @cached_property
    def _added_in_order(self) -> Ints:
        rows = self.ordered + np.flatnonzero(self.present[self.ordered :])
        return ints([row for _, row in sorted(zip(map(_order_of, self.texts.take(rows)), rows.tolist(), strict=True))])

    def best(self, scores: Floats, k: int) -> Ints:
        """The rows of the k highest scores above -inf, best first, with ties in id order."""
        if not (k := min(k, int((scores > -np.inf).sum()))):
            return ints([])
        least = np.partition(scores, -k)[-k]
        ordered_ties = np.flatnonzero(scores[: self.ordered] == least)[:k]
        added_ties = self._added_in_order[scores[self._added_in_order] == least][:k]
        rows = np.concatenate([np.flatnonzero(scores > least), ordered_ties, added_ties])
        keys = zip((-scores[rows]).tolist(), map(_order_of, self.texts.take(rows)), rows.tolist(), strict=True)
        return ints([row for _, _, row in sorted(keys)[:k]])


def _is_present(texts: pl.Series) -> Mask:
    if not texts.has_nulls():
        return np.ones(len(texts), bool)
    return np.array([text is not None for text in texts.to_list()], bool)


def _typed(texts: pl.Series, dtype: pl.DataType | type[pl.DataType]) -> pl.Series:
    if dtype == pl.String:
        return texts
    typed = texts.cast(dtype, strict=False)
    return typed if id_texts(typed).equals(texts) else texts
