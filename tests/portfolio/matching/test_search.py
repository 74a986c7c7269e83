import random

import pandas as pd
import pytest

from knockon.portfolio.matching.search import SearchIndex

NAMES = {
    "1": "Müller GmbH",
    "2": "Mullen Group",
    "3": "Société Générale S.A.",
    "4": "Acme Holdings Ltd",
    "5": "AT&T Inc.",
    "6": "Coca-Cola HBC",
    "7": "Coca Cola Europacific",
    "8": "J.P. Morgan",
    "9": "Marks & Spencer",
    "10": "Commerzbank",
    "11": "Bank of Łódź",
    "12": "钢铁有限公司",
    "13": '=HYPERLINK("x") +(a OR b)~2 *:*',
    "14": "The IT Company",
    "15": "Großhändler Straße",
    "26": "Baeckerei Schroeder KG",
    "27": "Walsh Bros Limited",
    "CUSTOMER-000173": "Ёлка ООО",
    "a/b%2F#c": "Acme",
}


def index_of(names):
    pairs = [(id, text) for id, name in names.items() for text in (id, name)]
    return SearchIndex(pd.DataFrame(pairs, columns=["id", "text"], dtype="str"))


@pytest.fixture(scope="module")
def index():
    return index_of(NAMES)


@pytest.mark.parametrize(
    ("typed", "ids"),
    [
        *[(typed, ["1"]) for typed in ("muller", "MÜLLER", "mueller", "Mu\u0308ller")],
        *[(typed, ["3"]) for typed in ("societe generale", "generale societe", "générale sa")],
        *[(typed, ["5"]) for typed in ("at&t", "att", "AT & T inc")],
        *[(typed, ["8"]) for typed in ("jp morgan", "J. P. Morgan", "morgan, j.p.")],
        ("Bäckerei Schröder", ["26"]),
        *[(typed, ["27"]) for typed in ("walsh brothers ltd", "Walsh Bros. Ltd.")],
        ("acme limited", ["4"]),
        ("coca-cola", ["6", "7"]),
        ("marks and spencer", ["9"]),
        ("bank", ["11", "10"]),
        ("lodz", ["11"]),
        ("钢铁", ["12"]),
        ("*:*", ["13"]),
        ("the it", ["14"]),
        ("grosshandler strasse", ["15"]),
        ("ёлка", ["CUSTOMER-000173"]),
        ("0173", ["CUSTOMER-000173"]),
        ("%2F#", ["a/b%2F#c"]),
        ("acme", ["a/b%2F#c", "4"]),
        ("000174", []),
        ("acme morgan", []),
        ("?", []),
    ],
)
def test_accents_punctuation_and_order_are_forgiven(index, typed, ids):
    found = index.find(typed)
    assert (found.ids.to_pylist(), found.guessed) == (ids, False)


@pytest.mark.parametrize(
    ("typed", "ids"),
    [
        *[(f"acme {typed}", ["4"]) for typed in ("holdigns", "holdngs", "holdiings", "goldings")],
        ("amce holdign", ["4"]),
        ("jpmorgan", ["8"]),
        ("Müller Aktiengesellschaft", ["1"]),
    ],
)
def test_a_typo_is_forgiven_and_owned_up_to(index, typed, ids):
    found = index.find(typed)
    assert (found.ids.to_pylist(), found.guessed) == (ids, True)


def test_the_firm_with_that_id_comes_first(index):
    assert index.find("1").ids[0].as_py() == "1"


def test_every_part_of_an_id_or_name_finds_its_firm():
    chance, signs = random.Random(0), "aAbnd 12.-&'/üÜßİΣς钢\u0308\u00a0\t"
    names = NAMES | {f"r{n}": "".join(chance.choices(signs, k=14)) for n in range(20)}
    index = index_of(names)
    for id, name in names.items():
        for text in (id, *[name] * 12):
            start = chance.randrange(len(text))
            if part := text[start : chance.randint(start + 1, len(text))].strip():
                assert id in index.find(part).ids.to_pylist(), (text, part)


def test_an_empty_book_has_no_matches():
    assert len(index_of({}).find("acme").ids) == 0
