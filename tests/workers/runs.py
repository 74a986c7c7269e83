"""A training run's release and record, from a scorecard fitted here, without any service."""

import numpy as np
import pandas as pd

from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.grades import MASTER_SCALE
from knockon.modelling.dataset import Dataset
from knockon.modelling.ensemble import Ensemble
from knockon.modelling.fitting import Fitted
from knockon.modelling.judging import Judge
from knockon.modelling.release import Release
from knockon.portfolio.economy import generate
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.models.scorecard import Scorecard
from knockon.workers.operations.train.requests import Study

NO_OVERRIDES = pd.Series(dtype="str")


def economy(firms=1500, years=8):
    return Snapshot.from_tables(generate(firms, years=years))


def fitted(dataset, characteristics):
    model = Scorecard({"characteristics": characteristics})
    model.fit(dataset.panel, dataset.examples("train"), dataset.examples("valid"))
    raw = model.predict(dataset.panel)
    calibrator = Calibrator.fit(raw[dataset.part("valid")], dataset.labels("valid"))
    history = [{"done": done, "train_loss": 1 / done, "valid_auc": 0.8} for done in range(1, 9)]
    log_odds = calibrator.log_odds(raw)
    return Fitted(
        "scorecard", {}, "cpu", 1.0, history, False, False, calibrator, log_odds, None, None
    )


def released(snapshot, base_rate=None, scale=MASTER_SCALE, overrides=NO_OVERRIDES):
    dataset = Dataset.of(snapshot, Study())
    fits = {"long": fitted(dataset, 6), "short": fitted(dataset, 1), "late": None}
    ensemble = Ensemble(fits, {"long": 0.8, "short": 0.2}, Calibrator(slope=1, intercept=0))
    return Release.of(Study(), dataset, ensemble, base_rate, dict(scale), overrides)


def judged(release):
    """The record, the rows and the embeddings, as `render_report` takes them."""
    judge, log_odds = Judge(release), release.ensemble.log_odds
    embeddings = np.column_stack([log_odds, np.sin(np.arange(len(log_odds)))])
    short = release.ensemble.fitted["short"].log_odds
    record = {
        "model": "auto",
        "model_id": "auto-1",
        "portfolio": "book",
        "revision": 3,
        "fingerprint": release.dataset.fingerprint,
        "as_of": "2025-03-31",
        "created": "2025-06-01T10:00:00+00:00",
        "by": "kim",
        "versions": {"knockon": "0.1.0"},
        "seed": 0,
        "device": "cpu",
        "seconds": 12.5,
        "synthetic": False,
        "horizon_months": 12,
        "selection": None,
        "excluded": [],
        "accepted_leaks": [],
        "base_rate": None,
        "leaks": [],
        "hindsight": [],
        "split": {"description": release.dataset.split.description},
    }
    figures = judge.figures({"scorecard": short}, embeddings)
    return record | figures, judge.rows, embeddings
