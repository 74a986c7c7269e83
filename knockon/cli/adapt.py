"""Teaching a saved model a few confirmed cases."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from knockon.cli import options
from knockon.cli.options import Json, PortfolioName
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.services.connect import open_cluster


def adapt(
    labels: Annotated[
        Path,
        Option(help="The confirmed cases: `id`, `label` (1 or 0), and for firms maybe `date`."),
    ],
    model: Annotated[
        str | None,
        Option(help="The model to start from, by id or name. By default, the active one."),
    ] = None,
    portfolio: PortfolioName = None,
    promote: options.Promote = False,
    out: Annotated[Path | None, Option(help="A .csv file, or a folder for scores.csv.")] = None,
    device: options.Device = "auto",
    as_json: Json = False,
) -> None:
    """Make a new version of a maml or protonet model from a few confirmed cases."""
    from knockon.cli.training import csv_path
    from knockon.portfolio.files import read_side_table
    from knockon.portfolio.files.writing import write_csv
    from knockon.portfolio.tables import Kind
    from knockon.workers.operations.train.orders import cases_of, chosen_model, using
    from knockon.workers.operations.train.requests import AdaptRequest

    columns = {"id": Kind.TEXT, "label": Kind.NUMBER}
    cases = cases_of(read_side_table(labels, columns, {"date": Kind.DATE}))
    promotion = options.decision("It was adapted to confirmed cases.") if promote else None
    out = out and csv_path(out, "scores.csv")
    with open_cluster() as cluster, live_progress() as progress:
        stored, old = chosen_model(cluster, portfolio, model)
        request = AdaptRequest(
            model_id=old["model_id"],
            cases=cases,
            device=device,
            by=options.user(),
            promotion=promotion,
        )
        with cluster.run(using(cluster, "adapt", old, stored, request), progress) as job:
            new = job.result
            if out:
                write_csv(job.table("scores"), out)
    if as_json:
        return show_json(new | {"active": promote})
    outcome = new["adaptation"]
    show(f"Adapted {old['model_id']} to {outcome['cases']:,} cases, as {new['model_id']}.")
    for note in outcome["notes"]:
        show(note)
    show_table(outcome["comparison"], "\nEach row is judged by a version that did not learn it")
    if not stored.active_model:
        return show("\nIt is now the active model.")
    if promote:
        return show(
            f"\nIt is now active. `knockon models rollback` restores {stored.active_model}."
        )
    command = shlex.join(["knockon", "models", "promote", new["model_id"], "-p", stored.name])
    return show(f"\n{stored.active_model} stays the active model. To change that: {command}")
