"""An outlook makes each block of forecasts once, and gives the same as the model does."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lagcast_core.forecasting import Cells, fit, predict
from lagcast_core.forecasting.distribution.blocks import BLOCK_CELLS
from tests.forecasting.fields import HORIZON, daily, hourly, total_of

WIDTH = BLOCK_CELLS // HORIZON


def watched(values, **more):
    """An outlook, and a list that gets the number of cells in each call of its model."""
    outlook, calls = predict(None, hourly(values, **more)), []
    forecast = outlook.model.forecast
    outlook.model.forecast = lambda cells: calls.append(cells.ahead.size) or forecast(cells)
    return outlook, calls


def test_questions_from_many_threads_share_one_block():
    outlook, calls = watched(daily(60, 5 * WIDTH, 1))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: outlook.distribution(n, np.array([WIDTH + n])), range(1, 25)))
    total_of(outlook, 3, [WIDTH + np.arange(5)])
    assert calls == [WIDTH * HORIZON]


def test_scattered_series_cost_no_more_than_themselves():
    outlook, calls = watched(daily(60, 5 * WIDTH, 1))
    outlook.distribution(HORIZON, np.arange(5) * WIDTH)
    assert calls == [5 * HORIZON]


def test_a_step_that_is_half_reported_does_not_make_one_series_cost_them_all():
    values = daily(41, 20_000, 1)
    early = np.where(np.arange(20_000) % 2, values[-1].T, np.nan)
    outlook, calls = watched(values[:-1], early=early)
    assert outlook.distribution(1, np.array([10_001])).mean[0, 0] == early[0, 10_001]
    assert sum(calls) < 1.2 * BLOCK_CELLS


@pytest.mark.parametrize(("level", "unit"), [(0, 1), (1e10, 1), (0, 1e-60), (0, 1e60)])
def test_kept_forecasts_are_the_models_in_any_order_and_at_any_size(level, unit):
    outlook = predict(None, hourly(level + unit * daily(60, WIDTH + 9, 1)))
    series = np.array([WIDTH + 2, 7, WIDTH, 7, 0])
    direct = outlook.model.forecast(Cells.at_origin(59, series, 5))
    kept = outlook.distribution(5, series)
    np.testing.assert_allclose(kept.knots, direct.knots, rtol=0, atol=1e-3 * unit)


def test_an_outlook_is_freed_without_a_garbage_collection():
    history = hourly(daily(200, 4, 1))
    outlook = predict(fit(history, 24), history)
    outlook.distribution(24, np.arange(4))
    context = weakref.ref(outlook.model.context)
    gc.disable()
    try:
        del outlook
        assert context() is None
    finally:
        gc.enable()
