"""When a study needs similarity edges, and the panel that holds them."""

from collections.abc import Iterable

import pandas as pd

from knockon.gnn.temporal.peers import peer_panel
from knockon.modelling.catalogue import AUTO, PEER_MODEL
from knockon.modelling.tasks.firm_rows import visible
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.features import Encoder
from knockon.tabular.panel import Panel
from knockon.workers.operations.data.similarity import peer_edges
from knockon.workers.operations.train.requests import Study
from knockon.workers.runtime.running import RunningJob

FEWEST_STATEMENTS_A_FIRM = 3
MOST_STATEMENTS = 1_000_000
"""`auto` looks for peers where firms have a history, and where that takes minutes at most."""


def for_models(study: Study, models: Iterable[str]) -> Study:
    names = set(models)
    peers = "always" if PEER_MODEL in names else "if suited" if AUTO in names else "never"
    return study.model_copy(update={"peers": peers})


def suits_peers(snapshot: Snapshot) -> bool:
    firms = snapshot.statements["id"].nunique()
    return 0 < FEWEST_STATEMENTS_A_FIRM * firms <= len(snapshot.statements) <= MOST_STATEMENTS


def similarity_edges(
    job: RunningJob, snapshot: Snapshot, study: Study, keep: bool = True
) -> pd.DataFrame | None:
    """None if the study does without."""
    wanted = study.peers == "always" or (study.peers == "if suited" and suits_peers(snapshot))
    if snapshot.statements.empty or not wanted:
        return None
    # The stored edges compare all items, so they would let an excluded one back in.
    if not snapshot.features("statements").keys().isdisjoint(study.exclude):
        from knockon.gnn.temporal import similarity

        return similarity.similarity_edges(visible(snapshot, study))
    return peer_edges(job, snapshot, keep)


def panel_of(
    encoder: Encoder, snapshot: Snapshot, rows: pd.DataFrame, similar: pd.DataFrame | None
) -> Panel:
    if similar is None:
        return encoder.transform(snapshot, rows)
    return peer_panel(encoder, snapshot, rows, similar)
