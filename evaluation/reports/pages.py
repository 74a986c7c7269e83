"""Self-contained HTML pages. Everything put into one is escaped, except `plots.svg`'s output."""

from collections.abc import Callable
from functools import wraps
from math import floor, log10
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

TEMPLATES = Path(__file__).parent / "templates"
BLANK = "–"
MOST_DECIMALS = 9


def render(template: Path | str, /, **context: Any) -> str:
    """Fill a template, given as its file or as its source.

    It may extend "base.html", whose blocks are `title` and `content`, and use the filters
    `number(digits)`, `amount`, `percent(digits)` and `day`, which show a missing value as a dash.
    """
    source = template.read_text(encoding="utf-8") if isinstance(template, Path) else template
    return _ENVIRONMENT.from_string(source).render(context)


def _or_blank(show: Callable[..., str]) -> Callable[..., str]:
    @wraps(show)
    def shown(value: Any, *options: int) -> str:
        return BLANK if pd.isna(value) else show(value, *options)

    return shown


@_or_blank
def number(value: float, digits: int = 0) -> str:
    return f"{value:z,.{digits}f}".replace("-", "−")


@_or_blank
def amount(value: float) -> str:
    """Whole units from 100 up, and three digits below that: a book may be kept in millions."""
    whole = abs(value) >= 100 or value == round(value)
    return number(value, 0 if whole else min(2 - floor(log10(abs(value))), MOST_DECIMALS))


@_or_blank
def percent(value: float, digits: int = 1) -> str:
    return f"{number(100 * value, digits)}%"


@_or_blank
def day(value: Any) -> str:
    return pd.Timestamp(value).date().isoformat()


_ENVIRONMENT = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters.update(number=number, amount=amount, percent=percent, day=day)
