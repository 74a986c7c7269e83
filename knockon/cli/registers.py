"""Public registers."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from knockon.cli.data import describe
from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.portfolio.errors import InputError
from knockon.services.connect import open_store
from knockon.workers.operations.enrich.options import EnrichOptions

if TYPE_CHECKING:
    import pandas as pd

ROWS_SHOWN = 20


@command
def enrich(
    options: EnrichOptions,
    path: Annotated[list[Path], Argument(help="Downloaded files or zips, or a folder of them.")],
    portfolio: PortfolioName = None,
    out: Annotated[
        Path | None, Option(help="A CSV file for the matches and the close calls.")
    ] = None,
    as_json: Json = False,
) -> None:
    from knockon.graphstore.facts.loading import Loaded
    from knockon.portfolio.files.writing import write_csv
    from knockon.workers.operations.enrich import enriching

    if out and (out.suffix.lower() != ".csv" or not out.parent.is_dir()):
        raise InputError("--out takes a .csv file, in a folder that exists.")
    with open_store() as store, live_progress() as progress:
        enriched = enriching.enrich(store, portfolio, path, options, progress)
    if out:
        write_csv(enriched.matches, out)
    loaded = Loaded(enriched.portfolio, enriched.revision, enriched.changes)
    if as_json:
        found = {"matches": enriched.matches, "notes": enriched.notes}
        return show_json({**asdict(loaded), "dry_run": options.dry_run, **found})
    _show_matches(enriched.matches, out)
    for note in enriched.notes if enriched.changes else [*enriched.notes, "Nothing is new."]:
        show(f"note: {note}")
    return show(describe(loaded, dry_run=options.dry_run))


def _show_matches(matches: "pd.DataFrame", out: Path | None) -> None:
    from knockon.portfolio.matching import MATCH, REVIEW
    from knockon.portfolio.sources.linking import EARLIER

    news = matches[matches["reason"] != EARLIER]
    for decision, title in ((MATCH, "Matched"), (REVIEW, "Close calls, not applied")):
        if len(rows := news[news["decision"] == decision]):
            shown = rows.drop(columns=["score", "decision"]).head(ROWS_SHOWN)
            show_table(shown, f"{title}: {len(rows):,}")
            show()
    if (news["decision"] == REVIEW).any():
        where = f"In {out}" if out else "Write them to a file with --out FILE.csv. There"
        show(f"{where}, change each `review` to `match` or `new`, and give it as --decisions.")
