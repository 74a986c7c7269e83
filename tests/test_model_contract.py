"""What every model in the catalogue must do."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from knockon.modelling.catalogue import MODELS, model_class
from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.observations import observe
from knockon.portfolio.timeline.splits import split
from knockon.tabular.contract import NO_CHECKPOINT, Examples, Model
from tests.tabular.checkpoints import Remembered
from tests.tabular.portfolios import changed, encoded, history, planted, reordered

pytestmark = pytest.mark.parametrize("name", MODELS)


def fitted(name, snapshot, most_steps=20, seed=0, checkpoint=NO_CHECKPOINT):
    steps = []

    def monitor(step):
        steps.append(step)
        return len(steps) < most_steps

    rows = split(observe(snapshot)).observations
    encoder, panel, train, valid = encoded(snapshot, rows)
    kind = model_class(name)
    model = kind({"members": 1} if "members" in kind.settings_type.model_fields else {}, seed=seed)
    model.fit(panel, train, valid, monitor, checkpoint)

    def score(other):
        return model.predict(encoder.transform(other, observe(other)))

    return SimpleNamespace(
        model=model,
        encoder=encoder,
        panel=panel,
        steps=steps,
        checkpoint=checkpoint,
        scores=model.predict(panel),
        score=score,
    )


@cache
def reference(name):
    return fitted(name, planted(), checkpoint=Remembered())


def auc_on_new_firms(run, snapshot):
    return roc_auc_score(observe(snapshot)["label"], run.score(snapshot))


def test_it_learns_a_planted_signal_and_finds_it_in_firms_it_never_saw(name):
    assert auc_on_new_firms(reference(name), planted(seed=1)) > 0.85


def test_it_scores_isolated_firms(name):
    assert auc_on_new_firms(reference(name), planted(seed=1, relations=False)) > 0.85


def test_it_trains_on_a_portfolio_without_relations(name):
    run = fitted(name, planted(relations=False))
    assert auc_on_new_firms(run, planted(seed=1)) > 0.85


def test_it_trains_on_sixty_firms_with_ten_defaults(name):
    snapshot = planted(60)
    failed = snapshot.entities["leverage"].rank() > 50
    run = fitted(name, changed(snapshot, labels=snapshot.labels.assign(label=failed)), 3)
    assert np.isfinite(run.scores).all()
    assert np.ptp(run.scores) > 0


def test_shuffled_labels_score_chance(name):
    snapshot = planted(1000)
    labels = snapshot.labels.assign(
        label=np.random.default_rng(0).permutation(snapshot.labels["label"]),
        split=["train", "valid", "test", "test", "test"] * 200,
    )
    run = fitted(name, changed(snapshot, labels=labels), most_steps=8)
    test = labels["split"] == "test"
    assert abs(roc_auc_score(labels["label"][test], run.scores[test]) - 0.5) < 0.08


def test_the_same_seed_gives_the_same_scores_in_any_row_order(name):
    first = fitted(name, planted(), most_steps=2, seed=7).scores
    np.testing.assert_array_equal(
        fitted(name, reordered(planted()), most_steps=2, seed=7).scores, first
    )


def test_a_saved_model_gives_the_same_scores_and_holds_no_pickle(name):
    run = reference(name)
    files = run.model.save()
    assert {file.rpartition(".")[2] for file in files} <= {"json", "safetensors", "txt", "cbm"}
    loaded = model_class(name).load(files)
    assert loaded.settings == run.model.settings
    np.testing.assert_array_equal(loaded.predict(run.panel), run.scores)


def test_a_network_that_resumes_ends_as_if_it_had_never_stopped(name):
    whole = reference(name)
    states = whole.checkpoint.saved
    assert bool(states) == MODELS[name].needs_torch
    torch.rand(1)  # what else the process has drawn must not matter
    resumed = fitted(name, planted(), checkpoint=Remembered(states[-3] if states else None))
    assert resumed.checkpoint.saved == states[-2:]
    assert resumed.steps == whole.steps
    np.testing.assert_array_equal(resumed.scores, whole.scores)


def test_it_scores_new_relation_types_categories_and_columns(name):
    snapshot = planted(seed=1)
    relations = snapshot.relations.replace({"type": {"owns": "insures"}})
    entities = snapshot.entities.assign(region="east", noise=np.nan, staff=3.0)
    later = changed(snapshot, relations=relations, entities=entities)
    assert auc_on_new_firms(reference(name), later) > 0.8


def test_a_score_depends_on_no_other_row_and_nothing_beyond_its_reach(name):
    snapshot = history(80)
    run = fitted(name, snapshot, most_steps=2)
    rows = observe(snapshot)
    chosen = (rows["moment"] < pd.Timestamp("2019-01-01")) & (rows.index % 9 == 0)
    alone = run.model.predict(run.encoder.transform(snapshot, rows[chosen], run.model.reach))
    np.testing.assert_allclose(alone, run.scores[chosen], atol=1e-4)


def test_it_stops_when_the_monitor_says_so(name):
    run = fitted(name, planted(), most_steps=1)
    [step] = run.steps
    assert 0 < step.done < step.total
    assert np.isfinite([step.train_loss, step.valid_auc, *run.scores]).all()


def test_no_rows_have_no_scores_and_no_embeddings(name):
    run = reference(name)
    none = replace(run.panel, rows=run.panel.rows[:0])
    assert run.model.predict(none).shape == (0,)
    if MODELS[name].embeddings:
        assert run.model.embed(none).shape == (0, run.model.embed(run.panel).shape[1])


def test_its_spec_says_what_it_can_do(name):
    spec, kind = MODELS[name], model_class(name)
    declared = {
        "embed": spec.embeddings,
        "uncertainty": spec.uncertainty,
        "adapt": spec.adapts,
        "identify": spec.precedents,
        "precedents": spec.precedents,
        "episode": spec.episodes,
        "weights": spec.row_weights,
        "attributions": spec.row_weights,
    }
    assert declared == {each: getattr(kind, each) is not getattr(Model, each) for each in declared}


def test_labels_of_one_outcome_are_refused_unless_it_needs_none(name):
    panel = reference(name).panel
    if MODELS[name].pretrained:
        assert np.isfinite(model_class(name)().predict(panel)).all()
        return
    both, one = (Examples(panel.rows[:4], np.int8(y)) for y in ([0, 0, 1, 1], [0, 0, 0, 0]))
    for part, examples in {"training": (one, both), "validation": (both, one)}.items():
        with pytest.raises(InputError, match=f"The {part} labels .* They have 0 and 4"):
            model_class(name)().fit(panel, *examples)


@pytest.mark.parametrize("seed", [-1, 2**32])
def test_a_seed_out_of_range_is_refused(name, seed):
    with pytest.raises(InputError, match="seed must be from 0 to 4294967295"):
        model_class(name)(seed=seed)


@pytest.mark.parametrize("settings", [{"no_such_setting": 1}, {"preset": "no_such_preset"}])
def test_unknown_settings_are_refused(name, settings):
    with pytest.raises(InputError, match="no_such"):
        model_class(name)(settings)


def test_settings_out_of_range_are_refused(name):
    for setting in model_class(name).settings_type.model_fields:
        with pytest.raises(InputError, match=setting):
            model_class(name)({setting: -1})
