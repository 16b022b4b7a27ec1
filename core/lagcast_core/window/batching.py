"""Series that send their readings in batches, as a meter that uploads once an hour does.

Between uploads such a series looks like one that has stopped. The order in which the rows were
stored tells them apart: its last upload held many steps, which other series had reported before.
"""

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.rolling import NEVER
from lagcast_core.window.series import UNKNOWN
from lagcast_core.window.steps import DAY

_LONGEST = 8 * DAY  # between uploads; a longer one is more likely a file of old data
_LONGEST_STEPS = 1000  # the same for step numbers
_LONGEST_GAP = 8  # steps within an upload; a series that seldom reports is not followed further


def longest_upload(buffer: Buffer) -> int:
    """In steps."""
    step = buffer.grid.step
    return _LONGEST_STEPS if step.unit == "step" else _LONGEST // step.length


def upload_lengths(buffer: Buffer, series: Ints, oldest: int) -> Ints:
    """How many steps each one's last upload spanned, if it came late; otherwise 0.

    A first upload shows no habit, so an earlier one must lie at or after the step `oldest`.
    """
    index = buffer.series
    if len(unknown := series[index.before_upload[series] == UNKNOWN]):
        floor = np.maximum(index.first[unknown], index.last[unknown] - longest_upload(buffer))
        index.before_upload[unknown] = _before_late_upload(buffer, unknown, floor.clip(oldest))
    before, last = index.before_upload[series], index.last[series]
    return np.where(before >= oldest, last - before.clip(oldest), 0)


def _before_late_upload(buffer: Buffer, series: Ints, floor: Ints) -> Ints:
    """Each one's newest step from before its last upload, if that was late; otherwise -NEVER.

    It reads back from their last steps in ever longer spans, so a punctual series costs two steps.
    """
    last, position = buffer.series.last[series], np.full(len(buffer.series) + 1, -1)
    position[series] = np.arange(len(series))
    upload, before = np.full((2, len(series)), -NEVER)
    oldest_in_upload, unread = last.copy(), last + 1
    steps, earliest = [], []  # the first upload that reached each step
    span = 2
    while len(open_ := np.flatnonzero((before == -NEVER) & (unread > floor))):
        stop = int(unread[open_].max())
        chunks = []
        for step, own, number in buffer.read_uploads(stop - span, stop):
            starts = np.flatnonzero(np.diff(step, prepend=step[0] - 1))
            steps.append(step[starts])
            earliest.append(np.minimum.reduceat(number, starts))
            at = position[own]
            wanted = (at >= 0) & (floor[at] <= step) & (step < unread[at]) & (before[at] == -NEVER)
            chunks.append(np.stack([step[wanted], at[wanted], number[wanted]]))
        step, at, number = np.hstack([np.zeros((3, 0), np.int64), *chunks])
        np.maximum.at(upload, at[step == last[at]], number[step == last[at]])
        np.maximum.at(before, at[number != upload[at]], step[number != upload[at]])
        np.minimum.at(oldest_in_upload, at[step > before[at]], step[step > before[at]])
        unread = np.minimum(unread, stop - span)
        floor = np.maximum(floor, np.where(oldest_in_upload - unread > _LONGEST_GAP, unread, floor))
        span = 2 * span if (before[open_] == -NEVER).any() and len(at) else 2

    order = np.argsort(all_steps := np.concatenate([last[:0], *steps]))
    firsts = np.concatenate([last[:0], *earliest])[order]
    low, high = np.searchsorted(all_steps[order], [oldest_in_upload, last], "right")
    spans, which = np.unique([low, high], axis=1, return_inverse=True)
    first = np.array([firsts[start:stop].min(initial=NEVER) for start, stop in spans.T])
    return np.where(first[which.ravel()] < upload, before, -NEVER)
