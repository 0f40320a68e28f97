"""`reproduce`: the paper's tables and figures."""

import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from featrec.cli.options import Seed, Threads
from featrec.cli.terminal import progress, say
from featrec.errors import FeatrecWarning
lazy from featrec.evaluation import paper


def reproduce(
    folder: Annotated[
        Path | None, Argument(metavar="[FOLDER]", help="Holds the data sets' folders or zips.  [default: download]")
    ] = None,
    output: Annotated[Path, Option("-o", "--output", metavar="FOLDER", help="Where the report goes.")] = Path(
        "reproduction"
    ),
    studies: Annotated[
        list[str] | None,
        Option("--data", metavar="NAME...", help="lastfm, movielens, delicious or dblp.  [default: all]"),
    ] = None,
    models: Annotated[
        list[str] | None, Option("--model", metavar="NAME...", help="[default: the paper's eight, and fcr]")
    ] = None,
    folds: Annotated[int, Option(metavar="N", help="How many of the ten folds to run.")] = 10,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Recompute the paper's Tables 1-3 and Figures 2-3."""

    # Every fit would say that all-equal ratings suit it badly; the report says so once.
    warnings.simplefilter("ignore", FeatrecWarning)
    with progress() as show:
        text = paper.reproduce(
            output, folder, studies=studies, models=models, folds=folds, seed=seed, threads=threads, progress=show
        )
    print(text, end="")
    say(f"Saved report.md, report.html and the figures in {output}")
