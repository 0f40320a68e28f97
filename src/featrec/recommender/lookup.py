"""Find items by what people call them, or say what comes close.

This is plain Python, as Polars' string functions hang in a forked process.
"""

import os
import warnings
from typing import Any

import numpy as np
import polars as pl

from featrec.core.patched import Patched, take
from featrec.core.printing import count
from featrec.core.sparse import Indices, Ints, ints
from featrec.data import File
from featrec.data.entities.matching import close_matches, strictness, title_stem
from featrec.data.ids import id_text
from featrec.data.read.id_lists import read_items
from featrec.errors import FeatrecWarning, InputError
from featrec.recommender.arguments import as_ids
from featrec.recommender.query.text_search import near_misses
from featrec.recommender.state.state import State

_SEARCHED_FOR_SLIPS = 10_000
"""In a larger catalogue, near misses come from the search box's index, which a list must not wait to build."""


def find_item(state: State, name: Any) -> int:
    return int(find_items(state, [name])[0])


def find_items(state: State, names: list[Any]) -> Ints:
    """As `match_items`, but an unknown one is an error."""
    rows = match_items(state, names)
    for text in unmatched(names, rows)[:1]:
        close = _did_you_mean(state, text)
        raise InputError(f"there is no item {text!r}" + (close or "; add new items with update(features=...)"))
    return rows


def find_or_skip(state: State, names: list[Any], option: str) -> Ints:
    """As `match_items`, with a warning that names the unknown ones. A page must not break for an item too new."""
    rows = match_items(state, names)
    if unknown := unmatched(names, rows):
        listing = ", ".join(repr(text[:100]) for text in unknown[:5]) + (", ..." if len(unknown) > 5 else "")
        message = f"{option}: skipped {count(len(unknown), 'unknown item')}: {listing}"
        if len(state.items) <= _SEARCHED_FOR_SLIPS:
            message += _did_you_mean(state, unknown[0])
        warnings.warn(message, FeatrecWarning, stacklevel=2)
    return rows


def _did_you_mean(state: State, text: str) -> str:
    names = state.titles or state.items.texts
    if len(state.items) <= _SEARCHED_FOR_SLIPS:
        return close_matches(names, text, state.hidden_rows)
    rows = near_misses(names, text[:100], state.popular_scores, state.hidden_rows)
    return close_matches(Patched.of(names.take(rows)), text, ints([]))


def match_items(state: State, names: list[Any]) -> Ints:
    """By id, by exact title, or by the one title that matches in any case, with or without its accents and year.

    An unknown one is -1.
    """
    texts = [id_text(name) for name in names]
    rows = [state.items.find_one(text) for text in texts]
    titled = _titled(state, {text for text, row in zip(texts, rows, strict=True) if row < 0})
    return ints([titled.get(text, row) for text, row in zip(texts, rows, strict=True)])


def unmatched(names: list[Any], rows: Ints) -> list[str]:
    return list(dict.fromkeys(id_text(name) for name, row in zip(names, rows.tolist(), strict=True) if row < 0))


def find_listed_items(state: State, source: Any) -> tuple[pl.Series, Ints]:
    """The text and the row of each item in a list, file or table, with -1 for an unknown one."""
    is_file = isinstance(source, os.PathLike | File) or (isinstance(source, str) and _names_a_file(state, source))
    if isinstance(source, pl.DataFrame) and "item" in source.columns:
        source = source["item"]
    elif is_file or hasattr(source, "columns"):
        source = read_items(source)["item"]
    texts = as_ids(source)
    return texts, find_known_items(state, texts)


def _names_a_file(state: State, text: str) -> bool:
    return state.items.find_one(id_text(text)) < 0 and os.path.isfile(text)  # noqa: PTH113 - Path rejects long text.


def find_known_items(state: State, texts: pl.Series, exact: bool = False) -> Ints:
    """By id or, unless `exact`, by title, with -1 for an unknown one.

    A number is never a title here: id 300 may just not have come yet.
    """
    rows = state.items.find(texts)
    if exact or state.titles is None or not len(missing := np.flatnonzero(rows < 0)):
        return rows
    names = take(texts, missing).to_list()
    titled = _titled(state, {name for name in names if not name.isdigit()})
    rows[missing] = [titled.get(name, -1) for name in names]
    return rows


def _titled(state: State, names: set[str]) -> dict[str, int]:
    """The item of each name that is a title: the one that matches most strictly."""
    if state.titles is None:
        return {}
    found = {}
    for name in sorted(names):
        if not len(rows := _with_stem(state.titles, title_stem(name))):
            continue
        titles = dict(zip(rows.tolist(), state.titles.take(rows), strict=True))
        levels = {row: level for row, title in titles.items() if (level := strictness(name, title))}
        best = [row for row, level in levels.items() if level == max(levels.values())]
        best = [row for row in best if row not in state.hidden_rows] or best[:1]
        if len(best) > 1:
            ids = state.items.texts.take(np.array(best[:5]))
            choices = ", ".join(f"{text} for {titles[row]!r}" for text, row in zip(ids, best, strict=False))
            raise InputError(f"{name!r} names {len(best)} items; give an id, such as {choices}")
        if best:
            found[name] = best[0]
    return found


def _with_stem(titles: Patched[pl.Series], stem: str) -> Indices:
    return np.sort(titles.where(lambda layer: ints(layer.derived(_by_stem).get(stem, []))))


def _by_stem(titles: pl.Series) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for at, title in enumerate(titles.to_list()):
        if title and (stem := title_stem(title)):
            places.setdefault(stem, []).append(at)
    return places
