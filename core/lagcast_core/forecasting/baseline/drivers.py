"""The effect of inputs known ahead (holidays, price, a weather forecast) on each series."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.moments import mean_of, ratio
from lagcast_core.history import History


@dataclass(frozen=True)
class Drivers:
    """How A inputs are read: an input that is not given fades from its last value to its mean."""

    names: tuple[str, ...]
    centre: Floats
    spread: Floats
    memory: Floats  # the share of a departure that is left a step later

    def read(self, history: History, rows: Ints, locations: Ints) -> Floats:
        """Standardised inputs, rows x locations x A. Rows may lie past the origin."""
        read = np.zeros((len(rows), len(locations), len(self.names)), np.float32)
        if history.inputs is None:
            return read
        for column, name in enumerate(self.names):
            if name not in history.input_names:
                continue
            given = history.inputs[:, :, history.input_names.index(name)]
            given = given[:, locations] if given.shape[1] > 1 else given
            known = np.where(np.isnan(given), 0, np.arange(len(given))[:, None])
            latest = np.maximum.accumulate(known)[np.minimum(rows, len(given) - 1)]
            standard = ratio(
                np.take_along_axis(given, latest, 0) - self.centre[column], self.spread[column]
            )
            fading = self.memory[column] ** (rows[:, None] - latest)
            read[:, :, column] = np.nan_to_num(standard).clip(-100, 100) * fading
        return read


def learn_drivers(history: History) -> Drivers:
    if history.inputs is None or not history.input_names:
        return Drivers((), np.zeros(0), np.zeros(0), np.zeros(0))
    past = history.inputs[: len(history.values)]
    count = len(history.input_names)
    centre = mean_of(past.reshape(-1, count))
    lone = mean_of(((past - centre) ** 2).reshape(-1, count)) == 0
    # A flag that is posted only when it is on (a holiday) is off wherever it is absent.
    centre = np.where(lone, 0, centre)
    departure = (
        np.nan_to_num(past - centre)
        if lone.all()
        else np.where(lone, np.nan_to_num(past), past - centre)
    )
    variance = mean_of((departure**2).reshape(-1, count))
    memory = ratio(mean_of((departure[1:] * departure[:-1]).reshape(-1, count)), variance)
    return Drivers(
        history.input_names, centre, np.sqrt(variance), np.where(lone, 0, memory.clip(0, 1))
    )


def fit_effects(inputs: Floats, values: Floats) -> Floats:
    """Regress T x P x M values on T x P x A inputs; P x M x A, shrunk towards the variable's."""
    seen = ~np.isnan(values)
    steps, locations, count = inputs.shape
    effects = np.zeros((locations, values.shape[2], count), np.float32)
    for variable in range(values.shape[2]):
        x = np.where(seen[:, :, variable, None], inputs, np.nan)
        x = np.nan_to_num(_quick_part(x - mean_of(x))).transpose(1, 0, 2)
        y = np.nan_to_num(_quick_part(values[:, :, variable] - mean_of(values[:, :, variable]))).T[
            :, :, None
        ]
        gram, cross = x.transpose(0, 2, 1) @ x, x.transpose(0, 2, 1) @ y
        tiny = 1e-4 * steps * np.eye(count)
        misfit = ((y - x @ np.linalg.solve(gram + tiny, cross)) ** 2).mean() + 1e-9
        shared = np.linalg.solve(gram.sum(0) + tiny, cross.sum(0))
        prior = 100 * misfit * np.eye(count) + tiny
        effects[:, variable] = (shared + np.linalg.solve(gram + prior, cross - gram @ shared))[
            :, :, 0
        ]
    return effects


def _quick_part(values: Floats) -> Floats:
    """Nearly the differences: two series that merely drift alike are then not related."""
    return values[1:] - 0.8 * values[:-1]
