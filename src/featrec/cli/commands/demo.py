"""`demo`: the whole job, on the bundled example."""

from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Annotated
lazy import webbrowser

from typer import Option
lazy import polars as pl

import featrec
from featrec.cli.commands.explain import with_total
from featrec.cli.commands.recommend import for_reading
from featrec.cli.commands.serve import Port
from featrec.cli.output import show
from featrec.cli.terminal import progress, say
from featrec.errors import InputError
lazy from featrec import Dataset, Recommender, example


def demo(
    serve: Annotated[bool, Option("--serve", help="Open the explorer on the example, in a browser.")] = False,
    port: Port = 8000,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FOLDER", help="Only write the example's CSV files there.")
    ] = None,
) -> None:
    """Try featrec on a small synthetic film catalogue."""

    if output is not None:
        if serve:
            raise InputError("give --serve or -o, not both")
        say(f"Saved the synthetic example: {', '.join(map(str, example.write(output)))}")
        return
    if serve:
        from featrec.service import server

    with TemporaryDirectory(prefix="featrec-demo-") as folder:
        with progress() as report:
            data = featrec.Dataset(*example.write(folder), progress=report)
            recommender = featrec.fit(data, progress=report)
        if not serve:
            _tour(data, recommender)
            return

        def ready(url: str) -> None:
            say(f"The explorer, on synthetic films and users, is at {url}; Ctrl-C stops it")
            # Some browsers block until they are closed.
            Thread(target=webbrowser.open, args=[url], daemon=True).start()

        model = Path(folder, "demo.featrec")
        recommender.save(model)
        server.serve(model, port=port, ready=ready)


def _tour(data: Dataset, recommender: Recommender) -> None:
    """Take a film that nobody has seen, ask who would want it, and show that user's ordinary list."""
    seen = set(data.events["item"])
    catalogue = recommender.search_items(k=len(data.items))
    new = {item: title for item, title in sorted(catalogue.iter_rows()) if item not in seen}
    item, title = next(iter(new.items()))
    user = recommender.audience(item, 1)["user"][0]

    print(f"Synthetic data: {len(data.events):,} ratings of {len(seen)} invented films by {len(data.users)} users.")
    print(f"Another {len(new)} films are new, and nobody has seen them. One is {title}.")
    print(f"Of all users, the model expects user {user} to want it most.")

    print(f"\nWhat user {user} likes and dislikes\n")
    show(recommender.profile(user, 3))

    print(f"\nRecommended for user {user}, from the whole catalogue\n")
    top = recommender.recommend(user, reasons=True)
    mark = pl.when(pl.col("item").is_in(list(new))).then(pl.lit(" (new)")).otherwise(pl.lit(""))
    show(for_reading(top.with_columns(pl.col("title") + mark).drop("user", "item")))

    print(f"\nWhy {title}\n")
    show(with_total(recommender.explain(user, item), "ranking"))

    print("\nNext: `featrec demo --serve` opens the explorer, and `featrec fit --help` starts on your own data.")
