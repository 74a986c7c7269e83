"""The one shape of every error: `{"error": {"code", "message", "details"}}`."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from knockon.portfolio import errors
from knockon.portfolio.errors import KnockonError

MOST_DETAILS = 50

_STATUS_OF = (
    (errors.NotFound, HTTPStatus.NOT_FOUND),
    (errors.Forbidden, HTTPStatus.FORBIDDEN),
    (errors.Conflict, HTTPStatus.CONFLICT),
    (errors.InputError, HTTPStatus.UNPROCESSABLE_ENTITY),
    (errors.Unavailable, HTTPStatus.SERVICE_UNAVAILABLE),
)
_CODES = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "too_large",
    422: "invalid",
    429: "too_many",
    500: "failed",
    503: "unavailable",
}


class Detail(BaseModel):
    where: str
    message: str


class Error(BaseModel):
    code: str = Field(description=f"One of: {', '.join(_CODES.values())}; or cancelled.")
    message: str
    details: list[Detail] = []


class Failure(BaseModel):
    error: Error


def status_of(kind: type) -> int:
    return next((status for base, status in _STATUS_OF if issubclass(kind, base)), 500)


def code_of(status: int) -> str:
    return _CODES.get(status, "failed")


def failure(
    status: int,
    message: str,
    details: Sequence[Detail] = (),
    headers: Mapping[str, str] | None = None,
) -> JSONResponse:
    error = Error(code=code_of(status), message=_valid(message), details=list(details))
    retry = {"Retry-After": "1" if status == 429 else "5"} if status in (429, 503) else {}
    return JSONResponse(Failure(error=error).model_dump(), status, {**retry, **(headers or {})})


def _valid(text: str) -> str:
    """What a user sent may be quoted in a message, and need not be valid Unicode."""
    return text.encode(errors="replace").decode()


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(KnockonError)
    async def ours(request: Request, error: KnockonError) -> JSONResponse:
        return failure(status_of(type(error)), str(error))

    @app.exception_handler(HTTPException)
    async def of_http(request: Request, error: HTTPException) -> JSONResponse:
        return failure(error.status_code, error.detail, headers=error.headers)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        details = [
            Detail(where=_valid(".".join(map(str, problem["loc"]))), message=_valid(problem["msg"]))
            for problem in error.errors()[:MOST_DETAILS]
        ]
        return failure(422, f"{details[0].where}: {details[0].message}.", details)

    @app.exception_handler(Exception)
    async def unforeseen(request: Request, error: Exception) -> JSONResponse:
        message = "Knockon failed on this request. The server's log has more."
        return failure(500, message, headers={"Connection": "close"})
