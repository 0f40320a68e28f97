"""`evaluate`: compare models on events that they have not seen."""

import warnings
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Option

from featrec.cli.options import Output, Seed, Threads
from featrec.cli.output import check_output, emit, is_read_on_screen
from featrec.cli.parsing import assignments
from featrec.cli.reading import DataOptions
from featrec.cli.terminal import progress, say
from featrec.errors import FeatrecWarning, InputError
lazy import featrec

_MODEL = 'A model to compare, with any settings of its own in quotes: fcr "fcr factors=32" content.  [default: fcr]'
_SPLIT = "k-fold, holdout, time, leave-last-out, new-item or new-user."
_FOLDS = "[default: 5, but 1 for holdout, for leave-last-out and with --cut]"
_METRIC = "rmse, mae, ndcg, recall, precision, map or coverage.  [default: all that suit the data]"


def evaluate(
    data: DataOptions,
    models: Annotated[list[str] | None, Option("--model", metavar="NAME...", help=_MODEL)] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE...", help="Fix a setting in every model that has it.")
    ] = None,
    split: Annotated[str, Option(metavar="NAME", help=_SPLIT)] = "k-fold",
    folds: Annotated[int | None, Option(metavar="N", help=_FOLDS)] = None,
    test_share: Annotated[float | None, Option(metavar="SHARE", help="What each fold holds out, such as 0.1.")] = None,
    cut: Annotated[str | None, Option(metavar="DATE", help="Where the time split's training ends.")] = None,
    metrics: Annotated[list[str] | None, Option("--metric", metavar="NAME...", help=_METRIC)] = None,
    k: Annotated[int, Option("-k", metavar="N", help="The length of the lists.")] = 10,
    min_rating: Annotated[
        float | None, Option(metavar="X", help="The least rating that makes a hit.  [default: 3/4 up the scale]")
    ] = None,
    only_new: Annotated[
        bool, Option("--only-new", help="In the new-item split, rank only the held-out items.")
    ] = False,
    include_seen: Annotated[
        bool, Option("--include-seen", help="List the user's own items too, and count a return to one as a hit.")
    ] = False,
    hits: Annotated[
        list[str] | None, Option("--hits", metavar="TYPE...", help="The event types that are hits.  [default: all]")
    ] = None,
    diversity: Annotated[
        list[float] | None, Option(metavar="X...", help="Also measure each model's lists at these diversities.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML page with plots.")] = None,
    output: Output = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Compare models on held-out events, beside a trivial baseline."""

    check_output(output, *data.paths)
    check_output(report, *data.paths)
    if report is not None:
        if output is not None and output.resolve() == report.resolve():
            raise InputError(f"-o and --report both name {report}; give each its own file")
        import_module("featrec.evaluation.plots")  # A missing extra should stop the command before the fits.

    shared = assignments("--set", settings)
    entrants = [
        (name, assignments("--model", words)) for name, *words in (m.split() or [""] for m in models or ["fcr"])
    ]
    with progress() as show:
        dataset = data.read(show)
        say(*dataset.report.summary())
        # Every fold would repeat them; they are told once, below.
        warnings.simplefilter("ignore", FeatrecWarning)
        evaluation = featrec.evaluate(
            dataset,
            entrants,
            split=split,
            folds=folds,
            test_share=test_share,
            cut=cut,
            metrics=metrics,
            k=k,
            min_rating=min_rating,
            only_new=only_new,
            include_seen=include_seen,
            hits=hits,
            diversity=diversity,
            settings=shared,
            seed=seed,
            threads=threads,
            progress=show,
        )
    say(evaluation.description, *evaluation.notes, *(f"warning: {text}" for text in evaluation.fit_warnings))
    if report is not None:
        evaluation.save_report(report)
    emit(evaluation.readable() if is_read_on_screen(output) else evaluation.table, output)
