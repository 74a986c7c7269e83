"""One shock, one rule: who loses what, who fails, when and because of whom, and its playback."""

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Numbers, Positions, strongest, totals
from knockon.contagion.ledger import tie
from knockon.contagion.network import Network
from knockon.contagion.result import LEADERS, Result, records
from knockon.contagion.rules import settings_of
from knockon.contagion.rules.contract import NEVER, Outcome, Rule
from knockon.contagion.shocks import direct_losses

LINK = ["sender", "receiver", "channel"]
SETTLED = 0.999
"""The share of the knock-on loss after which rounds without news are shown as one."""


def stress(network: Network, shock: pd.DataFrame, rule: Rule) -> Result:
    """Gives the tables `entities`, `rounds`, `timeline` and `transfers`.

    `entities` has a row for every entity, and `rounds` one for each round with a failure. For the
    other two, see `contagion.playback`.
    """
    direct, failing, shock_gaps = direct_losses(network, shock, rule)
    outcome = rule.apply(network, direct, failing)
    gaps = [*outcome.gaps, *shock_gaps]
    entities = _entities(network, outcome, direct).assign(note=network.notes(gaps))
    rounds = entities.groupby("round", as_index=False).agg(
        failures=("id", "size"), their_loss=("loss", "sum")
    )
    hardest_hit = entities[outcome.knock_on > 0].nlargest(LEADERS, "knock_on_loss")
    summary = {
        **settings_of(rule),
        "measure": rule.measure,
        **({"output": float(entities["output"].sum())} if "output" in entities else {}),
        "shocked": int(((direct > 0) | failing).sum()),
        "direct_loss": float(direct.sum()),
        "knock_on_loss": float(outcome.knock_on.sum()),
        "lenders_knock_on_loss": float(outcome.knock_on[network.column("lender")].sum()),
        "baseline_loss": float(outcome.baseline.sum()),
        "defaulted_before": int(outcome.failed_before.sum()),
        "direct_failures": int((outcome.failure_round == 0).sum()),
        "knock_on_failures": int((outcome.failure_round > 0).sum()),
        "rounds": records(rounds),
        "hardest_hit": records(
            hardest_hit[["id", "name", "knock_on_loss", "equity", "defaulted", "caused_by"]]
        ),
        **network.summary(gaps),
    }
    tables = {
        "entities": entities,
        "rounds": rounds,
        "timeline": timeline(outcome, direct),
        "transfers": transfers(outcome, network),
    }
    return Result(tables, summary)


def _entities(network: Network, outcome: Outcome, direct: Numbers) -> pd.DataFrame:
    """Without a balance sheet `equity` and `defaulted` are missing, not zero and false.

    The `cause` is the shock where that alone felled the firm, or nobody passed it any more.
    """
    equity = network.column("equity") - outcome.baseline - outcome.equity_loss
    failed = outcome.failed_before | (outcome.failure_round != NEVER)
    felled_by_shock = outcome.failure_round == 0
    caused_by, channel = main_causes(outcome, network.size)
    causes = [
        (network.column("in_default"), "already in default"),
        (outcome.failed_before, "already insolvent"),
        (felled_by_shock | ((caused_by < 0) & (direct > 0)), "shock"),
    ]
    return pd.DataFrame(
        {
            "id": network.ids,
            "equity": np.where(np.abs(equity) <= tie(network), 0, equity),
            "defaulted": pd.arrays.BooleanArray(failed, ~(failed | network.has_sheet)),
            "round": _or_missing(outcome.failure_round),
            "cause": channel.case_when(causes),
            "caused_by": network.ids_at(np.where(felled_by_shock, -1, caused_by)),
            "direct_loss": direct,
            "knock_on_loss": outcome.knock_on,
            "baseline_loss": outcome.baseline,
            "initial_equity": network.column("equity"),
            "defaulted_before": outcome.failed_before,
            **outcome.details,
            "hit_round": _or_missing(outcome.hit_round),
            "loss": direct + outcome.knock_on,
            "lender": network.column("lender"),
            "name": network.entities["name"],
        }
    )


def _or_missing(rounds: Positions) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(rounds, rounds == NEVER)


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
