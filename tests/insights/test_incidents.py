"""When an incident begins and ends, and what is none."""

import holidays
import numpy as np
import pandas as pd
import pytest

import lagcast
from lagcast_core.forecasting import fit
from lagcast_core.insights.anomalies.forecasts import Hindcasts
from tests.forecasting.fields import hourly


def fitted(values, step, start="2026-01-01", inputs=None, **settings):
    times = pd.date_range(start, periods=len(values), freq=step, tz="UTC")
    model = lagcast.Forecaster(**settings)
    model.observe(pd.DataFrame({"time": times, "load": values, **(inputs or {})}))
    return model, times


def noise(count):
    return np.random.default_rng(0).normal(size=count)


@pytest.mark.parametrize(
    ("step", "ago"), [("15s", 80), ("15s", 3000), ("1min", 1400), ("h", 20), ("D", 10)]
)
@pytest.mark.parametrize("size", [-30, 300])
def test_a_shift_is_one_incident_that_is_still_going_on(step, ago, size):
    count = 2 * ago + 500
    model, times = fitted(100 + noise(count) + size * (np.arange(count) >= count - ago), step)
    for start in times[-1], times[-ago - 5]:
        found = model.anomalies(start=start, threshold=8)
        assert (found.time.tolist(), found.until.isna().all()) == ([times[-ago]], True)


def test_it_ends_when_the_series_is_back_and_is_listed_for_any_range_that_it_touches():
    values = 100 + noise(1500)
    values[1000:1200] += 50
    values[1100] -= 50  # one reading that is back does not end it
    model, times = fitted(values, "1min")

    def spans(first, last):
        found = model.anomalies(start=times[first], end=times[last], threshold=8)
        return list(zip(found.time, found.until, strict=True))

    for first, last in (900, 1499), (990, 1000), (1150, 1160), (1199, 1300):
        assert spans(first, last) == [(times[1000], times[1199])]
    assert spans(900, 999) == spans(1200, 1499) == []


def test_the_yardstick_of_a_long_incident_is_close_to_the_forecast_of_every_step():
    step = np.arange(3000)
    cycles = np.c_[np.sin(step * np.pi / 720), step % 20 < 3]  # smooth, and too quick to sample
    history = hourly((100 + 30 * cycles + noise((3000, 2)))[..., None])
    forecasts, series, origins = Hindcasts(fit(history, 24), history), np.arange(2), [2500, 2600]
    ahead = np.arange(1, 301)[:, None].repeat(2, 1)
    exact = forecasts.by_prior(series, np.array(origins), ahead)
    found = forecasts.ahead_by_prior(series, np.array(origins), 300, spacing=8)
    assert np.ptp(exact.median[:, 1]) > 20
    assert (np.abs(found.median - exact.median) < exact.deviation).all()


def test_a_level_that_has_held_for_a_day_is_the_new_normal():
    model, times = fitted(100 + noise(1500) + 50 * (np.arange(1500) >= 1100), "5min")
    found = model.anomalies(start=times[1000], threshold=8)
    assert (found.time.tolist(), found.until.tolist()) == ([times[1100]], [times[1387]])
    assert model.anomalies(start=times[1388], threshold=8).empty


@pytest.mark.parametrize(("step", "day"), [("5min", 288), ("h", 24)])
@pytest.mark.parametrize("factor", [3, 0.2])
def test_traffic_that_changes_over_ten_hours_is_an_incident(step, day, factor):
    steps = np.arange(10 * day)
    began, ended = len(steps) - day // 2, len(steps) - day // 12
    usual = 1000 * (1 + 0.15 * np.sin(2 * np.pi * steps / day) + 0.02 * noise(len(steps)))
    model, times = fitted(usual * np.interp(steps, [began, ended], [1, factor]), step)
    (found,) = model.anomalies(start=times[-1], threshold=8).itertuples()
    assert times[began - 3] <= found.time < times[ended] and pd.isna(found.until)


@pytest.mark.parametrize(("leeway", "length"), [(2, 1), (5, 8)])
def test_a_nightly_job_may_start_a_little_late_but_not_in_the_afternoon(leeway, length):
    values = 10 + 0.5 * noise(288 * 14)
    for start in 288 * np.arange(14) + 36 + np.random.default_rng(1).integers(-leeway, leeway, 14):
        values[start : start + length] = 95
    values[-100] = 95
    model, times = fitted(values, "5min")
    assert model.anomalies(start="2026-01-08", threshold=8).time.tolist() == [times[-100]]


def test_a_holiday_that_was_foreseen_is_no_incident_but_another_closure_is():
    days = pd.date_range("2022-01-01", "2025-12-30")
    closed = days.isin(pd.to_datetime([*holidays.Germany(years=range(2022, 2026)), "2025-08-12"]))
    values = np.where(closed, 0, 500 + 200 * (days.day_of_week == 5) + 10 * noise(len(days)))
    model, _ = fitted(values, "D", days[0], holidays="DE")
    assert model.anomalies(start="2025-01-01").time.dt.strftime("%m-%d").tolist() == ["08-12"]


def test_nor_is_a_promotion_that_was_posted():
    promotion = np.isin(np.arange(420), [20, 75, 130, 161, 205, 240, 333, 400]) * 1.0
    values = 100 + 300 * promotion + 3 * noise(420)
    assert len(fitted(values, "D")[0].anomalies())
    model, _ = fitted(values, "D", inputs={"promotion": promotion}, known_ahead="promotion")
    assert model.anomalies().empty
