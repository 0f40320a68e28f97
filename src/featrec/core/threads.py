"""Threads over fixed blocks of rows.

Kernels are serial and release the GIL. Blocks depend on the data alone, so no result depends on the thread count.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from featrec.core.sparse import Csr, Offsets

BLOCK_ROWS = 2048
_MIN_BLOCK_COST = 10_000
_MAX_BLOCKS = 128
_ROW_COST = 4


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _SerialBlas:
    """Holds a process-wide BLAS limit at one while any pool is open; the last to close restores the caller's."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    def __enter__(self) -> None:
        import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which can be limited only once it is loaded.

        with self._lock:
            if not self._holders:
                self._limits = _in_passing(lambda: _libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
            self._holders += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                _in_passing(self._limits.restore_original_limits)


@lru_cache(1)
def _libraries(_modules: int) -> ThreadpoolController:
    """The search takes milliseconds, so it is repeated only when an import may have brought another BLAS."""
    return ThreadpoolController()


def _limit_this_thread() -> Any:
    """MKL, and OpenBLAS on OpenMP, keep a limit for each thread: they are those that `_SerialBlas` has not reached."""
    blas = _libraries(len(sys.modules)).select(user_api="blas")
    unheld = [library.filepath for library in blas.lib_controllers if library.num_threads != 1]
    return blas.select(filepath=unheld).limit(limits=1)


def _in_passing[R](call: Callable[[], R]) -> R:
    """Call in a thread that then ends: threadpoolctl ignores other threads while the one that set a limit lives."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call).result()


_serial_blas = _SerialBlas()


@dataclass(frozen=True)
class Workers:
    """Runs tasks in the calling thread and on `helpers` more."""

    pool: ThreadPoolExecutor | None = None
    helpers: int = 0

    @classmethod
    @contextmanager
    def start(cls, threads: int | None = None) -> Iterator[Workers]:
        """A pool that lasts for one job, so that a fork never inherits dead threads."""
        threads = threads or available_threads()
        with _serial_blas, _limit_this_thread(), ThreadPoolExecutor(threads, "featrec", _limit_this_thread) as pool:
            yield cls(pool, threads - 1)

    def map[T, R](self, task: Callable[[T], R], inputs: Iterable[T]) -> list[R]:
        """Results in input order. A task must not call `map` on the same pool.

        The caller works too, and nobody sleeps between tasks: waking a thread can cost more than a small task.
        """
        waiting, results = deque(enumerate(inputs)), dict[int, R]()

        def work() -> None:
            try:
                while (next_up := _first(waiting)) is not None:
                    results[next_up[0]] = task(next_up[1])
            finally:
                waiting.clear()  # After a failure or an interrupt, the others stop too.

        helping = [self.pool.submit(work) for _ in range(min(self.helpers, len(waiting) - 1))] if self.pool else []
        work()
        for helper in helping:
            if not helper.cancel():
                helper.result()
        return [results[place] for place in range(len(results))]

    def by_rows(self, task: Callable[[slice], object], height: int) -> None:
        """Call `task` on runs of rows whose vectors fit the cache."""
        self.map(task, (slice(*span) for span in spans(height, BLOCK_ROWS)))


def _first[T](queue: deque[T]) -> T | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


SERIAL = Workers()


def spans(length: int, size: int) -> list[tuple[int, int]]:
    """Cut range(length) into runs of at most `size`."""
    return [(start, min(start + size, length)) for start in range(0, length, size)]


def balanced_spans(indptr: Offsets, blocks: int | None = None) -> list[tuple[int, int]]:
    """Cut a sparse matrix's rows into runs of about equal work: at most `blocks`, or as many as suit threads."""
    height = len(indptr) - 1
    total = int(indptr[-1]) + _ROW_COST * height
    blocks = blocks or min(total // _MIN_BLOCK_COST, _MAX_BLOCKS) // 2 * 2
    if blocks < 2:
        return [(0, height)]
    cost = indptr + _ROW_COST * np.arange(height + 1)
    return list(pairwise(np.unique(np.searchsorted(cost, np.linspace(0, total, blocks + 1))).tolist()))


class Rows(Protocol):
    """A sparse matrix that training reads a block of rows at a time, in this process or on a cluster."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def counts(self) -> Offsets: ...

    def apply[R](
        self, kernel: Callable[..., R], shared: tuple[Any, ...] = (), state: tuple[NDArray[Any], ...] = ()
    ) -> list[R]:
        """Call `kernel(block, *shared, *state)` on each block, and return its results in row order.

        `shared` is read-only. Each array in `state` has one row per matrix row; the kernel gets the block's
        slice and may change it in place. `kernel` must be a module-level function.
        """
        ...


@dataclass(frozen=True)
class LocalRows:
    """`Rows` in memory, on a thread pool."""

    matrix: Csr
    workers: Workers = SERIAL

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @cached_property
    def counts(self) -> Offsets:
        return self.matrix.counts

    @cached_property
    def _blocks(self) -> list[tuple[slice, Csr]]:
        return [(slice(*span), self.matrix.span(*span)) for span in balanced_spans(self.matrix.indptr)]

    def apply[R](
        self, kernel: Callable[..., R], shared: tuple[Any, ...] = (), state: tuple[NDArray[Any], ...] = ()
    ) -> list[R]:
        return self.workers.map(lambda b: kernel(b[1], *shared, *(array[b[0]] for array in state)), self._blocks)
