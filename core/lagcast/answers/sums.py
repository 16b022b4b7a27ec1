"""Sums of stored forecasts over series and steps, with quantiles of their own.

The model that made such a forecast is gone, and its sample paths with it. So a sum's spread comes
from the rows' own intervals and two mean correlations, which are measured on a model's totals.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pyarrow as pa

from lagcast.answers.basis import basis_of_groups
from lagcast.answers.groups import attribute_values, table_with_attributes
from lagcast.answers.queries import Joining
from lagcast.answers.reach import period_of
from lagcast.answers.rows import ForecastRows, grouped, origin_column
from lagcast.answers.view import View
from lagcast.plans.editions import Correlations
from lagcast.tables import id_columns, number_column, time_column
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.forecasting import Distribution
from lagcast_core.forecasting.moments import spaced
from lagcast_core.window.alignment import calendar_grid
from lagcast_core.window.places import Places

_SAMPLED_CELLS, _LEAST_SAMPLED, _MOST_SAMPLED = 3000, 8, 128  # the last two count series
_INTERVAL = 2 * NormalDist().inv_cdf(0.9)  # the 80% interval, in standard deviations


def correlations_of(view: View, horizon: int) -> Correlations:
    """Those by which a sample of the view's series add up to the totals that it serves."""
    series = np.flatnonzero(view.live & ~view.subtotals if view.live.any() else ~view.live)
    series = series[np.argsort(view.ids.variable[series], kind="stable")]
    count = int(np.clip(_SAMPLED_CELLS // horizon, _LEAST_SAMPLED, _MOST_SAMPLED))
    series = series[spaced(len(series), count)]
    _, sizes = np.unique(view.ids.variable[series], return_counts=True)
    each = _deviation_of(view.outlook.distribution(horizon, series))
    lengths, between_steps, between_series = sorted({1, round(horizon**0.5), horizon}), [], []
    for length in lengths:
        row = np.arange(horizon // length * length) // length
        singly, together = (
            _deviation_of(view.outlook.sums(series, groups, 1, row, np.ones(len(row)), row[-1] + 1))
            for groups in (np.ones_like(series), sizes)
        )
        starts = np.arange(0, len(row), length)
        between_steps.append(_correlation(each[: len(row)].T, starts, singly.T))
        between_series.append(_correlation(singly, sizes.cumsum() - sizes, together))
    between_steps[0] = between_steps[:2][-1]  # a single step has none of its own
    return Correlations(tuple(lengths), tuple(between_steps), tuple(between_series))


def _deviation_of(found: Distribution) -> Floats:
    low, high = np.moveaxis(found.quantiles([0.1, 0.9]), -1, 0)
    return np.asarray((high - low) / _INTERVAL)


def _correlation(parts: Floats, starts: Ints, whole: Floats) -> float:
    """Under which the deviations in each run of columns, from its start, add up to the whole's."""
    with np.errstate(all="ignore"):
        unit = np.add.reduceat(parts, starts, 1)
        apart = np.add.reduceat((parts / parts.max()) ** 2, starts, 1) / (unit / parts.max()) ** 2
        found = ((whole / unit) ** 2 - apart) / (1 - apart)
    found = found[np.isfinite(found) & (apart < 0.99)]
    return float(found.mean().clip(0, 1)) if len(found) else 0.0


class RowSums:
    """Stored rows in groups: by origin, by series or by attributes, and by step or period."""

    def __init__(
        self,
        view: View,
        rows: ForecastRows,
        joining: Joining,
        places: Places,
        group_by: Sequence[str] | None,
    ) -> None:
        """Without `group_by` each series stands alone. With it, each variable is a group too."""
        if joining.is_of_peaks:
            cause = "a peak takes sample paths, which a plan or a past forecast does not keep"
            raise InputError(cause, field="aggregate")
        self._grid, self.rows, self._joining = view.grid, rows, joining
        self._attributes: dict[str, pa.Array] = {}
        of_series = np.arange(len(rows.ids.location))
        if group_by is not None:
            self._attributes, ranks = attribute_values(places, rows.ids, group_by, "group_by")
            of_series = grouped(*ranks, rows.ids.variable)[0]
        self._by_series, time = group_by is None, rows["time"]
        self._bucket = np.zeros_like(time) if joining.over_steps else time
        if (period := period_of(view, joining)) and len(rows):
            calendar = calendar_grid(period, view.grid.timezone, int(time[0]))
            self._bucket = calendar.starts(calendar.index(time))
        self.group, self.firsts = grouped(rows["origin"], of_series[rows.series], self._bucket)
        # A member is one series within one group.
        self._member, member_rows = grouped(self.group, rows.series)
        self._group_of_member = self.group[member_rows]

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def cells(self) -> Floats:
        return self.add(np.ones(len(self.rows)))

    @property
    def sizes(self) -> Ints:
        """How many series each has."""
        return np.bincount(self._group_of_member, minlength=len(self))

    def add(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.group, values, len(self)).astype(float)

    def extreme(self, extreme: np.ufunc, values: Any) -> Any:
        found = values[self.firsts]
        extreme.at(found, self.group, values)
        return found

    def basis(self) -> Ints:
        of_members = np.zeros(len(self._group_of_member), np.int8)
        np.maximum.at(of_members, self._member, self.rows["basis"])
        return np.asarray(basis_of_groups(of_members[None], self.sizes)[0])

    def spans(self) -> tuple[Ints, Ints]:
        """Each one's first and last time. A whole period begins when the calendar says."""
        first, last = (self.extreme(end, self.rows["time"]) for end in (np.minimum, np.maximum))
        if self._joining.period:
            start = self._bucket[self.firsts]
            first = np.where(self._grid.times(self._grid.first_from(start)) == first, start, first)
        return first, last

    def numbers(
        self, quantiles: Sequence[str], correlations: Correlations | None
    ) -> dict[str, Floats]:
        """`mean` and these quantiles. For a single row they are its own.

        A sum's quantile is that of a normal distribution, plus what the rows' own depart from
        theirs by. That part, their skew, counts by the square of the share of the spread that is
        left, as it does in a sum of equal, independent terms.
        """
        rows, found = self.rows, {"mean": self.add(self.rows["mean"])}
        if correlations is None:
            return found | {name: np.full(len(self), np.nan) for name in quantiles}
        deviation = (rows["q90"] - rows["q10"]) / _INTERVAL
        most, left = self.add(deviation), self._share_left(deviation, correlations)
        for name in quantiles:
            normal = NormalDist().inv_cdf(float(name[1:]) / 100) * most
            added = self.add(rows[name])
            skew = added - found["mean"] - normal
            pooled = np.where(left == 1, added, found["mean"] + left * normal + left**2 * skew)
            never_negative = self.add(rows[name] < 0) == 0
            found[name] = np.where(never_negative, np.maximum(pooled, 0), pooled)
        return found

    def table(self, numbers: dict[str, Any], spans: tuple[Ints, Ints] | None = None) -> pa.Table:
        """With the columns that say what each row is, as in `/total`."""
        rows, clock, zone = self.rows, self._grid.clock, self._grid.timezone
        (first, last), series = spans or self.spans(), rows.series[self.firsts]
        when = {"origin": origin_column(rows["origin"][self.firsts], clock, zone)}
        when["time"] = time_column(first, clock, zone)
        if self._joining.joins_steps:
            when["until"] = time_column(last, clock, zone)
        columns = id_columns(rows.ids, series)
        if not self._by_series:
            columns = {"variable": columns["variable"], "locations": pa.array(self.sizes)}
        for name, values in numbers.items():
            is_number = isinstance(values, np.ndarray) and values.dtype.kind == "f"
            columns[name] = number_column(values) if is_number else values
        attributes = {name: values.take(series) for name, values in self._attributes.items()}
        return table_with_attributes(when, attributes, columns)

    def _share_left(self, deviation: Floats, correlations: Correlations) -> Floats:
        """Each sum's standard deviation, over the sum of those of its rows."""
        lengths = np.log(correlations.steps)
        steps = np.bincount(self._member)
        with np.errstate(all="ignore"):
            share = deviation / self.add(deviation)[self.group]
            between = np.interp(np.log(steps), lengths, correlations.between_steps)
            of_members = _pooled(share, self._member, between)
            between = np.interp(
                np.log(self.cells / self.sizes), lengths, correlations.between_series
            )
            left = _pooled(of_members, self._group_of_member, between)
        return np.where(self.cells > 1, np.nan_to_num(left).clip(0, 1), 1)


def _pooled(deviation: Floats, group: Ints, correlation: Floats) -> Floats:
    """Of each group's sum, if any two of its terms have this correlation."""
    apart, together = np.bincount(group, deviation**2), np.bincount(group, deviation) ** 2
    return np.asarray(np.sqrt((1 - correlation) * apart + correlation * together))
