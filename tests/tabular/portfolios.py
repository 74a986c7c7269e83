"""Small portfolios for the tests of time rules, features and models."""

from io import StringIO

import numpy as np
import pandas as pd

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind, Tables
from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder


def snapshot_of(kinds=None, **tables):
    """Tables are frames or CSV text. Entities default to the ids that the others mention."""
    frames = {
        name: pd.read_csv(StringIO("\n".join(map(str.strip, table.splitlines()))))
        if isinstance(table, str)
        else table
        for name, table in tables.items()
    }
    if "entities" not in frames:
        ids = [f[c] for f in frames.values() for c in ("id", "source", "target") if c in f]
        frames["entities"] = pd.DataFrame({"id": pd.concat(ids).unique()})
    if "type" not in frames["entities"]:
        frames["entities"] = frames["entities"].assign(type="enterprise")
    return Snapshot.from_tables(Tables.of(frames, kinds))


def changed(snapshot, **frames):
    return Snapshot.from_tables(Tables.of({**dict(snapshot.frames()), **frames}, snapshot.kinds))


def reordered(snapshot, seed=0):
    frames = {name: frame.sample(frac=1, random_state=seed) for name, frame in snapshot.frames()}
    return changed(snapshot, **frames)


def planted(firms=240, seed=0, relations=True):
    """Undated firms that fail when `leverage` is high. The last tenth have no relations."""
    random = np.random.default_rng(seed)
    ids = np.array([f"F{seed}-{index:04}" for index in range(firms)])
    leverage = random.normal(size=firms)
    tables = {
        "entities": pd.DataFrame(
            {
                "id": ids,
                "region": random.choice(["north", "south"], firms),
                "leverage": leverage,
                "noise": np.where(random.random(firms) < 0.2, np.nan, random.normal(size=firms)),
            }
        ),
        "labels": pd.DataFrame({"id": ids, "label": leverage + random.normal(0, 0.2, firms) > 0.4}),
    }
    if relations:
        source, target = random.choice(ids[: firms * 9 // 10], (2, firms))
        tables["relations"] = pd.DataFrame(
            {
                "source": source,
                "target": target,
                "type": random.choice(["supplies", "owns"], firms),
                "amount": random.lognormal(size=firms),
            }
        )
    return snapshot_of(**tables)


def history(firms=40, seed=0):
    """Six years of everything dated: late and restated filings, gaps, relations that end."""
    random = np.random.default_rng(seed)
    ids = np.array([f"F{index:03}" for index in range(firms)])

    def after(start, most_days, count):
        return start + pd.to_timedelta(random.integers(1, most_days, count), "D")

    def sometime(count, undated=0.0):
        dates = pd.Series(after(pd.Timestamp("2015-06-01"), 6 * 365, count))
        return dates.where(random.random(count) >= undated)

    filed = pd.DataFrame(
        [(firm, pd.Timestamp(year, 12, 31)) for firm in ids for year in range(2015, 2021)],
        columns=["id", "date"],
    ).sample(frac=0.8, random_state=seed)
    filed["available"] = after(filed["date"], 200, len(filed))
    filed.loc[random.random(len(filed)) < 0.4, "available"] = pd.NaT
    again = filed.sample(frac=0.2, random_state=seed)
    again["available"] = after(again["date"] + pd.Timedelta(days=200), 700, len(again))
    statements = pd.concat([filed.iloc[8:], again], ignore_index=True)
    for item in ("total_assets", "total_liabilities", "ebit"):
        statements[item] = random.lognormal(size=len(statements))
    statements["opinion"] = random.choice(["clean", "qualified"], len(statements))

    count = 3 * firms
    relations = pd.DataFrame(
        {
            "source": random.choice(ids, count),
            "target": random.choice(ids, count),
            "type": random.choice(["supplies", "lends_to"], count),
            "amount": random.lognormal(size=count),
            "start": sometime(count, undated=0.2),
        }
    )
    relations["end"] = after(relations["start"], 1500, count).where(random.random(count) < 0.5)
    events = pd.DataFrame(
        {
            "id": random.choice(ids, count),
            "type": random.choice(["lawsuit", "default", "exit"], count, p=[0.78, 0.2, 0.02]),
            "date": sometime(count),
            "text": random.choice(["unpaid loan", "patent dispute", "借款合同纠纷"], count),
            "court": random.choice(["high", "low"], count),
            "claim": random.lognormal(size=count),
        }
    )
    entities = pd.DataFrame({"id": ids, "founded": after(pd.Timestamp("2000-01-01"), 4000, firms)})
    kinds = {"entities": {"founded": Kind.DATE}}
    return snapshot_of(
        kinds, entities=entities, statements=statements, relations=relations, events=events
    )


def encoded(snapshot, observations):
    """The encoder, the panel, and the training and validation examples of split observations."""
    encoder = Encoder.fit(snapshot, observations[observations["split"] == "train"])
    panel = encoder.transform(snapshot, observations)
    masks = [(observations["split"] == part).to_numpy() for part in ("train", "valid")]
    labels = observations["label"]
    return encoder, panel, *(Examples(panel.rows[m], labels[m].to_numpy(np.int8)) for m in masks)


def assert_same_panel(left, right):
    assert (left.features, left.relations) == (right.features, right.relations)
    for name in ("entity", "entity_type", "moment", "previous", "values", "rows"):
        np.testing.assert_array_equal(getattr(left, name), getattr(right, name), err_msg=name)
    for name, values in vars(left.edges).items():
        np.testing.assert_array_equal(values, getattr(right.edges, name), err_msg=name)
