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


def one_step_error(history, model):
    rows = range(len(history.values) - 11, len(history.values) - 1)
    return rms(
        [
            read(predict(model, history.until(row)), history, 1)[0].ravel()
            - history.values[row + 1]
            for row in rows
        ]
    )


def test_the_weights_show_what_drives_what():
    history = History.from_array(chain(600, 12))
    model = fit(history.until(588), 3)
    assert one_step_error(history, model) < 0.6
    table = weights_of(model, history, 7)
    strongest = np.argmax(np.abs(table["weight"]) * (table["horizon"] == 1))
    assert (table["source_location"][strongest], table["lag"][strongest]) == ("6", 1)


def test_what_was_learnt_of_one_step_fades_past_it():
    history = History.from_array(chain(600, 12))
    assert rms(read(predict(fit(history, 1), history), history, 40)[0][-1]) < 0.25


def test_the_tensor_term_finds_a_pattern_that_drives_another():
    first, second = noise(2, 60, 1, seed=1)
    pulse = noise(603, 1, 1, seed=2)
    values = 0.5 * (pulse[3:] * first + pulse[:-3] * second) + noise(600, 60, 1)
    history = History.from_array(values)
    assert described(fit(history, 3), history)["terms"]["patterns"]["weight"] > 0.5


def test_the_tensor_term_is_shrunk_where_it_cannot_help():
    history = History.from_array(noise(300, 30, 1))
    assert rms(forecast(history)[0]) < 0.15


def test_edges_help_where_history_is_too_short_to_find_them():
    history = History.from_array(chain(70, 200))
    linked = replace(history, edges=csr_array(np.eye(200, k=1)))
    assert one_step_error(linked, fit(linked.until(58), 1)) < 0.5
    assert one_step_error(history, fit(history.until(58), 1)) > 0.6


def test_coordinates_let_a_wind_be_learnt_from_a_short_history():
    pattern = noise(12, 100, 1)[..., 0]
    pattern = persistent(persistent(pattern, 0.6).T, 0.6).T
    values = np.stack([pattern[:, 80 - step : 96 - step] for step in range(60)]).reshape(60, -1, 1)
    history = History.from_array(values)
    placed = replace(history, coordinates=np.indices((12, 16)).reshape(2, -1).T * 0.1)
    assert one_step_error(placed, fit(placed.until(48), 1)) < 0.93 * one_step_error(
        history, fit(history.until(48), 1)
    )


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
