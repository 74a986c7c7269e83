"""What `maml` and `protonet` share when they start from weights learned on other portfolios."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from knockon.tabular.contract import Examples, Files, Settings
from knockon.tabular.models.neural.design import BATCH_ROWS, Design
from knockon.tabular.models.reference import Reference, too_few_items
from knockon.tabular.models.reference.pretraining import Book, masked, with_even_gaps
from knockon.tabular.models.reference.prior import FILE as PRIOR_FILE
from knockon.tabular.models.reference.prior import Prior
from knockon.tabular.models.reference.terms import TERMS, located
from knockon.tabular.panel import Floats, Panel

NAMES_FILE = "features.json"
LEAST_COVERED = 0.8
"""The share of the training rows that must have enough standard items."""
GAIN = 3
"""Brings the larger contributions to about the size of a normal score."""


def suits(panel: Panel, train: Examples, settings: Settings, free: set[str]) -> bool:
    """Whether the shipped weights can read these rows. They stand for the default settings.

    Only the `free` settings may differ from those.
    """
    return (
        set(settings.model_dump(exclude_defaults=True)) <= free
        and (~too_few_items(replace(panel, rows=train.states))).mean() >= LEAST_COVERED
    )


@dataclass(frozen=True, eq=False)
class PriorDesign:
    """Like `Design`, but the inputs are what each ratio contributes in the reference model.

    They mean the same in every portfolio, and are zero for a gap.
    """

    prior: Prior
    names: list[str]  # of the panel's features

    @classmethod
    def of(cls, panel: Panel) -> Self:
        return cls(Reference().prior, [feature.name for feature in panel.features])

    @property
    def sources(self) -> list[str]:
        """The term that each input comes from."""
        return self.prior.terms

    def rows(self, values: Floats) -> Floats:
        return _inputs(self.prior, located(values, self.names, self.prior.terms)[0])

    def batches(self, panel: Panel) -> Iterator[Floats]:
        for states in np.split(panel.rows, range(BATCH_ROWS, len(panel.rows), BATCH_ROWS)):
            yield self.rows(panel.values[states])

    def save(self) -> Files:
        prior, names = self.prior.model_dump_json(), json.dumps(self.names)
        return {PRIOR_FILE: prior.encode(), NAMES_FILE: names.encode()}


AnyDesign = Design | PriorDesign


def load_design(files: Files) -> AnyDesign:
    if PRIOR_FILE not in files:
        return Design.load(files)
    return PriorDesign(Prior.model_validate_json(files[PRIOR_FILE]), json.loads(files[NAMES_FILE]))


def draw_tasks(books: Sequence[Book], prior: Prior, tasks: int, cases: int, seed: int) -> Floats:
    """[tasks, survivors and failures, cases, inputs], with no row twice in a task.

    A task is a whole book or one of its groups, as a file with only some of the items shows it.
    """
    random = np.random.default_rng(seed)
    known = [[term.feature for term in TERMS].index(name) for name in prior.terms]
    ratios = [with_even_gaps(book.ratios, book.labels, random)[:, known] for book in books]
    groups = [_groups(book, cases) for book in books]
    drawn = masked(np.zeros((tasks, len(known))), prior.terms, random)[:, None, None]
    drawn = np.tile(drawn, (1, 2, cases, 1))
    for task, book in zip(drawn, random.integers(len(books), size=tasks), strict=True):
        classes = groups[book][random.integers(len(groups[book]))]
        task += ratios[book][[random.choice(rows, cases, replace=False) for rows in classes]]
    return _inputs(prior, drawn.reshape(-1, len(known))).reshape(drawn.shape)


def _groups(book: Book, cases: int) -> list[list[np.ndarray]]:
    """The survivors and the failures of each group that has enough of both."""
    groups = [
        [np.flatnonzero((way == group) & (book.labels == label)) for label in (0, 1)]
        for way in (np.zeros(len(book.labels)), *book.groups)
        for group in np.unique(way)
    ]
    return [classes for classes in groups if min(map(len, classes)) >= cases]


def _inputs(prior: Prior, ratios: np.ndarray) -> Floats:
    return (GAIN * prior.contributions(ratios)).astype(np.float32)
