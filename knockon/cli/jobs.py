"""Listing, cancelling, resuming and scheduling jobs."""

from datetime import UTC, datetime
from typing import Annotated

import typer
from typer import Argument, Option

from knockon.cli.options import Json, OnePortfolio, PortfolioName
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.portfolio.errors import InputError
from knockon.services.connect import open_cluster, open_store

jobs = typer.Typer(help="List jobs and their state, or cancel or resume one.")


@jobs.callback(invoke_without_command=True)
def list_jobs(
    context: typer.Context,
    portfolio: OnePortfolio = None,
    limit: Annotated[int, Option(min=1, max=10_000, help="How many, newest first.")] = 20,
    as_json: Json = False,
) -> None:
    from knockon.graphstore.jobs.records import recent

    if context.invoked_subcommand:
        return
    with open_store() as store:
        found, _ = recent(store, portfolio, limit)
    rows = [
        {
            "id": job.id,
            "kind": job.kind,
            "portfolio": job.portfolio,
            "by": job.by,
            "created": datetime.fromtimestamp(job.submitted // 1000, UTC),
            "state": job.state,
            "attempts": job.attempt,
            "detail": job.error if job.ended else job.stage,
        }
        for job in found
    ]
    (show_json if as_json else show_table)(rows)


@jobs.command()
def cancel(job_id: Annotated[str, Argument(metavar="ID")], as_json: Json = False) -> None:
    """Stop a job. One that has already published its result stays as it is."""
    from knockon.graphstore.jobs import records

    with open_store() as store:
        records.cancel(store, job_id)
        _show_state(job_id, records.get(store, job_id).state, as_json)


@jobs.command()
def resume(job_id: Annotated[str, Argument(metavar="ID")], as_json: Json = False) -> None:
    """Finish a job that failed for want of disk space or Neo4j's memory, without training again."""
    with open_cluster() as cluster, live_progress() as progress:
        job = cluster.wait(cluster.resume(job_id), progress)
        cluster.outcome(job)
    _show_state(job_id, job.state, as_json)


def _show_state(job_id: str, state: str, as_json: bool) -> None:
    if as_json:
        show_json({"id": job_id, "state": state})
    else:
        show(f"Job {job_id} is {state}.")


def schedule(
    when: Annotated[
        str | None, Argument(metavar="[CRONTAB]", help="In UTC, such as '30 5 * * mon-fri'.")
    ] = None,
    off: Annotated[bool, Option("--off", help="Stop rescoring.")] = False,
    portfolio: PortfolioName = None,
    as_json: Json = False,
) -> None:
    """Have the workers rescore a portfolio at set times, or show when they will."""
    from knockon.graphstore.portfolios import find
    from knockon.workers.runtime.schedules import schedule_of, set_schedule

    if off and when is not None:
        raise InputError("Give either a schedule or --off.")
    with open_store() as store:
        if off or when is not None:
            set_schedule(store, portfolio, when)
        now = schedule_of(find(store, portfolio))
    if as_json:
        show_json(now)
    elif now["schedule"]:
        show(
            "{portfolio} is rescored at '{schedule}', next on {next:%Y-%m-%d %H:%M} UTC.".format(
                **now
            )
        )
    else:
        show(f"{now['portfolio']} has no schedule.")
