"""The score table, and what is read off it."""

import pandas as pd
import pytest

from knockon.evaluation.early_warning import watch_list
from knockon.modelling.study import Policy, Study
from knockon.modelling.tasks.firms import Firms, observations, with_trained_split
from knockon.portfolio.timeline.observations import observe
from tests.modelling.runs import economy
from tests.tabular.portfolios import changed, reordered, snapshot_of

BOOK = snapshot_of(
    statements="""id,date,ebit
    sound,2022-12-31,1
    sound,2023-12-31,1
    failed,2022-12-31,1
    failed,2023-12-31,1
    gone,2015-12-31,1
    overridden,2023-12-31,1""",
    relations="""source,target,type,amount,receivable,lgd,end
    bank,sound,lends_to,100,,0.2,
    bank,sound,lends_to,999,,,2020-01-01
    gone,sound,supplies,5000,40,,
    bank,sound,owns,7000,,,""",
    events="id,type,date\nfailed,default,2024-01-15",
    entities="id,type\nsound,enterprise\nfailed,enterprise\ngone,enterprise\n"
    "overridden,enterprise\nbank,lender",
)


def table_of(snapshot):
    rows = Firms().described(snapshot, observe(snapshot), Study())
    rated = pd.DataFrame({"pd": 0.1, "grade": "H"}, index=rows.index)
    return Firms().table(rows, rated, Policy(), pd.Series({"overridden": "C", "failed": "A"}))


def test_final_grades_and_who_is_current():
    newest = table_of(BOOK).dropna(subset="final_grade").set_index("id")
    assert newest["final_grade"].to_dict() == {
        "failed": "default",
        "gone": "H",
        "overridden": "C",
        "sound": "H",
    }
    assert newest.index[newest["latest"]].tolist() == ["overridden", "sound"]
    assert table_of(BOOK).query("id == 'failed'")["grade"].tolist() == ["H", "default"]


def test_expected_loss_counts_debts_in_force_at_their_lgd():
    owing = table_of(BOOK).dropna(subset="exposure")
    assert owing["id"].tolist() == ["sound"]
    assert owing[["exposure", "expected_loss"]].iloc[0].tolist() == pytest.approx([140, 2 + 1.8])


@pytest.mark.parametrize("lgd", [0.6, 60.0])
def test_a_firms_own_exposure_column_comes_first(lgd):
    table = table_of(changed(BOOK, entities=BOOK.entities.assign(exposure=10.0, lgd=lgd)))
    assert table["expected_loss"].dropna().tolist() == pytest.approx([6, 0.6, 0.6])


def scores(*rows):
    table = pd.DataFrame(rows, columns=["id", "as_of", "pd"]).astype({"as_of": "datetime64[s]"})
    latest = ~table["id"].duplicated(keep="last")
    return table.assign(date=table["as_of"], name=None, grade="A", latest=latest)


def test_the_watch_list_ranks_recent_rises():
    table = scores(
        *[("small", "2023", 0.01), ("small", "2024", 0.03)],
        *[("large", "2022", 0.9), ("large", "2023", 0.1), ("large", "2024", 0.3)],
        *[("falls", "2023", 0.9), ("falls", "2024", 0.8)],
        *[("old news", "2022", 0.1), ("old news", "2023", 0.9)],
        ("new", "2024", 0.9),
    )
    watched = watch_list(table, table.iloc[:0])
    assert watched[["id", "pd_before", "rank"]].to_numpy().tolist() == [
        ["large", 0.1, 1],
        ["small", 0.01, 2],
    ]


def test_a_rise_is_seen_though_two_periods_come_at_once():
    table = scores(("a", "2024-03", 0.001), ("a", "2024-09", 0.08), ("a", "2024-12", 0.08))
    assert watch_list(table, table.iloc[:1])["pd_before"].tolist() == [0.001]


def test_undated_firms_are_compared_with_their_stored_scores():
    watched = watch_list(
        scores(("a", None, 0.2), ("b", None, 0.2)), scores(("a", None, 0.1), ("b", None, 0.2))
    )
    assert watched[["id", "pd_before"]].to_numpy().tolist() == [["a", 0.1]]


@pytest.fixture(scope="module")
def firms():
    return economy(600)


def test_a_fingerprint_sees_a_changed_cell_and_no_order(firms):
    assert reordered(firms).fingerprint() == firms.fingerprint()
    statements = firms.statements.copy()
    statements.loc[statements["ebit"].first_valid_index(), "ebit"] += 1
    assert changed(firms, statements=statements).fingerprint() != firms.fingerprint()


def test_a_walk_forward_learns_only_from_outcomes_known_when_its_year_began(firms):
    year = observations(firms, Study()).dropna(subset="label")["date"].max().year
    rows = Firms().split(firms, Study(test_period=year)).observations
    test, known = rows[rows["split"] == "test"], rows[rows["split"].isin(["train", "valid"])]
    assert set(test["date"].dt.year) == {year}
    assert known["moment"].max() + pd.DateOffset(months=12) <= test["moment"].min()


def test_a_loan_counts_until_its_maturity_where_nothing_else_is_dated():
    loans = "source,target,type,amount,end\nb,a,lends_to,100,2200-01-01\nb,a,lends_to,7,2001-01-01"
    table = table_of(snapshot_of(relations=loans, labels="id,label\na,0\nb,1"))
    assert table["exposure"].dropna().tolist() == [100]


def test_an_undated_label_keeps_its_split_when_its_row_moves():
    def rows(day):
        return observe(
            snapshot_of(labels="id,label\na,0\nb,1", events=f"id,type,date\na,suit,{day}")
        )

    trained = rows("2020-01-01").assign(split=["train", "test"])
    assert with_trained_split(rows("2021-01-01"), trained)["split"].tolist() == ["train", "test"]
