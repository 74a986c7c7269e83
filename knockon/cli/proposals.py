"""Changes that a second person approves."""

from typing import Any

import typer

from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.services.connect import acting_person, open_as_person, open_store
from knockon.workers.operations import table
from knockon.workers.operations.governance.options import (
    AcceptOptions,
    ProposalsOptions,
    ProposeOptions,
    RejectOptions,
    RequireApprovalOptions,
)

SHOWN = ("number", "state", "change", "by", "reason", "decided_by", "comment")

proposals = typer.Typer(
    help="Propose promotions and overrides, and accept or reject them.", no_args_is_help=True
)


@proposals.command()
@command
def require(
    options: RequireApprovalOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.workers.operations.governance import approvals

    with open_store() as store:
        now = approvals.require(store, portfolio, options, acting_person(store))
    if as_json:
        return show_json(now)
    who = "no second person" if options.off else "a second person"
    return show(f"Promotions, rollbacks and overrides in {now['portfolio']} now need {who}.")


@proposals.command("list")
@command
def list_proposals(
    options: ProposalsOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.workers.operations.governance import approvals

    with open_store() as store:
        rows = approvals.listed(store, portfolio, options)
    show_json(rows) if as_json else show_table([{key: row[key] for key in SHOWN} for row in rows])


@proposals.command()
@command
def add(options: ProposeOptions, portfolio: PortfolioName = None, as_json: Json = False) -> None:
    from knockon.workers.operations.caller import Caller
    from knockon.workers.operations.governance import approvals

    with open_as_person() as cluster:
        _show(approvals.propose(Caller(cluster, portfolio), options), as_json)


@proposals.command()
@command
def accept(options: AcceptOptions, portfolio: PortfolioName = None, as_json: Json = False) -> None:
    from knockon.workers.operations.governance import approvals

    with (
        open_as_person() as cluster,
        live_progress() as progress,
        cluster.run(table.ACCEPT.order(cluster, portfolio, options), progress),
    ):
        proposal = approvals.shown(cluster.store, portfolio, options.proposal)
    _show(proposal, as_json)


@proposals.command()
@command
def reject(options: RejectOptions, portfolio: PortfolioName = None, as_json: Json = False) -> None:
    from knockon.workers.operations.caller import Caller
    from knockon.workers.operations.governance import approvals

    with open_as_person() as cluster:
        _show(approvals.reject(Caller(cluster, portfolio), options), as_json)


def _show(proposal: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(proposal)
    else:
        show("Proposal {number} is {state}: {change}".format(**proposal))
