"""The routes of operations. Long work answers 202 with a job, and a key makes a retry safe.

The submitter of a private job gets a ticket as its id. The id in its record, which every reader can
list, is only the ticket's hash, and does not open the answer.
"""

import hashlib
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Annotated, Any, get_origin

from fastapi import APIRouter, Depends, Form, Header, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from knockon.api.access import Visitor
from knockon.api.gate import PREFIX
from knockon.api.routing import STORES_NOTHING, Asker, PortfolioName, Services
from knockon.api.schemas import Job
from knockon.api.waiting import BRIEFLY, Wait, waited_for
from knockon.graphstore.jobs import records
from knockon.graphstore.rights import Right
from knockon.portfolio.errors import KnockonError
from knockon.workers.operations.options import Flag, Options, pairs
from knockon.workers.operations.table import JobOperation, Operation
from knockon.workers.runtime.cluster import Cluster, Once, Order
from knockon.workers.runtime.private import is_private

ACCEPTED: dict[str, Any] = {"status_code": 202, "response_description": "The job."}

Options.build_all()


@dataclass(frozen=True)
class Submission:
    request: Request
    response: Response
    visitor: Visitor
    key: str | None

    def of(self, order: Callable[[Cluster], Order], *sent: BaseModel | bytes) -> Job:
        """A repeat is known by what was `sent`, since the order itself may differ by now."""
        cluster = self.visitor.cluster
        public, private = self.once(*sent), Once(self._ticket(), self._fingerprint(sent))
        job = (cluster.submitted(public) or cluster.submitted(private)) if public else None
        if job is None:
            most = self.request.app.state.settings.queued_jobs
            if records.count_queued(cluster.store) >= most:
                raise HTTPException(429, f"{most} jobs are waiting already. Let some finish.")
            new = order(cluster)
            job = cluster.submit(new, private if is_private(new.kind) else public)
        answer = described(cluster, job, private.key if is_private(job.kind) else job.id)
        self.response.headers["Location"] = f"{PREFIX}/jobs/{answer.id}"
        return answer

    def once(self, *sent: BaseModel | bytes) -> Once | None:
        """The idempotency key, if there is one."""
        key = f"{self.visitor.identity} {self.key}"
        return Once(key, self._fingerprint(sent)) if self.key else None

    def _ticket(self) -> str:
        """A retry gets the same one, and the holder of another token cannot work it out."""
        token = self.visitor.token
        return hashlib.sha256(f"{token} {self.key or secrets.token_hex(16)}".encode()).hexdigest()

    def _fingerprint(self, sent: tuple[BaseModel | bytes, ...]) -> str:
        digest = hashlib.sha256(self.request.scope["path"].encode())
        for part in sent:
            content = part if isinstance(part, bytes) else part.model_dump_json().encode()
            digest.update(hashlib.sha256(content).digest())
        return digest.hexdigest()


def job_named(cluster: Cluster, name: str) -> records.Job:
    """By its id, or by the ticket of a private one."""
    ticketed = records.find(cluster.store, Once(name).job_id)
    return ticketed if ticketed and is_private(ticketed.kind) else records.get(cluster.store, name)


def described(cluster: Cluster, job: records.Job, name: str) -> Job:
    """As it is shown to a caller who knows it by that `name`."""
    tables = sorted(cluster.results_of(job).frame_names()) if job.ended else []
    shown = job if name == job.id else cluster.disclosed(job)
    return Job.of(shown, tables).model_copy(update={"id": name})


async def _submission(
    request: Request,
    response: Response,
    visitor: Asker,
    idempotency_key: Annotated[
        str | None,
        Header(
            max_length=200, description="A repeat with the same key gives the first answer again."
        ),
    ] = None,
) -> Submission:
    return Submission(request, response, visitor, idempotency_key)


Submit = Annotated[Submission, Depends(_submission)]


def route(router: APIRouter, operation: Operation[Any], **more: Any) -> Callable[[Any], Any]:
    """The decorator of an operation's route, with its method, path, help and access."""
    method, path = str(operation.route).split()
    declared: dict[str, Any] = {"name": operation.name, "description": operation.help}
    if operation.read_only and method != "GET":
        declared["openapi_extra"] = STORES_NOTHING
    return router.api_route(path, methods=[method], **declared | more)


def add_job_route(
    router: APIRouter, operation: JobOperation[Any], *, waits: bool = False, **more: Any
) -> None:
    """Its body is the operation's options, and its answer is the job: ended, if it `waits`."""

    def submit_job(portfolio: PortfolioName, body: Options, submit: Submit) -> Job:
        return submit.of(lambda cluster: operation.order(cluster, portfolio, body), body)

    async def submit_and_wait(
        portfolio: PortfolioName,
        body: Options,
        submit: Submit,
        cluster: Services,
        wait: Wait = BRIEFLY,
    ) -> Job:
        accepted = await run_in_threadpool(submit_job, portfolio, body, submit)
        with suppress(KnockonError):  # the job stands, so its submitter must get its id
            job = await run_in_threadpool(job_named, cluster, accepted.id)
            job = await waited_for(submit.request, job, wait)
            return await run_in_threadpool(described, cluster, job, accepted.id)
        return accepted

    endpoint = submit_and_wait if waits else submit_job
    endpoint.__annotations__["body"] = operation.options
    route(router, operation, **ACCEPTED, **more)(endpoint)


def add_keeping_route(router: APIRouter, operation: JobOperation[Any]) -> None:
    """For an operation with the option `keep`. A reader may ask for it, and it is then off."""

    def submit_job(portfolio: PortfolioName, body: Options, submit: Submit, visitor: Asker) -> Job:
        if not visitor.may(Right.WRITE, portfolio):
            body = body.of(**dict(body) | {"keep": False})
        return submit.of(lambda cluster: operation.order(cluster, portfolio, body), body)

    submit_job.__annotations__["body"] = operation.options
    route(router, operation, **ACCEPTED)(submit_job)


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
