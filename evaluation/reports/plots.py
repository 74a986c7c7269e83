"""Figures in one style, as inline SVG. They use no pyplot, so they need no display."""

import io
import warnings
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

INK, MUTED, RULE = "#1c2733", "#5d6b7a", "#dde3ea"
BLUE, RED = "#1f5fa8", "#c2412d"
PALETTE = (BLUE, "#d9822b", "#2e8b6a", "#8456a8", RED, "#3aa0c0", "#8a6d3b", MUTED)

_SVG_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "knockon", "text.parse_math": False}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def chart(xlabel: str, ylabel: str, size: tuple[float, float] = (3.3, 3.0)) -> tuple[Figure, Axes]:
    """An empty chart of `size` inches. A page is about ten inches wide."""
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.add_subplot()
    axes.set_prop_cycle(color=PALETTE)
    axes.set_xlabel(xlabel, color=MUTED, fontsize=9)
    axes.set_ylabel(ylabel, color=MUTED, fontsize=9)
    axes.tick_params(which="both", colors=MUTED, labelsize=8, length=0)
    axes.spines[:].set_visible(False)
    axes.grid(color=RULE, linewidth=0.6)
    axes.set_axisbelow(True)
    return figure, axes


def svg(figure: Figure) -> Markup:
    """The figure as an element for a page.

    Text stays text: the browser draws it, in any script, and a dollar sign is no formula. A
    logarithmic axis therefore needs a plain formatter, such as "{x:g}".
    """
    drawing = io.StringIO()
    with matplotlib.rc_context(_SVG_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for text in figure.findobj(Text):
            text.set_parse_math(False)
        figure.savefig(drawing, format="svg", metadata=_NO_METADATA, transparent=True)
    document = drawing.getvalue()
    return Markup(document[document.index("<svg") :])
