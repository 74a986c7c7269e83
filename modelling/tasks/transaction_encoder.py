"""From transactions to the panel that every model reads: one state for each, and no edges."""

from contextlib import suppress
from typing import Self

import numpy as np
import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind
from knockon.tabular.features import Encoder
from knockon.tabular.features.index import FactIndex
from knockon.tabular.features.states import Columns
from knockon.tabular.panel import OWN_STATE, Edges, Feature, Panel, Reach

LATEST_SECONDS = 10**10
"""As Unix time, this is in the year 2286. A larger number counts something else."""
WINDOWS = {"hour": 3_600, "day": 86_400, "30_days": 30 * 86_400}
_OWN = "transactions."
_DAY = pd.Timedelta(days=1)


class TransactionEncoder(Encoder):
    """Reads a transaction's columns as the encoder of firms reads an entity's.

    `firm` adds the features of the linked firm as it was known the day before.
    """

    firm: Encoder | None = None
    exclude: tuple[str, ...] = ()

    @classmethod
    def fit(
        cls, snapshot: Snapshot, train_observations: pd.DataFrame, exclude: tuple[str, ...] = ()
    ) -> Self:
        try:
            own = Encoder.fit(_as_entities(snapshot, exclude), _undated(train_observations))
        except InputError:
            raise InputError(
                "There is nothing to learn from: no column differs between the training "
                "transactions. Add an amount, or other columns."
            ) from None
        own.features = tuple(f for f in own.features if f.name.startswith(f"entities.{_OWN}"))
        firm, linked = None, _firms(train_observations)
        if len(linked) and "entity" not in exclude:
            with suppress(InputError):  # the firms may be nothing but ids
                firm = Encoder.fit(snapshot, linked)
        return cls(**dict(own), firm=firm, exclude=exclude)

    def taken_literally(self) -> Self:
        firm = self.firm and self.firm.taken_literally()
        return super().taken_literally().model_copy(update={"firm": firm})

    def as_entities(self, snapshot: Snapshot) -> Snapshot:
        return _as_entities(snapshot, self.exclude)

    def transform(
        self,
        snapshot: Snapshot,
        observations: pd.DataFrame,
        reach: Reach = OWN_STATE,
        index: FactIndex | None = None,
    ) -> Panel:
        """Given the `index` of the firms, the snapshot need hold only those that are linked."""
        rows = observations.reset_index(drop=True)
        own = super().transform(self.as_entities(snapshot), _undated(rows), OWN_STATE)
        features = [Feature(f.name.removeprefix("entities."), f.group) for f in own.features]
        features += self.firm.features if self.firm else ()
        values = np.full((len(rows), len(features)), np.nan, np.float32)
        values[:, : len(own.features)] = own.values[own.rows]
        if self.firm and len(linked := _firms(rows)):
            firms = self.firm.transform(
                index.snapshot if index else snapshot, linked, OWN_STATE, index
            )
            values[linked.index, len(own.features) :] = firms.values[firms.rows]
        states, entity = np.arange(len(rows)), snapshot.positions(rows["entity"])
        return Panel(
            # A transaction without a firm counts as a firm of its own.
            entity=np.where(entity >= 0, entity, len(snapshot.entities) + states).astype(np.int32),
            entity_type=np.zeros(len(rows), np.int8),
            moment=rows["moment"].to_numpy(),
            previous=np.full(len(rows), -1, np.int32),
            values=values,
            features=tuple(features),
            edges=Edges(**{name: column[:0] for name, column in vars(own.edges).items()}),
            relations=(),
            rows=states,
        )


def _as_entities(snapshot: Snapshot, exclude: tuple[str, ...]) -> Snapshot:
    """A snapshot whose entities are the transactions, with all that is known of each."""
    rows = snapshot.transactions.sort_values("id", ignore_index=True)
    hidden = rows.columns.intersection([name for name in exclude if name != "time"])
    rows = rows.assign(**{name: rows[name].iloc[:0] for name in hidden})
    moment, kinds = moments(rows["time"]), snapshot.features("transactions")
    columns = {name: rows[name] for name in ("amount", *kinds)}
    for name, kind in kinds.items():
        if kind in (Kind.DATE, Kind.TIMESTAMP):
            # A date that lies ahead, such as that of a chargeback, was not known yet.
            age = (moment - columns.pop(name)) / _DAY
            columns[f"{name}.days_ago"] = age.where(age >= 0)
    if "time" not in exclude:
        columns["time.hour"] = moment.dt.hour
        if rows["time"].dtype.kind == "M":
            columns["time.weekday"] = moment.dt.day_of_week
    if rows["entity"].notna().any():
        columns |= history_columns(rows["entity"], moment, rows["amount"])
    if "amount" in exclude:
        columns = {n: c for n, c in columns.items() if not n.startswith("earlier.amount_")}
    entities = pd.DataFrame({_OWN + name: column for name, column in columns.items()})
    return Snapshot.of(
        {"entities": entities.assign(id=rows["id"], type="enterprise")},
        {"entities": {_OWN + name: kinds[name] for name in columns if name in kinds}},
    )


def _undated(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[["id", "label"]].assign(moment=pd.NaT)


def _firms(rows: pd.DataFrame) -> pd.DataFrame:
    """Each linked row's firm on the day before, since a fact of the same day may come later."""
    linked = rows[rows["entity"].notna()]
    eve = (linked["moment"].dt.normalize() - _DAY).astype(Kind.DATE.dtype)
    return pd.DataFrame({"id": linked["entity"], "moment": eve, "label": linked["label"]})


def moments(time: pd.Series) -> pd.Series:
    if time.dtype.kind == "M":
        return time
    if (largest := time.abs().max()) > LATEST_SECONDS:
        raise InputError(
            f"transactions.time reaches {largest:,.0f}, which is too large to be seconds. "
            "Give it in seconds, or as dates and times."
        )
    return (time * 1e6).round().astype("int64").astype("datetime64[us]")


def history_columns(entity: pd.Series, moment: pd.Series, amount: pd.Series) -> Columns:
    """What its firm's earlier transactions say of each, in the order given. NaN without a firm.

    Only strictly earlier ones count, and never their labels: nobody records when a fraud was
    confirmed.
    """
    firm = pd.factorize(entity)[0]
    times, rank = np.unique(moment.to_numpy("datetime64[us]").astype(np.int64), return_inverse=True)
    order = np.lexsort((amount.to_numpy(), rank, firm))
    firm, rank, place = firm[order], rank[order], np.argsort(order)
    sizes = amount.abs().iloc[order].reset_index(drop=True)
    line = firm * len(times) + rank
    first, now = np.searchsorted(line, line - rank), np.searchsorted(line, line)

    def in_order(values: np.ndarray) -> np.ndarray:
        return np.where(firm >= 0, values, np.nan)[place]

    def before(running: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """A running figure of the firm's transactions, just before the position `stop`."""
        return np.where(stop > first, running[stop - 1], 0)

    total = sizes.fillna(0).groupby(firm).cumsum().to_numpy()
    for name, seconds in WINDOWS.items():
        opens = np.searchsorted(times, times - seconds * 10**6)[rank]
        start = np.searchsorted(line, line - rank + opens)
        yield f"earlier.count_{name}", in_order(now - start)
        yield f"earlier.amount_{name}", in_order(before(total, now) - before(total, start))
    pause = (times[rank] - times[rank[now - 1]]) / 1e6
    yield "earlier.seconds_ago", in_order(np.where(now > first, pause, np.nan))
    counted = before(sizes.notna().groupby(firm).cumsum().to_numpy(), now)
    spent = pd.Series(before(total, now))
    yield "amount.over_usual", in_order((sizes * counted / spent.where(spent > 0)).to_numpy())
