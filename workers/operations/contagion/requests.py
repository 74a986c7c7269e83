"""What each analysis can be asked. A request that cannot be met raises `InputError` when made."""

from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, Field

from knockon.contagion.groups.connected import Thresholds
from knockon.contagion.paths import Query
from knockon.contagion.rules import CreditRule, EisenbergNoe, credit_rule_named, rule_named
from knockon.contagion.rules.contract import Rule
from knockon.contagion.simulation.copula import Correlations
from knockon.contagion.simulation.shards import BLOCKS
from knockon.contagion.simulation.simulate import Simulation
from knockon.portfolio.errors import InputError
from knockon.workers.operations.options import Options, Seed


class Request(Options, frozen=True):
    """Without `as_of`, all that is stored counts."""

    as_of: date | None = None


class LossRequest(Request, frozen=True):
    textbook: bool = Field(
        False, description="Ignore `lgd`, and take a firm without equity to have failed."
    )


class PathsRequest(LossRequest, frozen=True):
    """Routes into the firm, unless `direction` is "out" or they run `to` another."""

    id: str
    direction: Literal["in", "out"] | None = None
    to: str | None = None
    top: int = Query.k
    max_hops: int = Query.max_hops
    assumed_strength: float = Query.assumed_strength

    def model_post_init(self, context: Any) -> None:
        if self.to is not None and self.direction == "in":
            raise InputError(
                "--to follows routes out of the firm. For routes into it, swap the ids."
            )
        self.query()

    def query(self) -> Query:
        outward = self.to is not None or self.direction == "out"
        return Query(
            source=self.id if outward else None,
            target=self.to if outward else self.id,
            k=self.top,
            max_hops=self.max_hops,
            assumed_strength=self.assumed_strength,
        )


class GroupsRequest(Request, frozen=True):
    control: float = Thresholds.control
    dependence: float = Thresholds.dependence
    limit: float = Thresholds.limit

    def model_post_init(self, context: Any) -> None:
        self.thresholds()

    def thresholds(self) -> Thresholds:
        return Thresholds(control=self.control, dependence=self.dependence, limit=self.limit)


class RuleRequest(LossRequest, frozen=True):
    """A setting of None keeps the rule's default."""

    rule: str = EisenbergNoe.name
    recovery: float | None = None
    alpha: float | None = None
    beta: float | None = None

    def credit_rule(self) -> CreditRule:
        return credit_rule_named(self.rule, **self._settings())

    def _settings(self) -> dict[str, float | None]:
        return {"recovery": self.recovery, "alpha": self.alpha, "beta": self.beta}


class StressRequest(RuleRequest, frozen=True):
    essential_share: float | None = None

    def model_post_init(self, context: Any) -> None:
        self.stress_rule()

    def stress_rule(self) -> Rule:
        return rule_named(self.rule, **self._settings(), essential_share=self.essential_share)


class SystemicRequest(RuleRequest, frozen=True):
    def model_post_init(self, context: Any) -> None:
        self.credit_rule()


class SimulateRequest(RuleRequest, frozen=True):
    """Without `shards`, there are as many as the work is worth and the workers can use."""

    scenarios: int = Simulation.scenarios
    seed: Seed = Simulation.seed
    confidence: float = Simulation.confidence
    correlation: float = Correlations.economy
    industry_correlation: float = Correlations.industry
    region_correlation: float = Correlations.region
    total_pds: bool | None = None
    shards: int | None = None

    def model_post_init(self, context: Any) -> None:
        if self.shards is not None and not 1 <= self.shards <= BLOCKS:
            raise InputError(f"--shards must be between 1 and {BLOCKS}, not {self.shards}.")
        self.credit_rule()
        self.simulation(knockons=True)

    def simulation(self, *, knockons: bool) -> Simulation:
        """Unless `total_pds` says otherwise, only Knockon's PDs are taken to count contagion."""
        shares = (self.correlation, self.industry_correlation, self.region_correlation)
        return Simulation(
            scenarios=self.scenarios,
            seed=self.seed,
            confidence=self.confidence,
            correlations=Correlations(*shares),
            total_pds=knockons if self.total_pds is None else self.total_pds,
        )


class ShardRequest(BaseModel):
    plan: str
    shard: int
    shards: int
