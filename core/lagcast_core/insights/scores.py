"""The errors of forecasts whose outcomes have come, added up in groups."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints


class Scores(NamedTuple):
    """One entry for each group; NaN where there is nothing to divide by."""

    mae: Floats
    rmse: Floats
    coverage: Floats  # of the 80% interval
    skill: Floats  # 1 - mae / seasonal naive's, as a mean over variables
    wape: Floats  # the sum of |forecast - actual|, over that of |actual|
    bias: Floats  # the sum of forecast - actual, over that of |actual|
    forecast: Floats  # the sum, as is the next
    actual: Floats


class Scorer:
    """Of N outcomes. Each is in a `part`, and each part is one variable within one `group`."""

    def __init__(self, part: Ints, group: Ints, actual: Floats, naive: Floats) -> None:
        self._part, self._group, self._actual = part, group, actual
        self.count = self.add(None).astype(np.int64)
        self._size, self._total = self.add(np.abs(actual)), self.add(actual)
        self._naive_error = np.bincount(part, np.abs(naive - actual))

    def add(self, values: Floats | Bools | None) -> Floats:
        """For each group. None counts its outcomes."""
        return np.bincount(self._group, np.bincount(self._part, values)).astype(float)

    def scores(self, mean: Floats, low: Floats, high: Floats) -> Scores:
        """Of N forecasts. An interval that is NaN is left out of the coverage."""
        actual, group, judged = self._actual, self._group, self._naive_error > 0
        with np.errstate(all="ignore"):
            miss = mean - actual
            errors = np.bincount(self._part, np.abs(miss))
            error, skill = np.bincount(group, errors), 1 - errors / self._naive_error
            return Scores(
                error / self.count,
                np.sqrt(self.add(miss**2) / self.count),
                self.add((low <= actual) & (actual <= high)) / self.add(low <= high),
                np.bincount(group, np.where(judged, skill, 0)) / np.bincount(group, judged),
                error / self._size,
                self.add(miss) / self._size,
                self.add(mean),
                self._total,
            )
