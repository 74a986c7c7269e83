"""Stages and expected loss for each facility."""

from knockon.api import routing
from knockon.api.submitting import add_job_route
from knockon.workers.operations import table

router = routing.portfolio_router("Provisions")

add_job_route(router, table.PROVISIONS)
