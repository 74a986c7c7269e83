"""The `knockon` command."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from knockon.cli import (
    accounts,
    analyses,
    contagion,
    data,
    explain,
    gpu,
    jobs,
    main_job,
    memo,
    models,
    names,
    operations,
    proposals,
    provisions,
    registers,
    registry,
    remedies,
    scenarios,
    serve,
)
from knockon.cli.terminal import say
from knockon.portfolio.errors import KnockonError

COMMANDS: dict[str, list[Callable[..., None]]] = {
    "The main job": [main_job.run, main_job.demo, serve.serve],
    "Data": [
        data.load,
        data.undo,
        names.match,
        registers.enrich,
        data.cypher,
        data.export,
        data.generate,
    ],
    "Models": [
        models.train,
        models.score,
        models.evaluate,
        explain.explain,
        models.adapt,
        explain.weights,
        models.impute,
        explain.similar,
    ],
    "Governance": [registry.override, registry.audit],
    "Contagion": [
        contagion.paths,
        contagion.groups,
        contagion.stress,
        contagion.systemic,
        contagion.simulate,
        remedies.reconstruct,
    ],
    "Decisions": [
        remedies.reverse,
        remedies.support,
        remedies.mitigate,
        provisions.provisions,
        memo.memo,
    ],
    "Operations": [
        operations.up,
        operations.down,
        operations.status,
        operations.worker,
        gpu.check_gpu,
        jobs.schedule,
        operations.backup,
        operations.restore,
    ],
}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for panel, commands in COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(data.portfolios, name="portfolios", rich_help_panel="Data")
app.add_typer(names.aliases, name="aliases", rich_help_panel="Data")
app.add_typer(scenarios.scenarios, name="scenarios", rich_help_panel="Decisions")
app.add_typer(analyses.analyses, name="analyses", rich_help_panel="Contagion")
app.add_typer(analyses.retention, name="retention", rich_help_panel="Governance")
app.add_typer(jobs.jobs, name="jobs", rich_help_panel="Operations")
app.add_typer(accounts.accounts, name="accounts", rich_help_panel="Operations")
app.add_typer(proposals.proposals, name="proposals", rich_help_panel="Governance")
app.add_typer(registry.models, name="models", rich_help_panel="Governance")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"knockon {version('knockon')}")
        raise typer.Exit


@app.callback()
def knockon(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Which firms are likely to fail, why, and who gets hit when they do."""


def main() -> None:
    try:
        app(prog_name="knockon")
    except KnockonError as error:
        say(" ".join([f"Error: {error}", *getattr(error, "__notes__", ())]))
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error.strerror}: {error.filename}" if error.filename else f"Error: {error}")
        sys.exit(2)
