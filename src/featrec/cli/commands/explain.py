"""`predict`, `explain` and `profile`: scores, and what they are made of."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option
lazy import polars as pl

from featrec.cli.options import ModelFile, Output, Threads
from featrec.cli.output import check_output, emit, is_read_on_screen
from featrec.cli.reading import FileOptions
from featrec.cli.request import Explaining, Wording
from featrec.cli.stores import Store, load_served

User = Annotated[str, Argument(metavar="USER", help="A user's id.")]


def predict(
    model: ModelFile,
    pairs: Annotated[Path, Argument(metavar="PAIRS", help="A file of user,item.")],
    threads: Threads = None,
    output: Output = None,
    store: Store = None,
    *,
    reading: FileOptions,
) -> None:
    """Estimate the ratings, or scores, of pairs of user and item."""
    check_output(output, model, pairs)
    emit(load_served(model, store).predict(reading.files([pairs])[pairs], threads=threads), output)


def explain(
    model: ModelFile,
    user: User,
    item: Annotated[str, Argument(metavar="ITEM", help="An id or a title.")],
    score: Annotated[
        Literal["ranking", "rating"],
        Option(metavar="NAME", help="The score of `recommend` (ranking) or of `predict` (rating)."),
    ] = "ranking",
    *,
    context: Explaining,
    output: Output = None,
    store: Store = None,
) -> None:
    """Split one score into contributions that add up to it."""
    check_output(output, model, *context.paths)
    table = load_served(model, store).explain(user, item, score=score, **context.keywords())
    emit(with_total(table, score) if is_read_on_screen(output) else table, output)


def profile(
    model: ModelFile,
    user: User,
    k: Annotated[int, Option("-k", metavar="N", help="How many likes to list, and as many dislikes.")] = 10,
    *,
    wording: Wording,
    output: Output = None,
    store: Store = None,
) -> None:
    """Show what a user likes and dislikes, with the evidence."""
    check_output(output, model)
    emit(load_served(model, store).profile(user, k, **wording.keywords()), output)


def with_total(explanation: pl.DataFrame, score: str) -> pl.DataFrame:
    """For reading only: in a file, a row for the total would be summed with the rest."""
    total = pl.DataFrame({"feature": f"= {score} score", "contribution": explanation["contribution"].sum()})
    return pl.concat([explanation.drop("kind"), total], how="diagonal_relaxed")
