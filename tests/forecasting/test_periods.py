"""The period finder's false alarms and power. Rates are over many draws, so any seed will do."""

from dataclasses import replace

import numpy as np
import pytest

from lagcast_core.forecasting.periods import find_periods
from lagcast_core.history import History
from tests.forecasting.fields import hourly, persistent

DRAWS = 60


@pytest.fixture
def random():
    return np.random.default_rng(0)


def periods_of(values):
    return find_periods(History.from_array(np.reshape(values, (len(values), -1, 1))))


def wave(steps, period):
    return np.cos(2 * np.pi * np.arange(steps) / period)[:, None]


WITHOUT_A_CYCLE = {
    "white noise": lambda random, shape: random.normal(size=shape),
    "AR(1)": lambda random, shape: persistent(random.normal(size=shape), 0.8),
    "random walks": lambda random, shape: random.normal(size=shape).cumsum(0),
    "bending trends": lambda random, shape: random.normal(size=shape).cumsum(0).cumsum(0),
    "one shared walk": lambda random, shape: random.normal(
        random.normal(size=(shape[0], 1)), 0.2, shape
    ).cumsum(0),
    "heavy tails": lambda random, shape: random.standard_t(2, shape),
    "rare events": lambda random, shape: random.poisson(0.02, shape).astype(float),
    "walks with gaps": lambda random, shape: np.where(
        random.random(shape) < 0.3, np.nan, random.normal(size=shape).cumsum(0)
    ),
}


@pytest.mark.parametrize("kind", WITHOUT_A_CYCLE)
@pytest.mark.parametrize("shape", [(60, 1), (400, 1), (400, 8)])
def test_a_cycle_is_seldom_seen_where_there_is_none(random, kind, shape):
    found = [periods_of(WITHOUT_A_CYCLE[kind](random, shape))[0] for _ in range(DRAWS)]
    assert np.count_nonzero(found) <= 0.08 * DRAWS


@pytest.mark.parametrize("values", [np.zeros(500), np.arange(500.0), np.full(500, np.nan)])
def test_a_constant_a_line_and_nothing_have_no_cycle(values):
    assert periods_of(values) == (0, 0)


@pytest.mark.parametrize("period", [2, 7, 12.5, 17, 23.4])
@pytest.mark.parametrize("walk", [0, 0.2])
def test_a_wave_as_large_as_the_noise_is_found(random, period, walk):
    noise, shocks = random.normal(size=(2, DRAWS, 500, 1))
    found = [
        periods_of(one)[0] for one in 1.4 * wave(500, period) + noise + walk * shocks.cumsum(1)
    ]
    assert np.isclose(found, period, rtol=0.01).mean() > 0.85


@pytest.mark.parametrize("period", [13, 24.3, 100])
def test_spikes_give_their_period_and_no_fraction_or_multiple_of_it(random, period):
    spikes = 10 * (np.arange(1200) % period < 1)
    found = [periods_of(random.normal(spikes))[0] for _ in range(DRAWS)]
    assert np.isclose(found, period, rtol=0.002).mean() > 0.85


def test_two_unrelated_cycles_are_both_found(random):
    assert {7, 30} <= set(periods_of(random.normal(3 * (wave(900, 7) + wave(900, 30)))))


@pytest.mark.parametrize("days", [5, 7])
def test_a_week_of_opening_hours_has_as_many_days_as_the_data_shows(random, days):
    day = np.arange(18 * days * 12) // 18
    values = (2 + wave(len(day), 18)[:, 0]) * (5 + 2 * (day % days == 0))
    assert periods_of(random.normal(values))[:2] == (18, 18 * days)


def test_a_clear_cycle_that_the_calendar_does_not_name_is_added(random):
    day, tide = 5 * wave(2000, 24), 3 * wave(2000, 12.42)
    assert find_periods(hourly(random.normal(day)[:, None])) == (24, 168)
    found = find_periods(hourly(random.normal(day + tide)[:, None]))
    assert found == pytest.approx((24, 168, 12.42), rel=0.002)


def test_neither_a_wild_reading_nor_an_outage_hides_a_cycle(random):
    values = random.normal(3 * wave(900, 17))
    values[100] = 3.4e38
    steps = np.r_[0:400, 509:900]
    assert find_periods(replace(History.from_array(values[steps, None]), steps=steps))[0] == 17
