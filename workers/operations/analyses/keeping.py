"""Keeping analyses with their tables, and deleting analyses and models with their files."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pandas as pd

from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.results import analyses, retention
from knockon.graphstore.results.audit import Action, Decision
from knockon.graphstore.results.publication import Publication, publishing
from knockon.workers.operations.analyses.options import (
    DeleteAnalysisOptions,
    DeleteModelOptions,
    MarkOptions,
    PruneOptions,
    SetRetentionOptions,
)
from knockon.workers.operations.analyses.reading import listing
from knockon.workers.runtime.files import Folder, analyses_of, models_of

POLICY = {"days": "kept_days", "newest": "kept_newest", "prunes": "prunes"}
"""The field of the portfolio's head that holds each option."""


def keep_tables(publication: Publication, files: Folder, tables: Mapping[str, pd.DataFrame]) -> str:
    """Write the tables of the analysis that is being published, and give their folder's name."""
    name = secrets.token_hex(8)
    folder = analyses_of(files, publication.portfolio) / name
    with folder.deleted_on_failure():
        for place, (table, rows) in enumerate(tables.items()):
            folder.write_frame(f"{place:02}-{table}", rows)
    _sweep_afterwards(publication, files)
    return name


def tables_of_all(store: Store, files: Folder, portfolio: Portfolio) -> dict[str, bytes]:
    """For a backup, by their paths in the portfolio's folder."""
    folder, kept = analyses_of(files, portfolio), _folders(store, portfolio)
    prefix = folder.url.removeprefix(f"{models_of(files, portfolio).url}/")
    paths = (path for path in folder.names() if path.partition("/")[0] in kept)
    return {f"{prefix}/{path}": folder.read(path) for path in paths}


def mark(store: Store, name: str | None, options: MarkOptions) -> dict[str, Any]:
    """Gives its row of the listing."""
    marks = options.model_dump(include={"name", "pinned"}, exclude_none=True)
    if options.name is not None:
        marks["name"] = options.name.strip() or None
    id = analyses.mark(store, find(store, name), options.analysis, marks)
    return next((row for row in listing(store, find(store, name)) if row["id"] == id), {"id": id})


def delete_analysis(
    store: Store, files: Folder, name: str | None, options: DeleteAnalysisOptions, by: str
) -> dict[str, str]:
    decision = Decision(action=Action.ANALYSIS_DELETED, by=by, reason=options.reason)
    with _deleting(store, files, name) as publication:
        return {"deleted": retention.delete_analysis(publication, options.analysis, decision).id}


def delete_model(
    store: Store, files: Folder, name: str | None, options: DeleteModelOptions, by: str
) -> dict[str, str]:
    decision = Decision(action=Action.MODEL_DELETED, by=by, reason=options.reason)
    with publishing(store, find(store, name)) as publication:
        retention.delete_model(publication, options.model, decision)
        folder = models_of(files, publication.portfolio) / options.model
        publication.afterwards.insert(0, folder.delete)
    return {"deleted": options.model}


def prune(
    store: Store, files: Folder, name: str | None, options: PruneOptions, by: str
) -> dict[str, list[str]]:
    if options.dry_run:
        portfolio = find(store, name)
        old = analyses.expired(analyses.listed(store, portfolio), portfolio)
        return {"expired": [each.id for each in old]}
    with _deleting(store, files, name) as publication:
        return {"expired": retention.prune(publication, by)}


def policy(portfolio: Portfolio) -> dict[str, Any]:
    settings = {option: getattr(portfolio, field) for option, field in POLICY.items()}
    return settings | {"description": retention.policy_in_words(portfolio)}


def set_policy(
    store: Store, name: str | None, options: SetRetentionOptions, by: str
) -> dict[str, Any]:
    """It deletes nothing by itself."""
    changes = {POLICY[option]: value for option, value in options if value is not None}
    return policy(retention.set_policy(store, find(store, name), changes, by))


@contextmanager
def _deleting(store: Store, files: Folder, name: str | None) -> Iterator[Publication]:
    with publishing(store, find(store, name)) as publication:
        _sweep_afterwards(publication, files)
        yield publication


def _sweep_afterwards(publication: Publication, files: Folder) -> None:
    """Tables are written under the portfolio's lock, so those that no analysis names are waste."""
    store, name = publication.store, publication.portfolio.name
    folder = analyses_of(files, publication.portfolio)

    def sweep() -> None:
        if not publication.has_discarded:
            return
        present = {path.partition("/")[0] for path in folder.names()}
        for waste in present - _folders(store, find(store, name)):
            (folder / waste).delete()

    publication.afterwards.append(sweep)


def _folders(store: Store, portfolio: Portfolio) -> set[str | None]:
    return {analysis.folder for analysis in analyses.listed(store, portfolio)}
