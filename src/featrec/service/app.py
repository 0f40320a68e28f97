"""The HTTP routes: parse a body, call the library, send its table as JSON."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, JSONResponse, Response

from featrec.errors import FeatrecError
from featrec.service.answers import Answers
from featrec.service.fields import MAX_BODY, Body
from featrec.service.guard import Guard, refusal
from featrec.service.live import Live, Unavailable
from featrec.service.metrics import Measured, registry_for
from featrec.service.questions import QUESTIONS, Question
from featrec.service.store import KeyConflict
from featrec.service.writes import WRITES, Write

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_REFERENCE = "#/components/schemas/{model}"
_KEY = {"name": "Idempotency-Key", "in": "header", "description": "A retry with the same key counts once."}

Endpoint = Callable[[Request], Awaitable[Response]]


def create_app(live: Live, token: str | None = None) -> FastAPI:
    app = FastAPI(
        title="featrec",
        summary="Ask, and tell, the model over HTTP",
        version=version("featrec"),
        docs_url=None,  # FastAPI's own pages load their scripts from other sites.
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys([ValidationError, FeatrecError, HTTPException, ClientDisconnect], _refuse),
    )
    answers, registry = Answers(live), registry_for(live)
    for name, question in QUESTIONS.items():
        _post(app, name, question, _reading(answers, question), "Read")
    for name, write in WRITES.items():
        _post(app, name, write, _writing(live, write), "Write", parameters=[_KEY | {"schema": {"type": "string"}}])

    @app.get("/health", tags=["Operate"])
    async def health(request: Request) -> Response:
        """The model served and any problems. Without the token, only the status."""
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
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    pages = {f"/static/{file.name}": file for file in _STATIC.iterdir() if file.suffix in _MEDIA_TYPES}
    pages |= dict.fromkeys(["/", "/docs"], _STATIC / "index.html")
    for path, file in pages.items():
        app.add_route(path, _page(file), include_in_schema=False)

    _describe_bodies(app)
    app.add_middleware(Guard, token=token, pages=pages)
    app.add_middleware(Measured, registry=registry, paths=app.openapi()["paths"])
    return app


def _post(app: FastAPI, name: str, body: type[Body], endpoint: Endpoint, tag: str, **more: Any) -> None:
    """Endpoints parse their own bodies, in one pass from bytes, so their schemas are declared here."""
    schema = {"$ref": _REFERENCE.format(model=body.__name__)}
    extra = {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}, **more}
    app.post(f"/{name}", name=name, operation_id=name, description=body.__doc__, tags=[tag], openapi_extra=extra)(
        endpoint
    )


def _describe_bodies(app: FastAPI) -> None:
    bodies = [*QUESTIONS.values(), *WRITES.values()]
    _, schemas = models_json_schema([(body, "validation") for body in bodies], ref_template=_REFERENCE)
    components = {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    app.openapi().update(components=components, security=[{}, {"token": []}])


def _reading(answers: Answers, kind: type[Question]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        question = kind.model_validate_json(await _body(request))
        return Response(await answers.to(question), media_type="application/json")

    return endpoint


def _writing(live: Live, kind: type[Write]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        write = kind.model_validate_json(await _body(request))
        return JSONResponse(
            await asyncio.wrap_future(live.write(write, request.headers.get("idempotency-key") or None))
        )

    return endpoint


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
            return refusal(422, f"{field}: {first['msg'].removeprefix('Value error, ')}", field)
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
