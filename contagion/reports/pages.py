"""A page for each analysis that has a picture."""

from pathlib import Path
from typing import Any

from knockon.contagion.reports import pictures, wording
from knockon.contagion.result import Result, records
from knockon.contagion.rules import Supply, setting_names
from knockon.evaluation.reports.pages import render
from knockon.evaluation.reports.plots import svg

TEMPLATES = Path(__file__).parent / "templates"
ROWS_SHOWN = 25


def paths_page(result: Result) -> str:
    source, target = result.summary["source"], result.summary["target"]
    inward = source is None
    ends = [f"{word} {end}" for word, end in (("from", source), ("to", target)) if end]
    title = " ".join(["Paths of distress", *ends])
    diagram = svg(pictures.path_diagram(result.main, inward)) if len(result.main) else None
    return _page("paths", title, result, diagram=diagram, drawn=pictures.PATHS_DRAWN)


def stress_page(result: Result) -> str:
    entities = result.main
    knocked = entities[entities["round"].fillna(0) > 0]
    first = knocked.sort_values(["round", "knock_on_loss"], ascending=[True, False])
    any_failed = entities["round"].notna().any()
    return _page(
        "stress",
        f"Stress test: {result.summary.get('name') or result.summary['rule']}",
        result,
        settings=setting_names(result.summary["rule"]),
        failures_chart=svg(pictures.cascade_by_round(entities)) if any_failed else None,
        losses_chart=svg(pictures.losses_by_round(entities)),
        failures=records(first.head(ROWS_SHOWN)),
    )


def simulation_page(result: Result) -> str:
    summary = result.summary
    if summary["rule"] == Supply.name:
        return _lost_output_page(result)
    scenarios, entities = result.tables["scenarios"], result.tables["entities"]
    by_lender = result.main["exposure"].any()
    prefix = "" if by_lender else "book_"
    losses = scenarios[f"{prefix}loss"], scenarios[f"{prefix}loss_without_contagion"]
    exposed = entities[entities["knock_on_pd"] > 0].nlargest(ROWS_SHOWN, "knock_on_pd")
    return _page(
        "simulation",
        "Loss distribution",
        result,
        book=summary["overall" if by_lender else "book"],
        by_lender=by_lender,
        histogram=svg(pictures.loss_histogram(*losses)),
        tail=svg(pictures.loss_tail(*losses, summary["confidence"])),
        lenders=records(result.main.head(ROWS_SHOWN)),
        firms=records(exposed),
    )


def _lost_output_page(result: Result) -> str:
    summary, scenarios = result.summary, result.tables["scenarios"]
    losses = scenarios["loss"], scenarios["loss_without_contagion"]
    return _page(
        "output",
        "Lost output",
        result,
        counted=wording.lost_output(summary),
        book=summary["overall"],
        histogram=svg(pictures.loss_histogram(*losses)),
        tail=svg(pictures.loss_tail(*losses, summary["confidence"])),
    )


PAGES = {"paths": paths_page, "stress": stress_page, "simulate": simulation_page}


def _page(name: str, title: str, result: Result, **context: Any) -> str:
    """The analysis's own template, set into the frame that all of them share."""
    frame, own = ((TEMPLATES / f"{part}.html").read_text("utf-8") for part in ("frame", name))
    source = frame.replace("{# findings #}", own)
    for part in ("measures", "distribution"):
        source = source.replace(f"{{# {part} #}}", (TEMPLATES / f"{part}.html").read_text("utf-8"))
    context |= {
        "origin": wording.origin(result.summary),
        "stored_as": wording.stored_as(result.summary),
        "cautions": wording.cautions(result.summary),
    }
    return render(source, title=title, summary=result.summary, money=pictures.compact, **context)
