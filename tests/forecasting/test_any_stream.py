"""Random streams of degenerate series and inputs: every fit ends in a sane forecast."""

from dataclasses import replace

import numpy as np
import pytest

from lagcast_core.forecasting import fit, predict
from lagcast_core.history import History
from lagcast_core.insights.coefficients import coefficients
from tests.forecasting.fields import Hourly

SHAPES = [
    lambda t, random: np.full(len(t), 3.0),
    lambda t, random: 0.0 * t,
    lambda t, random: 1.0 * t,
    lambda t, random: t % 7.0,
    lambda t, random: (-1.0) ** t,
    lambda t, random: np.sin(t / 3),
    lambda t, random: 1.0 * (t > random.integers(len(t))),
    lambda t, random: 1.0 * (t == random.integers(len(t))),
    lambda t, random: 1.0 * random.poisson(random.choice([0.03, 1, 50]), len(t)),
    lambda t, random: random.standard_normal(len(t)).cumsum(),
    lambda t, random: random.standard_cauchy(len(t)),
]


def columns(random, steps, count):
    """Of a few shapes, so that some columns are copies. Some have gaps, start late or end early."""
    shapes, t = random.choice(SHAPES, random.integers(1, 4)), np.arange(steps)
    values = np.column_stack([random.choice(shapes)(t, random) for _ in range(count)])
    values = values * random.choice([1, 1, 1e-9, 1e9]) + random.choice([0, 0, 100])
    cut = random.integers(steps, size=count)
    gaps = [random.random(values.shape) < 0.3, t[:, None] < cut, t[:, None] > cut]
    return np.where(gaps[random.integers(3)] & (random.random(count) < 0.3), np.nan, values)


def stream(random):
    steps, locations = random.choice([22, 30, 60, 150, 400]), random.choice([1, 2, 3, 12, 60])
    values = columns(random, steps, locations * random.integers(1, 3))
    values[-1, 0] = np.nan_to_num(values[-1, 0])
    history = History.from_array(values.reshape(steps, locations, -1))
    if random.random() < 0.5:
        history = replace(history, timeline=Hourly())
    if random.random() < 0.5:
        shape = steps + random.choice([0, 6]), random.choice([1, locations]), 2
        inputs = columns(random, shape[0], shape[1] * 2).reshape(shape)
        history = replace(history, inputs=inputs, input_names=("a", "b"))
    return history


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(20))
def test_a_fit_and_a_refit_give_a_sane_forecast(seed):
    random = np.random.default_rng(seed)
    history, horizon = stream(random), int(random.choice([1, 6, 30]))
    model = fit(history, horizon, fit(history.until(len(history.steps) - 2), horizon))
    outlook, series = predict(model, history), np.flatnonzero(np.isfinite(history.values).any(0))
    forecast = outlook.distribution(horizon, series)
    low, high = np.moveaxis(forecast.quantiles([0.1, 0.9]), -1, 0)
    assert np.isfinite([low, high]).all() and (low <= high).all()
    assert np.abs(forecast.mean).max() <= 20 * np.nanmax(np.abs(history.values))
    assert all(np.isfinite(term).all() for term in outlook.terms(horizon, series).values())
    if model:
        coefficients(outlook.model, series[0])
