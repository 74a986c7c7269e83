"""A state's place in the network: degrees, amounts, QIR and TIR."""

from collections.abc import Sequence

import numpy as np

from tabular.features.links import Channel, RelationTypes
from tabular.features.states import Columns, States


def network_columns(states: States, known: RelationTypes, channels: Sequence[Channel]) -> Columns:
    """Counterparties and amounts for each relation type and direction, and over all of them.

    QIR(v) = sum over types r of degree_r(v) / |R|. TIR(v) = sum of v's weights / typical weight,
    where each type has its own typical weight and a relation without one counts as typical.
    """
    if not channels:
        return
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
