"""Who gets hit when a firm fails: paths, groups, stress tests and loss distributions."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.running import finished, make_folder
from knockon.cli.terminal import say, show, show_json, show_table
from knockon.portfolio.errors import InputError
from knockon.services.connect import open_store
from knockon.workers.operations import table
from knockon.workers.operations.contagion.options import (
    GroupsOptions,
    PathsOptions,
    SimulateOptions,
    StressOptions,
    SystemicOptions,
)
from knockon.workers.operations.data.options import DatedFileFormat, FileFormat
from knockon.workers.operations.options import as_source

if TYPE_CHECKING:
    from knockon.contagion.result import Result

OTHER_FORMATS = {".gz", ".html", ".json", ".parquet", ".tsv", ".xlsx"}
CIRCLE_SEPARATOR = " > "
BOOKS = {"the book": "book", "lenders": "overall", "everybody": "network"}
SUPPLIER_LISTS = {
    "in_default": "Already in default",
    "unrated": "Without a PD",
    "sole_sources": "Sole sources",
    "shared": "Shared by several direct suppliers",
}

View = Callable[[dict[str, Any]], None]
Out = Annotated[Path | None, Option(help="A .csv file for the main table, or a folder for all.")]
Report = Annotated[Path | None, Option(help="An HTML file with the pictures.")]


@command
def paths(
    options: PathsOptions,
    portfolio: PortfolioName = None,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    analyse(table.PATHS, portfolio, options, _paths, as_json, out, report)


@command
def groups(
    options: GroupsOptions, portfolio: PortfolioName = None, out: Out = None, as_json: Json = False
) -> None:
    analyse(table.GROUPS, portfolio, options, _groups, as_json, out)


@command
def stress(
    options: StressOptions,
    file_format: FileFormat,
    portfolio: PortfolioName = None,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    options = with_shock_read(options, file_format, portfolio)
    analyse(table.STRESS, portfolio, options, stress_view, as_json, out, report)


@command
def systemic(
    options: SystemicOptions,
    file_format: DatedFileFormat,
    portfolio: PortfolioName = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    view = views_for(dict(options))["systemic"]
    analyse(table.SYSTEMIC, portfolio, _with_pds_read(options, file_format), view, as_json, out)


@command
def simulate(
    options: SimulateOptions,
    file_format: DatedFileFormat,
    portfolio: PortfolioName = None,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    view = views_for(dict(options))["simulate"]
    options = _with_pds_read(options, file_format)
    analyse(table.SIMULATE, portfolio, options, view, as_json, out, report)


def _with_pds_read(options: table.Chosen, file_format: DatedFileFormat) -> table.Chosen:
    from knockon.workers.operations.contagion.inputs import read_pds

    if (given := dict(options)["pds"]) is None:
        return options
    return options.model_copy(update={"pds": read_pds(as_source(given), file_format.reading())})


def with_shock_read(
    options: table.Chosen, file_format: FileFormat, portfolio: str | None
) -> table.Chosen:
    """The options, with the rows of their `shock` in place of its file."""
    from knockon.graphstore.portfolios import money_unit
    from knockon.workers.operations.contagion.inputs import read_shock

    with open_store() as store:
        unit = money_unit(store, portfolio)
    shock = read_shock(as_source(dict(options)["shock"]), file_format.reading(), unit)
    return options.model_copy(update={"shock": shock})


def analyse(
    operation: table.JobOperation[table.Chosen],
    portfolio: str | None,
    options: table.Chosen,
    view: View,
    as_json: bool,
    out: Path | None,
    report: Path | None = None,
    kind: str | None = None,
) -> None:
    """`kind` is that of the analysis, if it is not the operation's name."""
    from knockon.workers.operations.contagion.orders import result_of

    kind = kind or operation.name
    report = prepare(kind, out, report)
    with finished(operation, portfolio, options) as job:
        result = result_of(job)
    present(kind, result, view, as_json, out, report)


def views_for(settings: dict[str, Any]) -> dict[str, View]:
    """By kind: what prints the summary of an analysis with this `rule` and `buyer`."""
    views: dict[str, View] = {"paths": _paths, "groups": _groups, "stress": stress_view}
    if settings.get("rule") != "supply":
        return views | {"systemic": _systemic, "simulate": _simulation}
    ranked = _of_buyer if settings.get("buyer") else _suppliers
    return views | {"systemic": ranked, "simulate": _lost_output}


def prepare(kind: str, out: Path | None, report: Path | None) -> Path | None:
    """Make the folders before the work starts. Gives the report's file."""
    if out and out.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"--out writes CSV, not {out.suffix}. Name a .csv file or a folder.")
    if out:
        make_folder(out.parent if out.suffix else out)
    if report:
        report = report / f"{kind}.html" if report.is_dir() else report
        make_folder(report.parent)
    return report


def present(
    kind: str, result: "Result", view: View, as_json: bool, out: Path | None, report: Path | None
) -> None:
    """JSON has the summary, and also the tables unless they went to files."""
    from knockon.contagion.reports.wording import cautions, origin, stored_as

    summary = result.summary
    if out:
        write(result, out)
    if report:
        from knockon.contagion.reports.pages import PAGES

        report.write_text(PAGES[kind](result), encoding="utf-8")
    if as_json:
        show_json(summary if out else {**summary, "tables": result.tables})
    else:
        view(summary)
        show(f"\n{stored_as(summary)}, for {origin(summary)}.")
    for caution in cautions(summary):
        say(f"Note: {caution}")
    if left_out := summary["relations_left_out"]:
        say(f"Note: relations of these types are left out: {', '.join(left_out)}.")
    for gap in summary["gaps"]:
        more = ", …" * (gap["entities"] > len(gap["examples"]))
        named = f"{gap['entities']:,}: {', '.join(gap['examples'])}{more}"
        say(f"Note: {gap['gap']} ({named}). {gap['treatment']}")


def write(result: "Result", out: Path) -> None:
    from knockon.portfolio.files.writing import write_csv

    if not out.is_dir():
        return write_csv(result.main, out)
    if description := result.summary.get("description"):
        (out / "result_of.txt").write_text(f"{description}\n", encoding="utf-8")
    for name, rows in result.tables.items():
        if name == "circles":
            rows = rows.assign(firms=rows["firms"].map(CIRCLE_SEPARATOR.join))
        write_csv(rows, out / f"{name}.csv")
    return None


def ranking(rows: list[dict[str, Any]], title: str) -> None:
    """Shown if it has rows, without the columns that are empty."""
    import pandas as pd

    if rows:
        show_table(pd.DataFrame(rows, dtype=object).dropna(axis="columns", how="all"), f"\n{title}")


def _paths(summary: dict[str, Any]) -> None:
    show(
        f"{len(summary['paths'])} paths of up to {summary['max_hops']} hops, by"
        f" {summary['ranked_by']}. That is a score, not a probability."
    )
    if summary["cut"]:
        show("The search was cut short: these are the strongest, but there may be more.")
    blank = dict.fromkeys(("rank", "score", "source_pd"))
    rows = [
        {**{key: None if index else path[key] for key in blank}, **hop}
        for path in summary["paths"]
        for index, hop in enumerate(path["hops"])
    ]
    if all(row["at_risk"] == row["amount"] for row in rows):
        rows = [row | {"at_risk": None} for row in rows]
    ranking(rows, "Distress runs from sender to receiver")


def _groups(summary: dict[str, Any]) -> None:
    show(
        f"{summary['groups']:,} groups hold {summary['grouped_entities']:,} entities, joined by"
        f" {summary['control_links']:,} links of control and {summary['dependence_links']:,} of"
        f" dependence.\n{summary['breaches']:,} exposures are known to pass"
        f" {100 * summary['limit']:g}% of the lender's capital.\n{summary['mutual_guarantees']:,}"
        f" pairs guarantee each other, and there are {summary['longer_circles']:,} longer circles."
    )
    if summary["circles_cut"]:
        show("Some webs of guarantees have more circles than are listed.")
    ranking(summary["largest_groups"], "The largest groups")
    ranking(summary["largest_exposures"], "The largest exposures")
    circles = summary["largest_circles"]
    circles = [{**circle, "firms": CIRCLE_SEPARATOR.join(circle["firms"])} for circle in circles]
    ranking(circles, "The largest guarantee circles")


def stress_view(summary: dict[str, Any]) -> None:
    from knockon.contagion.reports.wording import money

    show(summary["description"])
    show(
        f"The shock takes {money(summary['direct_loss'])} of {summary['measure']} from"
        f" {summary['shocked']:,} firms, and {summary['direct_failures']:,} of them fail.\nUnder"
        f" {summary['rule']}, the knock-on loss is {money(summary['knock_on_loss'])}, and"
        f" {summary['knock_on_failures']:,} more fail."
    )
    if summary.get("output"):
        lost = (summary["direct_loss"] + summary["knock_on_loss"]) / summary["output"]
        show(f"Together that is {lost:.1%} of all the firms' output in a year.")
    if summary["defaulted_before"]:
        cost = summary["baseline_loss"]
        costs = f", and the {money(cost)} that they had already cost others" if cost else ""
        show(f"Not counted: {summary['defaulted_before']:,} firms that had failed before{costs}.")
    ranking(summary["rounds"], "Failures by round")
    ranking(summary["hardest_hit"], "The largest knock-on losses")


def _systemic(summary: dict[str, Any]) -> None:
    show(
        f"Of {summary['lone_failures']:,} lone failures, {summary['bring_down_others']:,} bring"
        f" down another firm under {summary['rule']}."
    )
    ranking(summary["most_systemic"], "The failures that cost others most")
    ranking(summary["most_vulnerable"], "The most vulnerable firms")


def _suppliers(summary: dict[str, Any]) -> None:
    show(
        f"Each of {summary['suppliers']:,} suppliers is stopped alone. The loss is others' output."
    )
    if error := summary["largest_error"]:
        show(f"The network is large, so a loss may be up to {100 * error:.2g}% too high.")
    ranking(summary["most_systemic"], "The suppliers whose stoppage costs others most")
    ranking(summary["costliest"], "The same, times the PD")


def _of_buyer(summary: dict[str, Any]) -> None:
    show(
        f"{summary['buyer']} has {summary['suppliers']:,} suppliers, down to tier"
        f" {summary['tiers']}, and {summary['direct_suppliers']:,} of them are direct.\nAt risk is"
        " what it loses in a year if one alone stops. The figures overlap, so do not add them up."
    )
    ranking(summary["costliest"], "By PD times what is at risk")
    for key, title in SUPPLIER_LISTS.items():
        ranking(summary[f"largest_{key}"], f"{title} ({summary[key]:,})")


def _lost_output(summary: dict[str, Any]) -> None:
    from knockon.contagion.reports.wording import lost_output

    show(
        f"In {summary['scenarios']:,} scenarios, on average {summary['drawn_defaults']:,.2f} firms"
        f" are drawn to default, at the PDs ({summary['pds']}).\n{lost_output(summary)}"
    )
    rows = [
        {"contagion": stage == "with_contagion", **measures}
        for stage, measures in summary["overall"].items()
    ]
    ranking(rows, _tail_title(summary))
    ranking(summary.get("hardest_hit", []), "The largest expected losses")


def _tail_title(summary: dict[str, Any]) -> str:
    level = f"{100 * summary['confidence']:g}%"
    return f"VaR and expected shortfall (es) at {level}, with standard errors"


def _simulation(summary: dict[str, Any]) -> None:
    show(
        f"In {summary['scenarios']:,} scenarios, on average {summary['drawn_defaults']:,.1f} firms"
        f" are drawn to default and {summary['knock_on_failures']:,.1f} more are brought down."
    )
    show(
        f"The PDs ({summary['pds']}) are taken to count contagion, so it is taken out of the draws."
        if summary["total_pds"]
        else f"The PDs ({summary['pds']}) are taken to leave contagion out, so it is added to them."
    )
    rows = [
        {"losses_of": whose, "contagion": stage == "with_contagion", **measures}
        for whose, book in BOOKS.items()
        if book != "overall" or summary["lenders"]
        for stage, measures in summary[book].items()
    ]
    ranking(rows, _tail_title(summary))
    show("The book is what scores.csv totals, before any guarantee. Defaults so far are included.")
    parts = [part for part in summary["book_parts"] if part["firms"]]
    ranking(parts, "The firms with exposure, by standing. An expected loss needs a PD")
    ranking(summary["largest_lenders"], "Lenders by expected shortfall")
