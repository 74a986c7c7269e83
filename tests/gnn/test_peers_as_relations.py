"""Graph networks hear similar firms where they have nobody else, or are told to."""

from dataclasses import replace

import numpy as np
import pytest

from knockon.gnn.models import settings
from knockon.gnn.models.baselines import Gcn, Rgcn
from knockon.gnn.models.hgnn_ebp import HgnnEbp
from tests.gnn.panels import fitted, held_out_auc, random_panel, with_peers

EAGER = {"members": 1, "epochs": 30, "trees": False}
ALONE = replace(random_panel(600, 0), relations=())
PEER = np.random.default_rng(1).permutation(600)


@pytest.mark.parametrize("kind", [HgnnEbp, Gcn])
def test_it_learns_a_risk_that_only_peers_show(kind):
    panel, labels = with_peers(ALONE, PEER, ALONE.rows), np.nan_to_num(ALONE.values[PEER, 0]) > 0
    assert held_out_auc(kind(EAGER), panel, labels) > 0.85
    assert held_out_auc(kind(EAGER | {"peers": False}), panel, labels) < 0.65


def test_a_peer_that_failed_is_another_relation():
    failed = PEER < 200
    assert (
        held_out_auc(Rgcn(EAGER), with_peers(ALONE, PEER, ALONE.rows, failed=failed), failed) > 0.9
    )


def test_beside_relations_peers_are_heard_only_on_request():
    plain = random_panel(600, 1500)
    panel = with_peers(plain, PEER, plain.rows)
    assert (fitted(Gcn, panel).predict(panel) == fitted(Gcn, plain).predict(plain)).all()
    with pytest.raises(TypeError, match="PeerPanel"):
        fitted(Gcn, panel, {"peers": True}).predict(plain)


def test_a_score_does_not_depend_on_whose_peers_the_panel_holds(monkeypatch):
    plain = random_panel(600, 1500)
    panel = with_peers(plain, PEER, plain.rows)
    model = HgnnEbp.load(fitted(HgnnEbp, panel, {"peers": True}).save())
    few = replace(panel, rows=panel.rows[::50]).within(model.reach)
    assert len(few.peers.source) == len(few.rows)
    whole = model.predict(panel)
    np.testing.assert_allclose(model.predict(few), whole[::50], atol=1e-5)
    assert model.predict(replace(panel, rows=panel.rows[:0])).shape == (0,)
    monkeypatch.setitem(settings.WHOLE_GRAPH_LIMIT, "cpu", 400)
    np.testing.assert_allclose(model.predict(panel), whole, atol=1e-5)
