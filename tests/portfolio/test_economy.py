import networkx as nx
import numpy as np
import pandas as pd
import pytest

from knockon.portfolio.economy import generate
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import has_type
from knockon.portfolio.timeline.asof import as_of, in_force, latest_statements
from knockon.portfolio.timeline.days import relations_day

FIRMS = 8000


@pytest.fixture(scope="module")
def economy():
    return Snapshot.from_tables(generate(FIRMS, seed=1))


def relations(economy, kind):
    return economy.relations[economy.relations["type"] == kind]


def event_dates(economy, *kinds):
    return economy.events[economy.events["type"].isin(kinds)].set_index("id")["date"]


def test_a_seed_fixes_the_economy():
    first, again, other = (generate(200, seed=seed) for seed in (3, 3, 4))
    for (_, frame), (_, same) in zip(first.frames(), again.frames(), strict=True):
        pd.testing.assert_frame_equal(frame, same)
    assert not first.relations.equals(other.relations)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"firms": 49}, "50 to 1,000,000 firms"),
        ({"firms": 1_000_001}, "50 to 1,000,000 firms"),
        ({"firms": 100, "years": 1}, "2 to 20 years"),
        ({"firms": 1_000_000, "years": 20}, "fewer firms or years"),
        ({"firms": 100, "seed": -1}, "0 or more"),
    ],
)
def test_sizes_out_of_range_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        generate(**options)


@pytest.mark.parametrize("seed", range(8))
def test_the_smallest_economy_is_whole(seed):
    tables = generate(50, years=2 + seed, seed=seed)
    ids, links = tables.entities["id"], tables.relations
    assert ids.is_unique
    assert set(links["type"]) == {"supplies", "lends_to", "owns", "guarantees"}
    assert pd.concat([links["source"], links["target"], tables.events["id"]]).isin(ids).all()
    assert (links["source"] != links["target"]).all()
    assert not (links["end"] <= links["start"]).any()
    assert tables.statements["date"].nunique() == 2 + seed


def test_firms_are_counted_apart_from_lenders_and_persons(economy):
    entities = economy.entities
    assert (has_type(entities, "enterprise") | has_type(entities, "supplier")).sum() == FIRMS
    assert has_type(entities, "lender").any()
    assert has_type(entities, "person").any()
    assert entities["name"].str.startswith("Synthetic ").all()
    assert economy.synthetic
    assert economy.labels.empty


def test_the_network_is_sparse_with_hubs(economy):
    assert 4.4 < len(economy.relations) / FIRMS < 5
    degrees = relations(economy, "supplies")[["source", "target"]].stack().value_counts()
    assert degrees.max() > 30 * degrees.median()


def test_loans_have_keys_and_include_repeat_and_interbank_loans(economy):
    loans = relations(economy, "lends_to")
    assert loans["key"].is_unique
    assert loans[["key", "amount", "start"]].notna().all(axis=None)
    assert loans["lgd"].between(0, 1).all()
    assert loans.duplicated(["source", "target"]).any()
    assert loans["target"].str.startswith("L").any()


def test_stakes_never_pass_the_whole_and_form_chains_and_cycles(economy):
    owns = relations(economy, "owns")
    assert owns["share"].min() > 0
    assert owns.groupby("target")["share"].sum().max() <= 1
    assert owns["source"].isin(owns["target"]).any()
    assert nx.reciprocity(nx.from_pandas_edgelist(owns, create_using=nx.DiGraph)) > 0


def test_guarantees_back_real_loans_and_form_circles(economy):
    guarantees, loans = relations(economy, "guarantees"), relations(economy, "lends_to")
    backed = set(zip(guarantees["beneficiary"], guarantees["target"], strict=True))
    assert backed <= set(zip(loans["source"], loans["target"], strict=True))
    current = in_force(guarantees, relations_day(economy))
    graph = nx.from_pandas_edgelist(current, create_using=nx.DiGraph)
    assert {2, 3, 4, 5} <= {len(cycle) for cycle in nx.simple_cycles(graph, length_bound=5)}


def test_statements_balance_and_have_gaps(economy):
    sheets = economy.statements
    assert sheets[["total_assets", "total_liabilities"]].notna().all(axis=None)
    assert (
        sheets["total_assets"] - sheets["total_liabilities"] - sheets["equity"]
    ).abs().max() < 1e-6
    assert 0.02 < sheets["revenue"].isna().mean() < 0.1
    years = sheets["date"].dt.year.groupby(sheets["id"])
    assert (years.max() - years.min() + 1 > years.size()).any()
    assert (sheets["total_assets"] > sheets["total_liabilities"]).mean() > 0.99


@pytest.mark.parametrize("day", ["2020-03-31", "2021-11-15", "2024-03-30", "2025-03-31"])
def test_balance_sheets_cover_the_claims_in_force_on_any_day(economy, day):
    known = as_of(economy, pd.Timestamp(day))
    sheets, links = latest_statements(known), in_force(known.relations, known.moment)
    debt = links["amount"].where(links["type"] == "lends_to", links["receivable"]).dropna()
    for party, total in (("source", "total_assets"), ("target", "total_liabilities")):
        within = debt.groupby(links[party]).sum()
        assert (within <= sheets.loc[within.index, total]).all()


def test_nothing_new_happens_to_a_firm_that_has_left(economy):
    left = event_dates(economy, "default", "exit")
    assert left.index.is_unique
    for frame, party, date in (
        (economy.statements, "id", "available"),
        (economy.events, "id", "date"),
        (economy.relations, "source", "start"),
        (economy.relations, "target", "start"),
    ):
        assert not (frame[date] > frame[party].map(left)).any()


def test_defaults_are_rare_and_lawsuits_have_text(economy):
    assert 0.018 < len(event_dates(economy, "default")) / FIRMS / 5 < 0.03
    assert economy.events.loc[economy.events["type"] == "lawsuit", "text"].nunique() > 20


def test_default_follows_a_counterpartys_default_after_a_delay(economy):
    defaults, links = event_dates(economy, "default"), relations(economy, "supplies")
    apart = (links["source"].map(defaults) - links["target"].map(defaults)).dt.days.abs()
    # Shared health alone would make defaults likeliest close together.
    assert apart.between(270, 390).sum() > 1.5 * apart.between(0, 120).sum()


def test_counterparties_resemble_each_other(economy):
    first = economy.statements.drop_duplicates("id").set_index("id")
    leverage = first["total_liabilities"] / first["total_assets"]
    links = relations(economy, "supplies")
    assert np.corrcoef(leverage[links["source"]], leverage[links["target"]])[0, 1] > 0.15
