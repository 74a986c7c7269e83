"""Making a finished model one of a portfolio's own, with its scores, its record and its report."""

import time

import pandas as pd

from knockon.evaluation.auc import area, has_enough
from knockon.modelling.explain.inputs import inputs
from knockon.modelling.explain.quality import data_quality
from knockon.modelling.fitting import device_for
from knockon.modelling.host import Host
from knockon.modelling.outside.report import render_report
from knockon.modelling.record import Figures, ModelRecord
from knockon.modelling.scorer import SavedModel, Scorer
from knockon.modelling.scoring import Part, Scoring
from knockon.modelling.study import Policy
from knockon.modelling.tasks.firms import book_of
from knockon.modelling.training import Trained, identity, versions
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind, conform
from knockon.portfolio.timeline.days import result_day
from knockon.portfolio.unrated import UNRATED
from knockon.tabular.contract import Files

_NO_SCORES = conform(
    pd.DataFrame(),
    {"id": Kind.TEXT, "date": Kind.DATE, "as_of": Kind.DATE, "split": Kind.CATEGORY}
    | {"label": Kind.NUMBER, "pd": Kind.NUMBER},
)


def unused(saved: SavedModel, files: Files, device: str = "cpu") -> Scorer:
    """The model, before it has scored a firm of this book."""
    return Scorer.load(saved.sealed(files, _NO_SCORES), device)


def adopted(
    scorer: Scorer,
    files: Files,
    snapshot: Snapshot,
    policy: Policy,
    own: Figures,
    *,
    device: str = "cpu",
    by: str,
    host: Host,
) -> Trained:
    """`own` is the model's part of its record: at least its `model`, `settings` and `seed`."""
    saved, study, started = scorer.saved, scorer.saved.study, time.monotonic()
    assert saved.origin
    host.progress(f"Scoring with {saved.origin}")
    scoring = Scoring.of(scorer, snapshot, host=host)
    panel, day = scoring.scorer.panel(scoring.snapshot, scoring.rows), result_day(snapshot)
    whole = Part.on(scoring.scorer, scoring.rows, panel)
    table, drift, notices = scoring.scored(whole, policy, host.overridden_grades())
    has_pd, is_copy = table["pd"].notna().to_numpy(), bool(saved.origin.portfolio)
    if not has_pd.any():
        raise InputError(
            f"{saved.origin} can rate no firm of this book. The commonest cause: "
            f"{table[UNRATED].mode()[0]}."
        )
    fields = own | {
        **identity(own["model"], by, day, host),
        **book_of(scoring.snapshot, table, scoring.focus),
        "origin": saved.origin.model_dump(mode="json"),
        "unvalidated": saved.origin.notice(policy.base_rate),
        "notices": [*own.get("notices", []), *notices],
        "portfolio": snapshot.portfolio,
        "revision": study.revision,
        "fingerprint": scoring.snapshot.fingerprint(),
        "synthetic": snapshot.synthetic,
        "versions": versions(),
        "device": device_for([m.model for m in saved.members.values()], device),
        "horizon_months": study.horizon_months,
        "crisis": study.crisis,
        "selection": str(study.selection) or None,
        "excluded": list(study.exclude),
        "accepted_leaks": list(study.accepted_leaks),
        "split": {"method": "none", "description": "It learned nothing from this book."},
        "reasons_agreement": scorer.reasons.agreement,
        "base_rate": policy.base_rate,
        "scale": policy.scale,
        "threshold": None,
        "valid": None,
        "test": None,
        "outcomes": _outcomes(table),
        "inputs": inputs(scorer.reasons, panel, has_pd) if is_copy else [],
        "data_quality": data_quality(panel, table, day),
        "drift": drift if is_copy else None,
        "seconds": time.monotonic() - started,
    }
    record, watched = ModelRecord.new(fields), scoring.watch_list(table, table.iloc[:0])
    return Trained(
        record, table, saved, files, lambda: render_report(fields, table).encode(), watched
    )


def _outcomes(table: pd.DataFrame) -> Figures | None:
    """How the rated rows with a known outcome fared."""
    known = table.dropna(subset=["label", "pd"])
    if known.empty:
        return None
    labels = known["label"].astype(int)
    return {
        "rows": len(known),
        "defaults": int(labels.sum()),
        "expected": float(known["pd"].sum()),
        "auc": area(labels, known["pd"]) if has_enough(labels) else None,
    }
