"""Name matching: how right it is on labelled names, and how fast on a million invented ones.

    python -m benchmarks.names FOLDER

FOLDER has sec-queries.csv, sec-register.csv and opensanctions-companies.csv. The queries are halved
by firm. The rules were settled on the tuning half and on every other OpenSanctions pair.
"""

import re
import sys
import time
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cleanco import basename
from rapidfuzz import fuzz, process, utils

from benchmarks.harness import Steps, peak_gigabytes, timed
from knockon.portfolio.matching import MATCH, NEW, REVIEW, match

REGISTER, QUERIES, SAMPLE = 1_000_000, 100_000, 200
FORMS = ["Ltd", "Limited", "GmbH", "Inc.", "LLC", "S.A.", "B.V.", "Corp", "plc", "AG"]


def accuracy(queries: pd.DataFrame, register: pd.DataFrame) -> dict[str, Any]:
    """The truth is a group's CIK, so a subsidiary that is held back counts as missed."""
    truth, found = queries["sec_cik"], match(queries[["name"]], register)
    tops = [[each["id"] for each in top] for top in found["candidates"]]
    is_right = found["id"] == truth
    held = found[(found["decision"] == REVIEW) & is_right]
    wrong = found[(found["decision"] == MATCH) & ~is_right]
    true_names = truth.map(register.set_index("id")["name"]).fillna("")
    return {
        "queries": len(queries),
        "in the register": int(truth.notna().sum()),
        "knockon": _rates(truth, found["id"].where(found["decision"] == MATCH), tops),
        "cleanco and rapidfuzz": _rates(truth, *_baseline(queries, register)),
        "close calls": int((found["decision"] == REVIEW).sum()),
        "right, but held back": _kinds(held["reason"]).value_counts().to_dict(),
        "wrong": [
            [*row, true_names[at]] for at, *row in wrong[["name", "matched_name"]].itertuples()
        ],
    }


def _kinds(reasons: pd.Series) -> pd.Series:
    """Without the words that they quote."""
    return reasons.str.replace(r"( '|:).*", "", regex=True)


def _rates(truth: pd.Series, matched: pd.Series, tops: list[list[str]]) -> dict[str, float]:
    right, known = (matched == truth).sum(), truth.notna().sum()
    in_top = sum(firm in top for firm, top in zip(truth, tops, strict=True))
    rates = {"precision": right / matched.notna().sum(), "recall": right / known}
    return {
        name: round(float(rate), 4) for name, rate in {**rates, "top 5": in_top / known}.items()
    }


def _cleaned(name: str) -> str:
    return re.sub(" +", " ", utils.default_process(basename(basename(name))))


def _baseline(queries: pd.DataFrame, register: pd.DataFrame) -> tuple[pd.Series, list[list[str]]]:
    """Equal without the legal form is a match, and WRatio gives the top five."""
    names, ids = register["name"].map(_cleaned).tolist(), register["id"].tolist()
    asked = queries["name"].map(_cleaned)
    tops = [[ids[at] for *_, at in process.extract(name, names, limit=5)] for name in asked]
    return asked.map(dict(zip(names, ids, strict=True))), tops


def pairs(table: pd.DataFrame) -> dict[str, Any]:
    """Their labels serve sanctions screening, where Fund III "matches" Fund IV."""
    decisions = pd.Series(
        match(pd.DataFrame({"name": [one]}), pd.DataFrame({"id": ["a"], "name": [other]})).at[
            0, "decision"
        ]
        for one, other in zip(table["name1"], table["name2"], strict=True)
    ).set_axis(table.index)
    equal = table["name1"].map(_cleaned) == table["name2"].map(_cleaned)
    return {
        label: {each: int((decisions[rows] == each).sum()) for each in (MATCH, REVIEW, NEW)}
        | {"equal for cleanco": int(equal[rows].sum())}
        for label, rows in (("same", table["is_match"]), ("different", ~table["is_match"]))
    }


def invented(real: pd.Series, count: int, random: np.random.Generator) -> list[str]:
    """Distinct names: a made-up word, and up to three of a real register's, as common as there."""
    words = real.map(_cleaned).str.split().explode().dropna()
    words = words[words.str.isalpha() & (words.str.len() > 3)].to_numpy(object)
    drawn = [random.choice(words, 2 * count) for _ in range(5)]
    lengths = random.choice(4, 2 * count, p=[0.1, 0.4, 0.35, 0.15])
    stems: dict[str, None] = {}
    for start, end, *rest, length in zip(*drawn, lengths, strict=True):
        stems[" ".join([start[:4] + end[-3:], *rest[:length]]).title()] = None
        if len(stems) == count:
            break
    return [f"{stem} {FORMS[at % len(FORMS)]}" for at, stem in enumerate(stems)]


def speed(real: pd.Series) -> dict[str, Any]:
    """A third of the queries are in capitals, a third lack a letter, and a third are absent."""
    random, third = np.random.default_rng(0), QUERIES // 3
    names = invented(real, REGISTER + QUERIES - 2 * third, random)
    rows = random.choice(REGISTER, 2 * third, replace=False)
    gaps = random.integers(1, 7, third)
    asked = [names[row].upper() for row in rows[:third]]
    asked += [names[r][:at] + names[r][at + 1 :] for r, at in zip(rows[third:], gaps, strict=True)]
    queries = pd.DataFrame({"name": asked + names[REGISTER:]})
    register = pd.DataFrame({"id": np.arange(REGISTER).astype(str), "name": names[:REGISTER]})
    del names
    seconds, found = timed(partial(match, queries, register), time.process_time)
    peak = peak_gigabytes()
    in_top = [
        str(row) in [each["id"] for each in top]
        for row, top in zip(rows, found["candidates"], strict=False)
    ]
    sample = queries["name"].sample(SAMPLE, random_state=0).str.lower().tolist()
    choices = register["name"].str.lower().tolist()
    # RapidFuzz at its fastest: its simplest scorer, on many names at once, with nothing to clean.
    all_pairs = partial(process.cdist, sample, choices, scorer=fuzz.ratio, dtype=np.uint8)
    baseline = timed(all_pairs, time.process_time)[0] * QUERIES / SAMPLE
    return {
        "cpu seconds": round(seconds, 1),
        "peak gigabytes": round(peak, 2),
        "rapidfuzz cpu seconds": round(baseline),
        "times faster": round(baseline / seconds, 1),
        "capitals matched": round(float((found["decision"][:third] == MATCH).mean()), 4),
        "misspelt in the top 5": round(float(np.mean(in_top[third:])), 4),
        "absent but matched": int((found["decision"][2 * third :] == MATCH).sum()),
    }


def main(folder: Path) -> None:
    steps = Steps("names")
    queries = pd.read_csv(folder / "sec-queries.csv", dtype="str")
    register = pd.read_csv(folder / "sec-register.csv", dtype="str").rename(columns={"cik": "id"})
    sanctions = pd.read_csv(folder / "opensanctions-companies.csv")
    firms = queries["sec_cik"].fillna(queries["name"])
    tuning = firms.map(lambda firm: zlib.crc32(firm.encode()) % 2 == 0)
    steps.run("a million", partial(speed, register["name"]))
    steps.run("sec, tuning half", partial(accuracy, queries[tuning], register))
    steps.run("sec, held-out half", partial(accuracy, queries[~tuning], register))
    steps.run("opensanctions, tuning half", partial(pairs, sanctions[::2]))
    steps.run("opensanctions, held-out half", partial(pairs, sanctions[1::2]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
