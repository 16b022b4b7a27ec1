"""Local times without an offset, on the days when the clocks change."""

from dataclasses import replace

import numpy as np

from lagcast.reading.times.reader import Times
from lagcast_core.arrays import Bools, Ints
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.window.steps import DAY

ADVICE = "write times with an offset, or set the stream's timezone to the one that they are in"


class RepeatedHours:
    """Holds back readings in a repeated hour until the whole table shows which hour each is in."""

    def __init__(self, timezone: str, events: bool) -> None:
        self._timezone, self._events = timezone, events
        self._held: list[Observations] = []
        self._shifts: list[Ints] = []
        self._rows: list[Ints] = []
        self._field = ""
        self._spans: list[tuple[int, int]] = []
        self._direction = 0

    def hold(self, observations: Observations, times: Times, rows: Ints) -> Observations:
        """The readings whose instant is certain. `rows` leads from each to its place in `times`."""
        if self._timezone == "UTC":
            return observations
        self._spans.append((int(times.instants.min()), int(times.instants.max())))
        certain = times.instants if times.shift is None else times.instants[times.shift == 0]
        self._direction += int(np.sign(np.diff(certain)).sum())
        if times.shift is None:
            return observations
        shift = times.shift[rows]
        if (shift < 0).any():
            row = int(rows[(shift < 0).argmax()])
            raise times.column.error(
                row,
                f"{times.column.show(row)} does not exist in {self._timezone}, where the clocks "
                f"skip that hour; {ADVICE}",
            )
        repeated = np.flatnonzero(shift)
        if len(repeated):
            self._held.append(observations.take(repeated))
            self._shifts.append(shift[repeated])
            self._rows.append(times.column.rows[rows[repeated]])
            self._field = times.column.name
        return observations.take(shift == 0).trimmed()

    def release(self) -> Observations | None:
        if not self._held:
            return None
        held = Observations.concat(self._held)
        shift, rows = np.concatenate(self._shifts), np.concatenate(self._rows)
        night = (held.time - held.time.min() + DAY // 2) // DAY
        order = np.arange(len(held))[:: -1 if self._direction < 0 else 1]
        second = np.zeros(len(held), bool)
        # Events may be too sparse to show the turn of the clock within one series.
        for keys in ([held.series, night], [night])[: 1 + self._events]:
            for group in _groups(order, keys):
                second[group] |= self._second_time_round(held.time[group])
                if not (self._events or second[group].any()):
                    self._require_context(held.time[group], int(shift[group[0]]), rows[group[0]])
        return replace(held, time=held.time + shift * second).trimmed()

    def _second_time_round(self, times: Ints) -> Bools:
        gaps = np.diff(times)
        turns = np.flatnonzero(gaps < 0 if self._events else gaps <= 0)
        second = np.zeros(len(times), bool)
        if len(turns) == 1:
            second[turns[0] + 1 :] = True
        elif not self._events:  # sorted by the wall clock, or not at all
            second[:] = True
            second[np.unique(times, return_index=True)[1]] = False
        return second

    def _require_context(self, times: Ints, shift: int, row: int) -> None:
        """The hour's other reading may come in another request, and would replace this one."""
        start, end = min(span[0] for span in self._spans), max(span[1] for span in self._spans)
        if start < times.min() and end > times.max() + shift:
            return
        raise InputError(
            f"this time occurs twice in {self._timezone}, where the clocks go back, and the "
            f"other rows do not show which is meant; {ADVICE}",
            row=int(row),
            field=self._field,
        )


def _groups(order: Ints, keys: list[Ints]) -> list[Ints]:
    """Positions with equal keys, each group in the given order."""
    order = order[np.lexsort([key[order] for key in keys])]
    changes = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    return np.split(order, np.flatnonzero(changes) + 1)
