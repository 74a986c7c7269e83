"""Who may call the API, by which names, and how much."""

import os
from dataclasses import dataclass, field, fields
from typing import Self
from urllib.parse import urlsplit

from knockon.portfolio.errors import InputError

LOOPBACK = ("127.0.0.1", "localhost", "::1")
ALL_INTERFACES = ("0.0.0.0", "::", "")
SHORTEST_TOKEN = 16


@dataclass(frozen=True, kw_only=True)
class SsoSettings:
    """An OpenID Connect provider, and what it knows this server as."""

    issuer: str
    client_id: str
    client_secret: str = field(default="", repr=False)
    claim: str = "email"
    """The one that is compared with an account's `--sso`."""

    def __post_init__(self) -> None:
        url = urlsplit(self.issuer)
        if url.scheme != "https" and not (url.scheme == "http" and url.hostname in LOOPBACK):
            raise InputError(f"KNOCKON_OIDC_ISSUER is an https address, not {self.issuer!r}.")
        if not self.client_id:
            raise InputError("Single sign-on also needs KNOCKON_OIDC_CLIENT_ID.")

    @classmethod
    def from_environment(cls) -> Self | None:
        given = {
            each.name: value
            for each in fields(cls)
            if (value := os.environ.get(f"KNOCKON_OIDC_{each.name.upper()}"))
        }
        return cls(**{"issuer": "", "client_id": ""} | given) if given else None


@dataclass(frozen=True, kw_only=True)
class ApiSettings:
    """The two shared tokens open every portfolio. One that is empty opens nothing."""

    write_token: str = field(repr=False)
    read_token: str = field(default="", repr=False)
    sso: SsoSettings | None = None
    hosts: tuple[str, ...] = ()
    """The names that requests may be addressed to, beside those of loopback."""
    upload_bytes: int = 256 * 2**20
    json_bytes: int = 8 * 2**20
    requests_per_second: int = 100
    queued_jobs: int = 200

    def __post_init__(self) -> None:
        for token in filter(None, (self.write_token, self.read_token)):
            if len(token) < SHORTEST_TOKEN or not token.isascii() or len(token.split()) != 1:
                raise InputError(
                    f"A token has at least {SHORTEST_TOKEN} ASCII characters, and no space."
                )
        if self.read_token and self.read_token == self.write_token:
            raise InputError("The read-only token must differ from the read-write one.")

    @property
    def allowed_hosts(self) -> list[str]:
        named = [host.lower().strip("[]") for host in self.hosts if host not in ALL_INTERFACES]
        return [*named, *LOOPBACK]

    def url(self, port: int) -> str:
        host = self.allowed_hosts[0]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
