"""What each analysis can be asked. Options that cannot be met raise `InputError` when made."""

from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from knockon.portfolio.errors import InputError
from knockon.workers.operations.options import AS_OF, FIRM, SEED, Options, Table, option

if TYPE_CHECKING:
    from knockon.contagion.groups.connected import Thresholds
    from knockon.contagion.paths import Query
    from knockon.contagion.rules import CreditRule
    from knockon.contagion.rules.contract import Rule
    from knockon.contagion.simulation.simulate import Simulation

CREDIT_RULES = "eisenberg-noe, furfine, rogers-veraart or debtrank"
RULE_SETTINGS = {
    "recovery": "furfine: what claims on a failed firm keep.",
    "alpha": "rogers-veraart: what external assets keep.",
    "beta": "rogers-veraart: what network claims keep.",
    "essential_share": "supply: the share of costs that makes an input essential.",
    "capital_ratio": "A firm fails once its equity is down to this share of its assets.",
}
LONGEST_NAME = 100
SHOCK_TABLE = "shock_rows"
"""Not `shock`, since `--out` would then write over many a user's own file."""

_rule = partial(option, panel="Rule")
_kept = partial(_rule, None, shown_default="0.55")
_correlation = partial(option, panel="Asset correlations, which add up")


class LossOptions(Options, frozen=True):
    as_of: date | None = AS_OF
    textbook: bool = _rule(False, "Ignore lgd, and take a firm without equity to have failed.")


class PathsOptions(LossOptions, frozen=True):
    """Show the strongest routes by which distress reaches a firm, or leaves it."""

    id: str = FIRM
    direction: Literal["in", "out"] | None = option(
        None, "Routes that reach the firm, or leave it.", shown_default="in"
    )
    to: str | None = option(None, "Routes from the firm to this one.", metavar="ID")
    top: int = option(10, "How many routes.", "--top", "-k")
    max_hops: int = option(4, "The longest route.")
    assumed_strength: float = option(0.1, "Of a relation without an amount.")

    def model_post_init(self, context: Any) -> None:
        if self.to is not None and self.direction == "in":
            raise InputError(
                "--to follows routes out of the firm. For routes into it, swap the ids."
            )
        self.query()

    def query(self) -> "Query":
        from knockon.contagion.paths import Query

        outward = self.to is not None or self.direction == "out"
        return Query(
            source=self.id if outward else None,
            target=self.to if outward else self.id,
            k=self.top,
            max_hops=self.max_hops,
            assumed_strength=self.assumed_strength,
        )


class GroupsOptions(Options, frozen=True):
    """Find connected clients, lenders' exposures to them, and guarantee circles."""

    control: float = option(0.5, "The share of votes beyond which one controls.")
    dependence: float = option(0.5, "The share of revenue or costs from which one depends.")
    limit: float = option(0.25, "The share of its capital a lender may have out.")
    as_of: date | None = AS_OF

    def model_post_init(self, context: Any) -> None:
        self.thresholds()

    def thresholds(self) -> "Thresholds":
        from knockon.contagion.groups.connected import Thresholds

        return Thresholds(control=self.control, dependence=self.dependence, limit=self.limit)


class RuleOptions(LossOptions, frozen=True):
    """A setting of None keeps the rule's default."""

    rule: str = _rule("eisenberg-noe", f"{CREDIT_RULES}.")
    recovery: float | None = _kept(RULE_SETTINGS["recovery"])
    alpha: float | None = _kept(RULE_SETTINGS["alpha"])
    beta: float | None = _kept(RULE_SETTINGS["beta"])
    capital_ratio: float = _rule(0.0, RULE_SETTINGS["capital_ratio"], ge=0, lt=1)

    def credit_rule(self) -> "CreditRule":
        from knockon.contagion.rules import credit_rule_named

        return credit_rule_named(self.rule, **self._settings())

    def _settings(self) -> dict[str, float | None]:
        return {"recovery": self.recovery, "alpha": self.alpha, "beta": self.beta}


class AnyRuleOptions(RuleOptions, frozen=True):
    """For the analyses that can follow lost output as well as debts."""

    rule: str = _rule("eisenberg-noe", f"{CREDIT_RULES}; or supply, for lost output.")
    essential_share: float | None = _rule(
        None, RULE_SETTINGS["essential_share"], shown_default="0.25"
    )

    def model_post_init(self, context: Any) -> None:
        self.stress_rule()

    def stress_rule(self) -> "Rule":
        from knockon.contagion.rules import rule_named

        return rule_named(self.rule, **self._settings(), essential_share=self.essential_share)


class BuyerOptions(AnyRuleOptions, frozen=True):
    buyer: str | None = _rule(
        None, "supply: count only what this firm loses to its suppliers.", "--for", metavar="ID"
    )

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if self.buyer is not None and self.rule != "supply":
            raise InputError("--for follows a buyer's suppliers. Add --rule supply.")


class PdRow(Options, frozen=True):
    id: str
    pd: float | None


_pds = partial(option, None, "A table of id and pd. By default, the stored PDs.", "--pd")


class SystemicRequest(BuyerOptions, frozen=True):
    """What the job is asked. Any table of PDs travels as a file."""

    tolerance: float = _rule(
        0.01, "supply: by how much a loss may be too high, in a large network.", ge=0, lt=1
    )


class SystemicOptions(SystemicRequest, frozen=True):
    """Rank firms by the loss that their lone failure would cause, to all others or to one buyer."""

    pds: Table[PdRow] | None = _pds()


def check_name(name: str | None) -> None:
    if name and not name.isprintable():
        raise InputError("An analysis's name is one line of printable characters.")


class Keeping(Options, frozen=True):
    name: str | None = option(None, "A name to keep it under, for good.", max_length=LONGEST_NAME)
    keep: bool = option(True, "Store it as an analysis.", "--keep/--no-keep")

    def model_post_init(self, context: Any) -> None:
        check_name(self.name)
        if self.name and not self.keep:
            raise InputError("A stress test that is not stored can have no --name.")


class StressRequest(AnyRuleOptions, Keeping, frozen=True):
    """What the job is asked. Its shock travels as a file."""

    def model_post_init(self, context: Any) -> None:
        AnyRuleOptions.model_post_init(self, context)
        Keeping.model_post_init(self, context)


class ShockRow(Options, frozen=True):
    """A firm by its `id`, or all of a `region` and `industry`; and its `loss` or `share`."""

    id: str | None = None
    region: str | None = None
    industry: str | None = None
    loss: float | None = Field(None, description="An amount of money.")
    share: float | None = Field(None, description="From 0 to 1.")
    fails: bool | None = Field(None, description="The firm defaults, whatever its equity.")


class StressOptions(StressRequest, frozen=True):
    """Spread a shock through the network: who loses what, who fails, and because of whom."""

    shock: Table[ShockRow] = option(
        ..., "A table of id, or region or industry, with loss, share or fails."
    )


class SimulateRequest(BuyerOptions, frozen=True):
    """What the job is asked. Any table of PDs travels as a file."""

    total_pds: bool | None = option(
        None,
        "Whether the PDs already count defaults caused by other firms.",
        "--total-pds/--own-pds",
        shown_default="total if they are Knockon's",
    )
    scenarios: int = option(10_000, "How many to draw.")
    seed: int = SEED
    confidence: float = option(0.99, "The level of VaR and expected shortfall.")
    correlation: float = _correlation(0.12, "Between any two firms.")
    industry_correlation: float = _correlation(0.05, "Within an industry.")
    region_correlation: float = _correlation(0.03, "Within a region.")
    shards: int | None = option(None, "Jobs to share the work. The result is the same.")

    def model_post_init(self, context: Any) -> None:
        from knockon.contagion.simulation.shards import BLOCKS

        if self.shards is not None and not 1 <= self.shards <= BLOCKS:
            raise InputError(f"--shards must be between 1 and {BLOCKS}, not {self.shards}.")
        if self.total_pds is not None and self.rule == "supply":
            raise InputError(
                "--total-pds and --own-pds have no meaning under the rule supply, which draws each"
                " firm at its PD and stops no other. Leave them out."
            )
        super().model_post_init(context)
        self.simulation(knockons=True)

    def simulation(self, *, knockons: bool) -> "Simulation":
        """Unless `total_pds` says otherwise, only Knockon's PDs are taken to count contagion."""
        from knockon.contagion.simulation.copula import Correlations
        from knockon.contagion.simulation.simulate import Simulation

        shares = (self.correlation, self.industry_correlation, self.region_correlation)
        return Simulation(
            scenarios=self.scenarios,
            seed=self.seed,
            confidence=self.confidence,
            correlations=Correlations(*shares),
            total_pds=knockons if self.total_pds is None else self.total_pds,
        )


class SimulateOptions(SimulateRequest, frozen=True):
    """Draw correlated defaults, run the cascade, and give the distribution of the losses."""

    pds: Table[PdRow] | None = _pds()


class ShardRequest(Options, frozen=True):
    plan: str
    shard: int
    shards: int
    supply: bool = False
