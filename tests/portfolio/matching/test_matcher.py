"""One pair at a time, then a register, then whatever text may come."""

import numpy as np
import pandas as pd
import pytest
from stdnum.iso7064 import mod_97_10

from knockon.portfolio.matching import firms_of, match, matcher
from knockon.portfolio.matching.spelling import is_code

ONE, OTHER = (
    start + mod_97_10.calc_check_digits(start)
    for start in ("5299001234567890AB", "2138009876543210CD")
)

PAIRS = {
    "match": [
        ("MÜLLER CASTINGS GMBH", "Müller Castings G.m.b.H."),
        ("Mueller Castings GmbH", "Müller Castings Gesellschaft mit beschränkter Haftung"),
        ("Muller Castings", "Mu\u0308ller Castings GmbH"),
        ("Hershey Company (The)", "HERSHEY CO"),
        ("Air Products and Chemicals, Inc.", "AIR PRODUCTS & CHEMICALS INC /DE/"),
        ("J.P. Morgan & Co.", "JP Morgan & Company, Incorporated"),
        ("A. B. Dickens Co", "A.B. Dickens Company"),
        ("AB Volvo", "Volvo Aktiebolag"),
        ("Общество с ограниченной ответственностью «Дельфин»", "Delfin OOO"),
        ("华信贸易有限责任公司", "华信贸易有限公司"),
        ("Fund V L.P.", "FUND V LP"),
    ],
    "review": [
        ("Heineken N.V.", "Heineken Holding N.V."),
        ("Rio Tinto plc", "Rio Tinto Limited"),
        ("Kraft GmbH", "Kraft GmbH & Co. KG"),
        ("Dana Inc", "Dana Corp"),
        ("Mueller Castings GmbH", "Muller Castings GmbH"),
        ("Alphanet Inc.", "Alphabet Inc."),
        ("Apex Fund II", "Apex Fund 2"),
        ("Apex Fund", "Apex Fund II"),
        ("Trust 1 23", "Trust 12 3"),
        ("Nordic Elec Svcs AS", "Nordic Electrical Services AS"),
        ("华信贸易有限公司", "华鑫贸易有限公司"),
        ("First Bank Corp /MI/", "FIRST BANK CORP /MA/"),
    ],
    "new": [
        ("Apex Fund II L.P.", "Apex Fund III L.P."),
        ("Müller Optics Ltd", "Müller Plastics Ltd"),
        ("Bank A", "Bank B"),
        ("上海华信贸易有限公司", "上海华东贸易有限公司"),
        ("---", "..."),
        ("x" * 400, "x" * 400),
    ],
}


def register(*firms):
    rows = [firm if isinstance(firm, dict) else {"name": firm} for firm in firms]
    return pd.DataFrame([{"id": f"r{at}"} | row for at, row in enumerate(rows)])


def outcome(query, *firms):
    found = match(register(query), register(*firms)).iloc[0]
    return found["decision"], found["id"] if pd.notna(found["id"]) else None


@pytest.mark.parametrize(
    ("decision", "one", "other"),
    [(decision, *pair) for decision, pairs in PAIRS.items() for pair in pairs],
    ids=lambda text: text[:20],
)
def test_a_pair_is_judged_alike_in_both_directions(decision, one, other):
    assert outcome(one, other)[0] == outcome(other, one)[0] == decision


@pytest.mark.parametrize(
    ("ours", "theirs", "decision"),
    [
        ({"name": "Facebook Inc", "lei": ONE.lower()}, {"name": "Meta Inc", "lei": ONE}, "match"),
        ({"cik": 320193.0}, {"name": "Apple Inc", "cik": "0000320193"}, "match"),
        ({"lei": ONE}, {"lei": OTHER}, "review"),
        ({"lei": ONE, "cik": "12"}, {"lei": ONE, "cik": "13"}, "review"),
        ({"name": "Vega", "lei": "A" * 20}, {"lei": "A" * 20}, "new"),
        ({"name": "Vega", "tax_number": "000000"}, {"tax_number": "000000"}, "new"),
        ({"tax_number": "DE 123 456"}, {"tax_number": "123456"}, "match"),
        ({"name": "Acme Holding AG", "tax_number": "12345"}, {"tax_number": "12345"}, "review"),
        ({"name": "Acne AG", "registration_number": "0451"}, {"registration_number": 451}, "match"),
        ({"name": "Vega", "registration_number": "451"}, {"registration_number": 451}, "review"),
        ({"country": "Germany"}, {"country": "DE"}, "match"),
        ({"country": "US-DE"}, {"country": "DE"}, "review"),
    ],
)
def test_identifiers_come_first_and_conflicts_veto(ours, theirs, decision):
    assert outcome({"name": "Acme AG"} | ours, {"name": "Acme AG"} | theirs)[0] == decision


def test_two_equally_good_firms_are_a_close_call_unless_something_tells_them_apart():
    firms = {"name": "Rio Tinto plc", "country": "GB"}, {"name": "Rio Tinto Ltd", "country": "AU"}
    assert outcome("Rio Tinto", *firms)[0] == "review"
    assert outcome("RIO TINTO LIMITED", *firms) == ("match", "r1")
    assert outcome({"name": "Rio Tinto", "country": "UK"}, *firms) == ("match", "r0")
    assert outcome("Apex Ltd", *["Apex Ltd"] * 300)[0] == "review"
    assert outcome("Apex Ltd", *[{"id": "a", "name": "Apex Ltd"}] * 2) == ("match", "a")


def test_merges_are_not_transitive():
    found = match(register("Rio Tinto plc", "Rio Tinto Ltd", "RIO TINTO"), register("Rio Tinto"))
    assert found["decision"].tolist() == ["review", "review", "match"]
    assert "a different name fits that firm too" in found["reason"][0]


def test_a_register_may_come_in_pieces_and_a_tie_across_them_is_seen(monkeypatch):
    monkeypatch.setattr(matcher, "ROWS_AT_ONCE", 8)
    firms = register("Vega AG", *(f"Apex {word} Ltd" for word in "ABCDEFGHJKLMN"), "Vega GmbH")
    queries = register("Vega", "APEX K LIMITED", "Zenith").set_axis([7, 7, 2])
    found = match(queries, (firms.iloc[at : at + 3] for at in range(0, len(firms), 3)))
    assert found.index.tolist() == [7, 7, 2]
    assert found["decision"].tolist() == ["review", "match", "new"]
    assert found["matched_name"].iloc[1] == "Apex K Ltd"
    assert len(found["candidates"].iloc[1]) == 5
    assert match(queries, [])["decision"].tolist() == ["new"] * 3
    assert match(queries[:0], firms).empty


def test_codes_are_no_names():
    assert all(map(is_code, ["007", "F0001", "DE 1234", "a", "3f2a-bcde"]))
    assert not any(map(is_code, ["3M Co", "ACME", "Phillips 66", "BP plc", "华信"]))
    entities = pd.DataFrame({"id": ["F0001", "Vega AG"], "VAT number": ["1", "2"]})
    assert firms_of(entities).fillna("").to_dict("list") == {
        "id": ["F0001", "Vega AG"],
        "name": ["", "Vega AG"],
        "tax_number": ["1", "2"],
    }


def test_any_text_gets_an_answer_that_keeps_the_rules():
    random = np.random.default_rng(0)
    pieces = [
        *("Apex", "apex", "Müller", "Holding", "II", "3", "GmbH", "Ltd", "& Co.", "The", "/DE/"),
        *(
            "华信",
            "有限公司",
            "Дельфин",
            "ß",
            "İ",
            "\u0301",
            "\x00",
            "\u202e",
            "🙂",
            "=",
            "'",
            "\\",
        ),
        *("²", "٣", "\n", "", "0", "株式会社", "a.b.", "x" * 200),
    ]

    def rows(count):
        def text():
            return random.choice(["", " "]).join(random.choice(pieces, random.integers(5)))

        columns = ("name", "country", "lei", "cik", "tax_number")
        return register(*({c: text() for c in columns[: random.integers(6)]} for _ in range(count)))

    queries, firms = rows(600), rows(600)
    found = match(queries, firms)
    assert set(found["decision"]) == {"match", "review", "new"}
    assert found["score"].between(0, 1).all()
    assert (found["id"].isna() == (found["decision"] == "new")).all()
    assert found["id"].dropna().isin(firms["id"]).all()
    by_name = found[
        (found["decision"] == "match") & found["reason"].str.startswith("the same name")
    ]
    holdings = (by_name[side].str.contains("Holding") for side in ("name", "matched_name"))
    assert len(by_name)
    assert pd.Series.equals(*holdings)
    again = match(queries[::-1], firms)[::-1]
    assert again["decision"].tolist() == found["decision"].tolist()


@pytest.mark.parametrize(("one", "other"), [("A&B Ltd", "AB Ltd"), ("C++ Systems", "C Systems")])
def test_a_sign_that_is_part_of_a_name_keeps_firms_apart(one, other):
    assert outcome(one, other)[0] != "match"
    assert outcome(one, one.upper().replace("&", " and "))[0] == "match"
