"""What quick jobs find ready in their process: loaded models, and portfolios indexed for them.

Nothing that a request brings along, such as an applicant's figures, is kept here.
"""

from functools import lru_cache

from knockon.graphstore.facts.cached import Facts
from knockon.graphstore.facts.memo import Memo
from knockon.graphstore.facts.pull import picked
from knockon.modelling.explain.book import Book
from knockon.modelling.scorer import Scorer
from knockon.workers.operations.train.hosting import JobHost
from knockon.workers.runtime.files import Folder

MOST_MODELS = MOST_BOOKS = 3

_books: Memo[Book] = Memo(MOST_BOOKS)


def scorer_of(host: JobHost, model_id: str, device: str = "cpu") -> Scorer:
    """It is read and checked anew once any of its files has changed or gone."""
    folder = host.folder(model_id)
    return _loaded(folder.url, device, folder.state())


@lru_cache(MOST_MODELS)
def _loaded(url: str, device: str, state: str) -> Scorer:
    return Scorer.load(Folder(url), device)


def book_of(host: JobHost, scorer: Scorer, facts: Facts, *, as_selected: bool = False) -> Book:
    """The whole revision or, `as_selected`, the subgraph that the model was trained on."""
    study, task = scorer.study, scorer.task

    def build() -> Book:
        host.progress("Indexing the portfolio")
        if as_selected:
            snapshot = facts.cut(picked(facts, study.selection), task.tables)
        else:
            snapshot = facts.snapshot(task.tables)
        return Book.of(scorer, task.with_outcomes(snapshot, study), host, facts.derived)

    return _books.get(facts, repr((scorer.saved.checksums, study, as_selected)), build)
