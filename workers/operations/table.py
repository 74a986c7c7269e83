"""Every operation, with its options and its place at each front door.

The command line, Python and HTTP take their parameters, defaults and help from here.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from knockon.workers.operations.contagion.options import (
    GroupsOptions,
    PathsOptions,
    SimulateOptions,
    StressOptions,
    SystemicOptions,
)
from knockon.workers.operations.data.options import ImputeOptions, LoadOptions, SimilarOptions
from knockon.workers.operations.explain.options import ExplainOptions, WeightsOptions
from knockon.workers.operations.governance.options import (
    CompareOptions,
    OverrideOptions,
    PromoteOptions,
    RollbackOptions,
    VerifyOptions,
)
from knockon.workers.operations.options import Options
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
    from knockon.workers.operations.caller import Caller
    from knockon.workers.operations.contagion import orders as contagion
    from knockon.workers.operations.data import orders as data
    from knockon.workers.operations.explain import orders as explain
    from knockon.workers.operations.score import orders as score
    from knockon.workers.operations.train import orders as train
    from knockon.workers.runtime.cluster import Cluster, Order
else:
    contagion, data, explain = map(_OrdersOf, ("contagion", "data", "explain"))
    score, train = map(_OrdersOf, ("score", "train"))

Chosen = TypeVar("Chosen", bound=Options)


@dataclass(frozen=True)
class Absent:
    """In place of a command or a route."""

    why: str


@dataclass(frozen=True)
class Operation(Generic[Chosen]):
    name: str
    """Of its function in `knockon`."""
    help: str
    options: type[Chosen]
    _: KW_ONLY
    command: str | Absent
    route: str | Absent
    """Under `/v1/portfolios/{portfolio}`."""
    read_only: bool = False
    """A read-only token may ask for it. Over HTTP it then stores nothing, and trains nothing."""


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


_ROWS_FROM_A_PROGRAM = Absent("Its rows come from a program. `load --append` takes a file's.")

RUN = Operation(
    "run",
    "Load tables, train the active model in the worker, and write PDs, metrics and a report.",
    RunOptions,
    command="run",
    route=Absent("It is two jobs: POST /uploads, and then /models."),
)
LOAD = Operation(
    "load",
    "Make a portfolio equal to these tables, as a new revision.",
    LoadOptions,
    command="load",
    route="POST /uploads",
)
IMPUTE = JobOperation(
    "impute",
    "Fill the gaps in firms' numbers, each with an interval, apart from the reported values.",
    ImputeOptions,
    lambda: data.impute,
    command="impute",
    route="POST /imputations",
)
SIMILAR = Operation(
    "similar",
    "List the firms whose statements most resemble this one's, and what became of them.",
    SimilarOptions,
    command="similar",
    route=Absent("It may wait for a job. That is POST /similarity, and /peers reads the result."),
)

TRAIN = JobOperation(
    "train",
    "Train a model on a stored portfolio. The active model stays, unless you promote this one.",
    TrainOptions,
    lambda: train.train,
    command="train",
    route="POST /models",
)
EVALUATE = JobOperation(
    "evaluate",
    "Compare models over several seeds on one split. The graph's PDs stay as they are.",
    EvaluateOptions,
    lambda: train.evaluate,
    command="evaluate",
    route="POST /evaluations",
)
ADAPT = JobOperation(
    "adapt",
    "Make a new version of a maml or protonet model from a few confirmed cases.",
    AdaptOptions,
    lambda: train.adapt,
    command="adapt",
    route="POST /adaptations",
)
REFIT = JobOperation(
    "refit",
    "Train a validated model again on all the labels that have matured, for live use.",
    RefitOptions,
    lambda: train.refit,
    command="models refit",
    route="POST /refits",
)

SCORE = JobOperation(
    "score",
    "Score the portfolio as it is now with a saved model, and list the firms to watch.",
    ScoreOptions,
    lambda: score.score,
    command="score",
    route="POST /scorings",
)
SCORE_APPLICANT = JobOperation(
    "score_applicant",
    "Score and explain a new firm with its relations. It is not added to the portfolio.",
    Applicant,
    lambda: score.assess,
    command=_ROWS_FROM_A_PROGRAM,
    route="POST /applicants",
    read_only=True,
)
SCORE_TRANSACTIONS = JobOperation(
    "score_transactions",
    "Score new transactions against their firms' history. They are not added to it.",
    NewTransactions,
    lambda: score.assess,
    command=_ROWS_FROM_A_PROGRAM,
    route="POST /transaction-scores",
    read_only=True,
)
EXPLAIN = JobOperation(
    "explain",
    "Explain a firm's PD: its reasons, its network, and what would change it.",
    ExplainOptions,
    lambda: explain.explain,
    command="explain",
    route="POST /explanations",
    read_only=True,
)
WEIGHTS = JobOperation(
    "weights",
    "Show what an ametaw model relies on, overall and by group, and which labels it doubts.",
    WeightsOptions,
    lambda: explain.weights,
    command="weights",
    route="POST /weights",
    read_only=True,
)

PROMOTE = JobOperation(
    "promote",
    "Score the portfolio with a model, and make it the active one.",
    PromoteOptions,
    lambda: score.promote,
    command="models promote",
    route="POST /models/{model}/promotion",
)
ROLLBACK = JobOperation(
    "rollback",
    "Go back to the model that was active before this one.",
    RollbackOptions,
    lambda: score.rollback,
    command="models rollback",
    route="POST /rollback",
)
VERIFY = JobOperation(
    "verify",
    "Check that a model still gives its original scores from the data that it was trained on.",
    VerifyOptions,
    lambda: score.verify,
    command="models verify",
    route="POST /verifications",
)
COMPARE = Operation(
    "compare",
    "Compare two models on the test rows that they share, and on today's grades.",
    CompareOptions,
    command="models compare",
    route="GET /comparison",
    read_only=True,
)
OVERRIDE = Operation(
    "override",
    "Set a firm's final grade, until the override is withdrawn.",
    OverrideOptions,
    command="override",
    route="POST /overrides",
)

PATHS = JobOperation(
    "paths",
    "Show the strongest routes by which distress reaches a firm, or leaves it.",
    PathsOptions,
    lambda: contagion.paths,
    command="paths",
    route="POST /paths",
    read_only=True,
)
GROUPS = JobOperation(
    "groups",
    "Find connected clients, lenders' exposures to them, and guarantee circles.",
    GroupsOptions,
    lambda: contagion.groups,
    command="groups",
    route="POST /groups",
)
STRESS = JobOperation(
    "stress",
    "Spread a shock through the network: who loses what, who fails, and because of whom.",
    StressOptions,
    lambda: contagion.stress,
    command="stress",
    route="POST /stress-tests",
)
SYSTEMIC = JobOperation(
    "systemic",
    "Rank firms by the loss that their lone failure would cause, and by their vulnerability.",
    SystemicOptions,
    lambda: contagion.systemic,
    command="systemic",
    route="POST /systemic-rankings",
)
SIMULATE = JobOperation(
    "simulate",
    "Draw correlated defaults, run the cascade, and give each lender's loss distribution.",
    SimulateOptions,
    lambda: contagion.simulate,
    command="simulate",
    route="POST /simulations",
)
