"""Finds the days that stand out year after year, or month after month.

An occasion is a run of days at a fixed distance from an anchor: a date, the fourth Thursday of
November, a month's last working day, Easter or a named holiday. Some thousands are candidates.
They are chosen one at a time, each for being unusual in the same way every time that it came.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from dateutil.easter import easter
from numpy.lib.stride_tricks import sliding_window_view

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.calendar import Calendar, weekday
from lagcast_core.forecasting.moments import ratio, sums_by

_HOLIDAY, _EASTER = "holiday", "Easter"
_MONTHLY = _DAY, _DAY_FROM_END, _WORKING_DAY = "day of the month", "day from its end", "working day"
# By kind of anchor: the days after it at which an occasion may begin, and how it wins near ties.
_OFFSETS = {_HOLIDAY: range(-21, 15), _EASTER: range(-52, 62)}
_PREFERENCE = {_HOLIDAY: 1.1, _EASTER: 1.05}
_RUNS = (1, 2, 3, 7)  # lengths in days. Where a step is longer than a day, an occasion is one step
_LEAST_PERIODS = 24
_NOISE_OCCURRENCES = 3  # the ordinary noise counts as so many, beside an occasion's own scatter


class Anchor(NamedTuple):
    kind: str
    key: str

    @property
    def is_holiday(self) -> bool:
        return self.kind == _HOLIDAY


class Occasion(NamedTuple):
    anchor: Anchor
    offset: int  # days
    length: int
    working_days_only: bool

    def rows(self, calendar: Calendar) -> Bools:
        """Rows x regions, or x 1: which rows it falls on."""
        columns = []
        for region in calendar.regions if self.anchor.is_holiday else (None,):
            anchors = _anchors(calendar, region).get(self.anchor, np.zeros(0, np.int64))
            days = np.add.outer(anchors + self.offset, np.arange(self.length)).ravel()
            columns.append(calendar.count(np.unique(days)) > 0)
        working = (weekday(calendar.first_day) < 5) | (not self.working_days_only)
        return np.column_stack(columns) & working[:, None]


class _Occurrences(NamedTuple):
    """C occasions, and the E times that they came. A period is a day, or a longer step."""

    occasions: list[tuple[Anchor, range]]  # each anchor with its offsets, in the order of the C
    yearly: Bools  # C: or else monthly
    preference: Floats  # C
    owner: Ints  # E: which of the C
    start: Ints  # E: its first period


def find_occasions(
    calendar: Calendar, rows: range, residuals: Floats, weights: Floats, series: int
) -> dict[Occasion, float]:
    """With their sizes, those that explain these rows' residuals, pooled over so many series."""
    first_days, period = np.unique(calendar.first_day[rows.start : rows.stop], return_inverse=True)
    step = int(calendar.days[0])
    if step == 1:  # days without a row are periods too, so that a run of days is one of periods
        period = (first_days - first_days[0])[period]
        first_days = np.arange(first_days[0], first_days[-1] + 1)
    weight = sums_by(period, weights)
    known = weight > 0
    unusual = ratio(sums_by(period, weights * residuals), weight)
    if known.sum() < _LEAST_PERIODS:
        return {}
    unusual = (unusual - _running_median(unusual, known, step)) * known
    candidates = _candidates(calendar, first_days, step)
    shapes = [(1, False)]
    if step == 1:
        shapes = [(length, only) for length in _RUNS for only in (False, True)]
    counted = {False: known, True: known & (weekday(first_days) < 5)}

    found: dict[Occasion, float] = {}
    for _ in range(hp.MOST_OCCASIONS):
        scored = [
            _scored(candidates, unusual, counted[only], length, series) for length, only in shapes
        ]
        shape = int(np.argmax([gain.max(initial=0) for gain, _ in scored]))
        (gain, size), (length, only) = scored[shape], shapes[shape]
        if not gain.max(initial=0) > 0:
            break
        best = int(gain.argmax())
        periods = np.add.outer(
            candidates.start[candidates.owner == best], np.arange(length)
        ).ravel()
        periods = periods[periods < len(unusual)]
        unusual[periods] -= size[best] * counted[only][periods]
        occasion = Occasion(*_named(candidates, best), length, only)
        found[occasion] = found.get(occasion, 0) + float(size[best])
    return found


def moving_feasts(calendar: Calendar) -> list[Occasion]:
    """Those that change month, and the week before each. Months are too few for a search."""
    return [
        Occasion(anchor, offset, 1, False)
        for anchor, days in _all_anchors(calendar).items()
        if anchor.kind in _OFFSETS
        for offset in (0, -7)
        if np.ptp((days + offset).astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12)
    ]


def _scored(
    candidates: _Occurrences, unusual: Floats, counted: Bools, length: int, series: int
) -> tuple[Floats, Floats]:
    """The squared error that each candidate explains, or 0 if that may be chance; and its size."""
    sums, days = (
        np.convolve(x, np.ones(length))[length - 1 :] for x in (unusual * counted, counted)
    )
    means, whole = ratio(sums, days), days >= max(1, length // 2)
    noise = np.mean(means[whole] ** 2) if whole.any() else np.inf

    def total(values: Floats | Bools) -> Floats:
        each = (values * whole)[candidates.start]
        return np.bincount(candidates.owner, each, len(candidates.preference)).astype(float)

    times, size = total(whole), total(means)
    size = ratio(size, times)
    scatter = (total(means**2) - times * size**2).clip(0)
    variance = (scatter + _NOISE_OCCURRENCES * noise) / (times + _NOISE_OCCURRENCES - 1)
    believed = (times * size**2 > hp.OCCASION_SCORE**2 * variance) & (
        times > np.where(candidates.yearly, 1, 3)
    )
    # What came once may have been an accident. It counts if many series show it, and if no
    # accident as large has been seen at the dates that came twice.
    accidents = scatter[candidates.yearly & (times == 2)]
    if series >= hp.SERIES_FOR_ONE_OCCURRENCE and len(accidents) >= 28:
        bar = max(
            2 * accidents.max(),
            hp.OCCASION_SCORE**2 * accidents.mean(),
            hp.SIZE_FOR_ONE_OCCURRENCE**2,
        )
        believed |= candidates.yearly & (times == 1) & (size**2 > bar)
    return believed * total(days) * size**2 * candidates.preference, size


def _running_median(values: Floats, known: Bools, step: int) -> Floats:
    """Which, unlike the mean that the residuals were taken from, no peak raises."""
    reach = 14 if step == 1 else 6
    kept = values[known]
    medians = np.median(sliding_window_view(np.pad(kept, reach, "reflect"), 2 * reach + 1), 1)
    return np.interp(np.arange(len(values)), np.flatnonzero(known), medians)


def _candidates(calendar: Calendar, first_days: Ints, step: int) -> _Occurrences:
    anchors = _all_anchors(calendar)
    occasions = [(anchor, _OFFSETS.get(anchor.kind, range(1))) for anchor in anchors]
    days = [(anchors[anchor] + np.array(offsets)[:, None]).ravel() for anchor, offsets in occasions]
    times = np.repeat(
        [len(anchors[anchor]) for anchor, _ in occasions], [len(o) for _, o in occasions]
    )
    day, owner = np.concatenate(days), np.arange(len(times)).repeat(times)
    start = np.searchsorted(first_days, day, "right") - 1
    within = day - first_days[start]
    inside = (start >= 0) & (within < step)
    owner, start, within = owner[inside], start[inside], within[inside]
    preference = np.concatenate(
        [_PREFERENCE.get(anchor.kind, 1) - 1e-3 * np.abs(offsets) for anchor, offsets in occasions]
    )
    # Of the days of one week that all did as well, the middle one is likeliest to do so again.
    distances = sums_by(owner, np.abs(within - step // 2) / step, len(times))
    off_centre = ratio(distances, np.bincount(owner, minlength=len(times)))
    yearly = np.repeat([a.kind not in _MONTHLY for a in anchors], [len(o) for _, o in occasions])
    return _Occurrences(occasions, yearly, preference - 0.02 * off_centre, owner, start)


def _named(candidates: _Occurrences, number: int) -> tuple[Anchor, int]:
    for anchor, offsets in candidates.occasions:
        if number < len(offsets):
            return anchor, offsets[number]
        number -= len(offsets)
    raise IndexError(number)


def _all_anchors(calendar: Calendar) -> dict[Anchor, Ints]:
    return {
        k: days for region in calendar.regions for k, days in _anchors(calendar, region).items()
    }


def _anchors(calendar: Calendar, region: str | None) -> dict[Anchor, Ints]:
    """The days of every anchor. Those of a region are its holidays, each by its first day."""
    if region is not None:
        return {
            Anchor(_HOLIDAY, name): days[np.diff(days, prepend=days[0] - 2) > 1]
            for name, days in calendar.named_holidays(region).items()
        }
    first, last = calendar.first_day[[0, -1]].astype("datetime64[D]").astype("datetime64[Y]")
    return _fixed_anchors(int(first.astype(int)), int(last.astype(int)) + 1)


@lru_cache(8)
def _fixed_anchors(first_year: int, last_year: int) -> dict[Anchor, Ints]:
    """Those that need no region, for years counted from 1970."""
    bounds = np.array([first_year, last_year + 1]).astype("datetime64[Y]").astype("datetime64[D]")
    dates = np.arange(*bounds)
    days, months = dates.astype(np.int64), dates.astype("datetime64[M]")
    month = months.astype(np.int64) % 12
    day, left = (dates - months).astype(np.int64), (months + 1 - dates).astype(np.int64) - 1
    working = weekday(days) < 5
    first_working = working & ((day == 0) | (day < 3) & (weekday(days) == 0))
    last_working = working & ((left == 0) | (left < 3) & (weekday(days) == 4))
    keys = {
        "date": 100 * month + day,
        "weekday of the month": np.where(
            day < 28, 100 * month + 10 * (day // 7) + weekday(days), -1
        ),
        "last weekday of the month": np.where(left < 7, 100 * month + weekday(days), -1),
        _DAY: day,
        _DAY_FROM_END: np.where(left < 7, left, -1),
        _WORKING_DAY: np.select([first_working, last_working], [0, 1], -1),
    }
    anchors = {anchor: at for kind, key in keys.items() for anchor, at in _split(kind, key, days)}
    sundays = [easter(1970 + year) for year in range(first_year, last_year + 1)]
    return anchors | {Anchor(_EASTER, ""): np.array(sundays, "datetime64[D]").astype(np.int64)}


def _split(kind: str, key: Ints, days: Ints) -> Iterator[tuple[Anchor, Ints]]:
    order = np.argsort(key, kind="stable")
    values, starts = np.unique(key[order], return_index=True)
    for value, chosen in zip(values.tolist(), np.split(days[order], starts[1:]), strict=True):
        if value >= 0:
            yield Anchor(kind, str(value)), chosen
