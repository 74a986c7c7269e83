"""What a model's figures come to, in plain words and by fixed rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evaluation.validation import SIGNIFICANCE

ENOUGH_OUTCOMES = 30
"""With fewer defaults, or fewer survivors, an AUC's interval is wider than about ±0.1."""
RANKING = {0.9: "very well", 0.8: "well", 0.7: "fairly well", 0: "weakly"}
"""The words for an AUC of at least this."""
CROWDED_GRADE = 0.4


@dataclass(frozen=True)
class Verdict:
    headline: str
    concerns: list[str]


def verdict(record: Mapping[str, Any]) -> Verdict:
    judged = record[record["judged_on"]]
    defaults, survivors = judged["defaults"], judged["n"] - judged["defaults"]
    concerns = list(_concerns(record))
    if min(defaults, survivors) < ENOUGH_OUTCOMES:
        lacking = "defaults" if defaults <= survivors else "survivors"
        return Verdict(f"Too few {lacking} to judge this model.", concerns)
    if not judged["auc_interval"] or judged["auc_interval"][0] <= 0.5:
        return Verdict(
            "Do not use this model: it is not shown to do better than guessing.", concerns
        )
    ranking = next(words for least, words in RANKING.items() if judged["auc"] >= least)
    p = record["validation"]["level"]["p"]
    if p < SIGNIFICANCE:
        level = "but its PDs are too low"
    elif p > 1 - SIGNIFICANCE:
        level = "and its PDs err on the high side"
    else:
        level = "and its mean PD agrees with the defaults that happened"
    return Verdict(f"The model ranks firms {ranking}, {level}.", concerns)


def _concerns(record: Mapping[str, Any]) -> Iterator[str]:
    validation, drift = record["validation"], record["drift"]
    if record["leaks"]:
        yield "The leak checks found signs that the data gives the label away."
    for other in record["challengers"]:
        if other["model"] != record["model"] and other["interval"] and other["interval"][0] <= 0:
            compared = "worse" if other["interval"][1] < 0 else "no better, beyond chance,"
            yield f"It ranks {compared} than the simpler {other['model']}."
    # The level is shared among the grades, so that one does not fail by chance in most reports.
    tested = [row for row in validation["grades"] if row["rows"]]
    if low := [row["grade"] for row in tested if row["p"] < SIGNIFICANCE / len(tested)]:
        yield f"More firms defaulted than the PDs allow in grade {', '.join(low)}."
    if (crowded := validation["concentration"]) and crowded["share"] > CROWDED_GRADE:
        yield f"Grade {crowded['grade']} holds {crowded['share']:.0%} of the firms."
    if drift and drift["level"] == "drifted":
        yield f"Today's PDs have drifted from those of the training rows (PSI {drift['psi']:.2f})."
