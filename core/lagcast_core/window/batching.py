"""Series that send their readings in batches, as a meter that uploads once an hour does.

Between uploads such a series looks like one that has stopped. The order in which the rows were
stored tells them apart: its last upload was *late*, that is, it held many steps which other series
had reported before. Uploads are numbered in the order they came.
"""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.window.aggregation import run_starts
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.rolling import NEVER
from lagcast_core.window.series import UNKNOWN
from lagcast_core.window.steps import DAY

_LONGEST_UPLOAD = 8 * DAY  # a longer one is more likely a file of old data
_LONGEST_UPLOAD_STEPS = 1000  # the same for step numbers
_LONGEST_GAP = 8  # steps before an upload's last; a series that seldom reports is not followed
_MIN_SILENCE = 3  # steps, from which it matters whether a series uploads in batches
_LEEWAY = 1.5  # a series is expected for this many times the span of its last upload


def between_uploads(buffer: Buffer, among: Bools, oldest: int, now: int) -> Bools:
    """Mask of the series that are silent at the step `now` only because they upload in batches.

    Only the series in `among` are looked at, and only their steps from `oldest` on.
    """
    index = buffer.series
    silent = now - index.last.clip(oldest)
    longest = np.minimum(_longest_upload(buffer), index.last - index.first.clip(oldest))
    series = np.flatnonzero(among & (silent >= _MIN_SILENCE) & (silent <= _LEEWAY * longest))
    found = np.zeros(len(index), bool)
    found[series] = silent[series] <= _LEEWAY * _late_upload_spans(buffer, series, oldest)
    return found


def _longest_upload(buffer: Buffer) -> int:
    """The most steps that an upload may span."""
    step = buffer.grid.step
    return _LONGEST_UPLOAD_STEPS if step.unit == "step" else _LONGEST_UPLOAD // step.length


def _late_upload_spans(buffer: Buffer, series: Ints, oldest: int) -> Ints:
    """How many steps each series' last upload spanned, if it was late; otherwise 0.

    A first upload shows no habit, so an earlier one must lie at or after the step `oldest`.
    """
    index = buffer.series
    if oldest < index.uploads_read_from:
        index.before_upload[:] = UNKNOWN
    index.uploads_read_from = oldest
    if len(unknown := series[index.before_upload[series] == UNKNOWN]):
        floor = np.maximum(index.first[unknown], index.last[unknown] - _longest_upload(buffer))
        uploads, first_uploads = _read_last_uploads(buffer, unknown, floor.clip(oldest))
        late = first_uploads.earliest(uploads.first_step, index.last[unknown]) < uploads.number
        index.before_upload[unknown] = np.where(late, uploads.step_before, -NEVER)
    before, last = index.before_upload[series], index.last[series]
    return np.where(before >= oldest, last - before.clip(oldest), 0)


class _LastUploads(NamedTuple):
    """For each of some series, the upload that brought its last step."""

    number: Ints
    first_step: Ints  # of the series in that upload
    step_before: Ints  # its newest step that another upload brought, or -NEVER


class _FirstUploads(NamedTuple):
    """For each of some steps, in any order, the first upload that reached it with any series."""

    steps: Ints
    number: Ints

    def earliest(self, after: Ints, until: Ints) -> Ints:
        """For each range, the first upload that reached a step in it; NEVER if none did."""
        order = np.argsort(self.steps)
        number, bounds = self.number[order], self.steps[order].searchsorted([after, until], "right")
        ranges, which = np.unique(bounds, axis=1, return_inverse=True)
        found = np.array([number[start:stop].min(initial=NEVER) for start, stop in ranges.T])
        return found[which.ravel()]


def _read_last_uploads(
    buffer: Buffer, series: Ints, floor: Ints
) -> tuple[_LastUploads, _FirstUploads]:
    """Read back from each series' last step until another upload shows, or down to its `floor`.

    The spans that are read grow ever longer, so a punctual series costs two steps. They depend on
    which series are asked for together, so no result may depend on where a span ends.
    """
    last, position = buffer.series.last[series], buffer.series.positions_in(series)
    upload, before = np.full((2, len(series)), -NEVER)
    first_step, read_from = last.copy(), last + 1
    steps, first_uploads = [last[:0]], [last[:0]]
    span = 2
    while len(unsettled := np.flatnonzero((before == -NEVER) & (read_from > floor))):
        stop = int(read_from[unsettled].max())
        chunks = [np.zeros((3, 0), np.int64)]
        for step, row_series, number in buffer.read_uploads(stop - span, stop):
            starts = run_starts(step)
            steps.append(step[starts])
            first_uploads.append(np.minimum.reduceat(number, starts))
            at = position[row_series]
            is_new = (floor[at] <= step) & (step < read_from[at])
            wanted = (at >= 0) & is_new & (before[at] == -NEVER)
            chunks.append(np.stack([step[wanted], at[wanted], number[wanted]]))
        step, at, number = np.hstack(chunks)
        in_last_step = step == last[at]
        np.maximum.at(upload, at[in_last_step], number[in_last_step])
        from_another = number != upload[at]
        np.maximum.at(before, at[from_another], step[from_another])
        broken = _broken_by_a_gap(step, at, step >= before[at], first_step, last)
        in_upload = step > before[at]
        np.minimum.at(first_step, at[in_upload], step[in_upload])
        before[broken] = -NEVER

        read_from = np.minimum(read_from, stop - span)
        given_up = broken | (read_from <= _reach(first_step, last))
        floor = np.where(given_up, np.maximum(floor, read_from), floor)
        span = 2 * span if (before[unsettled] == -NEVER).any() and len(at) else 2
    return (
        _LastUploads(upload, first_step, before),
        _FirstUploads(np.concatenate(steps), np.concatenate(first_uploads)),
    )


def _reach(step: Ints, last: Ints) -> Ints:
    """The oldest step that may come just before this one. A longer upload may have longer gaps."""
    return step - _LONGEST_GAP - 2 * (last - step)


def _broken_by_a_gap(step: Ints, at: Ints, followed: Bools, first_step: Ints, last: Ints) -> Bools:
    """Mask of the series with too long a gap in their `followed` rows, from `first_step` back."""
    step, at = step[followed], at[followed]
    order = np.lexsort((-step, at))
    step, at = step[order], at[order]
    after = np.where(np.diff(at, prepend=-1), first_step[at], np.roll(step, 1))
    return np.bincount(at[step < _reach(after, last[at])], minlength=len(last)) > 0
