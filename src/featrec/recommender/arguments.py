"""One name, a list of them or a table, as callers may give any of these."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from featrec.data.ids import id_texts
from featrec.data.read.id_lists import read_pairs
from featrec.errors import InputError


def is_one(value: Any) -> bool:
    return isinstance(value, (str, int, bytes)) or not isinstance(value, Iterable)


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
    if not (isinstance(source, pl.DataFrame) and {"user", "item"} <= set(source.columns)):
        source = read_pairs(source)
    return as_ids(source["user"]), as_ids(source["item"])
