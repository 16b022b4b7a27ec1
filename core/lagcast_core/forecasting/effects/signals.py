"""What may drive a series and is known ahead: inputs, other locations' inputs, and the calendar.

A signal is read as rows x series, or as one column if all series share it. It is 0 at its
reference, the value that its effect is measured from.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.calendar import weekday
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.effects.inputs import HOLIDAYS, read_input
from lagcast_core.forecasting.effects.occasions import Occasion
from lagcast_core.forecasting.moments import mean_of, median_of, ratio, renumbering, summing

CALENDAR = "calendar"  # the name of what the date tells without any setting
_ABSURD = 1e3  # units from the reference, past which an input's value is taken for a fault


class Extent(NamedTuple):
    """The rows and series that signals are read for, and what is assumed after the origin."""

    context: Context
    rows: range
    series: Ints
    assumed: Mapping[str, Floats] = {}  # by input: steps ahead x series; NaN keeps what was posted
    silenced: str | None = None  # the name whose calendar and other locations count for nothing

    @classmethod
    def ahead(cls, context: Context, series: Ints, steps: int) -> "Extent":
        return cls(context, range(context.rows, context.rows + steps), series)

    @property
    def values(self) -> Floats:
        """The readings, for an extent that lies within the history."""
        return self.context.values[self.rows.start : self.rows.stop].take(self.series, 1)

    @property
    def source(self) -> Ints:
        return self.context.source

    @property
    def future(self) -> slice:
        """The rows after the origin, among the extent's."""
        return slice(max(self.context.rows - self.rows.start, 0), None)

    @property
    def locations(self) -> Ints:
        return self.context.ids.location[self.series]

    def input(self, name: str) -> Floats:
        values = read_input(self.context, name).read(self.rows, self.locations)
        if name in self.assumed:
            values = np.broadcast_to(values, (len(values), len(self.series))).copy()
            future = values[self.future]
            assumed = self.assumed[name][max(self.rows.start - self.context.rows, 0) :][
                : len(future)
            ]
            np.copyto(future[: len(assumed)], assumed, where=~np.isnan(assumed))
        return values

    def unless_silenced(self, name: str, values: Floats) -> Floats:
        if name == self.silenced:
            values[self.future] = 0
        return values

    def of_calendar(self, name: str, table: Floats) -> Floats:
        """From a table with a row for each of the calendar's, and a column for each region."""
        region = self.context.calendar(self.rows.stop).region[self.locations]
        region = region[:1] if (region == region[0]).all() else region
        rows = np.arange(self.rows.start, self.rows.stop).clip(0)
        values = table[rows].take(region % table.shape[1], 1).astype(np.float32)
        return self.unless_silenced(name, values)


class Scale(NamedTuple):
    """Of an input, at each location or for all."""

    reference: Floats
    unit: Floats
    lowest: Floats  # seen
    highest: Floats

    @classmethod
    def of(cls, past: Floats) -> "Scale":
        """The reference is the recent median, and for a quantity such as a price so is the unit."""
        reference = np.nan_to_num(median_of(past[-hp.REFERENCE_STEPS :]))
        distance = np.abs(past - reference)
        distance[distance == 0] = np.nan
        unit = mean_of(np.minimum(distance, 30 * median_of(distance)), empty=np.nan)
        if (past < 0).any():
            unit = np.where(unit > 0, unit, median_of(unit))
        else:
            unit = np.fmax(reference, unit)
        return cls(
            reference, np.where(unit > 0, unit, 1), np.fmin.reduce(past), np.fmax.reduce(past)
        )


@dataclass(frozen=True)
class Quantity:
    """An input as its distance from each series' reference, in units that compare across series.

    A price, for one, becomes the price over the usual price, less 1.
    """

    name: str
    is_flag: bool
    scale: Scale  # for each series, or one for all

    @classmethod
    def of(cls, context: Context, name: str) -> Self:
        posted = read_input(context, name)
        past = posted.values[: context.rows]
        if ((past == 0) | (past == 1) | np.isnan(past)).all():
            # A flag's reference is off, unless it is nearly always on, as `open` is.
            reference = float(np.nanmean(past) > 2 / 3)
            return cls(name, True, Scale(*np.array([[reference], [1], [0], [1]])))
        columns = posted.columns(context.ids.location)
        return cls(name, False, Scale(*(each[columns] for each in Scale.of(past))))

    def raw(self, extent: Extent) -> Floats:
        return extent.input(self.name)

    def read(self, extent: Extent) -> Floats:
        scale = self._scale(extent)
        standard = ratio(self.raw(extent) - scale.reference, scale.unit)
        return np.where(np.abs(standard) < _ABSURD, standard, 0).astype(np.float32)

    def reference(self, extent: Extent) -> Floats:
        return self._scale(extent).reference + np.zeros(len(extent.series))

    def nudged(self, extent: Extent) -> tuple[Floats, Floats] | None:
        """A flag goes from off to on, and a number by a tenth of its range each way."""
        reference, _, lowest, highest = self._scale(extent)
        raw = self.raw(extent) + np.zeros(len(extent.series))
        if self.is_flag:
            return np.zeros(raw.shape), np.ones(raw.shape)
        middle, step = np.where(np.isnan(raw), reference, raw), np.nan_to_num(highest - lowest) / 10
        return middle - step, middle + step

    def unseen(self, extent: Extent) -> Bools:
        """Where it lies well outside what the fit saw of it at that location."""
        _, unit, lowest, highest = self._scale(extent)
        margin = np.maximum(hp.UNSEEN_MARGIN * (highest - lowest), 0.02 * unit)
        unseen: Bools = (self.raw(extent) < lowest - margin) | (self.raw(extent) > highest + margin)
        return unseen

    def _scale(self, extent: Extent) -> Scale:
        """A series that the fit did not have gets it from its past."""
        if len(self.scale.unit) == 1:
            return self.scale
        before = extent.source[extent.series]
        scale = Scale(*(each[before] for each in self.scale))
        if (new := before < 0).any():
            past = range(extent.context.rows)
            values = read_input(extent.context, self.name).read(past, extent.locations[new])
            for each, found in zip(scale, Scale.of(values), strict=True):
                each[new] = found
        return scale


@dataclass(frozen=True)
class Label:
    """Whether a text input has one of its labels. The commonest, the reference, has no signal."""

    name: str
    code: int
    seen: tuple[int, ...]  # the codes of all its labels, the commonest first
    is_flag: bool = True

    def raw(self, extent: Extent) -> Floats:
        codes = extent.input(self.name)
        return np.where(np.isnan(codes), np.nan, codes == self.code)

    def read(self, extent: Extent) -> Floats:
        return np.nan_to_num(self.raw(extent)).astype(np.float32)

    def reference(self, extent: Extent) -> Floats:
        return np.full(len(extent.series), float(self.seen[0]))

    def nudged(self, extent: Extent) -> tuple[Floats, Floats] | None:
        return None  # labels have no order

    def unseen(self, extent: Extent) -> Bools:
        codes = extent.input(self.name)
        return ~np.isin(codes, self.seen) & ~np.isnan(codes)


@dataclass(frozen=True)
class Holidays:
    """How many public holidays a step contains, or whether it lies in one."""

    name: str = HOLIDAYS
    is_flag: bool = True

    def raw(self, extent: Extent) -> Floats:
        return extent.of_calendar(self.name, extent.context.calendar(extent.rows.stop).holidays)

    def read(self, extent: Extent) -> Floats:
        return self.raw(extent)


@dataclass(frozen=True)
class Weekdays:
    """How many of these days of the week a month has."""

    days: tuple[int, ...]
    name: str = CALENDAR

    def read(self, extent: Extent) -> Floats:
        calendar = extent.context.calendar(extent.rows.stop)
        dates = np.arange(calendar.first_day.min(), (calendar.first_day + calendar.days).max())
        count = calendar.count(dates[np.isin(weekday(dates), self.days)])
        return extent.of_calendar(self.name, count[:, None] - 365.25 / 12 / 7 * len(self.days))


@dataclass(frozen=True)
class Occasions:
    """A weighted sum of occasions, such as the three days before Easter."""

    occasions: tuple[Occasion, ...]
    weights: tuple[float, ...] = (1.0,)
    is_flag: bool = True

    @property
    def name(self) -> str:
        return HOLIDAYS if self.occasions[0].anchor.is_holiday else CALENDAR

    def raw(self, extent: Extent) -> Floats:
        context = extent.context
        calendar = context.calendar(extent.rows.stop)
        tables = [
            context.once((one, calendar), partial(one.rows, calendar)) for one in self.occasions
        ]
        return extent.of_calendar(self.name, np.tensordot(self.weights, tables, 1))

    def read(self, extent: Extent) -> Floats:
        return self.raw(extent)


@dataclass(frozen=True)
class GroupMean:
    """An input's mean over the other locations that share an attribute, such as a shop."""

    of: Quantity | Label
    attribute: str

    @property
    def name(self) -> str:
        return self.of.name

    def read(self, extent: Extent) -> Floats:
        context = extent.context
        if self.attribute not in context.history.groups:
            return np.zeros((len(extent.rows), 1), np.float32)
        group = context.history.groups[self.attribute][context.ids.location]
        sums, sizes = context.once(
            ("group sums", self.attribute, id(self.of), extent.rows),
            lambda: self._sums(extent, group),
        )
        own, group = self.of.read(extent._replace(assumed={})), group[extent.series]
        return extent.unless_silenced(
            self.name, ratio(sums[:, group] - own, sizes[group] - 1) * (group >= 0)
        )

    def _sums(self, extent: Extent, group: Ints) -> tuple[Floats, Ints]:
        """Over the locations of each group, each of which is read at its first series."""
        first = np.unique(extent.context.ids.location, return_index=True)[1]
        first = first[group[first] >= 0]
        values = self.of.read(extent._replace(series=first, assumed={}))
        values = np.broadcast_to(values, (len(values), len(first)))
        sizes = np.bincount(group[first])
        return values @ summing(group[first], len(sizes)).T, sizes


@dataclass(frozen=True)
class Partner:
    """An input of the one other location that bears most on each series."""

    of: Quantity | Label
    partner: Ints  # for each series, another one at that location, or -1

    @property
    def name(self) -> str:
        return self.of.name

    def read(self, extent: Extent) -> Floats:
        now = renumbering(extent.source, len(self.partner))
        partner = now[np.append(self.partner, -1)[extent.source[extent.series]]]
        values = self.of.read(extent._replace(series=partner, assumed={})) * (partner >= 0)
        return extent.unless_silenced(self.name, values)


Posted = Quantity | Label
Condition = Quantity | Label | Holidays | Occasions  # those that may close a series
Signal = Quantity | Label | Holidays | Weekdays | Occasions | GroupMean | Partner


def posted_signals(context: Context) -> Iterator[Posted]:
    """One for each input, or for each label but the commonest of a text input."""
    for name in context.history.input_names:
        past = read_input(context, name).values[: context.rows]
        if name in context.history.input_labels:
            counts = np.bincount(past[past >= 0].astype(np.int64))
            seen = tuple(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist())
            yield from (Label(name, code, seen) for code in seen[1 : hp.MOST_SIGNALS])
        elif not np.isnan(past).all():
            yield Quantity.of(context, name)
