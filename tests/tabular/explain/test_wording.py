from math import nan

import pytest

from knockon.modelling.explain.digits import number
from knockon.modelling.explain.reasons.neighbours import neighbour_names
from knockon.modelling.explain.reasons.phrasebook import wordings
from knockon.modelling.explain.reasons.titles import title
from knockon.modelling.explain.reasons.wording import percent
from knockon.portfolio.timeline.observations import observe
from knockon.tabular.features import Encoder
from tests.tabular.portfolios import history


@pytest.mark.parametrize(
    ("name", "facts", "sentence"),
    [
        (
            "ratio.total_liabilities/total_assets",
            (0.94, nan, 0.52),
            "Liabilities are 94% of assets; peers 52%",
        ),
        (
            "ratio.ebit/interest_expense",
            (0.4, nan, 3.2),
            "EBIT is 0.4 times interest expense; peers 3.2 times",
        ),
        (
            "change.total_liabilities/total_assets",
            (0.14, 0.94, 0.01),
            "Liabilities to assets rose from 80% to 94% in a year; peers +1 point",
        ),
        (
            "change.altman_z",
            (-2, 1, -0.12),
            "Altman's Z fell from 3 to 1 in a year; peers moved by -0.12",
        ),
        ("growth.revenue", (-1 / 3, 50, 1 / 21), "Revenue fell 50% in a year; peers +10%"),
        ("growth.ebit", (-1, -5, 0), "EBIT turned negative; peers +0%"),
        ("growth.ebit", (-0.5, -3, nan), "EBIT fell further below zero"),
        ("entities.days_overdue", (45, nan, 3), "Days overdue: 45; peers 3"),
        ("statements.cash", (nan, nan, 3), "No figure for cash"),
        (
            "statements.date.years_ago",
            (1.25, nan, 0.25),
            "Its latest statement is 15 months old; peers 3 months",
        ),
        ("entities.region=St. Ives", (1, nan, 0.04), "Region is St. Ives"),
        (
            "events.lawsuit.last_3y",
            (2, nan, 0),
            "Has 2 lawsuits in the last 3 years; most peers have none",
        ),
        (
            "events.text~unpaid",
            (0.4, nan, 0),
            "The text of its events mentions “unpaid”",
        ),
        ("degree.supplies.out", (1, nan, 6), "Has 1 customer; peers typically have 6"),
        ("degree.audits.in", (0, nan, 1), "Has no incoming “audits” links; peers typically have 1"),
        (
            "neighbours.supplies.out.failed",
            (0.31, nan, 0),
            "31% of its customers have defaulted; for peers, typically none",
        ),
        ("degree.owns.in", (5, nan, 1.5), "Has 5 owners; peers typically have 1 or 2"),
        ("amount.guarantees.out", (2e6, nan, 0), "Guarantees given: 2m; most peers have none"),
        (
            "network.roles",
            (1, nan, 1.2),
            "Relations with each counterparty, on average: 1; peers 1.2",
        ),
        (
            "events.lawsuit.years_ago",
            (0.02, nan, 3),
            "Its latest lawsuit was less than a month ago; peers 3 years",
        ),
        ("events.cause=loan.share", (1, 1, nan), "Its only event has cause “loan”"),
        ("events.cause=loan.share", (1, 5, nan), "All 5 of its events have cause “loan”"),
        ("events.cause=loan.share", (0.3, nan, nan), "30% of its events have cause “loan”"),
        (
            "events.cause=loan.share",
            (0.75, 3, 0),
            "3 of its 4 events have cause “loan”; for peers with events, typically none",
        ),
        ("growth.cash", (-1 / 3, nan, nan), "Cash fell 50% in a year"),
        ("neighbours.owns.in.failed", (1, nan, nan), "All of its owners have defaulted"),
        ("neighbours.owns.in.risk", (nan, nan, 0.3), "Has no known owners"),
    ],
)
def test_sentences(name, facts, sentence):
    assert wordings([name])[0].against_peers(*facts) == sentence


def test_no_feature_of_the_encoder_shows_its_internal_name():
    snapshot = history(80)
    encoder = Encoder.fit(snapshot, observe(snapshot, horizon_months=12))
    names = [feature.name for feature in encoder.features]
    for wording in wordings(names + neighbour_names(encoder.relations.channels)):
        for value in (-1, 0, 1, 2, nan):
            for text in (wording.against_peers(value, 2, 1), wording.against_before(value, -2, 1)):
                assert not set(text) & set("._=~/"), text
                assert not {"nan", "nan%", "None"} & set(text.replace("None of", "").split()), text
                assert not text.startswith("Network"), text


def test_numbers_have_about_three_digits():
    values = (0, 0.012345, 45.67, 99.99, -1234.5, 5_678_000, 2e9, 1e30)
    assert [*map(number, values)] == [
        "0",
        "0.0123",
        "45.7",
        "100",
        "-1,234",
        "5.68m",
        "2bn",
        "1e+30",
    ]
    assert [*map(percent, (0.941, 0.021, -0.0001, 0.05))] == ["94%", "2.1%", "0%", "5%"]


def test_every_feature_has_a_title_of_its_own_in_plain_words():
    snapshot = history(80)
    encoder = Encoder.fit(snapshot, observe(snapshot, horizon_months=12))
    names = [feature.name for feature in encoder.features]
    titles = [*map(title, names + neighbour_names(encoder.relations.channels))]
    assert len(set(titles)) == len(titles)
    assert not [text for text in titles if set(text) & set("._=~")]
    assert title("change.ebit/total_assets") == "Change in EBIT / total assets"
