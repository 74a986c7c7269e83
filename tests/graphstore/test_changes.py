from collections import Counter

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from knockon.graphstore.facts.changes import Change, difference, end_superseded
from tests.books import tables


def relations(text):
    return tables(relations="source,target,type,key,amount,start,end\n" + text).relations


def test_identical_rows_are_separate_facts():
    loan = "a,b,lends_to,,5,,\n"
    *_, change = difference("relations", relations(loan * 3), relations(loan * 2))
    assert change == Change(added=0, changed=0, retired=1, unchanged=2)


def test_a_key_or_a_new_end_makes_a_change_and_not_a_new_fact():
    stored = relations("a,b,lends_to,K,5,,\na,b,supplies,,5,,\na,c,supplies,,5,,\n")
    wanted = relations("a,b,lends_to,K,6,,\na,b,supplies,,5,,2020-01-01\na,c,supplies,,6,,\n")
    *_, change = difference("relations", stored, wanted)
    assert change == Change(added=1, changed=2, retired=1, unchanged=0)


def test_a_new_column_changes_only_the_rows_that_fill_it():
    stored = tables(entities="id\na\nb\n").entities
    wanted = tables(entities="id,staff\na,\nb,3\n").entities
    _, added, change = difference("entities", stored, wanted)
    assert added["id"].tolist() == ["b"]
    assert change == Change(added=0, changed=1, retired=0, unchanged=1)


rows = st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["1", "2", ""])), max_size=8)


@given(rows, rows)
def test_the_difference_is_the_least_that_makes_the_tables_equal(before, after):
    def frame(pairs):
        return relations("".join(f"{source},z,owns,,{amount},,\n" for source, amount in pairs))

    retired, added, _ = difference("relations", frame(before), frame(after))
    assert Counter(before[i] for i in retired.index) == Counter(before) - Counter(after)
    assert Counter(after[i] for i in added.index) == Counter(after) - Counter(before)


def test_a_version_ends_where_the_next_starts_unless_it_ended_sooner():
    versions = relations(
        "a,b,lends_to,K,3,2022-01-01,\n"
        "a,b,lends_to,K,1,,2030-01-01\n"
        "a,b,lends_to,K,2,2021-01-01,2021-06-01\n"
        "a,b,lends_to,,9,2019-01-01,\n"
    )
    ends = [pd.NaT, pd.Timestamp("2021-01-01"), pd.Timestamp("2021-06-01"), pd.NaT]
    assert end_superseded(versions)["end"].tolist() == ends
