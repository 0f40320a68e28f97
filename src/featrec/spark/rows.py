"""`Rows` on a cluster: one job for each `apply`, always straight from the cached blocks, so lineage never grows."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple
from zipimport import zipimporter

import numpy as np
from numpy.typing import NDArray
from pyspark import RDD, Broadcast

from featrec.core.simd import zeros
from featrec.core.sparse import Csr, Floats, Ints, Offsets, ints, offsets
from featrec.core.threads import balanced_spans
from featrec.spark.cluster import Cluster, exchange, total

Spans = list[tuple[int, int]]
Entries = tuple[Ints, Ints, Floats]

# Past this many bytes, a second copy of the shared vectors costs more in memory than its alignment saves in time.
_COPY_BELOW = 256 << 20


class Block(NamedTuple):
    start: int
    """The number of its first row."""
    matrix: Csr


@dataclass(frozen=True)
class Layout:
    """How rows are cut into partitions. It follows from the data alone, so results do not depend on the cluster."""

    entries: float
    rows: int
    """The most that a partition should have of each."""

    def spans(self, counts: Offsets) -> Spans:
        indptr = offsets(counts)
        # A power of two keeps the cores of most clusters evenly busy.
        parts = 2 ** int(np.ceil(np.log2(max(indptr[-1] / self.entries, 2))))
        return [
            (first, min(first + self.rows, stop))
            for start, stop in balanced_spans(indptr, parts) or [(0, 0)]  # No features, say.
            for first in range(start, max(stop, 1), self.rows)
        ]


class SparkRows:
    """A sparse matrix as one `Block` in each partition."""

    def __init__(self, cluster: Cluster, blocks: RDD[Block]) -> None:
        self.cluster, self.blocks = cluster, cluster.keep(blocks)
        sizes = self.blocks.map(lambda block: (block.start, block.matrix.counts, block.matrix.width)).collect()
        self.spans: Spans = [(start, start + len(counts)) for start, counts, _ in sizes]
        self.counts: Offsets = np.concatenate([counts for _, counts, _ in sizes])
        self.shape: tuple[int, int] = len(self.counts), sizes[0][2]

    def apply[R](
        self, kernel: Callable[..., R], shared: tuple[Any, ...] = (), state: tuple[NDArray[Any], ...] = ()
    ) -> list[R]:
        """`shared` is broadcast. A task carries its slices of `state`, and returns those that the kernel changed."""
        context = self.cluster.context
        slices = [[array[start:stop] for array in state] for start, stop in self.spans]
        broadcast = context.broadcast(shared)
        try:
            # By name, since a pickled Numba function would be compiled again by every worker.
            task = partial(_run, kernel.__module__, kernel.__name__, broadcast)
            outcomes = self.blocks.zip(context.parallelize(slices, len(slices))).map(task).collect()
        finally:
            broadcast.destroy()
        for views, (_, changes) in zip(slices, outcomes, strict=True):
            for number, array in changes.items():
                views[number][:] = array
        return [result for result, _ in outcomes]

    def transpose(self, layout: Layout, column_counts: Offsets | None = None) -> SparkRows:
        if column_counts is None:
            column_counts = total(self.blocks, lambda block: block.matrix.column_counts())
        spans, width = layout.spans(column_counts), self.shape[0]

        def deal(block: Block) -> Iterator[tuple[int, int, Entries]]:
            flipped = block.matrix.transpose()
            for partition, span in enumerate(spans):
                piece = flipped.span(*span)
                yield partition, block.start, (piece.rows, ints(piece.indices + block.start), piece.data)

        def join(partition: int, arrivals: Any) -> Iterator[Block]:
            (start, stop), (pieces,) = spans[partition], arrivals
            rows, columns, values = map(np.concatenate, zip(*pieces, strict=True))
            yield Block(start, Csr.from_entries(rows, columns, values, (stop - start, width)))

        return SparkRows(self.cluster, exchange(self.blocks, deal, len(spans)).mapPartitionsWithIndex(join))


def _run(
    module: str, name: str, shared: Broadcast[tuple[Any, ...]], task: tuple[Block, Sequence[NDArray[Any]]]
) -> tuple[Any, dict[int, NDArray[Any]]]:
    quicken_worker()
    block, given = task
    state = [aligned_copy(array) for array in given]
    fixed = (aligned_copy(value, if_small=True) if _holds_vectors(value) else value for value in shared.value)
    result = getattr(import_module(module), name)(block.matrix, *fixed, *state)
    return result, {number: array for number, array in enumerate(state) if not np.array_equal(array, given[number])}


def quicken_worker() -> None:
    """Around every task PySpark rereads the index of each zip file on its path, which outlasts a small half-step.

    A finder that is dropped here is made again if an import needs it.
    """
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]


def _holds_vectors(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype == np.float32


def aligned_copy(array: NDArray[Any], if_small: bool = False) -> NDArray[Any]:
    """Unpickled vectors straddle cache lines, which slows every load."""
    if if_small and array.nbytes >= _COPY_BELOW:
        return array
    copy = zeros(*array.shape) if _holds_vectors(array) else np.empty_like(array)
    copy[:] = array
    return copy
