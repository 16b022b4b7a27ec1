"""Estimates of single values, and their sums."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.distribution.quantiles import MEAN_WEIGHTS, MEDIAN, Q10, Q90
from lagcast_core.forecasting.moments import ratio


class Estimates(NamedTuple):
    """Of N cells."""

    series: Ints
    step: Ints
    since: Ints  # the step at which its gap began
    lasting: Floats  # the correlation of errors within that gap
    shared: Floats  # and with those of other series at the same step
    mean: Floats
    deviation: Floats
    q10: Floats
    median: Floats
    q90: Floats

    @classmethod
    def of(
        cls, series: Ints, step: Ints, since: Ints, lasting: float, shared: float, knots: Floats
    ) -> "Estimates":
        """From LEVELS x N quantiles."""
        mean, unit = MEAN_WEIGHTS @ knots, knots[-1] - knots[0]
        mean = np.where(unit > 0, mean, knots[0])
        deviation = unit * np.sqrt(MEAN_WEIGHTS @ ratio(knots - mean, unit) ** 2)
        correlations = np.full(len(step), lasting), np.full(len(step), shared)
        return cls(series, step, since, *correlations, mean, deviation, *knots[[Q10, MEDIAN, Q90]])

    def rounded(self, whole: Bools) -> "Estimates":
        """With whole numbers as the quantiles of those cells."""
        low, median, high = (np.where(whole, each.round(), each) + 0.0 for each in self[-3:])
        return self._replace(q10=low, median=median, q90=high)


class GapSums(NamedTuple):
    """Rows x groups."""

    total: Floats
    cells: Floats
    negative: Floats  # how many of those may be below zero
    deviation: Floats  # of the total
    lasting: Floats  # the mean of its cells' correlations

    @classmethod
    def of(cls, parts: Iterable[Estimates], edges: Ints, group: Ints, groups: int) -> "GapSums":
        """Row r has the steps from `edges[r]` up to the next edge. `group` is by series.

        An error has four independent parts: its own, its gap's, its step's, and that of all gaps
        that began at the same step. Each part adds up in full among the cells that have it.
        """
        total, cells, negative, deviation, lasting = np.zeros((5, (len(edges) - 1) * groups))
        by_step, by_start, span = [], [], int(edges[-1] - edges[0]) + 1
        for part in parts:
            row = np.searchsorted(edges, part.step, "right") - 1
            key, since = row * groups + group[part.series], (part.since - edges[0]).clip(0)
            np.add.at(total, key, part.mean)
            np.add.at(cells, key, 1.0)
            np.add.at(negative, key, 1.0 * (part.q10 < 0))
            np.add.at(lasting, key, part.lasting)
            (passing, staying), (own, common) = (
                np.sqrt([1 - share, share]) for share in (part.lasting, part.shared)
            )
            np.hypot.at(deviation, key, part.deviation * passing * own)
            gap = np.unique(part.series * span + since, return_inverse=True)[1]
            keys, _, sums = _added(key, gap, part.deviation * staying * own)
            np.hypot.at(deviation, keys, sums)
            by_step.append(_added(key, part.step - edges[0], part.deviation * passing * common))
            by_start.append(_added(key, since, part.deviation * staying * common))
        for shared in filter(None, (by_step, by_start)):
            keys, _, sums = _added(*map(np.concatenate, zip(*shared, strict=True)))
            np.hypot.at(deviation, keys, sums)
        found = total, cells, negative, deviation, ratio(lasting, cells)
        return cls._make(each.reshape(len(edges) - 1, groups) for each in found)

    def plus(self, other: "GapSums") -> "GapSums":
        cells = self.cells + other.cells
        lasting = ratio(self.lasting * self.cells + other.lasting * other.cells, cells)
        deviation = np.hypot(self.deviation, other.deviation)
        negative = self.negative + other.negative
        return GapSums(self.total + other.total, cells, negative, deviation, lasting)


def _added(key: Ints, within: Ints, values: Floats) -> tuple[Ints, Ints, Floats]:
    """The distinct pairs of `key` and `within`, and the sum of each one's values."""
    width = int(within.max(initial=0)) + 1
    pairs, pair = np.unique(key * width + within, return_inverse=True)
    return *np.divmod(pairs, width), np.asarray(np.bincount(pair, values, len(pairs)), float)
