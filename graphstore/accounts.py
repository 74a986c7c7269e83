"""People's accounts, and the tokens that stand for them.

A token is 256 random bits, and only its SHA-256 is stored, so whoever reads the graph can neither
use nor guess one. These nodes belong to no portfolio, and so are in no backup or export.
"""

import hashlib
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from knockon.graphstore import schema
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import check_name
from knockon.graphstore.rights import EVERY, Grants, Right
from knockon.portfolio.errors import Conflict, InputError, NotFound

SHARED, SYSTEM = "HTTP API", "Knockon"
"""The names that records give to the holder of a shared token, and to the workers themselves."""
LONGEST_NAME = 100
TOKEN_PREFIX = "knockon_"

_ACTIVE = "a.revoked IS NULL AND coalesce(a.expires > datetime(), true)"
_RETURN = (
    f"RETURN a{{.*, active: {_ACTIVE}, token_issued: COLLECT {{ "
    "MATCH (t:KnockonToken {account: a.key}) WHERE t.expires IS NULL RETURN t.issued }[0]}"
)
# Writing first takes the node's lock, so that a change cannot cross a revocation.
_LOCKED = "MATCH (a:KnockonAccount {key: $key}) SET a.key = a.key WITH a"
_DROP_TOKENS = "CALL (a) {{ MATCH (t:KnockonToken {{account: a.key}}) WHERE {} DELETE t }}".format
_NEW_TOKEN = (
    "CREATE (:KnockonToken {hash: $hash, account: a.key, issued: datetime(), "
    "expires: datetime() + $lasts}) WITH a"
)


@dataclass(frozen=True)
class Account:
    name: str
    grants: Grants
    active: bool = True
    """It is neither revoked nor expired."""
    sso: str | None = None
    """What the identity provider calls this person, if they may use single sign-on."""
    token_issued: datetime | None = None
    expires: datetime | None = None
    revoked: datetime | None = None


def _accounts(found: list[Any]) -> list[Account]:
    def account(node: Mapping[str, Any]) -> Account:
        times = ("token_issued", "expires", "revoked")
        return Account(
            name=node["name"],
            grants=dict(sorted((name, right) for right in Right for name in node[right])),
            active=node["active"],
            sso=node.get("sso"),
            **{key: node[key].to_native().astimezone(UTC) for key in times if node.get(key)},
        )

    return [account(node) for (node,) in found]


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _new_token() -> str:
    return TOKEN_PREFIX + secrets.token_urlsafe(32)


def sso_name(text: str) -> str:
    """Only ASCII letters lose their case, so that no look-alike becomes another's address."""
    return text.strip().encode().lower().decode()


def listing(store: Store) -> list[Account]:
    return _accounts(store.run(f"MATCH (a:KnockonAccount) WITH a ORDER BY a.key {_RETURN}"))


def holder_of(store: Store, token: str) -> Account | None:
    """None unless both the token and its account are in force."""
    found = store.run(
        "MATCH (own:KnockonToken {hash: $hash}) WHERE coalesce(own.expires > datetime(), true) "
        f"MATCH (a:KnockonAccount {{key: own.account}}) WHERE {_ACTIVE} {_RETURN}",
        hash=_hash(token),
    )
    return next(iter(_accounts(found)), None)


def add(
    store: Store, name: str, grants: Grants, expires: datetime | None = None, sso: str | None = None
) -> Account:
    """A revoked account's name can be used again. Nothing of the old account comes back."""
    if name != name.strip() or not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise InputError(f"An account's name is 1 to {LONGEST_NAME} printable characters.")
    if name.casefold() in (SHARED.casefold(), SYSTEM.casefold()):
        raise InputError(f"The audit trail uses the name {name!r} already. Choose another.")
    _check(store, name, grants, expires, sso)
    schema.install(store)
    found = store.update(
        "MERGE (a:KnockonAccount {key: $key}) SET a.key = a.key "
        f"WITH a WHERE a.name IS NULL OR a.revoked IS NOT NULL SET a = $account {_RETURN}",
        key=name.casefold(),
        account={"key": name.casefold(), "name": name, "expires": expires, "sso": sso}
        | _by_right(grants),
    )
    if not found:
        raise Conflict(f"There is an account {name!r} already. See `knockon accounts change`.")
    return _accounts(found)[0]


def change(
    store: Store, name: str, grants: Grants, withdrawn: Collection[str] = (), **settings: Any
) -> Account:
    """Each of `grants` replaces the portfolio's earlier one. `settings` are `expires` and `sso`."""
    _check(store, name, grants, settings.get("expires"), settings.get("sso"))
    held = _unrevoked(store, name, "").grants
    if strange := [portfolio for portfolio in withdrawn if portfolio not in held]:
        raise NotFound(f"{name} has no grant on {strange[0]!r}. See `knockon accounts list`.")
    lists = ", ".join(f"a.{r} = [p IN a.{r} WHERE NOT p IN $old] + $new.{r}" for r in Right)
    is_other = "sso" in settings
    return _unrevoked(
        store,
        name,
        f"SET a += $settings, {lists} WITH a {_DROP_TOKENS('$is_other AND t.expires IS NOT NULL')}",
        settings=settings | ({"subject": None} if is_other else {}),
        is_other=is_other,
        old=[*grants, *withdrawn],
        new=_by_right(grants),
    )


def issue_token(store: Store, name: str) -> tuple[Account, str]:
    """It takes the place of the account's earlier token."""
    token, replace = _new_token(), f"{_DROP_TOKENS('t.expires IS NULL')} {_NEW_TOKEN}"
    return _unrevoked(store, name, replace, hash=_hash(token), lasts=None), token


def revoke(store: Store, name: str) -> Account:
    """End its token, its sessions and its single sign-on. The record stays, for auditors."""
    end = "SET a.revoked = coalesce(a.revoked, datetime()) REMOVE a.sso, a.subject WITH a"
    found = store.update(f"{_LOCKED} {end} {_DROP_TOKENS('true')} {_RETURN}", key=name.casefold())
    if not found:
        raise NotFound(f"There is no account {name!r}. See `knockon accounts list`.")
    return _accounts(found)[0]


def begin_session(store: Store, sso: str, subject: str, lasts: timedelta) -> str | None:
    """A token for the account with this `sso`, if one is in force.

    The first sign-in ties the account to the provider's `subject`. Someone who is later given the
    same address has another subject, and so does not inherit the account.
    """
    token = _new_token()
    found = store.update(
        "MATCH (a:KnockonAccount {sso: $sso}) SET a.key = a.key WITH a "
        f"WHERE a.sso = $sso AND {_ACTIVE} AND coalesce(a.subject, $subject) = $subject "
        f"SET a.subject = $subject WITH a {_DROP_TOKENS('t.expires < datetime()')} {_NEW_TOKEN} "
        "RETURN 1",
        sso=sso,
        subject=subject,
        hash=_hash(token),
        lasts=lasts,
    )
    return token if found else None


def end_session(store: Store, token: str) -> None:
    """An account's own token is no session, and stays."""
    query = "MATCH (t:KnockonToken {hash: $hash}) WHERE t.expires IS NOT NULL DELETE t"
    store.update(query, hash=_hash(token))


def withdraw_all(store: Store, portfolio: str) -> None:
    """So that nobody inherits a later portfolio of the same name."""
    if portfolio != EVERY:
        lists = ", ".join(f"a.{r} = [p IN a.{r} WHERE p <> $name]" for r in Right)
        store.update(f"MATCH (a:KnockonAccount) SET a.key = a.key SET {lists}", name=portfolio)


def _by_right(grants: Grants) -> dict[str, list[str]]:
    return {right.value: [name for name in grants if grants[name] is right] for right in Right}


def _check(
    store: Store, name: str, grants: Grants, expires: datetime | None, sso: str | None
) -> None:
    for portfolio in grants:
        check_name(portfolio)
    if expires and expires <= datetime.now(UTC):
        raise InputError(f"{expires:%Y-%m-%d %H:%M} UTC has passed. Give a later --expires.")
    for other in listing(store) if sso else ():
        if other.sso == sso and other.name.casefold() != name.casefold():
            raise Conflict(f"{sso} signs in as {other.name} already.")


def _unrevoked(store: Store, name: str, update: str, /, **parameters: Any) -> Account:
    query = f"{_LOCKED} WHERE a.revoked IS NULL {update} {_RETURN}"
    if found := store.update(query, key=name.casefold(), **parameters):
        return _accounts(found)[0]
    raise NotFound(f"There is no account {name!r}, or it is revoked. See `knockon accounts list`.")
