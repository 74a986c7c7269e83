"""Whether explanations find known causes, and how closely and cheaply reasons follow the model.

    python -m benchmarks.explanations [PATH ...] [--seed N]

The planted causes are in a generated economy, so they show mechanics and not accuracy.
docs/benchmarks.md states the protocol. For each PATH, the reasons alone are measured.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from benchmarks.harness import Steps, timed
from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.drift import Baseline
from knockon.evaluation.rating import Rating
from knockon.modelling.catalogue import model_class
from knockon.modelling.dataset import Dataset
from knockon.modelling.explain.book import Book
from knockon.modelling.explain.case import Case
from knockon.modelling.explain.counterparties import CounterpartySearch
from knockon.modelling.explain.reasons import Reasons
from knockon.modelling.fitting import fit_and_calibrate
from knockon.modelling.scorer import Member, SavedModel, Scorer
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.economy import generate, true_ties
from knockon.portfolio.files import read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables
from knockon.portfolio.timeline.observations import DEFAULT, observe

BLENDS = {"gbdt": ["gbdt"], "gbdt and rgcn": ["gbdt", "rgcn"]}
FIRMS, YEARS = 3_000, 8
SIGNS = ["days_overdue", "bounced_payments", "limit_breaches"]
DECOYS = ["site_visits", "price_changes", "staff_moves"]
SIGN_IF_FAILING, SIGN_OTHERWISE = 0.12, 0.005
STRONG_TIE, FEWEST_COUNTERPARTIES, NAMED = 0.5, 5, 3
COUNTERPARTY_CASES, CHECKED_ROWS = 40, 40


@dataclass(frozen=True, eq=False)
class Trained:
    """Calibrated models with equal weights, as a worker would load them."""

    snapshot: Snapshot
    dataset: Dataset
    scorer: Scorer
    log_odds: np.ndarray

    @classmethod
    def of(cls, snapshot: Snapshot, models: Sequence[str], **settings: object) -> Self:
        dataset, fitted, members = dataset_of(snapshot, Study().for_models(models)), {}, {}
        rows = dataset.rows["label"].to_numpy(), dataset.part("train"), dataset.part("valid")
        for name in models:
            fitted[name] = model_class(name)(settings)
            calibrator, _ = fit_and_calibrate(fitted[name], dataset.panel, *rows)
            members[name] = Member(model=name, weight=1 / len(models), calibrator=calibrator)
        saved = SavedModel(
            study=dataset.study,
            types=dataset.types,
            members=members,
            calibrator=Calibrator(slope=1, intercept=0),
            rating=Rating(),
            baseline=Baseline.of(dataset.rows["label"].dropna(), iter(())),
        )
        scorer = Scorer(saved, dataset.encoder, fitted)
        log_odds = scorer.log_odds(dataset.panel)
        reasons = Reasons.fit(dataset.panel, log_odds, dataset.part("train"), dataset.rows["label"])
        return cls(snapshot, dataset, replace(scorer, reason_files=reasons.save()), log_odds)

    @cached_property
    def book(self) -> Book:
        return Book.of(self.scorer, self.snapshot)

    def case(self, firm: str, moment: pd.Timestamp) -> Case:
        return Case(self.scorer, self.snapshot, firm, moment, book=self.book)


@cache
def planted_economy(seed: int) -> Snapshot:
    """Statements get six columns that are mostly near 1, and sometimes near 30.

    A sign is high more often before a default. A decoy is high as often, but at random.
    """
    tables, random = generate(FIRMS, years=YEARS, seed=seed), np.random.default_rng(seed)
    rows = observe(Snapshot.from_tables(tables))[["id", "date", "label"]]
    statements = tables.statements.copy()
    failing = statements.merge(rows, "left", ["id", "date"])["label"].to_numpy() == 1
    chance = np.where(failing, SIGN_IF_FAILING, SIGN_OTHERWISE)
    for column in SIGNS + DECOYS:
        high = random.random(len(chance)) < (chance if column in SIGNS else chance.mean())
        statements[column] = np.where(high, 30, 1) * random.lognormal(0, 0.2, len(chance))
    frames = dict(tables.frames()) | {"statements": statements}
    return Snapshot.from_tables(Tables.of(frames, tables.kinds))


def planted_features(trained: Trained) -> dict[str, float]:
    """Over the rows outside training in which exactly one of the six columns is high."""
    dataset, panel = trained.dataset, trained.dataset.panel
    names, planted = [feature.name for feature in panel.features], np.array(SIGNS + DECOYS)
    high = panel.select(panel.rows, [names.index(f"statements.{name}") for name in planted]) > 10
    rows = np.flatnonzero((high.sum(axis=1) == 1) & ~dataset.part("train"))
    given = trained.scorer.reasons.in_detail(
        replace(panel, rows=panel.rows[rows]),
        trained.log_odds[rows],
        dataset.rows["industry"][rows],
    )
    column = planted[high[rows].argmax(axis=1)]
    hits = [
        [reason.feature.endswith(f".{name}") for reason in reasons]
        for name, reasons in zip(column, given, strict=True)
    ]
    found, first = np.array([(any(hit), any(hit[:1])) for hit in hits]).T
    sign = np.isin(column, SIGNS)
    return {
        "sign_cases": int(sign.sum()),
        "sign_found": found[sign].mean(),
        "sign_first": first[sign].mean(),
        "decoy_cases": int((~sign).sum()),
        "decoy_found": found[~sign].mean(),
    }


def struck_rows(trained: Trained, seed: int) -> pd.DataFrame:
    """Rows outside training whose firm has a strong tie to exactly one `sender` that defaulted in
    the year before, which in the generator strains it over the year to come. In random order.
    """
    events, rows = trained.snapshot.events, trained.dataset.rows
    defaults = events[events["type"] == DEFAULT].set_index("id")["date"].rename("failed")
    ties = true_ties(FIRMS, years=YEARS, seed=seed).join(defaults, on="sender", how="inner")
    ties = ties[(ties["start"] <= ties["failed"]) & (ties["failed"] < ties["end"])]
    strains = ties.groupby(["receiver", "sender", "failed"], as_index=False)["strength"].sum()
    rows = rows.loc[(rows["split"] != "train") & ~(rows["default_day"] <= rows["moment"])]
    struck = rows[["id", "moment"]].merge(strains, left_on="id", right_on="receiver")
    struck = struck[(struck["moment"] - struck["failed"]).dt.days.between(0, 364)]
    struck = struck[struck["strength"] >= STRONG_TIE].drop_duplicates(["id", "moment"], keep=False)
    return struck.sample(frac=1, random_state=seed)


def planted_counterparties(trained: Trained, seed: int) -> dict[str, float]:
    random, results = np.random.default_rng(seed), []
    for row in struck_rows(trained, seed).itertuples():
        parties = CounterpartySearch(case := trained.case(row.id, row.moment))
        if len(parties.suspects) < FEWEST_COUNTERPARTIES or row.sender not in parties.suspects:
            continue
        named = [party["id"] for party in parties.checked()[0] if party["adds"] > 0][:NAMED]
        drawn = random.choice(parties.suspects, len(named), replace=False).tolist()
        moves = [parties.without(ids).probability - case.probability for ids in (named, drawn)]
        results.append(
            {
                "found": row.sender in named,
                "first": row.sender in named[:1],
                "found_by_chance": len(named) / len(parties.suspects),
                "pd": case.probability,
                "move_named": moves[0],
                "move_random": moves[1],
                "named_moves_more": abs(moves[0]) > abs(moves[1]),
            }
        )
        if len(results) == COUNTERPARTY_CASES:
            break
    return {"cases": len(results), **pd.DataFrame(results).mean()}


def faithfulness(trained: Trained) -> dict[str, float]:
    """The cost of all rows' reasons, and their checks on rows drawn from the riskiest tenth."""
    dataset, log_odds = trained.dataset, trained.log_odds
    fit = partial(
        Reasons.fit, dataset.panel, log_odds, dataset.part("train"), dataset.rows["label"]
    )
    wording = partial(trained.scorer.reasons.of, dataset.panel, log_odds, dataset.rows["industry"])
    risky = dataset.rows[(log_odds >= np.quantile(log_odds, 0.9)) & ~dataset.part("train")]
    drawn = risky.sample(min(CHECKED_ROWS, len(risky)), random_state=0)
    checks = pd.DataFrame(
        {"rank": rank, **reason}
        for case in map(trained.case, drawn["id"], drawn["moment"])
        for rank, reason in enumerate(case.checked(case.reasons())[0])
    )
    checked = checks.dropna(subset="confirmed")
    return {
        "rows": len(log_odds),
        "fit_cpu_seconds": timed(fit, time.process_time)[0],
        "reasons_cpu_seconds": timed(wording, time.process_time)[0],
        "agreement": trained.scorer.reasons.agreement,
        "reasons": len(checks),
        "checked": len(checked),
        "confirmed": checked["confirmed"].mean(),
        "first_confirmed": checked.loc[checked["rank"] == 0, "confirmed"].mean(),
    }


def on_economy(models: Sequence[str], seed: int) -> dict[str, dict[str, float]]:
    trained = Trained.of(planted_economy(seed), models)
    return {
        "features": planted_features(trained),
        "counterparties": planted_counterparties(trained, seed),
        "reasons": faithfulness(trained),
    }


def on_data(models: Sequence[str], path: Path) -> dict[str, float]:
    return faithfulness(Trained.of(Snapshot.from_tables(read_tables(path).tables), models))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="*", metavar="PATH")
    parser.add_argument("--seed", type=int, default=1, help="of the economy")
    arguments, steps = parser.parse_args(), Steps("explanations")
    for name, models in BLENDS.items():
        steps.run(f"economy {arguments.seed}, {name}", partial(on_economy, models, arguments.seed))
    for path in arguments.paths:
        steps.run(f"{path.name}, gbdt", partial(on_data, ["gbdt"], path))


if __name__ == "__main__":
    main()
