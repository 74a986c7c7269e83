import pandas as pd
import pytest

from knockon.evaluation.migration import migration, period_before
from knockon.portfolio.timeline.asof import PUBLICATION_LAG


def firms(**given):
    return pd.DataFrame(given, index=["standing", "grade"], dtype="str").T


def scores(*days):
    dates = pd.to_datetime(list(days))
    return pd.DataFrame({"id": "a", "date": dates, "as_of": dates + PUBLICATION_LAG})


def test_each_firm_that_was_graded_ends_in_one_place():
    live = ("live", "B")
    then = firms(
        **dict.fromkeys(["up", "same", "down", "fails", "cured", "gone", "quiet", "blank"], live),
        failed=("default", "C"),
    )
    now = firms(
        up=("live", "A"),
        same=live,
        down=("live", "C"),
        fails=("default", "A"),
        cured=("cured", "B"),
        quiet=("stale", "B"),
        blank=("live", "unrated"),
        failed=("default", "C"),
        new=live,
    )
    moves = migration(then, now, {"C": 1.0, "A": 0.01, "B": 0.1})
    assert dict(zip(moves.pop("to"), moves.pop("counts")["B"], strict=True)) == {
        **dict.fromkeys(["A", "B", "C", "unrated", "stale", "exited"], 1),
        "default": 2,
    }
    assert moves == {
        "firms": 8,
        "upgraded": 1,
        "unchanged": 1,
        "downgraded": 1,
        "defaulted": 2,
        "new": 1,
    }


def test_nobody_was_graded():
    assert migration(firms(a=("live", None)), firms(a=("live", "A")), {"A": 1.0})["firms"] == 0


@pytest.mark.parametrize(
    "days",
    [
        ("2021-12-31", "2022-12-31", "2023-12-31"),
        ("2022-12-31", "2023-12-31", "2024-12-31"),
        ("2024-03-31", "2024-06-30", "2024-09-30"),
        ("2023-09-30", "2023-12-31", "2024-03-31"),
        ("2023-12-31", "2024-01-31", "2024-02-29"),
    ],
)
def test_the_period_before_ends_with_the_last_score_but_one(days):
    rows = scores(*days)
    assert (rows["as_of"] <= period_before(rows)).tolist() == [True, True, False]


def test_one_date_or_none_makes_no_period():
    assert period_before(scores("2024-12-31")) is period_before(scores(None)) is None
