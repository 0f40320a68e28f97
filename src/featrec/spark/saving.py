"""The shards as arrays of the model file, fetched one at a time while it is written."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from featrec.core.histories import Histories
from featrec.core.patched import Patched
from featrec.core.sparse import Csr, Offsets, offsets
from featrec.core.timeline import Timeline
from featrec.models.base import Model
from featrec.persistence.archive import Streamed
from featrec.recommender.fitting import fitted_state
from featrec.recommender.state.state import State, popularity
from featrec.spark.dataset import SparkDataset
from featrec.spark.shards import Shard


def state(data: SparkDataset, model: Model) -> State:
    scale = data.scale
    log = Patched.of(_events(data), data.histories(np.zeros(1, np.int64)).blank(1))
    votes = data.total(lambda block: popularity(block, scale))
    return fitted_state(data, model, log, data.features, scale, data.item_counts > 0, votes)


def _events(data: SparkDataset) -> Histories:
    def fetch(part: Callable[[Shard], NDArray[Any]]) -> Iterator[NDArray[Any]]:
        yield from data.shards.map(part).toLocalIterator(prefetchPartitions=True)

    def streamed(name: str, dtype: DTypeLike) -> Any:
        return Streamed(dtype, fetch(attrgetter(name)))

    def matrix(indptr: Any, name: str, width: int) -> Csr:
        return Csr(indptr, streamed(f"{name}.indices", np.int32), streamed(f"{name}.data", np.float32), width)

    def starts(name: str) -> Any:
        return Streamed(np.int64, _chained(fetch(attrgetter(f"{name}.indptr"))))

    timeline = None
    if data.has_timeline:
        items, times = streamed("histories.timeline.items", np.int32), streamed("histories.timeline.times", np.int64)
        timeline = Timeline(starts("histories.timeline"), items, times, data.schema.newest is not None)
    return Histories(
        matrix(offsets(data.user_counts), "histories.events", len(data.items)),
        None if data.scale is None else streamed("histories.ratings", np.float32),
        matrix(starts("histories.tags"), "histories.tags", len(data.vocabulary)) if data.has_tags else None,
        timeline,
    )


def _chained(indptrs: Iterator[Offsets]) -> Iterator[Offsets]:
    """The pieces of the indptr of several matrices, one under another."""
    last = 0
    yield np.zeros(1, np.int64)
    for indptr in indptrs:
        yield indptr[1:] + last
        last += indptr[-1]
