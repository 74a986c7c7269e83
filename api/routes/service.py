"""The server itself."""

from importlib.metadata import version
from typing import Any

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from knockon.api import routing
from knockon.api.metrics import exposition
from knockon.api.routing import FOR_ANYONE, Asker, Services
from knockon.contagion.rules import RULES
from knockon.graphstore.accounts import end_session
from knockon.graphstore.rights import Right
from knockon.modelling.catalogue import AUTO, specs
from knockon.workers.runtime.broker import CPU_QUEUE, GPU_QUEUE

router = routing.router("Service")


class Health(BaseModel):
    workers: int
    workers_with_gpu: int


class Session(BaseModel):
    version: str
    account: str | None = Field(description="The person's name. A shared token has none.")
    grants: dict[str, Right] = Field(description="By portfolio, where `*` is all of them.")
    role: Right = Field(description="`write` if any grant allows that, and else `read`.")
    upload_bytes: int
    models: list[str]
    summaries: dict[str, str]
    rules: list[str]


@router.get("/health", openapi_extra=FOR_ANYONE)
def health(cluster: Services) -> Health:
    """200 if Neo4j, the broker and a worker all answer, and else 503 with the cause."""
    cluster.store.now()
    cluster.require_worker()
    count = cluster.broker.workers
    return Health(workers=count(CPU_QUEUE), workers_with_gpu=count(GPU_QUEUE))


@router.get("/session", openapi_extra=FOR_ANYONE)
async def session(request: Request, visitor: Asker) -> Session:
    """What this token may do, and what there is to choose from."""
    return Session(
        version=version("knockon"),
        account=visitor.account.name if visitor.account else None,
        grants=dict(visitor.grants),
        role=visitor.role,
        upload_bytes=request.app.state.settings.upload_bytes,
        models=[AUTO, *specs()],
        summaries={AUTO: "blends the best, in minutes"}
        | {name: spec.summary for name, spec in specs().items()},
        rules=list(RULES),
    )


@router.delete("/session", status_code=204, openapi_extra=FOR_ANYONE)
def sign_out(visitor: Asker) -> None:
    """End a session of single sign-on. Any other token stays in force."""
    end_session(visitor.cluster.store, visitor.token)


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
    openapi_extra=FOR_ANYONE,
)
def metrics(cluster: Services) -> Any:
    """In Prometheus's text format. Only who may read everything is told of requests and queues."""
    return Response(exposition(cluster), media_type=CONTENT_TYPE_LATEST)
