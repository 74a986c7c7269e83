"""The main job: tables in, PDs and a report out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from knockon.cli import options
from knockon.cli.data import describe
from knockon.cli.options import Json
from knockon.cli.terminal import live_progress, say
from knockon.modelling.catalogue import AUTO, BUDGET_SECONDS
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.services.connect import open_cluster

if TYPE_CHECKING:
    from knockon.portfolio.tables import Tables
    from knockon.workers.operations.train.options import TrainOptions

Out = Annotated[Path, Option(help="A folder for scores.csv, metrics.json and report.html.")]


def run(
    path: options.Source,
    out: Out = Path("out"),
    portfolio: options.NewName = None,
    model: options.ModelName = AUTO,
    settings: options.ModelSettings = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    budget: options.Budget = BUDGET_SECONDS,
    horizon: options.Horizon = HORIZON_MONTHS,
    observed_until: options.ObservedUntil = None,
    crisis: options.Crisis = False,
    exclude: options.Exclude = None,
    accepted_leaks: options.AcceptedLeaks = None,
    base_rate: options.BaseRate = None,
    scale: options.ScaleFile = None,
    target: options.Target = None,
    reviews: options.Reviews = None,
    replace: options.Replace = False,
    id_column: options.IdColumn = None,
    date_column: options.DateColumn = None,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    column_map: options.ColumnMap = None,
    kinds: options.ColumnKinds = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    unit: options.MoneyUnit = None,
    as_json: Json = False,
) -> None:
    """Load tables, train the active model in the worker, and write PDs, metrics and a report."""
    from knockon.portfolio.files import read_tables
    from knockon.workers.operations.data.portfolios import name_after

    training = options.train_options(
        settings,
        base_rate,
        scale,
        model=model,
        seed=seed,
        device=device,
        budget=budget,
        horizon=horizon,
        observed_until=observed_until,
        crisis=crisis,
        exclude=exclude,
        accepted_leaks=accepted_leaks,
        target=target,
        reviews=reviews,
    )
    how = options.load_options(
        column_map,
        kinds,
        id=id_column,
        date=date_column,
        label=label_column,
        positive=positive,
        encoding=encoding,
        decimal=decimal,
        date_order=date_order,
        unit=unit,
    )
    reading = read_tables(path, how.reading())
    say(str(reading.summary))
    _run(reading.tables, portfolio or name_after(path), training, out, replace, as_json)


def demo(
    out: Out = Path("knockon-demo"),
    portfolio: Annotated[str, Option("--portfolio", "-p", help="The portfolio's name.")] = "demo",
    firms: options.Firms = options.DEMO_FIRMS,
    model: options.ModelName = AUTO,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    replace: options.Replace = False,
    as_json: Json = False,
) -> None:
    """Run the main job on a synthetic economy."""
    from knockon.portfolio.economy import generate

    training = options.train_options(None, None, None, model=model, seed=seed, device=device)
    say(f"Generating a synthetic economy of {firms:,} firms")
    _run(generate(firms, seed=seed), portfolio, training, out, replace, as_json)


def _run(
    tables: "Tables", name: str, training: "TrainOptions", out: Path, replace: bool, as_json: bool
) -> None:
    from knockon.cli.training import make_folder, train_and_show
    from knockon.graphstore.facts.loading import Mode
    from knockon.workers.operations.train.main_job import MainJob

    job = MainJob.checked(tables, training, options.user())
    if len(job.labelled) > 1:
        (other,) = set(job.labelled) - {job.target}
        say(
            f"Both firms and transactions have labels. This model scores {job.target}. For the "
            f"{other}, use `knockon run --target {other}` with another --portfolio."
        )
    make_folder(out)
    with open_cluster() as cluster:
        with live_progress() as progress:
            loaded, order = job.load(
                cluster, name, Mode.REPLACE if replace else Mode.MATCH, progress
            )
        say(describe(loaded))
        train_and_show(cluster, order, out, as_json)
