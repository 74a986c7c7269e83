"""Who is asking, and what they may do. `api.routing` applies this to every route.

A person sees Neo4j through a `Store` that holds only their portfolios. So a list, a message or an
option that names a portfolio treats an ungranted one as absent, without any check of its own.
"""

import hmac
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from urllib.parse import unquote

from anyio import CapacityLimiter, to_thread
from starlette.exceptions import HTTPException

from knockon.api.settings import ApiSettings
from knockon.graphstore import accounts, portfolios
from knockon.graphstore.accounts import Account
from knockon.graphstore.rights import EVERY, Grants, Right, allows
from knockon.portfolio.errors import Forbidden
from knockon.workers.runtime.cluster import Cluster

TRUSTED_SECONDS = 2
"""A request that lasts longer has its token looked up again."""
LOOKUPS_AT_ONCE = 8

NO_TOKEN = (
    "Send a valid token as `Authorization: Bearer TOKEN`. `knockon serve` prints one. "
    "An account's ends when it expires, or is replaced or revoked: ask whoever runs Knockon."
)


class Anyone(Enum):
    """In place of a `Right`, for a route that shows each person no more than their store holds."""

    SIGNED_IN = "any account"


@dataclass(frozen=True)
class Visitor:
    """The holder of a token. A shared one has no `account`."""

    token: str = field(repr=False)
    grants: Grants
    cluster: Cluster
    account: Account | None = None
    since: float = field(default_factory=time.monotonic)

    @property
    def role(self) -> Right:
        """`write` if they may write anywhere, and else `read`."""
        writes = any(allows(self.grants, Right.WRITE, name) for name in self.grants)
        return Right.WRITE if writes else Right.READ

    @property
    def identity(self) -> str:
        """What tells them from others, whichever of their tokens they use."""
        return f"account {self.account.name!r}" if self.account else self.role

    def may(self, right: Right, portfolio: str = EVERY) -> bool:
        return allows(self.grants, right, portfolio)

    def require(self, right: Right, portfolio: str = EVERY) -> None:
        if self.may(right, portfolio):
            return
        where = "every portfolio" if portfolio == EVERY else portfolio
        raise Forbidden(f"This needs the right to {right} in {where}.")

    def admit(self, needed: Right | Anyone, path: Mapping[str, str]) -> None:
        """A route that names no portfolio needs its right in all of them."""
        portfolio = unquote(path.get("portfolio", EVERY))
        if "portfolio" in path and not self.may(Right.READ, portfolio):
            raise portfolios.absent(portfolio)
        if isinstance(needed, Right):
            self.require(needed, portfolio)


class Doorkeeper:
    """Nothing is remembered between requests, so a revocation holds from the next one on."""

    def __init__(self, cluster: Cluster, settings: ApiSettings) -> None:
        self._cluster = cluster
        shared = {settings.write_token: Right.APPROVE, settings.read_token: Right.READ}
        self._shared = {token: right for token, right in shared.items() if token}
        self._lookups = CapacityLimiter(LOOKUPS_AT_ONCE)

    async def identify(self, token: str) -> Visitor | None:
        for own, right in self._shared.items():
            if hmac.compare_digest(own.encode(), token.encode()):
                return Visitor(token, {EVERY: right}, replace(self._cluster, by=accounts.SHARED))
        if not token.startswith(accounts.TOKEN_PREFIX):
            return None
        store = self._cluster.store
        account = await to_thread.run_sync(accounts.holder_of, store, token, limiter=self._lookups)
        if account is None:
            return None
        return Visitor(token, account.grants, self._cluster.seen_by(account), account)

    async def confirmed(self, visitor: Visitor) -> Visitor:
        """As they are now, if some time has passed."""
        if time.monotonic() - visitor.since < TRUSTED_SECONDS:
            return visitor
        if now := await self.identify(visitor.token):
            return now
        raise HTTPException(401, NO_TOKEN, {"WWW-Authenticate": "Bearer"})
