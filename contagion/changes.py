"""A network as it would be after a change. Its snapshot, and so every stored fact, is untouched."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from knockon.contagion.arrays import Numbers
from knockon.contagion.network import EVERYBODY, Network


def with_capital(network: Network, capital: Numbers) -> Network:
    """Each firm has so much more cash, and owes nothing for it."""
    sheets = network.entities[["assets", "equity"]].add(capital, axis="index")
    return replace(network, entities=network.entities.assign(**sheets), original=network)


def with_debts_scaled(network: Network, debts: pd.Index, factor: float) -> Network:
    """Balance sheets stay as they are, so what is taken off is now owed outside the network."""
    amounts = network.relations["debt"]
    scaled = amounts.mask(amounts.index.isin(debts), amounts * factor)
    return replace(network, relations=network.relations.assign(debt=scaled), original=network)


def with_relations(network: Network, added: pd.DataFrame, without: ArrayLike = ()) -> Network:
    """`added` has `type`, `source`, `target` and any other columns of `network.relations`."""
    blank = {"is_debt": False, "consolidates": False, "beneficiary": EVERYBODY}
    added = added.assign(**{name: value for name, value in blank.items() if name not in added})
    kept = network.relations.drop(np.asarray(without, np.int64))
    relations = pd.concat([kept, added], ignore_index=True)
    return replace(network, relations=relations.astype({"type": "category"}))
