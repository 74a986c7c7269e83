"""`protonet`, its ablations and its baselines under the paper's episode protocol, over five seeds.

    python -m benchmarks.protonet PATH --ever-failed FILE [--only NAME ...] [--seeds 0 1 ...]

FILE has each firm's `id` and `ever_failed`, which is the paper's label for all of the firm's rows.
It reads the test firms unless told `--on valid`. Processes with different `--seeds` or `--only`
can share the work, and a stopped one resumes.
"""

import argparse
from functools import cache, partial
from pathlib import Path

import pandas as pd

from benchmarks.harness import Steps
from knockon.modelling.catalogue import spec_of
from knockon.modelling.fewshot.episodes import EpisodeProtocol, comparison, figures
from knockon.modelling.fewshot.trial import SUPPORT_LEARNERS, Trial
from knockon.modelling.study import Recipe
from knockon.portfolio.files import ReadOptions, read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.observations import observe
from knockon.tabular.models.neural.protonet.model import ProtoNet

RECIPES = {
    "protonet": Recipe(model="protonet"),
    **{
        f"protonet.{preset}": Recipe(model="protonet", settings={"preset": preset})
        for preset in ProtoNet.presets
    },
    "gbdt": Recipe(model="gbdt"),
    "logistic": Recipe(model="logistic"),
}
SUPPORT_ONLY = {f"support.{name}": choices for name, choices in SUPPORT_LEARNERS.items()}
PAPERS_CLAIM = {
    "precision": 0.9127,
    "recall": 0.8615,
    "accuracy": 0.9428,
    "f1": 0.8864,
    "auc": 0.9526,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--ever-failed", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=[*RECIPES, *SUPPORT_ONLY])
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--on", choices=["valid", "test"], default="test")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    snapshot = Snapshot.from_tables(read_tables(arguments.path, ReadOptions()).tables)
    failed = pd.read_csv(arguments.ever_failed, dtype={"id": "str"}).set_index("id")["ever_failed"]
    rows = observe(snapshot).assign(label=lambda rows: rows["id"].map(failed))
    trial_of = cache(partial(Trial, snapshot, rows, EpisodeProtocol(on=arguments.on)))

    def measure(name: str, seed: int) -> dict[str, float]:
        trial = trial_of(seed)
        if name in SUPPORT_ONLY:
            return figures(trial.scores_from_support(SUPPORT_ONLY[name]))
        recipe = RECIPES[name].model_copy(update={"device": arguments.device})
        return figures(trial.scores(trial.fitted(recipe), spec_of(recipe.model)))

    runs = []
    for seed in arguments.seeds:
        for name in arguments.only or [*RECIPES, *SUPPORT_ONLY]:
            steps = Steps(f"episodes-{arguments.path.name}-{arguments.on}-{name}-{seed}")
            runs.append(
                {"model": name, "seed": seed, **steps.run(name, partial(measure, name, seed))}
            )
    claim = pd.DataFrame([{"model": "the paper's claim", **PAPERS_CLAIM}])
    table = pd.concat([comparison(pd.DataFrame(runs)), claim])
    print(table.to_string(index=False, float_format="%.4f", na_rep=""))


if __name__ == "__main__":
    main()
