"""Arguments and options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from featrec.errors import InputError
lazy from featrec.data.io.writing import table_format


def names_a_table(name: str) -> bool:
    return re.search(r"\.(csv|tsv|txt|dat|parquet|jsonl?|xlsx)(\.(gz|bz2|xz|zip))?$", name.lower()) is not None


def _table_output(path: Path | None) -> Path | None:
    """Refuse an unknown extension now, not after the work."""
    if path is None or path == Path("-"):
        return None

    table_format(path)
    return path


def _model_output(path: Path) -> Path:
    """One slip of tab completion would otherwise replace an export with a model."""
    if names_a_table(path.name):
        raise InputError(f"cannot write {path}: a model is not a table; end its name with .featrec")
    return path


Words = list[str] | None

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by `featrec fit`.")]
Output = Annotated[
    Path | None,
    Option("-o", "--output", metavar="FILE", callback=_table_output, help="Write a .csv, .parquet or .jsonl file."),
]
ModelOutput = Annotated[
    Path, Option("-o", "--output", metavar="MODEL", callback=_model_output, help="The model file to write or replace.")
]
Top = Annotated[int, Option("-k", metavar="N", help="How many to list.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads to use.  [default: all cores]")]
Settings = Annotated[
    Words, Option("--set", metavar="KEY=VALUE...", help="Fix settings of the model, as in factors=64.")
]
