"""A history's gaps: which steps they are, and the panel from which each is estimated."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.cache import Section
from lagcast_core.filling.closures import Closures
from lagcast_core.filling.errors import Runs
from lagcast_core.filling.estimates import Estimates
from lagcast_core.filling.panel import FilledPanel, Seasons
from lagcast_core.filling.panels import Panels
from lagcast_core.forecasting.calendar import Calendar
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.distribution.limits import Limits, find_limits
from lagcast_core.forecasting.distribution.quantiles import MEDIAN
from lagcast_core.forecasting.moments import blocks, carried_forward
from lagcast_core.forecasting.outliers import without_outliers
from lagcast_core.forecasting.periods import find_periods
from lagcast_core.forecasting.profiles import profile_cycles
from lagcast_core.history import History, Ids
from lagcast_core.parallel import in_parallel

# The newest so many steps, and the most series of a panel over them. A gap is estimated from the
# shortest span in whose newest three quarters it begins, so that a recent one costs little.
SPANS = {2048: 256, 8192: 128, 32_768: 32, 262_144: 8}
_MOST_INPUTS = 128  # columns, beside a panel's series
_BLOCK_CELLS = 1 << 20
_ESTIMATED_AT_ONCE = 1 << 16
_LEAST_DROPOUTS = 2  # gaps, after which a series' first or last reading may lie beside another
_MARGIN_RATIO = 3  # the longest such gap, over the steps of all those between its readings

Began = Callable[[Ints], Bools]


class _Asked(NamedTuple):
    """A panel, and those of its gaps' cells that are wanted."""

    members: Ints
    span: int
    series: Ints
    step: Ints
    since: Ints  # the step at which each one's gap began


class _Found(NamedTuple):
    """A panel's estimates, and how its rows and columns stand to the history."""

    panel: FilledPanel
    steps: Ints
    limits: Limits
    by_column: Ints  # each member's column, or -1 if it has no reading in the span


class Gaps:
    """Safe to share between threads. It keeps the panels that it fills.

    A series that is `live` has a gap from its last reading to the origin, and any other is over.
    """

    def __init__(self, history: History, live: Bools, ended: Bools) -> None:
        self._history, self._live, self._ended = history, live, ended
        self._origin = int(history.steps[-1])
        self.first_step = max(int(history.steps[0]), self._origin + 1 - max(SPANS))
        self._panels, self._filling = Panels(history), dict[tuple[int, int], Lock]()
        self._kept: Section[_Found] = Section()

    def estimates(
        self,
        series: Ints,
        start: int,
        stop: int,
        began: Began,
        expect: Callable[[int], None],
        *,
        margins: bool = False,
    ) -> Iterator[Estimates]:
        """Of these rising series' gaps, from the step `start` up to `stop`.

        `began` tells which series have a reading before the history. `expect` is told how many
        cells are about to be filled.

        A series that keeps dropping out may also begin or end in a gap. With `margins` it is
        estimated a little beyond its readings, while its location reports other variables and
        unless it is known to have ended.
        """
        start, stop = max(start, self.first_step), min(stop, self._origin + 1)
        asked = self._by_panel(self._incomplete(series, start, stop), start, stop, began, margins)

        def announced() -> Iterator[_Asked]:
            work = 0
            for one in asked:
                expect(work := work + len(one.members) * min(one.span, len(self._history.steps)))
                yield one

        for (members, _, *cells), found in in_parallel(self._filled, announced()):
            for block in blocks(len(cells[0]), _ESTIMATED_AT_ONCE):
                yield self._estimates(found, members, *(part[block] for part in cells))

    def _by_panel(
        self, series: Ints, start: int, stop: int, began: Began, margins: bool
    ) -> Iterator[_Asked]:
        for pool in self._panels.around(series, max(SPANS.values())) if len(series) else ():
            own = np.intersect1d(pool, series, assume_unique=True)
            runs, closures = self._runs(own, began, margins)
            runs = runs.take((runs.start < stop) & (runs.stop > start))
            run, step = Runs(runs.series, runs.start.clip(start), runs.stop.clip(max=stop)).cells()
            is_open = ~closures.at(step, runs.series[run])
            step, since = step[is_open], runs.start[run[is_open]]
            of, spans = own[runs.series[run[is_open]]], self._span_of(since)
            for span in np.unique(spans).tolist():
                for members in self._panels.around(np.unique(of[spans == span]), SPANS[span]):
                    cells = (spans == span) & np.isin(of, members)
                    yield _Asked(members, span, of[cells], step[cells], since[cells])

    def closures(self, series: Ints) -> Closures:
        seen = ~np.isnan(self._history.readings.values[:, series])
        return Closures.of(self._history, series, seen)

    def _incomplete(self, series: Ints, start: int, stop: int) -> Ints:
        """Those that lack a reading at one of these steps."""
        history = self._history.readings
        values = history.values[slice(*history.steps.searchsorted([start, stop]))]
        if len(values) < stop - start:  # an outage was cut out of the history
            return series
        parts = (series[block] for block in blocks(len(series), _BLOCK_CELLS // (len(values) + 1)))
        return np.concatenate([series[:0], *(s[np.isnan(values[:, s]).any(0)] for s in parts)])

    def _runs(self, series: Ints, began: Began, margins: bool) -> tuple[Runs, Closures]:
        """The steps between readings, closed ones too. Their `series` count among these."""
        history = self._history.readings
        seen = ~np.isnan(history.values[:, series])
        runs, closures = _between_readings(seen, history.steps), Closures.of(history, series, seen)
        first, last = _first_and_last(seen, history.steps)
        start, stop = first.copy(), np.where(self._live[series], self._origin, last) + 1
        if (late := np.flatnonzero(first > history.steps[0])).size:
            start[late[began(series[late])]] = history.steps[0]
        if margins:
            gaps = runs.take(~closures.at(runs.start, runs.series))
            dropouts = np.bincount(gaps.series, minlength=len(series))
            reach = np.zeros(len(series), np.int64)
            np.add.at(reach, gaps.series, _MARGIN_RATIO * (gaps.stop - gaps.start))
            is_short = (start > history.steps[0]) | (stop <= self._origin)
            unsure = np.flatnonzero(is_short & (dropouts >= _LEAST_DROPOUTS))
            owner, earliest, latest = self._of_their_locations(series[unsure])
            own = unsure[owner]
            np.minimum.at(start, own, np.maximum(earliest, (first - reach)[own]))
            reach[self._ended[series]] = 0
            np.maximum.at(stop, own, np.minimum(latest, (last + reach)[own]) + 1)
        each = np.flatnonzero(seen.any(0))
        ends = (each, start[each], first[each]), (each, last[each] + 1, stop[each])
        return Runs(*map(np.concatenate, zip(runs, *ends, strict=True))), closures

    def _of_their_locations(self, series: Ints) -> tuple[Ints, Ints, Ints]:
        """For each series at one's location: that one's position, and its first and last step."""
        history, location = self._history.readings, self._history.ids.location
        edges = (location.searchsorted(location[series], side) for side in ("left", "right"))
        owner, siblings = Runs(series, *edges).cells()
        siblings, at = np.unique(siblings, return_inverse=True)
        first, last = _first_and_last(~np.isnan(history.values[:, siblings]), history.steps)
        return owner, first[at], last[at]

    def _span_of(self, since: Ints) -> Ints:
        spans = np.array([*SPANS])
        whole = spans.searchsorted(self._origin + 1 - self.first_step)
        shortest = np.searchsorted(spans * 3 // 4, self._origin + 1 - since)
        return np.asarray(spans[shortest.clip(max=whole)])

    def _filled(self, asked: _Asked) -> tuple[_Asked, _Found]:
        key = asked.span, int(asked.members[0])
        with self._filling.setdefault(key, Lock()):  # a second asker waits for the first
            if (found := self._kept.get(key)) is None:
                found = self._fill(asked.members, asked.span)
                self._kept.put(key, found, 20 * len(found.panel.cells) + found.steps.nbytes)
        return asked, found

    def _fill(self, members: Ints, span: int) -> _Found:
        history = self._history
        steps = np.arange(max(self.first_step, self._origin + 1 - span), self._origin + 1)
        rows = slice(int(history.steps.searchsorted(steps[0])), None)
        missing = np.ones((len(steps), len(members)), bool)
        missing[history.steps[rows] - steps[0]] = np.isnan(history.readings.values[rows, members])
        # A reading that is excluded, or is an outlier, would mislead about the gaps beside it.
        values = without_outliers(history.values[rows, members])
        used = ~np.isnan(values).all(0)
        series, missing = members[used], missing[:, used]
        ids = Ids(*history.ids[:2], history.ids.location[series], history.ids.variable[series])
        own = replace(history, values=values[:, used], steps=history.steps[rows], ids=ids)
        context = Context(own, find_periods(own), 1)

        closed = self.closures(series).at(steps[:, None], np.arange(len(series)))
        kept = ~(closed & missing).all(1)  # the steps on either side of a closure are neighbours
        inputs = _inputs(history, rows, series)
        table = np.full((len(steps), len(series) + inputs.shape[1]), np.nan)
        table[own.steps - steps[0]] = np.hstack([context.values, inputs])
        steps, table = steps[kept], table[kept]
        missing = np.pad((missing & ~closed)[kept], ((0, 0), (0, inputs.shape[1])))
        variable = np.append(ids.variable, len(ids.variables) + np.arange(inputs.shape[1]))
        cycles = profile_cycles(own, context.periods)
        panel = FilledPanel.fill(
            table, missing, Seasons(history.timeline.position(steps), cycles, variable)
        )
        limits = find_limits(context, np.arange(len(series)))
        return _Found(panel, steps, limits, np.where(used, used.cumsum() - 1, -1))

    def _estimates(
        self, found: _Found, members: Ints, series: Ints, step: Ints, since: Ints
    ) -> Estimates:
        column = found.by_column[members.searchsorted(series)]
        series, step, since, column = (each[column >= 0] for each in (series, step, since, column))
        limits, errors = found.limits.lasting(column), found.panel.errors
        knots = found.panel.quantiles(column, found.steps.searchsorted(step))
        knots = knots.clip(limits.lowest, limits.highest)
        if (rising := np.flatnonzero(found.limits.rising[column])).size:
            knots[:, rising] = knots[:, rising].clip(*self._ends(series[rising], step[rising]))
        knots += 360 * (found.limits.angle[column] & (knots[MEDIAN] < 0))
        estimates = Estimates.of(series, step, since, errors.lasting, errors.shared, knots)
        return estimates.rounded(limits.whole)

    def _ends(self, series: Ints, step: Ints) -> tuple[Floats, Floats]:
        """The readings before and after these cells, between which a running total must lie."""
        distinct, column = np.unique(series, return_inverse=True)
        values, row = self._history.values[:, distinct], self._history.steps.searchsorted(step)
        before = np.nan_to_num(carried_forward(values)[(row - 1).clip(0), column], nan=-np.inf)
        after = np.nan_to_num(carried_forward(values[::-1])[::-1][row, column], nan=np.inf)
        return np.minimum(before, after), np.maximum(before, after)


def _between_readings(seen: Bools, steps: Ints) -> Runs:
    """Of rows x series: the runs of steps without a reading."""
    series, row = np.nonzero(seen.T)
    step = steps[row]
    at = np.flatnonzero((np.diff(step) > 1) & (np.diff(series) == 0))
    return Runs(series[at], step[at] + 1, step[at + 1])


def _first_and_last(seen: Bools, steps: Ints) -> tuple[Ints, Ints]:
    """Each series' steps with a reading. Without any, the first is after the last."""
    first = np.where(seen.any(0), steps[seen.argmax(0)], steps[-1] + 1)
    return first, np.where(seen.any(0), steps[::-1][seen[::-1].argmax(0)], steps[0] - 1)


def _inputs(history: History, rows: slice, series: Ints) -> Floats:
    """Rows x columns of these series' holidays and inputs. A panel reads them as further series."""
    locations, count = np.unique(history.ids.location[series]), len(history.steps)
    calendar = Calendar(replace(history, steps=history.steps[rows]), count - rows.start)
    columns = [calendar.holidays[:, np.unique(calendar.region[locations])]]
    if history.inputs is not None:
        numbers = [name not in history.input_labels for name in history.input_names]
        at = np.unique(locations % history.inputs.shape[1])
        columns.append(history.inputs[:count][rows, at][..., numbers].reshape(len(columns[0]), -1))
    table = np.hstack(columns)
    table = table[:, np.fmax.reduce(table) > np.fmin.reduce(table)]
    distinct = {column.tobytes(): at for at, column in enumerate(table.T)}
    return table[:, [*distinct.values()][:_MOST_INPUTS]]
