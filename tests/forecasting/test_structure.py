"""Structure is planted in the data, and the forecast must use it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from lagcast_core.forecasting import VarOptions, fit, predict
from lagcast_core.history import History
from tests.forecasting.fields import (
    cycle,
    daily,
    described,
    forecast,
    hourly,
    noise,
    persistent,
    read,
    rms,
    weights_of,
)


@pytest.mark.parametrize("periods", [(17,), (2,), (12.5,), (7, 30), (100,)])
def test_unknown_periods_are_found_on_integer_time(periods):
    steps = np.arange(624)[:, None, None]
    wave = sum(5 * np.cos(2 * np.pi * steps / period) for period in periods)
    mean, _ = forecast(History.from_array(wave[:600] + noise(600)))
    assert rms(mean - wave[600:]) < 0.6


def test_a_spiky_period_is_found():
    wave = 10.0 * (np.arange(424) % 13 == 0)[:, None, None]
    assert rms(forecast(History.from_array(wave[:400] + noise(400)))[0] - wave[400:]) < 0.4


@pytest.mark.parametrize("memory", [0, 1])
def test_no_season_or_trend_is_seen_in_noise(memory):
    history = History.from_array(persistent(noise(400, 8), memory))
    model = fit(history, 12)
    mean = read(predict(model, history), history, 12)[0]
    assert (
        described(model, history)["seasons"] == [] and rms(mean[-1] - mean[0]) < 0.2 + 0.5 * memory
    )


def test_weekends_have_their_own_shape():
    hours = np.arange(24 * 25)  # from a Thursday to a Sunday
    wave = (cycle(len(hours)) - 40) * np.where((hours // 24 + 3) % 7 >= 5, 0.3, 1)[:, None, None]
    mean, _ = forecast(hourly(wave[:-48] + noise(len(hours) - 48)), 48)
    assert rms(mean - wave[-48:]) < 0.7


def test_a_trend_is_carried_on():
    slope = np.linspace(-0.2, 0.2, 8).reshape(4, 2) * np.arange(324)[:, None, None]
    mean, _ = forecast(hourly(daily() + slope[:300]))
    assert rms(mean - (cycle(324) + slope)[300:]) < 0.6


def test_a_swing_that_grows_with_the_trend_goes_on_growing():
    truth = cycle(324) * np.linspace(1, 4, 324)[:, None, None]
    assert rms(forecast(hourly(truth[:300] + noise()))[0] - truth[300:]) < 1


def test_a_drifting_level_is_tracked():
    level = 0.5 * noise(seed=1).cumsum(0)
    mean, _ = forecast(hourly(daily() + level))
    assert rms(mean[0] - cycle(301)[300] - level[-1]) < 1


def test_a_season_that_changes_is_followed():
    swing = (cycle(24 * 61) - 50) * np.linspace(0.2, 2, 24 * 61)[:, None, None]
    mean, _ = forecast(hourly(swing[:-24] + noise(24 * 60)))
    assert rms(mean - swing[-24:]) < 1


@pytest.mark.parametrize("shared", [True, False])
def test_inputs_known_ahead_move_the_forecast(shared):
    rng = np.random.default_rng(1)
    price = rng.uniform(1, 3, (324, 1 if shared else 4, 1))
    holiday = np.isin(np.arange(324) // 6, [3, 17, 29, 40, 51])[:, None, None] + 0 * price
    effect = -8 * price + 15 * holiday
    inputs = np.dstack([price, holiday])
    mean, _ = forecast(
        hourly(daily() + effect[:300], inputs=inputs, input_names=("price", "holiday"))
    )
    assert rms(mean - (cycle(324) + effect)[300:]) < 0.7


def test_a_flag_posted_only_when_on_is_off_elsewhere():
    on = np.isin(np.arange(324) // 6, [3, 17, 29, 40, 51])[:, None, None]
    history = hourly(
        daily() + 15 * on[:300], inputs=np.where(on, 1, np.nan), input_names=("holiday",)
    )
    assert rms(forecast(history)[0] - (cycle(324) + 15 * on)[300:]) < 0.7


def test_inputs_that_are_not_posted_ahead_count_as_usual():
    price = np.random.default_rng(1).uniform(1, 3, (300, 1, 1))
    mean, _ = forecast(hourly(daily() - 8 * price, inputs=price, input_names=("price",)))
    assert rms(mean - (cycle(324)[300:] - 16)) < 1


def chain(steps, locations):
    """Each location repeats the one before it a step later, with a little noise of its own."""
    values = noise(steps, locations, 1)
    for step in range(1, steps):
        values[step, 1:] = 0.9 * values[step - 1, :-1] + 0.436 * values[step, 1:]
    return values


def test_what_other_series_add_fades_far_ahead():
    history = History.from_array(chain(600, 12))
    assert rms(read(predict(fit(history, 1), history), history, 40)[0][-1]) < 0.25


def test_the_plain_var_is_served_with_its_exact_weights():
    history = History.from_array(100 + 5 * chain(600, 6))
    model = fit(history, 3, var=VarOptions(lags=2, rank=12))
    table, centre = weights_of(model, history, 4), model.profiles.centre
    source = table["source_location"].astype(int)
    by_hand = centre[4] + table["weight"] @ (history.values[-table["lag"], source] - centre[source])
    assert read(predict(model, history), history, 1)[0][0, 4, 0] == pytest.approx(by_hand, abs=1e-4)
    values = history.values - centre
    least_squares = np.linalg.lstsq(np.hstack([values[1:-1], values[:-2]]), values[2:, 4])[0]
    np.testing.assert_allclose(
        table["weight"], least_squares[6 * (table["lag"] - 1) + source], atol=0.01
    )


def test_the_laplacian_penalty_smooths_the_plain_var():
    history = replace(History.from_array(chain(300, 6)), edges=csr_array(np.eye(6, k=1)))
    rough, smooth = (
        read(predict(fit(history, 1, var=VarOptions(mu=mu)), history), history, 1)[0]
        for mu in (0, 50)
    )
    assert np.ptp(smooth) < 0.5 * np.ptp(rough)
