"""A cascade watched round by round: what each debt and guarantee cost its holder, and when."""

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Numbers
from knockon.contagion.cascade import Cascade


def traced_charges(cascade: Cascade) -> tuple[pd.DataFrame, Numbers]:
    """Finish a cascade that has just taken a shock. Gives its charges, and their sum by round.

    A charge is the `loss` since the baseline on one debt or guarantee (its `channel`), from the
    debtor (`sender`) to the creditor or guarantor (`receiver`). `round` is when it began, and
    `blame` how large it had grown when the receiver failed. The outside world's are left out.
    """
    debts, guarantees, state = cascade.ledger.debts, cascade.ledger.guarantees, cascade.state
    sender = np.concatenate([debts["debtor"], guarantees["debtor"]], dtype=np.int64)
    receiver = np.concatenate([debts["creditor"], guarantees["guarantor"]], dtype=np.int64)
    inside = receiver < len(state.accounts) - 1
    before = np.concatenate([state.debt_losses, state.calls])
    loss, blame = np.zeros(len(before)), np.zeros(len(before))
    began, waiting = np.zeros(len(before), np.int64), inside.copy()
    failed, running_total = np.zeros(len(state.accounts), bool), {0: 0.0}
    for this_round in cascade.play(stride=1):
        felled = (state.accounts["failed_in"] >= cascade.first_round) & ~failed
        if felled.any():
            np.copyto(blame, loss, where=felled[receiver])
            failed |= felled
        np.concatenate([state.debt_losses, state.calls], out=loss)
        loss -= before
        begun = np.flatnonzero(waiting & (loss > 0))
        began[begun], waiting[begun] = this_round, False
        running_total[this_round] = loss.sum(where=inside)
    is_call = np.arange(len(loss)) >= len(debts)
    charges = pd.DataFrame(
        {
            "sender": sender,
            "receiver": receiver,
            "channel": pd.Categorical.from_codes(is_call.astype(int), ["debt", "guarantee"]),
            "round": began,
            "loss": loss,
            "blame": np.where(failed[receiver], blame, loss),
        }
    )
    return charges[inside & (loss > 0)], np.diff(list(running_total.values()), prepend=0)
