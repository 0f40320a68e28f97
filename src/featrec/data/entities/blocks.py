"""What describes users or items, a row for each: blocks of features to learn from, and real values to filter on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from featrec.core.cells import combine
from featrec.core.patched import Layer, Patched
from featrec.core.sparse import Csr, Floats, Indices, Ints, ints
from featrec.core.stored import stored
from featrec.data.entities.vocabulary import Vocabulary
from featrec.data.ids import Ids
from featrec.data.numbering import factorize


@stored("feature-block", "rows vocabulary")
@dataclass(frozen=True, eq=False)
class FeatureBlock[M: (Csr, Floats)]:
    """Sparse weights of the features that a vocabulary names, or dense vectors. A row that says nothing is zero."""

    rows: Patched[M]
    vocabulary: Vocabulary | None = None

    @classmethod
    def of(cls, matrix: M, vocabulary: Vocabulary | None = None) -> FeatureBlock[M]:
        blank = Csr.empty(1, matrix.width) if isinstance(matrix, Csr) else np.zeros((1, matrix.shape[1]), np.float32)
        return cls(Patched.of(matrix, blank), vocabulary)

    @property
    def base(self) -> M:
        return self.rows.base

    @property
    def whole(self) -> M:
        return self.rows.whole

    @property
    def width(self) -> int:
        return self.base.shape[1] if self.vocabulary is None else len(self.vocabulary)

    def take(self, rows: Indices) -> M:
        return self.rows.take(rows)

    def rows_with(self: FeatureBlock[Csr], features: Indices) -> Ints:
        """The rows that have one of these features, once for each."""

        def having(layer: Layer[Csr]) -> Indices:
            block = layer.block
            if layer.rows is not None:  # An index of a small patch would be as long as the vocabulary.
                return block.rows[np.isin(block.indices, features)]
            return layer.derived(Csr.transpose).take(features[features < block.width]).indices

        return ints(self.rows.where(having))

    def unused(self: FeatureBlock[Csr], features: Indices) -> Indices:
        """Those of these features that no row has."""
        return features[[not len(self.rows_with(features[at : at + 1])) for at in range(len(features))]]

    def patched(self, rows: Indices, matrix: M) -> FeatureBlock[M]:
        return replace(self, rows=self.rows.patched(rows, matrix))

    def compacted(self, rows: Indices) -> FeatureBlock[M]:
        """These ascending rows as one matrix, which is as wide as the vocabulary."""
        block = self.rows.compacted(rows)
        if self.vocabulary is None:
            return FeatureBlock(block)
        assert isinstance(block.base, Csr)
        return FeatureBlock.of(block.base._replace(width=self.width), self.vocabulary.compacted())


def strongest(rows: Indices, features: Indices, weights: Floats, shape: tuple[int, int]) -> Csr:
    """The matrix of these entries. A feature that a row is given twice counts once, with its larger weight."""
    return combine(rows, features, shape, weights, restated=np.ones(len(rows), bool))[0]


def counted(matrix: Csr, rows: Indices, features: Indices, amounts: ArrayLike = 1) -> Csr:
    """With 1, or these amounts, added for each tag."""
    if not len(rows):
        return matrix
    return matrix.plus(Csr.from_entries(rows, features, np.broadcast_to(amounts, len(rows)), matrix.shape))


def differ(one: Csr, other: Csr) -> NDArray[np.bool_]:
    """Which rows of two matrices, each sorted by column, are not the same."""
    unlike: NDArray[np.bool_] = one.counts != other.counts
    one, other = (matrix.keep(~unlike[matrix.rows]) for matrix in (one, other))
    unlike[one.rows[(one.indices != other.indices) | (one.data != other.data)]] = True
    return unlike


@stored("column", "cells labels")
@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, with NaN for a blank. Or texts, each as its row among `labels`, with -1 for a blank."""

    cells: Patched[NDArray[Any]]
    labels: Ids | None = None

    @classmethod
    def of(cls, rows: Indices, values: pl.Series, height: int) -> Column:
        """From the values of some distinct rows, none of them null."""
        labels, given = (None, values.to_numpy()) if values.dtype.is_numeric() else factorize(values)
        blank = np.array([np.nan]) if labels is None else ints([-1])
        cells = blank.repeat(height)
        cells[rows] = given
        return cls(Patched.of(cells, blank), None if labels is None else Ids(labels, ordered=0))

    def get(self, rows: Indices) -> list[Any]:
        """Floats or texts, with None for a blank."""
        cells = self.cells.take(rows)
        if self.labels is None:
            return [None if cell != cell else cell for cell in cells.tolist()]
        return self.labels.texts.take(cells).to_list()

    def patched(self, rows: Indices, values: list[Any]) -> Column:
        """A text has no place among numbers, and leaves a blank."""
        if self.labels is None:
            numbers = [value if isinstance(value, int | float) else np.nan for value in values]
            return Column(self.cells.patched(rows, np.array(numbers, np.float64)))
        given = [at for at, value in enumerate(values) if value is not None]
        cells = np.full(len(rows), -1, np.int32)
        labels, cells[given] = self.labels.admit([self.labels.key(values[at]) for at in given])
        return Column(self.cells.patched(rows, cells), labels)

    def compacted(self, rows: Indices) -> Column:
        """A text that no row has any longer is left out."""
        cells = self.cells.compacted(rows)
        if self.labels is None or cells.base is self.cells.base:
            return replace(self, cells=cells)
        used, codes = np.unique(np.append(cells.base, -1), return_inverse=True)
        return Column(Patched.of(ints(codes[:-1] - 1), cells.blank), self.labels.subset(used[1:]))
