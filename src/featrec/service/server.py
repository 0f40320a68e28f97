"""Run the service until it is told to stop."""

import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from featrec.errors import InputError
from featrec.service.app import create_app
from featrec.service.guard import is_loopback
from featrec.service.live import going_live


def serve(
    model: Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    store: Path | None = None,
    ready: Callable[[str], object] = lambda url: None,
) -> None:
    """Serve a model file. `ready` is given the URL once requests are accepted; port 0 picks a free port."""
    if token is None and not is_loopback(host):
        raise InputError(f"{host} can be reached from other machines, so it needs a token: set FEATREC_TOKEN")
    if token is not None and not (token and token.isascii() and token.isprintable() and " " not in token):
        raise InputError("a token is ASCII letters, digits and punctuation; `openssl rand -hex 16` makes a good one")
    with bind(host, port) as listener, going_live(model, store) as live:
        listener.listen()
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        ready(f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}")
        with suppress(KeyboardInterrupt):
            server_for(create_app(live, token)).run([listener])


def bind(host: str, port: int) -> socket.socket:
    """Bound but not yet listening: a busy port shows before the model loads, and no client waits on the load."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}; try another --port") from None
    return listener


def server_for(app: ASGIApp) -> uvicorn.Server:
    settings = uvicorn.Config(
        app, log_level="warning", access_log=False, proxy_headers=False, ws="none", timeout_graceful_shutdown=10
    )
    return uvicorn.Server(settings)
