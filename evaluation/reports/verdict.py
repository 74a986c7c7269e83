"""What a model's figures come to, in plain words and by fixed rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from knockon.evaluation.auc import ENOUGH_OUTCOMES
from knockon.evaluation.validation import CROSS_VALIDATION, SIGNIFICANCE

RANKING = {0.9: "very well", 0.8: "well", 0.7: "fairly well", 0: "weakly"}
"""The words for an AUC of at least this."""
CROWDED_GRADE = 0.4
CROSS_VALIDATED_SIGNIFICANCE = 0.005
"""Out-of-fold scores share labels, and stop and weigh the models. So noise passes this level about
as often as it passes 5% on test rows."""
REFERENCE = "reference"
MOSTLY = 0.5
"""From this weight, a blend rests on it."""
NO_BETTER_THAN_CHANCE = "Do not use this model: it is not shown to do better than guessing."
WHAT_TO_DO = (
    "Add more defaults, or columns that tell of risk, and check that a label of 1 means default. "
    "Then train again."
)


@dataclass(frozen=True)
class Verdict:
    headline: str
    concerns: list[str]
    advice: str | None = None


def beats_chance(record: Mapping[str, Any]) -> bool:
    """Whether the rows that a model did not learn from show that it ranks better than guessing.

    With few outcomes an AUC's interval means little. The validation and test rows must then pass
    a rank test together (van Elteren's), and the test rows may not point the wrong way.
    A model that rests on `reference` has evidence from other books, and need only point right.
    """
    names = [CROSS_VALIDATION] if record.get(CROSS_VALIDATION) else ["valid", "test"]
    parts = [part for name in names if (part := record[name]) and _has_auc(part)]
    if not parts or parts[-1]["auc"] <= 0.5:
        return False
    if _rests_on_reference(record) and _outcomes(parts[-1]) < ENOUGH_OUTCOMES:
        return True
    crossed = CROSS_VALIDATION in names
    if not crossed and _outcomes(parts[-1]) >= ENOUGH_OUTCOMES and parts[-1]["auc_interval"]:
        return bool(parts[-1]["auc_interval"][0] > 0.5)
    precisions = [12 * p["defaults"] * (p["n"] - p["defaults"]) / (p["n"] + 1) for p in parts]
    lead = sum(w * (part["auc"] - 0.5) for w, part in zip(precisions, parts, strict=True))
    level = CROSS_VALIDATED_SIGNIFICANCE if crossed else SIGNIFICANCE
    return bool(NormalDist().cdf(-lead / sum(precisions) ** 0.5) < level)


def chance_warning(record: Mapping[str, Any]) -> str | None:
    """What a user must be told of a model that is no better than chance."""
    return None if beats_chance(record) else f"{NO_BETTER_THAN_CHANCE} {WHAT_TO_DO}"


def _rests_on_reference(record: Mapping[str, Any]) -> bool:
    weights = (
        each["weight"] for each in record.get("candidates", ()) if each["model"] == REFERENCE
    )
    return sum(weights) >= MOSTLY or record.get("model") == REFERENCE


def _has_auc(part: Mapping[str, Any]) -> bool:
    return part["auc"] is not None


def _outcomes(part: Mapping[str, Any]) -> int:
    return int(min(part["defaults"], part["n"] - part["defaults"]))


def verdict(record: Mapping[str, Any]) -> Verdict:
    judged, concerns = record[record["judged_on"]], list(_concerns(record))
    if not beats_chance(record):
        return Verdict(NO_BETTER_THAN_CHANCE, concerns, WHAT_TO_DO)
    if _outcomes(judged) < ENOUGH_OUTCOMES:
        lacking = "defaults" if 2 * judged["defaults"] <= judged["n"] else "survivors"
        basis = "; its ranking rests mostly on the reference model" * _rests_on_reference(record)
        return Verdict(f"Too few {lacking} to judge this model{basis}.", concerns)
    ranking = next(words for least, words in RANKING.items() if judged["auc"] >= least)
    p = record["validation"]["level"]["p"]
    anchored = " for this sample, at the base rate given" if record["base_rate"] else ""
    if p < SIGNIFICANCE:
        level = f"but its PDs are too low{anchored}"
    elif p > 1 - SIGNIFICANCE:
        level = f"and its PDs err on the high side{anchored}"
    elif record["judged_on"] != "test":
        level = "on the rows that also set the level of its PDs"
    else:
        level = "and its mean PD agrees with the defaults that happened"
    return Verdict(f"The model ranks firms {ranking}, {level}.", concerns)


def _concerns(record: Mapping[str, Any]) -> Iterator[str]:
    validation, drift = record["validation"], record["drift"]
    if names := [fact["name"] for fact in record["hindsight"]]:
        yield f"Left out, for telling which firms lasted until today: {', '.join(names)}."
    if record["leaks"]:
        yield "The leak checks found signs that the data gives the label away."
    for other in record["challengers"]:
        if other["model"] != record["model"] and other["interval"] and other["interval"][0] <= 0:
            compared = "worse" if other["interval"][1] < 0 else "no better, beyond chance,"
            yield f"It ranks {compared} than the simpler {other['model']}."
    # The level is shared among the grades, so that one does not fail by chance in most reports.
    tested = [row for row in validation["grades"] if row["rows"]]
    level = SIGNIFICANCE / max(len(tested), 1)
    if low := [row["grade"] for row in tested if row["defaults"] and row["p"] < level]:
        yield f"More firms defaulted than the PDs allow in grade {', '.join(low)}."
    if (crowded := validation["concentration"]) and crowded["share"] > CROWDED_GRADE:
        yield f"Grade {crowded['grade']} holds {crowded['share']:.0%} of the firms."
    if drift and drift["level"] == "drifted":
        yield f"Today's PDs have drifted from those of the training rows (PSI {drift['psi']:.2f})."
