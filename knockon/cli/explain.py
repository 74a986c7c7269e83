"""Why a firm has its score, which firms resemble it, and what a model relies on."""

from pathlib import Path
from typing import Annotated

from typer import Option

from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.running import finished, make_folder
from knockon.cli.terminal import live_progress, say, show, show_json, show_table
from knockon.portfolio.errors import InputError
from knockon.services.connect import open_cluster
from knockon.workers.operations import table
from knockon.workers.operations.data.options import SimilarOptions
from knockon.workers.operations.explain.options import ExplainOptions, WeightsOptions

FEATURES_SHOWN, FEATURES_OF_GROUP, ROWS_SHOWN = 10, 3, 10


@command
def explain(
    options: ExplainOptions,
    portfolio: PortfolioName = None,
    out: Annotated[Path | None, Option(help="Write an HTML page to this file or folder.")] = None,
    as_json: Json = False,
) -> None:
    from knockon.modelling.explain import story

    path = out and _page_path(out)
    with finished(table.EXPLAIN, portfolio, options) as job:
        found = job.result
    if path:
        path.write_text(story.page(found), encoding="utf-8")
        say(f"Wrote {path}")
    if as_json:
        return show_json(found)
    show("\n".join(story.opening(found)))
    for section in story.sections(found):
        show(f"\n{section.title}")
        if section.text:
            show(section.text)
        if section.rows:
            show_table(section.rows)
        if section.note:
            show(section.note)
    return None


def _page_path(out: Path) -> Path:
    if out.is_dir() or not out.suffix:
        out = out / "explanation.html"
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out writes HTML, not {out.suffix}. Name an .html file or a folder.")
    make_folder(out.parent)
    return out


@command
def similar(
    options: SimilarOptions, portfolio: PortfolioName = None, as_json: Json = False
) -> None:
    from knockon.workers.operations.data.similar import similar

    with open_cluster() as cluster, live_progress() as progress:
        found = similar(cluster, portfolio, options, progress)
    if as_json:
        return show_json({**found.summary, "peers": found.main})
    title = "Peers of {id} by its statement of {statement:%Y-%m-%d}, as known on {as_of:%Y-%m-%d}"
    return show_table(found.main, title.format(**found.summary))


@command
def weights(
    options: WeightsOptions,
    portfolio: PortfolioName = None,
    out: Annotated[
        Path | None, Option(help="A folder for shap.csv, weights.csv and weights.html.")
    ] = None,
    as_json: Json = False,
) -> None:
    from knockon.portfolio.files.writing import write_csv

    out = out and make_folder(out)
    with finished(table.WEIGHTS, portfolio, options) as job:
        result, shap, doubted = job.result, *map(job.table, ("shap", "weights"))
        if out:
            write_csv(shap, out / "shap.csv")
            write_csv(doubted, out / "weights.csv")
            (out / "weights.html").write_bytes(job.files.read("weights.html"))
    doubted = doubted.head(ROWS_SHOWN).dropna(axis="columns", how="all")
    if as_json:
        return show_json({**result, "shap": shap, "lowest_weights": doubted})
    overall = shap["group"] == shap["group"][0]
    show_table(
        shap.loc[overall, ["feature", "signed", "absolute"]].head(FEATURES_SHOWN),
        f"Weighted mean SHAP values of {result['model_id']}, in log-odds",
    )
    if result["by"]:
        show_table(shap[~overall].groupby("group").head(FEATURES_OF_GROUP), f"\nBy {result['by']}")
    show_table(doubted, "\nThe training rows that it weighted lowest: check their labels")
    return show(f"\nPlots: {out / 'weights.html'}" if out else "\n--out also writes the plots.")
