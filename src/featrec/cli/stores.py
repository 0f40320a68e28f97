"""How commands meet a model's store. Only a model that has one needs the `serve` extra."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option

import featrec
from featrec.cli.terminal import say
from featrec.service import store_beside
lazy from featrec import Recommender
lazy from featrec.service.store.offline import as_served, prepare_fit

Finish = Callable[["Recommender"], "Recommender"]
Store = Annotated[
    str | None,
    Option(
        metavar="FILE|URL",
        envvar="FEATREC_STORE",
        help="Where the service keeps writes: a file, or postgresql://...  [default: MODEL.sqlite]",
    ),
]


def store_of(model: Path, given: str | None) -> str | None:
    """The store that was named, or the one beside the model if there is one."""
    return given or (str(store_beside(model)) if os.path.lexists(store_beside(model)) else None)


def load_served(model: Path, store: str | None) -> Recommender:
    """The model as its service has it, with all the stored writes."""
    if (store := store_of(model, store)) is None:
        return featrec.load(model)

    return as_served(model, store)


def finishing(model: Path, store: str | None, files: list[Path]) -> Finish | None:
    """What a fit of these files must do to a model that is to be saved where a service keeps one."""
    if (store := store_of(model, store)) is None:
        return None

    say("The model is served from a store, and will lack what was hidden, erased or retracted there")
    return prepare_fit(model, store, files)
