"""Models: training them, their reports, and which one is active."""

from typing import Any

from fastapi.responses import HTMLResponse
from pydantic import Field

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.parameters import BY, ModelId, PortfolioName, Services
from knockon.api.schemas import Job
from knockon.api.submitting import ACCEPTED, Submit
from knockon.graphstore.portfolios import find
from knockon.graphstore.results.audit import Decision
from knockon.modelling.files import REPORT
from knockon.workers.operations.governance import registry
from knockon.workers.operations.options import Options
from knockon.workers.operations.train import orders
from knockon.workers.operations.train.options import Device, ScoreOptions, TrainOptions
from knockon.workers.runtime.files import models_of

router = routing.portfolio_router("Models")


class Change(Options, frozen=True):
    reason: str | None = Field(None, description="For the audit trail.")
    device: Device = "auto"

    @property
    def decision(self) -> Decision:
        return Decision(by=BY, reason=self.reason)


@router.get("/models", response_model=Paged[dict[str, Any]])
def list_models(portfolio: PortfolioName, cluster: Services, wanted: Listing) -> Any:
    """Newest first."""
    models = registry.listing(cluster.store, find(cluster.store, portfolio))
    return wanted.of_rows(models[::-1], f"{portfolio} models")


@router.post("/models", **ACCEPTED)
def train(portfolio: PortfolioName, body: TrainOptions, submit: Submit) -> Job:
    """Train a model, and publish its scores."""
    return submit.of(lambda cluster: orders.training(cluster, portfolio, body, BY), body)


@router.get("/models/{model}")
def get_model(portfolio: PortfolioName, model: ModelId, cluster: Services) -> dict[str, Any]:
    """All that was recorded of it."""
    return orders.chosen_model(cluster, portfolio, model)[1]


@router.get("/models/{model}/report", response_class=HTMLResponse)
def report(portfolio: PortfolioName, model: ModelId, cluster: Services) -> Any:
    """Its validation report: one page that needs no other file."""
    stored, record = orders.chosen_model(cluster, portfolio, model)
    return HTMLResponse((models_of(cluster.files, stored) / record["model_id"]).read(REPORT))


@router.post("/models/{model}/promotion", **ACCEPTED)
def promote(portfolio: PortfolioName, model: ModelId, body: Change, submit: Submit) -> Job:
    """Score the portfolio with it, and make it the active one."""
    options = ScoreOptions(model=model, device=body.device)
    return submit.of(
        lambda cluster: orders.scoring(cluster, portfolio, options, body.decision), body
    )


@router.post("/rollback", **ACCEPTED)
def roll_back(portfolio: PortfolioName, body: Change, submit: Submit) -> Job:
    """Go back to the model that was active before this one."""
    return submit.of(
        lambda cluster: orders.rollback(cluster, portfolio, body.device, body.decision), body
    )
