"""Single sign-on by OpenID Connect: the code flow, with PKCE, a state and a nonce.

The page begins an attempt, and keeps it, signed, in its own tab. The provider sends the browser
back to the page, which trades the code and the attempt for a session's token. No cookie is set,
and no token is ever in an address.
"""

import hmac
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Annotated, Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.requests_client import OAuth2Session
from fastapi import APIRouter, Header
from itsdangerous import BadData, URLSafeTimedSerializer
from joserfc.errors import JoseError
from requests import RequestException

from knockon.api.gate import SSO_PREFIX
from knockon.api.lists import Turns
from knockon.api.routing import PublicRoute
from knockon.api.settings import SsoSettings
from knockon.graphstore import accounts
from knockon.portfolio.errors import Forbidden, Unavailable
from knockon.workers.operations.options import Options
from knockon.workers.runtime.cluster import Cluster

ATTEMPT_SECONDS = 600
SESSION = timedelta(hours=12)
PROVIDER_SECONDS = 10

_CALLS = Turns(8, "sign-ins")

logger = logging.getLogger(__name__)


class _Client(OAuth2Mixin, OpenIDMixin, BaseApp):
    """Authlib's client, as its integrations put it together, but tied to no framework."""

    client_cls = OAuth2Session


class Return(Options, frozen=True):
    """What the provider sent the browser back with, and the attempt that the tab kept."""

    code: str
    state: str
    attempt: str


class SignOn:
    def __init__(self, settings: SsoSettings) -> None:
        self._claim = settings.claim
        self._seal = URLSafeTimedSerializer(secrets.token_bytes(32))
        self._client = _Client(
            FrameworkIntegration("sso"),
            client_id=settings.client_id,
            client_secret=settings.client_secret or None,
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            issuer=settings.issuer,
            client_kwargs={
                "scope": "openid email profile",
                "code_challenge_method": "S256",
                "default_timeout": PROVIDER_SECONDS,
            },
        )

    def begin(self, page: str, afresh: bool) -> dict[str, str]:
        """The provider's `url`, and the `attempt` that must come back with its answer.

        `afresh` has the provider ask who is there, even if it remembers someone.
        """
        with _explained():
            asked = self._client.create_authorization_url(page, prompt="login" if afresh else None)
        return {"url": asked.pop("url"), "attempt": self._seal.dumps(asked | {"page": page})}

    def finish(self, back: Return) -> tuple[str, str]:
        """What the provider calls the person, and its own lasting id for them."""
        try:
            asked = self._seal.loads(back.attempt, max_age=ATTEMPT_SECONDS)
        except BadData:
            raise Forbidden("This attempt to sign in is too old. Try again.") from None
        if not hmac.compare_digest(asked["state"].encode(), back.state.encode()):
            raise Forbidden("This answer belongs to another attempt to sign in. Try again.")
        with _explained():
            token = self._client.fetch_access_token(
                asked["page"], code=back.code, code_verifier=asked["code_verifier"]
            )
            claims: Any = self._client.parse_id_token(token, asked["nonce"]) or {}
            if claims and self._claim not in claims:  # some providers keep their ID tokens bare
                claims = self._client.userinfo(token={**token, "userinfo": claims})
        if not isinstance(name := claims.get(self._claim), str):
            raise Forbidden(f"The identity provider gave no `{self._claim}` for you.")
        if self._claim == "email" and claims.get("email_verified") not in (True, "true"):
            raise Forbidden(f"The identity provider has not verified the address {name}.")
        return accounts.sso_name(name), claims["sub"]


@contextmanager
def _explained() -> Iterator[None]:
    """Around a call to the provider. A slow one must not take all of the server's threads."""
    try:
        with _CALLS.one():
            yield
    except RequestException as error:
        logger.warning("The identity provider cannot be reached: %s", error)
        raise Unavailable("The identity provider cannot be reached.") from None
    except (AuthlibBaseError, JoseError) as error:
        raise Forbidden(f"The identity provider's answer was not accepted: {error}") from None


def router(cluster: Cluster, settings: SsoSettings | None) -> APIRouter:
    """These routes are the page's own, and need no token."""
    routes = APIRouter(prefix=SSO_PREFIX, route_class=PublicRoute, include_in_schema=False)

    @routes.get("")
    async def is_offered() -> dict[str, bool]:
        return {"offered": settings is not None}

    if settings is None:
        return routes
    sign_on = SignOn(settings)

    @routes.post("/attempts")
    def begin(origin: Annotated[str, Header()], afresh: bool = False) -> dict[str, str]:
        """The gate has checked that the origin is one of this server's own."""
        return sign_on.begin(f"{origin}/", afresh)

    @routes.post("/sessions")
    def finish(back: Return) -> dict[str, str]:
        name, subject = sign_on.finish(back)
        if token := accounts.begin_session(cluster.store, name, subject, SESSION):
            return {"token": token}
        raise Forbidden(f"{name} has no account here. Ask whoever runs Knockon for one.")

    return routes
