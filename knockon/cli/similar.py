"""A firm's peers."""

from typing import Annotated

from typer import Argument

from knockon.cli.options import AsOf, Json, PortfolioName
from knockon.cli.terminal import live_progress, show_json, show_table
from knockon.services.connect import open_cluster


def similar(
    firm: Annotated[str, Argument(metavar="ID", help="The firm.")],
    portfolio: PortfolioName = None,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """List the firms whose statements most resemble this one's, and what became of them."""
    from knockon.workers.operations.data import similar as similarity

    with open_cluster() as cluster, live_progress() as progress:
        found = similarity.similar(cluster, portfolio, firm, as_of and as_of.date(), progress)
    if as_json:
        return show_json({**found.summary, "peers": found.peers})
    title = "Peers of {id} by its statement of {statement:%Y-%m-%d}, as known on {as_of:%Y-%m-%d}"
    return show_table(found.peers, title.format(**found.summary))
