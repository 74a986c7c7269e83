"""A firm's credit memo."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.running import finished, make_folder
from knockon.cli.terminal import say, show, show_json
from knockon.portfolio.errors import InputError
from knockon.workers.operations import table
from knockon.workers.operations.memo.options import MemoOptions

Out = Annotated[Path, Option(help="An .html file, or the folder for memo-ID.html.")]


@command
def memo(
    options: MemoOptions, portfolio: PortfolioName = None, out: Out = Path(), as_json: Json = False
) -> None:
    if out.is_dir() or not out.suffix:
        out /= "memo-{}.html".format(re.sub(r"[^\w-]+", "_", options.firm)[:60])
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"--out writes HTML, not {out.suffix}. For a PDF, print that page from a browser."
        )
    make_folder(out.parent)
    with finished(table.MEMO, portfolio, options) as job:
        about = dict(job.result)
    out.write_text(about.pop("html"), encoding="utf-8")
    (show_json(about | {"out": str(out)}) if as_json else show(f"Wrote {out}."))
    for notice in about["notices"]:
        say(f"Note: {notice}")
