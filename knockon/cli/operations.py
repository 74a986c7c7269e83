"""Running the services, and keeping their data safe."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from knockon.cli.options import Json, OnePortfolio
from knockon.cli.terminal import live_progress, say, show, show_json, show_table
from knockon.services.connect import model_store, open_cluster, open_store


def up(as_json: Json = False) -> None:
    """Start the local Neo4j, Valkey and worker. Other commands do this when they need them."""
    with open_cluster():
        status(as_json)


def down(as_json: Json = False) -> None:
    """Stop the local services. Their data stays."""
    from knockon.services.stack import Stack

    stopped = Stack(say).stop()
    if as_json:
        show_json({"stopped": stopped})
    else:
        show(f"Stopped: {', '.join(stopped)}." if stopped else "Nothing was running.")


def status(as_json: Json = False) -> None:
    """Show which services are running, and where."""
    from knockon.services.stack import Stack

    state = Stack(say).status()
    if as_json:
        return show_json(state)
    rows = [
        {
            "service": name,
            "state": "running" if service["running"] else service.get("problem", "stopped"),
            "address": service.get("address"),
            "pid": service["pid"],
        }
        for name, service in state.items()
        if name != "home"
    ]
    return show_table(rows, f"Home: {state['home']}")


def worker(
    slots: Annotated[
        int | None, Option(min=1, help="Long jobs at once. By default one per 4 cores, or 2.")
    ] = None,
    threads: Annotated[
        int | None, Option(min=1, help="Threads per job. By default cores / slots.")
    ] = None,
    alive_file: Annotated[
        Path | None, Option(help="Touched every few seconds while all is well, for a health check.")
    ] = None,
) -> None:
    """Run a worker in the foreground."""
    from knockon.services.stack import Stack
    from knockon.workers.runtime.worker import serve

    serve(Stack(say).start_servers(), slots, threads, alive_file)


def backup(
    path: Annotated[Path, Argument(help="The file to write.")],
    portfolio: OnePortfolio = None,
    allow_missing_models: Annotated[
        bool,
        Option("--allow-missing-models", help="Leave out models whose files are lost or damaged."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Save portfolios, with their history, scores and models, in one file."""
    from knockon.workers.operations.data.portfolios import back_up

    with open_store() as store, live_progress() as progress:
        progress("Backing up", None, None)
        saved = back_up(
            store, model_store(), portfolio, path, allow_missing_models=allow_missing_models
        )
    outcome = _with_missing_models(saved)
    if as_json:
        show_json(outcome | {"path": str(path)})
    else:
        show(f"Backed up {', '.join(saved)} to {path}.")


def restore(
    path: Annotated[Path, Argument(help="A file that `backup` wrote.")],
    portfolio: OnePortfolio = None,
    new_name: Annotated[str | None, Option("--as", help="Restore it under this name.")] = None,
    as_json: Json = False,
) -> None:
    """Bring portfolios back from a backup. None that exists is overwritten."""
    from knockon.workers.operations.data import portfolios

    with open_store() as store, live_progress() as progress:
        progress("Restoring", None, None)
        restored = portfolios.restore(store, model_store(), path, portfolio, new_name)
    outcome = _with_missing_models(restored)
    if as_json:
        show_json(outcome)
    else:
        show(f"Restored {', '.join(restored)}.")


def _with_missing_models(lacking: dict[str, list[str]]) -> dict[str, Any]:
    """Name the models that a backup lacks, and give its contents for `--json`."""
    missing = {name: models for name, models in lacking.items() if models}
    for name, models in missing.items():
        say(
            f"The backup lacks the files of these models of {name}: {', '.join(models)}. It has "
            "their records and scores, but they cannot score or explain. Train a new model."
        )
    return {"portfolios": list(lacking), "missing_models": missing}
