"""The outcome of a comparison: means, their spread, and paired t-tests."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from os import PathLike

import numpy as np
import polars as pl
from numpy.typing import NDArray
lazy from scipy.special import stdtr  # Importing scipy.stats would take longer than a small evaluation.

from featrec.evaluation.scoring import ERRORS, Figure
lazy from featrec.evaluation.document import markdown_table
lazy from featrec.evaluation.report import save_report

FIT_SECONDS = "fit_seconds"
RATING_BASELINE, LIST_BASELINE, RECENT_BASELINE = "mean", "popular", "trending"

Figures = Mapping[tuple[str, str], Mapping[int, Figure]]
"""(metric, model) -> fold -> figure"""


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate` returns. Printing it shows `table` and `notes`."""

    description: str
    figures: Figures
    notes: tuple[str, ...] = ()
    fit_warnings: tuple[str, ...] = ()
    """What the fits warned of, once each."""

    @cached_property
    def folds(self) -> pl.DataFrame:
        """metric, model, fold, value"""
        rows = [(*key, fold, figure.value) for key, folds in self.figures.items() for fold, figure in folds.items()]
        return pl.DataFrame(rows, {"metric": str, "model": str, "fold": int, "value": float}, orient="row")

    @cached_property
    def tests(self) -> pl.DataFrame:
        """metric, model, against, difference, p_value: a two-tailed paired t-test for each two models."""
        schema = {"metric": str, "model": str, "against": str, "difference": float, "p_value": float}
        return pl.DataFrame(list(self._tests()), schema, orient="row")

    @cached_property
    def table(self) -> pl.DataFrame:
        """metric, model, mean, std, and the p-values against the trivial baseline and against the best model."""
        value, metric = pl.col("value"), pl.col("metric")
        table = self.folds.group_by("metric", "model", maintain_order=True).agg(mean=value.mean(), std=value.std())
        merit = pl.when(metric.is_in(ERRORS)).then(-pl.col("mean")).otherwise("mean")
        rivals = {
            "p_baseline": pl.when(metric.is_in(ERRORS)).then(pl.lit(RATING_BASELINE)).otherwise(pl.lit(LIST_BASELINE)),
            "p_best": pl.col("model").get(merit.arg_max()).over("metric"),
        }
        for name, rival in rivals.items():
            tests = self.tests.select("metric", "model", "against", pl.col("p_value").alias(name))
            table = table.with_columns(against=rival).join(
                tests, on=["metric", "model", "against"], how="left", maintain_order="left"
            )
        return table.drop("against")

    def readable(self) -> pl.DataFrame:
        """`table` as text, rounded."""
        rows = [
            (metric, model, with_spread(mean, std), p_text(p_baseline), p_text(p_best))
            for metric, model, mean, std, p_baseline, p_best in self.table.iter_rows()
        ]
        return pl.DataFrame(rows, ["metric", "model", "mean ± std", "p vs baseline", "p vs best"], orient="row")

    def save_report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page with plots. Needs the `plot` extra."""
        notes = [self.description, *self.notes, *self.fit_warnings]
        tests = [
            (metric, model, against, f"{difference:+.4f}", p_text(p_value))
            for metric, model, against, difference, p_value in self.tests.iter_rows()
            if model < against
        ]
        save_report(path, notes, self.readable(), self.folds, tests, (RATING_BASELINE, LIST_BASELINE, RECENT_BASELINE))

    def __repr__(self) -> str:

        return "\n".join([self.description, "", markdown_table(self.readable()), "", *self.notes]).strip()

    def _tests(self) -> Iterator[tuple[str, str, str, float, float | None]]:
        for ((metric, model), ours), ((other_metric, rival), theirs) in permutations(self.figures.items(), 2):
            if metric == other_metric != FIT_SECONDS:
                differences = np.array([ours[fold].value - theirs[fold].value for fold in ours])
                mean = float(differences.mean())
                if len(ours) == 1:
                    (one,), (other,) = ours.values(), theirs.values()
                    differences = one.by_user - other.by_user
                yield metric, model, rival, mean, _p_value(differences)


def _p_value(differences: NDArray[np.float64]) -> float | None:
    """None where the differences do not vary, since t is then undefined."""
    if len(differences) < 2 or np.ptp(differences) <= 1e-9 * np.abs(differences).max():
        return None

    t = differences.mean() / differences.std(ddof=1) * len(differences) ** 0.5
    return float(2 * stdtr(len(differences) - 1, -abs(t)))


def with_spread(mean: float, std: float | None) -> str:
    return f"{mean:.4f}" if std is None else f"{mean:.4f} ± {std:.4f}"


def p_text(p_value: float | None) -> str:
    if p_value is None:
        return ""
    return f"{p_value:.1e}" if p_value < 0.001 else f"{p_value:.3f}"
