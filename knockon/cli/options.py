"""Options that several commands share."""

import getpass
import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from knockon.modelling.catalogue import AUTO, MODELS
from knockon.portfolio.errors import InputError
from knockon.workers.operations.options import pairs

if TYPE_CHECKING:
    from knockon.graphstore.results.audit import Decision
    from knockon.workers.operations.data.loading import LoadOptions
    from knockon.workers.operations.train.options import TrainOptions

DEMO_FIRMS = 2_000

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
PortfolioName = Annotated[
    str | None, Option("--portfolio", "-p", help="The portfolio. Not needed if there is only one.")
]
OnePortfolio = Annotated[str | None, Option("--portfolio", "-p", help="Only this portfolio.")]
AsOf = Annotated[
    datetime | None, Option(formats=["%Y-%m-%d"], help="Use only what was known on this day.")
]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")]
Firms = Annotated[int, Option(help="How many enterprises and suppliers.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]

Source = Annotated[Path, Argument(help="A folder of tables, a workbook, or one flat table.")]
NewName = Annotated[
    str | None, Option("--portfolio", "-p", help="The portfolio. By default, named after the path.")
]
Replace = Annotated[bool, Option("--replace", help="Allow retiring most of what is stored.")]


def _reading(*names: str, help: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel="Reading files")


IdColumn = Annotated[str | None, _reading("--id", help="A flat table's id column.")]
DateColumn = Annotated[str | None, _reading("--date", help="A flat table's date column.")]
LabelColumn = Annotated[str | None, _reading("--label", help="A flat table's label column.")]
Positive = Annotated[str | None, _reading(help="The label value that means that a firm fails.")]
ColumnMap = Annotated[
    list[str] | None,
    _reading("--map", metavar="NAME=HEADER", help="Your header for one of Knockon's columns."),
]
ColumnKinds = Annotated[
    list[str] | None,
    _reading(
        "--kind", metavar="COLUMN=KIND", help="Read a column as number, category, text or date."
    ),
]
Encoding = Annotated[str | None, _reading(help="The text encoding, such as cp1252 or gbk.")]
Decimal = Annotated[str | None, _reading(help="The decimal mark: . or ,")]
DateOrder = Annotated[str | None, _reading(help="dmy or mdy, for dates such as 01/02/2024.")]
MoneyUnit = Annotated[
    str | None,
    _reading("--unit", help="The unit of amounts that state none, such as 'EUR thousands'."),
]

ModelName = Annotated[str, Option(help=f"{AUTO} (a blend), or one of {', '.join(MODELS)}.")]
ModelSettings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting of the model, such as preset=paper."),
]
Horizon = Annotated[int, Option(min=1, max=120, help="Months within which a default counts.")]
ObservedUntil = Annotated[
    datetime | None,
    Option(formats=["%Y-%m-%d"], help="The day up to which all defaults are recorded."),
]
Budget = Annotated[int, Option(min=1, help="Seconds that `auto` may spend on its candidates.")]
Crisis = Annotated[
    bool,
    Option("--crisis", help="Predict any debt crisis, and not only default."),
]
Exclude = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A column, or a type of event or relation, that no model may see."),
]
AcceptedLeaks = Annotated[
    list[str] | None,
    Option("--accept-leak", metavar="NAME", help="Go on although this column gives the label."),
]
BaseRate = Annotated[
    str | None,
    Option(metavar="RATE", help="The long-run default rate, if the data is a sample: 0.02 or 2%."),
]
ScaleFile = Annotated[
    Path | None, Option("--scale", help="Your master scale: each `grade` with its highest `pd`.")
]
Promote = Annotated[bool, Option("--promote", help="Make this the active model.")]
Target = Annotated[
    Literal["firms", "transactions"] | None,
    Option(help="What to score, where both have labels.", rich_help_panel="Transactions"),
]
Reviews = Annotated[
    int | None,
    Option(
        min=1,
        max=10**9,
        help="How many transactions your team reviews a day. By default 100.",
        rich_help_panel="Transactions",
    ),
]

Regions = Annotated[
    list[str] | None,
    Option("--region", help="Only firms in this region.", rich_help_panel="Subgraph"),
]
Industries = Annotated[
    list[str] | None,
    Option("--industry", help="Only firms in this industry.", rich_help_panel="Subgraph"),
]
Around = Annotated[
    str | None, Option(metavar="ID", help="Only firms near this one.", rich_help_panel="Subgraph")
]
Hops = Annotated[
    int,
    Option(min=1, max=6, help="How many relations --around reaches.", rich_help_panel="Subgraph"),
]


def typed_pairs(option: str, given: list[str] | None) -> dict[str, Any]:
    """The same, with each value read as JSON if it is JSON, else as text."""

    def typed(text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError:
            return text

    return {name: typed(value) for name, value in pairs(option, given).items()}


def load_options(
    column_map: list[str] | None, kinds: list[str] | None = None, **given: Any
) -> "LoadOptions":
    from knockon.workers.operations.data.loading import LoadOptions

    return LoadOptions.of(columns=pairs("--map", column_map), kinds=pairs("--kind", kinds), **given)


def train_options(
    settings: list[str] | None, base_rate: str | None, scale: Path | None, **given: Any
) -> "TrainOptions":
    from knockon.evaluation.grades import scale_of
    from knockon.portfolio.files import read_side_table
    from knockon.portfolio.tables import Kind
    from knockon.workers.operations.train.options import TrainOptions
    from knockon.workers.operations.train.orders import check_recipe

    grades = scale and read_side_table(scale, {"grade": Kind.TEXT, "pd": Kind.NUMBER}, {})
    chosen = TrainOptions.of(
        settings=typed_pairs("--set", settings),
        base_rate=None if base_rate is None else _rate(base_rate),
        scale=None if grades is None else scale_of(grades),
        **given,
    )
    check_recipe(chosen.recipe)
    return chosen


def _rate(text: str) -> float:
    number, per_cent, _ = text.replace(",", ".").partition("%")
    with suppress(ValueError):
        if 0 < (rate := float(number) / (100 if per_cent else 1)) < 1:
            return rate
    raise InputError(f"--base-rate is between 0 and 1, such as 0.02 or 2%, not {text!r}.")


def user() -> str:
    """Who the audit trail names."""
    return getpass.getuser()


def decision(reason: str | None) -> "Decision":
    from knockon.graphstore.results.audit import Decision

    return Decision(by=user(), reason=reason)
