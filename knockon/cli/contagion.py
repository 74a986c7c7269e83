"""Who gets hit when a firm fails: paths, groups, stress tests and loss distributions."""

from pathlib import Path
from typing import Annotated

from typer import Option

from knockon.cli.options import Json, PortfolioName, command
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

Out = Annotated[Path | None, Option(help="A .csv file for the main table, or a folder for all.")]
Report = Annotated[Path | None, Option(help="An HTML file with the pictures.")]


@command(table.PATHS)
def paths(
    options: PathsOptions,
    portfolio: PortfolioName = None,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    from knockon.cli.contagion_output import analyse_and_show

    analyse_and_show(table.PATHS, portfolio, options, as_json, out, report)


@command(table.GROUPS)
def groups(
    options: GroupsOptions, portfolio: PortfolioName = None, out: Out = None, as_json: Json = False
) -> None:
    from knockon.cli.contagion_output import analyse_and_show

    analyse_and_show(table.GROUPS, portfolio, options, as_json, out)


@command(table.STRESS)
def stress(
    options: StressOptions,
    file_format: FileFormat,
    portfolio: PortfolioName = None,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    from knockon.cli.contagion_output import analyse_and_show
    from knockon.graphstore.portfolios import money_unit
    from knockon.workers.operations.contagion.inputs import read_shock

    with open_store() as store:
        unit = money_unit(store, portfolio)
    shock = read_shock(as_source(options.shock), file_format.reading(), unit)
    options = options.model_copy(update={"shock": shock})
    analyse_and_show(table.STRESS, portfolio, options, as_json, out, report)


@command(table.SYSTEMIC)
def systemic(
    options: SystemicOptions,
    portfolio: PortfolioName = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    from knockon.cli.contagion_output import analyse_and_show

    analyse_and_show(table.SYSTEMIC, portfolio, options, as_json, out)


@command(table.SIMULATE)
def simulate(
    options: SimulateOptions,
    file_format: DatedFileFormat,
    portfolio: PortfolioName = None,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    from knockon.cli.contagion_output import analyse_and_show
    from knockon.workers.operations.contagion.inputs import read_pds

    if options.pds is not None:
        pds = read_pds(as_source(options.pds), file_format.reading())
        options = options.model_copy(update={"pds": pds})
    analyse_and_show(table.SIMULATE, portfolio, options, as_json, out, report)
