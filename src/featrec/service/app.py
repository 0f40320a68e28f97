"""The HTTP routes: parse a body, call the library, send its table as JSON."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from featrec.errors import FeatrecError, InputError
from featrec.service.answers import Answers
from featrec.service.bodies.fields import MAX_BODY, Body
from featrec.service.bodies.questions import QUESTIONS, Question
from featrec.service.bodies.writes import WRITES, Write
from featrec.service.guard import Guard, refusal
from featrec.service.live import Live
from featrec.service.metrics import Measured, registry_for
from featrec.service.store.database import Unavailable
from featrec.service.store.ledger import KeyConflict

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_PARSED_ON_THE_LOOP = 16_000
_REFERENCE = "#/components/schemas/{model}"
_REQUESTS = {"events": "POST /events", "features": "POST /items"}
_COMPLAINTS = {"extra_forbidden": "there is no such field; /docs lists them", "missing": "it is required"}
_PYDANTIC_WORDS = re.compile("^(Value error,|Input|List|Tuple|Dictionary|String) | after validation")
_REFUSED = ValidationError, FeatrecError, HTTPException, ClientDisconnect
_READ_WAIT, _WRITE_WAIT = 10, 60
"""Seconds, for a store that hangs."""
_SKIPPED_BYTES = 2_000
_KEY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}

Endpoint = Callable[[Request], Awaitable[Response]]


def create_app(live: Live, token: str | None = None) -> FastAPI:
    app = FastAPI(
        title="featrec",
        summary="Everything that the explorer does, over HTTP",
        version=version("featrec"),
        docs_url=None,  # FastAPI's own pages load their scripts from other sites.
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(_REFUSED, _refuse),
    )
    answers, registry = Answers(live), registry_for(live)

    async def caught_up() -> None:
        if following := live.catch_up():
            await asyncio.wait([asyncio.wrap_future(following)], timeout=_READ_WAIT)

    async def answer(question: Question, request: Request) -> Response:
        await caught_up()
        rows, skipped = await answers.to(question)
        return Response(rows, headers=_skipped(skipped) if skipped else None, media_type="application/json")

    async def store(write: Write, request: Request) -> Response:
        key = request.headers.get("idempotency-key") or None
        try:
            return JSONResponse(await asyncio.wait_for(asyncio.wrap_future(live.write(write, key)), _WRITE_WAIT))
        except TimeoutError:
            raise Unavailable("the store has not answered, and may yet take the write; retry under its key") from None

    posts = {f"/{name}": _post(app, name, question, answer) for name, question in QUESTIONS.items()}
    posts |= {f"/{name}": _post(app, name, write, store) for name, write in WRITES.items()}

    @app.head("/health", include_in_schema=False)
    @app.get("/health", tags=["Operate"])
    async def health(request: Request) -> Response:
        """The model served and any problems. Without the token, only the status."""
        await caught_up()
        report = live.health()
        return JSONResponse(report if request.scope["trusted"] else {"status": report["status"]})

    @app.post("/reload", tags=["Operate"])
    async def reload() -> Response:
        """Swap in the model file now, and reply once it is being served."""
        await asyncio.wrap_future(live.reload())
        return JSONResponse(live.health())

    @app.get("/metrics", tags=["Operate"])
    async def metrics() -> Response:
        """Requests, latencies and memory, for Prometheus."""
        await caught_up()
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    pages = {f"/static/{file.name}": file for file in _STATIC.iterdir() if file.suffix in _MEDIA_TYPES}
    pages |= dict.fromkeys(["/", "/docs"], _STATIC / "index.html")
    for path, file in pages.items():
        app.add_route(path, _page(file), include_in_schema=False)

    _describe_bodies(app)
    app.add_middleware(_Shortcut, posts=posts)
    app.add_middleware(Guard, token=token, pages=pages)
    app.add_middleware(Measured, registry=registry, paths=app.openapi()["paths"])
    return app


def _post[B: Body](
    app: FastAPI, name: str, kind: type[B], handle: Callable[[B, Request], Awaitable[Response]]
) -> Endpoint:
    """The endpoint parses its own body, in one pass from bytes, so its schema is declared by hand."""

    async def endpoint(request: Request) -> Response:
        text, parse = await _body(request), kind.model_validate_json
        body = parse(text) if len(text) < _PARSED_ON_THE_LOOP else await asyncio.to_thread(parse, text)
        try:
            return await handle(body, request)
        except InputError as error:
            field, message = kind.at_fault(error), _in_http_terms(str(error))
            return refusal(422, f"{field}: {message}" if field and not message.startswith(field) else message, field)

    schema = {"$ref": _REFERENCE.format(model=kind.__name__)}
    extra: dict[str, Any] = {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
    extra |= {"tags": ["Write"], "parameters": [_KEY]} if issubclass(kind, Write) else {"tags": ["Read"]}
    app.post(f"/{name}", name=name, operation_id=name, description=kind.__doc__, openapi_extra=extra)(endpoint)
    return endpoint


class _Shortcut:
    """Takes a POST straight to its endpoint. FastAPI's routing would cost a third as much as a list."""

    def __init__(self, app: ASGIApp, posts: dict[str, Endpoint]) -> None:
        self._app, self._posts = app, posts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or (endpoint := self._posts.get(scope["path"])) is None:
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await endpoint(request)
        except _REFUSED as error:
            response = await _refuse(request, error)
        await response(scope, receive, send)


def _skipped(items: list[str]) -> dict[str, str]:
    """As many as a proxy is sure to let through."""
    sizes = accumulate(len(json.dumps(item)) + 2 for item in items)
    shown = [item for item, size in zip(items, sizes, strict=True) if size <= _SKIPPED_BYTES]
    return {"Featrec-Skipped": json.dumps(shown)}


def _in_http_terms(message: str) -> str:
    """A line of the library's, with its calls spelled as requests."""
    return re.sub(r"\bupdate\((events|features)=\.\.\.\)", lambda found: _REQUESTS[found[1]], message)


def _describe_bodies(app: FastAPI) -> None:
    bodies = [*QUESTIONS.values(), *WRITES.values()]
    _, schemas = models_json_schema([(body, "validation") for body in bodies], ref_template=_REFERENCE)
    components = {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    app.openapi().update(components=components, security=[{}, {"token": []}])


def _page(file: Path) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        return FileResponse(file, media_type=_MEDIA_TYPES[file.suffix])

    return endpoint


async def _body(request: Request) -> bytearray:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY:
            raise HTTPException(413, f"the body is over {MAX_BODY >> 20} MB: send it in parts")
    return body


async def _refuse(request: Request, error: Exception) -> Response:
    match error:
        case ValidationError():
            first = error.errors(include_url=False, include_input=False)[0]
            field = ".".join(map(str, first["loc"]))[:200] or "body"
            complaint = _COMPLAINTS.get(first["type"]) or _PYDANTIC_WORDS.sub("", first["msg"])
            return refusal(422, f"{field}: {complaint}", field)
        case HTTPException():
            response = refusal(error.status_code, error.detail)
            response.headers.update(error.headers or {})
            return response
        case KeyConflict():
            return refusal(409, str(error), "Idempotency-Key")
        case Unavailable():
            return refusal(503, str(error))
        case _:
            return refusal(422, str(error))
