"""What can be asked of scenarios."""

import re
from typing import TYPE_CHECKING, Any

from pydantic import Field

from knockon.portfolio.errors import InputError
from knockon.workers.operations.contagion.options import CREDIT_RULES, StressRequest
from knockon.workers.operations.options import DEVICE, MODEL_OR_ACTIVE, Options, Table, option

if TYPE_CHECKING:
    from knockon.contagion.network import Network
    from knockon.contagion.rules.contract import Rule

NO_RULE = "none"
NAME: str = option(..., "The scenario's name.", "NAME")
_AS_IN_STRESS: dict[str, Any] = StressRequest.model_fields


class ScenarioRow(Options, frozen=True):
    """A change for an `id`, a `region`, an `industry` or all; a failure; or a year's factor."""

    id: str | None = None
    region: str | None = None
    industry: str | None = None
    item: str | None = Field(None, description="A figure of the accounts, such as revenue.")
    change: str | float | None = Field(None, description="-20% or -0.2.")
    amount: float | None = Field(None, description="Or money to add, for one firm.")
    fails: bool | None = Field(None, description="The firm defaults, whatever its equity.")
    year: int | None = Field(None, description="From 1.")
    factor: float | None = Field(None, description="In standard deviations. Below 0 is bad.")
    correlation: float | None = Field(None, description="With the factor. By default 0.12.")


class ScenarioTable(Options, frozen=True):
    rows: Table[ScenarioRow] | None = option(
        None, "A table of changes or of yearly factors. Without one, nothing changes.", "[FILE]"
    )


class SaveScenarioOptions(ScenarioTable, frozen=True):
    """Store a scenario under a name, in place of any other of that name."""

    name: str = NAME

    def model_post_init(self, context: Any) -> None:
        if not re.fullmatch(r"\w([\w .%+-]{0,58}[\w%])?", self.name):
            raise InputError(
                f"{self.name!r} cannot name a scenario. Use up to 60 letters, digits, spaces and"
                " hyphens, such as retail-slump."
            )


class ScenariosOptions(Options, frozen=True):
    """List the stored scenarios."""


class ScenarioOptions(Options, frozen=True):
    """Show a stored scenario, and the rules by which its changes reach the rest of the accounts."""

    name: str = NAME


class DeleteScenarioOptions(Options, frozen=True):
    """Delete a stored scenario. The results of its runs stay."""

    name: str = NAME


class RunScenarioOptions(Options, frozen=True):
    """Run a scenario: PDs, grades and expected loss, in a direct part and the network's."""

    name: str = NAME
    model: str | None = MODEL_OR_ACTIVE
    device: str = DEVICE
    rule: str | None = option(
        None,
        f"{CREDIT_RULES}; supply, for lost output; or {NO_RULE}.",
        panel="Rule",
        shown_default="eisenberg-noe, or supply where nothing is owed",
    )
    capital_ratio: float = _AS_IN_STRESS["capital_ratio"]
    recovery: float | None = _AS_IN_STRESS["recovery"]
    alpha: float | None = _AS_IN_STRESS["alpha"]
    beta: float | None = _AS_IN_STRESS["beta"]
    essential_share: float | None = _AS_IN_STRESS["essential_share"]

    def model_post_init(self, context: Any) -> None:
        self._named(self.rule or ("eisenberg-noe" if self.essential_share is None else "supply"))

    def rule_for(self, network: "Network") -> "Rule | None":
        if self.rule:
            return self._named(self.rule)
        if network.owed.any() and self.essential_share is None:
            return self._named("eisenberg-noe")
        return self._named("supply" if network.of_type("supplies")["amount"].any() else NO_RULE)

    def _named(self, rule: str) -> "Rule | None":
        settings = self.model_dump(include=set(_AS_IN_STRESS) - {"rule"})
        if rule == NO_RULE:
            StressRequest(**settings)
            return None
        return StressRequest(rule=rule, **settings).stress_rule()
