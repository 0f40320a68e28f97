"""Spark DataFrames and Parquet paths, as the `Table`s that the ordinary reading code takes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from featrec.data.io.columnar import from_arrow
from featrec.data.io.table import File, Table
from featrec.data.sources import Source, read_table
from featrec.errors import FeatrecError, InputError
from featrec.spark.sessions import spark_failures

POSITION = "featrec_position"
"""A row's file or partition, and its number there, as `monotonically_increasing_id` packs them."""
_FILE, _START = "featrec_file", "featrec_start"
_ROW_BITS = 33
_HEAD_ROWS = 100_000


@dataclass(frozen=True)
class _Placed(Table):
    """A table whose rows come from several files or partitions. `kept` holds their positions."""

    parts: tuple[str, ...] = ()

    def error(self, row: int, column: str, problem: str) -> InputError:
        assert self.kept is not None
        part, number = divmod(self.kept[row], 1 << _ROW_BITS)
        name = self.parts[part] if self.parts else f"{self.name}, partition {part}"
        return Table(self.frame, name).error(number, column, problem)


@dataclass(frozen=True)
class Origin:
    """What an executor needs to know of where its rows came from."""

    what: str
    file: File
    parts: tuple[str, ...] = ()

    def table(self, rows: pl.DataFrame) -> Table:
        table = read_table(rows.drop(POSITION), self.what)
        kept = rows[POSITION] if table.kept is None else rows[POSITION].gather(table.kept)
        table = replace(table, name=str(self.file.path) or table.name, kept=kept, file=self.file)
        return _Placed(**vars(table), parts=self.parts)


@dataclass(frozen=True)
class Distributed:
    """Events or tags that stay on the cluster."""

    frame: DataFrame
    """With the column `POSITION`."""
    origin: Origin
    head: Table
    """The first rows, from which the columns' roles are told."""

    @classmethod
    def open(cls, spark: SparkSession, source: Source, what: str) -> Distributed:
        if isinstance(source, DataFrame):
            frame, origin = source.withColumn(POSITION, sql.monotonically_increasing_id()), Origin(what, File(""))
        elif isinstance(source, str | os.PathLike | File):
            file = source if isinstance(source, File) else File(source)
            frame, parts = _read_parquet(spark, str(file.path))
            origin = Origin(what, file, parts)
        else:
            raise InputError(
                f"on Spark, {what} must be a Spark DataFrame or a Parquet path, not {type(source).__name__}"
            )
        return cls(frame, origin, origin.table(from_arrow(frame.limit(_HEAD_ROWS).toArrow())))


@contextmanager
def _as_parquet(path: str) -> Iterator[None]:
    try:
        with spark_failures(f"{path} cannot be read on Spark"):
            yield
    except FeatrecError as error:
        if "FOOTER" not in str(error).upper():
            raise
        raise InputError(
            f"{path} is not Parquet, or is cut short, and Spark is given no other files; convert it, as with "
            "polars.scan_csv(CSV, infer_schema=False).sink_parquet(PARQUET), or fit without Spark"
        ) from None


def _read_parquet(spark: SparkSession, path: str) -> tuple[DataFrame, tuple[str, ...]]:
    """Rows are placed by file name and row number, however Spark splits and packs the files."""
    with _as_parquet(path):
        frame = spark.read.parquet(path)
        name, row = (frame.metadataColumn("_metadata")[field] for field in ("file_path", "row_index"))
        # Only a scan spells the names as that column does.
        files = sorted(found[0] for found in frame.select(name).distinct().collect()) if frame.inputFiles()[1:] else []
    if len(files) < 2:
        return frame.withColumn(POSITION, row), (path,)
    starts = spark.createDataFrame(pa.table({_FILE: files, _START: np.arange(len(files), dtype=np.int64) << _ROW_BITS}))
    placed = frame.withColumns({_FILE: name, POSITION: row}).join(sql.broadcast(starts), _FILE)
    return placed.withColumn(POSITION, sql.col(POSITION) + sql.col(_START)).drop(_FILE, _START), tuple(files)


def on_driver(spark: SparkSession, source: Source) -> Any:
    """A catalogue in a form that `Dataset` takes. Only what Spark alone can read is fetched through it."""
    file = source if isinstance(source, File) else File(source) if isinstance(source, str | os.PathLike) else None
    if file is not None and ("://" in str(file.path) or Path(file.path).is_dir()):
        with _as_parquet(str(file.path)):
            table = read_table(from_arrow(spark.read.parquet(str(file.path)).toArrow()), "features")
        return replace(table, name=str(file.path), file=file)
    return from_arrow(source.toArrow()) if isinstance(source, DataFrame) else source
