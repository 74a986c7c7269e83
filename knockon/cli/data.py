"""Data in and out."""

import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from knockon.cli.inputs import Database, Input, read_input
from knockon.cli.names import offer_review
from knockon.cli.options import Json, NewName, PortfolioName, command, typed_pairs
from knockon.cli.running import finished
from knockon.cli.terminal import live_progress, say, show, show_json, show_table
from knockon.portfolio.errors import InputError
from knockon.services.connect import acting_person, model_store, open_store
from knockon.workers.operations.data.options import LoadOptions, UndoOptions
from knockon.workers.operations.options import SEED, Options, option, pairs
from knockon.workers.operations.table import UNDO

if TYPE_CHECKING:
    from knockon.graphstore.facts.loading import Loaded

FIRMS: int = option(2_000, "How many enterprises and suppliers.")


class Format(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    GRAPHML = "graphml"


@command
def load(
    options: LoadOptions,
    database: Database,
    path: Input,
    portfolio: NewName = None,
    as_json: Json = False,
) -> None:
    read = read_input(path, portfolio, options, database)
    with open_store() as store, live_progress() as progress:
        loaded = read.apply(store, progress, by=acting_person(store))
    notice = None if options.dry_run else _outdated(loaded.portfolio)
    if as_json:
        show_json({**read.result(loaded), "outdated": notice})
    else:
        show(f"{read.reading.summary}\n")
        show("\n".join(filter(None, [describe(loaded, dry_run=options.dry_run), notice])))
    if not options.dry_run:
        offer_review(loaded.portfolio, Path())


@command
def undo(options: UndoOptions, portfolio: PortfolioName = None, as_json: Json = False) -> None:
    from knockon.graphstore.facts.undoing import Undone

    with finished(UNDO, portfolio, options) as job:
        undone = Undone.from_dict(job.result)
    notice = _outdated(undone.portfolio)
    if as_json:
        return show_json({**asdict(undone), "outdated": notice})
    said = [f"Revision {undone.undone} is undone. {describe(undone)}", notice]
    return show("\n".join(filter(None, said)))


def _outdated(name: str) -> str | None:
    from knockon.graphstore.portfolios import find
    from knockon.graphstore.results.models import outdated

    with open_store() as store:
        return outdated(store, find(store, name))


def describe(loaded: "Loaded", *, dry_run: bool = False) -> str:
    lines = [
        f"  {table}: " + ", ".join(f"{count:,} {what}" for what, count in asdict(change).items())
        for table, change in loaded.changes.items()
        if any(asdict(change).values())
    ]
    state = "Dry run, nothing written. {} would be" if dry_run else "{} is"
    return "\n".join([f"{state.format(loaded.portfolio)} at revision {loaded.revision}.", *lines])


def cypher(
    query: Annotated[str, Argument(help="A query that only reads.")],
    parameters: Annotated[
        list[str] | None,
        Option(
            "--param",
            metavar="NAME[:TYPE]=VALUE",
            help="The value of $NAME: JSON, or else text. TYPE is date, datetime, text, number or "
            "boolean.",
        ),
    ] = None,
    portfolio: Annotated[
        str | None, Option("--portfolio", "-p", help="The value of $portfolio.")
    ] = None,
    timeout: Annotated[int, Option(min=1, max=3600, help="Seconds that it may run.")] = 120,
    as_json: Json = False,
) -> None:
    """Ask the graph a question in Cypher."""
    from knockon.graphstore.parameters import typed
    from knockon.graphstore.query import Limits, read_only
    from knockon.workers.operations.data.overview import notices_for_query

    values = typed_pairs("--param", parameters) | ({"portfolio": portfolio} if portfolio else {})
    for key, text in pairs("--param", parameters).items():
        name, _, type = key.partition(":")
        if type:
            del values[key]
            values |= typed({name: text}, {name: type})
    with open_store() as store:
        answer = read_only(store, query, values, Limits(seconds=timeout))
        notices = [*answer.warnings, *notices_for_query(store, query, values)]
    (show_json if as_json else show_table)(answer.records())
    for notice in notices:
        say(notice)


def export(
    out: Annotated[Path, Option(help="A folder for tables, or a file for GraphML.")],
    portfolio: PortfolioName = None,
    format: Annotated[
        Format | None, Option(help="By default csv, or graphml for a .graphml file.")
    ] = None,
    revision: Annotated[int | None, Option(min=1, help="An earlier revision.")] = None,
    as_json: Json = False,
) -> None:
    """Write a portfolio as tables that load back equal, or as GraphML."""
    from knockon.workers.operations.data import portfolios

    format = format or (Format.GRAPHML if out.suffix == ".graphml" else Format.CSV)
    with open_store() as store:
        written = portfolios.export(store, portfolio, out, format, revision)
    if as_json:
        show_json(written)
    else:
        show(f"Wrote revision {written['revision']} of {written['portfolio']} to {out}.")


class EconomyOptions(Options, frozen=True):
    """Write a synthetic economy as tables."""

    firms: int = FIRMS
    years: int | None = option(None, "Years of statements.")
    seed: int = SEED


@command
def generate(
    options: EconomyOptions,
    out: Annotated[Path, Option(help="The folder to write.")],
    as_json: Json = False,
) -> None:
    from knockon.portfolio import economy
    from knockon.portfolio.files.writing import write_tables

    tables = economy.generate(**options.model_dump(exclude_none=True))
    write_tables(tables, out)
    rows = {table: len(frame) for table, frame in tables.frames() if len(frame)}
    if as_json:
        show_json({"out": str(out), "synthetic": True, "rows": rows})
    else:
        counts = ", ".join(f"{count:,} {table}" for table, count in rows.items())
        show(f"Wrote a synthetic economy to {out}: {counts}.")


portfolios = typer.Typer(help="List portfolios, or delete one.")


@portfolios.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        list_portfolios(as_json)


@portfolios.command("list")
def list_portfolios(as_json: Json = False) -> None:
    """List portfolios with their sizes."""
    from knockon.workers.operations.data.overview import listing

    with open_store() as store:
        rows = listing(store)
    if as_json:
        return show_json(rows)
    for row in rows:
        if row.pop("unvalidated"):
            row["model"] += " (not validated)"
        row["outdated"] = bool(row["outdated"])
        del row["loaded_by"], row["undoes"], row["needs_approval"]
    return show_table(rows)


@portfolios.command()
def delete(
    name: Annotated[str, Argument(help="The portfolio.")],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: Json = False,
) -> None:
    """Delete a portfolio with its history, scores and models."""
    from knockon.graphstore.portfolios import find
    from knockon.workers.operations.data import portfolios

    with open_store() as store:
        portfolio = find(store, name)
        if not yes:
            say(f"This deletes {name} with its history, scores and models. Type its name to go on:")
            if sys.stdin.readline().strip() != name:
                raise InputError("Nothing was deleted. Type the portfolio's name, or pass --yes.")
        portfolios.delete(store, model_store(), portfolio)
    if as_json:
        show_json({"deleted": name})
    else:
        show(f"Deleted {name}.")
