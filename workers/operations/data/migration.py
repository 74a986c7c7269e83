"""The active model's grades against those of the period before, or of the load before."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import pandas as pd

from knockon.evaluation.early_warning import latest
from knockon.evaluation.migration import migration, period_before
from knockon.graphstore import recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.earlier_scores import before_this_revision
from knockon.graphstore.results.models import model_record
from knockon.graphstore.results.scores import scores_of
from knockon.graphstore.views import PATIENCE_SECONDS
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import standing
from knockon.portfolio.timeline.asof import as_of

_TABLES = ("entities", "statements", "events", "labels")


@dataclass(frozen=True)
class _Book:
    """Equal for as long as its data and scores are, whoever asks."""

    version: tuple[object, ...]
    store: Store = field(compare=False)
    head: Portfolio = field(compare=False)


def since_the_last_period(store: Store, name: str) -> dict[str, Any] | None:
    """None unless the active model has graded firms for two periods, or on two revisions."""

    def read(head: Portfolio) -> dict[str, Any] | None:
        book = _Book(
            (head.owner, head.revision, head.scorings, head.scored, head.active_model), store, head
        )
        return _worked_out(book) if head.active_model else None

    return recovery.consistently(store, name, read, scores=True, patience=PATIENCE_SECONDS)


@lru_cache(maxsize=32)
def _worked_out(book: _Book) -> dict[str, Any] | None:
    store, head = book.store, book.head
    scores, revision = scores_of(store, head, head.active_model), None
    if (day := period_before(scores)) is not None:
        earlier = scores[scores["as_of"] <= day]
    elif found := before_this_revision(store, head):
        revision, earlier = found
    else:
        return None
    now = pull(store, head.name, revision=head.revision, tables=_TABLES)
    then = as_of(now, day) if day else pull(store, head.name, revision=revision, tables=_TABLES)
    scale = model_record(store, head, None)["scale"]
    moves = migration(_positions(then, earlier), _positions(now, scores), scale)
    return {"since": day and day.date(), "since_revision": revision, **moves}


def _positions(snapshot: Snapshot, scores: pd.DataFrame) -> pd.DataFrame:
    firms = standing(snapshot).set_axis(snapshot.entities["id"]).to_frame()
    return firms.join(latest(scores).set_index("id")["grade"])
