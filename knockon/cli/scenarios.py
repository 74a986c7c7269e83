"""Storing scenarios, and running them."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.running import finished, make_folder
from knockon.cli.terminal import say, show, show_json, show_table
from knockon.portfolio.errors import InputError
from knockon.services.connect import acting_person, open_store
from knockon.workers.operations import table
from knockon.workers.operations.data.options import FileFormat
from knockon.workers.operations.scenarios.options import (
    DeleteScenarioOptions,
    RunScenarioOptions,
    SaveScenarioOptions,
    ScenarioOptions,
    ScenarioRow,
    ScenariosOptions,
)

Out = Annotated[Path | None, Option(help="A .csv file for the firms, or a folder for all tables.")]

scenarios = typer.Typer(help="Store scenarios, and see what they do to PDs and expected loss.")


@scenarios.callback(invoke_without_command=True)
def _list_by_default(
    context: typer.Context, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    if context.invoked_subcommand is None:
        _list(ScenariosOptions(), portfolio, as_json)


def _list(
    options: ScenariosOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.workers.operations.scenarios import keeping

    with open_store() as store:
        (show_json if as_json else show_table)(keeping.listed(store, portfolio))


scenarios.command("list")(command(_list))


@scenarios.command()
@command
def save(
    options: SaveScenarioOptions,
    file_format: FileFormat,
    portfolio: PortfolioName = None,
    as_json: Json = False,
) -> None:
    from knockon.workers.operations.scenarios import keeping

    with open_store() as store:
        saved = keeping.save(store, portfolio, options, acting_person(store), file_format.reading())
    if as_json:
        return show_json(saved)
    return _definition(saved, f"{'Replaced' if saved['replaced'] else 'Saved'} {saved['name']}.")


@scenarios.command("show")
@command
def show_one(
    options: ScenarioOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.workers.operations.scenarios import keeping

    with open_store() as store:
        found = keeping.shown(store, portfolio, options.name)
    if as_json:
        return show_json(found)
    return _definition(found, "{name}, saved by {by} at {saved}.".format(**found))


@scenarios.command()
@command
def delete(
    options: DeleteScenarioOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.workers.operations.scenarios import keeping

    with open_store() as store:
        outcome = keeping.delete(store, portfolio, options.name)
    (show_json(outcome) if as_json else show(f"Deleted {options.name}."))


@scenarios.command()
@command
def run(
    options: RunScenarioOptions,
    portfolio: PortfolioName = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    from knockon.contagion.reports.wording import cautions, origin
    from knockon.portfolio.files.writing import write_csv
    from knockon.workers.operations.contagion.orders import result_of

    if out and out.suffix.lower() not in ("", ".csv") and not out.is_dir():
        raise InputError(f"--out writes CSV, not {out.suffix}. Name a .csv file or a folder.")
    if out:
        make_folder(out.parent if out.suffix else out)
    with finished(table.RUN_SCENARIO, portfolio, options) as job:
        result = result_of(job)
    summary = result.summary
    if out and out.is_dir():
        for name, rows in result.tables.items():
            write_csv(rows, out / f"{name}.csv")
    elif out:
        write_csv(result.main, out)
    if as_json:
        show_json(summary if out else {**summary, "tables": result.tables})
    else:
        _outcome(summary)
        show(f"\nStored as {summary['analysis']}, for {origin(summary)}.")
    for notice in (*cautions(summary), *summary["notices"]):
        say(f"Note: {notice}")
    for gap in summary["gaps"]:
        more = ", …" * (gap["entities"] > len(gap["examples"]))
        named = f"{gap['entities']:,}: {', '.join(gap['examples'])}{more}"
        say(f"Note: {gap['gap']} ({named}). {gap['treatment']}")


def _definition(found: dict[str, Any], title: str) -> None:
    show(title if found["rows"] else f"{title} It changes nothing.")
    _rows([dict.fromkeys(ScenarioRow.model_fields) | row for row in found["rows"]], "Its rows")
    if found["accounting"]:
        show("\nHow the changes reach the rest of the accounts:")
    for rule in found["accounting"]:
        show(f"- {rule}")


def _outcome(summary: dict[str, Any]) -> None:
    from knockon.evaluation.reports.pages import amount, percent

    show(f"{summary['scenario']}, scored by {summary['pds']}. Rule: {summary['rule'] or 'none'}.")
    show(
        f"The rated firms' mean PD goes from {percent(summary['mean_pd_before'], 2)} to"
        f" {percent(summary['mean_pd'], 2)}, with those that fail at 100%."
    )
    show(
        "Downgraded: {downgraded:,}. Upgraded: {upgraded:,}. Failures: {direct_failures:,} direct,"
        " {network_failures:,} through the network.".format(**summary)
    )
    if measure := summary["measure"]:
        steps = {"loss_before": "Before", "direct": "+ Direct", "network": "+ Network"}
        steps["loss"] = "= In the scenario"
        show()
        show_table([{"": title, measure: summary[key]} for key, title in steps.items()])
        show(f"Of that, {amount(summary['loss_on_failures'])} is on firms that fail.")
    if apart := summary["exposure_without_pd"]:
        show(f"{amount(apart)} is at stake with firms that have no PD, and is not counted.")
    cells = {(cell["grade_before"], cell["grade"]): cell["firms"] for cell in summary["migration"]}
    before, after = (
        [grade for grade in summary["grades"] if grade in {pair[side] for pair in cells}]
        for side in (0, 1)
    )
    matrix = [{"from \\ to": old} | {new: cells.get((old, new)) for new in after} for old in before]
    show_table(matrix, "\nGrade migration, in firms")
    _rows(summary["hardest_hit"], "Hardest hit")
    _rows(summary["lenders"], "Lenders' equity")
    if summary["accounting"]:
        show("\n`knockon scenarios show` gives the rules by which the accounts were changed.")


def _rows(rows: list[dict[str, Any]], title: str) -> None:
    """Shown if there are any, without the columns that are empty."""
    if rows:
        filled = [key for key in rows[0] if any(row[key] is not None for row in rows)]
        show_table([{key: row[key] for key in filled} for row in rows], f"\n{title}")
