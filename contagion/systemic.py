"""What each firm's lone failure would cost the others, and what theirs would cost it."""

import numpy as np
import pandas as pd

from knockon.contagion import kernel
from knockon.contagion.arrays import Mask, Positions, Records
from knockon.contagion.cascade import Cascade
from knockon.contagion.kernel import State
from knockon.contagion.ledger import Ledger, require_debts
from knockon.contagion.network import Network
from knockon.contagion.result import LEADERS, Progress, Result, records, unwatched
from knockon.contagion.rules import CreditRule, settings_of
from knockon.contagion.valuation import Valuation

TALLY = np.dtype(
    [
        (name, "f8")
        for name in ("loss", "direct_loss", "lenders_loss", "equity_shares", "worst_loss")
    ]
    + [(name, "i8") for name in ("failures", "worst_source", "felled_by")]
)
FIRMS_PER_STEP = 1000


def systemic(
    network: Network,
    rule: CreditRule,
    pds: pd.Series | None = None,
    progress: Progress = unwatched,
) -> Result:
    """Force each firm's default in turn. The table `entities` is sorted by `loss`, largest first.

    `loss` falls on the other entities, on top of the baseline. `vulnerability` is the share of its
    own equity that a firm loses, at most all of it, on average over the others' lone failures.
    """
    can_fail = network.can_default
    probability = np.nan if pds is None else network.aligned(pds)
    remedy = "Choose another --rule, or shock the firms that matter with `knockon stress`."
    rule.require_affordable(network, int(can_fail.sum()), remedy)
    require_debts(network)
    cascade = rule.cascade(network)
    tally = _lone_failures(cascade, np.flatnonzero(can_fail), network.column("lender"), progress)
    gaps = cascade.gaps(network)
    standing = ~cascade.failed_before & network.has_sheet
    loss = np.where(can_fail, tally["loss"], np.nan)
    others = np.maximum(can_fail.sum() - can_fail, 1)
    entities = pd.DataFrame(
        {
            "id": network.ids,
            "loss": loss,
            "direct_loss": np.where(can_fail, tally["direct_loss"], np.nan),
            "knock_on_loss": np.maximum(loss - tally["direct_loss"], 0),
            "lenders_loss": np.where(can_fail, tally["lenders_loss"], np.nan),
            "failures": pd.arrays.IntegerArray(tally["failures"].copy(), ~can_fail),
            "pd": probability,
            "expected_loss": probability * loss,
            "vulnerability": np.where(standing, tally["equity_shares"] / others, np.nan),
            "worst_loss": tally["worst_loss"],
            "worst_source": network.ids_at(tally["worst_source"]),
            "felled_by": pd.arrays.IntegerArray(tally["felled_by"].copy(), ~standing),
            "initial_equity": network.column("equity"),
            "status": network.status(cascade.failed_before),
            "name": network.entities["name"],
            "note": network.notes(gaps),
        }
    ).sort_values("loss", ascending=False, kind="stable", ignore_index=True)
    exposed = entities[entities["vulnerability"] > 0].nlargest(LEADERS, "vulnerability")
    summary = {
        **settings_of(rule),
        "lone_failures": int(can_fail.sum()),
        "bring_down_others": int((tally["failures"] > 0).sum()),
        "most_systemic": records(
            entities[["id", "name", "loss", "knock_on_loss", "failures"]].head(LEADERS)
        ),
        "most_vulnerable": records(
            exposed[["id", "name", "vulnerability", "worst_loss", "worst_source", "felled_by"]]
        ),
        **network.summary(gaps),
    }
    return Result({"entities": entities}, summary)


def _lone_failures(
    cascade: Cascade, firms: Positions, lenders: Mask, progress: Progress
) -> Records:
    """A `TALLY` for every entity, over the lone failures of `firms`."""
    tally = np.zeros(len(lenders), TALLY)
    tally["worst_source"] = -1
    arguments = (cascade.ledger, cascade.valuation, cascade.state, cascade.baseline)
    done = 0
    while done < len(firms):
        step = firms[done : done + FIRMS_PER_STEP]
        settled = _sweep(*arguments, step, lenders, tally)
        if settled < len(step):
            cascade.finish()
        done += settled
        progress(done, len(firms))
    return tally


@kernel.compiled
def _sweep(
    ledger: Ledger,
    valuation: Valuation,
    state: State,
    baseline: State,
    firms: Positions,
    lenders: Mask,
    tally: Records,
) -> int:
    """Tally failures until one is slow to settle, and say how many that were.

    The slow one is left in `state`, for the caller to finish and to hand back as the first.
    """
    for index, source in enumerate(firms):
        if state.counts[kernel.REACHED] == 0:
            kernel.force(ledger, state, source)
            kernel.pass_on(ledger, state)
            for row in state.reached[: state.counts[kernel.REACHED]]:
                if row != source and row < len(tally):
                    tally[source].direct_loss += kernel.added_loss(state, baseline, row)
            if not kernel.settle(ledger, valuation, state, kernel.PATIENCE):
                return index
        _record(ledger, state, baseline, source, lenders, tally)
        kernel.undo(ledger, state, baseline)
    return len(firms)


@kernel.compiled
def _record(
    ledger: Ledger, state: State, baseline: State, source: int, lenders: Mask, tally: Records
) -> None:
    impact = tally[source]
    for row in state.reached[: state.counts[kernel.REACHED]]:
        if row == source or row == len(tally):
            continue
        victim, loss = tally[row], kernel.added_loss(state, baseline, row)
        impact.loss += loss
        if lenders[row]:
            impact.lenders_loss += loss
        if loss > victim.worst_loss:
            victim.worst_loss, victim.worst_source = loss, source
        equity = ledger.firms[row].equity - kernel.loss_of(baseline.accounts[row])
        if state.accounts[row].failed_in != baseline.accounts[row].failed_in:
            impact.failures += 1
            victim.felled_by += 1
            victim.equity_shares += 1
        elif equity > 0:
            victim.equity_shares += min(loss / equity, 1.0)
