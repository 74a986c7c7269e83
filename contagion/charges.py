"""A cascade watched round by round: what each debt and guarantee cost its holder, and when."""

import numpy as np
import pandas as pd

from contagion import kernel
from contagion.arrays import Numbers, Records, totals
from contagion.cascade import Cascade

CHARGE = np.dtype(
    [(name, "f8") for name in ("before", "loss", "blame")]
    + [(name, "i8") for name in ("sender", "receiver", "round")]
)


def traced_charges(cascade: Cascade) -> tuple[pd.DataFrame, Numbers]:
    """Finish a cascade that has just taken a shock. Gives its charges, and their sum by round.

    A charge is the `loss` since the baseline on one debt or guarantee (its `channel`), from the
    debtor (`sender`) to the creditor or guarantor (`receiver`). `round` is when it began, and
    `blame` how large it had grown when the receiver failed. The outside world's are left out.
    """
    ledger, state = cascade.ledger, cascade.state
    debts, guarantees = ledger.debts, ledger.guarantees
    charges = np.zeros(len(debts) + len(guarantees), CHARGE)
    charges["before"] = seen = np.concatenate([state.debt_losses, state.calls])
    charges["sender"] = np.concatenate([debts["debtor"], guarantees["debtor"]])
    charges["receiver"] = np.concatenate([debts["creditor"], guarantees["guarantor"]])
    on_debts, on_calls = slice(len(debts)), slice(len(debts), None)
    rounds, added = [0], [0.0]
    for this_round in cascade.play(stride=1):
        moment = (state.accounts, cascade.first_round, this_round)
        rounds.append(this_round)
        added.append(
            _note(state.debt_losses, seen[on_debts], charges[on_debts], *moment)
            + _note(state.calls, seen[on_calls], charges[on_calls], *moment)
        )
    kept = np.flatnonzero(charges["loss"] > 0)
    channel = pd.Categorical.from_codes((kept >= len(debts)).astype(int), ["debt", "guarantee"])
    table = pd.DataFrame(charges[kept]).drop(columns="before").assign(channel=channel)
    return table, totals(rounds, added, rounds[-1] + 1)


@kernel.compiled
def _note(
    now: Numbers,
    seen: Numbers,
    charges: Records,
    accounts: Records,
    first_round: int,
    this_round: int,
) -> float:
    """Bring the charges up to date, and give the sum of what they have grown by."""
    added, outside = 0.0, len(accounts) - 1
    for index in range(len(now)):
        if now[index] == seen[index] or charges[index].receiver == outside:
            continue
        charge = charges[index]
        added += now[index] - seen[index]
        seen[index] = now[index]
        charge.loss = now[index] - charge.before
        charge.round = charge.round or this_round
        if accounts[charge.receiver].failed_in < first_round:
            charge.blame = charge.loss
    return added
