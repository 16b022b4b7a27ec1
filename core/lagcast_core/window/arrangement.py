"""Decide which steps and series make up the window, from the rows and the settings alone."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.errors import LimitError
from lagcast_core.observations import Observations
from lagcast_core.window.batching import longest_upload, upload_lengths
from lagcast_core.window.buffer import Buffer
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
STOPPED_SERIES, STOPPED_CELLS = 256, 1 << 22  # kept of stopped series: whichever is more
_LATE = 3  # steps, from which it matters whether a series uploads in batches
_UPLOAD_LEEWAY = 1.5
_ROWS_PER_FILLED = 4  # the most rows, gaps included, for each step of the window


@dataclass(frozen=True)
class Arrangement:
    """Arrays are by column of the buffer's array."""

    origin: int
    rows: slice  # of the array, ending with the origin
    limit: int  # the most steps at this width
    oldest_kept: int | None  # by `retention`
    rows_far_ahead: int
    zero: Bools  # an empty step is a zero
    liveness: Liveness


class Arranger:
    """Makes one arrangement. Masks are over all the series that the buffer knows.

    `today` is the step of the real clock, if there is one, and `pinned` an origin that is given.
    A step is "filled" if any series has a reading in it.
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
        times = np.concatenate([np.empty(0, np.int64), *(table.time for table in ends)])
        self._rule = OriginRule(buffer.grid, today, buffer.grid.index(times), rules.max_cells)
        self._limit = rules.window_steps(buffer.grid.step)
        self._silence = silence_limit(buffer.grid.step)
        self._max_silence = min(self._silence, self._limit // 2)  # a short window forgets sooner
        self._reached, self._top = self._watermarks()
        # The window can be no longer than the series that still report allow.
        self._longest = min(self._limit, self._most_rows(self._reporting(self._silence)))
        self._cover(self._longest)
        filled = buffer.per_step.until(self._reached).take(slice(-self._longest, None))
        oldest = first_trusted(filled) if len(filled.steps) else self._reached
        steps = buffer.per_step.steps
        # A pinned step may be empty.
        self._filled = np.append(steps[(steps >= oldest) & (steps < self._top)], self._top)

    def arrange(self, sample: TimeSample) -> Arrangement:
        """Arrange the buffer's array."""
        buffer, series, per_step = self._buffer, self._buffer.series, self._buffer.per_step
        # Which series: those that report, and as many of those that stopped as there is room for.
        present, marked = series.last >= self._filled[0], self._marked()
        chosen = present & self._reporting(self._longest)
        chosen |= self._stopped_last(present & ~chosen, int(chosen.sum()))
        zero = self._zero(chosen, present)
        between_uploads = self._between_uploads(present & ~zero & ~marked)
        # A series whose empty steps are zeros never stops, however long it is silent.
        chosen |= present & zero & ~marked | between_uploads

        # Which steps: the history up to the origin, and the later ones that have readings.
        head, origin = self._origin(sample, zero[chosen])
        steps, later = self._steps(head, origin, chosen), self._filled[self._filled > head]
        steps = np.concatenate([steps[steps < origin], [origin], steps[steps > origin], later])
        limit = min(self._limit, self._most_rows(chosen))
        count, most = np.count_nonzero(chosen), self._rules.max_cells // MIN_WINDOW_STEPS
        if count > most:
            raise LimitError(f"{count:,} series are more than the {most:,} that one window holds")
        buffer.arrange(steps, chosen & (series.last >= steps[0]), limit)

        columns = buffer.columns
        first, zero = buffer.array.first_rows(series.first[columns]), zero[columns]
        since = -NEVER if self._rules.events else steps[first]
        buffer.array.fill_zeros(np.where(zero, since, NEVER))
        stop = int(np.searchsorted(steps, origin, "right"))
        silence = self._max_silence, zero, marked[columns], between_uploads[columns]
        arrangement = Arrangement(
            origin,
            slice(int(first.min(initial=stop - 1)), stop),
            limit,
            self._oldest_kept(origin) if len(per_step.steps) >= 3 else None,
            int(per_step.readings[per_step.steps > min(self._top, origin + self._silence)].sum()),
            zero,
            find_liveness(buffer, steps[first], origin, *silence),
        )
        # Steps that neither the window nor the origin depends on need not be followed any longer.
        needed = np.searchsorted(per_step.steps, self._reached) - max(self._longest, self._silence)
        if (unneeded := min(self._rule.look_back(per_step), int(needed)) - 1) > 0:
            buffer.release(int(per_step.steps[unneeded]))
        return arrangement

    def _watermarks(self) -> Watermarks:
        buffer, pinned = self._buffer, self._pinned
        buffer.cover(lambda per_step: self._rule.look_back(per_step) > 0)
        watermarks = (
            self._rule.watermarks(buffer.per_step) if pinned is None else Watermarks(pinned, pinned)
        )
        if (
            watermarks.top < buffer.top
        ):  # later rows have shown that admitted ones had a wrong clock
            buffer.clear()
            return self._watermarks()
        self._reached, self._top = watermarks
        self._cover(self._silence)
        return watermarks

    def _cover(self, count: int) -> None:
        """Have the buffer read back this many steps from the one that the stream has reached."""
        self._buffer.cover(lambda held: bool(np.searchsorted(held.steps, self._reached) > count))
        self._buffer.admit(self._top)

    def _reporting(self, within: int) -> Bools:
        """Of the series with a reading `within` so many steps, those that have not stopped."""
        now = np.searchsorted(self._buffer.per_step.steps, self._reached)
        age = (
            now
            - np.searchsorted(self._buffer.per_step.steps, self._buffer.series.last, "right")
            + 1
        )
        reporting = age - self._buffer.steps_ahead() <= self._max_silence
        return np.asarray(reporting & (age <= min(within, now)))

    def _between_uploads(self, among: Bools) -> Bools:
        """The series that are silent only because they upload in batches.

        They are expected for half as long again as their last upload spanned.
        """
        buffer, index = self._buffer, self._buffer.series
        silent = self._reached - index.last.clip(self._filled[0])
        most = np.minimum(longest_upload(buffer), index.last - index.first.clip(self._filled[0]))
        series = np.flatnonzero(among & (silent >= _LATE) & (silent <= _UPLOAD_LEEWAY * most))
        lengths, found = upload_lengths(buffer, series, self._filled[0]), np.zeros(len(index), bool)
        found[series] = silent[series] <= _UPLOAD_LEEWAY * lengths
        return found

    def _marked(self) -> Bools:
        """The series with an end marker after their newest row."""
        series = self._buffer.series
        ended = np.full(len(series) + 1, -NEVER)
        oldest = self._buffer.grid.start_of(int(self._filled[0]) - 1)
        for table in self._ends:
            recent = table.take(table.time >= oldest).trimmed()  # the rest are of absent series
            np.maximum.at(ended, series.find(recent), recent.time)
        return ended[:-1] > series.newest

    def _stopped_last(self, stopped: Bools, others: int) -> Bools:
        """As many as there is room for. Series that stopped together leave together."""
        room = max(STOPPED_SERIES, STOPPED_CELLS // len(self._filled))
        room = max(0, min(room, self._rules.max_series - others))
        last = self._buffer.series.last
        if room >= np.count_nonzero(stopped):
            return stopped
        return np.asarray(stopped & (last > np.partition(last[stopped], -1 - room)[-1 - room]))

    def _zero(self, chosen: Bools, present: Bools) -> Bools:
        series, stated = self._buffer.series, self._rules.stated_absent
        if stated:
            return np.full(len(series), stated == "zero")
        # Judged on steps that the window has in any case, so that the result cannot change them.
        steps = self._steps(self._top, self._top, present)
        judged = np.flatnonzero(chosen & (series.last >= steps[0]))
        return zero_variables(self._buffer, steps, judged)[series.variable]

    def _origin(self, sample: TimeSample, zero: Bools) -> tuple[int, int]:
        """The newest step that counts, and the newest that is complete."""
        if self._pinned is not None:
            return self._pinned, self._pinned
        buffer, newest = self._buffer, self._reached
        # Where most series leave out their zeros, a step with few rows is just a quiet one.
        if mostly_zero := 2 * np.count_nonzero(zero) > len(zero):
            newest = self._top if self._today is None else min(self._top, max(self._today, newest))
        per_step = buffer.per_step.until(newest)
        per_step = per_step.take(per_step.steps >= self._filled[0])
        head = int(per_step.steps[-1])
        if len(per_step.steps) < 2:
            return head, head
        complete = mostly_zero or has_usual_readings(per_step)
        if complete and zero.any():
            times = buffer.series.newest
            last_row = int(times.max(where=times < buffer.grid.start_of(head + 1), initial=-NEVER))
            complete = has_passed(per_step, buffer.grid, sample, last_row, self._rules.events)
        return head, head if complete else step_before(per_step, bool(zero.any()))

    def _steps(self, head: int, origin: int, series: Bools) -> Ints:
        """Those that a window of these series has, up to `head`."""
        filled = self._filled[self._filled <= head][-self._limit :]
        steps = _with_gaps(filled, self._most_rows(series))
        oldest = self._oldest_kept(origin)
        return steps if oldest is None else steps[steps >= oldest]

    def _most_rows(self, series: Bools) -> int:
        most = self._rules.max_cells // max(int(series.sum()), 1)
        return min(max(most, MIN_WINDOW_STEPS), _ROWS_PER_FILLED * self._limit)

    def _oldest_kept(self, origin: int) -> int | None:
        if not (retention := self._rules.retention):
            return None
        steps = retention.in_steps(self._buffer.grid.step)
        return self._rule.oldest_kept(self._buffer.per_step, origin, steps)


def _with_gaps(filled: Ints, most: int) -> Ints:
    """The steps of at most `most` rows: the newest filled ones, and the empty ones between."""
    if int(filled[-1]) - int(filled[0]) < len(filled):
        return filled[-most:]
    longest = min(LONG_OUTAGE, most // 2)
    rows = np.append(1, np.diff(filled))  # each filled step, with the empty ones before it
    rows[(rows > longest + 1) | (rows < 0)] = min(CUT_OUTAGE, longest) + 1
    ends = np.cumsum(rows)
    first = np.searchsorted(ends, ends[-1] - most + 1)
    steps: Ints = np.repeat(filled - ends, rows) + np.arange(1, ends[-1] + 1)
    return steps[ends[first] - 1 :]
