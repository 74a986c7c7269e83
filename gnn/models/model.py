"""The model contract, kept once for every graph network."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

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
from knockon.gnn.temporal.hearing import PEER_RELATIONS, has_peers, peers_as_relations
from knockon.gnn.training import Batches, GraphTrainer, in_order
from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Examples, Files, Learner, Run
from knockon.tabular.models.gbdt import Gbdt
from knockon.tabular.models.neural.epochs import seeded
from knockon.tabular.panel import HOPS, Feature, Group, Panel, Reach, States, taken
from knockon.tabular.sampling import evenly_spaced
from knockon.tabular.scaling import MOST_ROWS, Scaler

TREES = "trees."
"""What the names of the trees' files begin with."""


@dataclass(frozen=True)
class GraphLayout:
    """What fixes the shapes of a network's weights, besides its settings."""

    internal: list[int]  # columns of the panel
    external: list[int]
    relations: int
    peers: bool = False  # whether similar firms are among the relations

    @property
    def columns(self) -> list[int]:
        return sorted(self.internal + self.external)


class GraphModel(Learner):
    """A small ensemble of one kind of network. A subclass says what its towers are."""

    first_release: ClassVar[dict[str, Any]] = {"peers": False, "trees": False}
    _trees: Gbdt | None = None

    @property
    def typed(self) -> bool:
        """Whether the network tells relations apart."""
        return True

    def reads(self, feature: Feature) -> bool:
        return True

    @abstractmethod
    def towers(self, layout: GraphLayout) -> list[Tower]: ...

    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None:
        with seeded(self.seed, self.device):
            dgl.seed(self.seed % 2**31)
            trainer, batches, stopping = self.prepare(panel, train, valid)
            trainer.fit(batches, batches.validation(stopping), *run)
        if self.settings.trees:
            self._trees = Gbdt(seed=self.seed)
            self._trees.fit(panel, in_order(train), in_order(valid))

    def _lay_out(self, panel: Panel, train: Examples) -> GraphLayout:
        if not panel.features:
            raise InputError("The data has no features to learn from.")
        wanted = not panel.relations if self.settings.peers is None else self.settings.peers
        peers = wanted and has_peers(panel, train.states)
        names = panel.relations + PEER_RELATIONS * peers
        external = panel.columns(Group.EXTERNAL, Group.NETWORK)
        return GraphLayout(
            internal=panel.columns(Group.INTERNAL),
            external=[column for column in external if self.reads(panel.features[column])],
            relations=relation_count(replace(panel, relations=names), self.typed),
            peers=peers,
        )

    def _as_heard(self, panel: Panel) -> Panel:
        return peers_as_relations(panel) if self._layout.peers else panel

    def prepare(
        self, panel: Panel, train: Examples, valid: Examples
    ) -> tuple[GraphTrainer, Batches, Examples]:
        """Fit the scaler, choose the plan and make untrained members: `fit` up to its loop."""
        self._layout = self._lay_out(panel, train)
        panel = self._as_heard(replace(panel, rows=np.concatenate([train.states, valid.states])))
        states = np.split(panel.rows, [len(train.states)])
        train, valid = map(Examples, states, (train.labels, valid.labels))
        graph = Graph(panel, self.device, self.typed)
        # Neighbours need scaling too, and those that training hears from are never later than it.
        seen = graph.reach(train.states, HOPS)
        self._scaler = Scaler.fit(panel.values[evenly_spaced(seen, MOST_ROWS)])
        self._log_odds = train.log_odds
        first = self.network()
        self.plan = TrainingPlan.choose(self.settings, graph, train, first.hops)
        self.members = [first, *(self.network() for _ in range(1, self.plan.members))]
        inputs = StoredInputs(panel, self._scaler, first.towers, self.device)
        return (
            GraphTrainer(
                self.members, inputs, self.settings, self.plan, self._log_odds, self.device
            ),
            Batches(graph, train, self.settings, self.plan, self.seed),
            valid,
        )

    @property
    def reach(self) -> Reach:
        own = Reach(self.members[0].hops if self.plan.connected else 0, history=False)
        return own | self._trees.reach if self._trees else own

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        log_odds = self._networks_log_odds(panel)
        return (log_odds + self._trees.predict(panel)) / 2 if self._trees else log_odds

    @torch.no_grad()
    def _networks_log_odds(self, panel: Panel) -> NDArray[np.float64]:
        panel = self._as_heard(panel)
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
        panel = self._as_heard(panel)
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
        trees = self._trees.save() if self._trees else {}
        return {
            **{TREES + name: content for name, content in trees.items()},
            "network.json": json.dumps(description).encode(),
            "network.safetensors": safetensors.torch.save(weights),
            **self._scaler.save(),
        }

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        description = json.loads(files["network.json"])
        settings = cls.first_release | description["settings"]
        model = cls(settings, seed=description["seed"], device=device)
        if model.settings.trees:
            names = (name for name in files if name.startswith(TREES))
            model._trees = Gbdt.load({name.removeprefix(TREES): files[name] for name in names})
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
        return embeddings(self.members, *self._on_device(panel), states)

    def _on_device(self, panel: Panel) -> tuple[Graph, Inputs]:
        if not self.plan.connected:
            # The weights that read neighbours were never trained, and would only add noise.
            panel = replace(panel, edges=taken(panel.edges, slice(0)))
        graph = Graph(panel, self.device, self.typed)
        return graph, Inputs(panel, self._scaler, self.members[0].towers, self.device)
