"""The application, and the server that runs it."""

import logging
import socket
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from starlette.responses import FileResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from knockon.api import sso
from knockon.api.access import Doorkeeper
from knockon.api.errors import handle_errors
from knockon.api.gate import PREFIX, Gate
from knockon.api.routes import (
    analyses,
    approvals,
    book,
    contagion,
    cypher,
    firms,
    jobs,
    models,
    names,
    portfolios,
    provisions,
    remedies,
    scenarios,
    scores,
    service,
)
from knockon.api.settings import ApiSettings
from knockon.api.stopping import is_no_cut_request
from knockon.portfolio.errors import Unavailable
from knockon.workers.runtime.cluster import Cluster

WEB = Path(__file__).parent / "web"
SHUTDOWN_SECONDS = 3


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """`api.gate` asks for the token, so no route declares it."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}


def application(cluster: Cluster, settings: ApiSettings) -> ASGIApp:
    app = Api(
        title="Knockon",
        summary="Which firms are likely to fail, why, and who gets hit when they do.",
        version=version("knockon"),
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,  # those pages would load their scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.doorkeeper, app.state.settings = Doorkeeper(cluster, settings), settings
    handle_errors(app)
    for subject in (
        firms,
        book,
        portfolios,
        scores,
        models,
        approvals,
        names,
        contagion,
        analyses,
        provisions,
        remedies,
        scenarios,
        jobs,
        cypher,
        service,
    ):
        app.include_router(subject.router)
    app.include_router(sso.router(cluster, settings.sso))
    app.routes.append(Route("/", lambda request: FileResponse(WEB / "index.html")))
    app.routes.append(Mount("/web", StaticFiles(directory=WEB)))
    return Gate(app, settings, app.state.doorkeeper)


def listen(host: str, port: int) -> socket.socket:
    """Bound before the services start, so that a port in use costs no wait."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port."
        ) from None


def run(cluster: Cluster, settings: ApiSettings, listener: socket.socket) -> None:
    """There is no access log, since a path or a query may name a client's firm."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("uvicorn.error").addFilter(is_no_cut_request)
    config = uvicorn.Config(
        application(cluster, settings),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    uvicorn.Server(config).run([listener])
