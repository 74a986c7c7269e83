"""Stored analyses: reopening, rerunning and comparing them, and how long they are kept."""

from typing import Any

import typer

from knockon.cli import contagion
from knockon.cli.contagion import Out, Report
from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.terminal import say, show, show_json, show_table
from knockon.portfolio.errors import InputError
from knockon.services.connect import acting_person, model_store, open_store
from knockon.workers.operations import table
from knockon.workers.operations.analyses.options import (
    AnalysesOptions,
    CompareStressOptions,
    DeleteAnalysisOptions,
    MarkOptions,
    PruneOptions,
    ReopenOptions,
    RerunOptions,
    RetentionOptions,
    SetRetentionOptions,
)

ROWS_SHOWN = 10

analyses = typer.Typer(help="List, reopen, rerun, compare, name, pin and delete stored analyses.")
retention = typer.Typer(help="See or set for how long analyses are kept, and prune them.")


@analyses.callback(invoke_without_command=True)
def _list_by_default(
    context: typer.Context, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    if _is_alone(context, portfolio, as_json):
        _list(AnalysesOptions(), portfolio, as_json)


@retention.callback(invoke_without_command=True)
def _policy_by_default(
    context: typer.Context, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    if _is_alone(context, portfolio, as_json):
        _policy(RetentionOptions(), portfolio, as_json)


def _is_alone(context: typer.Context, portfolio: str | None, as_json: bool) -> bool:
    if context.invoked_subcommand and (portfolio or as_json):
        raise InputError(f"Put --portfolio and --json after `{context.invoked_subcommand}`.")
    return context.invoked_subcommand is None


def _list(options: AnalysesOptions, portfolio: PortfolioName = None, as_json: Json = False) -> None:
    from knockon.graphstore.portfolios import find
    from knockon.workers.operations.analyses.reading import listing

    with open_store() as store:
        rows = listing(store, find(store, portfolio), options.kind)
    shown = ("id", "name", "created", "revision", "pinned", "expires", "description")
    show_json(rows) if as_json else show_table([{key: row[key] for key in shown} for row in rows])


analyses.command("list")(command(_list))


@analyses.command("show")
@command
def reopen(
    options: ReopenOptions,
    portfolio: PortfolioName = None,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    from knockon.contagion.reports.pages import PAGES
    from knockon.workers.operations.analyses.reading import Reopened

    with open_store() as store:
        found = Reopened.of(store, model_store(), portfolio, options.analysis)
        kind = found.analysis.kind
        if report and not (found.is_whole and kind in PAGES):
            raise InputError(f"{found.analysis.id} has no report. --out writes its tables.")
        report = contagion.prepare(kind, out, report)
        result = found.result()
    view = contagion.views_for(result.summary).get(kind) if found.is_whole else None
    if view:
        return contagion.present(kind, result, view, as_json, out, report)
    if out and result.tables:
        contagion.write(result, out)
    if as_json:
        return show_json(result.summary if out else {**result.summary, "tables": result.tables})
    plain = (item for item in result.summary.items() if isinstance(item[1], str | int | float))
    show_table([{"of": key, "value": value} for key, value in plain])
    for name, rows in result.tables.items():
        show_table(rows.head(ROWS_SHOWN), f"\n{name}: {len(rows):,} rows")
    return None


@analyses.command()
@command
def rerun(
    options: RerunOptions,
    portfolio: PortfolioName = None,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    view = contagion.stress_view
    contagion.analyse(table.RERUN, portfolio, options, view, as_json, out, report, "stress")


@analyses.command()
@command
def compare(
    options: CompareStressOptions,
    portfolio: PortfolioName = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    from knockon.workers.operations.analyses import reading

    contagion.prepare("comparison", out, None)
    with open_store() as store:
        result = reading.compare(store, model_store(), portfolio, options)
    summary = result.summary
    if out:
        contagion.write(result, out)
    if as_json:
        return show_json(summary if out else {**summary, "tables": result.tables})
    for side in ("first", "second"):
        test = summary[side]
        show(f"The {side} is {test['name'] or test['analysis']}. {test['description'] or ''}")
    show_table(summary["figures"], "\nThe change is the second less the first")
    show_table(result.main.head(ROWS_SHOWN), "\nThe firms where they differ most")
    for caution in summary["cautions"]:
        say(f"Note: {caution}")
    return None


@analyses.command()
@command
def mark(options: MarkOptions, portfolio: PortfolioName = None, as_json: Json = False) -> None:
    from knockon.workers.operations.analyses import keeping

    with open_store() as store:
        row = keeping.mark(store, portfolio, options)
    named = f"is named {row['name']}" if row["name"] else "has no name"
    _tell(row, f"{row['id']} {named}, and is {'' if row['pinned'] else 'not '}pinned.", as_json)


@analyses.command()
@command
def delete(
    options: DeleteAnalysisOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.workers.operations.analyses import keeping

    with open_store() as store:
        done = keeping.delete_analysis(
            store, model_store(), portfolio, options, acting_person(store)
        )
    _tell(done, f"Deleted {done['deleted']}.", as_json)


def _policy(
    options: RetentionOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.graphstore.portfolios import find
    from knockon.workers.operations.analyses import keeping

    with open_store() as store:
        policy = keeping.policy(find(store, portfolio))
    _tell(policy, policy["description"], as_json)


retention.command("show")(command(_policy))


@retention.command("set")
@command
def set_policy(
    options: SetRetentionOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.workers.operations.analyses import keeping

    with open_store() as store:
        policy = keeping.set_policy(store, portfolio, options, acting_person(store))
    _tell(policy, policy["description"], as_json)


@retention.command()
@command
def prune(options: PruneOptions, portfolio: PortfolioName = None, as_json: Json = False) -> None:
    from knockon.workers.operations.analyses import keeping

    with open_store() as store:
        done = keeping.prune(store, model_store(), portfolio, options, acting_person(store))
    verb = "Would prune" if options.dry_run else "Pruned"
    _tell(done, f"{verb} {', '.join(done['expired']) or 'nothing'}.", as_json)


def _tell(value: dict[str, Any], words: str, as_json: bool) -> None:
    show_json(value) if as_json else show(words)
