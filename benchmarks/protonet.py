"""`protonet`, its ablations and its baselines under the paper's episode protocol, over five seeds.

    python -m benchmarks.protonet PATH --ever-failed FILE [--only NAME ...] [--seeds 0 1 ...]

FILE has each firm's `id` and `ever_failed`, which is the paper's label for all of the firm's rows.
Besides the paper's episodes, it draws some within a third of the firms by size, and of the years.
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
ALL = "book"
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
    assets = snapshot.statements[["id", "date", "total_assets"]].drop_duplicates(["id", "date"])

    @cache
    def trials_of(seed: int) -> dict[str, Trial]:
        trial = Trial(snapshot, rows, EpisodeProtocol(on=arguments.on), seed)
        known = trial.rows[["id", "date"]].merge(assets, "left", ["id", "date"])
        thirds = {"size band": known["total_assets"].fillna(0), "period": known["date"].dt.year}
        return {ALL: trial} | {
            way: trial.within(pd.qcut(values, 3, labels=False)) for way, values in thirds.items()
        }

    def measure(name: str, seed: int) -> dict[str, dict[str, float]]:
        trials = trials_of(seed)
        if name in SUPPORT_ONLY:
            return {ALL: figures(trials[ALL].scores_from_support(SUPPORT_ONLY[name]))}
        recipe = RECIPES[name].model_copy(update={"device": arguments.device})
        model, spec = trials[ALL].fitted(recipe), spec_of(recipe.model)
        return {way: figures(trial.scores(model, spec)) for way, trial in trials.items()}

    runs = []
    for seed in arguments.seeds:
        for name in arguments.only or [*RECIPES, *SUPPORT_ONLY]:
            steps = Steps(f"episodes-{arguments.path.name}-{arguments.on}-{name}-{seed}")
            for way, found in steps.run(f"{name} by pool", partial(measure, name, seed)).items():
                runs.append({"way": way, "model": name, "seed": seed, **found})
    claim = pd.DataFrame([{"model": "the paper's claim", **PAPERS_CLAIM}])
    for way, each in pd.DataFrame(runs).groupby("way", sort=False):
        table = pd.concat([comparison(each), claim]) if way == ALL else comparison(each)
        print(f"\nEpisodes within one {way}")
        print(table.to_string(index=False, float_format="%.4f", na_rep=""))


if __name__ == "__main__":
    main()
