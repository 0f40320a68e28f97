"""`serve`, and the commands that look after its store: `export`, `prune` and `move-store`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from featrec.cli.options import ModelFile, Output
from featrec.cli.output import check_output, emit
from featrec.cli.reading import FileOptions
from featrec.cli.stores import Store
from featrec.cli.terminal import say
from featrec.core.printing import count
lazy from featrec.service import server, store_beside
lazy from featrec.service.store import upkeep
lazy from featrec.service.store.export import export_tables

Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")]


def serve(
    model: ModelFile,
    port: Port = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(metavar="TEXT", envvar="FEATREC_TOKEN", help="What clients must send as a bearer token.")
    ] = None,
    store: Store = None,
    workers: Annotated[int, Option(metavar="N", min=1, max=64, help="Processes; they share the model's arrays.")] = 1,
) -> None:
    """Serve a model over HTTP, with an explorer. Replace the file to swap in another."""

    def ready(url: str) -> None:
        say(f"Serving {model} at {url} (the API is described at {url}/docs). Ctrl+C stops it.")

    say(f"Loading {model}...")
    server.serve(model, host=host, port=port, token=token, store=store, workers=workers, ready=ready)


def export(
    model: ModelFile,
    output: Output = None,
    items: Annotated[Path | None, Option(metavar="FILE", help="Also write the posted items, for --features.")] = None,
    users: Annotated[Path | None, Option(metavar="FILE", help="And the posted users, for --user-features.")] = None,
    store: Store = None,
) -> None:
    """Write the events that `serve` has stored, for the next fit."""

    targets = [path for path in (output, items, users) if path]
    for path in targets:
        check_output(path, model, Path(store) if store else store_beside(model))
    tables = export_tables(model, store, replacing=targets)
    emit(tables.events, output)
    for table, target in ((tables.items, items), (tables.users, users)):
        if target is not None:
            emit(table, target)
    say(f"Stored: {tables.summary()}")


def prune(
    model: ModelFile,
    events: Annotated[list[Path], Argument(metavar="EVENTS...", help="Files that you keep, and give to every fit.")],
    *,
    older_than: Annotated[float, Option(metavar="DAYS", min=0, max=1e5, help="Later ones stay, for a rollback.")] = 7,
    store: Store = None,
    reading: FileOptions,
) -> None:
    """Delete the stored events that both the model and these files hold."""

    files = reading.files(events)
    gone, kept = upkeep.prune(model, store, [files[path] for path in events], older_than)
    say(f"Pruned {count(gone, 'event')} from the store; {kept:,} stay")


def move_store(
    model: ModelFile,
    to: Annotated[str, Option(metavar="FILE|URL", envvar="FEATREC_NEW_STORE", help="As in postgresql://HOST/NAME.")],
    store: Store = None,
) -> None:
    """Move a store, as from SQLite to PostgreSQL. The old one takes no more writes."""

    entries, name = upkeep.move(model, store, to)
    say(f"Moved {entries:,} entries to {name}. Give it as --store, or in FEATREC_STORE, and delete the old one")
