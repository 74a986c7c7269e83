"""The model contract, kept once for every graph network."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from knockon.gnn.backend import dgl
from knockon.gnn.graph import Graph, relation_count
from knockon.gnn.inference import embeddings
from knockon.gnn.inputs import Inputs, StoredInputs
from knockon.gnn.models.network import HEAD_WIDTHS, GraphNetwork, Tower
from knockon.gnn.models.settings import TrainingPlan
from knockon.gnn.training import Batches, GraphTrainer
from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Examples, Files, Learner, Run
from knockon.tabular.models.neural.epochs import seeded
from knockon.tabular.panel import HOPS, Edges, Group, Panel, Reach, States
from knockon.tabular.sampling import evenly_spaced
from knockon.tabular.scaling import MOST_ROWS, Scaler


@dataclass(frozen=True)
class GraphLayout:
    """What fixes the shapes of a network's weights, besides its settings."""

    internal: list[int]  # columns of the panel
    external: list[int]
    relations: int

    @property
    def columns(self) -> list[int]:
        return sorted(self.internal + self.external)


class GraphModel(Learner):
    """A small ensemble of one kind of network. A subclass says what its towers are."""

    @property
    def typed(self) -> bool:
        """Whether the network tells relations apart."""
        return True

    @abstractmethod
    def towers(self, layout: GraphLayout) -> list[Tower]: ...

    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None:
        with seeded(self.seed, self.device):
            dgl.seed(self.seed % 2**31)
            trainer, batches = self.prepare(panel, train)
            trainer.fit(batches, batches.validation(valid), *run)

    def prepare(self, panel: Panel, train: Examples) -> tuple[GraphTrainer, Batches]:
        """Fit the scaler, choose the plan and make untrained members: `fit` up to its loop."""
        if not panel.features:
            raise InputError("The data has no features to learn from.")
        graph = Graph(panel, self.device, self.typed)
        # Neighbours need scaling too, and those that training hears from are never later than it.
        seen = graph.reach(train.states, HOPS)
        self._scaler = Scaler.fit(panel.values[evenly_spaced(seen, MOST_ROWS)])
        self._log_odds = train.log_odds
        self._layout = GraphLayout(
            internal=panel.columns(Group.INTERNAL),
            external=panel.columns(Group.EXTERNAL, Group.NETWORK),
            relations=relation_count(panel, self.typed),
        )
        first = self.network()
        self.plan = TrainingPlan.choose(self.settings, graph, train, first.hops)
        self.members = [first, *(self.network() for _ in range(1, self.plan.members))]
        inputs = StoredInputs(panel, self._scaler, first.towers, self.device)
        return (
            GraphTrainer(
                self.members, inputs, self.settings, self.plan, self._log_odds, self.device
            ),
            Batches(graph, train, self.settings, self.plan, self.seed),
        )

    @property
    def reach(self) -> Reach:
        return Reach(self.members[0].hops if self.plan.connected else 0, history=False)

    @torch.no_grad()
    def predict(self, panel: Panel) -> NDArray[np.float64]:
        states, rows = np.unique(panel.rows, return_inverse=True)
        if not len(states):
            return np.empty(0)
        logits = [
            torch.cat([member.score(chunk) for chunk in chunks])
            for member, chunks in zip(self.members, self._embeddings(panel, states), strict=True)
        ]
        return torch.stack(logits).double().mean(0).cpu().numpy()[rows] + self._log_odds

    @torch.no_grad()
    def embed(self, panel: Panel) -> NDArray[np.float32]:
        """[len(panel.rows), 64] The last hidden layer of the first member, before its ReLU."""
        states, rows = np.unique(panel.rows, return_inverse=True)
        if not len(states):
            return np.empty((0, HEAD_WIDTHS[-1]), np.float32)
        chunks = [chunk.cpu().numpy() for chunk in next(self._embeddings(panel, states))]
        return np.concatenate(chunks)[rows]

    def save(self) -> Files:
        description = {
            "settings": self.settings.model_dump(),
            "seed": self.seed,
            "layout": asdict(self._layout),
            "plan": asdict(self.plan),
            "log_odds": self._log_odds,
        }
        weights = nn.ModuleList(self.members).state_dict()
        return {
            "network.json": json.dumps(description).encode(),
            "network.safetensors": safetensors.torch.save(weights),
            **self._scaler.save(),
        }

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        description = json.loads(files["network.json"])
        model = cls(description["settings"], seed=description["seed"], device=device)
        model._scaler = Scaler.load(files)
        model._log_odds = description["log_odds"]
        model._layout = GraphLayout(**description["layout"])
        model.plan = TrainingPlan(**description["plan"])
        model.members = [model.network() for _ in range(model.plan.members)]
        weights = safetensors.torch.load(files["network.safetensors"])
        nn.ModuleList(model.members).load_state_dict(weights)
        return model

    def network(self) -> GraphNetwork:
        return GraphNetwork(self.towers(self._layout), self.settings.dropout).to(self.device).eval()

    def _embeddings(self, panel: Panel, states: States) -> Iterator[Iterator[Tensor]]:
        if not self.plan.connected:
            # The weights that read neighbours were never trained, and would only add noise.
            none = {name: column[:0] for name, column in vars(panel.edges).items()}
            panel = replace(panel, edges=Edges(**none))
        graph = Graph(panel, self.device, self.typed)
        inputs = Inputs(panel, self._scaler, self.members[0].towers, self.device)
        return embeddings(self.members, graph, inputs, states)
