"""Small random panels with a known signal, made without the encoder."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from knockon.gnn.models.baselines import Gat, Gcn, Han, Hgt, Rgcn
from knockon.gnn.models.hgnn_ebp import HgnnEbp
from knockon.gnn.temporal.peers import PeerEdges, PeerPanel
from knockon.tabular.contract import Examples
from knockon.tabular.panel import Edges, Feature, Group, Panel

MODELS = [HgnnEbp, Gcn, Gat, Rgcn, Han, Hgt]
QUICK = {"epochs": 3, "members": 1, "trees": False}
RELATIONS = ("supplies", "supplied_by", "owns", "never_seen")
GROUPS = (Group.INTERNAL,) * 3 + (Group.EXTERNAL,) * 2 + (Group.NETWORK,)


def edges_of(source, target, relation, amount=np.nan, age=np.nan):
    source, target, relation, amount, age = np.broadcast_arrays(
        source, target, relation, amount, age
    )
    _, order = np.unique(np.stack([relation, target, source]), axis=1, return_index=True)
    return Edges(
        source[order].astype(np.int32),
        target[order].astype(np.int32),
        relation[order].astype(np.int16),
        amount[order].astype(np.float32),
        age[order].astype(np.float32),
    )


def random_panel(states=200, edges=600, seed=0):
    """Three of the four entity types, gaps in a tenth of the cells, and ten isolated states."""
    random = np.random.default_rng(seed)

    def with_gaps(values):
        return np.where(random.random(values.shape) < 0.1, np.nan, values).astype(np.float32)

    source, target = random.integers(states - 10, size=(2, edges))
    return Panel(
        entity=np.arange(states, dtype=np.int32),
        entity_type=random.choice([0, 0, 1, 3], states).astype(np.int8),
        moment=np.full(states, np.datetime64("NaT", "s")),
        previous=np.full(states, -1, np.int32),
        values=with_gaps(random.normal(size=(states, len(GROUPS)))),
        features=tuple(Feature(f"x{index}", group) for index, group in enumerate(GROUPS)),
        edges=edges_of(
            source,
            target,
            random.integers(3, size=edges),
            with_gaps(random.lognormal(size=edges)),
            with_gaps(random.uniform(0, 10, edges)),
        ),
        relations=RELATIONS,
        rows=np.arange(states),
    )


def with_edges(panel, **columns):
    return replace(panel, edges=replace(panel.edges, **columns))


def with_peers(panel, source, target, **columns):
    """Every peer weighs one, has not failed, and is both chosen and among the nearest."""
    plain = {"weight": 1.0, "kernel": 1.0, "uncertainty": 0.0, "age": 0.0}
    plain = {name: np.float32(value) for name, value in plain.items()}
    plain |= {"failed": False, "had_default_event": False, "chosen": True, "nearest": True}
    columns = plain | columns | {"source": np.int32(source), "target": np.int32(target)}
    order = np.argsort(target, kind="stable")
    columns = {name: np.resize(column, len(order))[order] for name, column in columns.items()}
    return PeerPanel(**vars(panel), peers=PeerEdges(**columns))


def held_out_auc(model, panel, labels):
    """It learns from half of the panel's rows, stops on a quarter and is judged on the rest."""
    train, valid, test = np.split(np.arange(len(labels)), [len(labels) // 2, len(labels) * 3 // 4])
    model.fit(
        panel, *(Examples(panel.rows[part], np.int8(labels[part])) for part in (train, valid))
    )
    return roc_auc_score(labels[test], model.predict(panel)[test])


def halves(labels):
    """Training and validation examples."""
    states = np.arange(len(labels))
    return tuple(Examples(part, labels[part].astype(np.int8)) for part in np.split(states, 2))


def own_signal(panel):
    return np.nan_to_num(panel.values[:, [0, 3]]).sum(1) > 0.5


def fitted(model_type, panel, settings=None, **options):
    model = model_type({**QUICK, **(settings or {})}, **options)
    model.fit(panel, *halves(own_signal(panel)))
    return model
