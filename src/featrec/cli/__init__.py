"""The `featrec` command: parse, call the library, print.

A command is a plain function, registered below. Every module here is imported for `--help`, so each imports the
library, Polars and Rich lazily.
"""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence

import typer

from featrec.cli.commands import data, demo, evaluate, explain, features, fit, recommend, reproduce, serve, update
from featrec.cli.failures import plain_failures
from featrec.cli.parsing import register

app = typer.Typer(
    help="Recommend items from their features, brand-new ones too, and say exactly why.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

register(app, demo.demo)
register(app, fit.inspect)
register(app, fit.fit)
register(app, recommend.recommend)
register(app, explain.predict)
register(app, explain.explain)
register(app, explain.profile)
register(app, recommend.similar)
register(app, recommend.together)
register(app, recommend.audience)
register(app, update.update)
register(app, serve.serve)
register(app, fit.refit)
register(app, serve.export)
register(app, serve.prune)
register(app, serve.move_store)
register(app, evaluate.evaluate)
register(app, features.features)
register(app, data.data)
register(app, reproduce.reproduce)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit with its status. Without arguments, the process is ours and so is its command line."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Sweeping the objects that imports create, as they load and again on exit, is a fifth of a short command.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # Python's default is to die at once, which would leave temporary files behind.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the terminal's encoding lacks is spelled out.
            sys.stdout.reconfigure(errors="backslashreplace")
    with plain_failures():
        status = app(arguments or ["--help"], prog_name="featrec", standalone_mode=False)
        sys.stdout.flush()
    sys.exit(status or 0)
