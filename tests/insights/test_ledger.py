from dataclasses import replace

import numpy as np
import pytest

from lagcast_core.forecasting import VarOptions, fit, predict
from lagcast_core.history import History
from lagcast_core.insights import ledger as ledgers
from lagcast_core.insights.accuracy import accuracy
from lagcast_core.insights.ledger import Ledger
from lagcast_core.insights.records import Sums
from tests.insights.simulated import sensors

VAR, EVERY = VarOptions(2, 2), np.arange(8)
HISTORY = History.from_array(sensors())


def follow(history, rows, horizon=3):
    """Refit at each of the rows, as the service does. Gives the ledger and each row's model."""
    ledger, model, models = Ledger(), None, {}
    for row in rows:
        ledger = Ledger.from_arrays(ledger.advanced(model, history.until(row)).to_arrays())
        models[row] = model = fit(history.until(row), horizon, model, VAR)
    return ledger, models


def test_each_forecast_is_scored_once_as_the_model_of_its_origin_made_it():
    ledger, models = follow(HISTORY, range(100, 108))
    flat = HISTORY.values.reshape(300, -1)
    scores = accuracy(ledger.live, EVERY[::2], 2, ["horizon"])
    assert scores.keys["horizon"].tolist() == [1, 2, 3]
    assert scores.count.tolist() == [7 * 4, 6 * 4, 5 * 4]
    errors, naive = [], []
    for row in range(100, 105):
        mean = predict(models[row], HISTORY.until(row)).distribution(3, EVERY[::2]).mean[2]
        errors.append(mean - flat[row + 3, ::2])
        naive.append(flat[row, ::2] - flat[row + 3, ::2])
    assert scores.rmse[2] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert scores.skill[2] == pytest.approx(1 - np.abs(errors).sum() / np.abs(naive).sum())


def test_a_late_outcome_is_scored_when_it_comes():
    values = sensors()
    values[101:, 0, 0] = np.nan
    ledger, models = follow(History.from_array(values), [100, 101, 102], horizon=1)
    assert not len(accuracy(ledger.live, EVERY[:1], 2, ["variable"]).count)
    ledger = ledger.advanced(models[102], HISTORY.until(102))
    assert accuracy(ledger.live, EVERY[:1], 2, ["variable"]).count.tolist() == [2]


def test_scores_stay_with_their_ids_when_series_come_and_go():
    ledger, _ = follow(HISTORY, [100, 103])
    moved = replace(HISTORY, locations=("1", "1a", "2", "3"), variables=("-1", "0"))
    before = accuracy(ledger.live, np.array([2]), 2, ["horizon"])
    after = ledger.advanced(None, moved.until(103)).live
    assert set(after.series) == {1, 5, 7}
    assert accuracy(after, np.array([1]), 2, ["horizon"]).mae.tolist() == before.mae.tolist()


def test_it_stays_bounded_and_forgets_old_periods(monkeypatch):
    monkeypatch.setattr(ledgers, "PERIOD", 20)
    monkeypatch.setattr(ledgers, "GRACE", 5)
    values = sensors()
    values[110:, 0, 0] = np.nan
    ledger, _ = follow(History.from_array(values), range(100, 200, 4))
    assert set(ledger.live.step) == {160, 180}
    assert len(ledger.live.step) == 2 * 7 * 3
    assert set(ledger.waiting.step) == {197, 198}


def test_a_large_stream_is_sampled_and_every_series_gets_its_turn(monkeypatch):
    monkeypatch.setattr(ledgers, "_FORECASTS", 9)
    ledger, _ = follow(HISTORY, range(100, 130))
    assert accuracy(ledger.live, EVERY, 2, ["horizon"]).count[0] == 29 * 3
    assert set(ledger.live.series) == set(EVERY)


def test_skill_ignores_units_and_is_undefined_against_a_perfect_naive_forecast():
    values = [[1, 1e9, 0, 1, 2e9], [1, 0.9, 0, 1, 1], [1, 0, 0, 1, 0]]
    sums = Sums(np.arange(3), np.zeros(3, int), np.ones(3, int), np.array(values))
    assert accuracy(sums, EVERY, 3, ["location"]).skill == pytest.approx([0.3])
    by_variable = accuracy(sums, EVERY, 3, ["variable"]).skill
    assert by_variable == pytest.approx([0.5, 0.1, np.nan], nan_ok=True)


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="format 2"):
        Ledger.from_arrays(Ledger().to_arrays() | {"format": np.array(2)})
