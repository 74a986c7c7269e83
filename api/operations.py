"""The routes of the operations in `workers.operations.table`."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any, get_origin

from fastapi import APIRouter, Depends, Form
from pydantic.fields import FieldInfo

from knockon.api.parameters import BY, PortfolioName
from knockon.api.routing import STORES_NOTHING
from knockon.api.schemas import Job
from knockon.api.submitting import ACCEPTED, Submit
from knockon.workers.operations.options import Flag, Options, pairs
from knockon.workers.operations.table import JobOperation, Operation

Options.build_all()


def route(router: APIRouter, operation: Operation[Any], **more: Any) -> Callable[[Any], Any]:
    """The decorator of an operation's route, with its method, path, help and access."""
    method, path = str(operation.route).split()
    declared: dict[str, Any] = {"name": operation.name, "description": operation.help}
    if operation.read_only and method != "GET":
        declared["openapi_extra"] = STORES_NOTHING
    return router.api_route(path, methods=[method], **declared | more)


def add_job_route(router: APIRouter, operation: JobOperation[Any], **more: Any) -> None:
    """Its body is the operation's options, and its answer is the job."""

    def submit_job(portfolio: PortfolioName, body: Options, submit: Submit) -> Job:
        return submit.of(lambda cluster: operation.order(cluster, portfolio, body, BY), body)

    submit_job.__annotations__["body"] = operation.options
    route(router, operation, **ACCEPTED, **more)(submit_job)


def from_form(kind: type[Options]) -> Any:
    """The options as a form's fields. A dictionary is NAME=VALUE, repeated as in a command."""
    fields = kind.listed()
    flags = {
        name: Flag.of(field).names[0].lstrip("-")
        for name, field in fields.items()
        if get_origin(field.annotation) is dict
    }

    def parameter(name: str, field: FieldInfo) -> Parameter:
        typed, default, help = field.annotation, field.default, field.description
        if name in flags:
            typed, default, help = list[str] | None, None, f"{Flag.of(field).metavar}. {help}"
        return Parameter(
            flags.get(name, name),
            Parameter.KEYWORD_ONLY,
            default=default,
            annotation=Annotated[typed, Form(description=help)],
        )

    def read(**sent: Any) -> Options:
        paired = {name: pairs(flag, sent.pop(flag)) for name, flag in flags.items()}
        return kind.of(**sent, **paired)

    parameters = [parameter(*named) for named in fields.items()]
    read.__signature__ = signature(read).replace(parameters=parameters)  # type: ignore[attr-defined]
    return Depends(read)
