"""From tables on a cluster to a model file."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from featrec import models
from featrec.core.progress import Progress, silent
from featrec.core.threads import Workers
from featrec.data.io.table import Columns
from featrec.data.options import ReadOptions
from featrec.data.sources import Source, several
from featrec.errors import FeatrecWarning, InputError
from featrec.models.base import Run
from featrec.options import read_threads, whole_number
from featrec.recommender import Recommender, load
from featrec.recommender.state import storage
from featrec.spark import saving
from featrec.spark.cluster import Cluster
from featrec.spark.dataset import Census, SparkDataset
from featrec.spark.memory import Footprint, check_memory
from featrec.spark.sessions import running, spark_failures
from featrec.spark.training import MODELS, train


def fit(
    events: Source,
    features: Source | None = None,
    tags: Source | None = None,
    *,
    output: str | os.PathLike[str],
    model: str = "fcr",
    spark: SparkSession | None = None,
    user_features: Source | None = None,
    embed: str | os.PathLike[str] | None = None,
    names: Source | Mapping[str, Source] | None = None,
    columns: Columns | None = None,
    event_weights: Mapping[str, float] | None = None,
    half_life: float | None = None,
    not_rated: str | float | None = None,
    day_first: bool | None = None,
    missing_ids: Mapping[str, Any] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Recommender:
    """Fit on a cluster, write the model file `output` on the driver's disk, and return it loaded.

    Events and tags are Spark DataFrames or Parquet paths, and stay on the cluster. Features and user_features are read
    on the driver, from those or any source of `Dataset`. The other keywords are those of `Dataset` and `featrec.fit`;
    `threads` are the driver's.
    """
    parsed = _settings(model, settings)
    options = ReadOptions.checked(event_weights, half_life, not_rated, day_first, missing_ids, embed)
    seed, threads = whole_number("seed", seed, 0), read_threads(threads)
    _check_output(Path(output).expanduser())
    with spark_failures("the fit failed on Spark"), Cluster(running(spark, *several(events))) as cluster:
        progress("Reading", 0, 0)
        census = Census(cluster, events, features, tags, names, columns, options, user_features, progress)
        footprint = Footprint.of(census, model, parsed)
        check_memory(cluster, footprint)
        progress("Indexing", 0, 0)
        data = SparkDataset(census, footprint.layout)
        _warn(*data.report.warnings)
        with Workers.start(threads) as workers:
            fitted = train(model, data, parsed, Run(seed, workers, progress))
        _warn(*fitted.warnings)
        progress("Saving", 0, 0)
        storage.write(saving.state(data, fitted), output)
    return load(output)


def _settings(model: str, given: Mapping[str, Any]) -> Any:
    settings = models.settings_for(model, given)
    if model not in MODELS:
        raise InputError(f"{model} does not train on Spark; choose from {', '.join(MODELS)}, or fit it on one machine")
    if getattr(settings, "factorizer", "als") != "als":
        raise InputError("on Spark the factorizer must be als; the others need all the feature ratings in one place")
    return settings


def _check_output(path: Path) -> None:
    """Now, and not after hours of training."""
    if path.is_dir() or not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: name a file in a writable folder on the driver's own disk")


def _warn(*messages: str) -> None:
    for message in messages:
        warnings.warn(message, FeatrecWarning, stacklevel=3)
