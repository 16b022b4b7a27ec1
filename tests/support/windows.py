"""Small tables, and a window that is fed like a server's."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from lagcast.settings import Settings
from lagcast.tables import spell_time
from lagcast_core.observations import Observations
from lagcast_core.window.source import MemorySource
from lagcast_core.window.steps import HOUR
from lagcast_core.window.window import Window


def ns(text):
    moment = datetime.fromisoformat(text)
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) * 10**9


START = ns("2024-01-01")


def hours(*span):
    return START + HOUR * np.arange(*span)


def series(times, value=1.5, location="a", variable="v", clock="utc"):
    times = np.array([ns(t) if isinstance(t, str) else t for t in times], np.int64)
    codes = np.zeros(len(times), np.int32)
    values = np.broadcast_to(np.asarray(value, float), times.shape).copy()
    return Observations(clock, times, codes, codes, values, (location,), (variable,))


def panel(times, locations="abcd", **fields):
    return Observations.concat([series(times, location=name, **fields) for name in locations])


class Feed:
    """A source that takes batches, with a window that follows it."""

    def __init__(self, *batches, now=None, max_cells=10**7, max_series=10**5, **settings):
        self.rules = replace(Settings.checked(settings).rules(max_cells), max_series=max_series)
        self.stored, self.ends = MemorySource(Observations.empty()), Observations.empty()
        self.uploads, self.sent = self.stored, 0  # the same rows, with their upload as the value
        self.now = now
        self.rows_read = 0
        self.window = Window(self.rules, self, now)
        self.send(*batches)

    def send(self, *batches):
        for batch in batches:
            self.sent += 1
            numbered = replace(batch, value=np.full(len(batch), float(self.sent)))
            self.stored = self._source(Observations.concat([self.stored.rows, batch]))
            self.uploads = self._source(Observations.concat([self.uploads.rows, numbered]))
            self.window.update(batch)
            self.window.status()  # as after a read
        return self

    def end(self, markers):
        self.ends = Observations.concat([self.ends, markers])
        self.window.mark_ends(self.ends)
        return self

    def expire(self, before):
        self.stored, self.uploads = (
            self._source(rows.take(rows.time >= before))
            for rows in (self.stored.rows, self.uploads.rows)
        )
        self.window.expire(before)

    def _source(self, rows):
        return MemorySource(rows, events=self.rules.events)

    def extent(self):
        return self.stored.extent()

    def read(self, start, stop):
        for chunk in self.stored.read(start, stop):
            self.rows_read += len(chunk)
            yield from chunk.chunks(997)  # which splits steps, as a store's segments do

    def read_uploads(self, start, stop):
        return ((rows, rows.value.astype(np.int64)) for rows in self.uploads.read(start, stop))

    def rebuilt(self):
        window = Window(self.rules, self, self.now)
        window.mark_ends(self.ends)
        return window

    @property
    def step(self):
        return str(self.window.grid.step)

    @property
    def values(self):
        """Steps x locations x variables, NaN for a series that does not exist."""
        history = self.window.history()
        cube = np.full((len(history.steps), len(history.locations), len(history.variables)), np.nan)
        cube[:, history.ids.location, history.ids.variable] = history.values
        return cube

    @property
    def origin(self):
        return self.window.grid.time_of(self.window.origin)

    def next_times(self, count=1):
        grid = self.window.grid
        times = grid.times(self.window.origin + 1 + np.arange(count))
        return [spell_time(time, grid.clock, grid.timezone) for time in times]


def assert_same_window(one, other):
    assert one.status() == other.status()
    if not one.ready:
        return
    assert (one.grid, one.retention_floor()) == (other.grid, other.retention_floor())
    first, second = one.history(), other.history()
    assert (first.locations, first.variables) == (second.locations, second.variables)
    for name in ("steps", "values", "early", "ended", "inputs", "input_names"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), err_msg=name)
    for name in ("live", "ended"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), err_msg=name)
    np.testing.assert_equal(one.last_seen(), other.last_seen())
    np.testing.assert_equal(one.newcomer_inputs(), other.newcomer_inputs())
