"""A root of each series under which its noise is about the same at every level (Box and Cox)."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.distribution.quantiles import SCORES
from lagcast_core.forecasting.moments import mean_of, spaced, sums_by

# No logarithm: undoing it turns a wide interval into an absurd mean.
_POWERS = np.array([1, 0.5, 0.25])
_SHIFT = 0.05  # of a series' mean, which is added so that zeros do not decide
_OWN_SAY = 0.3  # of a series in its power, beside 1 for its variable
_COMPARED_ROWS = 512


class Power(NamedTuple):
    """`(value / unit + _SHIFT) ** exponent`. Series run along the last axis."""

    unit: Floats
    exponent: Floats
    widest: Floats  # the largest deviation that an error of a root is given

    @classmethod
    def fit(cls, values: Floats, variable: Ints) -> "Power":
        """To steps x series. It is the one under which the changes are likeliest to be normal."""
        rows = 1 + spaced(len(values) - 1, _COMPARED_ROWS)
        ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        largest = np.fmax.reduce(np.abs(ends), initial=1e-300)  # so that no sum overflows
        positive = ~(ends[0] < 0)
        unit = largest * mean_of(np.abs(values) / largest, empty=1).clip(1e-6)
        pairs = np.abs(values[[rows, rows - 1]]) / unit + _SHIFT
        slope = mean_of(np.log(pairs[0]))
        costs = [
            np.log(mean_of((np.diff(pairs**power, axis=0)[0] / power) ** 2) + 1e-20) / 2
            - (power - 1) * slope
            for power in _POWERS
        ]
        own = np.array(costs).T * positive[:, None]
        group = np.unique(variable, return_inverse=True)[1]
        pooled = (sums_by(group, own) / np.bincount(group)[:, None])[group]
        exponent = np.where(positive, _POWERS[(pooled + _OWN_SAY * own).argmin(1)], 1)
        # Half the range of the roots, and more where few readings show it.
        low, high = (np.nan_to_num(ends) / unit + _SHIFT) ** exponent
        readings = np.count_nonzero(~np.isnan(values), 0).clip(1)
        return cls(unit, exponent, (high - low) * (0.5 + 2 / readings))

    @classmethod
    def shared(cls, values: Floats) -> "Power":
        """One for all of these series, which have the same unit."""
        return cls.fit(values.reshape(-1, 1, order="F"), np.zeros(1, np.int64))

    def take(self, series: Ints) -> "Power":
        return Power._make(part[series] for part in self)

    def apply(self, values: Floats) -> Floats:
        shifted = values / self.unit + _SHIFT
        for below in 1, 0.5:
            np.sqrt(np.abs(shifted), shifted, where=self.exponent < below)
        return shifted

    def bounded(self, errors: Floats) -> Floats:
        """LEVELS x series quantiles of the roots' errors, no wider than the readings justify.

        Sizes of errors are extrapolated from few cases, and undoing a root magnifies any excess.
        """
        most = np.abs(SCORES)[:, None] * self.widest
        return errors.clip(-most, most)

    def undo(self, roots: Floats) -> Floats:
        for below in 1, 0.5:
            roots = np.where(self.exponent < below, roots * np.abs(roots), roots)
        return (roots - _SHIFT) * self.unit
