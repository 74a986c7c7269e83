"""What every request passes first: the checks of its host, origin, token and rate.

The token is a header and never a cookie, so no other site can make a browser send it. The host
and origin checks stand behind that, against a page that has its own name point at this machine.
"""

import hmac
from contextlib import suppress
from enum import StrEnum
from urllib.parse import unquote, urlsplit

from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knockon.api.errors import failure
from knockon.api.settings import ApiSettings

PREFIX = "/v1"
WRONG_TOKENS_PER_SECOND = 100

_HEADERS = [
    (name.encode(), value.encode())
    for name, value in {
        "content-security-policy": "default-src 'self'; img-src 'self' data:; "
        "style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'",
        "x-content-type-options": "nosniff",
        "referrer-policy": "no-referrer",
        "cache-control": "no-store",
    }.items()
]


class Role(StrEnum):
    READ = "read"
    WRITE = "write"


class Gate:
    """Leaves the caller's `Role` in the request's state. The page's own files need no token."""

    def __init__(self, app: ASGIApp, settings: ApiSettings) -> None:
        self._app = app
        self._hosts = frozenset(settings.allowed_hosts)
        tokens = {Role.WRITE: settings.write_token, Role.READ: settings.read_token}
        self._tokens = {role: token.encode() for role, token in tokens.items() if token}
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._rate = RateLimitItemPerSecond(settings.requests_per_second)
        self._rate_of_strangers = RateLimitItemPerSecond(WRONG_TOKENS_PER_SECOND)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        scope["path"] = _with_escaped_slashes(scope["raw_path"].decode("latin-1"))
        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if _hostname(host) not in self._hosts:
            return failure(403, "This server is not known by that name. See --allow-host.")
        if headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return failure(403, "Requests from other sites are refused.")
        if not scope["path"].startswith(PREFIX):
            return None
        role = self._role(headers.get("authorization", ""))
        rate = self._rate if role else self._rate_of_strangers
        if not self._limiter.hit(rate, role or "", scope["client"][0]):
            return failure(429, f"At most {rate.amount:,} requests a second are served.")
        if role is None:
            message = "Send a token as `Authorization: Bearer TOKEN`. `knockon serve` prints one."
            return failure(401, message, headers={"WWW-Authenticate": "Bearer"})
        scope.setdefault("state", {})["role"] = role
        return None

    def _role(self, authorization: str) -> Role | None:
        scheme, _, token = authorization.partition(" ")
        given = token.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        matching = (role for role, own in self._tokens.items() if hmac.compare_digest(own, given))
        return next(matching, None)


def _hostname(host: str) -> str | None:
    with suppress(ValueError):
        return None if "@" in host else urlsplit(f"//{host}").hostname
    return None


def _with_escaped_slashes(raw_path: str) -> str:
    """An id may hold a slash, so each part stays one part. `api.routing` does the rest."""
    parts = (unquote(part).replace("%", "%25").replace("/", "%2F") for part in raw_path.split("/"))
    return "/".join(parts)
