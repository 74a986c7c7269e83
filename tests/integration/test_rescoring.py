"""What a scoring of the changes returns and publishes is what a full one does."""

import shutil

import numpy as np
import pandas as pd

from knockon.graphstore.facts.loading import Mode, load
from knockon.graphstore.portfolios import find
from knockon.graphstore.results.publication import publishing
from knockon.graphstore.results.scores import add_scores, stored_pds
from knockon.portfolio.economy import generate
from knockon.portfolio.tables import Tables
from tests.integration.results import record_of

GRAPH = """
MATCH (e:Entity {portfolio: $name})
RETURN e.id, e.pd, e.grade, e.final_grade, e.expected_loss,
    COLLECT { MATCH (e)-[:SCORED]->(s) RETURN properties(s) ORDER BY s.as_of, s.date }
ORDER BY e.id
"""
FIRST_FIRM = """
MATCH (:Entity {portfolio: $name, id: '0'})-[:SCORED]->(s {date: date('2023-12-31')})
RETURN [s.reasons, s.exposure], COUNT { (:PastScore {portfolio: $name}) }
"""


def test_scoring_the_changes_leaves_nothing_for_a_full_scoring(knockon, store, name, tmp_path):
    def scored(*options):
        result = knockon.json("score", "--portfolio", name, "--out", tmp_path, *options)
        del result["analysis"]
        rescored, graph = result.pop("rescored"), store.run(GRAPH, name=name)
        return rescored, (result, (tmp_path / "scores.csv").read_text(), graph)

    book = generate(400)
    load(store, name, book)
    knockon("train", "--portfolio", name, "--model", "gbdt", "--set", "rounds=30")
    everything, first = scored()
    assert everything == first[0]["scores"]
    assert scored() == (0, first)

    newest = book.statements.sort_values(["date", "id"]).tail(2)
    worse = newest[:1].assign(ebit=-newest["total_assets"], cash=0.0)
    failed = pd.DataFrame(
        {"id": newest["id"][1:], "type": "default", "date": newest["available"][1:]}
    )
    news = {
        "entities": pd.DataFrame({"id": ["A new firm"], "type": "enterprise"}),
        "statements": pd.concat([worse, newest[1:].assign(id="A new firm")]),
        "events": failed,
    }
    kinds = {"statements": book.kinds["statements"]}
    load(store, name, Tables.of(news, kinds, synthetic=True, money=book.money), Mode.APPEND)
    few, changed = scored()
    assert 0 < few < everything / 4
    assert changed[2] != first[2]

    shutil.rmtree(knockon.home / "cache")
    assert scored() == (changed[0]["scores"], changed)

    bank = {"entities": pd.DataFrame({"id": ["A new firm"], "type": "lender"})}
    load(store, name, Tables.of(bank, synthetic=True, money=book.money), Mode.APPEND)
    assert changed[2][0]["e.pd"] > 0
    assert list(scored()[1][2][0]) == ["A new firm", None, None, None, None, []]


def test_reasons_follow_their_figures_and_a_firm_of_another_type_loses_its_pd(store, name):
    def publish(reason, firms, **told):
        """Firm 0 has two rows. Gives its scores, and how many scores have gone to history."""
        rows = pd.DataFrame({"id": ["0", *firms], "pd": 0.1, "grade": "C", "reason_1": "Sued"})
        rows["date"] = rows["as_of"] = pd.to_datetime(["2023-12-31", *["2024-12-31"] * len(firms)])
        rows.loc[0, ["reason_1", "exposure"]] = reason, np.nan if kept else 5.0
        with publishing(store, find(store, name)) as publication:
            new = (record_of("only"), rows, 1, None, kept[-1] if kept else None)
            add_scores(publication, *new, keep=kept.append, **told)
        return tuple(store.run(FIRST_FIRM, name=name)[0])

    kept, ids = [], [str(number) for number in range(9)]
    load(store, name, Tables.of({"entities": pd.DataFrame({"id": ids, "type": "enterprise"})}))
    first = pd.Series(["0"])
    assert publish("Debt is 117%", ids) == ([["Debt is 117%"], 5], 0)
    assert publish("Debt is 117%", ids, rescored=first) == ([["Debt is 117%"], 5], 0)
    assert publish("Debt is 130%", ids, rescored=first) == ([["Debt is 130%"], 5], 1)

    store.run("MATCH (s:Score {portfolio: $name}) REMOVE s._reasons", name=name)
    assert publish("Debt is 130%", ids, rescored=pd.Series(ids)) == ([["Debt is 130%"], 5], 1)
    assert publish("Debt is 99%", ids, rescored=pd.Series(ids)) == ([["Debt is 99%"], 5], 2)

    for left, rescored in ((8, first), (7, pd.Series(ids))):
        publish("Debt is 99%", ids[:left], rescored=rescored, skipped=pd.Series(ids[left:]))
        assert [row[0] for row in store.run(GRAPH, name=name) if row[1]] == ids[:left]
        assert stored_pds(store, name).index.tolist() == ids[:left]
