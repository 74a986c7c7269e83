"""Who may use the page and the HTTP API. Only a command can change that."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from knockon.cli.options import Json
from knockon.cli.terminal import say, show, show_json, show_table
from knockon.graphstore.rights import EVERY, Grants, Right
from knockon.portfolio.errors import InputError
from knockon.services.connect import open_store

if TYPE_CHECKING:
    from knockon.graphstore.accounts import Account
    from knockon.graphstore.connection import Store

Name = Annotated[str, Argument(help="The person, as the audit trail will name them.")]
Granted = Annotated[
    list[str] | None,
    Option(
        "--grant",
        metavar="PORTFOLIO=RIGHT",
        help="read, write or approve. The portfolio '*' stands for all of them.",
    ),
]
Expires = Annotated[
    str | None,
    Option(metavar="WHEN", help="When it stops working: 2030-01-31, a time in UTC, or never."),
]
Sso = Annotated[
    str | None, Option(metavar="ADDRESS", help="Who signs in as this account by single sign-on.")
]

accounts = typer.Typer(help="Give people access to portfolios, list it, or take it away.")


@accounts.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        list_accounts(as_json)


@accounts.command("list")
def list_accounts(as_json: Json = False) -> None:
    """List the accounts, with their grants and when their tokens were issued."""
    from knockon.graphstore.accounts import listing

    with open_store() as store:
        found = listing(store)
    show_json(list(map(_row, found))) if as_json else show_table(list(map(_line, found)))


@accounts.command()
def add(
    name: Name,
    grant: Granted = None,
    expires: Expires = None,
    sso: Sso = None,
    as_json: Json = False,
) -> None:
    """Open an account, and print its token once. One for single sign-on gets no token."""
    from knockon.graphstore.accounts import add, issue_token, sso_name

    grants, until, sso = _grants(grant), _moment(expires), sso_name(sso or "") or None
    if not grants:
        raise InputError("Give at least one --grant, such as --grant book=read.")
    with open_store() as store:
        account = add(store, name, grants, until, sso)
        _mention_absent(store, grants)
        if sso:
            _show(account, None, as_json)
        else:
            _show(*issue_token(store, name), as_json)


@accounts.command()
def change(
    name: Name,
    grant: Granted = None,
    withdraw: Annotated[
        list[str] | None, Option(metavar="PORTFOLIO", help="Take this grant away.")
    ] = None,
    expires: Expires = None,
    sso: Sso = None,
    as_json: Json = False,
) -> None:
    """Change an account's grants, expiry or single sign-on, which --sso '' turns off."""
    from knockon.graphstore.accounts import change, sso_name

    grants = _grants(grant)
    settings: dict[str, Any] = {} if expires is None else {"expires": _moment(expires)}
    settings |= {} if sso is None else {"sso": sso_name(sso) or None}
    if not (grants or withdraw or settings):
        raise InputError("Say what to change: --grant, --withdraw, --expires or --sso.")
    with open_store() as store:
        account = change(store, name, grants, withdraw or (), **settings)
        _mention_absent(store, grants)
    if (everywhere := account.grants.get(EVERY)) and {*grants, *(withdraw or ())} - {EVERY}:
        say(f"{account.name} may still {everywhere} in every portfolio, by the grant on '*'.")
    _show(account, None, as_json)


@accounts.command()
def token(name: Name, as_json: Json = False) -> None:
    """Print a new token for an account, once. Its earlier token stops working."""
    from knockon.graphstore.accounts import issue_token

    with open_store() as store:
        _show(*issue_token(store, name), as_json)


@accounts.command()
def revoke(name: Name, as_json: Json = False) -> None:
    """End an account's token, sessions and single sign-on, at once."""
    from knockon.graphstore.accounts import revoke

    with open_store() as store:
        account = revoke(store, name)
    show_json(_row(account)) if as_json else show(f"Revoked {account.name}.")


def _grants(typed: list[str] | None) -> Grants:
    grants = {}
    for item in typed or []:
        portfolio, _, right = (part.strip() for part in item.rpartition("="))
        if not portfolio or right not in list(Right):
            raise InputError(f"--grant takes PORTFOLIO=read, write or approve, not {item!r}.")
        if portfolio in grants:
            raise InputError(f"Give {portfolio} one right. Each includes the lesser ones.")
        grants[portfolio] = Right(right)
    return grants


def _moment(typed: str | None) -> datetime | None:
    if typed is None or typed == "never":
        return None
    try:
        moment = datetime.fromisoformat(typed)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f"--expires takes 2030-01-31, 2030-01-31T17:00 or never, not {typed!r}."
        ) from None


def _mention_absent(store: "Store", grants: Grants) -> None:
    """Such a grant lets a writer create the portfolio, but it may also be a slip."""
    from knockon.graphstore.portfolios import heads

    for name in sorted(grants.keys() - {EVERY, *(head.name for head in heads(store))}):
        say(f"There is no portfolio {name!r} yet. The grant will hold for one of that name.")


def _row(account: "Account") -> dict[str, Any]:
    state = "active" if account.active else "revoked" if account.revoked else "expired"
    same = ("grants", "sso", "token_issued", "expires", "revoked")
    return {"name": account.name, "state": state} | {key: getattr(account, key) for key in same}


def _line(account: "Account") -> dict[str, Any]:
    grants = ", ".join(f"{name}={right}" for name, right in account.grants.items())
    return {
        key: f"{value:%Y-%m-%d %H:%M}" if isinstance(value, datetime) else value
        for key, value in (_row(account) | {"grants": grants}).items()
    }


def _show(account: "Account", token: str | None, as_json: bool) -> None:
    if not account.active:
        say(f"{account.name} has expired, and cannot sign in until you change its --expires.")
    if as_json:
        return show_json(_row(account) | ({"token": token} if token else {}))
    show_table([_line(account)])
    if token:
        show(f"\ntoken: {token}\nIt is shown only now. Paste it into the page's sign-in screen.")
    return None
