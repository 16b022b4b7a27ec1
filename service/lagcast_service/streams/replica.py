"""A process's own copy of a stream's window, kept current from the store."""

from collections.abc import Iterator
from dataclasses import replace

from lagcast.answers.places import places_in_force
from lagcast.limits import MAX_SERIES, MAX_WINDOW_CELLS
from lagcast.settings import Settings
from lagcast_core.forecasting import MAX_HORIZON
from lagcast_core.observations import Observations
from lagcast_core.window.places import Places
from lagcast_core.window.rules import Rules
from lagcast_core.window.steps import SECOND
from lagcast_core.window.window import Window
from lagcast_service.store import Head, Snapshot, Store
from lagcast_service.streams.documents import settings_in_force


class StoreSource:
    """Whichever snapshot the replica has reached."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def extent(self) -> tuple[int, int] | None:
        return self.snapshot.extent()

    def read(self, start: int, stop: int) -> Iterator[Observations]:
        return self.snapshot.read(start, stop)

    def now(self) -> int:
        """The time of the last write, which unlike a clock is the same for every process."""
        return int(self.snapshot.head.log.written_at * SECOND)

    def window(self, rules: Rules) -> Window:
        window = Window(rules, self, self.now)
        window.mark_ends(self.snapshot.ends())
        return window


class Replica:
    """After `catch_up(head)`, the attributes hold everything up to `head`. Not thread-safe.

    `rules` stand in for those of the stream's settings.
    """

    head: Head
    settings: Settings
    places: Places
    window: Window
    _source: StoreSource

    def __init__(self, store: Store, name: str, rules: Rules | None = None) -> None:
        self.store, self.name, self._rules = store, name, rules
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
            if (
                expired := head.segments.expired
            ) is not None and head.segments.removed > before.segments.removed:
                self.window.expire(expired)
            if head.config.ends_version != before.config.ends_version:
                self.window.mark_ends(snapshot.ends())
            if head.sequence > before.sequence:
                for rows in snapshot.since(before.sequence):
                    self.window.update(rows)
        else:
            vars(self).pop("window", None)  # so that two windows never fill memory at once
            self.settings = settings_in_force(head)
            self._source = StoreSource(snapshot)
            self.window = self._source.window(self._rules or served_rules(self.settings))
        self.head, self._whole = head, True


def served_rules(settings: Settings) -> Rules:
    return replace(settings.rules(MAX_WINDOW_CELLS), max_series=MAX_SERIES, max_horizon=MAX_HORIZON)


def _places_key(head: Head) -> tuple[str, int]:
    return head.incarnation, head.places_version


def _can_follow(before: Head, now: Head) -> bool:
    """Whether only rows were added, and few enough that following them beats reading afresh."""
    return now.only_grew_from(before) and 0 <= now.log.written - before.log.written <= before.rows
