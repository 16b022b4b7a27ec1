"""Holding a table against its stream: in full for a preview, and cheaply for a receipt."""

from time import time_ns

import numpy as np

from lagcast.inspection.changes import (
    Changes,
    Outline,
    compare,
    is_other_step,
    longest_gap,
    step_of,
)
from lagcast.inspection.overlap import StoredRows
from lagcast.reading import Batch, Target
from lagcast.store import Snapshot, UnknownStream, redating
from lagcast.store.appending import check_same_clock
from lagcast.stream.learning import Intake
from lagcast.stream.replica import StoreSource
from lagcast_core.observations import Observations
from lagcast_core.window.origin import SILENCE

# A larger stream's series come and go all the time, and are too many to go through on a write.
MOST_SERIES_CHECKED = 20_000
_FEW_SERIES, _LEAST_LIVE_SHARE = 1000, 0.2
_TOO_LARGE = "too large"
_BYTES_A_SERIES = 150


def changes_by(batch: Batch, intake: Intake) -> Changes | None:
    """None for a stream without rows. What a write would refuse is refused here too."""
    rows = redating.on_own_dates(intake.head, intake.coded(batch).observations)
    intake.settings.rules().check_clock(rows.clock)
    if not intake.head.rows:
        return None
    check_same_clock(intake.head.clock, rows.clock)
    snapshot, target = Snapshot(intake.stream, intake.head), intake.target
    stream = _outline(intake, snapshot.spans())
    changes = compare(Outline.of(rows, target), batch, stream, target)
    stored = StoredRows(snapshot.read(int(rows.time.min()), int(rows.time.max()) + 1))
    return stored.counted_in(changes, [rows], target)


def remarks_on(batch: Batch, intake: Intake) -> list[str]:
    """For a write's receipt. Rows like those that the stream has been getting cost no reading."""
    head, rows, target = intake.head, batch.observations, intake.target
    if not (batch.schema and len(rows) and head.rows) or rows.clock != head.clock:
        return []
    cache = intake.stream.cache.other
    key = "usual rows", head.history, head.settings_version, head.retractions
    usual: _Usual | str | None = cache.get(key)
    if usual == _TOO_LARGE or len(rows.locations) > MOST_SERIES_CHECKED:
        return []
    if isinstance(usual, _Usual) and usual.admits(rows, target):
        return []
    try:
        if len(spans := Snapshot(intake.stream, head).spans()) > 2 * MOST_SERIES_CHECKED:
            cache.put(key, _TOO_LARGE, _BYTES_A_SERIES)
            return []
        stream = _outline(intake, spans)
    except UnknownStream:  # deleted meanwhile, so these rows begin it anew
        return []
    if _mostly_stopped(stream):
        cache.put(key, _TOO_LARGE, _BYTES_A_SERIES)
        return []
    cache.put(key, _Usual(stream, target), _BYTES_A_SERIES * len(spans) // 2)
    return compare(Outline.of(rows, target), batch, stream, target).notes()


def _mostly_stopped(stream: Outline) -> bool:
    """As in a fleet of pods. A new name is no news there, and a write costs only what is live."""
    last = stream.spans.time[len(stream.spans) // 2 :]
    if stream.step is None or len(last) <= _FEW_SERIES:
        return False
    recent = last >= int(last.max()) - SILENCE * stream.step.length
    return bool(recent.mean() < _LEAST_LIVE_SHARE)


class _Usual:
    """The names, times and step of a stream, as this process last saw them."""

    def __init__(self, stream: Outline, target: Target) -> None:
        self._locations, self._variables = set(stream.spans.locations), set(stream.spans.variables)
        self._step, self._gap = stream.step, longest_gap(stream)
        times = stream.reading_times(target)
        self._first, self._last = (int(times.min()), int(times.max())) if len(times) else (0, 0)

    def admits(self, rows: Observations, target: Target) -> bool:
        """Whether there is surely nothing to say of the rows. If so, they count as seen."""
        if not (
            self._locations.issuperset(rows.locations)
            and self._variables.issuperset(rows.variables)
        ):
            return False
        if not set(rows.variables).isdisjoint(target.known_ahead):
            rows = rows.take(~rows.matches(variables=target.known_ahead))
        if not len(rows):
            return True
        first, last = int(rows.time.min()), int(rows.time.max())
        if first > self._last + self._gap or last < self._first - self._gap:
            return False
        if last > max(self._last + self._gap, time_ns()):
            return False
        if first < last and not target.events:
            one = (rows.location == rows.location[0]) & (rows.variable == rows.variable[0])
            if len(gaps := np.diff(np.unique(rows.time[one]))) > 1:
                if self._step is None or is_other_step(float(np.median(gaps)), self._step):
                    return False
        self._last = max(self._last, last)
        return True


def _outline(intake: Intake, spans: Observations) -> Outline:
    return Outline(spans, step_of(StoreSource(intake.stream, intake.head), intake.target))
