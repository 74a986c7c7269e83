"""SQL databases: a real PostgreSQL server, and SQLite."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from knockon.portfolio.errors import InputError, KnockonError
from knockon.portfolio.files import read_tables
from knockon.portfolio.sources import rows, sql
from knockon.portfolio.sources.sql import from_sql

PASSWORD = "hunter2@s3cret/%"
BIG = 2**53 + 1
SETUP = f"""
CREATE TABLE entities (id bigint, name text, region char(4), staff integer);
INSERT INTO entities VALUES ({BIG}, 'Müller, "Guss"', 'NA', NULL), ({BIG + 1}, NULL, NULL, 12),
  (3, 'Bank', 'EU', 400);
CREATE TABLE statements (id numeric(20), date date, available timestamptz, total_assets numeric,
  margin numeric(6, 3), cash float8);
INSERT INTO statements VALUES ({BIG}, '2022-12-31', '2023-03-31 23:30+00', 1000, NULL, 'NaN'),
  ({BIG}, '2023-12-31', NULL, 1200, NULL, NULL),
  ({BIG + 1}, '2023-12-31', '2024-01-31 23:30-05', 123456789012.345, 1.234, 0.1);
CREATE SCHEMA risk;
CREATE TABLE risk."Loan; 100%% ""tape" (source bigint, target bigint, type text,
  amount numeric(12, 2), beneficiary bigint, "end" date);
INSERT INTO risk."Loan; 100%% ""tape" VALUES (3, {BIG}, 'lends_to', 1.50, NULL, '9999-12-31'),
  (3, {BIG}, 'lends_to', NULL, NULL, NULL), (3, {BIG}, 'guarantees', 7, {BIG + 1}, '2031-01-01');
CREATE TABLE payments (id uuid, time timestamptz, entity bigint);
INSERT INTO payments VALUES
  ('00000000-0000-0000-0000-000000000001', '2024-07-01 12:00:00.25+09', {BIG}),
  ('00000000-0000-0000-0000-000000000002', '2024-01-01 00:30+01', NULL);
"""
CSV = {
    "entities": f'''id,name,region,staff
{BIG},"Müller, ""Guss""",NA,
{BIG + 1},,,12
3,Bank,EU,400''',
    "statements": f"""id,date,available,total_assets,margin,cash
{BIG},2022-12-31,2023-04-01 01:30:00+02,1000,,
{BIG},2023-12-31,,1200,,
{BIG + 1},2023-12-31,2024-02-01 05:30:00+01,123456789012.345,1.234,0.1""",
    "relations": f"""source,target,type,amount,beneficiary,end
3,{BIG},lends_to,1.50,,9999-12-31
3,{BIG},lends_to,,,
3,{BIG},guarantees,7,{BIG + 1},2031-01-01""",
    "transactions": f"""id,time,entity
00000000-0000-0000-0000-000000000001,2024-07-01T03:00:00.25Z,{BIG}
00000000-0000-0000-0000-000000000002,2023-12-31T23:30:00Z,""",
}


@pytest.fixture(scope="module")
def postgres():
    """The URL of a new server on the loopback. It will not run as root."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    assert found, "These tests need PostgreSQL's server programs."
    user = "nobody" if os.getuid() == 0 else None
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(found).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        run(
            "initdb",
            "-Uanalyst",
            "-Ascram-sha-256",
            "--pwfile=password",
            "-EUTF8",
            "--locale=C",
            "-N",
        )
        settings = f"-h 127.0.0.1 -p {port} -k '' -c timezone=Europe/Berlin -c fsync=off"
        run("pg_ctl", "start", "--wait", "-l", "log", "-o", settings)
        try:
            url = (
                f"postgresql+psycopg://analyst:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
            )
            with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
                connection.exec_driver_sql(SETUP)
            yield url
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.mark.parametrize("chunk", [1, 1000])
def test_postgresql_gives_the_same_tables_as_csv(postgres, tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(rows, "CHUNK_ROWS", chunk)
    monkeypatch.setattr(sql, "CHUNK_ROWS", chunk)
    monkeypatch.setenv("KNOCKON_SOURCE_PASSWORD", PASSWORD)
    for table, text in CSV.items():
        (tmp_path / f"{table}.csv").write_text(text + "\n", encoding="utf-8")
    frames = from_sql(
        "postgresql://analyst@" + postgres.partition("@")[2],
        {"entities": "entities", "statements": "statements", "relations": 'risk.Loan; 100% "tape'},
        {"transactions": "SELECT * FROM payments WHERE id::text LIKE '0%' AND ':a' > '';"},
    )
    from_database, from_files = read_tables(frames).tables, read_tables(tmp_path).tables
    assert from_database.kinds == from_files.kinds
    for table, expected in from_files.frames():
        pd.testing.assert_frame_equal(getattr(from_database, table), expected, check_exact=True)
    assert from_database.relations["beneficiary"].iloc[2] == str(BIG + 1)


def test_queries_run_on_a_cursor_in_one_transaction_that_only_reads(postgres):
    asked = """SELECT now()::text AS began, current_setting('transaction_isolation') AS level,
        current_setting('transaction_read_only') AS reads, (SELECT count(*) FROM pg_cursors
        WHERE name > '') AS cursors"""
    engine = sa.create_engine(postgres, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    first, second = from_sql(engine, queries={"entities": asked, "labels": asked}).values()
    assert first.iloc[0].tolist() == [second["began"][0], "repeatable read", "on", 1]
    for query in (
        "DELETE FROM entities RETURNING id",
        "WITH gone AS (DELETE FROM entities RETURNING id) SELECT * FROM gone",
        "SELECT 1; COMMIT; DELETE FROM entities; COMMIT",
    ):
        with pytest.raises(InputError, match="the query: cannot be read"):
            from_sql(postgres, queries=query)
    with pytest.raises(InputError, match="has no table"):
        from_sql(postgres, "entities; DELETE FROM entities")
    assert list(map(len, from_sql(postgres).values())) == [3, 3]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda url: url.replace("hunter2", "hunter22"), "password authentication failed"),
        (lambda url: url.replace("%40", "@"), "second @"),
        (lambda url: url.replace("://", ":/"), "no database's address"),
        (lambda url: url.rpartition("/")[0] + "/" + quote(PASSWORD, safe=""), r'"\*\*\*" does not'),
        (lambda url: url.replace("postgresql+psycopg", "fancydb"), "no dialect 'fancydb'"),
        (lambda url: url.replace("postgresql+psycopg", "mysql+pymysql"), "install pymysql"),
    ],
)
def test_no_failure_shows_the_password(postgres, monkeypatch, caplog, spoil, message):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    caplog.set_level("DEBUG")
    with pytest.raises(KnockonError, match=message) as raised:
        from_sql(spoil(postgres))
    shown = "".join(traceback.format_exception(raised.value)) + repr(raised.value) + caplog.text
    assert "s3cret" not in shown


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("sqlite") / "book.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            "CREATE TABLE entities (id, staff); INSERT INTO entities VALUES (1, 2.5), ('007', 3);"
            "CREATE TABLE loans (source, scan); INSERT INTO loans VALUES (1, x'00');"
        )
    return f"sqlite:///{path}"


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({}, "'loans' looks like relations"),
        ({"tables": "loans"}, "table 'loans': has values of type bytes in 'scan'"),
        ({"tables": {"firm": "entities"}}, "No table is called 'firm'"),
        ({"tables": "entities", "queries": "SELECT 1"}, "one table or query for each"),
        ({"queries": "SELECT id, id FROM entities"}, "two columns called 'id'"),
        ({"queries": "DROP TABLE entities"}, "readonly database"),
        (
            {"queries": "WITH n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT * FROM n"},
            "over the limit of 100",
        ),
    ],
)
def test_refusals(sqlite, monkeypatch, how, message):
    monkeypatch.setattr("knockon.portfolio.files.limits.ROWS", 100)
    with pytest.raises(InputError, match=message):
        from_sql(sqlite, **how)


def test_a_missing_sqlite_file_is_not_made_and_an_engine_can_write_again(sqlite, tmp_path):
    with pytest.raises(InputError, match="no such SQLite file"):
        from_sql(f"sqlite:///{tmp_path}/typo.db")
    assert not list(tmp_path.iterdir())
    engine = sa.create_engine("sqlite://")
    for id in ("a", "b"):
        pd.DataFrame({"id": [id]}).to_sql("entities", engine, index=False, if_exists="append")
        assert from_sql(engine)["entities"]["id"].iloc[-1] == id
    engine.dispose()


@given(st.text(st.sampled_from("entis.;'\"%: \0-"), max_size=8), st.booleans())
def test_any_name_or_query_is_read_or_refused(sqlite, junk, as_query):
    how = (
        {"queries": f"SELECT id FROM entities{junk}"} if as_query else {"tables": f"entities{junk}"}
    )
    with suppress(InputError):
        assert read_tables(from_sql(sqlite, **how)).tables.entities["id"].tolist() == ["1", "007"]
