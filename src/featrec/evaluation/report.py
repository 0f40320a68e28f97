"""An evaluation as one HTML page."""

from collections.abc import Sequence
from os import PathLike

import polars as pl

from featrec.data.io.files import atomic_write
from featrec.evaluation import plots
from featrec.evaluation.document import Block, Heading, Picture, html


def save_report(
    path: str | PathLike[str],
    notes: Sequence[str],
    readable: pl.DataFrame,
    folds: pl.DataFrame,
    tests: Sequence[tuple[str, ...]],
    baselines: tuple[str, ...],
) -> None:
    caption = "Bars are means and dots are folds. Grey is a trivial baseline. For errors and time, shorter is better."
    blocks: list[Block] = [
        *notes,
        readable.pivot("model", index="metric", values="mean ± std").fill_null(""),
        Picture("metrics.png", caption, plots.metric_bars(folds, baselines)),
        Heading("Paired t-tests"),
        "Two-tailed, over the folds (over the users if there is one fold), with no correction for their number.",
        pl.DataFrame(tests, ["metric", "model", "against", "difference", "p"], orient="row"),
    ]
    with atomic_write(path) as file:
        file.write(html("Model comparison", blocks).encode())
