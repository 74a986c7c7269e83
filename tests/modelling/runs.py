"""A training run's release and record, from a blend of two scorecards."""

from dataclasses import replace

import numpy as np

from knockon.modelling.ensemble import Ensemble, fit_all
from knockon.modelling.fitting import AS_IT_IS
from knockon.modelling.study import Policy, Recipe, Study
from knockon.modelling.tasks import dataset_of
from knockon.modelling.tasks.firms import Firms
from knockon.modelling.training import provenance, release_of
from knockon.portfolio.economy import generate
from knockon.portfolio.snapshot import Snapshot


def economy(firms=1500, years=8):
    return Snapshot.from_tables(generate(firms, years=years))


def fitted(dataset, characteristics):
    recipe = Recipe(model="scorecard", settings={"characteristics": characteristics})
    (fit,) = fit_all(dataset, [recipe])[0].fitted.values()
    history = [{"done": done, "train_loss": 1 / done, "valid_auc": 0.8} for done in range(1, 9)]
    embeddings = np.column_stack([fit.log_odds, np.sin(np.arange(len(fit.log_odds)))])
    return replace(fit, history=history, embeddings=embeddings)


def released(snapshot, **policy):
    dataset = dataset_of(replace(snapshot, portfolio="book", synthetic=False), Study(revision=3))
    fits = {"long": fitted(dataset, 6), "short": fitted(dataset, 1), "late": None}
    ensemble = Ensemble(fits, {"long": 0.8, "short": 0.2}, AS_IT_IS)
    return release_of(dataset, ensemble, Policy(**policy))


def judged(release):
    """The record, the rows and the embeddings, as `render_report` takes them."""
    record = provenance(release, Recipe(), "kim") | {
        "model_id": "auto-1",
        "as_of": "2025-03-31",
        "seconds": 12.5,
        "leaks": [],
    }
    short = Ensemble({"scorecard": release.ensemble.fitted["short"]}, {"scorecard": 1}, AS_IT_IS)
    figures = Firms().figures(release, {"scorecard": short})
    return record | figures, release.table, release.ensemble.embeddings
