"""Who gets hit when a firm fails: paths, groups, stress tests and loss distributions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from knockon.cli import options
from knockon.cli.options import AsOf, Json, PortfolioName
from knockon.cli.terminal import live_progress
from knockon.services.connect import open_cluster, open_store

if TYPE_CHECKING:
    from collections.abc import Callable

    from knockon.contagion.result import Result
    from knockon.workers.runtime.cluster import Order

CREDIT_RULES = "eisenberg-noe, furfine, rogers-veraart or debtrank"


def _setting(help: str, default: float) -> Any:
    return Option(help=help, show_default=str(default), rich_help_panel="Rule")


def _correlation(help: str) -> Any:
    return Option(help=help, rich_help_panel="Asset correlations, which add up")


Out = Annotated[Path | None, Option(help="A .csv file for the main table, or a folder for all.")]
Report = Annotated[Path | None, Option(help="An HTML file with the pictures.")]
CreditRule = Annotated[str, Option(help=f"{CREDIT_RULES}.", rich_help_panel="Rule")]
Recovery = Annotated[float | None, _setting("furfine: what claims on a failed firm keep.", 0.55)]
Alpha = Annotated[float | None, _setting("rogers-veraart: what external assets keep.", 0.55)]
Beta = Annotated[float | None, _setting("rogers-veraart: what network claims keep.", 0.55)]
Textbook = Annotated[
    bool,
    Option(
        "--textbook",
        help="Ignore lgd, and take a firm without equity to have failed.",
        rich_help_panel="Rule",
    ),
]


def paths(
    id: Annotated[str, Argument(metavar="ID", help="The firm.")],
    direction: Annotated[
        Literal["in", "out"] | None,
        Option(help="Routes that reach the firm, or leave it.", show_default="in"),
    ] = None,
    to: Annotated[
        str | None, Option(metavar="ID", help="Routes from the firm to this one.")
    ] = None,
    top: Annotated[int, Option("--top", "-k", help="How many routes.")] = 10,
    max_hops: Annotated[int, Option(help="The longest route.")] = 4,
    assumed_strength: Annotated[float, Option(help="Of a relation without an amount.")] = 0.1,
    textbook: Textbook = False,
    portfolio: PortfolioName = None,
    as_of: AsOf = None,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Show the strongest routes by which distress reaches a firm, or leaves it."""
    from knockon.cli.contagion_output import Delivery
    from knockon.workers.operations.contagion import orders
    from knockon.workers.operations.contagion.requests import PathsRequest

    request = PathsRequest.of(
        as_of=as_of,
        id=id,
        direction=direction,
        to=to,
        top=top,
        max_hops=max_hops,
        assumed_strength=assumed_strength,
        textbook=textbook,
    )
    delivery = Delivery.prepare("paths", out, report, as_json)
    delivery.of(_analysed(orders.paths, portfolio, request))


def groups(
    control: Annotated[float, Option(help="The share of votes beyond which one controls.")] = 0.5,
    dependence: Annotated[
        float, Option(help="The share of revenue or costs from which one depends.")
    ] = 0.5,
    limit: Annotated[float, Option(help="The share of its capital a lender may have out.")] = 0.25,
    portfolio: PortfolioName = None,
    as_of: AsOf = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Find connected clients, lenders' exposures to them, and guarantee circles."""
    from knockon.cli.contagion_output import Delivery
    from knockon.workers.operations.contagion import orders
    from knockon.workers.operations.contagion.requests import GroupsRequest

    request = GroupsRequest.of(as_of=as_of, control=control, dependence=dependence, limit=limit)
    delivery = Delivery.prepare("groups", out, None, as_json)
    delivery.of(_analysed(orders.groups, portfolio, request))


def stress(
    shock: Annotated[
        Path, Option(help="A table of id, or region or industry, with loss, share or fails.")
    ],
    rule: Annotated[
        str, Option(help=f"{CREDIT_RULES}; or supply, for lost output.", rich_help_panel="Rule")
    ] = "eisenberg-noe",
    recovery: Recovery = None,
    alpha: Alpha = None,
    beta: Beta = None,
    textbook: Textbook = False,
    essential_share: Annotated[
        float | None, _setting("supply: the share of costs that makes an input essential.", 0.25)
    ] = None,
    portfolio: PortfolioName = None,
    as_of: AsOf = None,
    out: Out = None,
    report: Report = None,
    column_map: options.ColumnMap = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    as_json: Json = False,
) -> None:
    """Spread a shock through the network: who loses what, who fails, and because of whom."""
    from knockon.cli.contagion_output import Delivery
    from knockon.graphstore.portfolios import money_unit
    from knockon.workers.operations.contagion import orders
    from knockon.workers.operations.contagion.inputs import read_shock
    from knockon.workers.operations.contagion.requests import StressRequest

    request = StressRequest.of(
        as_of=as_of,
        rule=rule,
        recovery=recovery,
        alpha=alpha,
        beta=beta,
        textbook=textbook,
        essential_share=essential_share,
    )
    how = options.load_options(column_map, encoding=encoding, decimal=decimal).reading()
    delivery = Delivery.prepare("stress", out, report, as_json)
    with open_store() as store:
        table = read_shock(shock, how, money_unit(store, portfolio))
    delivery.of(_analysed(orders.stress, portfolio, request, table))


def systemic(
    rule: CreditRule = "eisenberg-noe",
    recovery: Recovery = None,
    alpha: Alpha = None,
    beta: Beta = None,
    textbook: Textbook = False,
    portfolio: PortfolioName = None,
    as_of: AsOf = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Rank firms by the loss that their lone failure would cause, and by their vulnerability."""
    from knockon.cli.contagion_output import Delivery
    from knockon.workers.operations.contagion import orders
    from knockon.workers.operations.contagion.requests import SystemicRequest

    request = SystemicRequest.of(
        as_of=as_of, rule=rule, recovery=recovery, alpha=alpha, beta=beta, textbook=textbook
    )
    delivery = Delivery.prepare("systemic", out, None, as_json)
    delivery.of(_analysed(orders.systemic, portfolio, request))


def simulate(
    pd_file: Annotated[
        Path | None, Option("--pd", help="A table of id and pd. By default, the stored PDs.")
    ] = None,
    total_pds: Annotated[
        bool | None,
        Option(
            "--total-pds/--own-pds",
            help="Whether the PDs already count defaults caused by other firms.",
            show_default="total if they are Knockon's",
        ),
    ] = None,
    scenarios: Annotated[int, Option(help="How many to draw.")] = 10_000,
    seed: options.Seed = 0,
    confidence: Annotated[float, Option(help="The level of VaR and expected shortfall.")] = 0.99,
    correlation: Annotated[float, _correlation("Between any two firms.")] = 0.12,
    industry_correlation: Annotated[float, _correlation("Within an industry.")] = 0.05,
    region_correlation: Annotated[float, _correlation("Within a region.")] = 0.03,
    rule: CreditRule = "eisenberg-noe",
    recovery: Recovery = None,
    alpha: Alpha = None,
    beta: Beta = None,
    textbook: Textbook = False,
    shards: Annotated[
        int | None, Option(help="Jobs to share the work. The result is the same.")
    ] = None,
    portfolio: PortfolioName = None,
    as_of: AsOf = None,
    out: Out = None,
    report: Report = None,
    column_map: options.ColumnMap = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    as_json: Json = False,
) -> None:
    """Draw correlated defaults, run the cascade, and give each lender's loss distribution."""
    from knockon.cli.contagion_output import Delivery
    from knockon.workers.operations.contagion import orders
    from knockon.workers.operations.contagion.inputs import read_pds
    from knockon.workers.operations.contagion.requests import SimulateRequest

    request = SimulateRequest.of(
        as_of=as_of,
        rule=rule,
        recovery=recovery,
        alpha=alpha,
        beta=beta,
        textbook=textbook,
        scenarios=scenarios,
        seed=seed,
        confidence=confidence,
        correlation=correlation,
        industry_correlation=industry_correlation,
        region_correlation=region_correlation,
        total_pds=total_pds,
        shards=shards,
    )
    how = options.load_options(
        column_map, encoding=encoding, decimal=decimal, date_order=date_order
    )
    pds = read_pds(pd_file, how.reading()) if pd_file else None
    delivery = Delivery.prepare("simulate", out, report, as_json)
    delivery.of(_analysed(orders.simulate, portfolio, request, pds))


def _analysed(order: "Callable[..., Order]", *arguments: object) -> "Result":
    from knockon.workers.operations.contagion.orders import analyse

    with open_cluster() as cluster, live_progress() as progress:
        return analyse(cluster, order(cluster, *arguments), progress)
