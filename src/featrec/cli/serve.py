"""`serve` and `export`: a model over HTTP, and the way back from what it stored to the next fit."""

from pathlib import Path
from typing import Annotated

from typer import Option

from featrec.cli.options import ModelFile, Output
from featrec.cli.output import check_output, emit
from featrec.cli.terminal import say

Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")]
Store = Annotated[Path | None, Option(metavar="FILE", help="Where writes are kept.  [default: MODEL.sqlite]")]


def serve(
    model: ModelFile,
    port: Port = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(metavar="TEXT", envvar="FEATREC_TOKEN", help="What clients must send as a bearer token.")
    ] = None,
    store: Store = None,
) -> None:
    """Serve a model over HTTP, with an explorer. Replace the file to swap in another."""
    from featrec.service import server

    def ready(url: str) -> None:
        say(f"Serving {model} at {url} (the API is described at {url}/docs). Ctrl+C stops it.")

    say(f"Loading {model}...")
    server.serve(model, host=host, port=port, token=token, store=store, ready=ready)


def export(
    model: ModelFile,
    output: Output = None,
    items: Annotated[Path | None, Option(metavar="FILE", help="Also write the posted items, for --features.")] = None,
    store: Store = None,
) -> None:
    """Write the events that `serve` has stored, for the next fit."""
    from featrec.service.export import stored

    for path in (output, items):
        check_output(path, model, store)
    events, features = stored(model, store)
    emit(events, output)
    if items is not None:
        emit(features, items)
    say(f"Stored: {len(events):,} events and {features['item'].n_unique():,} items")
