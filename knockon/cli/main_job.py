"""The main job: tables in, PDs and a report out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from knockon.cli.data import FIRMS, describe
from knockon.cli.options import Json, NewName, Source, command
from knockon.cli.running import make_folder
from knockon.cli.terminal import live_progress, say
from knockon.services.connect import open_cluster
from knockon.workers.operations.data.options import REPLACE
from knockon.workers.operations.options import DEVICE, SEED, Options
from knockon.workers.operations.train.options import MODEL_NAME, RunOptions

if TYPE_CHECKING:
    from knockon.portfolio.tables import Tables

Out = Annotated[Path, Option(help="A folder for scores.csv, metrics.json and report.html.")]


@command
def run(
    options: RunOptions,
    path: Source,
    out: Out = Path("out"),
    portfolio: NewName = None,
    as_json: Json = False,
) -> None:
    from knockon.portfolio.files import read_tables
    from knockon.workers.operations.data.portfolios import name_after

    reading = read_tables(path, options.reading())
    say(str(reading.summary))
    _run(reading.tables, portfolio or name_after(path), options, out, as_json)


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

    training = RunOptions.of(**options.model_dump(exclude={"firms"}))
    say(f"Generating a synthetic economy of {options.firms:,} firms")
    _run(generate(options.firms, seed=options.seed), portfolio, training, out, as_json)


def _run(tables: "Tables", name: str, options: RunOptions, out: Path, as_json: bool) -> None:
    from knockon.cli.model_output import train_and_show
    from knockon.workers.operations.train.main_job import MainJob

    job = MainJob.checked(tables, options)
    if len(job.labelled) > 1:
        (other,) = set(job.labelled) - {job.target}
        say(
            f"Both firms and transactions have labels. This model scores {job.target}. For the "
            f"{other}, use `knockon run --target {other}` with another --portfolio."
        )
    make_folder(out)
    with open_cluster() as cluster:
        with live_progress() as progress:
            loaded, order = job.load(cluster, name, progress)
        say(describe(loaded))
        train_and_show(cluster, order, out, as_json)
