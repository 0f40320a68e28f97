"""`data`: public data sets."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option
lazy import polars as pl

from featrec.cli.output import emit
from featrec.cli.terminal import progress, say
from featrec.errors import InputError
lazy from featrec.data import public, write_table


def data(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The data set to get.  [default: list them]")] = None,
    source: Annotated[
        Path | None, Option("--from", metavar="PATH", help="Read this folder or zip instead of downloading.")
    ] = None,
    url: Annotated[str | None, Option(metavar="ADDRESS", help="Download the zip from this mirror.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FOLDER", help="Write it there as plain CSV files.")
    ] = None,
) -> None:
    """List public data sets, or download one and convert it to CSV."""

    if name is None:
        if source or url or output:
            raise InputError(f"name a data set: {', '.join(public.DATA_SETS)}")
        cache = public.cache_folder()
        rows = [
            (key, entry.content, "cached" if public.find(key, cache) else "download" if entry.url else "by hand")
            for key, entry in public.DATA_SETS.items()
        ]
        emit(pl.DataFrame(rows, ["name", "content", "available"], orient="row"))
        return

    if source and url:
        raise InputError("give --from or --url, not both")
    with progress() as show:
        path = source or public.fetch(name, url, show)
        tables = public.read(name, path).named()
    say(f"Data by {public.DATA_SETS[name].credit}.", *(f"{key}: {len(table):,} rows" for key, table in tables.items()))
    if output is None:
        print(path)
        return
    files = {output / f"{key}.csv": table for key, table in tables.items()}
    if taken := [file for file in files if file.exists()]:
        raise InputError(f"{taken[0]} exists already; choose another folder")
    output.mkdir(parents=True, exist_ok=True)
    for file, table in files.items():
        write_table(table, file)
    say(f"Saved {', '.join(map(str, files))}")
