"""A data set whose ids and catalogue are on the driver, and whose histories are on the executors."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from featrec.core.histories import Histories
from featrec.core.printing import count
from featrec.core.progress import Progress, silent
from featrec.core.sparse import Csr, Floats, Indices, Offsets, offsets
from featrec.core.threads import Rows
from featrec.data import findings, receipts
from featrec.data.describing import describe_items, describe_users
from featrec.data.entities.blocks import counted
from featrec.data.ids import Ids, id_order
from featrec.data.indexing import UNPAIRED
from featrec.data.io.table import Columns
from featrec.data.numbering import distinct
from featrec.data.options import ReadOptions
from featrec.data.read.inputs import Inputs, read_inputs
from featrec.data.report import Report
from featrec.data.sources import Source, same_source, several
from featrec.errors import InputError
from featrec.spark.als import ShardedSide
from featrec.spark.cluster import Cluster, exchange, total
from featrec.spark.reading import Summary, find_present, read_chunks, summarize, tally
from featrec.spark.rows import Block, Layout, SparkRows
from featrec.spark.shards import Index, Shard, build_shards
from featrec.spark.sources import Distributed, on_driver


class Census:
    """The outcome of one pass over the sources: enough to number everything, and to tell what a fit would need."""

    def __init__(
        self,
        cluster: Cluster,
        events: Source,
        features: Source | None,
        tags: Source | None,
        names: Source | Mapping[str, Source] | None,
        columns: Columns | None,
        options: ReadOptions,
        user_features: Source | None = None,
        progress: Progress = silent,
    ) -> None:
        self.cluster = cluster
        tables = several(events), several(features), several(tags), several(user_features)
        inputs, sources = self._read(*tables, names, columns, options)
        self.summaries = summarize(self.chunks, sources)
        findings.check_events(sum(summary.events for summary in self.summaries), inputs)
        dated = bool(inputs.schema.columns["events"].get("timestamp"))
        self.schema = replace(inputs.schema, newest=find_present(self.chunks) if dated else None)
        counts = tally(self.chunks)

        def ids(kind: str) -> pl.DataFrame:
            return counts.filter(kind=kind).sort(id_order(pl.col("id")))

        users, event_items, self._tags = ids("user"), ids("item")["id"], ids("tag")
        tagged = [(s.head.name, ids(str(n))["id"]) for n, s in enumerate(sources) if s.origin.what == "tags"]
        self.inputs = inputs = replace(inputs, listed=inputs.listed[: len(inputs.listed) - len(tagged)] + tagged)
        self.users, self.user_rows = Ids(users["id"], inputs.user_type, "user"), users["rows"].to_numpy()
        self.items = Ids(distinct(event_items, *(items for _, items in inputs.listed)), inputs.item_type, "item")
        self.warnings = findings.check_overlap(event_items, inputs)[1] + findings.damaged_ids(self.users, self.items)
        uses = self._tags["rows"].to_numpy()
        self.item_table, self._tag_features = describe_items(self.items, inputs, self._tags["id"], uses, progress)
        self.user_table = describe_users(self.users, inputs)
        self.rated = any(summary.ratings for summary in self.summaries)

    def _read(
        self,
        events: list[Source],
        features: list[Source],
        tags: list[Source],
        user_features: list[Source],
        names: Source | Mapping[str, Source] | None,
        columns: Columns | None,
        options: ReadOptions,
    ) -> tuple[Inputs, list[Distributed]]:
        """Read the catalogue and the heads of the rest as one machine would, and start on all rows the same way."""
        spark = self.cluster.spark
        if any(same_source(catalogue, source) for catalogue in (*features, *user_features) for source in events):
            raise InputError("the features are read on the driver, so they cannot be the events; select them apart")
        opened = [Distributed.open(spark, source, "events") for source in events]
        twins = [next((e for s, e in zip(events, opened, strict=True) if same_source(s, t)), None) for t in tags]
        tag_sources = [
            replace(twin, origin=replace(twin.origin, what="tags")) if twin else Distributed.open(spark, source, "tags")
            for source, twin in zip(tags, twins, strict=True)
        ]
        catalogues, people = ([on_driver(spark, source) for source in group] for group in (features, user_features))
        event_heads, tag_heads = ([source.head for source in group] for group in (opened, tag_sources))
        inputs = read_inputs(event_heads, catalogues, tag_heads, names, columns, options, silent, people)

        # Events that were given as tags too are read twice, unless their tags are aspects.
        roles = inputs.schema.columns["events"]
        has_tag = bool(roles.get("tag"))
        if roles["aspects"] and not has_tag:
            tag_sources = [source for source, twin in zip(tag_sources, twins, strict=True) if not twin]
        sources = opened + tag_sources
        parts = [
            read_chunks(source, number, inputs.schema, not (has_tag and any(source is twin for twin in twins)))
            for number, source in enumerate(sources)
        ]
        self.chunks = self.cluster.cache(self.cluster.context.union(parts))
        return inputs, sources

    def index(self) -> Index:
        return Index(
            items=self.items.text,
            tags=self._tags["id"],
            tag_features=self._tag_features,
            n_features=len(self.item_table.vocabulary),
            rated=self.rated,
            weighting=self.schema.weighting,
            positioned=any(summary.positioned for summary in self.summaries),
        )


class SparkDataset:
    """`TrainingData` on a cluster. It is named as in `Dataset`, with `shards` in place of its histories."""

    def __init__(self, census: Census, layout: Layout) -> None:
        self.cluster, self.layout = census.cluster, layout
        self.users, self.items = census.users, census.items
        self.user_table, self.item_table = census.user_table, census.item_table
        self.user_features, self.vectors = self.user_table.learned(len(self.users)), self.item_table.dense()
        self.vocabulary, self.catalogue = self.item_table.vocabulary, self.item_table.features.base
        self.fields, self.unpaired = self.vocabulary.fields, UNPAIRED.to_frame()
        index, spans = census.index(), layout.spans(census.user_rows)
        self.schema = census.schema
        self.has_timeline = index.positioned or self.schema.newest is not None
        self.meta = receipts.joined([census.inputs.meta, *(summary.meta for summary in census.summaries)])
        self.has_tags = len(index.tags) > 0

        shards = build_shards(census.chunks, self.users, census.user_rows, spans, self.cluster.share(index))
        self.shards = self.cluster.keep(shards)
        counts, ranges = zip(*self.shards.map(_outline).collect(), strict=True)
        census.chunks.unpersist()
        self.user_counts: Offsets = np.concatenate(counts)
        self.item_counts: Offsets = self.total(lambda histories: histories.events.column_counts())
        self.scale = (float(np.nanmin(ranges)), float(np.nanmax(ranges))) if census.rated else None
        self.features = self.catalogue
        if self.has_tags:
            self._add_tags()
        warnings = census.warnings + ([] if self.scale is None else findings.odd_scale(self.scale[1]))
        self.report = Report(self._counts(census.summaries), census.inputs.readings, warnings=warnings)

    def _add_tags(self) -> None:
        width = self.catalogue.width
        self.unpaired = pl.concat(self.shards.map(lambda shard: shard.unpaired).collect())
        paired = self.total(lambda histories: histories.tag_counts(width).scipy())
        self.catalogue = counted(self.catalogue, self.unpaired["item"].to_numpy(), self.unpaired["feature"].to_numpy())
        self.features = Csr.from_scipy(self.catalogue.scipy() + paired)

    def _counts(self, summaries: list[Summary]) -> list[str]:
        pairs = int(self.user_counts.sum())
        sizes = {"user": len(self.users), "item": len(self.items), "pair": pairs, "feature": len(self.vocabulary)}
        lines = [
            ", ".join(count(size, noun) for noun, size in sizes.items()),
            "No ratings: implicit feedback" if self.scale is None else "Ratings from {:g} to {:g}".format(*self.scale),
        ]
        if repeats := sum(summary.events for summary in summaries) - pairs:
            lines.append(f"{count(repeats, 'repeated row')} merged")
        if dropped := sum(s.rows - s.events for s in summaries if s.of_events):
            lines.append(f"{count(dropped, 'row')} left out in all, for a missing id or a weight of 0")
        return [*lines, f"Trained on Spark, in {count(self.shards.getNumPartitions(), 'partition')}"]

    def total[R](self, function: Callable[[Histories], R]) -> R:
        """The sum of a function of histories over all the users."""
        return total(self.shards, lambda shard: function(shard.histories))

    def baskets(self, entries: int) -> Csr | None:
        sizes = np.array(self.shards.map(lambda shard: (shard.baskets.height, len(shard.baskets.data))).collect())
        if not (step := -(-int(sizes[:, 1].sum()) // entries)):
            return None
        before = offsets(sizes[:, 0])

        def sample(number: int, shards: Iterable[Shard]) -> Iterator[Csr]:
            return (s.baskets.take(np.arange(-before[number] % step, s.baskets.height, step)) for s in shards)

        return Csr.stack(self.shards.mapPartitionsWithIndex(sample).collect())

    def gather[R](self, function: Callable[[Histories], R]) -> list[R]:
        return self.shards.map(lambda shard: function(shard.histories)).collect()

    def transpose(self, rows: Rows, column_counts: Offsets) -> SparkRows:
        assert isinstance(rows, SparkRows)
        return rows.transpose(self.layout, column_counts)

    def user_side(self, by_user: Rows, factors: int, scales: Floats, penalties: Floats) -> ShardedSide:
        assert isinstance(by_user, SparkRows)
        return ShardedSide(by_user, factors, scales, penalties)

    def cooccurring[R](self, by_user: Rows, longest: int, task: Callable[[Csr, Offsets, Csr], R]) -> list[R]:
        """A history of n items goes to at most n partitions of items, so `longest` bounds the shuffle."""
        assert isinstance(by_user, SparkRows)
        spans = self.layout.spans(self.item_counts)

        def deal(block: Block) -> Iterator[tuple[int, int, Csr]]:
            short = block.matrix.take(np.flatnonzero(block.matrix.counts <= longest))
            audiences = short.transpose()
            for partition, span in enumerate(spans):
                yield partition, block.start, short.take(np.flatnonzero(audiences.span(*span).column_counts()))

        def join(partition: int, arrivals: Any) -> Iterator[R]:
            span, histories = spans[partition], Csr.stack(*arrivals)
            yield task(histories.transpose().span(*span), np.arange(*span), histories)

        return exchange(by_user.blocks, deal, len(spans)).mapPartitionsWithIndex(join).collect()

    def rows(self, matrix: Callable[[Histories], Csr]) -> SparkRows:
        """The matrix that has, for each user, the row that the function gives."""
        return SparkRows(self.cluster, self.shards.map(lambda shard: Block(shard.start, matrix(shard.histories))))

    def histories(self, users: Indices) -> Histories:
        """Fetch a bounded number of users, given in ascending order."""

        def own(shard: Shard) -> Histories:
            rows = users - shard.start
            return shard.histories.take(rows[(rows >= 0) & (rows < shard.histories.events.height)])

        return Histories.stack(self.shards.map(own).collect())


def _outline(shard: Shard) -> tuple[Offsets, list[float]]:
    """Each user's pairs, and the lowest and the highest rating."""
    ratings = np.full(1, np.nan) if shard.histories.ratings is None else shard.histories.ratings
    return shard.histories.events.counts, [np.fmin.reduce(ratings), np.fmax.reduce(ratings)]
