"""The prior alone: its contract, the plain processes, and the shapes that it was taught."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

from lagcast_core.forecasting import prior
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution.quantiles import LEVELS, MEDIAN, Q10, Q90, SCORES
from lagcast_core.forecasting.periods import find_periods
from lagcast_core.forecasting.prior.table import LocalGrid
from lagcast_core.history import History
from lagcast_core.window.grid import Grid
from lagcast_core.window.steps import Step
from tests.forecasting.fields import rms

MONDAY = np.datetime64("2024-01-01", "ns")
SERIES = 20


@pytest.fixture
def random():
    return np.random.default_rng(0)


def context_of(values, step, zone="UTC", periods=None):
    """Of steps x series values, from a Monday that is the first of a month."""
    grid = Grid(Step.parse(step), zone, day=int(step.endswith("mo")))
    history = History.from_array(np.reshape(values, (len(values), -1, 1)).astype(float))
    first = grid.index_of(int(MONDAY.astype(np.int64)))
    history = replace(history, steps=first + history.steps, timeline=grid)
    return Context(history, periods or find_periods(history), 24)


def forecast(values, step, horizon):
    context = context_of(values, step)
    series = np.arange(context.values.shape[1])
    return prior.forecast(context, Cells.at_origin(len(values) - 1, series, horizon))


def chance_above(quantiles, threshold):
    scores = np.apply_along_axis(lambda each: np.interp(threshold, each, SCORES), 0, quantiles)
    return norm.sf(scores)


def assert_alike(got, wanted, atol=0.02):
    np.testing.assert_allclose(got.mean, wanted.mean, atol=atol)
    np.testing.assert_allclose(got.quantiles[1:-1], wanted.quantiles[1:-1], atol=5 * atol)


def hourly_cycle(random, steps=600, series=4):
    wave = 50 + 10 * np.sin(np.arange(steps) * np.pi / 12)
    return random.normal(wave[:, None], 1, (steps, series))


# The contract


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
def test_a_forecast_reads_nothing_after_its_origin_and_no_other_cell(random, zone):
    values = hourly_cycle(random, 2400)  # past the change of the clocks
    values[random.random(values.shape) < 0.05], values[[100, 2300], 0] = np.nan, 1e6
    origins = np.array([0, 3, 30, 100, 101, 700, 2150, 2170, 2300, 2350])
    cells = Cells(np.arange(10) % 2, origins, random.integers(1, 200, (3, 10)))
    together = prior.forecast(context_of(values, "1h", zone, (24, 168)), cells)
    for at, origin in enumerate(origins):
        context = context_of(values[: origin + 1], "1h", zone, (24, 168))
        alone = prior.forecast(context, cells.take([at]))
        np.testing.assert_allclose(alone.mean, together.mean[:, [at]], atol=0.02)


def test_many_horizons_of_few_series_are_those_of_many_series(random):
    values = hourly_cycle(random, series=100)
    few, many = forecast(values[:, :2], "1h", 200), forecast(values, "1h", 30)
    np.testing.assert_allclose(few.quantiles[:, :30], many.quantiles[..., :2], atol=0.05)


@pytest.mark.parametrize("unit", [1e-200, 1e-7, 1e300])
def test_units_only_rescale_it(random, unit):
    values = hourly_cycle(random) / 1000
    plain, scaled = forecast(values, "1h", 24), forecast(unit * values, "1h", 24)
    np.testing.assert_allclose(scaled.quantiles / unit, plain.quantiles, rtol=0.01)


@pytest.mark.parametrize("row", [0, 200, 590, 599])
def test_an_absurd_reading_is_a_gap(random, row):
    values, with_a_gap = (hourly_cycle(np.random.default_rng(0)) for _ in range(2))
    values[row, 0], with_a_gap[row, 0] = 3.4e38, np.nan
    assert_alike(forecast(values, "1h", 24), forecast(with_a_gap, "1h", 24), atol=0.1)


@pytest.mark.parametrize("steps", [1, 2, 13, 300])
@pytest.mark.parametrize("step", ["15s", "1d", "1mo", "1y"])
def test_any_history_gets_finite_and_ordered_quantiles(random, steps, step):
    shape = (min(steps, 100) if step == "1y" else steps, 40)
    kinds = [
        random.standard_cauchy(shape) ** 3,
        10.0 ** random.integers(-30, 30, shape),
        np.where(random.random(shape) < 0.9, np.nan, random.normal(size=shape)),
        random.poisson(0.01, shape) * 1e9,
        1e15 + random.integers(2, size=shape),
        np.cumsum(random.random(shape) < 0.02, 0) * 1e12 + random.normal(0, 1e-6, shape),
    ]
    found = forecast(np.hstack(kinds), step, 50)
    assert np.isfinite([found.mean, *found.quantiles, *found.simple_forecasts.values()]).all()
    assert (np.diff(found.quantiles, axis=0) >= 0).all()


@pytest.mark.parametrize("step", ["1ms", "1s"])
def test_years_of_silence_between_short_steps_take_no_room(step):
    history = context_of(np.arange(6), step).history
    history = replace(history, steps=history.steps - (np.arange(6) == 0) * 10**8)
    context = Context(history, find_periods(history), 24)
    assert LocalGrid(context, 6).row[-1] < 100
    assert np.isfinite(prior.forecast(context, Cells.at_origin(5, np.arange(1), 1)).mean).all()


def test_no_cells_give_an_empty_forecast(random):
    cells = Cells.at_origin(599, np.zeros(0, np.int64), 3)
    found = prior.forecast(context_of(hourly_cycle(random), "1h"), cells)
    assert found.quantiles.shape == (len(LEVELS), 3, 0)


def test_simple_forecasts_are_what_their_names_say(random):
    values = hourly_cycle(random)
    simple = forecast(values, "1h", 24).simple_forecasts
    np.testing.assert_allclose(simple["last value"][5], values[-1], atol=1e-4)
    np.testing.assert_allclose(simple["mean of 256"][5], values[-256:].mean(0), atol=1e-3)
    np.testing.assert_allclose(simple["short season, last cycle"], values[-24:], atol=0.2)
    np.testing.assert_allclose(simple["long season, last cycle"], values[-168:-144], atol=0.2)


# Plain processes


@pytest.mark.parametrize("step", ["1h", "1d", "1mo"])
@pytest.mark.parametrize(
    "poles",
    [[1], [1, -0.5], [1, 0.5], [1, -0.9], [1, -1.2, 0.5], [1, -1]],
    ids=["white noise", "AR(0.5)", "AR(-0.5)", "AR(0.9)", "AR(2)", "random walk"],
)
def test_the_next_step_of_a_plain_process_is_nearly_the_true_laws(random, step, poles):
    """The expected errors are exact, as the true distribution of the next step is known."""
    shocks = random.normal(size=(401, 200))
    shocks[-1] = 0
    values = 100 + lfilter([1], poles, shocks, axis=0)
    found, levels = forecast(values[:-1], step, 1), LEVELS[Q10 : Q90 + 1, None]

    def pinball(scores):
        return (scores * (norm.cdf(scores) - levels) + norm.pdf(scores)).mean()

    assert pinball(found.quantiles[Q10 : Q90 + 1, 0] - values[-1]) < 1.03 * pinball(
        norm.ppf(levels)
    )
    assert np.hypot(1, rms(found.mean[0] - values[-1])) < 1.03


# Shapes


@pytest.mark.parametrize("sign", [1, -1], ids=["growth", "decline"])
def test_an_s_curve_levels_off(random, sign):
    curve = 500 + 10_000 / (1 + np.exp(-sign * (np.arange(48)[:, None] - 25) / 4))
    found = forecast(curve[:36] * random.normal(1, 0.005, (36, SERIES)), "1mo", 12)
    assert np.abs(found.mean[-1] - curve[-1]).mean() < 600


def test_a_weekday_that_is_always_closed_is_exactly_zero(random):
    day = np.arange(707)[:, None]
    sales = random.normal(4500 + 500 * np.sin(day / 40), 450, (707, SERIES)) * (day % 7 != 6)
    assert not forecast(sales[:700], "1d", 7).quantiles[MEDIAN, 6].round().any()


@pytest.mark.parametrize(
    ("step", "unit", "steps"), [("15min", "D", 96 * 20), ("1h", "W", 168 * 12), ("1d", "M", 305)]
)
def test_a_total_restarts_with_the_day_week_or_month(random, step, unit, steps):
    """The origin is three steps before the restart."""
    times = MONDAY + np.arange(steps + 3) * Step.parse(step).length
    # numpy's weeks begin on Thursdays.
    period = (times + np.timedelta64(3 * (unit == "W"), "D")).astype(f"datetime64[{unit}]")
    total = random.gamma(2, 1, (len(times), SERIES)).cumsum(0)
    total -= np.vstack([0 * total[0], total])[np.searchsorted(period, period)]
    assert period[steps] != period[steps - 1]
    median = forecast(total[: steps - 3], step, 6).quantiles[MEDIAN]
    assert np.abs(median - total[-6:]).mean(1).max() < 0.12 * total[steps - 1].mean()


def test_a_nightly_job_whose_start_wanders_is_expected_at_its_height(random):
    values = random.normal(10, 0.5, (288 * 14, SERIES))
    starts = 288 * np.arange(14)[:, None] + 36 + random.integers(-2, 3, (14, SERIES))
    values[starts, np.arange(SERIES)] = 95
    chances = chance_above(forecast(values, "5min", 288).quantiles, 80)
    assert 0.4 < chances[30:43].sum(0).mean() < 1.4  # truly 1, of which the prior gives about half
    assert chances[100:].mean() < 0.005


@pytest.mark.parametrize(("step", "period"), [("1h", 12.42), ("1d", 29.53), ("1mo", 7.4)])
def test_a_cycle_need_not_be_a_whole_number_of_steps(random, step, period):
    wave = 20 + 5 * np.cos(2 * np.pi * np.arange(624)[:, None] / period)
    assert rms(forecast(random.normal(wave[:600], 1, (600, 4)), step, 24).mean - wave[600:]) < 1


def test_a_few_scattered_sales_make_no_trend(random):
    sales = np.full((200, 100), np.nan)
    for column in sales.T:
        column[random.choice(150, 5, replace=False)] = random.integers(1, 6, 5)
    assert forecast(sales, "1d", 14).mean.max() < 8


@pytest.mark.parametrize("readings", [5, 10, 30])
def test_a_constant_seen_briefly_stays_near(readings):
    assert chance_above(forecast(np.full(readings, 71), "15s", 960).quantiles, 90).max() < 0.02


@pytest.mark.parametrize("nightly", [False, True])
def test_a_disk_that_has_begun_to_fill_may_go_on_unless_it_does_so_each_night(random, nightly):
    """It has gained 17 points an hour for 25 minutes."""
    step = np.arange(3 * 5760 + 340)[:, None]
    rise = step % 5760 - 240 if nightly else step - (3 * 5760 + 240)
    used = random.normal(50 + 17 / 240 * rise * (rise > 0) * (rise < 360), 0.05, (len(step), 3))
    chances = chance_above(forecast(used, "15s", 960).quantiles, 90).max(0)
    assert (chances < 0.1).all() if nightly else (chances > 0.25).all()
