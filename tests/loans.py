"""Provisions for small loan tapes, without services."""

import io

import pandas as pd

from knockon.modelling.provisions.movement import Earlier
from knockon.modelling.provisions.policy import Policy
from knockon.modelling.provisions.provide import BASE, Outlook, provide, result_of
from knockon.portfolio.facilities.book import Facilities
from knockon.portfolio.facilities.terms import Answers
from knockon.portfolio.files import read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.workers.operations.provisions.orders import read_curves

DAY = "2024-12-31"


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype="str")


def snapshot_of(tape=None, **tables):
    """The `tape` needs no `source` or `type`."""
    frames = {name: frame(text) for name, text in tables.items()}
    if tape is not None:
        loans = frame(tape)
        frames["relations"] = loans.assign(**{"source": "BANK", "type": "lends_to", **loans})
    return Snapshot.from_tables(read_tables(frames).tables)


def facilities_of(tape, day=DAY, **answers):
    snapshot = snapshot_of(tape) if isinstance(tape, str) else tape
    return Facilities.of(snapshot, day and pd.Timestamp(day), answers=Answers(**answers))


def run(tape, pds, day=DAY, *, outlooks=None, horizon=12, after=None, **policy):
    """`after` is the result of the run before."""
    previous = after and Earlier("provisions-1", after.summary, after.main)
    provisions = provide(
        facilities_of(tape, day),
        read_curves(frame(pds)),
        Policy(**policy),
        outlooks or [Outlook(BASE)],
        horizon_months=horizon,
        previous=previous,
        of_an_earlier_day=previous,
    )
    return result_of(provisions, previous)


def by_facility(result, column):
    return result.main.set_index("facility")[column].sort_index().to_dict()
