"""Everyone's lists: each executor maps the model file, and runs the ordinary top-k on runs of users."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Unpack

import polars as pl
import pyarrow as pa
from pyspark import SparkFiles
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from featrec.data.io.table import File
from featrec.data.read.id_lists import read_items
from featrec.options import Options
from featrec.recommender import Recommender, load
from featrec.spark.sessions import running, spark_failures

_MOST_USERS = 500_000
"""In one task, and so in one file."""
# Spark has no unsigned or categorical types.
_TYPES: dict[Any, Any] = {
    **dict.fromkeys([pl.UInt8, pl.UInt16, pl.UInt32], pl.Int64),
    **dict.fromkeys([pl.UInt64, pl.Int128], pl.Decimal(38, 0)),
    pl.Categorical: pl.String,
}


def recommend_all(
    model: Recommender | str | os.PathLike[str],
    output: str | os.PathLike[str],
    k: int = 10,
    *,
    spark: SparkSession | None = None,
    **options: Unpack[Options],
) -> None:
    """Write the table of `Recommender.recommend_all`, with the same options, as a new folder of Parquet files."""
    spark = running(spark)
    recommender = model if isinstance(model, Recommender) else load(model)
    if isinstance(options.get("candidates"), str | os.PathLike | File):  # Executors may not see the driver's files.
        options["candidates"] = read_items(options["candidates"])
    users = recommender.users
    # This checks the options before any job starts.
    schema = from_arrow_schema(_to_arrow(recommender.recommend(users.head(1), k, **options)).schema)
    tasks = max(spark.sparkContext.defaultParallelism, -(-len(users) // _MOST_USERS))
    with spark_failures(f"cannot write the lists to {output}"):
        task = partial(_lists, _ship(spark, recommender), -(-len(users) // tasks), k, options)
        spark.range(tasks, numPartitions=tasks).mapInArrow(task, schema).write.parquet(str(output))


def _ship(spark: SparkSession, recommender: Recommender) -> str:
    """Spark hands an added file to every executor that joins later, so it lives in the session's own folder."""
    folder = Path(mkdtemp(dir=SparkFiles.getRootDirectory()))
    path = folder / f"{folder.name}.featrec"
    recommender.save(path)
    spark.sparkContext.addFile(str(path))
    return path.name


def _lists(name: str, size: int, k: int, options: Options, batches: Iterable[Any]) -> Iterator[Any]:
    recommender = load(SparkFiles.get(name))
    for number in (number for batch in batches for number in batch["id"].to_pylist()):
        users = recommender.users.slice(number * size, size)
        for table in recommender.recommend_batches(users, k, threads=1, **options):
            yield from _to_arrow(table).to_batches()


def _to_arrow(table: pl.DataFrame) -> Any:
    arrow = table.cast(_TYPES).to_arrow()
    types = [pa.string() if pa.types.is_large_string(field.type) else field.type for field in arrow.schema]
    return arrow.cast(pa.schema(zip(arrow.column_names, types, strict=True)))
