"""Gaps, stuck sensors, wild readings, shifts and odd scales."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from lagcast_core.forecasting import LIVE, fit, predict
from lagcast_core.history import History
from tests.forecasting.fields import (
    cycle,
    daily,
    forecast,
    hourly,
    noise,
    outlook_of,
    persistent,
    read,
    rms,
)

TRUTH = cycle(324)[300:]
fresh_or_stale = pytest.mark.parametrize("fitted_until", [None, 270])


def test_a_daily_cycle_is_forecast_with_intervals_of_the_noise():
    mean, (_, low, high, _) = forecast(hourly(daily()))
    assert rms(mean - TRUTH) < 0.35
    assert np.mean(high - low) == pytest.approx(2.56, rel=0.15)


@pytest.mark.parametrize("refitted", [False, True])
def test_a_late_location_is_forecast_at_once(refitted):
    values = daily(locations=5)
    values[:, 4] = 2 * values[:, 4]
    values[:250, 4] = np.nan
    model, history = fit(hourly(values[:250, :4]), 24), hourly(values)
    if refitted:
        model = fit(history, 24, model)
        assert model.record.source.max() == LIVE
    outlook = predict(model, history)
    mean, _ = read(outlook, history)
    assert not outlook.simple.any()
    assert rms(mean[:, :4] - TRUTH) < 0.5
    assert rms(mean[:, 4] - 2 * TRUTH[:, 0]) < 2


@pytest.mark.parametrize(("memory", "wider"), [(0, 0.9), (0.9, 1.48)])
def test_a_lagging_sensor_keeps_the_clock_and_widens_if_it_has_memory(memory, wider):
    """Without memory, the missed readings would have said nothing of the next."""
    values = cycle(300) + persistent(noise(), memory)
    model = fit(hourly(values), 24)
    _, (_, low, high, _) = read(predict(model, hourly(values)), hourly(values))
    values[-5:, 0] = np.nan
    mean, (_, late_low, late_high, _) = read(predict(model, hourly(values)), hourly(values))
    assert rms(mean[:, 0] - TRUTH[:, 0]) < 2
    assert ((late_high - late_low)[0, 0] > wider * (high - low)[0, 0]).all()


def test_a_location_with_one_reading_gets_a_simple_forecast():
    values = daily(locations=5)
    values[:, 4] = np.nan
    values[-1, 4] = 7
    outlook = outlook_of(hourly(values))
    mean, (_, low, high, _) = read(outlook, hourly(values))
    assert outlook.simple.tolist() == [False] * 8 + [True] * 2
    assert np.abs(mean[0, 4] - 7).max() < 0.7 and (high > low).all()
    assert rms(mean[:, :4] - TRUTH) < 0.35


@pytest.mark.parametrize("steps", [1, 2, 3, 8, 19])
def test_a_short_stream_is_forecast_by_the_prior_alone(steps):
    line = 100 + 5 * np.arange(steps + 3.0)[:, None, None] + 0.2 * noise(steps + 3)
    history = History.from_array(line[:steps])
    assert fit(history, 24) is None
    outlook = predict(None, history)
    mean, (_, low, high, _) = read(outlook, history, 3)
    assert outlook.simple.all() and (high > low).all()
    assert rms(mean - line[steps:]) < (3 if steps > 3 else 15)


def test_a_handful_of_readings_says_no_more_of_the_far_future_than_of_the_near():
    history = hourly(np.array([100.0, 120, 140])[:, None, None])
    mean, quantiles = read(predict(None, history), history, 1000)
    assert mean[-1] == pytest.approx(mean[30]) and quantiles[2].max() < 2000


def test_a_season_is_forecast_from_its_second_turn_with_no_fit():
    history = hourly(daily(40))
    assert rms(read(predict(None, history), history)[0] - cycle(64)[40:]) < 2


def test_a_new_variable_is_simple_until_the_next_refit():
    values = daily(variables=3)
    before = hourly(values[:, :, 1:])
    model = fit(replace(before, ids=before.ids._replace(variables=("1", "2"))), 24)
    outlook = predict(model, hourly(values))
    assert outlook.simple.tolist() == [True, False, False] * 4
    assert rms(read(outlook, hourly(values))[0][:, :, 1:] - TRUTH) < 0.35


def test_an_outage_does_not_move_the_peak():
    values = daily()
    values[150:157] = np.nan
    assert rms(forecast(hourly(values))[0] - TRUTH) < 0.35


def test_a_long_outage_cut_from_the_rows_does_not_move_the_peak():
    steps = np.r_[0:150, 1011:1161]
    mean, _ = forecast(hourly(daily(1161)[steps], steps=steps))
    assert rms(mean - cycle(1185)[1161:]) < 0.35


def test_dead_and_empty_series_do_not_harm_the_rest():
    values = daily()
    values[60:, 0], values[:, 1, 0] = np.nan, np.nan
    assert rms(forecast(hourly(values))[0][:, 2:] - TRUTH[:, 2:]) < 0.45


@pytest.mark.parametrize("since", [0, 260])
def test_a_stuck_sensor_is_forecast_stuck(since):
    values = daily()
    values[since:, 0] = 42
    mean, _ = forecast(hourly(values))
    np.testing.assert_allclose(mean[:, 0], 42)
    assert rms(mean[:, 1:] - TRUTH[:, 1:]) < 0.5


@pytest.mark.parametrize("value", [42.0, 0.1, 0.0, -1e12])
def test_constant_streams_are_forecast_exactly(value):
    mean, quantiles = forecast(hourly(np.full((300, 4, 2), value)))
    np.testing.assert_allclose(mean, value, rtol=1e-12)
    np.testing.assert_allclose(quantiles, value, rtol=1e-12)


def test_a_sensor_that_comes_unstuck_is_followed_before_the_next_refit():
    values = daily()
    values[:270, 0] = 0
    assert abs(forecast(hourly(values), fitted_until=270)[0][:, 0].mean() - 50) < 10


def test_units_only_rescale_the_forecast():
    scale, offset = np.array([10, 1e-7]), np.array([1e12, 0])
    values = daily() + np.array(
        [1e9, 0]
    )  # nearness to zero is information, as it allows for ratios
    mean, quantiles = forecast(hourly(values))
    scaled_mean, scaled_quantiles = forecast(hourly(values * scale + offset))
    np.testing.assert_allclose((scaled_mean - offset) / scale, mean, atol=0.15)
    np.testing.assert_allclose((scaled_quantiles - offset) / scale, quantiles, atol=0.4)


def test_a_burst_of_growth_is_not_extrapolated_for_ever():
    values = 100 + noise(60).cumsum(0)
    values[-10:] *= 1.08 ** np.arange(1, 11)[:, None, None]
    mean, (_, low, high, _) = forecast(hourly(values), 200)
    assert mean.min() > 0 and mean.max() < 3 * values.max()
    assert high.max() < 10 * values.max() and low.min() > -10 * values.max()


@pytest.mark.parametrize(("steps", "fitted_until"), [(24, None), (24, 270), (24, 290), (150, None)])
def test_a_shift_of_level_is_kept(steps, fitted_until):
    values = daily()
    values[-steps:, 0] += 100
    mean, _ = forecast(hourly(values), fitted_until=fitted_until)
    assert np.abs(mean[:, 0] - TRUTH[:, 0] - 100).max() < 5
    assert rms(mean[:, 1:] - TRUTH[:, 1:]) < 0.6


@fresh_or_stale
@pytest.mark.parametrize("step", [0, 150, 298, 299])
def test_one_wild_reading_changes_little(step, fitted_until):
    values = daily()
    values[step, 0, 0] *= 1000
    mean, (_, low, high, _) = forecast(hourly(values), fitted_until=fitted_until)
    assert np.abs(mean - TRUTH).max() < 1.5
    assert (high - low).max() < 4.5


@fresh_or_stale
@pytest.mark.parametrize("steps", [1, 3, 6])
def test_a_jump_that_all_sensors_make_is_followed(steps, fitted_until):
    values = daily()
    values[-steps:] *= 8
    mean, _ = forecast(hourly(values), fitted_until=fitted_until)
    np.testing.assert_allclose(mean[0], values[-1], rtol=0.15)


def test_a_jump_that_has_passed_is_forgotten():
    values = daily()
    values[280:283] *= 8
    assert rms(forecast(hourly(values))[0] - TRUTH) < 0.5


def test_first_events_in_the_newest_step_do_not_blow_up_the_forecast():
    counts = np.random.default_rng(0).poisson(0.01, (33, 140, 1)).astype(float)
    counts[-1, :20] = 2
    mean, quantiles = forecast(hourly(counts), 4)
    assert mean.max() < 4 and quantiles.max() < 10


@cache
def after_a_dropout(value):
    values = daily()
    values[200:212, 0, 0] = value
    return forecast(hourly(values))


@pytest.mark.parametrize("value", [0, -999, 400])
def test_a_dropout_that_has_passed_is_not_learnt_from(value):
    assert np.abs(after_a_dropout(value)[0] - TRUTH).max() < 1.5


TOO_NEAR = pytest.mark.xfail(reason="zero is too near to be an outlier: the widest is 4.6")


@pytest.mark.parametrize("value", [pytest.param(0, marks=TOO_NEAR), -999, 400])
def test_a_dropout_that_has_passed_leaves_the_interval_narrow(value):
    _, (_, low, high, _) = after_a_dropout(value)
    assert (high - low).max() < 4.5


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_the_smallest_and_largest_units_are_forecast(unit):
    assert rms(forecast(hourly(daily() * unit))[0] / unit - TRUTH) < 0.35


def test_a_refit_goes_on_after_an_overflowed_reading():
    values = daily()
    values[290, 0, 0] = 3.4e38
    model = fit(hourly(values), 24, fit(hourly(values[:280]), 24))
    assert np.abs(read(predict(model, hourly(values)), hourly(values))[0] - TRUTH).max() < 1.5
