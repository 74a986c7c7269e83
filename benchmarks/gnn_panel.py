"""A random panel of any size, made in seconds, for timing graph models. Not for accuracy."""

import numpy as np

from knockon.tabular.contract import Examples
from knockon.tabular.panel import Edges, Feature, Group, Panel

FEATURES = {Group.INTERNAL: 50, Group.EXTERNAL: 34, Group.NETWORK: 16}
RELATION_SHARES = {"supplies": 0.55, "lends_to": 0.2, "owns": 0.2, "guarantees": 0.05}
RELATIONS_PER_STATE = 3.5
FAILING = 0.03


def random_portfolio(states: int) -> tuple[Panel, Examples, Examples]:
    """A panel with seven directed edges a state and hubs, and its training and validation rows.

    A state fails on one of its own features and on the same feature of its neighbours.
    """
    random = np.random.default_rng(0)
    features = tuple(
        Feature(f"{group}.{index}", group)
        for group, count in FEATURES.items()
        for index in range(count)
    )
    values = random.standard_normal((states, len(features)), np.float32)
    edges = _edges(random, states)
    nearby = np.bincount(edges.target, values[edges.source, 0], states)
    nearby /= np.bincount(edges.target, minlength=states).clip(1)
    risk = values[:, 0] + 2 * nearby + random.normal(size=states)
    labels = (risk > np.quantile(risk, 1 - FAILING)).astype(np.int8)
    values[random.random(states) < 0.2, 1:10] = np.nan
    panel = Panel(
        entity=np.arange(states, dtype=np.int32),
        entity_type=random.choice(4, states, p=[0.6, 0.25, 0.01, 0.14]).astype(np.int8),
        moment=np.full(states, np.datetime64("NaT", "s")),
        previous=np.full(states, -1, np.int32),
        values=values,
        features=features,
        edges=edges,
        relations=tuple(f"{name}.{way}" for name in RELATION_SHARES for way in ("in", "out")),
        rows=np.arange(states),
    )
    train, valid, _ = np.split(random.permutation(states), [states * 7 // 10, states * 17 // 20])
    return panel, Examples(train, labels[train]), Examples(valid, labels[valid])


def _edges(random: np.random.Generator, states: int) -> Edges:
    columns = []
    for index, share in enumerate(RELATION_SHARES.values()):
        count = int(states * RELATIONS_PER_STATE * share)
        popular = (states * random.random(count) ** 4).astype(np.int64)
        ends = popular, random.integers(states, size=count)
        for way, (source, target) in enumerate((ends, ends[::-1])):
            pairs = np.sort(target * states + source)
            pairs = pairs[np.diff(pairs, prepend=-1) > 0]
            columns.append(
                (
                    (pairs % states).astype(np.int32),
                    (pairs // states).astype(np.int32),
                    np.full(len(pairs), 2 * index + way, np.int16),
                    random.lognormal(size=len(pairs)).astype(np.float32),
                    random.exponential(5, len(pairs)).astype(np.float32),
                )
            )
    return Edges(*map(np.concatenate, zip(*columns, strict=True)))
