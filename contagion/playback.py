"""The tables from which a stress test can be played back: who hit whom, and in which round."""

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Numbers, Positions, strongest, totals
from knockon.contagion.network import Network
from knockon.contagion.rules.contract import NEVER, Outcome

LINK = ["sender", "receiver", "channel"]
SETTLED = 0.999
"""The share of the knock-on loss after which rounds without news are shown as one."""


def timeline(outcome: Outcome, direct: Numbers) -> pd.DataFrame:
    """For each round from 0: the entities first `hit`, the `failures`, the `loss`, and totals.

    In a circle, losses trickle on long after anything else happens. The last row includes those.
    """
    by_round = outcome.knock_on_by_round
    last = max(
        np.argmax(by_round.cumsum() >= SETTLED * by_round.sum()),
        outcome.hit_round.max(),
        outcome.failure_round.max(),
        outcome.transfers["round"].to_numpy().max(initial=0),
    )
    loss = totals(np.arange(len(by_round)).clip(max=last), by_round, int(last) + 1)
    loss[0] += direct.sum()
    hit, failures = (
        np.bincount(rounds[rounds != NEVER], minlength=last + 1)
        for rounds in (outcome.hit_round, outcome.failure_round)
    )
    table = pd.DataFrame({"hit": hit, "failures": failures, "loss": loss})
    return table.join(table.cumsum().add_prefix("total_")).reset_index(names="round")


def transfers(outcome: Outcome, network: Network) -> pd.DataFrame:
    """A row for each sender, receiver and channel, by `round` and then largest `loss` first."""
    links = (
        outcome.transfers.groupby(LINK, as_index=False)
        .agg(round=("round", "min"), loss=("loss", "sum"))
        .sort_values(["round", "loss"], ascending=[True, False], ignore_index=True)
    )
    return links.assign(
        sender=network.ids_at(links["sender"]),
        receiver=network.ids_at(links["receiver"]),
        channel=links["channel"].astype("str"),
    )


def main_causes(outcome: Outcome, size: int) -> tuple[Positions, pd.Series]:
    """The sender most to blame for each entity's loss, or -1, and its main channel."""
    blame = outcome.blame
    receiver, loss, sender = (blame[name].to_numpy() for name in ("receiver", "loss", "sender"))
    caused_by = strongest(receiver, loss, sender, size)
    channels = (
        blame[sender == caused_by[receiver]]
        .groupby(LINK, as_index=False)["loss"]
        .sum()
        .sort_values("loss", ascending=False, kind="stable")
        .drop_duplicates("receiver")
    )
    return caused_by, channels.set_index("receiver")["channel"].astype("str").reindex(range(size))
