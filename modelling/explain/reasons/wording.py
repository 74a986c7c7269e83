"""How one feature's value is put in a sentence."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isnan

from knockon.modelling.explain.reasons.vocabulary import number, percent


@dataclass(frozen=True)
class Wording:
    topic: str
    says: Callable[[float], str]
    """What a value says of the firm."""
    missing: str
    brief: Callable[[float], str] = number
    """A value on its own, for comparison."""
    usual: Callable[[float], str] | None = None
    """What the peers' median says, where their bare figure would read badly."""
    indicator: bool = False
    peers: str = "peers"
    companion: str | None = None
    """Another feature, which can make for a better sentence."""
    together: Callable[[float, float], str | None] = lambda value, companion: None
    """That sentence, if there is one."""
    comparable: bool = True
    """Whether the value of a year before is worth quoting. That of a change is not."""

    def against_peers(self, value: float, companion: float, typical: float) -> str:
        said = self._said(value, companion)
        if isnan(value) or isnan(typical):
            return said
        if self.indicator:
            return f"{said}, {'like' if value else 'unlike'} {percent(typical)} of {self.peers}"
        usual = self.usual(typical) if self.usual else f"{self.peers} {self.brief(typical)}"
        return f"{said}; {usual}"

    def against_before(self, value: float, companion: float, before: float) -> str:
        said = self._said(value, companion)
        if isnan(value) or isnan(before) or self.indicator or not self.comparable:
            return said
        return f"{said} (was {self.brief(before)})"

    def _said(self, value: float, companion: float) -> str:
        said = self.together(value, companion) or (
            self.missing if isnan(value) else self.says(value)
        )
        return said[0].upper() + said[1:]
