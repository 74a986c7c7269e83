from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from knockon.gnn.imputation import formulas, impute, training
from knockon.gnn.imputation.evidence import Evidence, RankScale, normal_scores
from knockon.gnn.imputation.rows import NO_ROW, Adjacency, Latest, Rows
from knockon.gnn.imputation.sums import Sums
from knockon.portfolio.economy import generate
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables
from knockon.portfolio.timeline.asof import as_of
from tests.tabular.checkpoints import Remembered


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    monkeypatch.setattr(training, "ROWS_SHOWN", 25_000)
    monkeypatch.setattr(training, "ROUNDS", 5)


def snapshot(**frames):
    frames = {name: pd.DataFrame(frame) for name, frame in frames.items()}
    return Snapshot.from_tables(Tables.of(frames))


def firms(count, **columns):
    ids = [f"F{number:04}" for number in range(count)]
    return pd.DataFrame({"id": ids, "type": "enterprise", **columns})


def blanked(values, share=0.2):
    return np.where(np.random.default_rng(9).random(len(values)) < share, np.nan, values)


def one_round(step):
    return False


def test_gaps_are_filled_from_the_row_with_intervals_and_an_honest_error():
    rng = np.random.default_rng(0)
    size = rng.lognormal(5, 1.5, 3000)
    staff = size * rng.lognormal(0, 0.3, 3000)
    result = impute(snapshot(entities=firms(3000, size=size, staff=blanked(staff))))
    cells, truth = result.cells, staff[np.isnan(blanked(staff))]
    assert len(cells) == len(truth)
    assert (cells["low"] <= cells["value"]).all()
    assert (cells["value"] <= cells["high"]).all()
    assert 0.83 < ((cells["low"] <= truth) & (truth <= cells["high"])).mean() < 0.96

    ranks = RankScale(staff).ranks
    actual = np.mean((ranks(cells["value"].to_numpy()) - ranks(truth)) ** 2) ** 0.5
    reported = result.errors.set_index("column").loc["staff"]
    assert actual < 0.08
    assert reported["rmse"] == pytest.approx(actual, rel=0.3)
    assert reported["median_rmse"] == pytest.approx(12**-0.5, rel=0.15)


def test_noise_cannot_be_recalled_so_checked_cells_were_not_trained_on():
    rng = np.random.default_rng(0)
    noise = {f"x{index}": blanked(rng.random(150), 0.02) for index in range(20)}
    overall = impute(snapshot(entities=firms(150, **noise))).errors.iloc[0]
    assert overall["rmse"] > 0.9 * overall["median_rmse"]


def ratios(count):
    """Days are 365 over a turnover. Margins have either sign, so products bend in ranks."""
    rng = np.random.default_rng(0)
    margin, turnover, noise = rng.standard_t(2, count), *rng.lognormal(0, 1.5, (2, count))
    return {"margin": margin, "days": 365 / turnover, "yield": margin * turnover, "noise": noise}


def test_a_ratio_of_two_columns_is_found_and_read_off():
    values = np.column_stack([*ratios(1000).values()])
    scores = normal_scores(list(values.T), 1000)
    estimates = formulas.find_estimates(values, scores, np.random.default_rng(0))
    assert estimates[2][0].formula == (np.divide, 0, 1)
    for column in range(3):
        ranks = RankScale(values[:, column]).ranks(values[:, column])
        np.testing.assert_allclose(estimates[column][0].of(values), ranks, atol=0.01)
        assert all(column not in estimate.formula[1:] for estimate in estimates[column])


def test_formulas_fill_what_the_network_alone_only_approximates(monkeypatch):
    columns = ratios(1500)
    data = snapshot(entities=firms(1500, **columns | {"days": blanked(columns["days"])}))

    def error():
        return impute(data).errors.set_index("column")["mae"]["days"]

    with_formulas = error()
    monkeypatch.setattr(formulas, "FEWEST_ROWS", np.inf)
    assert with_formulas < 0.3 * error()


def test_the_past_helps():
    rng = np.random.default_rng(0)
    dates = pd.DataFrame({"date": pd.date_range("2015-12-31", periods=8, freq="YE")})
    statements = firms(300)[["id"]].merge(dates, how="cross")
    statements["sales"] = blanked(rng.normal(size=300).repeat(8) + rng.normal(0, 0.05, 2400))
    overall = impute(snapshot(entities=firms(300), statements=statements)).errors.iloc[0]
    assert overall["rmse"] < 0.6 * overall["median_rmse"]


def test_neighbours_help():
    entities = firms(1500, exports=blanked(np.random.default_rng(0).normal(size=500).repeat(3)))
    ids = entities["id"].to_numpy().reshape(-1, 3)
    ring = {"source": ids.ravel(), "target": np.roll(ids, 1, axis=1).ravel(), "type": "supplies"}
    data = snapshot(entities=entities, relations=ring)
    linked, alone = (impute(data, use_relations=use).errors["rmse"][0] for use in (True, False))
    assert linked < 0.5 * alone


def test_a_row_sees_only_what_was_known_when_it_was_published():
    statements = pd.DataFrame(
        [
            ("A", "2019-12-31", "2020-03-01", 1),
            ("A", "2019-12-31", "2021-06-01", 2),  # restated after the next one came out
            ("A", "2020-12-31", "2021-03-01", 3),
            ("A", "2021-12-31", "2022-03-01", 4),
            ("B", "2019-12-31", "2020-04-01", 10),
            ("B", "2020-12-31", "2021-04-01", 20),
            ("C", "2019-12-31", "2020-01-01", 100),
        ],
        columns=["id", "date", "available", "sales"],
    )
    relations = pd.DataFrame(
        [("A", "B", None, "2022-03-01"), ("C", "A", "2022-01-01", None), ("A", "A", None, None)],
        columns=["source", "target", "start", "end"],
    ).assign(type="supplies")
    data = snapshot(entities={"id": list("ABC")}, statements=statements, relations=relations)
    scores = np.append(statements["sales"], np.nan).astype(np.float32)[:, None]
    links = Adjacency(data, data.relations)
    evidence = Evidence(Rows.of_statements(data), scores, scores[:3], np.zeros((7, 1), int), links)
    batch = evidence.batch(np.arange(4), "cpu")
    assert batch.past.nan_to_num().ravel().tolist() == [0, 1, 1, 3]
    assert batch.neighbour_sums[:, :, -1].sum(dim=1).tolist() == [0, 20, 10, 100]


@given(st.sets(st.tuples(st.integers(0, 2), st.integers(0, 4), st.integers(0, 8)), max_size=20))
def test_earlier_and_latest_rows_match_a_plain_search(drawn):
    listed = sorted(drawn)
    entity, date, known = np.array(listed, int).reshape(-1, 3).T
    rows = Rows(pd.DataFrame(), np.arange(len(listed)), entity, date, known, dated=True)

    def newest(firm, day, before):
        found = (at for at in range(before) if entity[at] == firm and known[at] <= day)
        return max(found, default=NO_ROW)

    assert list(rows.previous()) == [newest(entity[at], known[at], at) for at in range(len(rows))]
    assert list(Latest(rows)(np.arange(3), np.full(3, 4))) == [
        newest(firm, 4, len(rows)) for firm in range(3)
    ]


def test_only_blank_cells_that_a_type_reports_are_filled():
    entities = firms(12, capital=[*range(8), *[np.nan] * 4], rare=[1, *[np.nan] * 11])
    entities.loc[7:, "type"] = [
        "enterprise;lender",
        "enterprise",
        "person",
        "lender",
        "enterprise;person",
    ]
    cells = impute(snapshot(entities=entities), monitor=one_round).cells
    assert cells[["id", "column"]].to_numpy().tolist() == [
        ["F0008", "capital"],
        ["F0011", "capital"],
    ]
    # Too few values to calibrate on: the interval is everything that was reported.
    assert cells[["low", "high"]].to_numpy().tolist() == [[0, 7], [0, 7]]


def test_only_the_newest_version_of_a_statement_is_filled():
    entities = firms(7)
    first = entities[["id"]].assign(date="2020-12-31", sales=[*range(5), np.nan, np.nan])
    restated = first[5:].assign(available="2021-09-01", sales=[9, np.nan])
    data = snapshot(entities=entities, statements=pd.concat([first, restated]))
    cells = impute(data, monitor=one_round).cells
    assert cells[["table", "id", "date"]].to_numpy().tolist() == [
        ["statements", "F0006", pd.Timestamp("2020-12-31")]
    ]


def test_without_gaps_there_is_nothing_to_do():
    result = impute(snapshot(entities=firms(9, size=range(9))))
    assert result.cells.empty
    assert result.errors.empty
    assert list(result.cells) == ["table", "id", "date", "column", "value", "low", "high"]


def test_an_economy_is_filled_alike_in_any_row_order_and_its_equity_balances():
    economy, steps = Snapshot.from_tables(generate(60)), []
    shuffled = {
        table: getattr(economy, table).sample(frac=1, random_state=0, ignore_index=True)
        for table in ("statements", "relations")
    }
    cells = impute(economy, monitor=steps.append).cells
    pd.testing.assert_frame_equal(
        cells, impute(replace(economy, **shuffled), monitor=one_round).cells, check_exact=True
    )
    assert [(step.done, step.total) for step in steps] == [(1, 10), (6, 10)]
    assert np.isfinite(cells[["value", "low", "high"]]).all(axis=None)
    equity = cells[cells["column"] == "equity"].merge(economy.statements, on=["id", "date"])
    expected = equity["total_assets"] - equity["total_liabilities"]
    assert len(equity) > 5
    assert equity["value"].to_numpy() == pytest.approx(expected.to_numpy(), abs=0.25)


def test_a_run_that_resumes_in_either_table_fills_as_if_it_had_never_stopped(monkeypatch):
    monkeypatch.setattr(training, "ROWS_SHOWN", 1500)
    monkeypatch.setattr(training, "ROUNDS", 3)
    economy = Snapshot.from_tables(generate(60))

    def run(state):
        steps, checkpoint = [], Remembered(state)
        result = impute(economy, monitor=lambda s: steps.append(s) or True, checkpoint=checkpoint)
        history = [(step.done, step.train_loss) for step in steps]
        return result.cells.to_csv(), history, checkpoint.saved

    cells, history, states = run(None)
    assert len(states) == 6
    for done in (1, 4):
        assert run(states[done - 1]) == (cells, history, states[done:])


def test_only_blank_cells_are_returned_and_the_snapshot_is_untouched():
    economy, untouched = (Snapshot.from_tables(generate(60)) for _ in range(2))
    cells = impute(economy, monitor=one_round).cells
    for table, keys in (("entities", ["id"]), ("statements", ["id", "date"])):
        frame = getattr(economy, table)
        pd.testing.assert_frame_equal(frame, getattr(untouched, table), check_exact=True)
        reported = frame.melt(keys, list(economy.features(table)), "column", "reported")
        filled = cells[cells["table"] == table].merge(reported, on=[*keys, "column"])
        assert len(filled) == (cells["table"] == table).sum() > 0
        assert filled["reported"].isna().all()


def test_nothing_later_changes_what_is_filled_as_of_a_day():
    economy, day = Snapshot.from_tables(generate(60)), pd.Timestamp("2022-06-30")
    statements, relations = economy.statements, economy.relations
    rewritten = replace(
        economy,
        statements=statements.assign(cash=statements["cash"].mask(statements["date"] > day, 1e9)),
        relations=relations[relations["start"] <= day],
    )
    first, second = (impute(as_of(data, day), monitor=one_round) for data in (economy, rewritten))
    pd.testing.assert_frame_equal(first.cells, second.cells, check_exact=True)


def test_a_subgraph_fills_and_counts_only_its_focus():
    data = snapshot(entities=firms(9, size=[*range(7), np.nan, np.nan]))
    result = impute(replace(data, focus=pd.Index(["F0000", "F0008"])), monitor=one_round)
    assert result.cells["id"].tolist() == ["F0008"]
    assert result.errors["filled"].tolist() == [1, 1]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("use_relations", [True, False])
def test_a_gpu_fills_the_same_cells_as_well_as_a_cpu(use_relations):
    economy = Snapshot.from_tables(generate(400))
    on_cpu = impute(economy, use_relations=use_relations)
    torch.cuda.reset_peak_memory_stats()
    on_gpu = impute(economy, use_relations=use_relations, device="cuda:0")
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    keys = ["table", "id", "date", "column"]
    pd.testing.assert_frame_equal(on_gpu.cells[keys], on_cpu.cells[keys])
    assert on_gpu.cells["value"].between(on_gpu.cells["low"], on_gpu.cells["high"]).all()
    cpu, gpu = (run.errors.query("table == 'statements'").iloc[0] for run in (on_cpu, on_gpu))
    assert gpu["rmse"] == pytest.approx(cpu["rmse"], rel=0.15)
    assert 0.85 < gpu["coverage"] < 0.97


def test_sums_are_found_through_rounding_but_not_among_zeros_or_years():
    rng = np.random.default_rng(0)
    a, b = rng.lognormal(5, 1, (2, 2000))
    rare = rng.random((3, 2000)) * (rng.random((3, 2000)) < 0.01)
    years = rng.integers(2000, 2010, (2, 2000))
    values = np.column_stack([a, b, a + b, *rare, *years]).round(2)
    rules = Sums(values, rng).rules
    assert {(rule.target, rule.sign) for rule in rules} == {(2, 1), (0, -1), (1, -1)}


def test_ranks_share_ties_and_map_back_to_reported_values():
    scale = RankScale(np.array([0, 0, 1, 50, np.nan]))
    assert scale.ranks(np.array([0, 1, 50])).tolist() == [0.25, 0.625, 0.875]
    assert scale.nearest(np.array([-np.inf, 0.4, 0.7, 2])).tolist() == [0, 0, 1, 50]


def test_a_gap_is_filled_for_its_statements_months_and_never_with_a_code():
    size = np.random.default_rng(0).lognormal(5, 1, 600)
    months = np.resize([3.0, 12], 600)
    truth = size * months / 12
    revenue = blanked(np.where(np.arange(600) % 5, truth, -9999))
    statements = firms(600, date="2020-12-31", total_assets=size, revenue=revenue)
    statements = statements.drop(columns="type").assign(months=np.where(months == 3, 3, np.nan))
    cells = impute(snapshot(entities=firms(600), statements=statements)).cells
    assert cells["column"].tolist() == ["revenue"] * np.isnan(revenue).sum()
    assert cells["low"].min() > 0
    ratio = (cells["value"] / truth[np.isnan(revenue)]).groupby(months[np.isnan(revenue)]).median()
    assert ratio.tolist() == pytest.approx([1, 1], abs=0.15)
