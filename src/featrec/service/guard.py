"""Who may talk to the service. Plain ASGI, since it stands before every request."""

import hmac
import ipaddress
import re
from collections.abc import Collection
from functools import lru_cache

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_REPLY_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
]


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    """Judged by the name alone: a name that only resolves to this machine may be someone else's."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal(status: int, message: str, field: str | None = None) -> JSONResponse:
    """The one shape of every error."""
    headers = {"www-authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": message, "field": field}, status, headers)


class Guard:
    """Lets in local programs and the service's own pages or, when there is a token, whoever holds it.

    `pages` are paths that hold no data. They and `/health` need no token; `scope["trusted"]` tells if there was one.
    """

    def __init__(self, app: ASGIApp, token: str | None, pages: Collection[str]) -> None:
        self._app, self._pages = app, frozenset(pages)
        self._token = None if token is None else token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_REPLY_HEADERS]
            await send(message)

        await (self._objection(scope) or self._app)(scope, receive, send_with_headers)

    def _objection(self, scope: Scope) -> JSONResponse | None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        if self._token is None and not is_loopback(_host_name(headers.get(b"host", b""))):
            # Another site can point its own name at 127.0.0.1, and the browser then treats us as that site.
            return refusal(403, "Host must be localhost or a loopback address, unless the service has a token", "Host")
        if scope["path"] in self._pages:
            return None
        if _from_another_site(headers):
            return refusal(403, "Origin is another site: call the service from your own server", "Origin")
        scope["trusted"] = self._token is None or _holds(self._token, headers.get(b"authorization", b""))
        if not scope["trusted"] and scope["path"] != "/health":
            return refusal(401, "Authorization must be 'Bearer' and the service's token", "Authorization")
        if scope["method"] == "POST" and _media_type(headers.get(b"content-type", b"")) != b"application/json":
            # Browsers ask before they send JSON across sites, and nothing here says yes. They send forms unasked.
            return refusal(415, "Content-Type must be application/json", "Content-Type")
        return None


@lru_cache(maxsize=64)
def _host_name(header: bytes) -> str:
    return re.sub(r":\d+$", "", header.decode("latin-1")).strip("[]")


def _from_another_site(headers: dict[bytes, bytes]) -> bool:
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")


def _holds(token: bytes, authorization: bytes) -> bool:
    scheme, _, offered = authorization.partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(offered.strip(), token)


def _media_type(header: bytes) -> bytes:
    return header.partition(b";")[0].strip().lower()
