"""A scenario's result: its totals, the grade migration, and what a reader must know of them."""

from typing import Any

import pandas as pd

from knockon.contagion.gaps import describe, listed
from knockon.contagion.result import LEADERS, Result, records
from knockon.contagion.rules import settings_of
from knockon.evaluation.reports.pages import amount
from knockon.modelling.exclusions import sources
from knockon.modelling.explain.against_sign import REMEDY
from knockon.modelling.scenarios.accounts import ITEMS, RULES
from knockon.modelling.scenarios.running import Run
from knockon.modelling.scenarios.sheets import columns_of, item_of
from knockon.portfolio.standing import DEFAULT, EXITED, STALE
from knockon.portfolio.unrated import UNRATED

LOSSES = ["loss_before", "direct", "network"]
_BRIEF = ["id", "name", "pd_before", "pd", "grade_before", "grade", "fails", "exposure", *LOSSES]
_LENDER = ["id", "name", "equity_before", "direct_equity_change", "network_equity_change"]


def result_of(run: Run) -> Result:
    """The tables `firms`, with the largest added loss first, `migration` and `industries`."""
    everybody, scenario = run.firms, run.scenario
    scale = list(run.scoring.scorer.saved.rating.scale)
    moves = everybody[["direct_equity_change", "network_equity_change"]].any(axis="columns")
    in_book = everybody["pd"].notna() | (everybody["exposure"] > 0)
    firms = everybody[in_book | moves]
    rise = pd.DataFrame(
        {"loss": firms["direct"] + firms["network"], "pd": firms["pd"] - firms["pd_before"]}
    )
    firms = firms.loc[rise.sort_values(["loss", "pd"], ascending=False).index]
    book, migration = everybody[in_book], _migration(everybody[in_book], scale)
    ranks = pd.Series(range(len(scale)), scale)
    notches = book["grade"].map(ranks) - book["grade_before"].map(ranks)
    rated = book[book["grade_before"].isin(scale)]
    sums = {name: float(book[name].sum()) for name in LOSSES}
    lenders = everybody[everybody["lender"] & moves].nsmallest(LEADERS, "network_equity_change")
    summary = {
        "scenario": scenario.name,
        "definition": scenario.rows(),
        **(settings_of(run.rule) if run.rule else {"rule": None}),
        "measure": run.measure,
        "horizon_months": run.scoring.scorer.saved.study.horizon_months,
        "exposure": float(book["exposure"].sum()),
        "exposure_without_pd": float(book["exposure"][book["pd"].isna()].sum()),
        **sums,
        "loss": sums["loss_before"] + sums["direct"] + sums["network"],
        "loss_on_failures": float(book["loss"][book["fails"].notna()].sum()),
        "rated": len(rated),
        "mean_pd_before": float(rated["pd_before"].mean()) if len(rated) else None,
        "mean_pd": float(rated["pd"].mean()) if len(rated) else None,
        "downgraded": int((notches > 0).sum()),
        "upgraded": int((notches < 0).sum()),
        "direct_failures": int((book["fails"] == "direct").sum()),
        "network_failures": int((book["fails"] == "network").sum()),
        "beyond_model": int(run.beyond_model.sum()),
        "against_sign": int(run.against_sign.sum()),
        "grades": [*scale, DEFAULT, UNRATED, STALE, EXITED],
        "migration": records(migration),
        "hardest_hit": records(
            firms[(rise > 0).any(axis="columns")[firms.index]][_BRIEF][:LEADERS]
        ),
        "lenders": records(lenders[[*_LENDER, "equity", "fails"]]),
        "notices": _notices(run),
        "accounting": list(RULES) if scenario.moves_accounts else [],
        **run.network.summary(run.gaps),
    }
    tables = {"firms": firms.reset_index(drop=True), "migration": migration}
    return Result(tables | {"industries": _industries(book)}, summary)


def in_brief(run: Run) -> list[str]:
    """What another result must say of a run whose PDs it takes."""
    name, failures = run.scenario.name, run.spread.final.failed.sum()
    rule = settings_of(run.rule)["rule"] if run.rule else "none"
    gaps = describe(run.gaps, run.network.ids)
    against = f"In {name}, the model moves PDs against the known sign ({run.against_sign.sum():,})."
    return [
        f"{name} was run with --rule {rule} and no capital ratio. Failures, at a PD of 1:"
        f" {failures:,}. `knockon scenarios run` has the details.",
        *(f"In {name}: {g['gap']} ({g['entities']:,}). {g['treatment']}" for g in gaps),
        *([f"{against} {REMEDY}"] if run.against_sign.any() else []),
    ]


def _migration(book: pd.DataFrame, scale: list[str]) -> pd.DataFrame:
    """The `firms` and `exposure` that go from each `grade_before` to each `grade`."""
    order = {name: rank for rank, name in enumerate([*scale, DEFAULT, UNRATED, STALE, EXITED])}
    pair = ["grade_before", "grade"]
    cells = book.groupby(pair, as_index=False).agg(
        firms=("id", "size"), exposure=("exposure", "sum")
    )
    return cells.sort_values(pair, key=lambda grades: grades.map(order), ignore_index=True)


def _industries(book: pd.DataFrame) -> pd.DataFrame:
    sums: dict[str, Any] = {name: (name, "sum") for name in ("exposure", *LOSSES, "loss")}
    table = book.groupby("industry", as_index=False, dropna=False).agg(
        firms=("id", "size"), failures=("fails", "count"), **sums
    )
    return table.sort_values("loss", ascending=False, kind="stable", ignore_index=True)


def _notices(run: Run) -> list[str]:
    firms, scenario, said = run.firms, run.scenario, list(run.scoring.notices)
    if run.scoring.snapshot.focus is not None:
        said.append("The model was trained on a part of the portfolio, and only that part is run.")
    if 1 in scenario.factors:
        said.append(
            "A factor moves PDs and no accounts. The model's PDs already count the defaults that"
            " other firms cause, so the network adds nothing."
        )
    if scenario.factors.get(1) == 0:
        said.append("A factor of 0 is the median year, whose PDs lie below the average year's.")
    if scenario.factors.keys() - {1}:
        said.append("This is year 1. The factors of later years count only in lifetime losses.")
    if len(against := firms[firms["against_sign"]]):
        moved = (against["loss"] - against["loss_before"]).sum()
        effect = f", which moves the {run.measure} by {amount(moved)}" if moved else ""
        said.append(
            f"The model moves the PD against the known sign for {_firms(against)}{effect}: it"
            f" falls on a loss, or rises on a gain. {REMEDY}"
        )
    if len(beyond := firms[firms["beyond_model"]]):
        said.append(
            f"The scenario takes {_firms(beyond)} beyond what the model can rate. They stay in"
            " the totals, at the model's reading or at their earlier PD, whichever is higher."
        )
    new = firms[firms["fails"].notna() & firms["pd_before"].isna() & (firms["loss"] > 0)]
    if len(new):
        said.append(
            f"Of the added loss, {amount(new['loss'].sum())} is on {_firms(new)} that had no PD,"
            " and so no loss before."
        )
    if scenario.moves_accounts and (unmoved := _unmoved(run)):
        said.append(
            f"The model also reads {listed(unmoved)}, which no accounting rule moves. If they"
            " would change, give them rows of their own."
        )
    return said


def _firms(rows: pd.DataFrame) -> str:
    return f"{len(rows):,} firm{'s' * (len(rows) != 1)}"


def _unmoved(run: Run) -> list[str]:
    """Columns of figures, such as ratios that the user worked out, that are no standard item."""
    scorer = run.scoring.scorer
    if scorer.saved.origin and not scorer.saved.origin.portfolio:
        return []
    names = (each.name for each in scorer.encoder.features if "." in each.name)
    read = {source for name in names for source in sources(name)}
    moved = {*ITEMS, *(each.item for each in run.scenario.changes)}
    columns = (column for _, column in columns_of(run.scoring.snapshot))
    return [column for column in columns if column in read and item_of(column) not in moved]
