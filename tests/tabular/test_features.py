import numpy as np
import pandas as pd
import pytest

from knockon.portfolio.errors import InputError
from knockon.portfolio.tables import Kind
from knockon.portfolio.timeline.observations import observe
from knockon.tabular.features import Encoder
from knockon.tabular.features.ratios import ratios
from knockon.tabular.features.text import terms_of
from knockon.tabular.panel import Feature, Group
from tests.tabular.portfolios import assert_same_panel, changed, history, planted, snapshot_of


def asked(*pairs):
    rows = pd.DataFrame(pairs, columns=["id", "moment"])
    return rows.assign(moment=pd.to_datetime(rows["moment"]), label=0)


def table(panel):
    return pd.DataFrame(panel.values[panel.rows], columns=[f.name for f in panel.features])


def panel_of(snapshot, rows):
    return Encoder.fit(snapshot, rows).transform(snapshot, rows)


def named(snapshot, panel, state):
    return snapshot.entities["id"][panel.entity[state]], str(panel.moment[state])[:10]


def test_restatements_count_from_their_publication_in_levels_and_changes():
    snapshot = snapshot_of(
        statements="""id,date,available,total_assets,total_liabilities
            A,2019-12-31,2020-03-01,100,50
            A,2020-12-31,2021-03-01,300,240
            A,2019-12-31,2021-06-01,100,70
            A,2020-12-31,2021-09-01,300,270"""
    )
    days = ("2020-02-29", "2020-03-01", "2021-03-01", "2021-06-01", "2021-09-01")
    values = table(panel_of(snapshot, asked(*[("A", day) for day in days])))
    for name, expected in {
        "ratio.total_liabilities/total_assets": [np.nan, 0.5, 0.8, 0.8, 0.9],
        "change.total_liabilities/total_assets": [np.nan, np.nan, 0.3, 0.1, 0.2],
        "growth.total_assets": [np.nan, np.nan, 0.5, 0.5, 0.5],
        "statements.date.years_ago": np.array([np.nan, 61, 60, 152, 244]) / 365.25,
    }.items():
        np.testing.assert_allclose(values[name], expected, rtol=1e-5, err_msg=name)


def test_quarterly_changes_compare_with_the_same_quarter_a_year_earlier():
    dates = pd.date_range("2019-03-31", periods=6, freq="QE")
    snapshot = snapshot_of(
        statements=pd.DataFrame({"id": "A", "date": dates, "revenue": [1, 2, 9, 9, 3, 8]})
    )
    values = table(panel_of(snapshot, observe(snapshot, types=["enterprise"])))
    np.testing.assert_allclose(values["growth.revenue"], [np.nan] * 4 + [2 / 4, 6 / 10])


def test_altman_z_by_hand_and_no_ratio_over_nothing():
    items = {
        "total_assets": [200, 0],
        "current_assets": [80, 1],
        "current_liabilities": [40, 1],
        "retained_earnings": [20, 1],
        "ebit": [10, 1],
        "market_value": [150, 1],
        "total_liabilities": [100, 1],
        "sales": [300, 1],
    }
    found = dict(ratios({name: np.array(values, float) for name, values in items.items()}))
    np.testing.assert_allclose(found["altman_z"], [0.24 + 0.14 + 0.165 + 0.9 + 1.5, np.nan])
    assert found["altman_z_private"][0] == pytest.approx(1.312 + 0.326 + 0.336 + 1.05)


def test_a_firm_hears_each_neighbour_at_its_latest_anchor():
    snapshot = snapshot_of(
        statements="id,date,available\nfiled,2020-12-31,2021-05-01\nlate,2020-12-31,2021-07-01"
        "\nearly,2020-12-31,2021-02-01",
        events="id,type,date\nfailed,default,2021-05-20",
        relations="""source,target,type,amount,start,end
            filed,A,supplies,1,2019-06-01,
            filed,A,supplies,3,2020-06-01,
            early,A,supplies,2,,
            late,A,supplies,2,,
            failed,A,supplies,2,,
            gone,A,supplies,2,,2021-06-01""",
    )
    panel = panel_of(snapshot, asked(("A", "2021-06-01")))
    edges = np.flatnonzero(panel.edges.target == panel.rows[0])
    assert [named(snapshot, panel, state) for state in panel.edges.source[edges]] == [
        ("early", "2021-02-01"),
        ("failed", "2021-05-20"),
        ("filed", "2021-05-01"),
        ("late", "2021-03-31"),
    ]
    assert {panel.relations[index] for index in panel.edges.relation[edges]} == {"supplies.in"}
    np.testing.assert_allclose(panel.edges.amount[edges], [1, 1, 2, 1])
    np.testing.assert_allclose(panel.edges.age[edges], [np.nan, np.nan, 2, np.nan], atol=0.01)
    defaulted = table(panel).columns.get_loc("events.default.happened")
    assert panel.values[panel.edges.source[edges], defaulted].tolist() == [0, 1, 0, 0]
    assert table(panel).loc[0, ["network.qir", "network.tir"]].tolist() == [4, 5]


def test_the_circle_counts_each_counterparty_once_and_only_relations_in_force():
    snapshot = snapshot_of(
        entities="id,type\nA,enterprise\nB,enterprise\nC,enterprise\nP,person",
        relations="""source,target,type,start,end
            P,A,owns,,
            P,A,guarantees,,
            A,B,supplies,,
            P,C,owns,2020-01-01,2021-01-01""",
    )
    rows = asked(("A", "2019-12-31"), ("A", "2020-01-01"), ("A", "2021-01-01"))
    values = table(panel_of(snapshot, rows))
    circle = [f"network.{name}" for name in ("counterparties", "persons", "firms", "roles")]
    assert values.loc[0, circle].tolist() == [2, 1, 1, 1.5]
    assert values["network.second_degree"].tolist() == [0, 1, 0]


def test_calendar_year_filers_make_one_graph_a_year_chained_by_previous():
    snapshot = snapshot_of(
        statements="id,date\nA,2019-12-31\nA,2020-12-31\nB,2019-12-31\nB,2020-12-31",
        relations="source,target,type\nA,B,owns",
    )
    panel = panel_of(snapshot, asked(("A", "2021-03-31")))
    assert panel.entity.tolist() == [0, 0, 1, 1]
    assert panel.previous.tolist() == [-1, 0, -1, 2]
    assert len(panel.edges.source) == 4
    assert (panel.moment[panel.edges.source] == panel.moment[panel.edges.target]).all()


def test_events_are_counted_by_recency():
    events = pd.DataFrame(
        [(firm, "lawsuit", day) for firm in "ABCDE" for day in ("2016-01-01", "2019-07-01")],
        columns=["id", "type", "date"],
    )
    rows = asked(("A", "2015-01-01"), *[(firm, "2020-01-01") for firm in "ABCDE"])
    values = table(panel_of(snapshot_of(events=events), rows)).filter(like="lawsuit")
    np.testing.assert_allclose(values[:2], [[0, np.nan, 0, 0], [2, 184 / 365.25, 1, 1]])


def test_event_details_are_counted_and_given_as_shares():
    events = pd.DataFrame(
        [(firm, "lawsuit", court) for firm in "ABCDE" for court in ("high", "low", "low", "low")],
        columns=["id", "type", "court"],
    )
    snapshot = snapshot_of(entities=pd.DataFrame({"id": list("ABCDEF")}), events=events)
    values = table(panel_of(snapshot, observe(snapshot, types=["enterprise"])))
    high = values[["events.court=high.count", "events.court=high.share"]]
    np.testing.assert_allclose(high[-2:], [[1, 0.25], [0, np.nan]])


def test_labels_names_and_undated_defaults_are_never_features():
    snapshot = planted()
    rows = observe(snapshot)
    failed = rows.loc[rows["label"] == 1, "id"]
    telling = changed(
        snapshot,
        entities=snapshot.entities.assign(name=rows["label"].astype(str)),
        events=pd.DataFrame({"id": failed, "type": "default", "text": "bankrupt", "loss": 1.0}),
        labels=snapshot.labels.assign(label=0),
    )
    assert_same_panel(panel_of(telling, rows), panel_of(snapshot, rows))


def test_a_date_of_an_entity_is_an_age_once_it_has_passed():
    snapshot = snapshot_of({"entities": {"closed": Kind.DATE}}, entities="id,closed\nA,2020-01-01")
    values = table(panel_of(snapshot, asked(("A", "2019-01-01"), ("A", "2024-01-01"))))
    np.testing.assert_allclose(values["entities.closed.years_ago"], [np.nan, 4])


def test_text_is_weighted_by_tf_idf_in_any_script():
    assert list(terms_of("Unpaid 借款纠纷, 2019 a the")) == ["unpaid", "借款", "款纠", "纠纷"]
    texts = ["loan loan 破产"] * 5 + ["loan"] * 5 + ["unique"]
    snapshot = snapshot_of(
        {"entities": {"notes": Kind.TEXT}},
        entities=pd.DataFrame({"id": list("ABCDEFGHIJK"), "notes": texts}),
    )
    values = table(panel_of(snapshot, observe(snapshot, types=["enterprise"]))).filter(like="~")
    assert list(values) == ["entities.notes~loan", "entities.notes~破产"]
    weights = np.array([(1 + np.log(2)) * (1 + np.log(12 / 11)), 1 + np.log(12 / 6)])
    expected = [weights / np.linalg.norm(weights), [1, 0], [0, 0]]
    np.testing.assert_allclose(values.iloc[[0, 5, 10]], expected, rtol=1e-6)


def test_only_training_rows_shape_the_encoder():
    snapshot = planted()
    train = observe(snapshot)[:100]
    entities = snapshot.entities.copy()
    entities.loc[100:, ["region", "leverage", "only_later"]] = ["east", 1e9, 1.0]
    other = changed(snapshot, entities=entities)
    assert Encoder.fit(other, train).save() == Encoder.fit(snapshot, train).save()


def test_columns_and_types_may_appear_and_vanish():
    snapshot = history()
    rows = observe(snapshot)
    encoder = Encoder.load(Encoder.fit(snapshot, rows).save())
    assert_same_panel(encoder.transform(snapshot, rows), panel_of(snapshot, rows))
    later = snapshot_of(
        statements=snapshot.statements.drop(columns=["ebit", "opinion"]).assign(cash=1.0),
        relations=snapshot.relations.assign(type="insures"),
    )
    panel = encoder.transform(later, rows)
    assert panel.features == encoder.features
    assert table(panel)["statements.ebit"].isna().all()
    assert table(panel)["statements.total_assets"].notna().any()
    assert {panel.relations[i] for i in panel.edges.relation} == {"(other).in", "(other).out"}


def test_extreme_numbers_stay_finite():
    snapshot = snapshot_of(
        statements="""id,date,total_assets,ebit
            A,2019-12-31,1e-300,1e300
            A,2020-12-31,1e-300,1e300
            B,2020-12-31,1,-1e308"""
    )
    with np.errstate(all="raise", under="ignore"):
        panel = panel_of(snapshot, observe(snapshot, types=["enterprise"]))
    assert not np.isinf(panel.values).any()


def test_firms_about_which_nothing_is_known_are_refused():
    snapshot = snapshot_of(labels="id,label\nA,0\nB,1")
    with pytest.raises(InputError, match="nothing to learn from"):
        Encoder.fit(snapshot, observe(snapshot))


def test_special_codes_are_classes_and_stay_out_of_yearly_flows_and_growth():
    filed = pd.DataFrame({"id": list("abc"), "date": "2020-12-31", "revenue": [40, 80, -9999]})
    quarter = filed.assign(date="2021-12-31", revenue=[30, -9999, 5], months=3)
    events = pd.DataFrame({"id": list("aab"), "type": "suit", "claim": [6, -999, 2]})
    snapshot = snapshot_of(statements=pd.concat([filed, quarter]), events=events)
    values = table(panel_of(snapshot, asked(*((firm, "2022-06-30") for firm in "abc"))))
    np.testing.assert_equal(values["statements.revenue"].to_numpy(), [120, np.nan, 20])
    np.testing.assert_equal(values["growth.revenue"].to_numpy(), [0.5, np.nan, np.nan])
    assert values["statements.revenue=-9999"].tolist() == [0, 1, 0]
    assert values["events.claim.min"][:2].tolist() == [6, 2]
    assert values["events.claim=-999.count"].tolist() == [1, 0, 0]
    assert values.filter(like="months").empty


def test_history_steps_back_a_year_over_interim_statements():
    dates = pd.date_range("2019-12-31", "2021-03-31", freq="QE")
    filed = pd.DataFrame(
        {"id": "a", "date": dates, "months": [12, 3, 6, 9, 12, 3], "cash": range(6)}
    )
    snapshot = snapshot_of(statements=filed)
    panel = panel_of(snapshot, asked(("a", "2021-03-31"), ("a", "2021-06-29")))
    before = [named(snapshot, panel, state)[1] for state in panel.previous[panel.rows]]
    assert before == ["2020-03-30", "2020-06-29"]


def test_a_model_of_0_1_0_that_learned_months_reads_flows_as_reported():
    snapshot = snapshot_of(statements="id,date,months,revenue\na,2020-12-31,3,5\nb,2020-12-31,6,7")
    rows = asked(("a", "2021-06-30"), ("b", "2021-06-30"))
    encoder = Encoder.fit(snapshot, rows)
    encoder.features += (Feature("statements.months", Group.INTERNAL),)
    values = table(encoder.transform(snapshot, rows))
    assert values[["statements.revenue", "statements.months"]].to_numpy().tolist() == [
        [5, 3],
        [7, 6],
    ]


@pytest.mark.parametrize(
    ("spellings", "classes"),
    [
        (["True", "True", "TRUE", "yes", "no", "no", "0"], ["True", "no"]),
        (["A+", "A+", "a +", "A-", "A"], ["A", "A+", "A-"]),
        (["Y", "N", "T"], ["N", "T", "Y"]),
    ],
)
def test_training_joins_spellings_of_one_value_only(spellings, classes):
    firms = pd.DataFrame({"kind": spellings * 5}).assign(id=lambda f: f.index.astype(str))
    rows = asked(*((firm, None) for firm in firms["id"]))
    values = table(panel_of(snapshot_of(entities=firms), rows)).filter(like="kind=")
    assert list(values) == [f"entities.kind={name}" for name in classes]
    assert (values.sum(axis=1) == 1).all()
