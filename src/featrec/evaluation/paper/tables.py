"""The paper's tables and figures, from our outcomes."""

from collections.abc import Iterator, Sequence

import polars as pl

from featrec.data.public import DATA_SETS
from featrec.evaluation import plots
from featrec.evaluation.document import Block, Heading, Picture
from featrec.evaluation.paper.experiments import Outcome
from featrec.evaluation.paper.published import MODELS, Counts
from featrec.evaluation.results import p_text, with_spread


def blocks(outcomes: Sequence[Outcome]) -> Iterator[Block]:
    if not all(outcome.subject.is_original for outcome in outcomes):
        yield "A stand-in is other data than the paper's: compare the order of the models there, not the figures."
    yield Heading("Table 1: the data")
    yield _statistics(outcomes)
    for outcome in outcomes:
        yield Heading(f"Table 2: {outcome.subject.title}")
        yield outcome.evaluation.description
        yield _errors(outcome)
        yield from outcome.evaluation.notes
    if tests := [row for outcome in outcomes for row in _t_tests(outcome)]:
        yield Heading("Table 3: paired t-test of fcr-a against fcr-r")
        yield pl.DataFrame(tests, ["Data", "Metric", "Lower error", "p", "Published p"], orient="row")
    yield from _figures(outcomes)
    yield Heading("Credit for the data")
    yield from (f"{outcome.subject.source}: {DATA_SETS[outcome.subject.source].credit}." for outcome in outcomes)


def _statistics(outcomes: Sequence[Outcome]) -> pl.DataFrame:
    def row(title: str, counts: Counts) -> list[str]:
        return [title, *(f"{count:,}" for count in counts), f"{counts.density:.1e}"]

    rows = []
    for subject in (outcome.subject for outcome in outcomes):
        rows += [row(subject.title, subject.counts), row(f"{subject.study.title}, published", subject.study.counts)]
    columns = ["Data", "Users", "Items", "Features", "Item ratings", "Feature ratings", "Density"]
    return pl.DataFrame(rows, columns, orient="row")


def _errors(outcome: Outcome) -> pl.DataFrame:
    study, table = outcome.subject.study, outcome.evaluation.table
    cells = {(metric, model): with_spread(mean, std) for metric, model, mean, std, *_ in table.iter_rows()}
    for metric, figures in (("published rmse", study.rmse), ("published mae", study.mae)):
        cells |= {(metric, model): f"{figure:.4f}" for model, figure in zip(MODELS, figures, strict=True)}
    columns = ["RMSE", "Published RMSE", "MAE", "Published MAE", "NDCG@10", "Recall@10"]
    models = table.filter(metric="fit_seconds")["model"]
    rows = [[model, *(cells.get((column.lower(), model), "") for column in columns)] for model in models]
    return pl.DataFrame(rows, ["Model", *columns], orient="row")


def _t_tests(outcome: Outcome) -> Iterator[list[str]]:
    subject = outcome.subject
    for metric, published in zip(("rmse", "mae"), subject.study.p_values, strict=True):
        for *_, difference, p in outcome.evaluation.tests.filter(metric=metric, model="fcr-a", against="fcr-r").rows():
            yield [subject.title, metric.upper(), "fcr-r" if difference > 0 else "fcr-a", p_text(p), p_text(published)]


def _figures(outcomes: Sequence[Outcome]) -> Iterator[Block]:
    for outcome in outcomes:
        if outcome.selection:
            subject = outcome.subject
            yield Heading(f"Figure 2: feature selection on {subject.title}")
            curve = plots.selection_curve(subject.title, outcome.selection)
            yield Picture(f"selection-{subject.source}.png", "RMSE of fcr-r as features are dropped", curve)
            errors = {f"{share:.0%}": f"{error:.4f}" for share, error in outcome.selection.items()}
            yield pl.DataFrame({"Dropped": "RMSE"} | errors)
    for outcome in outcomes:
        if outcome.features is not None:
            yield Heading(f"Figure 3: representative features on {outcome.subject.title}")
            cloud = plots.word_cloud(outcome.features)
            yield Picture(f"features-{outcome.subject.source}.png", "Features sized by their cosine in fcr-r", cloud)
