"""What must fit where. The estimates are low ones, so that no fit that would succeed is refused."""

from dataclasses import dataclass
from typing import Any

from featrec.core.simd import padded
from featrec.errors import InputError
from featrec.models.fcr.settings import RankingSettings
from featrec.recommender.memory import NEVER_REFUSED, bytes_free
from featrec.spark.cluster import Cluster
from featrec.spark.dataset import Census
from featrec.spark.rows import Layout

PARTITION_ENTRIES = 4_000_000
# A task carries its rows' vectors, and Spark refuses one above spark.rpc.message.maxSize: 128 MB by default.
_TASK_BYTES = 64 << 20
_RATING_ARRAYS = 5


@dataclass(frozen=True)
class Footprint:
    """The sizes that a fit's memory grows with. The number of events is not among them."""

    users: int
    items: int
    features: int
    vector_bytes: int
    state_bytes: int
    """What a task carries for each of its rows, at most."""
    entries_per_event: float = 1
    shares_users: bool = True
    """Whether the users' vectors are broadcast, as they are for all but `fcr` on implicit feedback."""

    @classmethod
    def of(cls, census: Census, model: str, settings: Any) -> Footprint:
        catalogue = census.item_table.features.base
        sizes = len(census.users), *catalogue.shape
        vector = 4 * padded(settings.factors or RankingSettings().factors)
        if model != "fcr":  # Each rating becomes one for each of the item's features.
            return cls(*sizes, vector, 2 * vector, max(len(catalogue.data) / catalogue.height, 1))
        rating = 4 * _RATING_ARRAYS * padded(settings.rating().factors + 1) if census.rated else 0
        return cls(*sizes, vector, max(2 * vector, rating), shares_users=census.rated)

    @property
    def layout(self) -> Layout:
        return Layout(PARTITION_ENTRIES / self.entries_per_event, _TASK_BYTES // self.state_bytes)

    @property
    def side(self) -> int:
        """The most vectors that are broadcast at once, or that come back to the driver in one job."""
        return self.vector_bytes * max(self.users * self.shares_users, self.items)

    @property
    def model(self) -> int:
        return self.vector_bytes * (self.users + 2 * self.items + 2 * self.features)


def check_memory(cluster: Cluster, footprint: Footprint) -> None:
    context, side = cluster.context, footprint.side
    if footprint.model <= NEVER_REFUSED:
        return
    assert context._jvm is not None
    conf, heap = context._jsc.sc().conf(), context._jvm.Runtime.getRuntime().maxMemory()
    tasks = context.defaultParallelism
    on_executors = min(context.parallelize(range(tasks), tasks).map(lambda _: bytes_free()).collect())
    limits = [
        (footprint.model + side, bytes_free(), "free memory on the driver", "use a larger driver"),
        (2 * side, heap, "heap in the driver's JVM", "raise spark.driver.memory"),
        (side, on_executors, "free memory for each task on an executor", "use larger executors"),
    ]
    for name, default, needed in (
        ("spark.driver.maxResultSize", "1g", side),
        ("spark.executor.pyspark.memory", "0", side),
    ):
        if limit := conf.getSizeAsMb(name, default) << 20:  # 0 means no limit.
            limits.append((needed, limit, name, "raise it"))
    for needed, available, what, fix in limits:
        if needed > available:
            raise InputError(
                f"this fit needs at least {needed / 1e9:.1f} GB of {what}, and has {available / 1e9:.1f} GB; "
                f"{fix}, or set fewer factors"
            )
