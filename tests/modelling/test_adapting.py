"""An adaptation is judged only on what it did not learn."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pytest

from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.drift import Baseline
from knockon.evaluation.rating import Rating
from knockon.modelling.adapting import Adaptation, learners_of
from knockon.modelling.record import ModelRecord
from knockon.modelling.scorer import Member, SavedModel, Scorer
from knockon.modelling.study import Case, Study
from knockon.modelling.tasks import dataset_of
from knockon.modelling.tasks.firms import Firms
from knockon.portfolio.errors import InputError
from knockon.tabular.panel import OWN_STATE
from knockon.workers.operations.train.orders import cases_of
from tests.transactions import payments, snapshot_of

SNAPSHOT = snapshot_of(payments(600)[0])
DATA = dataset_of(SNAPSHOT, Study(transactions=True))
AS_IT_IS = Calibrator(slope=1, intercept=0)


@dataclass(frozen=True)
class Parrot:
    """Learns its cases by heart, and nothing from them."""

    known: tuple = ()
    reach = OWN_STATE

    def adapt(self, panel, examples):
        return Parrot((*self.known, *self.signal(panel, examples.states)))

    def predict(self, panel):
        signal = self.signal(panel, panel.rows)
        return signal + 100.0 * np.isin(signal, self.known)

    def signal(self, panel, states):
        names = [feature.name for feature in panel.features]
        return panel.values[states, names.index("transactions.v0")]


def saved_with(*models):
    return SavedModel(
        study=Study(transactions=True),
        types=(),
        members={m: Member(model=m, weight=1 / len(models), calibrator=AS_IT_IS) for m in models},
        calibrator=AS_IT_IS,
        rating=Rating(),
        baseline=Baseline.of([0.1], []),
    )


def adaptation_of(ids):
    before = Scorer(saved_with("maml"), DATA.encoder, {"maml": Parrot()})
    cases = [Case(id=id, label=1) for id in ids]
    return Adaptation.of(before, ["maml"], SNAPSHOT, DATA.rows, cases)


def outcome_of(adaptation):
    return adaptation.outcome(adaptation.learned(adaptation.is_case).log_odds(adaptation.panel))


def ids_in(split, count):
    return DATA.rows.loc[DATA.part(split), "id"].head(count).tolist()


def test_learning_by_heart_shows_no_gain():
    outcome = outcome_of(adaptation_of(ids_in("test", 7) + ids_in("valid", 2) + ids_in("train", 3)))
    test_rows = f"{DATA.part('test').sum() - 7} test rows"
    assert {row["rows"] for row in outcome["comparison"]} == {"9 bad cases", test_rows}
    for row in outcome["comparison"]:
        assert row["after"] == pytest.approx(row["before"])
    assert "already learned 3" in outcome["notes"][0]


def test_a_single_case_is_learned_but_proves_nothing():
    outcome = outcome_of(adaptation_of(ids_in("test", 1)))
    assert all(row["rows"].endswith("test rows") for row in outcome["comparison"])
    assert "too few new cases" in outcome["notes"][0]


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["T?"], "not a transaction"),
        (ids_in("test", 1) * 2, "twice"),
        (ids_in("valid", 600), "few"),
    ],
)
def test_unusable_cases_are_refused(ids, message):
    with pytest.raises(InputError, match=message):
        adaptation_of(ids)


@pytest.mark.parametrize(("labels", "message"), [([], "takes 1 to"), ([2.0], "must be 1")])
def test_unusable_files_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        cases_of(pd.DataFrame({"label": labels}).assign(id="A", date=pd.NaT))


def test_only_the_members_that_can_adapt_do():
    record = ModelRecord.model_construct(model_id="gbdt-1")
    assert learners_of(saved_with("gbdt", "maml"), record) == ["maml"]
    with pytest.raises(InputError, match="gbdt-1 cannot adapt"):
        learners_of(saved_with("gbdt"), record)


def test_a_firms_case_is_its_last_row_before_its_default():
    dates = pd.to_datetime(["2020-12-31", "2021-12-31", "2022-12-31"])
    rows = pd.DataFrame({"id": "A", "date": dates, "moment": dates + pd.Timedelta(days=90)})
    rows["default_day"] = pd.Timestamp("2023-02-01")
    assert Firms().row_of(Case(id="A", label=1), rows) == 1
    assert Firms().row_of(Case(id="A", label=0, day=date(2021, 6, 30)), rows) == 0
    with pytest.raises(InputError, match="Nothing was known"):
        Firms().row_of(Case(id="A", label=1, day=date(2019, 1, 1)), rows)
