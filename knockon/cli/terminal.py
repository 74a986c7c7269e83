"""Results to standard output, progress to standard error. Users' text is never markup."""

import json
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from knockon.portfolio.plain import json_ready

if TYPE_CHECKING:
    import pandas as pd

    from knockon.workers.runtime.cluster import Progress

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LOG_EVERY_SECONDS = 5


def say(message: str) -> None:
    print(_harmless(message), file=sys.stderr, flush=True)


def show(text: str = "") -> None:
    print(_harmless(text), flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(json_ready(value), indent=2, ensure_ascii=False), flush=True)


def show_table(
    rows: "pd.DataFrame | Sequence[Mapping[str, Any]]", title: str | None = None
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    records = json_ready(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in records[0] if records else ():
        numeric = any(isinstance(record[column], int | float) for record in records)
        table.add_column(
            Text(_harmless(column)), justify="right" if numeric else "left", overflow="fold"
        )
    for record in records:
        table.add_row(*(Text(_cell(value)) for value in record.values()))
    if title:
        show(title)
    Console(width=None if sys.stdout.isatty() else 10_000).print(table if records else "(none)")


@contextmanager
def live_progress() -> "Iterator[Progress]":
    """A bar on a terminal; elsewhere a line for each stage, and for every few seconds of it."""
    if sys.stderr.isatty():
        from rich import progress
        from rich.console import Console

        columns = (
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
        )
        with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=1)
            yield lambda stage, done, total: bar.update(
                task, description=_harmless(stage), completed=(done or 0) / ((total or 0) + 1)
            )
        return
    last_stage, last_time = "", 0.0

    def log(stage: str, done: int | None, total: int | None) -> None:
        nonlocal last_stage, last_time
        due = total and time.monotonic() - last_time > _LOG_EVERY_SECONDS
        if stage and (stage != last_stage or due):
            say(f"{stage} ({done}/{total})" if total else stage)
            last_stage, last_time = stage, time.monotonic()

    yield log


def _cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"
        case str():
            return _harmless(value)
    return json.dumps(value, ensure_ascii=False)


def _harmless(text: str) -> str:
    """Without the characters that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text)
