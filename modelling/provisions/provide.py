"""From facilities and PDs to stages and provisions, and from those to a result's tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from knockon.contagion.result import LEADERS, Result, records
from knockon.modelling.provisions import movement
from knockon.modelling.provisions.assumptions import Assumptions, schedules_of, spelled
from knockon.modelling.provisions.curves import Curves, History, Outlook, Rows, firms_of
from knockon.modelling.provisions.losses import expected_losses
from knockon.modelling.provisions.movement import STAGES, Earlier, carried
from knockon.modelling.provisions.policy import Policy
from knockon.modelling.provisions.staging import ORIGINS, risk_of, stages_of
from knockon.modelling.scenarios.scenario import Scenario
from knockon.portfolio.exposure import UNRATED_PART, beside_totals, remarks
from knockon.portfolio.facilities.book import Facilities
from knockon.portfolio.files.problems import counted
from knockon.portfolio.standing import DEFAULT, EXITED, PERFORMING, STALE, standing
from knockon.portfolio.timeline import HORIZON_MONTHS

BASE = Scenario(name="base")
"""The PDs as they are. It needs no saving."""
PARTS = (*(f"stage {stage}" for stage in STAGES), UNRATED_PART, STALE, EXITED)
"""Every facility is in one. Only the stages have a provision."""

_USUAL = Policy()
_AS_THEY_ARE = (Outlook(BASE),)


@dataclass(frozen=True, eq=False)
class Provisions:
    """`rows` has one for each facility, and `firms` its borrower's row among the entities."""

    facilities: Facilities
    policy: Policy
    standings: pd.Series
    firms: Rows
    curves: list[Curves]
    rows: pd.DataFrame
    scenarios: list[dict[str, Any]]
    assumptions: list[dict[str, Any]]


def provide(
    facilities: Facilities,
    scores: pd.DataFrame,
    policy: Policy = _USUAL,
    outlooks: Sequence[Outlook] = _AS_THEY_ARE,
    *,
    horizon_months: int = HORIZON_MONTHS,
    previous: Earlier | None = None,
    of_an_earlier_day: Earlier | None = None,
) -> Provisions:
    """Stage each facility by its weighted PD, and weight the outlooks' losses at that stage.

    Origination PDs carry over from the `previous` run. Cure and probation count from the last one
    `of_an_earlier_day`, so that a correction of today's data holds nothing back.
    """
    snapshot, rows, day = facilities.snapshot, facilities.rows, facilities.day
    firms, standings = firms_of(snapshot, rows["debtor"]), standing(snapshot)
    history = History.of(scores, snapshot, horizon_months)
    newest = history.newest(np.arange(len(standings)))
    newest = np.where(standings.isin(PERFORMING), newest, -1)
    hazards, ids = history.hazards[newest], snapshot.entities["id"]
    curves = [Curves.of(each, hazards, ids, horizon_months) for each in outlooks]
    weights = np.array([outlook.weight for outlook in outlooks])

    assume = Assumptions(rows["amount"].fillna(0).to_numpy())
    schedules = schedules_of(rows, firms, day, policy, assume)
    assume.add("days_past_due", rows["days_past_due"].isna(), "Nothing is past due.")
    losses = expected_losses(schedules, curves)
    pds = weights @ np.array([each.hazards(firms, 0) for each in curves])
    lifetime_pds, rated = weights @ losses.lifetime_pd, ~np.isnan(pds)
    assume.add(
        "horizon",
        rated & (horizon_months != HORIZON_MONTHS),
        f"The PDs cover {horizon_months} months, and are converted at a constant hazard.",
    )
    assume.add(
        "later_years",
        rated & (schedules.years > history.reaches[newest[firms]]),
        "Each year beyond the last that has a PD has that year's hazard.",
    )

    earlier = carried(previous, rows["facility"])
    is_new = movement.granted_since(of_an_earlier_day, rows, day).to_numpy()
    years = schedules.years
    risk = risk_of(rows, firms, history, pds, lifetime_pds, years, earlier, is_new, assume)
    before = carried(of_an_earlier_day, rows["facility"])
    own = standings.take(firms).reset_index(drop=True)
    staged = stages_of(rows, firms, own, pds, risk, before, day, policy)
    stage = staged["stage"].to_numpy()
    impaired = stage == 3
    assume.waive(("conversion_factor", "later_years", "horizon"), impaired)
    assume.add("frozen", impaired & (rows["undrawn"] > 0), "Nothing more is drawn in stage 3.")
    ead = schedules.drawn + np.where(impaired, 0, schedules.to_be_drawn)
    if_default = schedules.loss_on(ead)
    within_a_year, lifetime = (np.where(impaired, if_default, each) for each in losses[:2])
    booked = np.where(stage == 1, within_a_year, lifetime)
    apart = np.select([standings == STALE, standings == EXITED], [STALE, EXITED], UNRATED_PART)
    part = np.where(rated | impaired, stage - 1, pd.Index(PARTS).get_indexer(apart)[firms])
    columns = {
        "facility": rows["facility"],
        "id": rows["debtor"],
        "lender": rows["creditor"],
        "standing": own,
        "part": spelled(PARTS, part),
        "stage": pd.arrays.IntegerArray(stage, stage == 0),
        "reason": staged["reason"],
        "provision": weights @ booked,
        "exposure": rows["amount"],
        "undrawn": rows["undrawn"],
        "ead": ead,
        "lgd": np.divide(if_default, ead, out=schedules.lgd.copy(), where=ead > 0),
        "years": years,
        "days_past_due": rows["days_past_due"],
        "pd": np.where(impaired, 1, pds),
        "lifetime_pd": np.where(impaired, 1, lifetime_pds),
        "origination_pd": risk.origination_pd,
        "origination_pd_from": spelled(ORIGINS, risk.origin),
        "pd_ratio": np.where(impaired | np.isinf(risk.ratio), np.nan, risk.ratio),
        "loss_12_months": weights @ within_a_year,
        "lifetime_loss": weights @ lifetime,
        "clear_since": staged["clear_since"],
        "assumed": assume.by_facility(),
    }
    scenarios = [
        {
            "name": each.scenario.name,
            "weight": each.weight,
            "provision": float(total),
            "definition": each.scenario.rows(),
        }
        for each, total in zip(outlooks, np.nansum(booked, axis=1), strict=True)
    ]
    table = pd.DataFrame(columns, copy=False)
    return Provisions(facilities, policy, standings, firms, curves, table, scenarios, assume.made())


def result_of(provisions: Provisions, previous: Earlier | None = None) -> Result:
    """The largest provisions come first."""
    facilities, rows = provisions.facilities, provisions.rows
    snapshot, parts = facilities.snapshot, _parts(rows)
    tables = {
        "facilities": _named(rows, facilities).sort_values(
            "provision", ascending=False, kind="stable", ignore_index=True
        ),
        "stages": parts,
        "assumptions": pd.DataFrame(
            provisions.assumptions, columns=["name", "facilities", "exposure", "assumed"]
        ),
        "pds": _pds_to_maturity(provisions),
    }
    leaders = tables["facilities"].head(LEADERS).dropna(subset="provision")
    groups = rows.groupby(["part", "reason"])
    reasons = groups[["exposure", "provision"]].sum(min_count=1)
    reasons.insert(0, "facilities", groups.size())
    summary = {
        "as_of": f"{facilities.day:%Y-%m-%d}",
        "facilities": len(rows),
        "exposure": float(rows["exposure"].sum()),
        "provision": float(rows["provision"].sum()),
        "exposure_without_pd": float(rows["exposure"][rows["provision"].isna()].sum()),
        **beside_totals(snapshot),
        "parts": records(parts),
        "reasons": records(reasons.reset_index()),
        "scenarios": provisions.scenarios,
        "largest": records(leaders[["facility", "id", "name", "stage", "exposure", "provision"]]),
        "assumptions": provisions.assumptions,
        "columns": facilities.columns,
        "policy": asdict(provisions.policy),
        "previous": previous and previous.analysis,
        "movement": [],
        "synthetic": snapshot.synthetic,
    }
    if previous:
        standings = provisions.standings.set_axis(snapshot.entities["id"])
        changed = movement.changes(previous.rows, rows, standings)
        summary["movement"] = lines = movement.movement(changed)
        tables["movement"] = pd.DataFrame(lines)
        tables["changes"] = _named(changed, facilities).sort_values(
            "change", key=abs, ascending=False, kind="stable", ignore_index=True
        )
    left_out = remarks({**summary, "unit": None})
    return Result(tables, summary | {"notes": [*facilities.notes, *left_out, *_notes(rows)]})


def _named(rows: pd.DataFrame, facilities: Facilities) -> pd.DataFrame:
    snapshot = facilities.snapshot
    names = snapshot.entities["name"].array.take(firms_of(snapshot, rows["id"]), allow_fill=True)
    named = rows.copy(deep=False)
    named.insert(2, "name", names)
    return named


def _parts(rows: pd.DataFrame) -> pd.DataFrame:
    groups = rows.groupby("part")
    parts = groups[["exposure", "undrawn", "ead", "provision"]].sum()
    parts.insert(0, "facilities", groups.size())
    parts = parts.reindex(pd.Index(PARTS, name="part"), fill_value=0).reset_index()
    parts["provision"] = parts["provision"].where(parts.index < len(STAGES))
    return parts.assign(coverage=parts["provision"] / parts["ead"].where(parts["ead"] > 0))


def _pds_to_maturity(provisions: Provisions) -> pd.DataFrame:
    """Each borrower's weighted PD by the end of each year, until its last facility matures."""
    rows, curves = provisions.rows, provisions.curves
    running = rows["part"].isin(PARTS[:2]).to_numpy()
    lives = rows["years"][running].groupby(provisions.firms[running]).max()
    firms, years = lives.index.to_numpy(), np.ceil(lives.to_numpy()).astype(np.int64)
    first = np.cumsum(years) - years
    weights = np.array([each.outlook.weight for each in curves])
    surviving, pds = np.ones((len(curves), len(firms))), np.empty(years.sum())
    for year in range(years.max(initial=0)):
        live = np.flatnonzero(years > year)
        surviving[:, live] *= [1 - each.hazards(firms[live], year) for each in curves]
        pds[first[live] + year] = weights @ (1 - surviving[:, live])
    ids = provisions.facilities.snapshot.entities["id"].array.take(np.repeat(firms, years))
    numbers = np.arange(len(pds)) - np.repeat(first, years) + 1
    return pd.DataFrame({"id": ids, "year": numbers, "pd": pds})


def _notes(rows: pd.DataFrame) -> list[str]:
    notes = []
    if (creditors := rows["lender"].nunique()) > 1:
        notes.append(
            f"These are the claims of {creditors:,} creditors together. For one's own provision, "
            "give --lender."
        )
    if (apart := rows["provision"].isna()).any():
        notes.append(
            f"Exposure of {rows['exposure'][apart].sum():,.2f} has no PD, and so no provision. "
            "Provide for it by other means."
        )
    if unrecorded := rows["id"][(rows["stage"] == 3) & (rows["standing"] != DEFAULT)].nunique():
        notes.append(
            f"Stage 3 holds {counted(unrecorded, 'borrower')} with no default on record. Other "
            "results take such a borrower to be in default once it has a `default` event."
        )
    return notes
