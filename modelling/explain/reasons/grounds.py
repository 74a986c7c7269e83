"""What may be given as a reason for high risk, however much the model makes of it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from knockon.modelling.explain.reasons.evidence import Evidence, Form
from knockon.modelling.explain.reasons.neighbours import channel_of
from knockon.modelling.explain.reasons.wording import Wording
from knockon.tabular.features.signs import COSTS, Sign, item_of, sign_of
from knockon.tabular.panel import Floats

_FOREIGN_STOP_WORDS = (
    "der die das dem den des ein eine einer und oder mit von für gegen nach auf aus bei ist wurde",
    "le la les un une du de et ou avec pour contre par dans sur est été au aux que qui",
    "el los las una del con por para contra en es fue se su il lo gli di da della dei contro che",
    "os do dos em um uma com foi het een van met voor tegen op werd na od za przez przeciwko się",
)
STOP_WORDS = (ENGLISH_STOP_WORDS - {"fire", "interest", "bill"}).union(
    *(words.split() for words in _FOREIGN_STOP_WORDS)
)
MIDDLE_RANK = 0.5


def form_of(wording: Wording) -> Form:
    return Form.WORD if wording.word else Form.CATEGORY if wording.indicator else Form.FIGURE


def known_sign(name: str) -> Sign:
    """Weak and failed counterparties are bad news too."""
    return Sign.RAISES if channel_of(name) else sign_of(name)


class Grounds:
    """A figure must be on the bad side of the usual one: by its known sign, else by the labels.

    A movement must be bad news in itself, and not merely less good than the peers'. A category, a
    word or a gap needs evidence. Where there were no labels, only unsigned figures go without.
    """

    def __init__(
        self, names: Sequence[str], wordings: Sequence[Wording], evidence: Evidence | None
    ) -> None:
        columns, shown = np.arange(len(names)), evidence or Evidence()
        signs = np.array([known_sign(name) for name in names])
        figure = np.array([form_of(wording) is Form.FIGURE for wording in wordings])
        high, low = (
            np.isin(columns, each) | (evidence is None) for each in (shown.high, shown.low)
        )
        # A plain amount mostly tells a firm's size. Stock or depreciation is no way to say "small",
        # and a large cost, or a debt that has a ratio to speak for it, needs the labels' support.
        items = [item_of(name) for name in names]
        amount = np.array([item not in (None, "total_assets") for item in items])
        in_ratios = {name.partition(".")[2].partition("/")[0] for name in names if "/" in name}
        sized = np.array([item in COSTS or item in in_ratios for item in items])
        unsigned = (signs == Sign.UNKNOWN) & figure & ~amount
        self._high = (unsigned & high) | ((signs == Sign.RAISES) & (high | ~sized))
        self._low = (unsigned & low) | (signs == Sign.LOWERS)
        self._neutral = np.array([_neutral(*pair) for pair in zip(names, wordings, strict=True)])
        telling = np.array([wording.word not in STOP_WORDS for wording in wordings])
        self._marks = np.isin(columns, list(shown.marks)) & telling
        self._gaps = np.isin(columns, list(shown.gaps))

    def allow(self, values: Floats, usual: Floats) -> NDArray[np.bool_]:
        """[rows, columns] Which values may be told. `usual` is the peers', or an earlier value."""
        high = self._high & (values > np.fmax(usual, self._neutral))
        low = self._low & (values < np.fmin(usual, self._neutral))
        return high | low | (self._marks & (values > 0)) | (self._gaps & np.isnan(values))


def _neutral(name: str, wording: Wording) -> float:
    """The value that is neither good news nor bad, if there is one."""
    if channel_of(name):
        return MIDDLE_RANK if name.endswith(".risk") else 0
    return 0 if wording.movement else np.nan
