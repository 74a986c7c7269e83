"""What to do about a shock, and stress tests on networks that are known only by their totals."""

from knockon.api import routing
from knockon.api.submitting import add_job_route
from knockon.workers.operations import table

router = routing.portfolio_router("Remedies")

add_job_route(router, table.REVERSE)
add_job_route(router, table.SUPPORT)
add_job_route(router, table.MITIGATE)
add_job_route(router, table.RECONSTRUCT)
