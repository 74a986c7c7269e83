"""Every kind of job, by name. Nothing is imported until it is used."""

MOST_PARTITIONS = 64

JOBS = {
    "load": "knockon.workers.operations.data.jobs:load",
    "undo": "knockon.workers.operations.data.jobs:undo",
    "match": "knockon.workers.operations.names.matching:match_names",
    "aliases": "knockon.workers.operations.names.deciding:decide",
    "repair": "knockon.workers.runtime.upkeep:repair",
    "train": "knockon.workers.operations.train.jobs:train",
    "fit": "knockon.workers.operations.train.hosting:fit",
    "score": "knockon.workers.operations.score.jobs:score",
    "score-partition": "knockon.workers.operations.score.jobs:score_partition",
    "applicant": "knockon.workers.operations.score.applicants:score_applicant",
    "refit": "knockon.workers.operations.train.jobs:refit",
    "reproduce": "knockon.workers.operations.score.jobs:reproduce",
    "walk-forward": "knockon.workers.operations.train.jobs:walk_forward",
    "evaluate": "knockon.workers.operations.train.jobs:evaluate",
    "new-transactions": "knockon.workers.operations.score.applicants:score_transactions",
    "adapt": "knockon.workers.operations.train.jobs:adapt",
    "similarity": "knockon.workers.operations.data.similar:build",
    "explain": "knockon.workers.operations.explain.explaining:explain",
    "episodes": "knockon.workers.operations.train.episode_evaluation:evaluate",
    "episodes-of-seed": "knockon.workers.operations.train.episode_evaluation:evaluate_seed",
    "weights": "knockon.workers.operations.explain.weights:weights",
    "impute": "knockon.workers.operations.data.imputing:impute",
    "paths": "knockon.workers.operations.contagion.jobs:find_paths",
    "trace": "knockon.workers.operations.contagion.jobs:trace_paths",
    "groups": "knockon.workers.operations.contagion.jobs:find_groups",
    "stress": "knockon.workers.operations.contagion.jobs:run_stress",
    "systemic": "knockon.workers.operations.contagion.jobs:run_systemic",
    "simulate": "knockon.workers.operations.contagion.jobs:run_simulation",
    "scenarios": "knockon.workers.operations.contagion.jobs:run_shard",
    "reverse": "knockon.workers.operations.remedies.jobs:run_reverse",
    "support": "knockon.workers.operations.remedies.jobs:run_support",
    "mitigate": "knockon.workers.operations.remedies.jobs:run_mitigation",
    "reconstruct": "knockon.workers.operations.remedies.jobs:run_reconstruction",
    "provisions": "knockon.workers.operations.provisions.jobs:provisions",
    "scenario": "knockon.workers.operations.scenarios.jobs:run_scenario",
    "memo": "knockon.workers.operations.memo.jobs:memo",
}
PRIVATE_JOBS = ("applicant", "new-transactions")
"""Their figures belong to no portfolio, and never reach Neo4j: see `workers.runtime.private`."""
