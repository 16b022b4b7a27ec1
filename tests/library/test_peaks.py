"""The size and time of peaks, and thresholds that must be passed for a while."""

import numpy as np
import pandas as pd
import pytest

import lagcast
from tests.library.conftest import opened
from tests.library.shops import readings

STEPS = 24 * 28 + 14  # to 13:00 on 29 January


def bump(hour):
    return np.exp(-0.5 * ((np.arange(STEPS) % 24 - hour) / 1.5) ** 2)


NOISE = np.random.default_rng(0).normal(0, 0.5, (2, STEPS))
LOADS = {"home": 20 + 30 * bump(19) + NOISE[0], "office": 20 + 20 * bump(10) + NOISE[1]}


@pytest.fixture(scope="module", params=["library", "service"])
def loads(request):
    with opened(request.param, request) as model:
        model.observe(readings(LOADS))
        model.refit()
        yield model


def test_a_day_has_its_peak_and_the_hour_of_it(loads):
    day = {"period": "1d", "start": "2024-01-30", "end": "2024-01-30"}
    rows = loads.forecast(**day, aggregate="max", above=45)
    assert rows["mean"].tolist() == pytest.approx([50, 40], abs=2)
    assert rows.time_q50.dt.hour.tolist() == [19, 10]
    assert rows.p_above.tolist() == pytest.approx([1, 0], abs=0.1)
    assert ((rows.q10 < rows.q90) & (rows.time_q10 <= rows.time_q90)).all()
    # The lowest of many hours near 20 lies below each one's own median.
    hours = loads.forecast("home", start="2024-01-30", end="2024-01-30")
    assert 17 < loads.forecast("home", **day, aggregate="min").q50[0] < hours.q50.min()


def test_a_totals_peak_is_that_of_the_sum_and_not_the_sum_of_the_peaks(loads):
    (row,) = loads.total(horizon=24, aggregate="max").itertuples()
    assert (row.mean, row.time_q50.hour) == (pytest.approx(70, abs=3), 19)


def test_a_peak_that_has_come_already_stands(loads):
    yesterday, today = loads.forecast(
        "office", period="1d", start="2024-01-28", end="2024-01-29", aggregate="max"
    ).itertuples()
    assert yesterday.q10 == yesterday.q90 == yesterday.observed == LOADS["office"][-38:-14].max()
    assert today.q10 == today.q50 == today.observed == LOADS["office"][-14:].max()
    assert today.time_q50 == pd.Timestamp("2024-01-29 10:00Z")


def test_a_peak_may_have_come_in_a_gap():
    home = LOADS["home"].copy()
    home[24 * 20 + 14 : 24 * 20 + 23] = np.nan
    model = lagcast.Forecaster()
    model.observe(readings({"home": home}))
    day = model.forecast(period="1d", start="2024-01-21", end="2024-01-21", aggregate="max").iloc[0]
    assert (day.observed < 25, day.gaps, day.time_q50.hour) == (True, 9, 19)
    assert day["mean"] == pytest.approx(50, abs=3)


def test_a_threshold_that_must_last_is_passed_later_or_never(loads, refused):
    def crossing(lasting):
        return loads.crossing("home", above=28, horizon=24, lasting=lasting).iloc[0]

    # It is above 28 from 17:00 to 21:00.
    assert [crossing(lasting).time_q50.hour for lasting in (None, 1, "3h")] == [17, 17, 19]
    assert crossing("3h").p_crossing > 0.9
    assert crossing("8h").p_crossing < 0.05
    with refused("lasting", "either cumulative or lasting"):
        loads.crossing(above=28, cumulative=True, lasting=3)
    with refused("lasting"):
        loads.crossing(above=28, lasting="a while")


def test_a_spell_that_is_under_way_counts():
    model = lagcast.Forecaster()
    model.observe(readings({"disk": np.arange(100.0) + NOISE[0, :100] / 10}, "5min"))
    row = model.crossing(above=95.5, lasting="30min", horizon=12).iloc[0]
    assert row.time_q50 - row.origin == pd.Timedelta("10min")


def test_the_functions_take_a_peak():
    rows = lagcast.forecast(readings(LOADS), horizon=24, peak="max")
    assert rows["mean"].tolist() == pytest.approx([50, 40], abs=2)
    with pytest.raises(lagcast.InputError, match="no average"):
        lagcast.forecast(readings(LOADS), peak="max", average=True)
