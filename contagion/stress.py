"""One shock, one rule: who loses what, who fails, when, and because of whom."""

import numpy as np
import pandas as pd

from contagion.gaps import notes
from contagion.ledger import tie
from contagion.network import Network
from contagion.result import LEADERS, Result, records
from contagion.rules import settings_of
from contagion.rules.contract import Outcome, Rule
from contagion.shocks import direct_losses


def stress(network: Network, shock: pd.DataFrame, rule: Rule) -> Result:
    """The table `entities` has a row for every entity, and `rounds` counts failures by round.

    Without a balance sheet `equity` and `defaulted` are missing, not zero and false.
    """
    direct, shock_gaps = direct_losses(network, shock, rule)
    outcome = rule.apply(network, direct)
    gaps = [*outcome.gaps, *shock_gaps]
    equity = network.column("equity") - outcome.baseline - outcome.equity_loss
    failed = outcome.failed_before | (outcome.round >= 0)
    entities = pd.DataFrame(
        {
            "id": network.ids,
            "equity": np.where(np.abs(equity) <= tie(network), 0, equity),
            "defaulted": pd.arrays.BooleanArray(failed, ~(failed | network.has_sheet)),
            "round": pd.arrays.IntegerArray(outcome.round, outcome.round < 0),
            "cause": _cause(network, outcome, direct),
            "caused_by": network.ids_at(np.where(outcome.round == 0, -1, outcome.caused_by)),
            "direct_loss": direct,
            "knock_on_loss": outcome.knock_on,
            "baseline_loss": outcome.baseline,
            "initial_equity": network.column("equity"),
            "defaulted_before": outcome.failed_before,
            **outcome.details,
            "name": network.entities["name"],
            "note": notes(gaps, network.size),
        }
    )
    rounds = (
        entities.assign(loss=direct + outcome.knock_on)
        .groupby("round", as_index=False)
        .agg(failures=("id", "size"), their_loss=("loss", "sum"))
    )
    hardest_hit = entities[outcome.knock_on > 0].nlargest(LEADERS, "knock_on_loss")
    summary = {
        **settings_of(rule),
        "measure": rule.measure,
        "shocked": int((direct > 0).sum()),
        "direct_loss": float(direct.sum()),
        "knock_on_loss": float(outcome.knock_on.sum()),
        "lenders_knock_on_loss": float(outcome.knock_on[network.column("lender")].sum()),
        "baseline_loss": float(outcome.baseline.sum()),
        "defaulted_before": int(outcome.failed_before.sum()),
        "direct_failures": int((outcome.round == 0).sum()),
        "knock_on_failures": int((outcome.round > 0).sum()),
        "rounds": records(rounds),
        "hardest_hit": records(
            hardest_hit[["id", "name", "knock_on_loss", "equity", "defaulted", "caused_by"]]
        ),
        **network.summary(gaps),
    }
    return Result({"entities": entities, "rounds": rounds}, summary)


def _cause(network: Network, outcome: Outcome, direct: np.ndarray) -> pd.Series:
    """Why each firm failed. For a survivor, where its loss mainly came from."""
    causes = {
        "already in default": network.column("in_default"),
        "already insolvent": outcome.failed_before,
        "shock": (outcome.round == 0) | ((outcome.caused_by < 0) & (direct > 0)),
    }
    spread = np.where(outcome.caused_by >= 0, outcome.channel, np.array(None))
    return pd.Series(np.select(list(causes.values()), list(causes), spread), dtype="str")
