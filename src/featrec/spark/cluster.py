"""The few things that a fit asks of Spark. Its RDDs hold one large element in each partition."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import reduce
from operator import add, itemgetter
from typing import Any

from pyspark import RDD, Broadcast, StorageLevel
from pyspark.serializers import BatchedSerializer, CPickleSerializer
from pyspark.sql import SparkSession

_FAN_IN = 16


class Cluster(ExitStack):
    """A session for the length of one fit. What the fit cached, broadcast or checkpointed goes when it ends."""

    def __init__(self, spark: SparkSession) -> None:
        super().__init__()
        self.spark, self.context = spark, spark.sparkContext

    def share[T](self, value: T) -> Broadcast[T]:
        """For values that a lost partition would need again."""
        shared = self.context.broadcast(value)
        self.callback(shared.destroy)
        return shared

    def cache[T](self, rdd: RDD[T]) -> RDD[T]:
        # `zip` copies both sides through Python unless they are pickled alike, and this is how `parallelize` does it.
        rdd = rdd._reserialize(BatchedSerializer(CPickleSerializer(), 1)).persist(StorageLevel.MEMORY_AND_DISK)
        self.callback(rdd.unpersist)
        return rdd

    def keep[T](self, rdd: RDD[T]) -> RDD[T]:
        """Cached, and cut off from its lineage if the session has a checkpoint folder.

        A local checkpoint would need no folder, but would be lost with its executor.
        """
        rdd = self.cache(rdd)
        if self.context.getCheckpointDir() is not None:
            rdd.checkpoint()
            self.callback(self._delete_checkpoint, rdd)
        return rdd

    def _delete_checkpoint(self, rdd: RDD[Any]) -> None:
        """Spark would leave the users' events there for good."""
        if (name := rdd.getCheckpointFile()) is not None:
            assert self.context._jvm is not None
            path = self.context._jvm.org.apache.hadoop.fs.Path(name)
            path.getFileSystem(self.context._jsc.hadoopConfiguration()).delete(path, True)


def exchange[T, R](rdd: RDD[T], deal: Callable[[T], Iterable[tuple[int, Any, R]]], partitions: int) -> RDD[list[R]]:
    """Shuffle. `deal` yields (partition, key, piece), and each partition gets its pieces in the order of their keys."""

    def in_order(arrivals: Iterable[tuple[int, tuple[Any, R]]]) -> Iterator[list[R]]:
        yield [piece for _, piece in sorted((keyed for _, keyed in arrivals), key=itemgetter(0))]

    dealt = rdd.flatMap(lambda element: ((partition, (key, piece)) for partition, key, piece in deal(element)))
    return dealt.partitionBy(partitions, int).mapPartitions(in_order)


def total[T, R](rdd: RDD[T], term: Callable[[T], R]) -> R:
    """The sum of the partitions' terms. Unlike `treeReduce`, it adds in a fixed order."""
    terms = rdd.map(term)
    while (size := terms.getNumPartitions()) > _FAN_IN:
        numbered = terms.mapPartitionsWithIndex(lambda number, values: ((number, value) for value in values))
        groups = exchange(numbered, lambda pair: [(pair[0] // _FAN_IN, *pair)], -(-size // _FAN_IN))
        terms = groups.map(lambda group: reduce(add, group))
    return reduce(add, terms.collect())
