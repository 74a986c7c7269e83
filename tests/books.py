"""Small portfolios for tests, written as CSV text."""

import io

import pandas as pd

from knockon.portfolio.tables import LAYOUTS, Kind, Tables

ENTITIES = """id,type,name,region,industry,staff
007,enterprise,"Bond` }) DETACH DELETE n //",NA,spies,12
7,enterprise;supplier,钢铁有限公司,east,metals,
bank,lender,=HYPERLINK(1),east,,3000
lonely,enterprise,<script>alert(1)</script>,west,metals,1
"""
STATEMENTS = """id,date,available,total_assets,auditor
007,2021-12-31,,100.5,big
007,2022-12-31,2023-02-01,0.1,
7,2022-12-31,,1e15,small
"""
RELATIONS = """source,target,type,key,amount,start,end
bank,007,lends_to,,50,,
bank,007,lends_to,,50,,
bank,7,lends_to,L1,80,2021-01-01,
7,007,supplies,,,2020-05-01,2022-05-01
7,007,担保,,5,,
"""
EVENTS = """id,type,date,text
007,lawsuit,2022-03-04,"unpaid ""invoice"", again"
007,lawsuit,2022-03-04,"unpaid ""invoice"", again"
7,default,2023-08-01,
"""
LABELS = """id,date,label,split
007,2021-12-31,0,train
7,2022-12-31,1,test
"""
TRANSACTIONS = """id,time,entity,amount
t1,2022-01-02 03:04:05.678,007,9.99
t2,2022-01-03 00:00:00.000,,1
"""


def tables(**texts):
    frames = {}
    for table, text in texts.items():
        named = LAYOUTS[table].columns
        as_text = {name: "str" for name, kind in named.items() if kind is not Kind.NUMBER}
        frames[table] = pd.read_csv(
            io.StringIO(text), dtype=as_text, keep_default_na=False, na_values=[""]
        )
    return Tables.of(frames)


def book(**changed):
    """A portfolio with every table, an isolated firm, no person, twin loans and awkward text."""
    texts = {
        "entities": ENTITIES,
        "statements": STATEMENTS,
        "relations": RELATIONS,
        "events": EVENTS,
        "labels": LABELS,
        "transactions": TRANSACTIONS,
    }
    return tables(**{table: text for table, text in (texts | changed).items() if text})


def in_order(frame):
    columns = sorted(frame.columns)
    return frame[columns].sort_values(columns, ignore_index=True)


def same(left, right):
    return all(
        in_order(rows).equals(in_order(getattr(right, table))) for table, rows in left.frames()
    )


def assert_same(left, right):
    assert left.kinds == right.kinds
    for table, rows in left.frames():
        pd.testing.assert_frame_equal(
            in_order(rows), in_order(getattr(right, table)), check_exact=True
        )
