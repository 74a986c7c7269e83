"""Refits and adaptations in the store, and what transactions share with firms."""

import pandas as pd
import pytest

from knockon.graphstore.facts.loading import Mode, load
from knockon.graphstore.portfolios import find
from knockon.graphstore.results.audit import Decision
from knockon.portfolio.files.writing import write_csv
from tests.integration.results import publish_scores, record_of
from tests.tabular.portfolios import planted
from tests.transactions import payments


@pytest.mark.parametrize("link", ["adapted_from", "validated_as"])
def test_what_comes_of_a_model_no_better_than_chance_is_active_only_if_asked(store, name, link):
    firms = planted(20, relations=False)
    load(store, name, firms, Mode.REPLACE)
    rows = firms.entities[["id"]].assign(pd=0.1, grade="H")
    assert not publish_scores(store, name, record_of("a") | {"chance_warning": "No."}, rows)
    derived = record_of("b") | {link: "a", "chance_warning": None}
    assert not publish_scores(store, name, derived, rows)
    assert find(store, name).active_model is None
    assert publish_scores(store, name, derived, rows, Decision(by="kim"))


def test_transactions_have_reasons_refits_and_a_walk_forward(knockon, store, name, tmp_path):
    def stored_reasons():
        query = "MATCH (s:TransactionScore {portfolio: $p}) RETURN s.id, s.reasons[0]"
        return {id: reason for id, reason in store.run(query, p=name) if reason}

    def written_reasons():
        return pd.read_csv(tmp_path / "scores.csv").set_index("id")["reason_1"].dropna().to_dict()

    (tmp_path / name).mkdir()
    for table, rows in payments(900)[0].items():
        write_csv(rows, tmp_path / name / f"{table}.csv")
    knockon("run", tmp_path / name, "--model", "logistic", "--reviews", 9, "--out", tmp_path)
    first = stored_reasons()
    assert first == written_reasons()
    assert "V0: " in (tmp_path / "report.html").read_text()

    shown = knockon("models", "refit", "logistic", "--promote", "-p", name, "--out", tmp_path)
    assert "At 9 reviews a day" in shown.stdout
    assert first != stored_reasons() == written_reasons()
    assert knockon.json("models", "verify", "logistic-2", "-p", name)["reproduced"]

    how = ("--walk-forward", "--periods", 2, "--models", "logistic,gcn", "-p", name)
    shown = knockon("evaluate", *how).stdout
    assert "2024-03-10" in shown
    assert "do not score transactions: gcn" in shown
    assert "Lead time" not in shown
