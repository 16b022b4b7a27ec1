"""Everyday series, each standing for a kind: trends, inputs, the calendar, sales and bearings."""

from dataclasses import replace

import holidays
import numpy as np
import pytest

from lagcast_core.forecasting import fit, predict
from lagcast_core.history import History
from lagcast_core.insights.coefficients import coefficients
from lagcast_core.window.grid import Grid
from lagcast_core.window.steps import Step
from tests.forecasting.fields import rms


@pytest.fixture
def random():
    return np.random.default_rng(0)


def dated(values, step, start="2022-01-01", zone="UTC", **more):
    """From steps x locations, or one series."""
    grid = Grid(Step.parse(step), zone, day=int(step.endswith("mo")))
    history = History.from_array(np.reshape(values, (len(values), -1, 1)).astype(float))
    first = grid.index_of(int(np.datetime64(start, "ns").astype(np.int64)))
    return replace(history, steps=first + history.steps, timeline=grid, **more)


def with_input(history, values, name="input"):
    return replace(
        history, inputs=np.reshape(values, (-1, 1, 1)).astype(float), input_names=(name,)
    )


def outlook_of(history, horizon):
    return predict(fit(history, horizon), history)


def forecast(history, horizon):
    """The mean, q10, q50 and q90, each horizon x series."""
    found = outlook_of(history, horizon).distribution(horizon, np.arange(history.values.shape[1]))
    return found.mean, *np.moveaxis(found.quantiles([0.1, 0.5, 0.9]), -1, 0)


def dates(count, start="2022-01-01"):
    return np.datetime64(start) + np.arange(count)


@pytest.mark.parametrize("kind", ["drift", "bend", "growth"])
def test_intervals_know_how_little_a_trend_is_known(random, kind):
    shocks = random.standard_normal((132, 100))
    values = {
        "drift": 100 + (0.5 + shocks).cumsum(0),
        "bend": 200 + (1 + 0.05 * shocks.cumsum(0)).cumsum(0) + random.normal(0, 0.2, shocks.shape),
        "growth": 100 * np.exp((0.02 + 0.01 * shocks).cumsum(0)),
    }[kind]
    _, low, _, high = forecast(dated(values[:120], "1mo"), 12)
    assert 0.7 < ((low <= values[120:]) & (values[120:] <= high)).mean() < 0.9


def test_a_short_rise_goes_on_with_no_fit(random):
    mean, *_ = forecast(dated(500 + 100 * np.arange(18) + random.normal(0, 15, 18), "1mo"), 6)
    assert mean[-1, 0] == pytest.approx(2800, rel=0.05)


HOURS = np.arange(900)


@pytest.mark.parametrize(
    ("used", "ahead"),
    [
        (20 + 0.1 * HOURS - 45 * (HOURS >= 672), 24),
        (30 + 0.12 * HOURS - 50 * (HOURS >= 480), 168),
        (40 + 0.2 * (HOURS - 600).clip(0), 72),
    ],
    ids=["cleaned lately", "cleaned long ago", "began to leak"],
)
def test_a_disk_goes_on_filling_at_its_present_rate(random, used, ahead):
    mean, low, median, high = forecast(dated(random.normal(used[:720], 0.05), "1h"), ahead)
    assert median[-1, 0] - used[719] == pytest.approx(used[719 + ahead] - used[719], rel=0.25)
    assert ((low <= mean) & (mean <= high)).all()


def test_a_running_total_never_falls(random):
    sun = np.sin(np.pi * (HOURS[:709] % 24 - 7) / 10).clip(0) * random.uniform(0.1, 1, 709)
    total = 28_000 + sun.cumsum()
    mean, low, _, _ = forecast(dated(total, "1h"), 24)
    assert np.diff(np.append(total[-1], mean)).min() >= 0 and low.min() >= total[-1]
    assert mean[-1, 0] - total[-1] == pytest.approx(sun[-240:].sum() / 10, rel=0.3)


@pytest.fixture(scope="module")
def heat_and_cold():
    random = np.random.default_rng(0)
    heat = np.r_[
        17 + 7 * np.sin(np.arange(730) * 2 * np.pi / 365) + random.normal(0, 4, 730), 38, 2
    ]
    load = 1000 + 40 * np.abs(heat - 17)
    return outlook_of(with_input(dated(random.normal(load[:730], 10), "1d"), heat), 2), load[730:]


def test_an_effect_that_bends_is_followed_past_the_values_seen(heat_and_cold):
    outlook, load = heat_and_cold
    np.testing.assert_allclose(outlook.distribution(2, np.array([0])).mean[:, 0], load, rtol=0.06)


def test_an_inputs_effect_is_shown(heat_and_cold):
    outlook, load = heat_and_cold
    effect = outlook.effects(2, np.array([0]))["input"]
    (reference,) = outlook.references([0])["input"]
    assert reference == pytest.approx(17, abs=1.5)
    np.testing.assert_allclose(effect[:, 0], load - 1000 - 40 * abs(reference - 17), rtol=0.15)
    table = coefficients(outlook.model, 0)
    np.testing.assert_allclose(table["weight"][table["term"] == "input"], [40, -40], rtol=0.4)


@pytest.mark.parametrize("posted", ["for each step", "once a date"])
def test_a_holiday_has_a_sundays_shape(random, posted):
    hour = np.arange(24 * 200)  # from a Saturday to a Tuesday
    workday = hour // 24 % 7 >= 2
    off = np.isin(hour // 24, [*random.choice(np.flatnonzero(workday[:-24:24]), 12, False), 199])
    load = random.normal(100 + 100 * (workday & ~off & np.isin(hour % 24, range(8, 18))), 3)
    flags = off if posted == "for each step" else np.where(off & (hour % 24 == 0), 1, np.nan)
    mean, *_ = forecast(with_input(dated(load[:-24], "1h"), flags), 24)
    np.testing.assert_allclose(mean[[3, 12], 0], 100, rtol=0.12)


def test_a_rare_large_effect_is_believed(random):
    flag = np.isin(np.arange(1212), [105, 462, 819, 1204])
    sales = random.normal(100 + 20 * (np.arange(1212) % 7 == 0) + 150 * flag, 5)
    mean, *_ = forecast(with_input(dated(sales[:1198], "1d"), flag), 14)
    assert mean[6, 0] == pytest.approx(270, rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_a_flag_can_close_a_shop(seed):
    random = np.random.default_rng(seed)
    is_open = np.r_[random.random(300) > 0.08, ~np.isin(np.arange(14), [2, 6])]
    sales = random.poisson(300 + 400 * (np.arange(300) % 7 == 6)) * is_open[:300]
    assert forecast(with_input(dated(sales, "1d"), is_open), 14)[0][[2, 6]].max() < 15


def test_the_first_of_the_month_needs_no_setting(random):
    days = dates(745)
    first = days == days.astype("datetime64[M]")
    mean, *_ = forecast(dated(random.normal(100 + 100 * first[:720], 4), "1d"), 25)
    assert mean[first[720:]].min() > 155 and mean[~first[720:]].max() < 120


def test_fixed_dates_need_no_setting(random):
    date = np.array([str(day)[5:] for day in dates(1459)])
    rate = 50 * np.where((date >= "12-18") & (date <= "12-24"), 3, 1) * (date != "12-25")
    mean, *_ = forecast(dated(random.poisson(rate[:1445, None], (1445, 10)), "1d"), 14)
    assert mean[date[1445:] == "12-24"].mean() == pytest.approx(150, rel=0.15)
    assert mean[date[1445:] == "12-25"].mean() < 10


def test_holidays_are_each_locations_own(random):
    days, regions = dates(1250), ("DE", "US")  # to Tuesday 3 June 2025
    off = np.array(
        [[day in holidays.country_holidays(r) for r in regions] for day in days.tolist()]
    )
    sales = random.normal(np.where(off, 20, 100), 4)
    mean, *_ = forecast(dated(sales[:1236], "1d", holidays=regions), 14)
    assert off[1236:].sum(0).tolist() == [1, 1]  # Ascension Day moves, and Memorial Day
    assert np.abs(mean - np.where(off[1236:], 20, 100)).max() < 15


def test_a_season_keeps_to_the_local_clock_when_it_changes(random):
    history = dated(np.zeros(24 * 22), "1h", "2024-03-10", "Europe/Berlin")
    hour = history.timeline.position(history.steps_of(np.arange(24 * 23))) % 24
    values = random.normal(10 + 50 * (hour == 9), 1)
    mean, *_ = forecast(replace(history, values=values[:-24, None]), 24)
    assert rms(mean[:, 0] - values[-24:]) < 3


def test_sales_come_back_after_a_stock_out(random):
    units = random.poisson(50, 200) * ~np.isin(np.arange(200), range(187, 197))
    np.testing.assert_allclose(forecast(dated(units, "1d"), 14)[2], 50, rtol=0.15)


def test_a_discontinued_item_stays_at_zero(random):
    units = random.poisson(30 + 15 * (np.arange(210) % 7 == 0)[:, None], (210, 4))
    units[-21:, 0] = 0
    mean, _, median, _ = forecast(dated(units, "1d"), 14)
    assert not median[:, 0].any() and mean[:, 0].sum() < 25


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.1])
def test_the_mean_of_rare_events_is_their_rate(random, rate):
    mean, *_ = forecast(dated(random.poisson(rate, (400, 200)), "1d"), 14)
    assert mean.mean() == pytest.approx(rate, rel=0.1)


def test_a_bearing_around_north_is_not_averaged_to_south(random):
    mean, low, _, high = forecast(dated(random.normal(0, 15, 300) % 360, "1h"), 24)
    assert ((mean >= 0) & (mean <= 360) & (low < mean) & (mean < high)).all()
    assert np.minimum(mean, 360 - mean).max() < 20


def test_a_steady_series_far_from_zero_has_ordinary_tails(random):
    pressure = random.normal(101_325, 1, (300, 4))
    found = predict(None, dated(pressure, "1h")).distribution(24, np.arange(4))
    assert np.abs(found.quantiles([0.01, 0.99]) - 101_325).max() < 10
    assert np.abs(found.mean - 101_325).max() < 1


def test_a_handful_of_readings_follows_no_other_series(random):
    values = random.lognormal(3, 1.5, (200, 40))
    values[:, 30:] = np.where(
        random.random((200, 10)) < 0.025, random.uniform(1, 5, (200, 10)), np.nan
    )
    history, early = dated(values, "1d"), np.full((1, 40), np.nan)
    early[0, :10] = 500
    rare = np.arange(30, 40)
    before, after = (
        predict(None, given).distribution(1, rare).mean
        for given in (history, replace(history, early=early))
    )
    np.testing.assert_allclose(after, before, atol=1)


def test_a_weekday_that_has_long_been_closed_is_exactly_zero(random):
    day = np.arange(700)
    sales = random.normal(4500 + 500 * np.sin(day / 40), 450) * ((day % 7 != 0) | (day < 200))
    mean, _, median, _ = forecast(dated(sales.round(), "1d"), 14)
    assert not median[::7].any() and (mean[::7] < 45).all() and (median[1:7] > 3000).all()


def test_very_rare_sales_are_not_taken_for_closures(random):
    history = dated(random.poisson(0.005, (400, 200)), "1d")
    mean, *_ = forecast(with_input(history, random.random(414) < 0.2), 14)
    assert 0.002 < mean.mean(1).min() and mean.mean(1).max() < 0.01


def test_a_dry_day_lies_within_the_interval(random):
    rain = random.gamma(1, 5, (42, 50)).round(1) * (random.random((42, 50)) < 0.4)
    _, low, *_ = forecast(dated(rain, "1d"), 7)
    assert (low == 0).mean() > 0.97
