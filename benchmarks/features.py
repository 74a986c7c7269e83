"""Time and memory of the encoder: `python -m benchmarks.features --firms 100000`."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import Steps, peak_gigabytes, timed
from knockon.portfolio.economy import generate
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.observations import observe
from knockon.portfolio.timeline.splits import split
from knockon.tabular.features import Encoder

YEARS = 3


def encode(firms: int) -> dict[str, Any]:
    snapshot = Snapshot.from_tables(generate(firms, years=YEARS))
    loaded = peak_gigabytes()
    observing, rows = timed(lambda: split(observe(snapshot)).observations, time.process_time)
    train = rows[rows["split"] == "train"]
    fitting, encoder = timed(lambda: Encoder.fit(snapshot, train), time.process_time)
    transforming, panel = timed(lambda: encoder.transform(snapshot, rows), time.process_time)
    panel_bytes = sum(array.nbytes for array in (panel.values, *vars(panel.edges).values()))
    return {
        "relations": len(snapshot.relations),
        "states, features": panel.values.shape,
        "edges": len(panel.edges.source),
        "cpu seconds to observe, fit, transform": np.round(
            [observing, fitting, transforming], 1
        ).tolist(),
        "GB of panel, peak before, peak after": np.round(
            [panel_bytes / 1e9, loaded, peak_gigabytes()], 2
        ).tolist(),
    }


def in_a_process_of_its_own(firms: int) -> dict[str, Any]:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(encode, firms).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--firms", type=int, nargs="*", default=[100_000])
    arguments, steps = parser.parse_args(), Steps("features")
    for firms in arguments.firms:
        steps.run(f"encode {firms} firms", partial(in_a_process_of_its_own, firms))


if __name__ == "__main__":
    main()
