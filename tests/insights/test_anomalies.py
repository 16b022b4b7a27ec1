from dataclasses import replace

import numpy as np
import pytest

from lagcast_core.errors import LimitError
from lagcast_core.forecasting import VarOptions, fit
from lagcast_core.history import History
from lagcast_core.insights.anomalies import KINDS, ONGOING, districts, find_anomalies, scan
from tests.insights.simulated import sensors

at = np.s_


@pytest.fixture(scope="module")
def before():
    return fit(History.from_array(sensors()[:250]), 3)


@pytest.fixture(params=["before a refit", "after a refit"])
def look(request, before):
    """Scans with a model that has not seen the fault, or with one that has learnt from it."""

    def anomalies(values):
        history = History.from_array(values)
        return listed(fit(history, 3, before) if "after" in request.param else before, history)

    return anomalies


def scanned(model, history, first=150):
    series = np.arange(history.values.shape[1])
    return find_anomalies(model, history, series, first, len(history.steps) - 1)


def listed(model, history):
    found = scanned(model, history)
    return sorted(zip(found.row, found.series, (KINDS[kind] for kind in found.kind), strict=True))


def changed(cells, by=0.0, to=None):
    values = sensors()
    values[cells] = values[cells] + by if to is None else to
    return values


@pytest.mark.parametrize("row", [280, 299])
@pytest.mark.parametrize("size", [-12, 1e5])
def test_a_spike_is_one_faulty_reading_and_nothing_else_is_blamed(look, row, size):
    assert look(changed(at[row, 1, 0], size)) == [(row, 2, "sensor")]


def test_two_faulty_sensors_are_not_an_event(look):
    assert look(changed(at[280, :2, 0], 15)) == [(280, 0, "sensor"), (280, 2, "sensor")]


@pytest.mark.parametrize("rows", [at[280:281], at[297:300], at[260:268]])
def test_a_jump_of_all_locations_is_an_event_and_its_end_is_not(look, rows):
    found = look(changed(at[rows, :, 1], 25))
    jumped = [one for one in found if one[1] % 2]
    assert jumped == [(rows.start, series, "event") for series in (1, 3, 5, 7)]
    assert len(found) - len(jumped) <= 1  # the other variable's forecasts read the one that jumped


def test_a_lasting_shift_is_listed_where_it_begins(look):
    found = look(changed(at[276:, 0, 0], 100))
    assert found == [(276, 0, "sensor")]


def test_sound_sensors_and_a_past_outage_raise_nothing(before):
    assert listed(before, History.from_array(sensors())) == []
    assert listed(before, History.from_array(changed(at[270:277], to=np.nan))) == []


def test_a_stuck_sensor_is_listed_from_its_first_repeat(before):
    history = History.from_array(changed(at[285:, 2, 0], to=sensors()[284, 2, 0]))
    assert listed(before, history)[0] == (285, 4, "sensor")
    found = scanned(before, history, first=299)
    assert found.last[found.row == 285].tolist() == [ONGOING]


@pytest.mark.parametrize("value", [np.nan, 40.5], ids=["silent", "stuck"])
def test_a_run_that_ends_after_the_range_has_its_true_end(before, value):
    history = History.from_array(changed(at[260:285, 2, 0], to=value))
    found = find_anomalies(before, history, np.array([4]), 275, 280)
    assert found.last[np.isnan(found.expected)].tolist() == [284]


def test_silence_is_judged_by_the_series_own_habit(before):
    values = changed(at[295:, 2, 0], to=np.nan)
    values[np.arange(300) % 6 > 0, 3, 0] = np.nan  # reports every sixth step, last at 294
    history = History.from_array(values)
    assert listed(before, history) == [(295, 4, "silent")]
    assert listed(before, replace(history, early=sensors()[-1:].reshape(1, -1))) == []
    assert listed(before, replace(history, ended=np.arange(8) == 4)) == []


def test_a_fault_within_the_usual_swing_is_seen_against_the_other_series():
    values = sensors(shared=5)
    values[280, 0, 0] += 7  # the series' standard deviation is over 10
    history = History.from_array(values)
    found = scanned(fit(history, 1), history)
    assert (found.row.tolist(), found.series.tolist()) == ([280], [0])
    assert found.expected[0] == pytest.approx(values[280, 0, 0] - 7, abs=1)


@pytest.mark.parametrize("fitted_until", [270, 299])
def test_rare_sales_are_ordinary_and_a_constant_that_moves_is_not(fitted_until):
    values = np.full((300, 20, 2), 42.0)
    values[..., 0] = np.random.default_rng(0).poisson(np.linspace(0, 0.3, 20), (300, 20))
    values[280, 1, 0], values[285, 0, 0], values[290, 5, 1], values[295, 6, 1] = 60, 1, 43.5, 1e3
    history = History.from_array(values)
    found = listed(fit(history.until(fitted_until), 1), history)
    assert found == [(280, 2, "sensor"), (290, 11, "sensor"), (295, 13, "sensor")]


def test_series_newer_than_the_model_are_judged_by_their_own_past(before):
    values = np.pad(sensors(), ((0, 0), (0, 1), (0, 1)), constant_values=np.nan)
    values[255:, 4, 0], values[255:, 0, 2] = -5 + np.random.default_rng(1).standard_normal((2, 45))
    values[290, 4, 0] = values[292, 0, 2] = 40
    assert listed(before, History.from_array(values)) == [(290, 12, "sensor"), (292, 2, "sensor")]


def test_a_regional_event_needs_no_history_of_moving_together(monkeypatch):
    monkeypatch.setattr(districts, "_MOST_SERIES", 50)
    values = np.random.default_rng(0).standard_normal((200, 100, 1))
    coordinates = np.column_stack([np.zeros(100), np.arange(100)])
    region = [49, 50, 51]  # across the border of two districts
    values[190, region] += 12
    history = replace(History.from_array(values), coordinates=coordinates)
    model = fit(history, 1, var=VarOptions(1, 1))
    assert listed(model, history) == [(190, series, "event") for series in region]


def test_an_incident_is_flagged_after_a_cold_fit_as_it_was_live():
    cpu = np.random.default_rng(0).normal(6, 0.4, (900, 1, 1))
    cpu[600:] += 19
    history = History.from_array(cpu)
    live = scanned(fit(history.until(590), 12), history.until(600), first=500)
    loaded = scanned(fit(history, 12), history, first=500)
    assert live.row.tolist() == [600] and live.score[0] > 20
    assert loaded.row.min() == 600 and loaded.score[-1] > 20


def test_too_long_a_scan_is_refused(before, monkeypatch):
    monkeypatch.setattr(scan, "MOST_READINGS", 8 * 200)
    with pytest.raises(LimitError, match="limit of 200"):
        scanned(before, History.from_array(sensors()), first=0)
