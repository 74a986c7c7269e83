"""Whether a what-if moves the PD against what finance knows."""

from collections.abc import Mapping

import numpy as np

from knockon.modelling.explain.case import ROUNDING, Case
from knockon.modelling.explain.reasons.wording import label
from knockon.modelling.explain.what_if import supposing
from knockon.tabular.features.signs import sign_of_figure

REMEDY = "Train with --monotone for a model that respects the known signs."
AT_ZERO = "A ratio over zero cannot be worked out, and the model reads it as a gap."


def sign_warning(before: Case, after: Case, typed: Mapping[str, str | float]) -> str | None:
    """`after` is `before` with the `typed` values. They are judged together where all are bad
    news, or all good, and otherwise each on its own.
    """
    alone = [supposing(before, {name: value}) for name, value in typed.items()]
    news = [_news(changes[0]) for _, changes in alone]
    scenarios = [
        (case, changes[:1], sign) for (case, changes), sign in zip(alone, news, strict=True)
    ]
    if len(set(news)) == 1:
        scenarios = [(after, [changes[0] for _, changes in alone], news[0])]
    for case, changes, sign in scenarios:
        if sign and sign * (case.log_odds[0] - before.log_odds[0]) < -ROUNDING:
            moves = " and ".join(
                f"{'a rise' if each['to'] > each['from'] else 'a fall'} in {label(each['column'])}"
                for each in changes
            )
            should, does = ("raise", "lowers") if sign > 0 else ("lower", "raises")
            at_zero = any(each["from"] * each["to"] == 0 for each in changes)
            return (
                f"This goes against the known sign: {moves}{'' if case is after else ' alone'}"
                f" should {should} the risk, and the model {does} the PD. Do not rely on that move."
                f" {f'{AT_ZERO} ' * at_zero}{REMEDY}"
            )
    return None


def _news(change: Mapping[str, object]) -> int:
    """1 if the change is bad news, -1 if it is good, and 0 if that is not known."""
    old, new = change["from"], change["to"]
    if not (isinstance(old, float) and isinstance(new, float)):
        return 0
    return int(np.sign(new - old)) * sign_of_figure(str(change["column"]))
