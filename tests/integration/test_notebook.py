"""A portfolio as DataFrames and graphs, against what a run wrote."""

import os
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import knockon as library
from knockon.portfolio.economy import generate
from knockon.portfolio.files.writing import write_tables
from tests.transactions import payments

NAME = "notebook"
ECONOMY = generate(400)


@pytest.fixture(scope="module")
def scores(knockon, tmp_path_factory):
    folder = tmp_path_factory.mktemp(NAME)
    write_tables(ECONOMY, folder / "book")
    knockon("run", folder / "book", "-p", NAME, "--model", "logistic", "--out", folder)
    with patch.dict(os.environ, knockon.environment, clear=True):
        yield pd.read_csv(folder / "scores.csv", parse_dates=["date", "as_of"])


def test_the_feature_table_has_the_rows_that_were_trained_on(scores):
    table, first = library.features(NAME), ["id", "date", "as_of", "label", "split"]
    pd.testing.assert_frame_equal(table[first], scores[first], check_dtype=False)
    assert "statements.revenue" not in library.features(NAME, exclude="revenue")
    filed = table.merge(ECONOMY.statements.drop_duplicates(["id", "date"], keep=False))
    assert len(filed) > 1000
    np.testing.assert_allclose(filed["statements.revenue"], filed["revenue"], rtol=1e-6)


def test_dgl_nodes_lead_back_to_ids_features_and_relations(scores):
    graph, nodes, names = library.to_dgl(NAME)
    table = library.features(NAME).drop_duplicates(["id", "as_of"], keep="last")
    rows = nodes.loc["enterprise"].reset_index().merge(table)
    data = {name: values.numpy() for name, values in graph.nodes["enterprise"].data.items()}
    np.testing.assert_array_equal(data["feat"][rows["node"]], rows[names])
    np.testing.assert_array_equal(data["label"][rows["node"]], rows["label"])
    assert data["train_mask"].sum() == (rows["split"] == "train").sum() > 0

    related = {frozenset(pair) for pair in ECONOMY.relations[["source", "target"]].to_numpy()}
    assert graph.num_edges() > 1000
    for kind in graph.canonical_etypes:
        ends = zip(kind[::2], graph.edges(etype=kind), strict=True)
        source, target = (nodes.loc[name].iloc[numbers.numpy()] for name, numbers in ends)
        assert set(map(frozenset, zip(source["id"], target["id"], strict=True))) <= related
        assert (source["as_of"].to_numpy() <= target["as_of"].to_numpy()).all()


def test_networkx_nodes_have_the_stored_pds_and_know_nothing_later(scores):
    live = scores[scores["latest"]].dropna(subset="pd")
    nodes = library.to_networkx(NAME).nodes
    assert [nodes[firm]["pd"] for firm in live["id"]] == pytest.approx(live["pd"], rel=1e-5)

    failed = scores[scores["label"] == 1].iloc[-1]
    assert (nodes[failed["id"]]["standing"], nodes[failed["id"]]["pd"]) == ("default", 1)
    then = library.to_networkx(NAME, as_of=str(failed["as_of"].date())).nodes[failed["id"]]
    assert (then["standing"], then["label"]) == ("live", 0)
    assert then["pd"] == pytest.approx(failed["pd"], rel=1e-5)


def test_features_are_refused_where_only_transactions_have_labels(scores, name):
    library.load(payments(200)[0], name)
    with pytest.raises(library.InputError, match="on its transactions"):
        library.features(name)
