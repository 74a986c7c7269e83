"""Finding firms by name, and deciding close calls."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.running import csv_path, finished
from knockon.cli.terminal import say, show, show_json, show_table
from knockon.services.connect import open_store
from knockon.workers.operations import table
from knockon.workers.operations.data.options import FileFormat
from knockon.workers.operations.names.options import (
    AliasesOptions,
    DecideOptions,
    MatchOptions,
    UndoAliasOptions,
)

Out = Annotated[Path | None, Option(help="A CSV file to write them to.")]


@command
def match(
    options: MatchOptions,
    format: FileFormat,
    portfolio: PortfolioName = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    from knockon.names import matched
    from knockon.portfolio.files.writing import write_csv
    from knockon.workers.operations.names.matching import counts

    path = out and csv_path(out, "matches.csv")
    found = matched(options, portfolio, format.reading())
    if path:
        write_csv(found, path)
    if as_json:
        return show_json({"out": str(path), **counts(found)} if path else found)
    if not path:
        show_table(found[["name", "id", "score", "decision", "reason"]])
    said = "{match:,} matched, {review:,} to review, {new:,} new.".format(**counts(found))
    return show(f"{said} Wrote {path}." if path else said)


aliases = typer.Typer(help="List the names that were matched, decide close calls, or undo one.")


@aliases.callback(invoke_without_command=True)
def _list_by_default(
    context: typer.Context, portfolio: PortfolioName = None, out: Out = None, as_json: Json = False
) -> None:
    if context.invoked_subcommand is None:
        _list(AliasesOptions(), portfolio, out, as_json)


def _list(
    options: AliasesOptions, portfolio: PortfolioName = None, out: Out = None, as_json: Json = False
) -> None:
    from knockon.portfolio.files.writing import write_csv
    from knockon.workers.operations.names.deciding import listed

    with open_store() as store:
        rows = listed(store, portfolio, options.decision)
    if out:
        write_csv(rows, path := csv_path(out, "aliases.csv"))
        say(f"Wrote {path}.")
    if as_json:
        show_json(rows)
    elif not out:
        show_table(rows[["name", "id", "decision", "reason", "by"]])


aliases.command("list")(command(_list))


@aliases.command()
@command
def decide(options: DecideOptions, portfolio: PortfolioName = None, as_json: Json = False) -> None:
    from knockon.workers.operations.names.deciding import in_words

    with finished(table.DECIDE_ALIASES, portfolio, options) as job:
        (show_json(job.result) if as_json else show(in_words(job.result)))


@aliases.command()
@command
def undo(options: UndoAliasOptions, portfolio: PortfolioName = None, as_json: Json = False) -> None:
    with finished(table.UNDO_ALIAS, portfolio, options) as job:
        said = [f"{options.name!r} is a close call again.", *job.result["notes"]]
        (show_json(job.result) if as_json else show(" ".join(said)))


def offer_review(portfolio: str, folder: Path) -> None:
    """Write a portfolio's close calls to a new file, since an older one may be half filled in."""
    from knockon.portfolio.files.writing import csv_bytes
    from knockon.workers.operations.names.deciding import listed

    with open_store() as store:
        rows = listed(store, portfolio, "review").drop(columns=["by", "at"])
    if rows.empty:
        return
    stem, content, number = re.sub(r"[^\w-]+", "_", portfolio)[:50], csv_bytes(rows), 1
    path, within = folder / f"{stem}-review.csv", f"--portfolio {shlex.quote(portfolio)}"
    while path.exists() and path.read_bytes() != content:
        path = folder / f"{stem}-review-{(number := number + 1)}.csv"
    try:
        path.write_bytes(content)
    except OSError as error:
        say(
            f"Cannot write {path}: {error.strerror}. "
            f"Write the close calls with `knockon aliases {within} --out FILE`."
        )
        return
    say(
        f"The close calls are in {path}. Change each `decision` to match or new, and run "
        f"`knockon aliases decide {shlex.quote(str(path))} {within}`."
    )
