"""Governing models and grades: promotion, rollback, refits, overrides and their audit trail."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.running import finished, make_folder
from knockon.cli.terminal import show, show_json, show_table
from knockon.portfolio.errors import InputError
from knockon.services.connect import acting_person, model_store, open_cluster, open_store
from knockon.workers.operations import table
from knockon.workers.operations.analyses.options import DeleteModelOptions
from knockon.workers.operations.governance.options import (
    CompareOptions,
    OverrideOptions,
    PromoteOptions,
    RollbackOptions,
    VerifyOptions,
)
from knockon.workers.operations.train.options import RefitOptions

ModelId = Annotated[str, Argument(help="A model's id, or its name for the newest of that name.")]

models = typer.Typer(help="List, compare, promote, roll back, refit, verify and delete models.")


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
@command
def compare(
    options: CompareOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.workers.operations.governance import comparison

    with open_store() as store:
        result = comparison.compare(store, model_store(), portfolio, options)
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
        show(
            "\nThey share too few test rows to compare their accuracy. `knockon evaluate` trains "
            "models on one split to do that."
        )
    return show(
        f"They grade {result['regraded']:,} of {result['firms']:,} firms differently, with a rank "
        f"correlation of {result['rank_correlation']:.3f}."
    )


@models.command()
@command
def promote(
    options: PromoteOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.cli.model_output import score_and_show

    with open_cluster() as cluster:
        score_and_show(cluster, table.PROMOTE.order(cluster, portfolio, options), as_json)


@models.command()
@command
def rollback(
    options: RollbackOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.cli.model_output import score_and_show

    with open_cluster() as cluster:
        score_and_show(cluster, table.ROLLBACK.order(cluster, portfolio, options), as_json)


@models.command()
@command
def refit(
    options: RefitOptions,
    portfolio: PortfolioName = None,
    out: Annotated[Path | None, Option(help="A folder for its scores.csv.")] = None,
    as_json: Json = False,
) -> None:
    from knockon.cli.model_output import train_and_show

    out = out and make_folder(out)
    with open_cluster() as cluster:
        train_and_show(cluster, table.REFIT.order(cluster, portfolio, options), out, as_json)


@models.command()
@command
def verify(options: VerifyOptions, portfolio: PortfolioName = None, as_json: Json = False) -> None:
    from knockon.workers.operations.governance.registry import verified

    with finished(table.VERIFY, portfolio, options) as job:
        words = verified(job.result)
    (show_json(job.result) if as_json else show(words))


@models.command()
@command
def delete(
    options: DeleteModelOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.workers.operations.analyses.keeping import delete_model

    with open_store() as store:
        done = delete_model(store, model_store(), portfolio, options, acting_person(store))
    (show_json(done) if as_json else show(f"Deleted {options.model}."))


@command
def override(
    options: OverrideOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.workers.operations.governance import registry

    with open_store() as store:
        entry = registry.override(store, portfolio, options, acting_person(store))
    if as_json:
        return show_json(entry)
    grade = entry["model_grade"]
    return show(
        f"The final grade of {options.firm} is {options.grade or grade}. The model's is {grade}."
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
