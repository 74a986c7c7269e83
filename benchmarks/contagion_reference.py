"""`knockon stress` against the final equities that the NEVA package gives.

    python -m benchmarks.contagion_reference contagion.json

The cases are loaded side by side as the portfolio `neva`, so that those which share a rule's
settings share a run of the command.
"""

import json
import subprocess
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Steps
from tests.contagion.networks import neva_frames, neva_rules

Case = dict[str, Any]


def knockon(*arguments: object) -> None:
    command = [sys.executable, "-m", "knockon", *map(str, arguments), "--portfolio", "neva"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def compare(folder: Path, options: str, expected: dict[str, Case]) -> dict[str, Any]:
    out = folder / "result.csv"
    knockon("stress", "--shock", folder / "shock.csv", "--out", out, *options.split())
    result = pd.read_csv(out)
    differences, same_defaults = [], True
    for name, answer in expected.items():
        rows = result[result["id"].str.startswith(name)]
        differences += [(rows[key] - answer[key]).abs() for key in ("equity", "claim_value")]
        same_defaults &= np.flatnonzero(rows["defaulted"]).tolist() == answer["defaulted"]
    largest = float(pd.concat(differences).max(skipna=False))
    return {"cases": len(expected), "largest_difference": largest, "same_defaults": same_defaults}


def main(path: str) -> None:
    reference = json.loads(Path(path).read_text())
    cases = [*reference["cases"], reference["tie_example"]]
    runs: dict[str, dict[str, Case]] = defaultdict(dict)
    for case in cases:
        for key, rule in neva_rules(case).items():
            settings = "".join(f" --{name} {value}" for name, value in vars(rule).items())
            runs[f"--textbook --rule {rule.name}{settings}"][case["name"]] = case["expected"][key]
    frames = [neva_frames(case, f"{case['name']}-") for case in cases]
    entities, relations, shock = map(pd.concat, zip(*frames, strict=True))
    with TemporaryDirectory() as scratch:
        folder, steps = Path(scratch), Steps("contagion-reference")
        (tables := folder / "tables").mkdir()
        entities.to_csv(tables / "entities.csv", index=False)
        relations.to_csv(tables / "relations.csv", index=False)
        shock.to_csv(folder / "shock.csv", index=False)
        knockon("load", tables)
        for options, expected in runs.items():
            steps.run(options, partial(compare, folder, options, expected))


if __name__ == "__main__":
    main(*sys.argv[1:])
