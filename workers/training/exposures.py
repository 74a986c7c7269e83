"""What is at stake with each firm today."""

import pandas as pd

from contagion.network import DEFAULT_LGD
from portfolio.snapshot import Snapshot
from portfolio.tables import Kind
from portfolio.timeline.asof import in_force, latest_date, latest_statements


def exposures(snapshot: Snapshot, rows: pd.DataFrame) -> pd.DataFrame:
    """For each row's firm: `exposure`, and `loss_if_default`, which is that times the LGD.

    A firm's own `exposure` column, with its `lgd`, is the user's book. Without one, the exposure
    is all that the firm owes within the network: loans to it, and its suppliers' receivables.
    """
    debts = _booked(snapshot)
    if debts is None:
        held = in_force(snapshot.relations, latest_date(snapshot))
        owed = held["amount"].where(held["type"] == "lends_to", held["receivable"])
        debts = pd.DataFrame({"id": held["target"], "exposure": owed, "lgd": held["lgd"]})
    debts["loss_if_default"] = debts["exposure"] * debts["lgd"].fillna(DEFAULT_LGD)
    totals = debts.groupby("id")[["exposure", "loss_if_default"]].sum(min_count=1)
    return totals.reindex(rows["id"]).set_axis(rows.index)


def _booked(snapshot: Snapshot) -> pd.DataFrame | None:
    def column(name: str) -> pd.Series | None:
        if snapshot.features("statements").get(name) is Kind.NUMBER:
            return latest_statements(snapshot)[name]
        if snapshot.features("entities").get(name) is Kind.NUMBER:
            return snapshot.entities.set_index("id")[name]
        return None

    exposure, lgd = column("exposure"), column("lgd")
    if exposure is None:
        return None
    return exposure.reset_index().assign(
        lgd=DEFAULT_LGD if lgd is None else _as_fractions(lgd).reindex(exposure.index).to_numpy()
    )


def _as_fractions(lgd: pd.Series) -> pd.Series:
    """No LGD is several times the exposure, so a column that reaches 2 is in per cent."""
    return lgd / 100 if lgd.max() >= 2 else lgd
