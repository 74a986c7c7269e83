"""Who may call the API, by which names, and how much."""

from dataclasses import dataclass, field

from knockon.portfolio.errors import InputError

LOOPBACK = ("127.0.0.1", "localhost", "::1")
ALL_INTERFACES = ("0.0.0.0", "::", "")
SHORTEST_TOKEN = 16


@dataclass(frozen=True, kw_only=True)
class ApiSettings:
    """Without a `read_token`, there is no read-only access."""

    write_token: str = field(repr=False)
    read_token: str = field(default="", repr=False)
    hosts: tuple[str, ...] = ()
    """The names that requests may be addressed to, beside those of loopback."""
    upload_bytes: int = 256 * 2**20
    json_bytes: int = 8 * 2**20
    requests_per_second: int = 100
    queued_jobs: int = 200

    def __post_init__(self) -> None:
        for token in (self.write_token, self.read_token or self.write_token):
            if len(token) < SHORTEST_TOKEN or not token.isascii() or len(token.split()) != 1:
                raise InputError(
                    f"A token has at least {SHORTEST_TOKEN} ASCII characters, and no space."
                )
        if self.read_token == self.write_token:
            raise InputError("The read-only token must differ from the read-write one.")

    @property
    def allowed_hosts(self) -> list[str]:
        named = [host.lower().strip("[]") for host in self.hosts if host not in ALL_INTERFACES]
        return [*named, *LOOPBACK]

    def url(self, port: int) -> str:
        host = self.allowed_hosts[0]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
