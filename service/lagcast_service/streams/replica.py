"""A process's own copy of a stream's window, kept current from the store."""

import time
from collections.abc import Iterator
from dataclasses import replace

from lagcast.limits import MAX_WINDOW_CELLS
from lagcast.settings import Settings
from lagcast_core.forecasting import MAX_HORIZON
from lagcast_core.observations import Observations
from lagcast_core.window.places import Places
from lagcast_core.window.source import Source
from lagcast_core.window.window import Window
from lagcast_service.store import Head, Snapshot, Store
from lagcast_service.streams.documents import places_in_force, settings_in_force


class _StoreSource:
    """Whichever snapshot the replica has reached."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def extent(self) -> tuple[int, int] | None:
        return self.snapshot.extent()

    def read(self, start: int, stop: int) -> Iterator[Observations]:
        return self.snapshot.read(start, stop)


class Replica:
    """After `catch_up(head)`, the attributes hold everything up to `head`. Not thread-safe."""

    head: Head
    settings: Settings
    places: Places
    window: Window
    _source: _StoreSource

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self._whole = False

    def catch_up(self, head: Head) -> None:
        before = self.head if self._whole else None
        # A failure half way must not leave a window that looks current.
        self._whole = False
        if before is None or _places_key(before) != _places_key(head):
            self.places = places_in_force(self.store.places(self.name))
        snapshot = self.store.snapshot(self.name, head)
        if before and _can_follow(before, head):
            self._source.snapshot = snapshot
            if head.sequence > before.sequence:
                for rows in snapshot.since(before.sequence):
                    self.window.update(rows)
        else:
            vars(self).pop("window", None)  # so that two windows never fill memory at once
            self.settings = settings_in_force(head)
            self._source = _StoreSource(snapshot)
            self.window = build_window(self.settings, self._source)
        self.head, self._whole = head, True


def build_window(settings: Settings, source: Source) -> Window:
    rules = replace(settings.rules(MAX_WINDOW_CELLS), max_horizon=MAX_HORIZON)
    return Window(rules, source, time.time_ns)


def _places_key(head: Head) -> tuple[str, int]:
    return head.incarnation, head.places_version


def _can_follow(before: Head, now: Head) -> bool:
    """Whether only rows were added, and few enough that following them beats reading afresh."""
    return now.only_grew_from(before) and 0 <= now.log.written - before.log.written <= before.rows
