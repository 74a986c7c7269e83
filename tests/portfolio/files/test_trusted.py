"""The `trusted` column goes with the labels, and nowhere else."""

import numpy as np
import pandas as pd
import pytest

from knockon.portfolio.files import InvalidInput, ReadOptions, read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind
from knockon.portfolio.timeline.crisis import with_crises
from knockon.portfolio.timeline.observations import observe


def trust(tables):
    return tables.labels.sort_values("id")["trusted"].fillna(-1).tolist()


def test_yes_and_no_are_read_as_people_type_them(read):
    words = [" Yes", "TRUE", "y", "1.0", "✓", "ja", "No", "false", "0", "not trusted", "", "n/a"]
    rows = "".join(f"F{at:02},{at % 2},{word}\n" for at, word in enumerate(words))
    assert trust(read(labels="id,label,Trusted?\n" + rows).tables) == [1] * 6 + [0] * 4 + [-1] * 2


@pytest.mark.parametrize("word", ["maybe", "0.8", "2", "bad", "x"])
def test_an_unclear_value_is_refused(problems, word):
    (problem,) = problems(labels=f"id,label,trusted\nA,1,yes\nB,0,{word}\n")
    assert f"'{word}' does not say whether the label is sure" in str(problem)
    assert "--map trust_level=trusted" in str(problem)


@pytest.mark.parametrize("more", [{}, {"date": "2020-12-31"}], ids=["undated", "dated"])
def test_in_a_flat_table_it_is_no_feature_and_reaches_the_rows(more):
    frame = pd.DataFrame({"id": [*"ABC"], "size": 1, "label": [1, 0, 0], **more})
    options = ReadOptions(columns={"trusted": "Audited"})
    tables = read_tables(frame.assign(Audited=[True, False, None]), options).tables
    assert [*tables.features("entities"), *tables.features("statements")] == ["size"]
    rows = observe(Snapshot.from_tables(tables))
    np.testing.assert_array_equal(rows.dropna(subset="label")["trusted"], [1, 0, np.nan])


def test_it_outlasts_the_wider_outcome(read):
    tables = read(labels="id,label,trusted\nA,1,yes\nB,0,no\n").tables
    assert trust(with_crises(Snapshot.from_tables(tables))) == [1, 0]


def test_away_from_its_labels_it_is_left_out_with_a_note(read):
    reading = read(entities="id,size,trusted\nA,1,yes\n", labels="id,label\nA,1\n")
    assert list(reading.tables.features("entities")) == ["size"]
    assert "Left out 'trusted': labels are given elsewhere." in str(reading.summary)


def test_marks_without_their_labels_are_refused():
    with pytest.raises(InvalidInput, match="Give each row its `label` too"):
        read_tables(pd.DataFrame({"id": [*"AB"], "trusted": "yes"}))


@pytest.mark.parametrize("header", ["Is trusted", "label_trusted"])
def test_near_headers_count_unless_the_portfolio_has_them_as_features(read, header):
    flat, name = f"id,label,{header}\nA,1,1\n", header.lower().replace(" ", "_")
    assert trust(read(entities=flat).tables) == [1]
    kept = read(entities=flat, features={"entities": {name: Kind.NUMBER}}).tables
    assert list(kept.features("entities")) == [name]


def test_a_lone_file_of_ids_labels_and_trust_is_the_labels(saved):
    folder = saved(firms="id,size\nA,1\nB,2\n", checked="id,label,trusted\nA,1,y\nB,0,n\n")
    assert trust(read_tables(folder).tables) == [1, 0]
    assert trust(read_tables(folder / "checked.csv").tables) == [1, 0]


def test_a_restatement_cannot_differ_in_trust(problems):
    rows = "A,2020-12-31,2021-03-01,1,yes\nA,2020-12-31,2021-06-01,1,no\n"
    (problem,) = problems(statements="id,date,available,label,trusted\n" + rows)
    assert "another `trusted`" in str(problem)


@pytest.mark.parametrize("table", ["entities", "labels"])
def test_a_plain_column_that_a_portfolio_has_under_that_name_stays(read, table):
    reading = read(
        features={table: {"trusted": Kind.CATEGORY}}, **{table: "id,label,trusted\nA,1,highly\n"}
    )
    assert getattr(reading.tables, table)["trusted"].tolist() == ["highly"]
    assert "marks no label as sure" in str(reading.summary)
    assert observe(Snapshot.from_tables(reading.tables))["trusted"].isna().all()
