"""The main job: tables in, PDs and a report out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from graphstore.timeline import HORIZON_MONTHS
from knockon.commands import options, transactions
from knockon.commands.data import describe
from knockon.commands.options import Json
from knockon.commands.terminal import live_progress, say
from knockon.services.connect import open_cluster
from workers.catalogue import AUTO, BUDGET_SECONDS

if TYPE_CHECKING:
    from graphstore.tables import Tables
    from workers.training.requests import TrainRequest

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
    target: transactions.Target = None,
    reviews: transactions.Reviews = None,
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
    as_json: Json = False,
) -> None:
    """Load tables, train the active model in the worker, and write PDs, metrics and a report."""
    from graphstore.inputs import read_tables
    from workers.portfolios import name_after
    from workers.training.requests import TrainRequest

    request = TrainRequest(
        study=options.study(horizon, observed_until, crisis, exclude, accepted_leaks),
        recipe=options.recipe(model, settings, seed, device, budget),
        by=options.user(),
        **options.rating(base_rate, scale),
    )
    how = options.read_options(
        id_column,
        date_column,
        label_column,
        positive,
        column_map,
        kinds,
        encoding,
        decimal,
        date_order,
    )
    reading = read_tables(path, how)
    say(str(reading.summary))
    _run(
        reading.tables,
        portfolio or name_after(path),
        request,
        out,
        replace,
        as_json,
        target,
        reviews,
    )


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
    from knockon.economy import generate
    from workers.training.requests import Study, TrainRequest

    recipe = options.recipe(model, None, seed, device, BUDGET_SECONDS)
    request = TrainRequest(study=Study(), recipe=recipe, by=options.user())
    say(f"Generating a synthetic economy of {firms:,} firms")
    _run(generate(firms, seed=seed), portfolio, request, out, replace, as_json)


def _run(
    tables: "Tables",
    name: str,
    request: "TrainRequest",
    out: Path,
    replace: bool,
    as_json: bool,
    target: str | None = None,
    reviews: int | None = None,
) -> None:
    """What can be refused is checked first, so that a refused run leaves the store as it was."""
    from graphstore.loading import Mode, load
    from graphstore.portfolios import head
    from graphstore.snapshot import Snapshot
    from knockon.commands.training import make_folder
    from workers.training.checks import check_learnable, queue_for
    from workers.transactions.rows import split_transactions
    from workers.transactions.target import FIRMS, labelled_in, target_of

    labelled = labelled_in(tables)
    target = target or labelled[0]
    request = transactions.aimed(request, target, labelled, reviews)
    if target == FIRMS:
        check_learnable(tables, request.study)
    else:
        split_transactions(Snapshot.from_tables(tables), request.study)
    make_folder(out)
    with open_cluster() as cluster:
        target_of(cluster.store, head(cluster.store, name), labelled, target)
        queue = queue_for(cluster, [request.recipe.model], request.recipe.device)
        with live_progress() as progress:
            mode = Mode.REPLACE if replace else Mode.MATCH
            loaded = load(
                cluster.store,
                name,
                tables,
                mode,
                progress=lambda stage: progress(stage, None, None),
            )
        say(describe(loaded))
        request.study = request.study.at(loaded.revision)
        request.promotion = options.decision("The main job was run.")
        transactions.train_and_show(cluster, name, request, queue, out, as_json)
