"""Small networks for the tests: written out, drawn at random, or from the NEVA cases."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from knockon.contagion.network import Network
from knockon.contagion.rules import DebtRank, EisenbergNoe, Furfine, RogersVeraart
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables

NEVA_CASES = json.loads((Path(__file__).parent / "neva.json").read_text())["cases"]
MONEY = [
    "total_assets",
    "total_liabilities",
    "revenue",
    "cost_of_goods_sold",
    "amount",
    "receivable",
]


def firm(id, assets=None, liabilities=None, **more):
    sheet = {"total_assets": assets, "total_liabilities": liabilities}
    return {
        "id": id,
        "type": "enterprise",
        **{k: v for k, v in sheet.items() if v is not None},
        **more,
    }


def link(source, type, target, amount=None, **more):
    return {"source": source, "type": type, "target": target, "amount": amount, **more}


def network_of(entities, relations, moment=None, *, textbook=False, **others):
    frames = {"entities": entities, "relations": relations, **others}
    tables = Tables.of({name: pd.DataFrame(rows) for name, rows in frames.items()})
    return Network.of(
        Snapshot.from_tables(tables), moment and pd.Timestamp(moment), textbook=textbook
    )


def shock(**losses):
    return pd.DataFrame({"id": list(losses), "loss": list(losses.values())})


def by_id(result, table=None):
    return (result.tables[table] if table else result.main).set_index("id")


def random_frames(seed, size=14):
    """Every kind of relation and gap: parallel loans, circles of guarantees, a missing sheet."""
    rng = np.random.default_rng(seed)
    ids = np.array([f"F{index:02}" for index in range(size)])

    def pairs(type, count):
        source = rng.integers(0, size, count)
        target = (source + rng.integers(1, size, count)) % size
        amount = rng.uniform(2, 30, count)
        return pd.DataFrame(
            {"source": ids[source], "type": type, "target": ids[target], "amount": amount}
        )

    loans = pairs("lends_to", 2 * size).assign(lgd=rng.uniform(0.1, 0.9, 2 * size))
    loans.loc[::2, "lgd"] = np.nan
    supplies = pairs("supplies", 2 * size).assign(receivable=lambda frame: frame["amount"] / 4)
    guarantees = pairs("guarantees", size).assign(
        target=loans["target"][:size],
        beneficiary=loans["source"][:size].where(rng.random(size) < 0.6),
        amount=lambda frame: frame["amount"].where(rng.random(size) < 0.8),
    )
    assets = rng.uniform(80, 200, size)
    entities = pd.DataFrame(
        {
            "id": ids,
            "type": "enterprise",
            "industry": rng.choice(["steel", "food", "retail"], size),
            "region": rng.choice(["north", "south"], size),
            "total_assets": assets,
            "total_liabilities": np.append(assets[:-1] * rng.uniform(0.8, 1.02, size - 1), np.nan),
            "revenue": rng.uniform(60, 160, size),
        }
    )
    return entities, pd.concat([loans, supplies, guarantees, pairs("owns", 4)], ignore_index=True)


def random_shock(seed, entities):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"id": entities["id"][:4], "share": rng.uniform(0, 0.6, 4)})


def rescaled(frame, factor):
    return frame.assign(**{name: frame[name] * factor for name in MONEY if name in frame})


def relabelled(frame):
    """Ids that sort the other way round, and the rows reversed."""
    columns = frame.columns.intersection(["id", "source", "target", "beneficiary"])
    return frame.assign(**{name: frame[name].map(new_id, "ignore") for name in columns})[::-1]


def new_id(id):
    return f"G{99 - int(id[1:])}"


def neva_frames(case, prefix=""):
    """The case's entities, relations and shock. Its balance sheets leave out the network."""
    ids = np.array([f"{prefix}{index:03}" for index in range(len(case["shock"]))])
    debtor, creditor, amount = map(np.array, zip(*case["edges"], strict=True))
    entities = {
        "id": ids,
        "type": "lender",
        "total_assets": case["external_assets"] + np.bincount(creditor, amount, len(ids)),
        "total_liabilities": case["external_liabilities"] + np.bincount(debtor, amount, len(ids)),
    }
    loans = {"source": ids[creditor], "type": "lends_to", "target": ids[debtor], "amount": amount}
    return tuple(map(pd.DataFrame, (entities, loans, {"id": ids, "loss": case["shock"]})))


def neva_rules(case):
    params = case["params"]
    return {
        "eisenberg_noe": EisenbergNoe(),
        "furfine": Furfine(params["furfine_recovery"]),
        "rogers_veraart": RogersVeraart(params["alpha"], params["beta"]),
        "linear_debtrank": DebtRank(),
    }
