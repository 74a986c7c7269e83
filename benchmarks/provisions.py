"""Provisions against a bare NumPy sum of the same cash flows: `python -m benchmarks.provisions`.

The bare sum is handed clean arrays, with each facility's hazards and stage. Knockon starts from
the facilities and two years of scores, and also fills gaps, finds origination PDs and stages.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Steps, timed
from knockon.modelling.provisions.curves import hazards_of
from knockon.modelling.provisions.policy import Policy
from knockon.modelling.provisions.provide import provide, result_of
from knockon.portfolio.exposure import DEFAULT_LGD
from knockon.portfolio.facilities.book import Facilities
from knockon.portfolio.facilities.words import WAYS
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind

DAY = pd.Timestamp("2024-12-31")
FACILITIES_A_FIRM = 4
POLICY = Policy()


def book(count: int, longest: int) -> tuple[Snapshot, pd.DataFrame, np.ndarray]:
    """With its scores, and each loan's remaining years."""
    rng = np.random.default_rng(0)
    ids = "F" + pd.Series(range(count // FACILITIES_A_FIRM)).astype("str").str.zfill(7)
    months, amount = rng.integers(12, 12 * longest + 1, count), rng.lognormal(4, 1, count)
    ends = pd.date_range(DAY, periods=12 * longest + 1, freq="ME")
    loans = {
        "source": "BANK",
        "target": ids.array.take(rng.integers(0, len(ids), count)),
        "type": "lends_to",
        "key": "L" + pd.Series(range(count)).astype("str"),
        "amount": amount,
        "start": pd.Timestamp("2023-06-30"),
        "maturity": ends[months],
        "rate": rng.uniform(0.01, 0.1, count),
        "undrawn": amount * rng.choice([0, 0.5], count),
        "collateral": amount * rng.choice([0, 0.5, 2], count),
        "days_past_due": rng.choice([0, 45, 120], count, p=[0.94, 0.05, 0.01]),
        "repayment": pd.array(WAYS, dtype="str").take(rng.integers(0, len(WAYS), count)),
    }
    frames = {"entities": pd.DataFrame({"id": ["BANK", *ids]}), "relations": pd.DataFrame(loans)}
    scores = pd.concat(
        pd.DataFrame({"id": ids, "date": day, "as_of": day, "pd": rng.beta(1, 50, len(ids))})
        for day in pd.to_datetime(["2023-03-31", "2024-03-31"])
    )
    scores = scores.assign(pd_2y=scores["pd"] * 2, pd_3y=scores["pd"] * 2.8)
    return Snapshot.of(frames, {"relations": {"maturity": Kind.DATE}}), scores, months / 12


def bare(loans: dict[str, np.ndarray], hazards: np.ndarray) -> float:
    """One matrix of facilities by years for each term of the sum."""
    years, rate, stage = loans["years"], loans["rate"], loans["stage"]
    opens = np.arange(np.ceil(years.max()))
    left, span = np.maximum(years - opens, 0), np.clip(years - opens, 0, 1)
    annuity = (1 - (1 + rate) ** -left) / (1 - (1 + rate) ** -years)
    share = np.where(loans["annuity"], annuity, np.where(loans["linear"], left / years, 1))
    exposure = loans["amount"] * share + POLICY.conversion_factor * loans["undrawn"]
    cover, relief = loans["collateral"] * (1 - POLICY.haircut), DEFAULT_LGD - POLICY.secured_lgd
    loss = DEFAULT_LGD * exposure - relief * np.minimum(exposure, cover)
    surviving = np.cumprod((1 - hazards[:, np.minimum(opens, 2).astype(int)]) ** span, axis=1)
    flows = -np.diff(surviving, prepend=1) * loss * (1 + rate) ** -(opens + span)
    at_once = DEFAULT_LGD * loans["amount"] - relief * np.minimum(loans["amount"], cover)
    by_stage = [flows[:, :1], flows.sum(axis=1, keepdims=True), at_once]
    return float(np.choose(stage - 1, by_stage).sum())


def peak_megabytes(work: Callable[[], Any]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6)


def measure(count: int, longest: int) -> dict[str, Any]:
    snapshot, scores, years = book(count, longest)
    reading, facilities = timed(partial(Facilities.of, snapshot, DAY), time.process_time)
    ours = partial(provide, facilities, scores, POLICY)
    providing, provisions = timed(ours, time.process_time)
    tabling, result = timed(partial(result_of, provisions), time.process_time)

    rows = facilities.rows
    loans = {name: rows[name] for name in ("amount", "rate", "undrawn", "collateral")}
    loans |= {way: rows["repayment"] == way for way in ("linear", "annuity")}
    loans |= {"years": years, "stage": provisions.rows["stage"].astype(int)}
    newest = scores.drop_duplicates("id", keep="last").set_index("id").reindex(rows["debtor"])
    columns = {name: np.asarray(values)[:, None] for name, values in loans.items()}
    theirs = partial(bare, columns, hazards_of(newest))
    summing, total = timed(theirs, time.process_time)
    np.testing.assert_allclose(result.summary["provision"], total, rtol=1e-9)
    return {
        "cpu seconds of the bare sum, of provisions": np.round([summing, providing], 2).tolist(),
        "times the bare sum": round(providing / summing, 2),
        "cpu seconds to read the terms, to make the tables": np.round(
            [reading, tabling], 2
        ).tolist(),
        "MB of arrays at the peak of the bare sum, of provisions": [
            peak_megabytes(work) for work in (theirs, ours)
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facilities", type=int, default=1_000_000)
    parser.add_argument("--years", type=int, nargs="*", default=[5, 10], help="The longest life.")
    arguments, steps = parser.parse_args(), Steps("provisions")
    for years in arguments.years:
        step = f"{arguments.facilities} facilities of up to {years} years"
        steps.run(step, partial(measure, arguments.facilities, years))


if __name__ == "__main__":
    main()
