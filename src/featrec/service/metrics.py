"""Prometheus metrics. Labels come from a fixed set, so no client can grow them."""

from collections.abc import Collection
from functools import cache
from time import perf_counter

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from featrec.service.live import Live

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


def registry_for(live: Live) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    gauges = {
        "users": ("Users in the model served.", lambda: live.health()["users"]),
        "items": ("Items in the model served.", lambda: live.health()["items"]),
        "problems": ("Problems listed by /health.", lambda: len(live.problems)),
        "model_loaded_seconds": ("When the model was loaded, in epoch seconds.", lambda: live.loaded),
    }
    for name, (description, read) in gauges.items():
        Gauge(f"featrec_{name}", description, registry=registry).set_function(read)
    return registry


class Measured:
    """Counts and times every request, refused ones too. A path outside `paths` is labelled "other"."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, paths: Collection[str]) -> None:
        self._app, self._paths = app, frozenset(paths)
        requests = Counter("featrec_requests", "Requests answered.", ["path", "status"], registry=registry)
        seconds = Histogram("featrec_request_seconds", "Time to answer.", ["path"], buckets=_SECONDS, registry=registry)
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path = scope["path"] if scope["path"] in self._paths else "other"
        start, status = perf_counter(), 500

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            self._requests(path, status).inc()
            self._seconds(path).observe(perf_counter() - start)
