"""`--spark`: the session in which a command runs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Annotated, Any

from typer import Option
lazy import polars as pl

Master = Annotated[
    str | None, Option("--spark", metavar="MASTER", help="Run on Apache Spark, as in local[4] or spark://host:7077.")
]


@contextmanager
def on_spark(master: str) -> Iterator[ModuleType]:
    """`featrec.spark`, with a session running."""
    from featrec import spark

    # featrec hands Spark only Arrow batches, so its doubts about pandas do not apply.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    with spark.session(master):
        yield spark


def distributed(source: Any) -> Any:
    """A Polars table as one of the running session's. Any other source stays as it is."""
    from pyspark.sql import SparkSession

    return SparkSession.active().createDataFrame(source.to_arrow()) if isinstance(source, pl.DataFrame) else source
