"""Stages and expected loss for each facility."""

from typing import Any

from knockon.cli.contagion import Out
from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.running import finished, make_folder
from knockon.cli.terminal import say, show, show_json, show_table
from knockon.portfolio.errors import InputError
from knockon.workers.operations import table
from knockon.workers.operations.data.options import DatedFileFormat
from knockon.workers.operations.options import as_source
from knockon.workers.operations.provisions.options import ProvisionsOptions


@command
def provisions(
    options: ProvisionsOptions,
    file_format: DatedFileFormat,
    portfolio: PortfolioName = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    from knockon.portfolio.files.writing import write_csv
    from knockon.workers.operations.contagion.orders import result_of
    from knockon.workers.operations.provisions.orders import read_curves

    is_file = out is not None and out.suffix.lower() == ".csv"
    if out and out.suffix[1:].isalpha() and not is_file and not out.is_dir():
        raise InputError(f"--out writes CSV, not {out.suffix}. Name a .csv file or a folder.")
    if out:
        make_folder(out.parent if is_file else out)
    if options.pds is not None:
        pds = read_curves(as_source(options.pds), file_format.reading())
        options = options.model_copy(update={"pds": pds})
    with finished(table.PROVISIONS, portfolio, options) as job:
        result = result_of(job)
    if out and is_file:
        write_csv(result.main, out)
    elif out:
        for name, rows in result.tables.items():
            write_csv(rows, out / f"{name}.csv")
    summary = result.summary
    if as_json:
        show_json(summary if out else {**summary, "tables": result.tables})
    else:
        _show(summary)
    for note in filter(None, [summary["unvalidated"], summary["outdated"], *summary["notes"]]):
        say(f"Note: {note}")


def _show(summary: dict[str, Any]) -> None:
    unit = f", in {summary['unit']}" if summary["unit"] else ""
    show(
        f"On {summary['as_of']}, the provision is {summary['provision']:,.2f} for an exposure of "
        f"{summary['exposure']:,.2f}{unit}."
    )
    _table("Stages", _held(summary["parts"]))
    _table("Reasons", summary["reasons"])
    if len(summary["scenarios"]) > 1:
        _table("Scenarios", [each | {"definition": None} for each in summary["scenarios"]])
    _table(f"Movement since {summary['previous']}", _held(summary["movement"]))
    _table("Largest provisions", summary["largest"])
    _table("Assumptions", [each | {"name": None} for each in summary["assumptions"]])
    if summary["columns"]:
        read = (name for names in summary["columns"].values() for name in names)
        show(f"\nRead from the tape: {', '.join(read)}.")
    pds = summary["pds"] if " " in summary["pds"] else f"of {summary['pds']}"
    show(f"Stored as {summary['analysis']}, for revision {summary['revision']} and the PDs {pds}.")


def _held(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [row for row in rows if row["facilities"]]


def _table(title: str, rows: list[dict[str, Any]]) -> None:
    """Shown if it has rows, without the columns that are empty."""
    if rows:
        keys = [key for key in rows[0] if any(row[key] is not None for row in rows)]
        show_table([{key: row[key] for key in keys} for row in rows], f"\n{title}")
