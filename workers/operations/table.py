"""Every operation, with its options and its place at each front door.

The command line, Python and HTTP take their parameters, defaults and help from the class of
options, whose docstring is the help of the operation.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from knockon.workers.operations.analyses.options import (
    AnalysesOptions,
    CompareStressOptions,
    DeleteAnalysisOptions,
    DeleteModelOptions,
    MarkOptions,
    PruneOptions,
    ReopenOptions,
    RerunOptions,
    RetentionOptions,
    SetRetentionOptions,
)
from knockon.workers.operations.contagion.options import (
    GroupsOptions,
    PathsOptions,
    SimulateOptions,
    StressOptions,
    SystemicOptions,
)
from knockon.workers.operations.data.options import (
    ImputeOptions,
    LoadOptions,
    SimilarOptions,
    UndoOptions,
)
from knockon.workers.operations.enrich.options import EnrichOptions
from knockon.workers.operations.explain.options import ExplainOptions, WeightsOptions
from knockon.workers.operations.governance.options import (
    AcceptOptions,
    CompareOptions,
    OverrideOptions,
    PromoteOptions,
    ProposalsOptions,
    ProposeOptions,
    RejectOptions,
    RequireApprovalOptions,
    RollbackOptions,
    VerifyOptions,
)
from knockon.workers.operations.memo.options import MemoOptions
from knockon.workers.operations.names.options import (
    AliasesOptions,
    DecideOptions,
    MatchOptions,
    UndoAliasOptions,
)
from knockon.workers.operations.options import Options
from knockon.workers.operations.provisions.options import ProvisionsOptions
from knockon.workers.operations.remedies.options import (
    MitigateOptions,
    ReconstructOptions,
    ReverseOptions,
    SupportOptions,
)
from knockon.workers.operations.scenarios.options import (
    DeleteScenarioOptions,
    RunScenarioOptions,
    SaveScenarioOptions,
    ScenarioOptions,
    ScenariosOptions,
)
from knockon.workers.operations.score.options import Applicant, NewTransactions, ScoreOptions
from knockon.workers.operations.train.options import (
    AdaptOptions,
    EvaluateOptions,
    RefitOptions,
    RunOptions,
    TrainOptions,
)


@dataclass(frozen=True)
class _OrdersOf:
    """A subject's `orders` module. It needs pandas and Neo4j, so it is imported on first use."""

    subject: str

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(f"{__package__}.{self.subject}.orders"), name)


if TYPE_CHECKING:
    from knockon.workers.operations.analyses import orders as analyses
    from knockon.workers.operations.caller import Caller
    from knockon.workers.operations.contagion import orders as contagion
    from knockon.workers.operations.data import orders as data
    from knockon.workers.operations.governance import orders as governance
    from knockon.workers.operations.memo import orders as memo
    from knockon.workers.operations.names import orders as names
    from knockon.workers.operations.provisions import orders as provisions
    from knockon.workers.operations.remedies import orders as remedies
    from knockon.workers.operations.scenarios import orders as scenarios
    from knockon.workers.operations.score import orders as score
    from knockon.workers.operations.train import orders as train
    from knockon.workers.runtime.cluster import Cluster, Order
else:
    analyses = _OrdersOf("analyses")
    contagion = _OrdersOf("contagion")
    data = _OrdersOf("data")
    governance = _OrdersOf("governance")
    names = _OrdersOf("names")
    score = _OrdersOf("score")
    train = _OrdersOf("train")
    provisions = _OrdersOf("provisions")
    remedies = _OrdersOf("remedies")
    memo = _OrdersOf("memo")
    scenarios = _OrdersOf("scenarios")

Chosen = TypeVar("Chosen", bound=Options)


@dataclass(frozen=True)
class Absent:
    """In place of a command or a route."""

    why: str


@dataclass(frozen=True)
class Operation(Generic[Chosen]):
    name: str
    """Of its function in `knockon`, and of its command."""
    options: type[Chosen]
    route: str | Absent
    """Under `/v1/portfolios/{portfolio}`."""
    _: KW_ONLY
    command: str | Absent | None = None
    """If that is not its name."""
    read_only: bool = False
    """A read-only token may ask for it. Over HTTP it then stores nothing, and trains nothing."""

    @property
    def help(self) -> str:
        return str(self.options.__doc__)


@dataclass(frozen=True)
class JobOperation(Operation[Chosen]):
    """An operation that is one job of a worker's."""

    ordered_by: "Callable[[], Callable[[Caller, Chosen], Order]]"

    def order(
        self, cluster: "Cluster", portfolio: str | None, options: Chosen, user: str | None = None
    ) -> "Order":
        """What can be refused at once is refused here."""
        from knockon.workers.operations.caller import Caller

        return self.ordered_by()(Caller(cluster, portfolio, user), options)


_TWO_JOBS = Absent("It is two jobs: POST /uploads, and then /models.")
_MAY_WAIT = Absent("It may wait for a job. That is POST /similarity, and /peers reads the result.")
_TOO_LARGE = Absent("A register's files take gigabytes, so they are read where they lie.")
_FROM_A_PROGRAM = Absent("Its rows come from a program. `load --append` takes a file's.")

RUN = Operation("run", RunOptions, _TWO_JOBS)
LOAD = Operation("load", LoadOptions, "POST /uploads")
UNDO = JobOperation("undo", UndoOptions, "POST /undo", lambda: data.undo)
ENRICH = Operation("enrich", EnrichOptions, _TOO_LARGE)
IMPUTE = JobOperation("impute", ImputeOptions, "POST /imputations", lambda: train.impute)
SIMILAR = Operation("similar", SimilarOptions, _MAY_WAIT)

MATCH = JobOperation("match", MatchOptions, "POST /matches", lambda: names.match, read_only=True)
ALIASES = Operation(
    "aliases", AliasesOptions, "GET /aliases", command="aliases list", read_only=True
)
DECIDE_ALIASES = JobOperation(
    "decide_aliases", DecideOptions, "POST /aliases", lambda: names.decide, command="aliases decide"
)
UNDO_ALIAS = JobOperation(
    "undo_alias",
    UndoAliasOptions,
    "POST /alias-undoings",
    lambda: names.undo,
    command="aliases undo",
)

TRAIN = JobOperation("train", TrainOptions, "POST /models", lambda: train.train)
EVALUATE = JobOperation("evaluate", EvaluateOptions, "POST /evaluations", lambda: train.evaluate)
ADAPT = JobOperation("adapt", AdaptOptions, "POST /adaptations", lambda: train.adapt)
REFIT = JobOperation(
    "refit", RefitOptions, "POST /refits", lambda: train.refit, command="models refit"
)

SCORE = JobOperation("score", ScoreOptions, "POST /scorings", lambda: score.score)
SCORE_APPLICANT = JobOperation(
    "score_applicant",
    Applicant,
    "POST /applicants",
    lambda: score.assess,
    command=_FROM_A_PROGRAM,
    read_only=True,
)
SCORE_TRANSACTIONS = JobOperation(
    "score_transactions",
    NewTransactions,
    "POST /transaction-scores",
    lambda: score.assess,
    command=_FROM_A_PROGRAM,
    read_only=True,
)
EXPLAIN = JobOperation(
    "explain", ExplainOptions, "POST /explanations", lambda: score.explain, read_only=True
)
WEIGHTS = JobOperation(
    "weights", WeightsOptions, "POST /weights", lambda: score.weights, read_only=True
)

PROMOTE = JobOperation(
    "promote",
    PromoteOptions,
    "POST /models/{model}/promotion",
    lambda: score.promote,
    command="models promote",
)
ROLLBACK = JobOperation(
    "rollback", RollbackOptions, "POST /rollback", lambda: score.rollback, command="models rollback"
)
VERIFY = JobOperation(
    "verify", VerifyOptions, "POST /verifications", lambda: score.verify, command="models verify"
)
COMPARE = Operation(
    "compare", CompareOptions, "GET /comparison", command="models compare", read_only=True
)
OVERRIDE = Operation("override", OverrideOptions, "POST /overrides")
REQUIRE_APPROVAL = Operation(
    "require_approval",
    RequireApprovalOptions,
    Absent("Whoever could turn it off would have a way round it."),
    command="proposals require",
)
PROPOSALS = Operation(
    "proposals", ProposalsOptions, "GET /proposals", command="proposals list", read_only=True
)
PROPOSE = Operation("propose", ProposeOptions, "POST /proposals", command="proposals add")
ACCEPT = JobOperation(
    "accept",
    AcceptOptions,
    "POST /proposals/{proposal}/acceptance",
    lambda: governance.accept,
    command="proposals accept",
)
REJECT = Operation(
    "reject", RejectOptions, "POST /proposals/{proposal}/rejection", command="proposals reject"
)

PATHS = JobOperation("paths", PathsOptions, "POST /paths", lambda: contagion.paths, read_only=True)
GROUPS = JobOperation("groups", GroupsOptions, "POST /groups", lambda: contagion.groups)
STRESS = JobOperation(
    "stress", StressOptions, "POST /stress-tests", lambda: contagion.stress, read_only=True
)
SYSTEMIC = JobOperation(
    "systemic", SystemicOptions, "POST /systemic-rankings", lambda: contagion.systemic
)
SIMULATE = JobOperation(
    "simulate", SimulateOptions, "POST /simulations", lambda: contagion.simulate
)

_ONE = "/analyses/{analysis}"
ANALYSES = Operation(
    "analyses", AnalysesOptions, "GET /analyses", command="analyses list", read_only=True
)
REOPEN = Operation("reopen", ReopenOptions, f"GET {_ONE}", command="analyses show", read_only=True)
RERUN = JobOperation(
    "rerun",
    RerunOptions,
    "POST /stress-reruns",
    lambda: analyses.rerun,
    command="analyses rerun",
    read_only=True,
)
COMPARE_STRESS = Operation(
    "compare_stress",
    CompareStressOptions,
    "GET /stress-comparison",
    command="analyses compare",
    read_only=True,
)
MARK_ANALYSIS = Operation("mark_analysis", MarkOptions, f"PATCH {_ONE}", command="analyses mark")
DELETE_ANALYSIS = Operation(
    "delete_analysis", DeleteAnalysisOptions, f"DELETE {_ONE}", command="analyses delete"
)
DELETE_MODEL = Operation(
    "delete_model", DeleteModelOptions, "DELETE /models/{model}", command="models delete"
)
RETENTION = Operation(
    "retention", RetentionOptions, "GET /retention", command="retention show", read_only=True
)
SET_RETENTION = Operation(
    "set_retention", SetRetentionOptions, "PATCH /retention", command="retention set"
)
PRUNE = Operation("prune", PruneOptions, "DELETE /expired-analyses", command="retention prune")

REVERSE = JobOperation(
    "reverse", ReverseOptions, "POST /reverse-stress-tests", lambda: remedies.reverse
)
SUPPORT = JobOperation("support", SupportOptions, "POST /support-plans", lambda: remedies.support)
MITIGATE = JobOperation("mitigate", MitigateOptions, "POST /mitigations", lambda: remedies.mitigate)
RECONSTRUCT = JobOperation(
    "reconstruct", ReconstructOptions, "POST /reconstructions", lambda: remedies.reconstruct
)

PROVISIONS = JobOperation(
    "provisions", ProvisionsOptions, "POST /provisions", lambda: provisions.provisions
)
MEMO = JobOperation("memo", MemoOptions, "POST /memos", lambda: memo.memo, read_only=True)
SAVE_SCENARIO = Operation(
    "save_scenario", SaveScenarioOptions, "PUT /scenarios/{name}", command="scenarios save"
)
SCENARIOS = Operation(
    "scenarios", ScenariosOptions, "GET /scenarios", command="scenarios list", read_only=True
)
SCENARIO = Operation(
    "scenario", ScenarioOptions, "GET /scenarios/{name}", command="scenarios show", read_only=True
)
DELETE_SCENARIO = Operation(
    "delete_scenario", DeleteScenarioOptions, "DELETE /scenarios/{name}", command="scenarios delete"
)
RUN_SCENARIO = JobOperation(
    "run_scenario",
    RunScenarioOptions,
    "POST /scenario-runs",
    lambda: scenarios.run,
    command="scenarios run",
)
