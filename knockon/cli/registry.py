"""Governing models and grades: promotion, rollback, refits, overrides and their audit trail."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from knockon.cli import options
from knockon.cli.options import Json, PortfolioName
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.portfolio.errors import InputError, KnockonError
from knockon.services.connect import model_store, open_cluster, open_store

ModelId = Annotated[str, Argument(help="A model's id, or its name for the newest of that name.")]
Reason = Annotated[str | None, Option(help="Why, for the audit trail.")]

models = typer.Typer(help="List, compare, promote, roll back, refit and verify models.")


@models.callback(invoke_without_command=True)
def _list_by_default(
    context: typer.Context, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    if context.invoked_subcommand is None:
        list_models(portfolio, as_json)
    elif portfolio or as_json:
        raise InputError(f"Put --portfolio and --json after `{context.invoked_subcommand}`.")


@models.command("list")
def list_models(portfolio: PortfolioName = None, as_json: Json = False) -> None:
    """List a portfolio's trained models."""
    from knockon.graphstore.portfolios import find
    from knockon.workers.operations.governance.registry import listing

    with open_store() as store:
        (show_json if as_json else show_table)(listing(store, find(store, portfolio)))


@models.command("show")
def show_model(model: ModelId, portfolio: PortfolioName = None, _: Json = False) -> None:
    """Print all that was recorded of a model, as JSON."""
    from knockon.graphstore.portfolios import find
    from knockon.graphstore.results.models import model_record

    with open_store() as store:
        show_json(model_record(store, find(store, portfolio), model))


@models.command()
def compare(
    first: ModelId, second: ModelId, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    """Compare two models on the test rows that they share, and on today's grades."""
    from knockon.graphstore.portfolios import find
    from knockon.workers.operations.governance import registry

    with open_store() as store:
        result = registry.compare(store, model_store(), find(store, portfolio), [first, second])
    if as_json:
        return show_json(result)
    show_table(result["models"])
    if interval := result["auc"]["interval"]:
        show(
            f"\nOn {result['shared_test_rows']:,} shared test rows, the first's AUC less the "
            f"second's is {result['auc']['difference']:+.3f} (95%: {interval[0]:+.3f} to "
            f"{interval[1]:+.3f}, p = {result['auc']['p']:.3f})."
        )
    else:
        show("\nThey share too few test rows to compare their accuracy.")
    return show(
        f"They grade {result['regraded']:,} of {result['firms']:,} firms differently, with a rank "
        f"correlation of {result['rank_correlation']:.3f}."
    )


@models.command()
def promote(
    model: ModelId,
    portfolio: PortfolioName = None,
    reason: Reason = None,
    device: options.Device = "auto",
    as_json: Json = False,
) -> None:
    """Score the portfolio with a model, and make it the active one."""
    from knockon.cli.scoring import score_and_show
    from knockon.workers.operations.train.options import ScoreOptions
    from knockon.workers.operations.train.orders import scoring

    with open_cluster() as cluster:
        chosen = ScoreOptions.of(model=model, device=device)
        order = scoring(cluster, portfolio, chosen, options.decision(reason))
        score_and_show(cluster, order, as_json)


@models.command()
def rollback(
    portfolio: PortfolioName = None,
    reason: Reason = None,
    device: options.Device = "auto",
    as_json: Json = False,
) -> None:
    """Go back to the model that was active before this one."""
    from knockon.cli.scoring import score_and_show
    from knockon.workers.operations.train import orders

    with open_cluster() as cluster:
        order = orders.rollback(cluster, portfolio, device, options.decision(reason))
        score_and_show(cluster, order, as_json)


@models.command()
def refit(
    model: ModelId,
    portfolio: PortfolioName = None,
    promote: options.Promote = False,
    out: Annotated[Path | None, Option(help="A folder for its scores.csv.")] = None,
    observed_until: options.ObservedUntil = None,
    device: options.Device = "auto",
    as_json: Json = False,
) -> None:
    """Train a validated model again on all the labels that have matured, for live use."""
    from knockon.cli.training import make_folder, train_and_show
    from knockon.workers.operations.train.orders import refitting

    out = out and make_folder(out)
    with open_cluster() as cluster:
        order = refitting(
            cluster,
            portfolio,
            model,
            observed_until=observed_until,
            device=device,
            by=options.user(),
            promotion=options.decision(None) if promote else None,
        )
        train_and_show(cluster, order, out, as_json)


@models.command()
def verify(
    model: ModelId,
    portfolio: PortfolioName = None,
    device: options.Device = "auto",
    as_json: Json = False,
) -> None:
    """Check that a model still gives its original scores from the data that it was trained on."""
    from knockon.workers.operations.train.orders import reproducing

    with (
        open_cluster() as cluster,
        live_progress() as progress,
        cluster.run(reproducing(cluster, portfolio, model, device), progress) as job,
    ):
        result = job.result
    found = (
        f"Revision {result['revision']} {'has' if result['same_data'] else 'no longer has'} its "
        f"fingerprint, and {result['scores']:,} PDs differ by at most "
        f"{result['largest_relative_difference']:.1e} of themselves."
    )
    if not result["reproduced"]:
        raise KnockonError(f"{result['model_id']} does not reproduce. {found}")
    (show_json(result) if as_json else show(f"{result['model_id']} reproduces. {found}"))


def override(
    entity: Annotated[str, Argument(metavar="ID", help="The firm.")],
    reason: Annotated[str, Option(help="Why, for the audit trail.")],
    grade: Annotated[str | None, Option(help="The grade that it should have.")] = None,
    withdraw: Annotated[
        bool, Option("--withdraw", help="Give the grade back to the model.")
    ] = False,
    portfolio: PortfolioName = None,
    as_json: Json = False,
) -> None:
    """Set a firm's final grade, until the override is withdrawn."""
    from knockon.graphstore.portfolios import find
    from knockon.graphstore.results.audit import trail
    from knockon.workers.operations.governance import registry

    if withdraw == (grade is not None):
        raise InputError("Give either --grade or --withdraw.")
    with open_store() as store:
        registry.override(store, find(store, portfolio), entity, grade, options.user(), reason)
        entry = trail(store, find(store, portfolio), entity)[-1]
    if as_json:
        show_json(entry)
    else:
        model_grade = entry["model_grade"]
        show(
            f"The final grade of {entity} is {grade or model_grade}. The model's is {model_grade}."
        )


def audit(
    entity: Annotated[str | None, Argument(metavar="[ID]", help="Only this firm.")] = None,
    portfolio: PortfolioName = None,
    as_json: Json = False,
) -> None:
    """List who trained, promoted and overrode what, and why."""
    from knockon.graphstore.portfolios import find
    from knockon.graphstore.results.audit import trail

    with open_store() as store:
        (show_json if as_json else show_table)(trail(store, find(store, portfolio), entity))
