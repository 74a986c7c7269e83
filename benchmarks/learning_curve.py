"""AUC by the number of defaults that a book has, in a country that nothing pretrained has seen.

    python -m benchmarks.learning_curve US_LISTED POLISH_CSV INDIA_CSV [--draws 20] [--only ...]

It reads the test labels. To choose settings, pass `--on valid`, which leaves India out and judges
the US on its validation years. Each draw is kept under `results`, so a stopped run resumes.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks import countries
from benchmarks.harness import RESULTS, Steps
from benchmarks.pretrain import pretrain
from knockon.modelling.catalogue import AUTO, model_class
from knockon.modelling.ensemble import fit_all
from knockon.modelling.study import Recipe, Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.observations import observe
from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder
from knockon.tabular.features.ratios import ALTMAN_PRIVATE, ratios
from knockon.tabular.models.neural.design import Design
from knockon.tabular.models.reference import Reference, reference_encoder, shipped
from knockon.tabular.panel import Panel

SIZES = (0, 3, 10, 30, "all")
MOST_SURVIVORS = 1500
"""In a book, and again among the firms that judge it."""
FORMULAS, FROM_SCRATCH = ("z''", "zmijewski"), ("logistic", "trees")
ZMIJEWSKI = {
    ("net_income", "total_assets"): -4.513,
    ("total_liabilities", "total_assets"): 5.679,
    ("current_assets", "current_liabilities"): -0.004,
}
TREES = {
    "objective": "binary",
    "learning_rate": 0.03,
    "num_leaves": 8,
    "min_data_in_leaf": 10,
    "feature_fraction": 0.3,
    "lambda_l2": 5,
    "verbose": -1,
    "num_threads": 1,
}


@dataclass(frozen=True, eq=False)
class Country:
    firms: pd.DataFrame
    """`id`, `label` and items. With a column `judges`, those rows are never in a book."""
    before: pd.DataFrame | None = None
    """The items of a year earlier, where there are any."""


class Draw:
    """A book with so many defaults, and survivors in the country's proportion.

    The firms that judge it are in the same portfolio, without their labels.
    """

    def __init__(self, country: Country, size: int | str, seed: int) -> None:
        firms, self.seed = country.firms.sample(frac=1, random_state=seed), seed
        judges = firms.get("judges", firms.groupby("label").cumcount() % 2 == 1)
        failed, sound = (firms[~judges & (firms["label"] == label)] for label in (1, 0))
        count = len(failed) if size == "all" else int(size)
        survivors = min(round(count * len(sound) / len(failed)), MOST_SURVIVORS)
        self.book = pd.concat([failed[:count], sound[:survivors]])
        self.judges = firms[judges].groupby("label").head(MOST_SURVIVORS)
        self._before = country.before

    @cached_property
    def snapshot(self) -> Snapshot:
        items = pd.concat([self.book, self.judges]).drop(
            columns=["label", "judges"], errors="ignore"
        )
        labels = {"labels": self.book[["id", "label"]]} if len(self.book) else {}
        if self._before is None:
            return countries.snapshot_of(entities=items, **labels)
        return countries.two_years(
            items, self._before[self._before["id"].isin(items["id"])], **labels
        )

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The book's observations, and then the judges'."""
        newest = observe(self.snapshot, types=["enterprise"]).drop_duplicates("id", keep="last")
        return newest.set_index("id").loc[[*self.book["id"], *self.judges["id"]]].reset_index()

    @cached_property
    def panel(self) -> Panel:
        """Its `rows` are the book's, and then the judges'."""
        book = self.rows[: len(self.book)]
        encoder = Encoder.fit(self.snapshot, book) if len(book) else reference_encoder()
        return encoder.transform(self.snapshot, self.rows)

    @property
    def examples(self) -> Examples:
        return Examples(self.panel.rows[: len(self.book)], self.book["label"].to_numpy(np.int8))

    @property
    def asked(self) -> Panel:
        return replace(self.panel, rows=self.panel.rows[len(self.book) :])


def formula(weights: dict[tuple[str, str], float], draw: Draw) -> np.ndarray:
    """A gap takes the median. India reports no EBIT, so its profit before tax stands in."""
    items = {
        name: column.to_numpy(float) for name, column in draw.judges.drop(columns="id").items()
    }
    items.setdefault("ebit", items.get("pretax_income"))
    found = pd.DataFrame(dict(ratios(items)))
    found = found.fillna(found.median())
    return sum(weight * found["/".join(pair)].to_numpy() for pair, weight in weights.items())


def logistic(draw: Draw) -> np.ndarray:
    values, asked = draw.panel.values[draw.examples.states], draw.panel.values[draw.asked.rows]
    design = Design.fit(values)
    fitted = LogisticRegression(C=0.05, max_iter=500).fit(design.rows(values), draw.examples.labels)
    return fitted.decision_function(design.rows(asked))


def trees(draw: Draw) -> np.ndarray:
    rows = lightgbm.Dataset(draw.panel.values[draw.examples.states], draw.examples.labels)
    grown = lightgbm.train(TREES | {"seed": draw.seed}, rows, 200)
    return grown.predict(draw.panel.values[draw.asked.rows])


def reference(draw: Draw) -> np.ndarray:
    model = Reference()
    if len(draw.book):
        model.fit(draw.panel, draw.examples, draw.examples)
    return model.predict(draw.asked)


def meta_learner(name: str, draw: Draw) -> np.ndarray:
    """With over ten defaults it may train afresh, so a fifth of the book says when to stop."""
    train = valid = book = draw.examples
    if book.labels.sum() > 10:
        held = np.arange(len(book.labels)) % 5 == 0
        train, valid = (Examples(book.states[part], book.labels[part]) for part in (~held, held))
    model = model_class(name)(seed=draw.seed)
    model.fit(draw.panel, train, valid)
    return model.predict(draw.asked)


def auto(draw: Draw) -> np.ndarray:
    """Without labels, the product scores with the reference model as it ships."""
    if not len(draw.book):
        return reference(draw)
    dataset = dataset_of(draw.snapshot, Study().for_training(AUTO))
    (ensemble,) = fit_all(dataset, [Recipe(seed=draw.seed, device="cpu")])
    scores = pd.Series(ensemble.log_odds, dataset.rows["id"]).groupby(level=0).last()
    return scores[draw.judges["id"]].to_numpy()


METHODS: dict[str, Callable[[Draw], np.ndarray]] = {
    "z''": partial(formula, {pair: -weight for pair, weight in ALTMAN_PRIVATE.items()}),
    "zmijewski": partial(formula, ZMIJEWSKI),
    "logistic": logistic,
    "trees": trees,
    "protonet": partial(meta_learner, "protonet"),
    "maml": partial(meta_learner, "maml"),
    "reference": reference,
    "auto": auto,
}
WITHOUT_LABELS = (*FORMULAS, "reference", "auto")


def left_out(arguments: argparse.Namespace) -> Iterator[tuple[str, Country, Path]]:
    """Each country, and the weights that were fitted without it. India is never learned from."""
    us = partial(countries.us_book, arguments.us)
    poland = partial(countries.polish_book, arguments.poland)
    polish = countries.polish_items(arguments.poland).drop(columns="revenue_before")
    found = {
        "US": (Country(*countries.us_firm_years(arguments.us, arguments.on)), [poland]),
        "Poland": (Country(polish), [us]),
    }
    if arguments.on == "test":
        found["India"] = Country(pd.read_csv(arguments.india)), [us, poland]
    for name, (country, books) in found.items():
        if not (folder := RESULTS / "learning_curve" / f"without-{name}").exists():
            pretrain([book() for book in books], folder)
        yield name, country, folder


def measure(method: str, draw: Callable[[], Draw]) -> float:
    return float(roc_auc_score(draw().judges["label"], METHODS[method](draw())))


def summary(aucs: pd.DataFrame) -> str:
    """Means over draws, and `auto`'s lead over the better rival of each country and size."""
    means = aucs.groupby(["country", "size"], sort=False).mean().drop(columns="draw")
    if {"auto", *FORMULAS, *FROM_SCRATCH} <= set(means):
        rival = means[list(FROM_SCRATCH)].max(axis=1).fillna(means[list(FORMULAS)].max(axis=1))
        means["lead"] = means["auto"] - rival
    overall = pd.concat({"mean": means.groupby("size", sort=False).mean()})
    return pd.concat([means, overall]).to_string(float_format="%.3f", na_rep="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("us", "poland", "india"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--sizes", nargs="+", default=SIZES)
    parser.add_argument("--only", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--on", choices=("test", "valid"), default="test")
    arguments = parser.parse_args()
    steps, rows = Steps(f"learning_curve.{arguments.on}"), []
    cases = product(range(arguments.draws), left_out(arguments), map(str, arguments.sizes))
    for seed, (name, country, weights), size in cases:
        draw, row = cache(partial(Draw, country, size, seed)), {}
        for method in arguments.only:
            if size != "0" or method in WITHOUT_LABELS:
                step = f"{name}, {size} defaults, draw {seed}, {method}"
                with shipped.replaced_by(weights):
                    row[method] = steps.run(step, partial(measure, method, draw))
        rows.append({"country": name, "size": size, "draw": seed, **row})
    print(summary(pd.DataFrame(rows, columns=["country", "size", "draw", *arguments.only])))


if __name__ == "__main__":
    main()
