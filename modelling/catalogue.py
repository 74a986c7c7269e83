"""Every model by name. None is imported until it is used."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from knockon.portfolio.errors import InputError

if TYPE_CHECKING:
    from knockon.tabular.contract import Model

MODELS = {
    "gbdt": "knockon.tabular.models.gbdt:Gbdt",
    "logistic": "knockon.tabular.models.logistic:Logistic",
    "scorecard": "knockon.tabular.models.scorecard:Scorecard",
    "maml": "knockon.tabular.models.neural.maml:Maml",
    "protonet": "knockon.tabular.models.neural.protonet:ProtoNet",
    "ametaw": "knockon.tabular.models.neural.ametaw:AMetaW",
    "hgnn-ebp": "knockon.gnn.models.hgnn_ebp:HgnnEbp",
    "tgcn": "knockon.gnn.temporal.models:Tgcn",
    "lstm": "knockon.gnn.temporal.models:Lstm",
    "gcn": "knockon.gnn.models.baselines:Gcn",
    "gat": "knockon.gnn.models.baselines:Gat",
    "rgcn": "knockon.gnn.models.baselines:Rgcn",
    "han": "knockon.gnn.models.baselines:Han",
    "hgt": "knockon.gnn.models.baselines:Hgt",
}
AUTO = "auto"
"""Not a model of its own: a blend of those that suit the data."""
PEER_MODEL = "tgcn"
"""The model that reads similarity edges."""
BUDGET_SECONDS = 1800
"""How long `auto` may spend on its candidates, unless the user says otherwise."""


def check_model_name(name: str) -> None:
    if name != AUTO and name not in MODELS:
        raise InputError(f"There is no model {name!r}. Choose from {', '.join([AUTO, *MODELS])}.")


def uses_torch(name: str) -> bool:
    return MODELS[name].startswith(("knockon.gnn.", "knockon.tabular.models.neural."))


def model_class(name: str) -> "type[Model]":
    return resolve_name(MODELS[name])
