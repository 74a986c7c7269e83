"""Provisions from Python."""

from pathlib import Path
from typing import Any

import pandas as pd

from knockon.contagion.result import Result
from knockon.library import documented, warn
from knockon.services.connect import open_cluster
from knockon.workers.operations.contagion.orders import result_of
from knockon.workers.operations.table import PROVISIONS


@documented(PROVISIONS)
def provisions(
    portfolio: str | None = None, *, pds: pd.DataFrame | Path | str | None = None, **options: Any
) -> Result:
    """Its tables are `facilities`, `stages`, `assumptions` and `pds`, and after an earlier run
    also `movement` and `changes`.
    """
    chosen = PROVISIONS.options.of(pds=Path(pds) if isinstance(pds, str) else pds, **options)
    with (
        open_cluster() as cluster,
        cluster.run(PROVISIONS.order(cluster, portfolio, chosen)) as job,
    ):
        result = result_of(job)
    warn([result.summary["unvalidated"], result.summary["outdated"]])
    return result
