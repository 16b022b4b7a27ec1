"""Decide which steps and series make up the window, from the rows and the settings alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.errors import LimitError
from lagcast_core.observations import Observations
from lagcast_core.window.batching import between_uploads
from lagcast_core.window.buffer import Buffer, StepCounts
from lagcast_core.window.implicit_zeros import zero_variables
from lagcast_core.window.liveness import Liveness, find_liveness
from lagcast_core.window.origin import (
    OriginRule,
    Watermarks,
    first_trusted,
    has_passed,
    has_usual_readings,
    silence_limit,
    step_before,
)
from lagcast_core.window.rolling import NEVER
from lagcast_core.window.rules import MIN_WINDOW_STEPS, Rules
from lagcast_core.window.sample import TimeSample

LONG_OUTAGE = 1000  # more empty steps than this in a row are cut short...
CUT_OUTAGE = 32  # ...to this many
# The window keeps this many stopped series, or as many as fill this many cells if that is more.
STOPPED_SERIES, STOPPED_CELLS = 256, 1 << 22
_ROWS_PER_FILLED = 4  # the most rows of the array, empty ones included, for each filled step


@dataclass(frozen=True)
class Arrangement:
    """What was decided. Masks are by column of the buffer's array."""

    origin: int
    rows: slice  # of the array: the history, which ends with the origin
    max_steps: int  # that a window of this many series may have
    oldest_kept: int | None  # the oldest step that `retention` keeps
    rows_far_ahead: int  # readings that are not used, as their clock seems wrong
    zero: Bools  # the series' empty steps are zeros
    liveness: Liveness


class _SeriesMasks(NamedTuple):
    """Over all the series that the buffer knows."""

    chosen: Bools  # it is in the window
    zero: Bools  # its empty steps are zeros
    marked: Bools  # it has an end marker
    between_uploads: Bools  # it is silent only because it uploads in batches


class Arranger:
    """Makes one arrangement. Building it reads as many steps into the buffer as that needs.

    `today` is the step of the real clock, if there is one, and `pinned` an origin that is given.
    Masks are over all the series that the buffer knows.
    """

    def __init__(
        self,
        buffer: Buffer,
        rules: Rules,
        ends: tuple[Observations, ...],
        today: int | None,
        pinned: int | None,
    ) -> None:
        self._buffer, self._rules, self._ends = buffer, rules, ends
        self._today, self._pinned = today, pinned
        grid = buffer.grid
        end_times = np.concatenate([np.empty(0, np.int64), *(table.time for table in ends)])
        self._origin_rule = OriginRule(grid, today, grid.index(end_times), rules.max_cells)
        self._window_steps = rules.window_steps(grid.step)
        self._silence = silence_limit(grid.step)
        # A short window forgets a silent series sooner.
        self._max_silence = min(self._silence, self._window_steps // 2)

        self._reached, self._last_trusted = self._watermarks()
        self._read_back(self._silence)
        # The series that still report set the window's width, and so the most steps it can have.
        self._longest = self._max_steps(self._reporting(self._silence))
        self._read_back(self._longest)
        self._filled = self._trusted_steps()

    def arrange(self, sample: TimeSample) -> Arrangement:
        """Fill the buffer's array with the window, and say what it holds."""
        buffer, series, per_step = self._buffer, self._buffer.series, self._buffer.per_step
        masks = self._choose_series()
        newest, origin = self._newest_and_origin(sample, masks.zero[masks.chosen])
        steps = self._choose_steps(newest, origin, masks.chosen)
        max_steps = self._max_steps(masks.chosen)
        self._check_width(masks.chosen)
        buffer.arrange(steps, masks.chosen & (series.last >= steps[0]), max_steps)

        columns = buffer.columns
        first_rows, zero = buffer.array.first_rows(series.first[columns]), masks.zero[columns]
        zero_since = -NEVER if self._rules.events else steps[first_rows]
        buffer.array.fill_zeros(np.where(zero, zero_since, NEVER))
        stop = int(np.searchsorted(steps, origin, "right"))
        far_ahead = per_step.steps > min(self._last_trusted, origin + self._silence)
        arrangement = Arrangement(
            origin=origin,
            rows=slice(int(first_rows.min(initial=stop - 1)), stop),
            max_steps=max_steps,
            oldest_kept=self._oldest_kept(origin) if len(per_step.steps) >= 3 else None,
            rows_far_ahead=int(per_step.readings[far_ahead].sum()),
            zero=zero,
            liveness=find_liveness(
                buffer,
                steps[first_rows],
                origin,
                self._max_silence,
                zero=zero,
                marked=masks.marked[columns],
                between_uploads=masks.between_uploads[columns],
            ),
        )
        self._release_old_steps(per_step)
        return arrangement

    # What the buffer has to hold

    def _watermarks(self) -> Watermarks:
        buffer, pinned, rule = self._buffer, self._pinned, self._origin_rule
        buffer.read_back(until=lambda per_step: rule.first_relevant(per_step) > 0)
        found = rule.watermarks(buffer.per_step) if pinned is None else Watermarks(pinned, pinned)
        if found.last_trusted < buffer.last_admitted:
            # Later rows have shown that admitted ones had a wrong clock.
            buffer.clear()
            return self._watermarks()
        return found

    def _read_back(self, count: int) -> None:
        """Have the buffer hold this many filled steps before the one the stream has reached."""
        self._buffer.read_back(
            until=lambda per_step: bool(np.searchsorted(per_step.steps, self._reached) > count)
        )
        self._buffer.admit(self._last_trusted)

    def _trusted_steps(self) -> Ints:
        """The filled steps that the window may have. The last is `last_trusted`, even if empty."""
        per_step = self._buffer.per_step
        recent = per_step.until(self._reached).take(slice(-self._longest, None))
        oldest = first_trusted(recent) if len(recent.steps) else self._reached
        earlier = per_step.steps[(per_step.steps >= oldest) & (per_step.steps < self._last_trusted)]
        return np.append(earlier, self._last_trusted)

    def _release_old_steps(self, per_step: StepCounts) -> None:
        """Let the buffer drop the steps that neither the window nor the origin depends on."""
        reached = int(np.searchsorted(per_step.steps, self._reached))
        for_window = reached - max(self._longest, self._silence)
        # One more stays, by which `read_back` can tell that the buffer has enough.
        first_kept = min(self._origin_rule.first_relevant(per_step), for_window) - 1
        if first_kept > 0:
            self._buffer.release(int(per_step.steps[first_kept]))

    # Which series

    def _choose_series(self) -> _SeriesMasks:
        """Those that report, and as many of those that have stopped as there is room for."""
        present, marked = self._buffer.series.last >= self._filled[0], self._marked()
        chosen = present & self._reporting(self._longest)
        chosen |= self._last_to_stop(present & ~chosen, int(chosen.sum()))
        zero = self._zero(chosen, present)
        batched = between_uploads(
            self._buffer, present & ~zero & ~marked, self._filled[0], self._reached
        )
        # A series whose empty steps are zeros never stops, however long it is silent.
        chosen |= (present & zero & ~marked) | batched
        return _SeriesMasks(chosen, zero, marked, batched)

    def _reporting(self, within: int) -> Bools:
        """Mask of the series that have not stopped, and have a reading `within` so many steps."""
        buffer, filled = self._buffer, self._buffer.per_step.steps
        now = int(np.searchsorted(filled, self._reached))
        silent = now + 1 - np.searchsorted(filled, buffer.series.last, "right")
        reporting = silent - buffer.steps_ahead() <= self._max_silence
        return np.asarray(reporting & (silent <= min(within, now)))

    def _marked(self) -> Bools:
        """Mask of the series with an end marker after their newest row."""
        series = self._buffer.series
        marked_at = np.full(len(series) + 1, -NEVER)  # the last is for unknown series, found as -1
        oldest = self._buffer.grid.start_of(int(self._filled[0]) - 1)
        for table in self._ends:
            recent = table.take(table.time >= oldest).trimmed()  # the rest are of absent series
            np.maximum.at(marked_at, series.find(recent), recent.time)
        return marked_at[:-1] > series.newest_time

    def _last_to_stop(self, stopped: Bools, reporting: int) -> Bools:
        """As many `stopped` series as there is room for. Those that stopped together leave so."""
        room = max(STOPPED_SERIES, STOPPED_CELLS // len(self._filled))
        room = max(0, min(room, self._rules.max_series - reporting))
        if room >= np.count_nonzero(stopped):
            return stopped
        last = self._buffer.series.last
        newest_left_out = np.partition(last[stopped], -1 - room)[-1 - room]
        return np.asarray(stopped & (last > newest_left_out))

    def _zero(self, chosen: Bools, present: Bools) -> Bools:
        """Mask of the series whose empty steps are zeros."""
        series, stated = self._buffer.series, self._rules.stated_absent
        if stated:
            return np.full(len(series), stated == "zero")
        # Judged on steps that the window has in any case, so that the result cannot change them.
        steps = self._steps_until(self._last_trusted, self._last_trusted, present)
        judged = np.flatnonzero(chosen & (series.last >= steps[0]))
        return zero_variables(self._buffer, steps, judged)[series.variable]

    def _check_width(self, chosen: Bools) -> None:
        count, most = np.count_nonzero(chosen), self._rules.max_cells // MIN_WINDOW_STEPS
        if count > most:
            raise LimitError(f"{count:,} series are more than the {most:,} that one window holds")

    # Which steps

    def _newest_and_origin(self, sample: TimeSample, zero: Bools) -> tuple[int, int]:
        """The newest step that could be the origin, and the origin: the newest that is complete."""
        if self._pinned is not None:
            return self._pinned, self._pinned
        buffer, limit = self._buffer, self._reached
        # Where most series leave out their zeros, a step with few rows is just a quiet one.
        if mostly_zero := 2 * np.count_nonzero(zero) > len(zero):
            limit = self._last_trusted
            if self._today is not None:
                limit = min(limit, max(self._today, self._reached))
        per_step = buffer.per_step.until(limit)
        per_step = per_step.take(per_step.steps >= self._filled[0])
        newest = int(per_step.steps[-1])
        if len(per_step.steps) < 2:
            return newest, newest
        complete = mostly_zero or has_usual_readings(per_step)
        if complete and zero.any():
            times, end = buffer.series.newest_time, buffer.grid.start_of(newest + 1)
            last_time = int(times.max(where=times < end, initial=-NEVER))
            complete = has_passed(per_step, buffer.grid, sample, last_time, self._rules.events)
        return newest, newest if complete else step_before(per_step, bool(zero.any()))

    def _choose_steps(self, newest: int, origin: int, chosen: Bools) -> Ints:
        """The history, the origin even if it is empty, and the later steps that are filled."""
        steps = self._steps_until(newest, origin, chosen)
        later = self._filled[self._filled > newest]
        return np.concatenate([steps[steps < origin], [origin], steps[steps > origin], later])

    def _steps_until(self, newest: int, origin: int, series: Bools) -> Ints:
        """The steps, empty ones included, that a window of these series has up to `newest`."""
        filled = self._filled[self._filled <= newest][-self._window_steps :]
        steps = _with_gaps(filled, self._max_rows(series))
        oldest = self._oldest_kept(origin)
        return steps if oldest is None else steps[steps >= oldest]

    def _max_steps(self, series: Bools) -> int:
        """The most filled steps in a window of these series."""
        return min(self._window_steps, self._max_rows(series))

    def _max_rows(self, series: Bools) -> int:
        """The most steps, filled or empty, in a window of these series."""
        most = self._rules.max_cells // max(int(series.sum()), 1)
        return min(max(most, MIN_WINDOW_STEPS), _ROWS_PER_FILLED * self._window_steps)

    def _oldest_kept(self, origin: int) -> int | None:
        if not (retention := self._rules.retention):
            return None
        steps = retention.in_steps(self._buffer.grid.step)
        return self._origin_rule.oldest_kept(self._buffer.per_step, origin, steps)


def _with_gaps(filled: Ints, most: int) -> Ints:
    """At most `most` steps: the newest filled ones, and the empty ones between them."""
    if int(filled[-1]) - int(filled[0]) < len(filled):
        return filled[-most:]
    longest_gap = min(LONG_OUTAGE, most // 2)
    rows = np.append(1, np.diff(filled))  # each filled step, with the empty ones before it
    is_outage = (rows > longest_gap + 1) | (rows < 0)  # a negative gap has overflowed
    rows[is_outage] = min(CUT_OUTAGE, longest_gap) + 1
    ends = np.cumsum(rows)
    first = np.searchsorted(ends, ends[-1] - most + 1)
    steps: Ints = np.repeat(filled - ends, rows) + np.arange(1, ends[-1] + 1)
    return steps[ends[first] - 1 :]
