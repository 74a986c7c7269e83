"""The main job: tables in, PDs and a report out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from knockon.cli.data import FIRMS, describe
from knockon.cli.inputs import Database, Input, read_input
from knockon.cli.options import Json, NewName, command
from knockon.cli.running import make_folder
from knockon.cli.terminal import live_progress, say
from knockon.services.connect import open_cluster
from knockon.workers.operations.data.options import REPLACE
from knockon.workers.operations.options import DEVICE, SEED, Options
from knockon.workers.operations.train.options import MODEL_NAME, RunOptions

if TYPE_CHECKING:
    from knockon.workers.operations.data.loading import Load

Out = Annotated[Path, Option(help="A folder for scores.csv, metrics.json and report.html.")]


@command
def run(
    options: RunOptions,
    database: Database,
    path: Input,
    out: Out = Path("out"),
    portfolio: NewName = None,
    as_json: Json = False,
) -> None:
    pending = read_input(path, portfolio, options, database)
    say(str(pending.reading.summary))
    _run(pending, options, out, as_json)


class DemoOptions(Options, frozen=True):
    """Run the main job on a synthetic economy."""

    firms: int = FIRMS
    model: str = MODEL_NAME
    seed: int = SEED
    device: str = DEVICE
    replace: bool = REPLACE


@command
def demo(
    options: DemoOptions,
    out: Out = Path("knockon-demo"),
    portfolio: Annotated[str, Option("--portfolio", "-p", help="The portfolio's name.")] = "demo",
    as_json: Json = False,
) -> None:
    from knockon.portfolio.economy import generate
    from knockon.workers.operations.data.loading import Load

    training = RunOptions.of(**options.model_dump(exclude={"firms"}))
    say(f"Generating a synthetic economy of {options.firms:,} firms")
    tables = generate(options.firms, seed=options.seed)
    _run(Load.of(portfolio, tables, replace=options.replace), training, out, as_json)


def _run(pending: "Load", options: RunOptions, out: Path, as_json: bool) -> None:
    from knockon.cli.model_output import train_and_show
    from knockon.cli.names import offer_review
    from knockon.workers.operations.train.main_job import MainJob

    job = MainJob.checked(pending, options)
    if len(job.labelled) > 1:
        (other,) = set(job.labelled) - {job.target}
        say(
            f"Both firms and transactions have labels. This model scores {job.target}. For the "
            f"{other}, use `knockon run --target {other}` with another --portfolio."
        )
    make_folder(out)
    with open_cluster() as cluster:
        with live_progress() as progress:
            loaded, order = job.load(cluster, progress)
        say(describe(loaded))
        offer_review(loaded.portfolio, out)
        train_and_show(cluster, order, out, as_json)
