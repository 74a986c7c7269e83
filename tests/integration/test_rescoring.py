"""What a scoring of the changes returns and publishes is what a full one does."""

import shutil

import pandas as pd

from knockon.graphstore.facts.loading import Mode, load
from knockon.portfolio.economy import generate
from knockon.portfolio.tables import Tables

GRAPH = """
MATCH (e:Entity {portfolio: $name})
RETURN e.id, e.pd, e.grade, e.final_grade, e.expected_loss,
    COLLECT { MATCH (e)-[:SCORED]->(s) RETURN properties(s) ORDER BY s.as_of, s.date }
ORDER BY e.id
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
