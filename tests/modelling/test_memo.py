"""A credit memo says what is known of a firm, and what is not."""

import re

import pandas as pd
import pytest

from knockon.contagion.network import Network
from knockon.modelling.memo.page import Memo
from knockon.portfolio.snapshot import Snapshot
from tests.books import tables
from tests.loans import snapshot_of


@pytest.fixture(scope="module")
def network():
    book = tables(
        entities="id,type,name\nbank,lender,\nhead,enterprise,Holding\nsub,enterprise,<i>Sub</i>\n"
        "gone,enterprise,\nbare,enterprise,",
        statements="id,date,available,total_assets,total_liabilities,sales\n"
        "sub,2022-12-31,,900,500,1200\nsub,2023-12-31,2024-03-01,1000,600,1111\n"
        "sub,2023-12-31,2024-03-20,1000,750,1300\nbank,2023-12-31,,5000,4000,\n"
        "head,2023-12-31,,3000,1000,500",
        relations="source,target,type,key,amount,share,lgd,rate\nhead,head,owns,,,0.1,,\n"
        "bank,sub,lends_to,L1,200,,0.25,0.055\nbank,head,lends_to,L2,100,,,0.01\n"
        "head,sub,owns,,,0.8,,\nbank,gone,lends_to,L3,20,,,",
        events="id,type,date\ngone,default,2024-01-10",
    )
    return Network.of(Snapshot.from_tables(book))


def text_of(memo):
    page = re.sub(r"<(style|svg).*?</\1>", "", memo.page(), flags=re.DOTALL)
    return " ".join(re.sub(r"<[^>]+>", " ", page).split())


def test_a_borrower_in_a_group(network):
    days = pd.to_datetime(["2023-03-31", "2024-03-01"])
    history = pd.DataFrame({"as_of": days, "pd": [0.01, 0.025], "grade": ["D", "F"]})
    text = text_of(Memo(network=network, firm="sub", history=history, cautions=["Too old."]))
    for expected in (
        "Credit memo: &lt;i&gt;Sub&lt;/i&gt;",
        "as of 2024-03-30",
        "Too old.",
        "Sales 1,200 1,300",
        "Equity 400 250 Liabilities to assets 55.6% 75.0%",
        "2024-03-01 2.50% F",
        "bank loan 200 L1 5.50% 25%",
        "in the group of Holding",
        "bank Holding 300 1,000 30% yes",
        "&lt;i&gt;Sub&lt;/i&gt; → bank",
        "lose 50 .",
    ):
        assert expected in text


def test_a_firm_of_which_nothing_is_known(network):
    text = text_of(Memo(network=network, firm="bare"))
    for expected in (
        "No PD in use",
        "no figures",
        "no dated score",
        "no loan",
        "no loss to others",
    ):
        assert expected in text
    assert not re.search(r"\b(nan|None|NaT)\b", text)


def test_a_firm_in_default(network):
    text = text_of(Memo(network=network, firm="gone"))
    assert "100.00% PD in default" in text
    assert "9 of the exposure is taken to be lost" in text


def test_the_tapes_own_headers_and_the_stages():
    snapshot = snapshot_of(
        "source,target,type,key,amount,Maturity date,Interest rate (%),Undrawn amount,"
        "Days in arrears\nK,A,lends_to,L1,200,2027-12-31,0.9,0,45\n"
        "K,A,lends_to,L2,0,2026-06-30,7.5,300,0"
    )
    stored = {"facility": "L1", "lender": "K", "part": "stage 2", "reason": "Forborne"}
    stored |= {"exposure": 200, "provision": 12.5, "as_of": "2024-12-31"}
    stored |= {"analysis": "provisions-3", "revision": -1}
    text = text_of(Memo(network=Network.of(snapshot), firm="A", provisions=[stored]))
    for expected in (
        "K loan 200 L1 2027-12-31 0.90% 0 45",
        "K loan 0 L2 2026-06-30 7.50% 300 0",
        "On 2024-12-31, its provision is 12.5 (provisions-3). Data has been loaded since.",
        "L1 K stage 2 Forborne 200 12.5",
    ):
        assert expected in text
