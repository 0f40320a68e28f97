"""Lists of numbers, such as embeddings. They give no features, and are kept as they are."""

import re

import numpy as np
import polars as pl

from featrec.data.encoders.base import Encoder, Rule, SourceColumn, is_blank, left_out, where

_NAME = re.compile(r"\b(embeddings?|emb|embed|vectors?|vec)\b")
_SAMPLE = 100
_LARGEST = 1e15
"""The squares of larger numbers would overflow in float32 sums."""


class Vector(Encoder):
    kind = "vector"
    can_be_stated = True

    def suits(self, column: SourceColumn) -> bool:
        """Whole numbers are more likely ids, and short or recurring ones sizes, unless the name says otherwise."""
        lists = _lists(column.cells.drop_nulls().head(_SAMPLE)).drop_nulls()
        if not len(lists) or lists.list.len().max() == 1:
            return False
        numbers, lengths = lists.explode().cast(pl.Float64, strict=False), lists.list.len().to_numpy()
        if numbers.null_count() > 0.2 * len(numbers):
            return False
        if _NAME.search(" ".join(column.words)):
            return True
        numbers = numbers.filter(numbers != 0)
        is_measured = (numbers % 1 != 0).sum() > 0.6 * len(numbers) and numbers.n_unique() > min(len(numbers) / 2, 100)
        return bool(is_measured and (lengths.min() == lengths.max() or np.median(lengths) >= 8))

    def fit(self, column: SourceColumn) -> Rule:
        lengths = _lists(column.cells.drop_nulls().head(_SAMPLE)).list.len().drop_nulls().to_numpy()
        if not len(lengths):
            return left_out("no values")
        return Rule(self.kind, column.field, size=int(np.bincount(lengths).argmax()))

    def describe(self, rule: Rule) -> str:
        return f"vector of {rule.size:,} numbers"

    def labels(self, rule: Rule, column: SourceColumn) -> pl.Series:
        return pl.Series(dtype=pl.String)

    def values(self, rule: Rule, column: SourceColumn, day_first: bool | None) -> pl.Series:
        lists, table = _lists(column.cells).cast(pl.List(pl.Float32), strict=False), column.table
        lengths = lists.list.len()
        if (ragged := lengths != rule.size).any():
            row = ragged.arg_true()[0]
            problem = f"a vector of {lengths[row]:,} numbers, where the others have {rule.size:,}"
            raise table.error(row, column.name, problem)
        bad = ~lists.list.eval((pl.element().abs() < _LARGEST).fill_null(False)).list.all()
        if bad.any():
            problem = "the vector holds something that is no finite number; correct it, or leave the cell blank"
            raise table.error(bad.arg_true()[0], column.name, problem)
        return lists.list.to_array(rule.size)


def _lists(cells: pl.Series) -> pl.Series:
    """Null for a blank. In text, any brackets and any of the usual separators will do, as NumPy's spaces do."""
    if cells.dtype == pl.Array:
        return cells.arr.to_list()
    if cells.dtype != pl.List:
        text = cells.cast(pl.String)
        cells = where(~is_blank(text), text).str.extract_all(r"""[^\s,;|\[\](){}"']+""")
    return where(cells.list.len() > 0, cells)
