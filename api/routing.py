"""What routes share: their parameters, who may call them, how much they read, and their timing."""

import time
from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import AfterValidator
from starlette.exceptions import HTTPException
from starlette.types import Message

from knockon.api.access import Anyone, Visitor
from knockon.api.errors import Failure, status_of
from knockon.api.gate import PREFIX
from knockon.api.metrics import REQUEST_SECONDS
from knockon.graphstore.rights import Right
from knockon.workers.runtime.cluster import Cluster

LONGEST_PUBLIC_BODY = 2**16
_NEEDS: dict[str, Right | Anyone] = {each.value: each for each in (*Right, *Anyone)}

_Part = Annotated[str, AfterValidator(unquote)]
PortfolioName = Annotated[_Part, Path(description="The portfolio's name.")]
FirmId = Annotated[_Part, Path(description="The entity's id.")]
ModelId = Annotated[_Part, Path(description="An id, or a name for the newest of that name.")]
JobId = Annotated[_Part, Path()]

STORES_NOTHING = {"x-stores-nothing": True}
"""As a route's `openapi_extra`, this opens a POST to readers."""
TAKES_FILES = {"x-takes-files": True}
"""As a route's `openapi_extra`, this lets its body be as large as an upload."""
FOR_ANYONE = {"x-needs": Anyone.SIGNED_IN.value}
"""As a route's `openapi_extra`, this opens it to people with any grant, or none."""


def needs(right: Right) -> dict[str, str]:
    """As a route's `openapi_extra`, in place of `read` for a GET and `write` for the rest."""
    return {"x-needs": right.value}


async def _visitor(request: Request) -> Visitor:
    await readmitted(request)
    return request.state.visitor


async def readmitted(request: Request) -> Cluster:
    """For a request that lasts. It ends here if its token or its grant has gone meanwhile."""
    visitor = request.state.visitor = await request.app.state.doorkeeper.confirmed(
        request.state.visitor
    )
    visitor.admit(request.state.needed, request.path_params)
    return visitor.cluster


Asker = Annotated[Visitor, Depends(_visitor)]
Services = Annotated[Cluster, Depends(readmitted)]
"""As the visitor sees them. Routes have no other way to the cluster."""


class GuardedRoute(APIRoute):
    """The checks come before the body is read, after that, and before a reader is answered."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, marks = super().get_route_handler(), self.openapi_extra or {}
        reads = self.methods == {"GET"} or marks.keys() >= STORES_NOTHING.keys()
        needed = _NEEDS[marks.get("x-needs", "read" if reads else "write")]
        takes_files = marks.keys() >= TAKES_FILES.keys()

        async def guarded(request: Request) -> Response:
            request.state.needed = needed
            await readmitted(request)
            settings = request.app.state.settings
            most = settings.upload_bytes if takes_files else settings.json_bytes
            response = await handle(_limited(request, most))
            if reads:
                await readmitted(request)
            return response

        async def measured(request: Request) -> Response:
            began, status = time.perf_counter(), 500
            try:
                response = await guarded(request)
                status = response.status_code
                return response
            except Exception as error:
                status = _status_of(error)
                raise
            finally:
                labels = (request.method, self.path, str(status))
                REQUEST_SECONDS.labels(*labels).observe(time.perf_counter() - began)

        return measured


class PublicRoute(APIRoute):
    """For signing in, which needs no token."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def limited(request: Request) -> Response:
            return await handle(_limited(request, LONGEST_PUBLIC_BODY))

        return limited


def _status_of(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    return 422 if isinstance(error, RequestValidationError) else int(status_of(type(error)))


def _limited(request: Request, most: int) -> Request:
    def check(size: int) -> None:
        if size > most:
            raise HTTPException(413, f"This request may have {most / 2**20:g} MB at most.")

    check(int(request.headers.get("content-length", 0)))
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    return Request(request.scope, receive)


def router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(
        prefix=PREFIX + prefix,
        tags=[tag],
        route_class=GuardedRoute,
        responses={kind: {"model": Failure, "description": "An error."} for kind in ("4XX", "5XX")},
    )


def portfolio_router(tag: str) -> APIRouter:
    return router(tag, "/portfolios/{portfolio}")
