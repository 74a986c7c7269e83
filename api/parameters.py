"""The parameters that routes share."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Path, Request
from pydantic import AfterValidator

from knockon.workers.runtime.cluster import Cluster

BY = "HTTP API"
"""Who the audit trail names. A token says what its holder may do, not who that is."""

_Part = Annotated[str, AfterValidator(unquote)]
PortfolioName = Annotated[_Part, Path(description="The portfolio's name.")]
FirmId = Annotated[_Part, Path(description="The entity's id.")]
ModelId = Annotated[_Part, Path(description="An id, or a name for the newest of that name.")]
JobId = Annotated[_Part, Path()]


async def _cluster(request: Request) -> Cluster:
    return request.app.state.cluster


Services = Annotated[Cluster, Depends(_cluster)]
