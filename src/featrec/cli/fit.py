"""`fit` and `inspect`: from exports to a model file."""

from typing import Annotated

from typer import Option

import featrec
from featrec import models
from featrec.cli.cluster import Master, on_spark
from featrec.cli.options import ModelOutput, Seed, Settings, Threads
from featrec.cli.output import check_output
from featrec.cli.parsing import assignments
from featrec.cli.reading import DataOptions
from featrec.cli.terminal import in_shell_terms, progress, say


def fit(
    data: DataOptions,
    output: ModelOutput,
    model: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(models.NAMES)}.")] = "fcr",
    settings: Settings = None,
    seed: Seed = 0,
    threads: Threads = None,
    master: Master = None,
) -> None:
    """Fit a model to your exports and save it."""
    check_output(output, *data.paths)
    given = assignments("--set", settings)
    models.settings_for(model, given)
    if master:
        with on_spark(master) as spark, progress() as report:
            options = data.keywords() | given
            fitted = spark.fit(output=output, model=model, seed=seed, threads=threads, progress=report, **options)
        say(*fitted.report, f"Saved {output}")
        return
    with progress() as report:
        dataset = data.read(report)
        summary = dataset.report.summary()
        say(*summary)
        recommender = featrec.fit(dataset, model, seed=seed, threads=threads, progress=report, **given)
    recommender.save(output)
    say(*(line for line in recommender.report if line not in summary), f"Saved {output}")


def inspect(data: DataOptions) -> None:
    """Show how each file and column is read, and what looks wrong."""
    with progress() as report:
        dataset = data.read(report)
    for line in dataset.report.details():
        print(in_shell_terms(line))
