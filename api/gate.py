"""What every request passes first: the checks of its host, origin, token and rate.

The token is a header and never a cookie, so no other site can make a browser send it. The host
and origin checks stand behind that, against a page that has its own name point at this machine.
"""

from contextlib import suppress
from urllib.parse import unquote, urlsplit

from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knockon.api.access import NO_TOKEN, Doorkeeper
from knockon.api.errors import failure
from knockon.api.settings import ApiSettings
from knockon.portfolio.errors import Unavailable

PREFIX, SSO_PREFIX = "/v1", "/sso"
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


class Gate:
    """Leaves the `Visitor` in the request's state. The page's own files need no token."""

    def __init__(self, app: ASGIApp, settings: ApiSettings, doorkeeper: Doorkeeper) -> None:
        self._app, self._doorkeeper = app, doorkeeper
        self._hosts = frozenset(settings.allowed_hosts)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._rate = RateLimitItemPerSecond(settings.requests_per_second)
        self._rate_of_strangers = RateLimitItemPerSecond(WRONG_TOKENS_PER_SECOND)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        scope["path"] = _with_escaped_slashes(scope["raw_path"].decode("latin-1"))
        await (await self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    async def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if _hostname(host) not in self._hosts:
            return failure(403, "This server is not known by that name. See --allow-host.")
        if headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return failure(403, "Requests from other sites are refused.")
        if scope["path"].startswith(SSO_PREFIX):
            return self._throttled(self._rate, "sso", scope)
        if not scope["path"].startswith(PREFIX):
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        try:
            visitor = await self._doorkeeper.identify(token.strip() * (scheme.lower() == "bearer"))
        except Unavailable:
            return failure(503, "Accounts cannot be checked, since Neo4j does not answer.")
        if visitor is None:
            unknown = failure(401, NO_TOKEN, headers={"WWW-Authenticate": "Bearer"})
            return self._throttled(self._rate_of_strangers, "", scope) or unknown
        scope.setdefault("state", {})["visitor"] = visitor
        return self._throttled(self._rate, visitor.identity, scope)

    def _throttled(self, rate: RateLimitItemPerSecond, who: str, scope: Scope) -> Response | None:
        if self._limiter.hit(rate, who, scope["client"][0]):
            return None
        return failure(429, f"At most {rate.amount:,} requests a second are served.")


def _hostname(host: str) -> str | None:
    with suppress(ValueError):
        return None if "@" in host else urlsplit(f"//{host}").hostname
    return None


def _with_escaped_slashes(raw_path: str) -> str:
    """An id may hold a slash, so each part stays one part. `api.routing` does the rest."""
    parts = (unquote(part).replace("%", "%25").replace("/", "%2F") for part in raw_path.split("/"))
    return "/".join(parts)
