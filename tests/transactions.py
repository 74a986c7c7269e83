"""Synthetic payments, for the tests and the scale benchmark of fraud models."""

import numpy as np
import pandas as pd

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind, Tables


def payments(count=1500, days=10, firms=30, signals=4, fraud_rate=0.06, seed=0):
    """Frauds have a high `v0`. In the last fifth, a new kind has a low `v1`, and no label yet.

    Returns the frames by table, and the ids of the new kind.
    """
    random = np.random.default_rng(seed)
    values = random.normal(size=(count, signals))
    fraud = random.random(count) < fraud_rate
    new = ~fraud & (np.arange(count) > 0.8 * count) & (random.random(count) < fraud_rate)
    values[fraud, 0] += 2.3
    values[new, 1] -= 3
    seconds = np.sort(random.integers(days * 86_400, size=count))
    ids = np.array([f"F{index:05}" for index in range(firms)])
    rows = pd.DataFrame(values.round(5), columns=[f"v{index}" for index in range(signals)]).assign(
        id=[f"T{index:06}" for index in random.permutation(count)],
        time=pd.Timestamp("2024-03-01") + pd.to_timedelta(seconds, "s"),
        entity=pd.Series(random.choice(ids, count)).where(random.random(count) < 0.9),
        amount=random.lognormal(4, size=count).round(2),
        channel=random.choice(["web", "shop"], count),
        label=np.where(new, np.nan, fraud),
    )
    entities = pd.DataFrame({"id": ids, "type": "enterprise", "staff": random.poisson(20, firms)})
    return {"entities": entities, "transactions": rows}, rows.loc[new, "id"].tolist()


def snapshot_of(frames, **kinds):
    seconds = pd.api.types.is_numeric_dtype(frames["transactions"]["time"])
    kinds |= {"time": Kind.NUMBER} if seconds else {}
    return Snapshot.from_tables(Tables.of(frames, {"transactions": kinds}))
