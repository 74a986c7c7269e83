"""What a quick command costs on a small book, beside `knockon --version`.

python -m benchmarks.commands
"""

import resource
import subprocess
import sys
from statistics import median

from benchmarks.books import loaded_economy
from benchmarks.harness import Steps, timed

FIRMS, RUNS = 2_500, 7
FIRM = "F000001"
COMMANDS = [
    ["--version"],
    ["status"],
    ["portfolios"],
    ["models"],
    ["jobs"],
    ["audit"],
    ["cypher", "MATCH (e:Entity) RETURN count(e)"],
    ["paths", FIRM],
    ["explain", FIRM],
]


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def cost(arguments: list[str]) -> tuple[float, float]:
    """The seconds that pass, and those of the command's own process."""
    command, before = [sys.executable, "-m", "knockon", *arguments], cpu_seconds()
    seconds, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    return seconds, cpu_seconds() - before


def measure() -> dict[str, dict[str, float]]:
    """The commands take turns, and the first round only warms the services."""
    with loaded_economy(FIRMS, trained=True):
        rounds = [[cost(arguments) for arguments in COMMANDS] for _ in range(RUNS + 1)][1:]
    medians = [[*map(median, zip(*runs, strict=True))] for runs in zip(*rounds, strict=True)]
    return {
        arguments[0]: {
            "seconds": round(seconds, 2),
            "ratio": round(seconds / medians[0][0], 1),
            "cpu_ratio": round(cpu / medians[0][1], 1),
        }
        for arguments, (seconds, cpu) in zip(COMMANDS, medians, strict=True)
    }


if __name__ == "__main__":
    Steps("commands").run("commands", measure)
