"""Every model and every kind of job, by name. Nothing is imported until it is used."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from portfolio.errors import InputError

if TYPE_CHECKING:
    from tabular.contract import Model
    from workers.running import RunningJob

MODELS = {
    "gbdt": "tabular.gbdt:Gbdt",
    "logistic": "tabular.logistic:Logistic",
    "scorecard": "tabular.scorecard:Scorecard",
    "maml": "tabular.neural.maml:Maml",
    "protonet": "tabular.neural.protonet:ProtoNet",
    "ametaw": "tabular.neural.ametaw:AMetaW",
    "hgnn-ebp": "gnn.hgnn_ebp:HgnnEbp",
    "tgcn": "gnn.temporal.models:Tgcn",
    "lstm": "gnn.temporal.models:Lstm",
    "gcn": "gnn.baselines:Gcn",
    "gat": "gnn.baselines:Gat",
    "rgcn": "gnn.baselines:Rgcn",
    "han": "gnn.baselines:Han",
    "hgt": "gnn.baselines:Hgt",
}
AUTO = "auto"
"""Not a model of its own: a blend of those that suit the data."""
PEER_MODEL = "tgcn"
"""The model that reads similarity edges."""
BUDGET_SECONDS = 1800
"""How long `auto` may spend on its candidates, unless the user says otherwise."""
MOST_PARTITIONS = 64

JOBS = {
    "load": "workers.loading:load",
    "repair": "workers.upkeep:repair",
    "train": "workers.training.train:train",
    "fit": "workers.training.fitting:fit",
    "score": "workers.training.scoring:score",
    "score-partition": "workers.training.partitions:score_partition",
    "applicant": "workers.applicants:score_applicant",
    "refit": "workers.training.refit:refit",
    "reproduce": "workers.training.scoring:reproduce",
    "walk-forward": "workers.training.walk_forward:walk_forward",
    "evaluate": "workers.training.evaluate:evaluate",
    "train-transactions": "workers.transactions.train:train",
    "score-transactions": "workers.transactions.scoring:score",
    "reproduce-transactions": "workers.transactions.scoring:reproduce",
    "new-transactions": "workers.applicants:score_transactions",
    "adapt": "workers.adapting:adapt",
    "similarity": "workers.similarity:build",
    "explain": "workers.explaining.job:explain",
    "episodes": "workers.fewshot.evaluation:evaluate",
    "episodes-of-seed": "workers.fewshot.evaluation:evaluate_seed",
    "weights": "workers.fewshot.weights:weights",
    "impute": "workers.imputing:impute",
    "paths": "workers.contagion.jobs:find_paths",
    "trace": "workers.contagion.jobs:trace_paths",
    "groups": "workers.contagion.jobs:find_groups",
    "stress": "workers.contagion.jobs:run_stress",
    "systemic": "workers.contagion.jobs:run_systemic",
    "simulate": "workers.contagion.jobs:run_simulation",
    "scenarios": "workers.contagion.jobs:run_shard",
}
PRIVATE_JOBS = ("applicant", "new-transactions")
"""Their figures belong to no portfolio, and never reach Neo4j: see `workers.private`."""


def check_model_name(name: str) -> None:
    if name != AUTO and name not in MODELS:
        raise InputError(f"There is no model {name!r}. Choose from {', '.join([AUTO, *MODELS])}.")


def uses_torch(name: str) -> bool:
    return MODELS[name].startswith(("gnn.", "tabular.neural."))


def model_class(name: str) -> "type[Model]":
    return resolve_name(MODELS[name])


def job_function(kind: str) -> "Callable[[RunningJob], dict[str, Any]]":
    return resolve_name(JOBS[kind])
