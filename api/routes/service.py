"""The server itself."""

from importlib.metadata import version
from typing import Any

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from knockon.api import routing
from knockon.api.gate import Role
from knockon.api.metrics import exposition
from knockon.api.routing import Services
from knockon.contagion.rules import RULES
from knockon.modelling.catalogue import AUTO, specs
from knockon.workers.runtime.broker import CPU_QUEUE, GPU_QUEUE

router = routing.router("Service")


class Health(BaseModel):
    workers: int
    workers_with_gpu: int


class Session(BaseModel):
    version: str
    role: Role
    upload_bytes: int
    models: list[str]
    summaries: dict[str, str]
    rules: list[str]


@router.get("/health")
def health(cluster: Services) -> Health:
    """200 if Neo4j, the broker and a worker all answer, and else 503 with the cause."""
    cluster.store.now()
    cluster.require_worker()
    count = cluster.broker.workers
    return Health(workers=count(CPU_QUEUE), workers_with_gpu=count(GPU_QUEUE))


@router.get("/session")
async def session(request: Request) -> Session:
    """What this token may do, and what there is to choose from."""
    return Session(
        version=version("knockon"),
        role=request.state.role,
        upload_bytes=request.app.state.settings.upload_bytes,
        models=[AUTO, *specs()],
        summaries={AUTO: "blends the best, in minutes"}
        | {name: spec.summary for name, spec in specs().items()},
        rules=list(RULES),
    )


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(cluster: Services) -> Any:
    """In Prometheus's text format."""
    return Response(exposition(cluster), media_type=CONTENT_TYPE_LATEST)
