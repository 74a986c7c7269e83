import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.observations import observe
from knockon.portfolio.timeline.splits import split
from knockon.tabular.contract import Examples
from knockon.tabular.models.neural.protonet.model import ProtoNet
from knockon.tabular.models.neural.protonet.network import EmbeddingNetwork, Spectral
from knockon.tabular.models.neural.protonet.settings import ProtoNetSettings
from knockon.tabular.models.neural.protonet.training import compactness, misalignment
from tests.tabular.portfolios import encoded, history, planted

SNAPSHOT = planted(relations=False)
ROWS = split(observe(SNAPSHOT)).observations
ENCODER, PANEL, TRAIN, VALID = encoded(SNAPSHOT, ROWS)
QUICK = {"epochs": 6, "members": 2, "width": 16}
SMALL = ProtoNetSettings(members=2, width=8)


def fitted(settings=QUICK, device="cpu"):
    model = ProtoNet(settings, device=device)
    model.fit(PANEL, TRAIN, VALID)
    model.identify(PANEL, ROWS)
    return model


@pytest.fixture(scope="module")
def model():
    return fitted()


@pytest.mark.parametrize("preset", ["no-groups", "no-asd-mse", "no-hmma-tf", "baseline"])
def test_an_ablation_learns_with_fewer_weights(model, preset):
    ablated = fitted({**QUICK, "preset": preset})
    assert roc_auc_score(ROWS["label"], ablated.predict(PANEL)) > 0.9
    assert len(ablated.save()["protonet.safetensors"]) < len(model.save()["protonet.safetensors"])


def test_a_model_that_was_saved_before_groups_and_pools_loads_without_them():
    older = fitted({**QUICK, "epochs": 1, "groups": False, "pools": False})
    manifest = json.loads(older.save()["protonet.json"])
    del manifest["settings"]["groups"], manifest["settings"]["pools"]
    loaded = ProtoNet.load(older.save() | {"protonet.json": json.dumps(manifest).encode()})
    assert loaded.settings == older.settings
    np.testing.assert_array_equal(loaded.predict(PANEL), older.predict(PANEL))


def test_the_paper_preset_keeps_twenty_cases_of_each_class():
    cases = fitted({"preset": "paper", "epochs": 1}).precedents(PANEL, count=1000)
    assert cases.query("row == 0")["label"].value_counts().tolist() == [20, 20]


def test_the_spectral_basis_is_the_dominant_direction():
    direction = torch.tensor([0.6, 0.8, 0.0])
    rows = torch.linspace(-3, 3, 200)[:, None] * direction
    rows[::2, 2] = 0.1
    spectral = Spectral(3, SMALL)
    spectral.fit_basis(rows, explained=0.9)
    torch.testing.assert_close(spectral.projector, direction.outer(direction), atol=1e-3, rtol=0)


@pytest.mark.parametrize("training", [True, False])
def test_tasks_are_coupled_in_training_only(training):
    torch.manual_seed(0)
    network = EmbeddingNetwork(3, SMALL).train(training)
    support, queries = torch.randn(2, 2, 2, 4, 3)
    shares = torch.eye(2).repeat_interleave(2, dim=1) / 2
    together = network(support, shares, queries)[1][:, :1]
    alone = network(support[:, :1], shares, queries[:, :1])[1]
    assert torch.allclose(together, alone, atol=1e-6) != training


def test_the_side_losses_measure_spread_within_classes_and_between_tasks():
    support = torch.tensor([[0.0, 2, 10, 14], [3, 5, 13, 17]])[None, :, :, None]
    prototypes = support.unflatten(2, (2, 2)).mean(3)
    assert compactness(support, prototypes) == (1 + 1 + 4 + 4) / 4
    assert misalignment(support) == 3**2


def test_a_score_is_the_gap_in_squared_distance_plus_the_base_log_odds(model):
    points = model.embed(PANEL)
    by_state = dict(zip(PANEL.rows, points, strict=True))
    cases = np.array([by_state[state] for state in TRAIN.states])
    survivors, failures = (
        ((points - cases[TRAIN.labels == label].mean(axis=0)) ** 2).sum(axis=1) for label in (0, 1)
    )
    expected = survivors - failures + logit(TRAIN.labels.mean())
    np.testing.assert_allclose(model.predict(PANEL), expected, atol=1e-3)


def test_an_episode_follows_its_own_support_set(model):
    swapped = Examples(TRAIN.states, 1 - TRAIN.labels)
    np.testing.assert_allclose(
        model.episode(PANEL, swapped, VALID.states),
        -model.episode(PANEL, TRAIN, VALID.states),
        atol=1e-4,
    )


def test_precedents_name_the_nearest_training_cases_after_loading(model):
    loaded, other = ProtoNet.load(model.save()), planted(50, seed=1, relations=False)
    panel = ENCODER.transform(other, observe(other))
    found = loaded.precedents(panel, count=3)
    assert found["rank"].tolist() == [1, 2, 3] * 50
    known = ROWS.assign(point=list(model.embed(PANEL))).query("split == 'train'").set_index("id")
    assert (found["label"] == known["label"][found["id"]].to_numpy()).all()
    distances = np.linalg.norm(model.embed(panel)[:, None] - np.stack(known["point"]), axis=2)
    np.testing.assert_allclose(found["distance"], np.sort(distances)[:, :3].ravel(), atol=1e-4)


def test_a_dated_case_is_its_own_first_precedent():
    snapshot = history(80)
    rows = split(observe(snapshot)).observations
    _, panel, train, valid = encoded(snapshot, rows)
    model = ProtoNet({**QUICK, "epochs": 1})
    model.fit(panel, train, valid)
    model.identify(panel, rows)
    first = model.precedents(panel, count=1)[rows["split"] == "train"]
    same = first[["id", "date"]] == rows.loc[first.index, ["id", "date"]]
    assert same.all(axis="columns").mean() > 0.9  # firms without statements can be exact twins


def test_adapting_raises_the_risk_of_firms_like_the_cases_and_keeps_the_old_model(model):
    before = model.predict(PANEL)
    borderline = np.argsort(np.abs(before + 2))[:20]
    cases = Examples(PANEL.rows[borderline[::2]], np.ones(10, np.int8))
    adapted = model.adapt(PANEL, cases)
    adapted.identify(PANEL, ROWS.assign(id="new " + ROWS["id"]))
    after = ProtoNet.load(adapted.save()).predict(PANEL)
    assert (after > before)[borderline[1::2]].all()
    np.testing.assert_array_equal(model.predict(PANEL), before)
    support = adapted.precedents(replace(PANEL, rows=PANEL.rows[:1]), count=1000)
    assert support["id"].str.startswith("new ").sum() == 10
    assert len(support) == len(TRAIN.states) + 10
    assert pd.notna(support["id"]).all()


def test_it_refuses_to_adapt_to_nothing(model):
    with pytest.raises(InputError, match="no labelled case"):
        model.adapt(PANEL, Examples(TRAIN.states[:0], TRAIN.labels[:0]))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_a_gpu_scores_alike_on_a_cpu():
    on_gpu = fitted(device="cuda").adapt(PANEL, VALID)
    on_cpu = ProtoNet.load(on_gpu.save())
    assert roc_auc_score(ROWS["label"], on_gpu.predict(PANEL)) > 0.9
    for model in (on_gpu, ProtoNet.load(on_cpu.save(), "cuda")):
        np.testing.assert_allclose(model.predict(PANEL), on_cpu.predict(PANEL), atol=1e-4)
        found, expected = (each.precedents(PANEL)["distance"] for each in (model, on_cpu))
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_no_rows_have_no_precedents(model):
    found = model.precedents(replace(PANEL, rows=PANEL.rows[:0]))
    assert found.empty
    assert list(found) == list(model.precedents(PANEL))
