"""The password of a user's own database, which no message may show."""

import os
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

from knockon.portfolio.errors import InputError

PASSWORD = "KNOCKON_SOURCE_PASSWORD"


def from_environment() -> str | None:
    return os.environ.get(PASSWORD) or None


def check_address(address: str) -> None:
    """What follows a bare @ in a password would be looked up, and shown, as the host."""
    if address.partition("://")[2].partition(":")[2].count("@") > 1:
        raise InputError(
            f"The address has a second @. Write it as %40, or put the password in {PASSWORD}."
        )


def hidden(message: str, secrets: Iterable[str | None]) -> str:
    """The message without the secrets, as they are or as an address spells them."""
    forms = {form for s in secrets if s for form in (s, quote(s, safe=""), quote_plus(s))}
    for form in sorted(forms, key=len, reverse=True):
        message = message.replace(form, "***")
    return message
