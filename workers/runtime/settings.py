"""Where the services are. A command hands this to its local worker as environment variables."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from knockon.graphstore.connection import Address
from knockon.graphstore.disk import home
from knockon.portfolio.errors import InputError


def own_neo4j() -> Address | None:
    """The team's own Neo4j, if the environment names one."""
    if not os.environ.get("KNOCKON_NEO4J_URI"):
        return None
    folder = os.environ.get("KNOCKON_NEO4J_FOLDER")
    return Address(
        uri=os.environ["KNOCKON_NEO4J_URI"],
        user=os.environ.get("KNOCKON_NEO4J_USER") or "neo4j",
        password=os.environ.get("KNOCKON_NEO4J_PASSWORD", ""),
        database=(os.environ.get("KNOCKON_NEO4J_DATABASE") or "neo4j").lower(),
        folder=Path(folder).expanduser().resolve() if folder else None,
    )


def own_broker() -> str | None:
    """The team's own Redis or Valkey, if the environment names one."""
    return os.environ.get("KNOCKON_BROKER_URL") or None


def lease_seconds() -> float:
    """How long a worker may be silent before its jobs go to another."""
    text = os.environ.get("KNOCKON_LEASE_SECONDS") or "20"
    if not text.isdecimal() or int(text) < 2:
        raise InputError(f"KNOCKON_LEASE_SECONDS is a whole number from 2 up, not {text!r}.")
    return int(text)


def model_url() -> str:
    """A relative path is refused: each process would find another folder under it."""
    url = os.environ.get("KNOCKON_MODEL_URL") or str(home() / "models")
    path = re.sub(r"^(file|local):(//)?", "", url)
    if "://" not in path and not Path(path).expanduser().is_absolute():
        raise InputError(
            f"KNOCKON_MODEL_URL is the relative path {url!r}, which differs from one working "
            f"directory to the next. Give it in full, such as {Path(path).resolve()}."
        )
    return url


@dataclass(frozen=True)
class Settings:
    neo4j: Address
    broker_url: str = field(repr=False)
    model_url: str = field(default_factory=model_url)

    @classmethod
    def from_environment(cls) -> Self:
        neo4j, broker = own_neo4j(), own_broker()
        if neo4j is None or broker is None:
            raise InputError("A worker needs KNOCKON_NEO4J_URI and KNOCKON_BROKER_URL.")
        return cls(neo4j, broker)

    def to_environment(self) -> dict[str, str]:
        return {
            "KNOCKON_NEO4J_URI": self.neo4j.uri,
            "KNOCKON_NEO4J_USER": self.neo4j.user,
            "KNOCKON_NEO4J_PASSWORD": self.neo4j.password,
            "KNOCKON_NEO4J_DATABASE": self.neo4j.database,
            "KNOCKON_NEO4J_FOLDER": str(self.neo4j.folder or ""),
            "KNOCKON_BROKER_URL": self.broker_url,
            "KNOCKON_MODEL_URL": self.model_url,
        }
