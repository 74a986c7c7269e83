"""A model's last scoring of a whole portfolio, in this machine's cache. It may always be gone."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from knockon.graphstore.cache.files import Arrays
from knockon.graphstore.facts.cached import Facts
from knockon.graphstore.results.scores import Published
from knockon.modelling.rescoring import Ratings
from knockon.modelling.scoring import Part, Scoring


@dataclass(frozen=True)
class Remembered:
    """`now` is the revision that is being scored, and `then` the one that the model last scored."""

    model: str
    """Its id and its files' checksum. After Neo4j is put back, an id alone can come again."""
    now: Facts
    then: Facts

    def kept_in(self, scoring: Scoring) -> Part | None:
        if not (found := self.then.load(f"ratings of {self.model}")):
            return None
        bins = _frame(found, "bins").set_axis(found["current"])
        ratings = Ratings(
            _frame(found, "rows"), Part(_frame(found, "rated"), bins), found["basis"][0]
        )
        return ratings.kept_in(scoring, partial(self.now.difference, self.then.revision.number))

    def keep_ratings(self, ratings: Ratings) -> None:
        rated, bins = ratings.whole
        arrays = _arrays(rows=ratings.rows, rated=rated, bins=bins)
        about = {"current": bins.index.to_numpy(np.int64), "basis": _text(ratings.basis)}
        self.now.save(f"ratings of {self.model}", arrays | about)

    def published(self) -> Published | None:
        if not (found := self.then.load(f"scores of {self.model}")):
            return None
        return Published(_frame(found, "scores"), _frame(found, "digests"), found["stamp"][0])

    def keep_published(self, published: Published) -> None:
        arrays = _arrays(scores=published.scores, digests=published.digests)
        self.now.save(f"scores of {self.model}", arrays | {"stamp": _text(published.stamp)})


def _arrays(**frames: pd.DataFrame) -> dict[str, object]:
    return {
        f"{name}/{column}": values.values
        for name, frame in frames.items()
        for column, values in frame.items()
    }


def _frame(arrays: Arrays, name: str) -> pd.DataFrame:
    own = (key for key in arrays if key.startswith(f"{name}/"))
    return pd.DataFrame({key.partition("/")[2]: arrays[key] for key in own}, copy=False)


def _text(text: str) -> object:
    return pd.array([text], dtype="str")
