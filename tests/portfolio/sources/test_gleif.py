"""Reading GLEIF's files."""

import zipfile
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knockon.portfolio.errors import InputError
from knockon.portfolio.sources import gleif
from knockon.portfolio.sources.downloads import opened
from tests.registers import consolidated, lei, record, write_rows


def read(path):
    with opened([path]) as (file,):
        if gleif.has_parents(file):
            return gleif.parents([file])
        return pd.concat(map(gleif.legal_names, gleif.entities(file)))


def test_direct_parents_with_the_relationships_own_period(tmp_path):
    links, skipped = read(
        write_rows(
            tmp_path / "rr.csv",
            [
                consolidated("a", "p", registration="LAPSED"),
                consolidated("a", "p", "2001-01-01", updated="2019-01-01"),
                consolidated("a", "top", type="IS_ULTIMATELY_CONSOLIDATED_BY"),
                consolidated("fund", "p", type="IS_FUND-MANAGED_BY"),
                consolidated("b", "b"),
                consolidated("c", "p", registration="ANNULLED"),
                consolidated("d", "p", None, "2020-06-30"),
                consolidated("e", "p", status="INACTIVE"),
                consolidated("f", "p", "0001-01-01", "9999-12-31"),
            ],
        )
    )
    days = links.set_index("child")[["start", "end"]].astype("str").fillna("")
    assert dict(zip(days.index, days.to_numpy().tolist(), strict=True)) == {
        lei("a"): ["2015-03-01", ""],
        lei("d"): ["", "2020-06-30"],
        lei("e"): ["2015-03-01", "2023-05-01"],
        lei("f"): ["", ""],
    }
    assert skipped == {
        "not to a direct parent": 2,
        "annulled or duplicate": 1,
        "from a firm to itself": 1,
        "repeated": 1,
    }


@pytest.mark.parametrize("block", [230, 333, 2**20])
def test_entities_are_streamed_from_a_zip_across_quoted_line_breaks(tmp_path, monkeypatch, block):
    monkeypatch.setattr(gleif, "BLOCK_BYTES", block)
    rows = [
        record("a", "Müller GmbH", "NA", "LAPSED", formerly="Meier GmbH"),
        record("b", "Müller GmbH", registration="DUPLICATE", successor=lei("a")),
        record("c", "Müller GmbH", category="BRANCH"),
        record("d", "NULL"),
    ]
    with zipfile.ZipFile(tmp_path / "lei2.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(write_rows(tmp_path / "lei2.csv", rows), "lei2.csv")
    names = read(tmp_path / "lei2.zip")[["id", "lei", "name", "country"]]
    assert set(names.itertuples(index=False, name=None)) == {
        (lei("a"), lei("a"), "Müller GmbH", "NA"),
        (lei("a"), lei("a"), "Meier GmbH", "NA"),
        (lei("a"), lei("b"), "Müller GmbH", "DE"),
        (lei("d"), lei("d"), "NULL", "DE"),
    }


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-5], "ends within a quoted cell"),
        (lambda text: text + b'"a","b"', "cannot be read after record"),
        (
            lambda text: text.replace(b"2015-03-01", b"1.3.2015"),
            "row 2: has '1.3.2015T.*for a date",
        ),
        (lambda text: text.replace(lei("a").encode(), b"5.3E+19"), "'5.3E.19' for an LEI"),
        (lambda text: text.replace(b"ACTIVE", b"\xff"), "cannot be read"),
        (lambda text: text + b'"' + b"x\n" * 600_000, "unclosed quote"),
        (lambda text: b"id,name\n1,a", "neither GLEIF's LEI2"),
        (lambda text: text.decode().encode("utf-16"), "not CSV in UTF-8"),
    ],
)
def test_bad_files_are_refused(tmp_path, spoil, message):
    path = write_rows(tmp_path / "rr.csv", [consolidated("a", "p")])
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read(path)


@given(st.booleans(), st.integers(0, 1100), st.integers(0, 30), st.binary(max_size=4))
def test_a_spoiled_file_is_read_or_refused(tmp_path_factory, parents, at, length, junk):
    rows = [consolidated(word, "p") if parents else record(word, word) for word in "abc"]
    path = write_rows(tmp_path_factory.getbasetemp() / "spoiled.csv", rows)
    text = path.read_bytes()
    path.write_bytes(text[:at] + junk + text[at + length :])
    with suppress(InputError):
        found = read(path)
        assert len(found[0] if parents else found) <= len(rows)
