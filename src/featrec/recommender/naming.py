"""Find users, items and features by what people call them, or say what comes close."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from featrec.data import File, id_text, id_texts, read_items, read_pairs
from featrec.errors import InputError
from featrec.sparse import Indices, Ints, ints

if TYPE_CHECKING:
    from featrec.recommender.state import State

Names = str | int | Iterable[Any] | None
"""One name, or several."""

_YEAR = r"\s*\(\d{4}\)$"
_ARTICLE = r"^(.*), (the|an?)( \(.*)?$"
_CLOSE_CANDIDATES = 2000


def is_one(value: Any) -> bool:
    return isinstance(value, str | bytes) or not isinstance(value, Iterable)


def as_list(names: Any) -> list[Any]:
    if isinstance(names, Mapping) or hasattr(names, "columns"):
        raise InputError(f"expected a name or a list of names, not a {type(names).__name__}")
    return [] if names is None else [names] if is_one(names) else list(names)


def as_ids(values: Any) -> pl.Series:
    """One id or many, in text form."""
    texts = id_texts(values if isinstance(values, pl.Series | np.ndarray) else as_list(values))
    if texts.has_nulls():
        raise InputError("an id is missing (None); leave it out")
    return texts


def read_id_pairs(source: Any) -> tuple[pl.Series, pl.Series]:
    """The users and the items, in text form, of a list of pairs or of any source that `Dataset` reads."""
    if isinstance(source, list | tuple):
        if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in source):
            raise InputError("expected pairs, as in [(user, item), ...], or a file or table of user and item")
        return as_ids([user for user, _ in source]), as_ids([item for _, item in source])
    if not (isinstance(source, pl.DataFrame) and source.columns == ["user", "item"]):
        source = read_pairs(source)
    return as_ids(source["user"]), as_ids(source["item"])


def find_item(state: State, name: Any) -> int:
    """By id, by exact title, or by the one title that matches in any case, with or without its year."""
    text = id_text(name)
    if (row := state.items.find_one(text)) >= 0:
        return row
    rows = _titled(state, [text]).get(text, [])
    if len(rows) == 1:
        return rows[0]
    if rows:
        raise _ambiguous(state, text, rows)
    columns = item_columns(state)
    close = close_matches(columns[-1], text, state.hidden_rows)
    raise InputError(f"there is no item {text!r}" + (close or "; add new items with update(features=...)"))


def find_items(state: State, names: list[Any]) -> Ints:
    return ints([find_item(state, name) for name in names])


def find_listed_items(state: State, source: Any) -> tuple[pl.Series, Ints]:
    """The text and the row of each item in a list, file or table, with -1 for an unknown one."""
    is_file = isinstance(source, os.PathLike | File) or (isinstance(source, str) and _names_a_file(state, source))
    if is_file or hasattr(source, "columns"):
        source = read_items(source)["item"]
    texts = as_ids(source)
    return texts, find_known_items(state, texts)


def _names_a_file(state: State, text: str) -> bool:
    return state.items.find_one(id_text(text)) < 0 and os.path.isfile(text)  # noqa: PTH113 - Path rejects long text.


def find_known_items(state: State, texts: pl.Series) -> Ints:
    """By id or title, with -1 for an unknown one. A number is never a title here: id 300 may just not have come yet."""
    rows = state.items.find(texts)
    if state.titles is None or not len(missing := np.flatnonzero(rows < 0)):
        return rows
    names = texts[missing.astype(np.uint32)].to_list()
    titled = _titled(state, [name for name in set(names) if not name.isdigit()])
    for name, matches in titled.items():
        if len(matches) > 1:
            raise _ambiguous(state, name, matches)
    rows[missing] = [titled.get(name, [-1])[0] for name in names]
    return rows


def _titled(state: State, names: list[str]) -> dict[str, list[int]]:
    """For each name that matches any, the rows of the titles that match it most strictly."""
    if state.titles is None or not names:
        return {}
    found: dict[str, list[int]] = {}
    titles, wanted = state.titles.whole(len(state.items)), pl.Series(names, dtype=pl.String)
    for loosen in (_same, _folded, _without_year):
        titles, wanted = loosen(titles), loosen(wanted) if loosen is not _without_year else wanted
        rows = np.flatnonzero(titles.is_in(wanted.to_list()).fill_null(False).to_numpy())
        by_title: dict[str, list[int]] = {}
        for title, row in zip(titles[rows.astype(np.uint32)], rows.tolist(), strict=True):
            by_title.setdefault(title, []).append(row)
        found = {name: by_title[key] for name, key in zip(names, wanted, strict=True) if key in by_title} | found
        if len(found) == len(names):
            break
    hidden = set(state.hidden_rows.tolist())
    return {name: [row for row in rows if row not in hidden] or rows[:1] for name, rows in found.items()}


def _same(titles: pl.Series) -> pl.Series:
    return titles


def _folded(titles: pl.Series) -> pl.Series:
    """Lower case, with "Matrix, The (1999)" turned back into "the matrix (1999)"."""
    return titles.str.to_lowercase().str.replace(_ARTICLE, "${2} ${1}${3}")


def _without_year(titles: pl.Series) -> pl.Series:
    return titles.str.replace(_YEAR, "")


def _ambiguous(state: State, name: str, rows: list[int]) -> InputError:
    shown = np.array(rows[:5])
    choices = (
        f"{text} ({label})" for text, label in zip(state.items.texts.take(shown), state.labels(shown), strict=True)
    )
    return InputError(f"{name!r} names {len(rows)} items; give one's id: {', '.join(choices)}")


def item_columns(state: State) -> list[pl.Series]:
    """Every item's id, and its title if the model has titles."""
    return [texts.whole(len(state.items)) for texts in (state.items.texts, state.titles) if texts is not None]


def search(columns: list[pl.Series], text: str, k: int, weights: Any, skip: Indices) -> Indices:
    """Up to k rows in which a column holds the text in any case: whole matches, then starts, each by weight."""
    text = text.strip().lower()
    quality = np.zeros(len(columns[0]), np.int8)
    for column in columns:
        lower = column.str.to_lowercase()
        tests = lower.str.contains(text, literal=True), lower.str.starts_with(text), lower == text
        quality = np.maximum(quality, sum(test.fill_null(False).to_numpy().astype(np.int8) for test in tests))
    quality[skip] = 0
    rows = np.flatnonzero(quality)
    return rows[np.lexsort((-weights[rows], -quality[rows]))[:k]]


def close_matches(names: pl.Series, text: str, skip: Indices) -> str:
    """The end of an error message that offers similar names, or nothing."""
    text = text.lower()[:100]
    pieces = [re.escape(text[at : at + 3]) for at in range(max(len(text) - 2, 1)) if text[at : at + 3].isalnum()]
    if not pieces:
        return ""
    shared = names.str.to_lowercase().str.count_matches("|".join(pieces)).fill_null(0).to_numpy().astype(np.int64)
    shared[skip] = 0
    rows = np.argsort(-shared, kind="stable")[:_CLOSE_CANDIDATES]
    likeness = {name: _likeness(text, name.lower()) for name in names[rows[shared[rows] > 0].astype(np.uint32)]}
    close = [name for name in sorted(likeness, key=likeness.__getitem__, reverse=True)[:3] if likeness[name] >= 0.6]
    return f"; did you mean {' or '.join(map(repr, close))}?" if close else ""


def _likeness(text: str, name: str) -> float:
    bare = re.sub(_YEAR, "", name.rpartition("=")[2][:200])
    ratio = max(difflib.SequenceMatcher(None, text, form).ratio() for form in {bare, name[:200]})
    return max(ratio, 0.6 + 0.4 * ratio * (text in name)) if text in name else ratio
