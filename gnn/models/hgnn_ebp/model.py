"""The model, its presets and its ablations."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from knockon.gnn.inference import tower_outputs
from knockon.gnn.models.hgnn_ebp.external import Completion, ExternalTower
from knockon.gnn.models.hgnn_ebp.internal import InternalTower
from knockon.gnn.models.hgnn_ebp.series import InSeries
from knockon.gnn.models.hgnn_ebp.settings import HgnnEbpSettings
from knockon.gnn.models.model import GraphLayout, GraphModel
from knockon.gnn.models.network import Tower
from knockon.portfolio.errors import InputError
from knockon.tabular.panel import HOPS, Feature, Floats, Panel

NETWORK: dict[str, Any] = {"trees": False}
"""An ablation has no trees, since they would read what it leaves out."""
BY_TYPE = ("degree.", "amount.", "entities.type=", "network.persons", "network.firms")
"""The features that tell types of relation or of entity apart."""


class HgnnEbp(GraphModel):
    """External features through a relation Transformer and internal ones through a GCN."""

    settings_type = HgnnEbpSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {
            "width": 768,
            "heads": 6,
            "gcn_width": 128,
            "dropout": 0.5,
            "weight_decay": 5e-4,
            "learning_rate": 1e-3,
            "learning_rate_decay": 0.9,
            "batching": "sampled",
            "batch_size": 64,
            "epochs": 50,
            "patience": 50,
            "members": 1,
            "averaging": False,
            "complete_internal": False,
            "gcn_layers": 3,
            "symmetric": True,
            **NETWORK,
        },
        "network": NETWORK,
        "no-heterogeneous": NETWORK | {"heterogeneous": False},
        "no-transformer": NETWORK | {"transformer": False, "reconstruction": 0.0},
        "no-internal": NETWORK | {"internal": False},
        "no-series": NETWORK | {"in_series": False},
        "no-peers": NETWORK | {"peers": False},
    }
    first_release: ClassVar[dict[str, Any]] = GraphModel.first_release | {"in_series": False}

    @property
    def typed(self) -> bool:
        return self.settings.heterogeneous

    def reads(self, feature: Feature) -> bool:
        return self.settings.heterogeneous or not feature.name.startswith(BY_TYPE)

    @torch.no_grad()
    def completed(self, panel: Panel) -> Floats:
        """[len(panel.rows), features] With the members' mean estimate in each gap."""
        values, heard = panel.values[panel.rows], self._as_heard(panel)
        states, rows = np.unique(heard.rows, return_inverse=True)
        graph, inputs = self._on_device(heard)
        modules = nn.ModuleList(self.members).modules()
        towers = [Completion(each) for each in modules if isinstance(each, ExternalTower)]
        scaled = np.full(values.shape, np.nan, np.float32)
        if towers:
            each = [tower_outputs(tower, inputs, graph, states) for tower in towers]
            scaled[:, towers[0].columns] = torch.stack(each).mean(0).cpu().numpy()[rows]
        return np.where(np.isnan(values), self._scaler.inverse(scaled), values)

    def towers(self, layout: GraphLayout) -> list[Tower]:
        settings, towers = self.settings, list[Tower]()
        everything = settings.internal and settings.complete_internal
        if everything and settings.in_series and layout.internal and settings.gcn_layers < HOPS:
            external = ExternalTower(layout.internal + layout.external, layout.relations, settings)
            return [InSeries(external, InternalTower(layout.internal, settings))]
        if columns := layout.columns if everything else layout.external:
            towers.append(ExternalTower(columns, layout.relations, settings))
        if layout.internal and settings.internal:
            towers.append(InternalTower(layout.internal, settings))
        if not towers:
            raise InputError("This data has only internal features, so it needs internal=true.")
        return towers
