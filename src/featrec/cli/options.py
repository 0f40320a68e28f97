"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def _table_name(path: Path | None) -> Path | None:
    """Refuse an unknown extension now, not after the work."""
    if path is not None:
        from featrec.data.writing import table_format

        table_format(path)
    return path


Words = list[str] | None

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by `featrec fit`.")]
Output = Annotated[
    Path | None,
    Option("-o", "--output", metavar="FILE", callback=_table_name, help="Write a .csv, .parquet or .jsonl file."),
]
Top = Annotated[int, Option("-k", metavar="N", help="How many to list.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads to use.  [default: all cores]")]
Settings = Annotated[
    Words, Option("--set", metavar="KEY=VALUE...", help="Fix settings of the model, as in factors=64.")
]
