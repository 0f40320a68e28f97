"""`fit`, `refit` and `inspect`: from exports to a model file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import featrec
from featrec import models
from featrec.cli.cluster import Master, distributed, on_spark
from featrec.cli.options import ModelFile, ModelOutput, Seed, Settings, Threads
from featrec.cli.output import check_output
from featrec.cli.parsing import assignments
from featrec.cli.reading import DataOptions
from featrec.cli.stores import Finish, Store, finishing, store_of
from featrec.cli.terminal import in_shell_terms, progress, say
lazy from featrec.data import Resolved
lazy from featrec.service.store.export import export_tables


def fit(
    data: DataOptions,
    output: ModelOutput,
    model: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(models.NAMES)}.")] = "fcr",
    settings: Settings = None,
    seed: Seed = 0,
    threads: Threads = None,
    master: Master = None,
    store: Store = None,
) -> None:
    """Fit a model to your exports and save it."""
    check_output(output, *data.paths)
    fitting = _Fit(output, model, assignments("--set", settings), seed, threads, master)
    fitting.run(data.keywords(), finishing(output, store, data.paths))


def refit(
    model: ModelFile,
    data: DataOptions,
    settings: Settings = None,
    seed: Seed = 0,
    threads: Threads = None,
    master: Master = None,
    store: Store = None,
) -> None:
    """Fit a served model again, on your files and all that `serve` has stored, and replace its file."""

    check_output(model, *data.paths)
    old, keywords, finish = featrec.load(model), data.keywords(), finishing(model, store, data.paths)
    for name in ("event_weights", "half_life", "not_rated", "day_first", "embed"):
        if keywords[name] is None and getattr(old.schema.options, name) != "":
            keywords[name] = getattr(old.schema.options, name)
    fitting = _Fit(model, old.model.name, assignments("--set", settings), seed, threads, master)
    if store_of(model, store):
        export = export_tables(model, store)
        say(f"Stored: {export.summary()}")
        for name, table in zip(("events", "features", "user_features"), export, strict=True):
            if len(table):
                keywords[name].append(table)
    else:
        say(f"There is no store beside {model}. If the service keeps one elsewhere, give it as --store")
    hidden = Resolved(old.hidden)
    del old
    fitting.run(keywords, lambda new: finish(new.hide(hidden)) if finish else new.hide(hidden))


@dataclass(frozen=True)
class _Fit:
    output: Path
    model: str
    settings: dict[str, Any]
    seed: int
    threads: int | None
    master: str | None

    def run(self, data: dict[str, Any], finish: Finish | None) -> None:
        models.settings_for(self.model, self.settings)
        options = {"model": self.model, "seed": self.seed, "threads": self.threads, **self.settings}
        summary: Sequence[str] = []
        if self.master:
            with on_spark(self.master) as spark, progress() as report:
                data = data | {"events": list(map(distributed, data["events"]))}
                fitted = spark.fit(output=self.output, progress=report, **data, **options)
        else:
            with progress() as report:
                dataset = featrec.Dataset(**data, progress=report)
                say(*(summary := dataset.report.summary()))
                fitted = featrec.fit(dataset, progress=report, **options)
        if finish or not self.master:
            (finish(fitted) if finish else fitted).save(self.output)
        say(*(line for line in fitted.report if line not in summary), f"Saved {self.output}")


def inspect(data: DataOptions) -> None:
    """Show how each file and column is read, and what looks wrong."""
    with progress() as report:
        dataset = data.read(report)
    for line in dataset.report.details():
        print(in_shell_terms(line))
