import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from knockon.portfolio.timeline.observations import observe
from knockon.portfolio.timeline.splits import split
from knockon.tabular.aggregates import Aggregates, PanelAggregates
from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder
from knockon.tabular.models.gbdt import Gbdt
from knockon.tabular.sampling import thinned
from knockon.tabular.scaling import Scaler
from tests.tabular.portfolios import changed, encoded, planted, snapshot_of


def test_aggregates_are_weighted_means_over_neighbours_that_have_a_value():
    snapshot = snapshot_of(
        entities="id,risky\nA,0\nB,1\nC,0\nD,\nalone,1",
        relations="source,target,type,amount\nB,A,owns,3\nC,A,owns,1\nD,A,owns,9",
    )
    rows = observe(snapshot, types=["enterprise"])
    panel = Encoder.fit(snapshot, rows).transform(snapshot, rows)
    aggregates = Aggregates([0], [], [0], Scaler.fit(panel.values[:, :1]))
    owners_all_two_hops = PanelAggregates(panel, aggregates).of(panel.rows)
    expected = [[0.75, 0.75, 0], *[[np.nan, 0, 0.75]] * 3, [np.nan] * 3]
    np.testing.assert_allclose(owners_all_two_hops, expected, rtol=1e-6)


@pytest.mark.parametrize(("network", "lowest", "highest"), [(True, 0.95, 1), (False, 0.35, 0.65)])
def test_a_suppliers_risk_is_found_only_through_the_network(network, lowest, highest):
    snapshot = planted(600)
    ids = snapshot.entities["id"].to_numpy()
    snapshot = changed(
        snapshot,
        relations=pd.DataFrame({"source": ids, "target": np.roll(ids, 1), "type": "supplies"}),
        labels=snapshot.labels.assign(id=np.roll(ids, 1)),
    )
    rows = split(observe(snapshot)).observations
    _, panel, train, valid = encoded(snapshot, rows)
    model = Gbdt({"network": network})
    model.fit(panel, train, valid)
    held_out = rows["split"] != "train"
    auc = roc_auc_score(rows["label"][held_out], model.predict(panel)[held_out])
    assert lowest < auc <= highest


def test_own_features_may_be_none_at_all():
    snapshot = planted()
    snapshot = snapshot_of(relations=snapshot.relations, labels=snapshot.labels)
    _, panel, train, valid = encoded(snapshot, split(observe(snapshot)).observations)
    model = Gbdt({"network": False})
    model.fit(panel, train, valid)
    assert np.ptp(model.predict(panel)) == 0


def test_thinning_keeps_the_rare_class_and_the_base_rate():
    labels = (np.arange(1000) < 20).astype(np.int8)
    kept, weights = thinned(Examples(np.arange(1000), labels), 100, seed=0)
    assert np.bincount(kept.labels).tolist() == [100, 20]
    assert np.average(kept.labels, weights=weights) == pytest.approx(0.02)
