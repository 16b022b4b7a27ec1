"""A stream's rows under other rules, as at a longer step."""

from threading import Lock

from cachetools import LRUCache

from lagcast.answers.view import no_observations
from lagcast.store.keys import StoredStream
from lagcast.stream.replica import StoreSource
from lagcast_core.cancellation import cancelled_by
from lagcast_core.history import History
from lagcast_core.window.grid import Grid
from lagcast_core.window.rules import Rules

_OTHER_WINDOWS = 4


class Rereads:
    def __init__(self, stream: StoredStream) -> None:
        self._stream, self._lock = stream, Lock()
        self._kept: LRUCache[object, tuple[Grid, History]] = LRUCache(_OTHER_WINDOWS)
        self.cells = 0

    def __call__(self, rules: Rules) -> tuple[Grid, History]:
        with self._lock, cancelled_by(None):  # or impatient clients would never get one
            head = self._stream.head()
            if (key := (repr(rules), head.version)) not in self._kept:
                if not (window := StoreSource(self._stream, head).window(rules)).ready:
                    raise no_observations(head.rows)
                self._kept[key] = window.grid, window.history()
                self.cells = sum(history.values.size for _, history in self._kept.values())
            return self._kept[key]
