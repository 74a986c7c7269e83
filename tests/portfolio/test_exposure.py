from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knockon.contagion.network import Network
from knockon.contagion.reports.wording import cautions, origin
from knockon.portfolio.exposure import (
    book,
    ended_in_default,
    expected_losses,
    positions,
    starting_later,
    totals,
)
from knockon.portfolio.money import Money, Unit
from tests.tabular.portfolios import snapshot_of

FILED = "id,date\nlive,2023-12-31\nfailed,2023-12-31\nleft,2023-12-31\nquiet,2018-12-31"
EVENTS = "id,type,date\nfailed,default,2024-02-01\nleft,exit,2024-02-01"


def parts_of(snapshot, pds):
    everybody = positions(snapshot)
    table = everybody[everybody["id"].isin(pds)].assign(pd=everybody["id"].map(pds))
    table = table.assign(expected_loss=expected_losses(table))
    return {part.pop("name"): tuple(part.values()) for part in totals(table, everybody)}


def test_each_standing_has_its_part():
    loans = """source,target,type,amount,receivable,lgd,start
        bank,live,lends_to,100,,0.2,
        quiet,live,supplies,999,40,,
        bank,live,lends_to,5,,,2150-01-01
        bank,failed,lends_to,200,,,
        bank,left,lends_to,300,,,
        bank,quiet,lends_to,400,,,
        bank,person,lends_to,500,,,"""
    snapshot = snapshot_of(statements=FILED, events=EVENTS, relations=loans)
    assert parts_of(snapshot, dict.fromkeys(["live", "failed", "left", "quiet"], 0.1)) == {
        "performing": (1, 140, pytest.approx(2 + 1.8)),
        "default": (1, 200, 90),
        "unrated": (1, 500, None),
        "stale": (1, 400, None),
        "exited": (1, 300, None),
    }
    assert starting_later(snapshot) == 5


@given(st.integers(0, 10**6))
def test_the_parts_add_up_to_the_input(seed):
    random = np.random.default_rng(seed)
    ids = [f"F{number}" for number in range(30)]

    def days(count, first, last):
        return pd.to_datetime(first) + pd.to_timedelta(random.integers(0, last, count), "D")

    loans = pd.DataFrame({"source": "bank", "target": random.choice(ids, 60), "type": "lends_to"})
    loans = loans.assign(amount=random.uniform(1, 99, 60), start=days(60, "2018", 6000))
    types = random.choice(["default", "exit", "cure"], 15)
    snapshot = snapshot_of(
        statements=pd.DataFrame({"id": random.choice(ids, 40), "date": days(40, "2018", 2500)}),
        events=pd.DataFrame(
            {"id": random.choice(ids, 15), "type": types, "date": days(15, "2018", 2500)}
        ),
        relations=loans,
    )
    pds = {firm: random.choice([0.05, np.nan]) for firm in random.choice(ids, 20)}
    counted = sum(exposure for _, exposure, _ in parts_of(snapshot, pds).values())
    assert counted + starting_later(snapshot) == pytest.approx(loans["amount"].sum())


def test_a_blank_exposure_leaves_the_last_one_standing():
    statements = """id,date,exposure
        a,2022-12-31,5
        b,2022-12-31,6
        a,2023-12-31,7
        b,2023-12-31,
        a,2024-03-31,"""
    claims = book(snapshot_of(statements=statements))
    assert claims.set_index("debtor")["amount"].to_dict() == {"a": 7, "b": 6}


def test_debts_that_end_in_a_default_are_totalled_apart():
    loans = """source,target,type,key,amount,start,end
        bank,failed,lends_to,repaid,1,2020-01-01,2022-01-01
        bank,failed,lends_to,missed,2,2020-01-01,2023-12-01
        bank,failed,lends_to,matured,4,2020-01-01,2024-02-10
        bank,failed,lends_to,matured,8,2024-02-10,2024-03-01
        bank,failed,lends_to,running,16,2020-01-01,2024-02-10
        bank,failed,lends_to,running,32,2024-02-10,2030-01-01
        bank,live,lends_to,healthy,64,2020-01-01,2024-03-01"""
    snapshot = snapshot_of(statements=FILED, events=EVENTS, relations=loans)
    assert (ended_in_default(snapshot), book(snapshot)["amount"].sum()) == (2 + 8, 32)


def test_contagion_names_the_unit_and_the_debts_that_ended_in_default():
    loans = "source,target,type,amount,end\nbank,failed,lends_to,7,2024-03-01"
    snapshot = snapshot_of(statements=FILED, events=EVENTS, relations=loans)
    summary = Network.of(replace(snapshot, money=Money(Unit("EUR", 1e3)))).summary([])
    assert origin(summary | {"portfolio": "book", "revision": 1}).endswith("in EUR thousands")
    assert cautions(summary)[0].startswith("Debts of 7.00 of firms in default")
