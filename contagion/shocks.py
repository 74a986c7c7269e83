"""From the rows of a shock table to each entity's direct loss, and to those that fail outright."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers, Positions, totals
from knockon.contagion.flags import flagged
from knockon.contagion.gaps import Gap, listed
from knockon.contagion.network import Network
from knockon.contagion.rules.contract import Rule
from knockon.portfolio.errors import InputError, NotFound
from knockon.portfolio.tables import Kind, conform

SECTORS = ("region", "industry")
SIZES = ("loss", "share")
COLUMNS = dict.fromkeys(["id", *SECTORS, "fails"], Kind.TEXT) | dict.fromkeys(SIZES, Kind.NUMBER)


def direct_losses(
    network: Network, shock: pd.DataFrame, rule: Rule
) -> tuple[Numbers, Mask, list[Gap]]:
    """Each row names an `id`, or a `region`, an `industry` or both, and gives a `loss` or `share`.

    A share is of what the rule exposes. A sector's loss is divided in proportion to that.
    Rows that meet in one firm add up, and their shares stop at one. A row with an `id` may
    say instead, or as well, that the firm `fails`.
    """
    shock = checked(shock)
    exposed = np.where(network.column("exited"), np.nan, rule.exposed(network))
    named = shock[shock["id"].notna()]
    if rule.failure_destroys:
        named = named.assign(share=named["share"].mask(named["fails"], 1))
    rows = network.rows_of(named["id"], "The shock")
    failing, losing = rows[named["fails"]], rows[named[list(SIZES)].sum(axis=1) > 0]
    _require_present(network, np.concatenate([failing, losing]))
    _require_known(network, losing, exposed, rule)
    loss, share = (totals(rows, named[size], network.size) for size in SIZES)
    unknown, exposed = np.isnan(exposed) & ~network.column("exited"), np.nan_to_num(exposed)
    spared = np.zeros(network.size, bool)
    by_sector = shock[shock["id"].isna()]
    for row, members in sectors(network, by_sector):
        spared[members] |= unknown[members]
        if not exposed[members].any():
            raise InputError(
                f"No firm in {listed(row[list(SECTORS)].dropna())} has known {rule.measure} for"
                " the shock to act on. Load their statements, or leave that row out."
            )
        share[members] += np.nan_to_num(row["share"])
        loss[members] += np.nan_to_num(row["loss"]) * exposed[members] / exposed[members].sum()
    direct = loss + np.minimum(share, 1) * exposed
    in_default = network.column("in_default")
    gaps = [
        Gap(
            "already in default",
            "The shock makes it fail, but that has happened, and its cost is in the baseline.",
            failing[in_default[failing]],
        ),
        Gap(
            "not shocked",
            f"It is in a shocked region or industry, but has no known {rule.measure} to lose.",
            np.flatnonzero(spared & ~network.column("person")),
        ),
        Gap(
            "sector unknown",
            "It may belong to a shocked region or industry, but none is given, so it is spared.",
            np.flatnonzero(_unplaced(network, by_sector) & (exposed > 0) & (direct == 0)),
        ),
        Gap(
            "shock exceeds the firm",
            f"Its direct loss is more than all its {rule.measure}. Check the currency unit.",
            np.flatnonzero(direct > exposed * (1 + 1e-9)),
        ),
    ]
    return direct, np.isin(np.arange(network.size), failing) & ~in_default, gaps


def _unplaced(network: Network, by_sector: pd.DataFrame) -> Mask:
    """The firms that a row would strike, if their blank region or industry were the row's."""
    unplaced = np.zeros(network.size, bool)
    if by_sector.empty:
        return unplaced
    firms = network.entities[list(SECTORS)]
    doubtful = np.flatnonzero(firms.isna().any(axis=1) & ~network.column("person"))
    firms = firms.iloc[doubtful]
    for _, row in by_sector[list(SECTORS)].iterrows():
        named = row.dropna()
        own = firms[named.index]
        fits = (own.isna() | own.eq(named)).all(axis=1) & own.isna().any(axis=1)
        unplaced[doubtful[fits]] = True
    return unplaced


def checked(shock: pd.DataFrame) -> pd.DataFrame:
    """The shock with exactly `COLUMNS`, once it has passed all that needs no portfolio."""
    shock = conform(shock, COLUMNS)
    if shock.empty:
        raise InputError("The shock has no rows. Give it `id` and `loss`, or `id` and `share`.")
    shock["fails"] = fails = flagged(shock["fails"], False, "the shock")
    in_sector, sizes = (shock[list(names)].notna().sum(axis=1) for names in (SECTORS, SIZES))
    faults = {
        "must name an `id`, a `region` or an `industry`": shock["id"].isna() & (in_sector == 0),
        "must name the `id` of the firm that `fails`": shock["id"].isna() & fails,
        "must give either a `loss` or a `share`": (sizes == 2) | ((sizes == 0) & ~fails),
        "has a `loss` that is negative or infinite": (shock["loss"] < 0) | np.isinf(shock["loss"]),
        "has a `share` outside 0 to 1. Write 30% as 0.3": (shock["share"] - 0.5).abs() > 0.5,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise InputError(
                f"Row {rows.argmax() + 1} of the shock, not counting the header, {fault}."
            )
    return shock


def _require_present(network: Network, rows: Positions) -> None:
    gone = rows[network.column("exited")[rows]]
    if len(gone):
        raise InputError(
            f"The shock names {listed(network.ids[gone])}, which had exited by that date. Leave"
            " them out, or choose an earlier --as-of."
        )


def _require_known(network: Network, rows: Positions, exposed: Numbers, rule: Rule) -> None:
    unknown = rows[np.isnan(exposed[rows])]
    if len(unknown):
        raise InputError(
            f"The shock names {listed(network.ids[unknown])}, for which no {rule.measure} can be"
            " worked out on that date. Load a balance sheet (`total_assets`, `total_liabilities`,"
            " `revenue`) for them, or leave them out."
        )


def sectors(network: Network, shock: pd.DataFrame) -> Iterator[tuple[pd.Series, Positions]]:
    rows_in = {sector: network.entities.groupby(sector).indices for sector in SECTORS}
    for _, row in shock.iterrows():
        named = row[list(SECTORS)].dropna().to_dict().items()
        for sector, value in named:
            if value not in rows_in[sector]:
                choices = listed(sorted(rows_in[sector])) or "none"
                raise NotFound(
                    f"No entity has the {sector} {value!r}. The portfolio has {choices}."
                )
        members = [rows_in[sector][value] for sector, value in named]
        yield row, reduce(partial(np.intersect1d, assume_unique=True), members)
