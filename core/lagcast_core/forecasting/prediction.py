"""Places a model at a history's origin. The history may have steps and series that it never saw."""

from dataclasses import replace

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.baseline.scaling import Traits, revised, survey
from lagcast_core.forecasting.model import Model, positions
from lagcast_core.forecasting.outlook import MAX_HORIZON, Limits, Outlook
from lagcast_core.forecasting.plain_var import PlainVar, VarForecaster
from lagcast_core.forecasting.simple import LEAST_READINGS, RECENT, LastReading
from lagcast_core.forecasting.three_terms.serving import ThreeTermForecaster
from lagcast_core.forecasting.uncertainty.conditioning import Known
from lagcast_core.forecasting.uncertainty.marginals import Forecaster, Marginals
from lagcast_core.history import History

_HABIT_STEPS = 2000
_NOTHING = Known(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


def predict(model: Model | None, history: History) -> Outlook:
    traits = _traits(model, history)
    fallback = LastReading(history, traits)
    simple = np.ones(history.values[0].size, bool)
    forecaster: Forecaster = fallback
    if model is not None:
        fitted, column = placed(model, history, 0)
        stuck = _stuck(history, traits)
        simple = (column < 0) & ~stuck
        forecaster = _Either(fitted, np.where(stuck, -1, column), fallback)
    return Outlook(
        forecaster,
        len(history.values),
        simple,
        _limits(history, traits),
        _reported(history),
        _NOTHING,
    )


class _Either:
    """The model for series that have a `column` in it, the fallback for those with -1."""

    def __init__(self, fitted: Forecaster, column: Ints, fallback: Forecaster) -> None:
        self._fitted, self._column, self._fallback = fitted, column, fallback

    def marginals(self, horizon: int, series: Ints) -> Marginals:
        parts, order = self._split(series)
        return Marginals.join([by.marginals(horizon, chosen) for by, chosen in parts]).take(order)

    def departures(self, rows: Ints, series: Ints) -> Floats:
        parts, order = self._split(series)
        return np.hstack([by.departures(rows, chosen) for by, chosen in parts])[:, order]

    def _split(self, series: Ints) -> tuple[list[tuple[Forecaster, Ints]], Ints]:
        column = self._column[series]
        parts = [(self._fitted, column[column >= 0]), (self._fallback, series[column < 0])]
        return [part for part in parts if len(part[1])], np.argsort(
            np.argsort(column < 0, kind="stable")
        )


def placed(
    model: Model, history: History, extra: int
) -> tuple[ThreeTermForecaster | VarForecaster, Ints]:
    """The model's forecaster, and each of the history's series' column in it, or -1."""
    parameters = model.for_locations(history.locations)
    seen = history
    if history.variables != model.variables:
        source = positions(model.variables, history.variables)
        seen = replace(
            history,
            values=np.where(source >= 0, history.values[:, :, source], np.nan),
            variables=model.variables,
        )
    variable = positions(history.variables, model.variables)
    location = np.arange(len(history.locations))[:, None]
    column = np.where(variable >= 0, location * len(model.variables) + variable, -1).ravel()
    if isinstance(parameters, PlainVar):
        known = np.repeat(
            positions(history.locations, model.locations) >= 0, len(history.variables)
        )
        return VarForecaster(parameters, seen), np.where(known & _has_history(history), column, -1)
    if history.variables == model.variables:
        parameters = replace(
            parameters, baseline=replace(parameters.baseline, traits=_traits(model, history))
        )
    # A series that was constant at the fit has taught the model nothing about how it moves.
    learnt = (parameters.habits.spread > 0)[column] & _has_history(history)
    return ThreeTermForecaster(parameters, seen, extra), np.where(learnt, column, -1)


def _has_history(history: History) -> Bools:
    values = history.values.reshape(len(history.values), -1)
    enough: Bools = np.isfinite(values[-2 * LEAST_READINGS :]).sum(0) >= LEAST_READINGS
    enough[~enough] = np.isfinite(values[:, ~enough]).sum(0) >= LEAST_READINGS
    return enough


def _stuck(history: History, traits: Traits) -> Bools:
    """Series that have long repeated one reading, though it is not their habit to rest."""
    values = history.values.reshape(len(history.values), -1)
    counted = np.tile(traits.counted, len(history.locations))
    stuck: Bools = (values[-RECENT:] == values[-1]).all(0) & ~counted
    past = values[-_HABIT_STEPS:, stuck]
    away = (past != past[-1]) & ~np.isnan(past)
    arrivals = (away[:-1] & (past[1:] == past[-1])).sum(0)
    rests = (away[1:] & (past[1:] == past[:-1])).sum(0)
    stuck[stuck] = (arrivals <= 1) & (rests <= 0.2 * away.sum(0))
    return stuck


def _traits(model: Model | None, history: History) -> Traits:
    """The model's, unless newer readings contradict them or there are new variables."""
    if model is None or model.variables != history.variables:
        return survey(history.values)
    return revised(
        model.traits, history.values[np.searchsorted(history.steps, model.origin_step) :]
    )


def _limits(history: History, traits: Traits) -> Limits:
    lowest, highest = np.where(traits.floored, 0.0, -np.inf), np.full(len(traits.floored), np.inf)
    if history.bounds is not None:
        stated_low, highest = history.bounds.T
        lowest = np.minimum(np.where(np.isfinite(stated_low), stated_low, lowest), highest)
    count = len(history.locations)
    return Limits(
        np.tile(lowest, count),
        np.tile(highest, count),
        np.tile(traits.floored, count),
        np.tile(traits.counted, count),
    )


def _reported(history: History) -> Known:
    if history.early is None or not len(history.early):
        return _NOTHING
    early = history.early[:MAX_HORIZON].reshape(min(len(history.early), MAX_HORIZON), -1)
    row, series = np.nonzero(np.isfinite(early))
    return Known(row + 1, series, early[row, series])
