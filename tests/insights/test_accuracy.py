from dataclasses import replace

import numpy as np
import pytest

from lagcast_core.forecasting import Model, VarOptions, fit, predict
from lagcast_core.forecasting.calibration import record as records
from lagcast_core.history import History
from lagcast_core.insights.accuracy import Scored, accuracy, scored_by_source
from tests.insights.simulated import sensors

VAR, EVERY = VarOptions(2, 2), np.arange(8)
HISTORY = History.from_array(sensors())


def follow(history, rows, horizon=3):
    """Refit at each of the rows, as the service does. Gives each row's model."""
    model, models = None, {}
    for row in rows:
        fitted = fit(history.until(row), horizon, model, VAR)
        models[row] = model = Model.from_arrays(fitted.to_arrays())
    return models


def scores(model, history, series, by, source="live"):
    scored = scored_by_source(predict(model, history).model)[source]
    return accuracy(scored, series, history.ids, [by])


def test_each_forecast_is_scored_once_as_the_model_of_its_origin_made_it():
    models = follow(HISTORY, range(100, 108))
    found = scores(models[107], HISTORY.until(107), EVERY[::2], "horizon")
    assert found.keys["horizon"].tolist() == [1, 2, 3]
    assert found.count.tolist() == [7 * 4, 6 * 4, 5 * 4]
    errors, naive = [], []
    for row in range(100, 105):
        mean = predict(models[row], HISTORY.until(row)).distribution(3, EVERY[::2]).mean[2]
        errors.append(mean - HISTORY.values[row + 3, ::2])
        naive.append(HISTORY.values[row, ::2] - HISTORY.values[row + 3, ::2])
    assert found.rmse[2] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert found.skill[2] == pytest.approx(1 - np.abs(errors).sum() / np.abs(naive).sum())


def test_a_late_outcome_is_scored_when_it_comes():
    values = sensors()
    values[101:, 0, 0] = np.nan
    late = History.from_array(values)
    model = follow(late, [100, 101, 102], horizon=1)[102]
    assert not len(scores(model, late.until(102), EVERY[:1], "variable").count)
    assert scores(model, HISTORY.until(102), EVERY[:1], "variable").count.tolist() == [2]


def test_scores_stay_with_their_ids_when_series_come_and_go():
    model, history = follow(HISTORY, [100, 103])[103], HISTORY.until(103)
    ids = history.ids._replace(locations=("1", "1a", "2", "3"), variables=("-1", "0"))
    moved = replace(history, ids=ids, values=history.values[:, [0, 2, 0, 0, 0, 4, 0, 6]])
    assert set(scored_by_source(predict(model, moved).model)["live"].series) == {1, 5, 7}
    before, after = scores(model, history, [2], "horizon"), scores(model, moved, [1], "horizon")
    assert after.mae.tolist() == before.mae.tolist()


def test_the_record_stays_bounded_and_leans_to_the_recent(monkeypatch):
    monkeypatch.setattr(records, "CAPACITY", 400)
    record = follow(HISTORY, range(100, 300, 4))[296].record
    assert len(record.series) == 400 and set(record.series) == set(EVERY)
    assert (record.origin_step > 250).sum() > 2 * (record.origin_step < 150).sum() > 0


def test_held_out_coverage_is_no_kinder_than_what_follows_on_steady_growth():
    growth = np.random.default_rng(0).normal(0.02, 0.01, (132, 100, 1))
    history, series = History.from_array(100 * np.exp(growth.cumsum(0))), np.arange(100)
    model = fit(past := history.until(119), 12)
    low, high = predict(model, past).distribution(12, series).quantiles([0.1, 0.9]).T
    delivered = ((low.T <= history.values[120:]) & (history.values[120:] <= high.T)).mean()
    reported = scores(model, past, series, "variable", "held_out").coverage[0]
    assert 0.7 < delivered < 0.9 and reported < delivered + 0.08


def test_skill_ignores_units_and_is_undefined_against_a_perfect_naive_forecast():
    values = [[1, 1e9, 0, 1, 2e9], [1, 0.9, 0, 1, 1], [1, 0, 0, 1, 0]]
    scored = Scored(np.arange(3), np.ones(3, int), np.array(values))
    ids = History.from_array(np.zeros((1, 1, 3))).ids
    assert accuracy(scored, EVERY, ids, ["location"]).skill == pytest.approx([0.3])
    by_variable = accuracy(scored, EVERY, ids, ["variable"]).skill
    assert by_variable == pytest.approx([0.5, 0.1, np.nan], nan_ok=True)
