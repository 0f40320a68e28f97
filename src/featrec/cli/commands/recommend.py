"""`recommend`, `similar`, `together` and `audience`: ranked lists."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option
lazy import polars as pl

from featrec.cli.cluster import Master, on_spark
from featrec.cli.options import ModelFile, Output, Threads, Top, Words
from featrec.cli.output import check_output, emit, is_read_on_screen
from featrec.cli.request import Listing, Options, Reasons, Together, listed_items
from featrec.cli.stores import Store, load_served
from featrec.cli.terminal import progress
from featrec.core.progress import silent
from featrec.errors import InputError

Subject = Annotated[str | None, Argument(metavar="[ITEM]", help="An id or a title.")]
Described = Annotated[Words, Option(metavar="FEATURE...", help="Describe an item instead of naming one.")]


def recommend(
    model: ModelFile,
    users: Annotated[Words, Option("--user", metavar="ID...", help="Whose lists; leave it out for a visitor.")] = None,
    all_users: Annotated[bool, Option("--all-users", help="Everyone's lists, written as they are made.")] = False,
    k: Top = 10,
    *,
    flags: Options,
    rerank: Annotated[Words, Option(metavar="ITEM...", help="Put all of these in one user's order.")] = None,
    reasons: Annotated[
        bool | None, Option(help="Say why, in a few words.  [default: yes, but not for --all-users to a file or pipe]")
    ] = None,
    threads: Threads = None,
    master: Master = None,
    output: Output = None,
    store: Store = None,
) -> None:
    """List the best items for some users, for all, or for a visitor."""
    if users and all_users:
        raise InputError("give either --user or --all-users")
    alone = not all_users and len(users or ()) <= 1
    if rerank and not alone:
        raise InputError("--rerank takes one user at a time")
    if master and not (all_users and output and output.suffix == ".parquet" and not output.exists()):
        raise InputError("--spark needs --all-users, and -o with a new name that ends in .parquet")
    check_output(output, model, *flags.paths, *map(Path, rerank or ()))
    on_screen = is_read_on_screen(output)
    options = flags.keywords()
    options["reasons"] = (on_screen or not all_users) if reasons is None else reasons

    recommender = load_served(model, store)
    user = users[0] if users else None
    if master:
        with on_spark(master) as spark:
            spark.recommend_all(recommender, output, k, **options)
        return
    if rerank:
        table = recommender.rerank(user, listed_items(rerank), **options)
    elif alone:
        table = recommender.recommend(user, k, **options)
    else:
        with progress() if all_users and not on_screen else nullcontext(silent) as report:
            batches = recommender.recommend_batches(users, k, threads=threads, progress=report, **options)
            emit(map(for_reading, batches) if on_screen else batches, output)
        return
    emit(for_reading(table.drop("user")) if on_screen else table, output)


def similar(
    model: ModelFile,
    item: Subject = None,
    features: Described = None,
    k: Top = 10,
    *,
    flags: Listing,
    output: Output = None,
    store: Store = None,
) -> None:
    """List the items most like one item, real or imagined."""
    check_output(output, model, *flags.paths)
    table = load_served(model, store).similar(item, k, features=features, **flags.keywords())
    emit(for_reading(table) if is_read_on_screen(output) else table, output)


def together(
    model: ModelFile,
    items: Annotated[list[str], Argument(metavar="ITEM...", help="What is in the cart, by id or title.")],
    user: Annotated[str | None, Option(metavar="ID", help="Whose cart it is, if that is known.")] = None,
    k: Top = 10,
    *,
    flags: Together,
    output: Output = None,
    store: Store = None,
) -> None:
    """List what else goes in a cart."""
    check_output(output, model, *flags.paths)
    on_screen = is_read_on_screen(output)
    options = flags.keywords()
    options.setdefault("reasons", on_screen)
    table = load_served(model, store).together(items, k, user=user, **options)
    emit(for_reading(table) if on_screen else table, output)


def audience(
    model: ModelFile,
    item: Subject = None,
    features: Described = None,
    k: Top = 10,
    *,
    reasons: Reasons,
    threads: Threads = None,
    output: Output = None,
    store: Store = None,
) -> None:
    """List the users who would most want an item, real or imagined."""
    check_output(output, model)
    emit(load_served(model, store).audience(item, k, features=features, threads=threads, **reasons.keywords()), output)


def for_reading(table: pl.DataFrame) -> pl.DataFrame:
    """A list with its title beside its item, and its source only where that is news."""
    order = ["user", "rank", "item", "title", "score", "source", "reason"]
    if "source" in table and set(table["source"]) <= {"personal"}:
        order.remove("source")
    return table.select(name for name in order if name in table)
