import re
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from knockon.graphstore.mismatches import mismatches
from knockon.portfolio.tables import LAYOUTS

KINDS = {table: dict(layout.columns) for table, layout in LAYOUTS.items()}
KINDS["statements"]["total_assets"] = "number"
BOOKS = {"retail": KINDS, "payments": KINDS}
FIRM = "MATCH (e:Enterprise {portfolio: 'retail'})-[:REPORTED]->(s)"


@pytest.mark.parametrize(
    ("query", "parameters", "warning"),
    [
        (f"{FIRM} RETURN sum(e.total_assets)", {}, "property of Statement, not of Enterprise"),
        (f"{FIRM} WHERE s.date >= '2023-01-01' RETURN s", {}, "`date` holds a date"),
        (f"{FIRM} WHERE $d<s.date RETURN s", {"d": "2023-01-01"}, "`date` holds a date"),
        (f"{FIRM} WHERE s.date = $d RETURN s", {"d": np.datetime64("2023")}, "with a time"),
        (f"{FIRM} WHERE e.id IN [1002, 1003] RETURN e", {}, "`id` holds text"),
        (f"{FIRM} WHERE e.id IN $ids RETURN e", {"ids": pd.Series([7])}, "`id` holds text"),
        (f"{FIRM} WHERE e.pd > $p RETURN e", {"p": "0.2"}, "`pd` holds a number"),
        ("MATCH (e:Entity {id: $id}) RETURN e", {"id": 7}, "`id` holds text"),
        ("MATCH (e {portfolio: $portfolio}) RETURN e", {"portfolio": "Retail"}, "mean 'retail'"),
        ("MATCH (e:Entity) RETURN count(e)", {"portfolio": "retail"}, "all 2 portfolios"),
        ("RETURN date() > $day", {"day": "2024-12-31"}, "$day is text"),
    ],
)
def test_what_would_give_a_believable_zero_brings_one_warning(query, parameters, warning):
    (found,) = mismatches(query, parameters, BOOKS)
    assert warning in found


@pytest.mark.parametrize(
    "rest",
    [
        "WHERE s.date >= date('2023-01-01') AND s.date < $day AND s.date.year = 2023 RETURN s",
        "WHERE e.id = '7' AND size(e.name) > 3 AND e.id = 7 + 'a' RETURN {id: 1}, e{name: 2}",
        "WHERE e.name = 'e.id = 7' RETURN e // e.total_assets",
        "WITH s AS e RETURN e.total_assets",
    ],
)
def test_a_sound_query_brings_none(rest):
    assert mismatches(f"{FIRM} {rest}", {"day": date(2024, 1, 1)}, BOOKS) == []


def test_nor_does_any_of_the_manuals():
    pages = (Path(__file__).parents[2] / "docs").glob("*.md")
    blocks = [re.findall(r"(?s)```cypher\n(.*?)```", page.read_text()) for page in pages]
    queries = [query for found in blocks for query in found]
    parameters = {"portfolio": "retail", "id": "7"}
    assert {tuple(mismatches(query, parameters, BOOKS)) for query in queries} == {()}
