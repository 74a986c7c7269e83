"""Relations that are no claim on another firm: those with itself, and credit notes."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import pandas as pd

from knockon.portfolio.files.problems import counted, quote
from knockon.portfolio.files.table import Table
from knockon.portfolio.tables import Kind

STRAY_CREDIT = 0.05
"""Where more of a column than this is credit that meets no invoice, its signs are in doubt."""
_FIGURES = ("amount", "receivable")
_PARTIES = ["source", "target", "type"]
_CREDIT_NOTE = r"(?i)credit[ _-]?(note|memo)"
_ROUNDING = 1e-9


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


def with_signed_credit(relations: Table) -> Table:
    """Some ledgers call a row a credit note, and write its amount without a minus."""
    words = [name for name, kind in relations.kinds.items() if kind is Kind.CATEGORY]
    for word in (word for word in words if word not in _PARTIES):
        is_called = relations[word].astype("str").str.fullmatch(_CREDIT_NOTE).fillna(False)
        for name in _FIGURES:
            values, credit = relations[name], is_called & _is_trade(relations, name)
            if (values[credit] > 0).any() and not (values < 0).any():
                relations = relations.with_values(name, values.mask(credit, -values))
    return relations


def netted(relations: Table, appending: bool) -> Table:
    """Take each credit note off the invoices of its parties."""
    names = [name for name in _FIGURES if (relations[name] < 0).any()]
    if not names or not all(name in relations for name in _PARTIES):
        return relations
    credits = relations.frame.index[(relations.frame[names] < 0).any(axis="columns")]
    for name in names:
        relations = _netted(relations, name, appending)
    is_left = (relations["amount"] > 0) | (relations["receivable"] > 0)
    return replace(relations, frame=relations.frame[is_left | ~relations.frame.index.isin(credits)])


def _is_trade(relations: Table, name: str) -> pd.Series:
    return (relations["type"] == "supplies") | (name == "receivable")


def _netted(relations: Table, name: str, appending: bool) -> Table:
    """Off the rows of the same dates, in proportion, and what is left off earlier ones."""
    dates = [column for column in ("start", "end") if relations[column].notna().any()]
    account = relations.frame.groupby([*_PARTIES, *dates], dropna=False, sort=False).ngroup()
    values, given = relations[name], relations
    credit = (values < 0) & _is_trade(relations, name)
    message = "is negative. Remove the minus, and if it runs the other way, swap source and target."
    relations.reject((values < 0) & ~credit, name, message)
    if credit.any():
        relations.notes.append(
            f"Netted {counted(credit.sum(), 'credit note')} in "
            f"{quote(relations.headers.get(name) or name)} against the same parties' other rows."
        )
    invoiced = values.clip(lower=0).groupby(account).transform("sum")
    net = invoiced + values.where(credit).groupby(account).transform("sum")
    over = credit & (net < -_ROUNDING * invoiced)
    stray = -net[over][~account[over].duplicated()]
    share = values * net.clip(lower=0) / invoiced
    relations = relations.with_values(
        name, values.mask((values > 0) & (net != invoiced), share).mask(credit, 0)
    )
    if dates and len(stray):
        relations, stray = _off_earlier_invoices(relations, name, stray)
    if appending or dates or stray.sum() > STRAY_CREDIT * values.clip(lower=0).sum():
        given.reject(
            over & account.isin(account[stray.index]),
            name,
            "is a credit, and its parties have too little invoiced and open on its day to take it "
            "off. List a credit note with its invoice. If debts are written with a minus, remove "
            "it.",
        )
    elif len(stray):
        relations.notes.append(
            f"Left out {stray.sum():,.2f} of credit that is more than its parties' invoices."
        )
    return relations


@dataclass
class _Version:
    """What is owed on one of the user's rows for a time."""

    row: Hashable
    start: pd.Timestamp
    end: pd.Timestamp
    owed: float


def _off_earlier_invoices(
    relations: Table, name: str, credit: pd.Series
) -> tuple[Table, pd.Series]:
    """Off the newest that are open, and only from the credit's day. Gives what is left of it."""
    frame = relations.frame
    party = frame.groupby(_PARTIES, dropna=False, sort=False).ngroup()
    rows = frame.reindex(columns=["start", "end"]).astype(Kind.DATE.dtype)
    rows = rows.assign(party=party, owed=frame[name], credit=credit)
    rows = rows[party.isin(party[credit.index]) & ((rows["owed"] > 0) | rows["credit"].notna())]
    rows = rows.sort_values(["party", "start", "credit"], na_position="first")
    versions: list[_Version] = []
    unpaid: dict[int, list[_Version]] = {}
    left = {}
    for row, day, end, parties, owed, due in rows.itertuples():
        invoices = unpaid.setdefault(parties, [])
        if pd.isna(due):
            versions.append(_Version(row, day, end, owed))
            invoices.append(versions[-1])
            continue
        rest = due
        while invoices and rest > _ROUNDING * due:
            invoice = invoices.pop()
            if invoice.end <= day:
                continue
            if pd.notna(day) and invoice.start != day:
                versions.append(replace(invoice, start=day))
                invoice.end, invoice = day, versions[-1]
            taken = min(rest, invoice.owed)
            invoice.owed, rest = invoice.owed - taken, rest - taken
            invoices += [invoice] if invoice.owed else []
        if rest > _ROUNDING * due:
            left[row] = rest
    return _with_versions(relations, name, versions), pd.Series(left, dtype=float)


def _with_versions(relations: Table, name: str, versions: list[_Version]) -> Table:
    """A row's first version keeps its number, and the later ones follow the table."""
    if not versions:
        return relations
    changes = pd.DataFrame(map(vars, versions)).set_index("row").rename(columns={"owed": name})
    changes = changes.astype(dict.fromkeys(["start", "end"], Kind.DATE.dtype))
    frame = relations.frame
    rows = frame.loc[changes.index].assign(**{c: changes[c].to_numpy() for c in changes})
    is_later = rows.index.duplicated()
    later = rows[is_later].reset_index(drop=True)
    later.index += frame.index.max() + 1
    frame = pd.concat([frame.drop(index=changes.index), rows[~is_later], later]).sort_index()
    kinds = {**relations.kinds, "start": Kind.DATE, "end": Kind.DATE}
    return replace(relations, frame=frame, kinds=kinds)
