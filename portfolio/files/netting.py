"""Relations that are no claim on another firm: those with itself, and credit notes."""

from dataclasses import replace

import pandas as pd

from knockon.portfolio.files.problems import counted, quote
from knockon.portfolio.files.table import Table

STRAY_CREDIT = 0.05
"""Where more of a column than this is credit that meets no invoice, its signs are in doubt."""
_FIGURES = ("amount", "receivable")


def without_self_links(relations: Table) -> Table:
    if "source" not in relations or "target" not in relations:
        return relations
    own = relations["source"] == relations["target"]
    if not own.any():
        return relations
    if own.all():
        message = (
            "is also the source. A relation joins two entities: correct the row, or remove it."
        )
        relations.reject(own, "target", message)
        return relations
    firm = relations["source"][own].iloc[0]
    relations.notes.append(
        f"Skipped {counted(own.sum(), 'relation')} of a firm with itself, such as {quote(firm)}."
    )
    return replace(relations, frame=relations.frame[~own])


def netted(relations: Table, appending: bool) -> Table:
    """Take each credit note off the invoices of its parties and dates, in proportion."""
    names = [name for name in _FIGURES if (relations[name] < 0).any()]
    if not names or not all(name in relations for name in ("source", "target", "type")):
        return relations
    keys = [name for name in ("source", "target", "type", "start", "end") if name in relations]
    account = relations.frame.groupby(keys, dropna=False, sort=False).ngroup()
    credits = pd.Series(False, relations.frame.index)
    for name in names:
        values = relations[name]
        is_trade = (relations["type"] == "supplies") | (name == "receivable")
        credit = (values < 0) & is_trade
        message = (
            "is negative. Remove the minus, and if it runs the other way, swap source and target."
        )
        relations.reject((values < 0) & ~is_trade, name, message)
        invoiced = values.clip(lower=0).groupby(account).transform("sum")
        net = invoiced + values.where(credit).groupby(account).transform("sum")
        over = net < -1e-9 * invoiced
        stray = -net[over].groupby(account).first().sum()
        is_dated = len(keys) > 3 and relations.frame[keys[3:]].notna().any(axis=None)
        if appending or is_dated or stray > STRAY_CREDIT * values.clip(lower=0).sum():
            relations.reject(
                credit & over,
                name,
                "is negative, and the rows of the same parties and dates leave nothing to take it "
                "off. List a credit note with its invoice, under the same start and end. If debts "
                "are written with a minus, remove it.",
            )
        elif stray:
            relations.notes.append(
                f"Left out {stray:,.2f} of credit that is more than its parties' invoices."
            )
        if credit.any():
            header = quote(relations.headers.get(name) or name)
            relations.notes.append(
                f"Netted {counted(credit.sum(), 'credit note')} in {header} against the same "
                "parties' other rows."
            )
        share = values * net.clip(lower=0) / invoiced
        values = values.mask((values > 0) & (net != invoiced), share).mask(credit, 0)
        relations, credits = relations.with_values(name, values), credits | credit
    spent = credits & ~(relations["amount"] > 0) & ~(relations["receivable"] > 0)
    return replace(relations, frame=relations.frame[~spent])
