"""Forecasts that wait for their outcome, and the sums of errors that they become."""

from typing import NamedTuple, TypeVar

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.model import positions
from lagcast_core.history import History


class Forecasts(NamedTuple):
    """N forecasts, each of one series at one step."""

    series: Ints
    step: Ints  # of the outcome
    ahead: Ints
    values: Floats  # N x 4: the mean, the 80% interval's two ends, and the seasonal naive forecast

    @classmethod
    def none(cls) -> "Forecasts":
        whole = np.zeros(0, np.int64)
        return cls(whole, whole, whole, np.zeros((0, 4)))

    def scored(self, outcome: Floats) -> "Sums":
        mean, low, high, naive = self.values.T
        error, inside = np.abs(mean - outcome), (low <= outcome) & (outcome <= high)
        with np.errstate(over="ignore"):
            terms = np.ones(len(error)), error, error**2, inside, np.abs(naive - outcome)
        return Sums(self.series, self.step, self.ahead, np.column_stack(terms))


class Sums(NamedTuple):
    """N sums, each over forecasts of one series at one horizon."""

    series: Ints
    step: Ints  # of the earliest outcome that it may hold
    ahead: Ints
    values: Floats  # N x 5: count, absolute error, squared error, covered, naive absolute error

    @classmethod
    def none(cls) -> "Sums":
        return Forecasts.none().scored(np.zeros(0))

    def merged(self, period: int) -> "Sums":
        """One row for each series, horizon and period of that many steps."""
        keys, values = add_by([self.series, self.step // period * period, self.ahead], self.values)
        return Sums(keys[0], keys[1], keys[2], values)


Records = TypeVar("Records", Forecasts, Sums)


def take(records: Records, rows: Bools) -> Records:
    return type(records)._make(column[rows] for column in records)


def join(*parts: Records) -> Records:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def renumbered(
    records: Records, locations: tuple[str, ...], variables: tuple[str, ...], history: History
) -> Records:
    """From series of those ids to the history's, without the ones that it lacks."""
    location, variable = np.divmod(records.series, max(len(variables), 1))
    location = positions(locations, history.locations)[location]
    variable = positions(variables, history.variables)[variable]
    moved = records._replace(series=location * len(history.variables) + variable)
    return take(moved, (location >= 0) & (variable >= 0))


def add_by(keys: list[Ints], values: Floats) -> tuple[list[Ints], Floats]:
    """The distinct rows of the key columns, rising, and the sum of `values` for each."""
    if not len(values):
        return keys, values
    order = np.lexsort(keys[::-1])
    ordered = np.stack(keys)[:, order]
    starts = np.flatnonzero(np.append(True, np.diff(ordered).any(0)))
    return list(ordered[:, starts]), np.add.reduceat(values[order], starts)


def readings(history: History, steps: Ints, series: Ints) -> Floats:
    """Each series' value at its grid step; NaN where the history has none."""
    rows = np.searchsorted(history.steps, steps).clip(max=len(history.steps) - 1)
    values = history.values[rows, *np.divmod(series, len(history.variables))]
    return np.where(history.steps[rows] == steps, values, np.nan)
