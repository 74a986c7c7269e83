"""Public registers from Python."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from knockon.library import documented
from knockon.services.connect import open_store
from knockon.workers.operations.enrich import enriching
from knockon.workers.operations.enrich.enriching import Enriched
from knockon.workers.operations.enrich.options import EnrichOptions
from knockon.workers.operations.table import ENRICH


@documented(ENRICH)
def enrich(
    source: str | PathLike[str] | Sequence[str | PathLike[str]],
    portfolio: str | None = None,
    **options: Any,
) -> Enriched:
    """`source` is a downloaded file or zip, a folder of them, or a list of those."""
    chosen = EnrichOptions.of(**options)
    paths = [source] if isinstance(source, str | PathLike) else list(source)
    with open_store() as store:
        return enriching.enrich(store, portfolio, paths, chosen)
