"""What to do about a shock, and stress tests on networks that are known only by their totals."""

from collections.abc import Callable
from typing import Any

from knockon.cli.contagion import Out, analyse, ranking, with_shock_read
from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.terminal import show
from knockon.workers.operations import table
from knockon.workers.operations.data.options import FileFormat
from knockon.workers.operations.remedies.options import (
    MitigateOptions,
    ReconstructOptions,
    ReverseOptions,
    SupportOptions,
)


@command
def reverse(
    options: ReverseOptions, portfolio: PortfolioName = None, out: Out = None, as_json: Json = False
) -> None:
    view = _view(route="From the shock to the target, by each firm's largest loss")
    analyse(table.REVERSE, portfolio, options, view, as_json, out)


@command
def support(
    options: SupportOptions,
    file_format: FileFormat,
    portfolio: PortfolioName = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    options = with_shock_read(options, file_format, portfolio)
    view = _view(totals="Before and after the support", largest_support="Who gets most")
    analyse(table.SUPPORT, portfolio, options, view, as_json, out)


@command
def mitigate(
    options: MitigateOptions,
    file_format: FileFormat,
    portfolio: PortfolioName = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    if options.shock is not None:
        options = with_shock_read(options, file_format, portfolio)
    view = _view(totals="Before and after the change", most_changed="Whose loss changes most")
    analyse(table.MITIGATE, portfolio, options, view, as_json, out)


@command
def reconstruct(
    options: ReconstructOptions,
    file_format: FileFormat,
    portfolio: PortfolioName = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    options = with_shock_read(options, file_format, portfolio)
    view = _view(
        ranges="Estimated: 5th to 95th percentile of the networks, and no confidence interval",
        most_at_risk="Most at risk, estimated. fails_in is a share of the networks",
    )
    analyse(table.RECONSTRUCT, portfolio, options, view, as_json, out)


def _view(**titles: str) -> Callable[[dict[str, Any]], None]:
    """Shows a summary's conclusion, and these of its lists."""

    def view(summary: dict[str, Any]) -> None:
        show("\n".join(summary["conclusion"]))
        for key, title in titles.items():
            ranking(summary[key], title)

    return view
