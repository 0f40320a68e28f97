"""An evaluation as one HTML page."""

from __future__ import annotations

from os import PathLike

import polars as pl

from featrec.data import atomic_write
from featrec.evaluation import plots
from featrec.evaluation.document import Block, Heading, Picture, html
from featrec.evaluation.results import LIST_BASELINE, RATING_BASELINE, Evaluation, p_text


def save_report(evaluation: Evaluation, path: str | PathLike[str]) -> None:
    caption = "Bars are means and dots are folds. Grey is a trivial baseline. For errors and time, shorter is better."
    readable = evaluation.readable()
    tests = [
        (metric, model, against, f"{difference:+.4f}", p_text(p_value))
        for metric, model, against, difference, p_value in evaluation.tests.iter_rows()
        if model < against
    ]
    blocks: list[Block] = [
        evaluation.description,
        *evaluation.notes,
        *evaluation.fit_warnings,
        readable.pivot("model", index="metric", values="mean ± std").fill_null(""),
        Picture("metrics.png", caption, plots.metric_bars(evaluation.folds, (RATING_BASELINE, LIST_BASELINE))),
        Heading("Paired t-tests"),
        "Two-tailed, over the folds (over the users if there is one fold), with no correction for their number.",
        pl.DataFrame(tests, ["metric", "model", "against", "difference", "p"], orient="row"),
    ]
    with atomic_write(path) as file:
        file.write(html("Model comparison", blocks).encode())
