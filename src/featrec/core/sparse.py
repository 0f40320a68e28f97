"""The array types that every layer shares."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.sparse import coo_array, csr_array

lazy from featrec.core.sparse_kernels import transposed

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Offsets = NDArray[np.int64]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_RUN = 1 << 17


def floats(values: ArrayLike) -> Floats:
    """Contiguous, writable float32: any other layout would compile each kernel again."""
    array = np.ascontiguousarray(values, np.float32)
    return array if array.flags.writeable else array.copy()


def ints(values: ArrayLike) -> Ints:
    """Contiguous, writable int32."""
    array = np.ascontiguousarray(values, np.int32)
    return array if array.flags.writeable else array.copy()


def offsets(counts: ArrayLike) -> Offsets:
    """Where each run starts, and the last ends, given the runs' lengths."""
    lengths = np.asarray(counts)
    indptr = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return indptr


def runs_of(indptr: Offsets, rows: Indices) -> tuple[Offsets, Offsets]:
    """The indptr of the chosen rows alone, and where each of their entries stands among all."""
    starts = indptr[rows]
    counts = indptr[rows + 1] - starts
    chosen = offsets(counts)
    return chosen, (starts - chosen[:-1]).repeat(counts) + np.arange(chosen[-1])


class Csr(NamedTuple):
    """A compressed sparse row matrix with fixed dtypes.

    Unlike SciPy's, it passes straight into a kernel, costs nothing to build, and keeps explicit zeros and NaNs.
    """

    indptr: Offsets
    indices: Ints
    data: Floats
    width: int

    @classmethod
    def empty(cls, height: int, width: int) -> Csr:
        return cls(np.zeros(height + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32), width)

    @classmethod
    def from_scipy(cls, matrix: Any) -> Csr:
        """Entries come out sorted within each row, with repeats summed."""
        csr = matrix.tocsr()
        csr.sum_duplicates()
        return cls(csr.indptr.astype(np.int64), ints(csr.indices), floats(csr.data), int(csr.shape[1]))

    @classmethod
    def from_entries(cls, rows: ArrayLike, columns: ArrayLike, values: ArrayLike, shape: tuple[int, int]) -> Csr:
        """Entries come out sorted within each row, with repeats summed."""
        return cls.from_scipy(coo_array((floats(values), (ints(rows), ints(columns))), shape=shape))

    @classmethod
    def stack(cls, blocks: Sequence[Csr]) -> Csr:
        """The blocks' rows, one block under another."""
        return cls(
            offsets(np.concatenate([block.counts for block in blocks])),
            np.concatenate([block.indices for block in blocks]),
            np.concatenate([block.data for block in blocks]),
            max(block.width for block in blocks),
        )

    def scipy(self) -> Any:
        """A SciPy array that shares this one's indices and data."""
        indptr = self.indptr.astype(np.int32) if len(self.indices) < 2**31 else self.indptr
        return csr_array((self.data, self.indices, indptr), shape=self.shape)

    @property
    def height(self) -> int:
        return len(self.indptr) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def counts(self) -> Offsets:
        """The number of entries in each row."""
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def rows(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(self.height, dtype=np.int32), self.counts)

    def column_counts(self) -> Offsets:
        return self._by_column(None).astype(np.int64, copy=False)

    def column_sums(self) -> NDArray[np.float64]:
        return self._by_column(self.data)

    def _by_column(self, weights: Floats | None) -> NDArray[Any]:
        """In runs, because bincount copies whatever it is given into 64 bits."""
        size = max(_RUN, 4 * self.width)
        runs = (slice(start, start + size) for start in range(0, len(self.indices) or 1, size))
        return reduce(
            np.add, (np.bincount(self.indices[r], None if weights is None else weights[r], self.width) for r in runs)
        )

    def row_sums(self) -> Floats:
        sums, filled = np.zeros(self.height, np.float32), np.flatnonzero(self.counts)
        sums[filled] = np.add.reduceat(self.data, self.indptr[filled], dtype=np.float64)
        return sums

    def row_squares(self) -> Floats:
        """Each row's squared length."""
        return self.with_data(self.data**2).row_sums()

    def with_data(self, data: ArrayLike) -> Csr:
        return Csr(self.indptr, self.indices, floats(data), self.width)

    def binary(self) -> Csr:
        """With 1 for each entry."""
        return self.with_data(np.ones_like(self.data))

    def scale_rows(self, factors: ArrayLike) -> Csr:
        return self.with_data(self.data * np.repeat(floats(factors), self.counts))

    def plus(self, other: Csr) -> Csr:
        return Csr.from_scipy(self.scipy() + other.scipy())

    def first_columns(self, width: int) -> Csr:
        return self.keep(self.indices < width)._replace(width=width)

    def transpose(self) -> Csr:
        indptr = offsets(self.column_counts())
        return Csr(indptr, *transposed(self.indptr, ints(self.indices), floats(self.data), indptr.copy()), self.height)

    def span(self, start: int, stop: int) -> Csr:
        """Rows start to stop, as a view."""
        if stop - start == len(self.indptr) - 1:
            return self
        first, last = self.indptr.item(start), self.indptr.item(stop)
        return Csr(self.indptr[start : stop + 1] - first, self.indices[first:last], self.data[first:last], self.width)

    def take(self, rows: Indices) -> Csr:
        indptr, entries = runs_of(self.indptr, rows)
        return Csr(indptr, self.indices[entries], self.data[entries], self.width)

    def narrowed(self) -> tuple[Csr, Offsets]:
        """Without its empty columns, and which columns are left."""
        if len(self.indices) < self.width:  # One user's history must not cost as much as the whole catalogue.
            kept, columns = np.unique(self.indices, return_inverse=True)
            return Csr(self.indptr, ints(columns), self.data, len(kept)), kept.astype(np.int64)
        used = self.column_counts() > 0
        places = ints(np.cumsum(used) - 1)
        return Csr(self.indptr, places[self.indices], self.data, int(used.sum())), np.flatnonzero(used)

    def keep(self, entries: Mask) -> Csr:
        """The same shape, with only the marked entries."""
        return Csr(offsets(entries)[self.indptr], self.indices[entries], self.data[entries], self.width)
