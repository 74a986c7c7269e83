"""`auto` beside AutoGluon on the test rows of every labelled set, each on one core.

    python -m benchmarks.autogluon DATA --python VENV/bin/python [--sets NAME ...] [--side auto]

VENV is an environment of its own with `autogluon.tabular[lightgbm,catboost,xgboost]`. AutoGluon
learns from the training and validation rows together, and reads each row's own columns.

It reads the test labels, so settle all settings first. Each side's scores are kept in `--cache`,
so a stopped run resumes. Delete `*.auto.npz` there to measure `auto` afresh.
"""

import argparse
import hashlib
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from benchmarks.harness import LONGEST_STEP_SECONDS, RESULTS, TIME_LIMIT_SECONDS, timed
from benchmarks.labelled import SETS
from knockon.evaluation.auc import area, paired_auc_test
from knockon.modelling.exclusions import SECTORS
from knockon.modelling.study import Recipe
from knockon.modelling.tasks import dataset_of
from knockon.modelling.training import train
from knockon.tabular.features.filings import Filings
from knockon.tabular.features.states import keys_of

AUTO, AUTOGLUON = SIDES = ("auto", "autogluon")
SCRIPT = Path(__file__).with_name("autogluon_side.py")


class Contest:
    """One set, and what each side made of it."""

    def __init__(self, name: str, data: Path, cache: Path) -> None:
        self.name, self._cache, self._study = name, cache, SETS[name].study
        self._snapshot = SETS[name].snapshot(data)
        self._dataset = dataset = dataset_of(self._snapshot, self._study)
        self._learn = dataset.part("train") | dataset.part("valid")
        self._test = dataset.part("test")
        self._key = ["id"] if self._study.transactions else ["id", "date"]

    def path(self, side: str) -> Path:
        """Named after the rows, so that scores made under another split are never compared."""
        rows = self._dataset.rows[[*self._key, "label"]].assign(learn=self._learn, test=self._test)
        digest = hashlib.sha256(rows[self._learn | self._test].to_csv(index=False).encode())
        return self._cache / f"{self.name}.{digest.hexdigest()[:8]}.{side}.npz"

    def run_auto(self, folder: Path) -> None:
        work = partial(train, self._snapshot, Recipe(device="cpu"), self._study)
        with threadpool_limits(1):
            seconds, trained = timed(work, time.process_time)
        asked = self._dataset.rows.loc[self._test, self._key]
        table = asked.merge(trained.table, how="left", on=self._key, validate="one_to_one")
        if table["trained_on"].any():
            sys.exit(f"auto learned from test rows of {self.name}.")
        # An unrated row still counts, in the middle of the list.
        scores = table["pd"].fillna(table["pd"].median()).to_numpy(float)
        np.savez(folder / "fit.npz", scores=scores, cpu_seconds=seconds)

    def run_autogluon(self, folder: Path, python: Path) -> None:
        columns, labels = self._own_columns(), self._dataset.rows["label"].to_numpy()
        learn = columns[self._learn].assign(_label=labels[self._learn].astype(int))
        learn.to_parquet(folder / "learn.parquet", index=False)
        columns[self._test].to_parquet(folder / "test.parquet", index=False)
        subprocess.run([python, "-I", SCRIPT, folder], check=True)

    def figures(self) -> dict[str, object]:
        labels = self._dataset.labels("test")
        fits = {side: dict(np.load(self.path(side))) for side in SIDES if self.path(side).exists()}
        figures: dict[str, object] = {"defaults": int(labels.sum())}
        for side, fit in fits.items():
            auc, precision = (f(labels, fit["scores"]) for f in (area, average_precision_score))
            figures[side] = f"{auc:.3f}/{precision:.3f}"
            figures[f"{side} CPU s"] = round(float(fit["cpu_seconds"]))
        if len(fits) == len(SIDES):
            scores = (fits[side]["scores"] for side in SIDES)
            test = paired_auc_test(labels, *scores, groups=self._dataset.firms("test"))
            low, high = test.interval or (np.nan, np.nan)
            figures["lead in AUC"] = f"{test.difference:+.3f} ({low:+.3f}, {high:+.3f})"
            figures["p"] = test.p
            figures["CPU ratio"] = fits[AUTO]["cpu_seconds"] / fits[AUTOGLUON]["cpu_seconds"]
        return figures

    def _own_columns(self) -> pd.DataFrame:
        """As the files have them. A set that has none gives its degrees and amounts instead."""
        snapshot, rows, panel = self._snapshot, self._dataset.rows, self._dataset.panel

        def columns(table: str, positions: np.ndarray, *more: str) -> pd.DataFrame:
            frame = getattr(snapshot, table)[[*snapshot.features(table), *more]]
            return frame.reset_index(drop=True).reindex(positions).reset_index(drop=True)

        if self._study.transactions:
            positions = pd.Index(snapshot.transactions["id"]).get_indexer(rows["id"])
            return columns("transactions", positions, "amount")
        latest = columns("statements", Filings(snapshot).latest(keys_of(snapshot, rows)))
        own = columns("entities", snapshot.positions(rows["id"]), *SECTORS)
        own = own.join(latest.add_suffix(".")).dropna(axis="columns", how="all")
        if len(own.columns):
            return own
        return pd.DataFrame(panel.values[panel.rows], columns=[f.name for f in panel.features])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--python", type=Path, help="an interpreter that has AutoGluon")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--side", choices=SIDES, help="run this side alone")
    parser.add_argument("--cache", type=Path, default=RESULTS / AUTOGLUON)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    last_start, table = time.monotonic() + TIME_LIMIT_SECONDS - LONGEST_STEP_SECONDS, {}
    for name in arguments.sets:
        contest = Contest(name, arguments.data, arguments.cache)
        runs = {
            AUTO: contest.run_auto,
            AUTOGLUON: partial(contest.run_autogluon, python=arguments.python),
        }
        for side in [arguments.side] if arguments.side else SIDES:
            if contest.path(side).exists():
                continue
            if side == AUTOGLUON and not arguments.python:
                parser.error(f"AutoGluon has not run on {name}. Give --python.")
            if time.monotonic() > last_start:
                sys.exit(f"Out of time before {side} on {name}. Run the same command to go on.")
            with tempfile.TemporaryDirectory(dir=arguments.cache) as folder:
                runs[side](Path(folder))
                shutil.move(Path(folder) / "fit.npz", contest.path(side))
        table[name] = contest.figures()
        print(name, table[name], flush=True)
    print(pd.DataFrame.from_dict(table, orient="index").to_string(float_format="%.2f"))


if __name__ == "__main__":
    main()
