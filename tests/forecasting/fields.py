"""Seeded fields with known structure, and the shortest way from one to a forecast."""

from dataclasses import replace

import numpy as np

from lagcast_core.forecasting import fit, predict
from lagcast_core.history import History, StepCount
from lagcast_core.insights.coefficients import coefficients, summary

HORIZON = 24


class Hourly(StepCount):
    def cycles(self):
        return {"day": 24.0, "week": 168.0, "year": 8765.82}

    def days(self, steps):
        return steps / 24


def cycle(steps, locations=4, variables=2):
    """A daily swing of 10 around 50, peaking at hour 6."""
    wave = 50 + 10 * np.sin(2 * np.pi * np.arange(steps) / 24)
    return np.tile(wave[:, None, None], (1, locations, variables))


def noise(steps=300, locations=4, variables=2, seed=0):
    return np.random.default_rng(seed).standard_normal((steps, locations, variables))


def daily(steps=300, locations=4, variables=2, seed=0):
    return cycle(steps, locations, variables) + noise(steps, locations, variables, seed)


def persistent(shocks, memory):
    values = shocks.copy()
    for step in range(1, len(values)):
        values[step] += memory * values[step - 1]
    return values


def hourly(values, **more):
    return replace(History.from_array(values), timeline=Hourly(), **more)


def outlook_of(history, fitted_until=None, horizon=HORIZON):
    """With `fitted_until`, the model is older than the history, as it is between refits."""
    seen = history if fitted_until is None else history.until(fitted_until - 1)
    return predict(fit(seen, horizon), history)


def forecast(history, horizon=HORIZON, fitted_until=None):
    """The mean (H x P x M) and the 1%, 10%, 90% and 99% quantiles (4 x H x P x M)."""
    return read(outlook_of(history, fitted_until, min(horizon, HORIZON)), history, horizon)


def read(outlook, history, horizon=HORIZON):
    shape = (horizon, len(history.locations), len(history.variables))
    distribution = outlook.distribution(horizon, np.arange(history.values.shape[1]))
    quantiles = np.moveaxis(distribution.quantiles([0.01, 0.1, 0.9, 0.99]), -1, 0)
    assert np.isfinite(distribution.mean).all() and np.isfinite(quantiles).all()
    return distribution.mean.reshape(shape), quantiles.reshape(4, *shape)


def total_of(outlook, horizon, groups, over_steps=False, start=1):
    steps = np.arange(horizon + 1 - start)
    rows, sizes = steps * (not over_steps), np.array([len(group) for group in groups])
    return outlook.sums(np.hstack(groups), sizes, start, rows, np.ones(len(rows)), rows[-1] + 1)


def described(model, history):
    return summary(predict(model, history).model)


def weights_of(model, history, series):
    return coefficients(predict(model, history).model, series)


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))
