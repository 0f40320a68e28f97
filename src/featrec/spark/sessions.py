"""Finding or starting a Spark session, and what its failures look like to the caller."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import pyspark
from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from featrec.errors import FeatrecError, InputError

_LOOPBACK = "127.0.0.1"
_DEFAULTS = {
    "spark.app.name": "featrec",
    "spark.ui.showConsoleProgress": "false",
    # Vectors come back to the driver, and featrec checks for itself that they fit.
    "spark.driver.maxResultSize": "0",
    # Vectors of floats do not compress.
    "spark.broadcast.compress": "false",
    # pandas and Polars can write nanoseconds, which Spark would refuse.
    "spark.sql.legacy.parquet.nanosAsLong": "true",
}
_ON_ONE_MACHINE = {
    "spark.driver.host": _LOOPBACK,
    "spark.driver.bindAddress": _LOOPBACK,
    "spark.ui.enabled": "false",
    # A failure reaches the caller as an exception anyway.
    "spark.log.level": "OFF",
}


@contextmanager
def session(master: str, config: Mapping[str, str] | None = None) -> Iterator[SparkSession]:
    """A session that lasts for the block. With a `local...` master it listens on loopback only, and has no UI."""
    if SparkContext._active_spark_context is not None:  # Of any thread, since ours would join it and then stop it.
        raise InputError("a Spark session is already running; pass it as spark=, or stop it first")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise FeatrecError("Spark needs Java 17 or later, and there is none; install it, or set JAVA_HOME")
    settings = dict(_DEFAULTS)
    with ExitStack() as stack:
        if master.startswith("local"):
            folder = stack.enter_context(TemporaryDirectory(prefix="featrec-"))
            settings |= _ON_ONE_MACHINE | {"spark.checkpoint.dir": folder}
            stack.enter_context(_environment(_local_variables()))
        conf = SparkConf().setMaster(master).setAll(list((settings | dict(config or {})).items()))
        with spark_failures(f"cannot start Spark on {master}"):
            spark = SparkSession.builder.config(conf=conf).getOrCreate()
        stack.callback(spark.stop)
        yield spark


def _local_variables() -> dict[str, str]:
    # The last two let `local-cluster` launch its executors from the copy of Spark that pip installed.
    usual = {"PYSPARK_PYTHON": sys.executable, "SPARK_HOME": pyspark.__path__[0], "SPARK_SCALA_VERSION": "2.13"}
    return {name: os.environ.get(name, value) for name, value in usual.items()} | {"SPARK_LOCAL_IP": _LOOPBACK}


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def running(spark: SparkSession | None, *sources: Any) -> SparkSession:
    """The session that was given, or that of a DataFrame, or the active one."""
    owners = (source.sparkSession for source in sources if isinstance(source, DataFrame))
    spark = spark or next(owners, None) or SparkSession.getActiveSession()
    if spark is None:
        raise InputError("no Spark session is running; start one, as in: with featrec.spark.session(MASTER)")
    if not hasattr(spark, "sparkContext"):
        raise InputError("Spark Connect has no RDDs, which featrec needs; use a classic session, as spark-submit gives")
    return spark


@contextmanager
def spark_failures(doing: str) -> Iterator[None]:
    """Spark's errors as one line. The whole is kept as the cause."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        text = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else str(error)
        lines = (text or type(error).__name__).strip().splitlines()
        raised_in_python = [line for line in lines if line.split(":")[0].endswith("Error") and line[0].isalpha()]
        raise FeatrecError(f"{doing}: {(raised_in_python or lines)[0][:400]}") from error
