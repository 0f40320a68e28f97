"""The users' side of implicit ALS, kept on the executors. In an epoch only the items' vectors pass through the driver.

The users' half-step broadcasts the items. The items' half-step shuffles each user's vector to the partitions of items
that have an event of theirs, as Spark's own ALS does. The kernel is the one of a single machine.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyspark import RDD, Broadcast

from featrec.core.simd import zeros
from featrec.core.sparse import Csr, Floats, Ints, ints
from featrec.core.threads import Rows, Workers
from featrec.solvers.implicit_als import HalfStep, RowState, Side
from featrec.solvers.implicit_als_kernels import solve_rows
from featrec.spark.cluster import total
from featrec.spark.rows import Block, Spans, SparkRows, aligned_copy, quicken_worker

_CHECKPOINT_EVERY = 10
"""Half-steps. Each builds on the one before, and Spark's stack overflows on a long enough lineage."""
_EVENTS = -1
"""Sorts a partition's events before the users that arrive for them."""


class Held(NamedTuple):
    """One partition's users."""

    start: int
    vectors: Floats
    scales: Floats
    penalties: Floats

    def turned(self, bases: tuple[Floats, ...]) -> Floats:
        vectors = self.vectors
        for basis in bases:
            vectors = vectors @ basis
        return vectors


class ShardedSide(Side):
    """A side with no prior, whose `vectors` stay zero on the driver until `gather`."""

    def __init__(self, events: SparkRows, factors: int, scales: Floats, penalties: Floats) -> None:
        super().__init__(events, factors, scales, penalties)
        self._rows, self._cluster = events, events.cluster
        given = self._cluster.share((self.scales, self.penalties))
        self._held = self._cluster.cache(events.blocks.map(partial(_blank, given, self.vectors.shape[1])))
        self._bases: tuple[Floats, ...] = ()
        """The turns since its last half-step, which the executors make when they next read the vectors."""
        self._steps = 0
        self._routes: tuple[RDD[list[Ints]], RDD[Any]] | None = None

    def gather(self) -> Floats:
        for held in self._held.toLocalIterator(prefetchPartitions=True):
            self.vectors[held.start : held.start + len(held.vectors)] = held.turned(self._bases)
        self._held.unpersist()
        return self.vectors

    def _gram(self, workers: Workers) -> NDArray[np.float64]:
        return self._squares

    def _turn(self, basis: Floats, workers: Workers) -> None:
        self._bases += (basis,)

    def _solve_rows(self, fixed: Side, terms: HalfStep, workers: Workers) -> None:
        context, before = self._cluster.context, self._held
        shared = self._cluster.share((fixed.vectors, fixed.scales, terms, self._bases))
        self._steps += 1
        solved = self._rows.blocks.zip(before).map(partial(_solve_users, shared))
        is_due = self._steps % _CHECKPOINT_EVERY == 0 and context.getCheckpointDir() is not None
        self._held, self._bases = (self._cluster.keep if is_due else self._cluster.cache)(solved), ()
        self._squares = total(self._held, _square)
        before.unpersist()
        shared.unpersist()

    def _hold_for(self, events: Rows, terms: HalfStep, state: RowState) -> None:
        assert isinstance(events, SparkRows)
        context, partitions = self._cluster.context, len(events.spans)
        if self._routes is None:
            routes = self._cluster.cache(self._rows.blocks.map(partial(_route, events.spans)))
            self._routes = routes, events.blocks.mapPartitionsWithIndex(_narrow).partitionBy(partitions, int)
        routes, blocks = self._routes
        arrivals = routes.zip(self._held).flatMap(partial(_send, self._bases)).partitionBy(partitions, int)
        shared = context.broadcast((events.spans, terms, state))
        try:
            # Two RDDs that were partitioned alike unite partition by partition, with no pass through Python.
            united = context.union([blocks, arrivals])
            assert united.getNumPartitions() == partitions
            outcomes = united.mapPartitionsWithIndex(partial(_solve_items, shared)).collect()
        finally:
            shared.destroy()
        arrivals.cleanShuffleDependencies()
        for (start, stop), (vectors, stiffness) in zip(events.spans, outcomes, strict=True):
            state.vectors[start:stop], state.stiffness[start:stop] = vectors, stiffness


def _blank(given: Broadcast[tuple[Floats, Floats]], width: int, block: Block) -> Held:
    scales, penalties = (array[block.start : block.start + block.matrix.height] for array in given.value)
    return Held(block.start, np.zeros((len(scales), width), np.float32), scales, penalties)


def _solve_users(shared: Broadcast[Any], task: tuple[Block, Held]) -> Held:
    quicken_worker()
    (block, held), (items, item_scales, (gram, share, steps), bases) = task, shared.value
    vectors = aligned_copy(held.turned(bases))
    state = RowState(vectors, held.scales, held.penalties, zeros(len(vectors), 0), np.ones(len(vectors), np.float32))
    solve_rows(block.matrix, aligned_copy(items, if_small=True), item_scales, gram, share, steps, *state)
    return held._replace(vectors=vectors)


def _square(held: Held) -> NDArray[np.float64]:
    vectors = held.vectors.astype(np.float64)
    return vectors.T @ vectors


def _route(spans: Spans, block: Block) -> list[Ints]:
    """For each partition of items, the block's users who have one of them."""
    audiences = block.matrix.transpose()
    return [ints(np.flatnonzero(audiences.span(*span).column_counts())) for span in spans]


def _narrow(partition: int, blocks: Iterable[Block]) -> Iterator[tuple[int, tuple[int, Csr]]]:
    """The items' events, with their users numbered in the order in which they will arrive."""
    (block,) = blocks
    yield partition, (_EVENTS, block.matrix.narrowed()[0])


def _send(bases: tuple[Floats, ...], task: tuple[list[Ints], Held]) -> Iterator[tuple[int, tuple[int, Any]]]:
    routes, held = task
    vectors = held.turned(bases)
    for partition, users in enumerate(routes):
        yield partition, (held.start, (vectors[users], held.scales[users]))


def _solve_items(shared: Broadcast[Any], partition: int, arrivals: Iterable[Any]) -> Iterator[tuple[Floats, Floats]]:
    quicken_worker()
    spans, (gram, share, steps), whole = shared.value
    events, *pieces = (piece for _, piece in sorted((keyed for _, keyed in arrivals), key=itemgetter(0)))
    state = RowState._make(aligned_copy(array[slice(*spans[partition])]) for array in whole)
    vectors, scales = zip(*pieces, strict=True)
    users = np.concatenate(vectors, out=zeros(events.width, state.vectors.shape[1]))
    solve_rows(events, users, np.concatenate(scales), gram, share, steps, *state)
    yield state.vectors, state.stiffness
