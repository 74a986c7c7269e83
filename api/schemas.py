"""What the API answers with. What it is asked with are the use cases' own options."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from knockon.api.errors import Error, code_of, status_of
from knockon.graphstore.jobs import records
from knockon.graphstore.jobs.records import State

Standing = Literal["live", "default", "cured", "exited", "stale"]
Outdated = Annotated[str | None, Field(description="Set if the PDs are older than the data.")]
Unvalidated = Annotated[
    str | None, Field(description="Set if the level of the PDs is not validated on this book.")
]


class Portfolio(BaseModel):
    name: str
    revision: int
    loaded: str
    loaded_by: str | None = Field(None, description="Who made this revision.")
    undoes: int | None = Field(None, description="The revision that this one took back.")
    as_of: str | None = Field(description="The day of its results.")
    relations_as_of: str | None = Field(description="The day on which its relations are read.")
    unit: str | None = Field(description="What its amounts are in, such as `EUR thousands`.")
    entities: int
    statements: int
    relations: int
    events: int
    labels: int
    transactions: int
    model: str | None = Field(description="The active one.")
    outdated: Outdated
    unvalidated: Unvalidated = None
    schedule: str | None
    needs_approval: bool = Field(description="Of its promotions and overrides, by a second person.")
    synthetic: bool


class FirmBrief(BaseModel):
    id: str
    name: str | None
    type: str | None = Field(description="enterprise, supplier, lender or person; or several.")
    region: str | None
    industry: str | None
    pd: float | None
    grade: str | None = Field(description="The model's.")
    final_grade: str | None = Field(description="`default`, else an override, else `grade`.")
    standing: Standing
    live: bool = Field(description="Its standing is `live` or `cured`.")
    unrated: str | None = Field(description="Why the model gives it no PD.")
    exposure: float | None
    expected_loss: float | None


class Score(BaseModel):
    id: str
    date: str | None
    as_of: str | None
    pd: float | None
    unrated: str | None
    pd_low: float | None
    pd_high: float | None
    grade: str | None
    reasons: list[str] | None
    exposure: float | None
    expected_loss: float | None


class Firm(FirmBrief):
    attributes: dict[str, Any] = Field(description="Its other columns.")
    model: str | None
    revision: int
    as_of: str | None
    outdated: Outdated
    unvalidated: Unvalidated = None
    has_suppliers: bool
    score: Score | None


class Relation(BaseModel):
    type: str
    source: str
    target: str
    count: int = Field(description="How many relations of this type and direction it stands for.")
    amount: float | None = Field(description="Their sum.")
    share: float | None = Field(description="Their sum, up to 1.")
    receivable: float | None = Field(description="What the target owes the source for supplies.")


class Neighbour(FirmBrief):
    relations: list[Relation]


class Neighbourhood(BaseModel):
    firm: FirmBrief
    items: list[Neighbour]
    total: int
    offset: int
    limit: int
    outdated: Outdated
    unvalidated: Unvalidated = None


class Peer(FirmBrief):
    weight: float
    uncertainty: float | None
    date: str | None


class Total(BaseModel):
    name: str | None
    firms: int = Field(description="The performing firms that have a PD.")
    mean_pd: float | None
    exposure: float
    expected_loss: float


class Part(BaseModel):
    name: Literal["performing", "default", "unrated", "stale", "exited"]
    firms: int
    exposure: float
    expected_loss: float | None = Field(description="Missing where there is no PD to go by.")


class Overview(BaseModel):
    """The amounts of `book`, `industries` and `regions` include those in default, at a PD of 1."""

    portfolio: Portfolio
    model: dict[str, Any] | None
    scale: dict[str, float] = Field(description="The highest PD of each grade, safest first.")
    book: Total
    defaulted: int
    parts: list[Part] = Field(description="All exposure in force, each amount in one part.")
    starting_later: float = Field(description="Debts that have yet to start.")
    ended_in_default: float = Field(description="Debts of firms in default, past their `end`.")
    notices: list[str] = Field(description="What the last scoring warned of.")
    grades: list[Total]
    industries: list[Total]
    regions: list[Total]


class Job(BaseModel):
    id: str
    kind: str
    portfolio: str
    by: str | None = Field(description="Who submitted it.")
    state: State
    submitted: datetime
    seconds: float = Field(description="From its submission to its end, or to now.")
    attempts: int
    stage: str
    done: int | None
    total: int | None
    request: dict[str, Any]
    error: Error | None
    result: dict[str, Any] | None = Field(description="Left out of lists.")
    tables: list[str] = Field(description="What can be fetched from its `tables`, once it ends.")

    @classmethod
    def of(cls, job: records.Job, tables: list[str] | None = None) -> Self:
        same = ("id", "kind", "portfolio", "state", "seconds", "stage", "done", "total", "request")
        status = status_of(job.error_class)
        code = "cancelled" if job.state is State.CANCELLED else code_of(status)
        return cls(
            **{name: getattr(job, name) for name in same},
            submitted=datetime.fromtimestamp(job.submitted / 1000, UTC),
            by=job.by,
            attempts=job.attempt,
            error=Error(code=code, message=job.error) if job.error else None,
            result=job.result if job.ended else None,
            tables=tables or [],
        )
