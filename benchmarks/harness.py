"""What every benchmark shares: steps that are kept on disk, so that a stopped run resumes."""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"
TIME_LIMIT_SECONDS = 30 * 60
LONGEST_STEP_SECONDS = 10 * 60


class Steps:
    """The results of one benchmark, in `results/NAME.json`. Delete that file to measure afresh.

    Put both sides of a ratio in one step, so that they are measured in the same run.
    """

    def __init__(self, name: str) -> None:
        self._path = RESULTS / f"{name}.json"
        self._started = time.monotonic()
        self._done = json.loads(self._path.read_text()) if self._path.exists() else {}

    def run(self, step: str, measure: Callable[[], Any]) -> Any:
        """What `measure` returns, which must fit JSON, or what it returned in an earlier run."""
        if step not in self._done:
            if time.monotonic() - self._started > TIME_LIMIT_SECONDS - LONGEST_STEP_SECONDS:
                sys.exit(f"Out of time before {step!r}. Run the same command again to go on.")
            self._done[step] = measure()
            RESULTS.mkdir(exist_ok=True)
            draft = self._path.with_suffix(".tmp")
            draft.write_text(json.dumps(self._done, indent=1))
            draft.replace(self._path)
        print(f"{step}: {json.dumps(self._done[step])}", flush=True)
        return self._done[step]


def timed(
    work: Callable[[], Any], clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Any]:
    """The seconds that `work` took, and its result."""
    start = clock()
    result = work()
    return clock() - start, result


def peak_gigabytes() -> float:
    """The most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
