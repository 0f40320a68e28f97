"""From a whole column of ids to its distinct values and a number for each row."""

import numpy as np
import polars as pl

from featrec.core.sparse import Indices, Ints, ints
from featrec.data.ids import id_order, id_texts


def distinct(*texts: pl.Series) -> pl.Series:
    """Every id in the text columns, once, in id order."""
    text = pl.concat([column.alias("id") for column in texts]).unique()
    return text.gather(id_order(text).arg_sort())


def number_ids(column: pl.Series) -> tuple[pl.Series, Ints]:
    """A column's distinct ids, as text in id order, and each row's position among them. It holds no nulls."""
    if column.dtype.is_integer() and column.dtype != pl.Int128:
        numbers = column.to_numpy()
        high = int(numbers.max())
        if numbers.min() >= 0 and high < 4 * len(numbers) + 1_000_000:  # A table of every possible id beats hashing.
            present = np.zeros(high + 1, np.bool_)
            present[numbers] = True
            positions = ints(numbers) if present.all() else (np.cumsum(present, dtype=np.int32) - 1)[numbers]
            return pl.Series("id", np.flatnonzero(present)).cast(pl.String), positions
    text, codes = factorize(column if column.dtype == pl.String else id_texts(column))
    order = id_order(text).arg_sort()
    return text.gather(order), ints(order.arg_sort())[codes]


def factorize(text: pl.Series) -> tuple[pl.Series, Indices]:
    """The distinct values, in no fixed order, and each row's position among them. It holds no nulls."""
    categories = pl.Categories.random()
    coded = text.cast(pl.Categorical(categories))
    return categories.to_series().alias("id"), coded.to_physical().to_numpy()
