"""The stress test before and after a change to the network, with the same shock in money."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knockon.contagion.gaps import NAMED_IN_MESSAGES
from knockon.contagion.network import Network
from knockon.contagion.rules import CreditRule
from knockon.contagion.shocks import direct_losses
from knockon.contagion.stress import stress
from knockon.portfolio.errors import InputError

OF_ONE_TEST = {"rounds", "hardest_hit", "direct_failures", "knock_on_failures"}
OF_ONE_TEST |= {"knock_on_loss", "lenders_knock_on_loss"}
"""The keys of a stress test's summary that differ before and after."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """`entities` has a row for every entity, and `summary` is that of the test before."""

    entities: pd.DataFrame
    summary: dict[str, Any]

    def totals(self) -> list[dict[str, Any]]:
        entities = self.entities
        losses, failures = (
            entities[[f"{name}_before", f"{name}_after"]] for name in ("knock_on", "fails")
        )
        return [
            change("knock_on_loss", *losses.sum()),
            change("lenders_knock_on_loss", *losses[entities["lender"]].sum()),
            change("failures", *map(int, failures.sum())),
        ]

    def touched(self, *rows: int) -> pd.DataFrame:
        """These entities, and those that lose anything or fail, by what they are spared."""
        entities = self.entities
        losses = entities[["direct_loss", "knock_on_before", "knock_on_after"]].any(axis="columns")
        shown = losses | entities["fails_before"].fillna(False) | entities.index.isin(rows)
        return entities[shown].sort_values(
            "saved", ascending=False, kind="stable", ignore_index=True
        )


def change(measure: str, before: float, after: float) -> dict[str, Any]:
    return {"measure": measure, "before": before, "after": after, "saved": before - after}


class Rerun:
    """A shock's shares are turned into money first, so that new cash does not enlarge them."""

    def __init__(self, network: Network, shock: pd.DataFrame, rule: CreditRule) -> None:
        self.rule, self.before = rule, stress(network, shock, rule)
        self.direct, self.failing, _ = direct_losses(network, shock, rule)
        in_money = {"loss": self.direct, "fails": np.where(self.failing, "yes", "no")}
        self.shock = pd.DataFrame({"id": network.ids, **in_money})[(self.direct > 0) | self.failing]
        if self.shock.empty:
            raise InputError(
                "The shock takes nothing from anybody, and fells nobody who is not in default"
                " already. Give it a `loss` or a `share` above zero."
            )

    def on(self, changed: Network) -> Comparison:
        """If the change alters what earlier failures cost, the difference counts on its side."""
        before, test = self.before.main, stress(changed, self.shock, self.rule)
        after = test.main
        spared = before["baseline_loss"] - after["baseline_loss"]
        was = before["knock_on_loss"] + spared.clip(lower=0)
        now = after["knock_on_loss"] - spared.clip(upper=0)
        entities = before[["id", "name", "lender", "direct_loss"]].assign(
            knock_on_before=was,
            knock_on_after=now,
            saved=was - now,
            equity_before=before["equity"],
            equity_after=after["equity"],
            fails_before=before["defaulted"] & ~before["defaulted_before"],
            fails_after=after["defaulted"] & ~before["defaulted_before"],
            defaulted_before=before["defaulted_before"],
            note=after["note"],
        )
        said = {key: value for key, value in self.before.summary.items() if key not in OF_ONE_TEST}
        gaps = {gap["gap"]: gap for summary in (test.summary, said) for gap in summary["gaps"]}
        fails, failed = (entities[f"fails_{when}"].fillna(False) for when in ("after", "before"))
        changes = {
            "earlier_loss_spared": float(spared.clip(lower=0).sum()),
            "rescued": _named(entities["id"][failed & ~fails]),
            "brought_down": _named(entities["id"][fails & ~failed]),
        }
        return Comparison(entities, said | changes | {"gaps": list(gaps.values())})


def _named(ids: pd.Series) -> dict[str, Any]:
    return {"entities": len(ids), "examples": ids[:NAMED_IN_MESSAGES].tolist()}
