"""A state's place in the network: degrees, amounts, QIR, TIR and its circle of counterparties."""

from collections.abc import Sequence

import numpy as np

from knockon.portfolio.tables import has_type
from knockon.tabular.features import keys
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.links import Channel, RelationTypes
from knockon.tabular.features.states import Columns, StateRows

BATCH_STATES = 100_000


def network_columns(
    states: StateRows, known: RelationTypes, channels: Sequence[Channel]
) -> Columns:
    """Counterparties and amounts for each relation type and direction, and over all of them.

    QIR(v) = sum over types r of degree_r(v) / |R|. TIR(v) = sum of v's weights / typical weight,
    where each type has its own typical weight and a relation without one counts as typical.
    """
    degrees, weights = np.zeros(len(states)), np.zeros(len(states))
    for index, (name, channel) in enumerate(zip(known.channels, channels, strict=True)):
        degree, amount, unmeasured = np.zeros((3, len(states)))
        for links in channel.around(states.keys):
            low, high = links.state[0], links.state[-1] + 1
            degree[low:high] = np.bincount(links.state - low)
            amount[low:high] = np.bincount(links.state - low, np.nan_to_num(links.amount))
            unmeasured[low:high] = np.bincount(links.state - low, np.isnan(links.amount))
        yield f"degree.{name}", degree
        if typical := known.types[index // 2].typical:
            yield f"amount.{name}", amount * typical
        degrees += degree
        weights += amount + unmeasured
    yield "network.qir", degrees / (len(known.types) - 1)
    yield "network.tir", weights
    counterparties, persons, beyond = _circles(states, channels)
    yield "network.counterparties", counterparties
    yield "network.persons", persons
    yield "network.firms", counterparties - persons
    yield "network.roles", degrees / counterparties.clip(1)
    yield "network.second_degree", beyond


def _circles(states: StateRows, channels: Sequence[Channel]) -> np.ndarray:
    """Each state's distinct counterparties, the persons among them, and their other relations.

    These are counts, which the means that models take over neighbours cannot recover.
    """
    entities = states.snapshot.entities
    is_person = has_type(entities, "person").to_numpy()
    starts, ends = np.sort(np.hstack([channel.spans() for channel in channels]))

    def relations_of(asked: Ints) -> Ints:
        return np.searchsorted(starts, asked, "right") - np.searchsorted(ends, asked, "right")

    counts = np.zeros((3, len(states)))
    for low in range(0, len(states), BATCH_STATES):
        batch = states.keys[low : low + BATCH_STATES]
        pairs = [
            links.neighbour.astype(np.int64) * len(batch) + links.state
            for channel in channels
            for links in channel.around(batch)
        ]
        neighbour, state = np.divmod(keys.distinct(np.concatenate([batch[:0], *pairs])), len(batch))
        theirs = relations_of(keys.pack(neighbour, keys.day_of(batch)[state]))
        for count, each in zip(counts, (None, is_person[neighbour], theirs), strict=True):
            count[low : low + len(batch)] = np.bincount(state, each, len(batch))
    counts[2] -= relations_of(states.keys)
    return counts
