"""Why a firm has its score, and what would change it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from knockon.cli.options import AsOf, Device, Json, PortfolioName
from knockon.cli.terminal import live_progress, say, show, show_json, show_table
from knockon.portfolio.errors import InputError
from knockon.services.connect import open_cluster
from knockon.workers.operations.options import pairs

WhatIf = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="Score the firm with this value: 1,200 or 2.5m or +20%."),
]
Without = Annotated[
    list[str] | None, Option(metavar="ID", help="Score the firm without this counterparty.")
]


def explain(
    firm: Annotated[str, Argument(metavar="ID", help="The firm.")],
    portfolio: PortfolioName = None,
    model: Annotated[str | None, Option(help="A model's id. By default, the active one.")] = None,
    as_of: AsOf = None,
    what_if: WhatIf = None,
    without: Without = None,
    out: Annotated[Path | None, Option(help="Write an HTML page to this file or folder.")] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Explain a firm's PD: its reasons, its network, and what would change it."""
    from knockon.modelling.explain import story
    from knockon.workers.operations.explain.requests import ExplainRequest, explaining

    request = ExplainRequest.of(
        firm=firm,
        model=model,
        as_of=as_of and as_of.date(),
        what_if=pairs("--what-if", what_if),
        without=without,
        device=device,
    )
    path = out and _page_path(out)
    with (
        open_cluster() as cluster,
        live_progress() as progress,
        cluster.run(explaining(cluster, portfolio, request), progress) as job,
    ):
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
    from knockon.cli.training import make_folder

    if out.is_dir() or not out.suffix:
        out = out / "explanation.html"
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out writes HTML, not {out.suffix}. Name an .html file or a folder.")
    make_folder(out.parent)
    return out
