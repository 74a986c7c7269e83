"""Each mechanism of `protonet`, on planted data that the model cannot learn without it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder
from knockon.tabular.models.neural.epochs import seeded
from knockon.tabular.models.neural.protonet.groups import feature_groups
from knockon.tabular.models.neural.protonet.model import ProtoNet
from knockon.tabular.models.neural.protonet.network import EmbeddingNetwork
from knockon.tabular.models.neural.protonet.pools import pool, pools_of
from knockon.tabular.models.neural.protonet.settings import ProtoNetSettings
from knockon.tabular.models.neural.protonet.training import EpisodeTrainer
from knockon.tabular.panel import Feature, Group
from tests.tabular.portfolios import snapshot_of

SEED = 0
QUICK = {"members": 1, "width": 16, "epochs": 10, "patience": 10, "learning_rate": 0.01}


class Book:
    """Firms of which the first `trained` train, and the others validate."""

    def __init__(self, columns, failed, trained, years=None):
        ids = [f"F{index:05}" for index in range(len(failed))]
        snapshot = snapshot_of(entities=pd.DataFrame(columns).assign(id=ids))
        rows = pd.DataFrame({"id": ids, "moment": pd.NaT, "label": failed})
        self.panel = Encoder.fit(snapshot, rows[:trained]).transform(snapshot, rows)
        if years is not None:
            self.panel.moment[self.panel.rows] = (years - 1970).astype("datetime64[Y]")
        self.failed = np.int8(failed)
        self.train, self.valid = map(self.examples, (slice(trained), slice(trained, None)))

    def examples(self, rows):
        return Examples(self.panel.rows[rows], self.failed[rows])

    def fitted(self, settings):
        model = ProtoNet(QUICK | settings)
        model.fit(self.panel, self.train, self.valid)
        return model

    def auc(self, settings):
        scores = self.fitted(settings).predict(replace(self.panel, rows=self.valid.states))
        return roc_auc_score(self.valid.labels, scores)


def numbered(values):
    return {f"x{index:02}": column for index, column in enumerate(values.T)}


def normal(*size):
    return np.random.default_rng(SEED).normal(size=size)


def test_groups_find_what_two_related_ratios_say_together_among_much_noise():
    x = normal(1200, 42)
    columns = {"current_ratio": x[:, 0], "quick_ratio": x[:, 1], **numbered(x[:, 2:])}
    book = Book(columns, x[:, 0] * x[:, 1] > 0, trained=400)
    assert book.auc({}) > book.auc({"preset": "no-groups"}) + 0.15


def test_named_features_are_grouped_by_what_they_are():
    expected = [
        ["statements.total_assets", "entities.revenue"],
        ["ratio.net_income/total_assets", "entities.ebit/revenue", "statements.roa"],
        ["ratio.cash/total_assets", "entities.current_ratio"],
        ["growth.revenue", "growth.cash"],
        ["change.ebit/total_assets"],
        ["events.lawsuit.count", "events.court=high.share"],
        ["entities.region=north", "statements.opinion=clean"],
        ["events.text~loan", "entities.about~steel"],
        ["degree.owns.in", "network.qir"],
    ]
    kinds = [Group.INTERNAL] * 5 + [Group.EXTERNAL] * 3 + [Group.NETWORK]
    features = [
        Feature(n, kind) for names, kind in zip(expected, kinds, strict=True) for n in names
    ]
    found = feature_groups(features, normal(20, len(features)))
    assert found.tolist() == [group for group, names in enumerate(expected) for _ in names]


def test_unnamed_features_are_grouped_by_how_they_move_and_a_gaps_mark_follows_its_feature():
    x = normal(300, 28)
    rows = np.column_stack([np.tile(x[:, :3], 8) * np.repeat([1, -1], 12) + x[:, 3:27], x[:, 27]])
    features = [Feature(f"entities.attr{index}", Group.INTERNAL) for index in (*range(24), 1)]
    assert feature_groups(features, rows).tolist() == [0, 1, 2] * 8 + [1]


def test_pools_keep_a_feature_whose_meaning_turns_from_year_to_year():
    x, years = normal(3000, 12), 2000 + np.arange(3000) % 4
    book = Book(numbered(x), x[:, 0] * (-1) ** years + x[:, 1] / 2 > 0, 2200, years)

    def in_a_year(model):
        support, queries = map(book.examples, np.split(np.arange(2200, 3000, 4), [40]))
        return roc_auc_score(queries.labels, model.episode(book.panel, support, queries.states))

    assert in_a_year(book.fitted({})) > in_a_year(book.fitted({"preset": "one-pool"})) + 0.1


def test_pools_are_periods_size_bands_and_industries_or_the_values_of_a_named_category():
    random = np.random.default_rng(SEED)
    firms = pd.DataFrame(
        {
            "total_assets": random.lognormal(size=600),
            "industry": random.choice(["steel", "food", "rare"], 600, p=[0.48, 0.48, 0.04]),
            "branch": random.choice(["east", "west"], 600),
        }
    )
    years = random.integers(2000, 2020, 600)
    book = Book(firms, random.random(600) < 0.3, 600, years)

    def ways(**settings):
        found = pools_of(book.panel, book.train, ProtoNetSettings(**settings))
        return [[np.concatenate(classes) for classes in way] for way in found]

    (whole,), periods, sizes, industries = ways()
    assert len(whole) == 600
    for values, bands in ((years, periods), (firms["total_assets"].to_numpy(), sizes)):
        assert len(bands) > 1
        assert all(values[low].max() < values[high].min() for low, high in pairwise(bands))
    assert sorted(tuple({*firms["industry"][rows]}) for rows in industries) == [
        ("food",),
        ("steel",),
    ]
    _, branches = ways(segment="branch")
    assert sorted(tuple({*firms["branch"][rows]}) for rows in branches) == [("east",), ("west",)]
    with pytest.raises(InputError, match="It has: branch, industry"):
        ways(segment="colour")
    with pytest.raises(InputError, match="needs two values with 225 failures"):
        ways(segment="branch", shots=200)


def test_a_segment_is_named_as_its_header_and_a_refusal_says_what_would_work():
    number = np.arange(300)
    columns = {"sales_region": np.where(number < 60, "north", "south"), "branch": number % 2 + 7.0}
    book = Book(columns, number % 3 == 0, trained=300)

    def ways(segment, **settings):
        return pools_of(book.panel, book.train, ProtoNetSettings(segment=segment, **settings))

    with pytest.raises(InputError, match="Lower shots and queries to 20 in all"):
        ways("sales_region")
    assert len(ways("Sales Region", shots=10, queries=10)[1]) == 2
    with pytest.raises(InputError, match=r"read as a number.*--kind branch=category"):
        ways("Branch")
    with pytest.raises(InputError, match=r"It has: sales_region\.$"):
        ways("colour")
    with pytest.raises(InputError, match=r"rows\. Leave segment out"):
        ways("type")


def test_asd_mse_finds_a_faint_residual_whose_meaning_depends_on_the_dominant_factor():
    factor, rest = np.hsplit(normal(1200, 13), [1])
    residual = rest[:, :6].sum(axis=1) - rest[:, 6:].sum(axis=1)
    book = Book(numbered(factor + 0.15 * rest), factor[:, 0] * residual > 0, trained=800)
    assert book.auc({"members": 2}) > book.auc({"members": 2, "preset": "no-asd-mse"}) + 0.05


def test_hmma_tf_aligns_tasks_so_that_one_pair_of_prototypes_serves_them_all():
    """A firm fails if it lies above its pool's centre, which only its support set can tell."""
    x, number = normal(7200, 2), np.arange(7200) // 120
    centres = np.random.default_rng(SEED).uniform(-3, 3, (60, 2))
    rows = torch.tensor(x + centres[number]).float() / 2
    pools = [pool(np.int8(x[:, 0] > 0), number == each) for each in range(60)]
    unseen = rows[np.array([[each[:35] for each in classes] for classes in pools[40:]])][None]
    support, queries = (part.flatten(2, 3) for part in unseen.split([10, 25], dim=3))
    shares = torch.eye(2).repeat_interleave(10, dim=1) / 10

    def auc(alignment):
        settings = ProtoNetSettings(**QUICK, shots=10, dropout=0, alignment=alignment)
        with seeded(0, "cpu"):
            network = EmbeddingNetwork(2, settings)
            network.spectral.fit_basis(rows, settings.explained)
            trainer = EpisodeTrainer(network, rows, [pools[:40]], settings, seed=0)
            for _ in range(5):
                trainer.train_epoch()
        cases, asked = network.eval()(support, shares, queries)
        logits = network.logits((shares @ cases).mean(1, keepdim=True), asked)
        return roc_auc_score(np.tile(np.repeat([0, 1], 25), 20), logits.detach().flatten())

    assert auc(alignment=True) > auc(alignment=False) + 0.1
