"""A process's own copy of a stream's window, kept current from the store."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from lagcast.settings import Settings
from lagcast.store import Head, Snapshot
from lagcast.store.contents import ENDS, LABELS, NEW_ENDS
from lagcast.store.keys import StoredStream
from lagcast.stream.places import WindowPlaces
from lagcast.stream.settings import settings_in_force
from lagcast_core.arrays import Ints
from lagcast_core.forecasting import MAX_HORIZON
from lagcast_core.observations import Observations
from lagcast_core.window.places import Places
from lagcast_core.window.rules import WINDOW_CELLS, WINDOW_SERIES, Rules
from lagcast_core.window.source import CHUNK_ROWS
from lagcast_core.window.steps import SECOND
from lagcast_core.window.window import Window


@dataclass(frozen=True)
class Room:
    """How large a stream may get. None is no limit."""

    series: int | None = None  # that still report
    cells: int = WINDOW_CELLS
    streams: int | None = None  # in its store

    def rules(self, settings: Settings) -> Rules:
        series = self.series or WINDOW_SERIES
        return replace(settings.rules(self.cells), max_series=series, max_horizon=MAX_HORIZON)


class StoreSource:
    """A stream's rows as of whichever head it has been moved to."""

    def __init__(self, stream: StoredStream, head: Head) -> None:
        self._stream = stream
        self.move_to(head)

    def move_to(self, head: Head) -> None:
        self.snapshot = Snapshot(self._stream, head, strict=True)

    def extent(self) -> tuple[int, int] | None:
        return self.snapshot.extent()

    def read(self, start: int, stop: int) -> Iterator[Observations]:
        for rows in self.snapshot.read(start, stop):
            yield from rows.chunks(CHUNK_ROWS)

    def read_uploads(self, start: int, stop: int) -> Iterator[tuple[Observations, Ints]]:
        return ((part.rows, part.sequence) for part in self.snapshot.read_parts(start, stop))

    def now(self) -> int:
        """The time of the last write, which unlike a clock is the same for every process."""
        return int(self.snapshot.head.log.written_at * SECOND)

    def window(self, rules: Rules, *, in_real_time: bool = True) -> Window:
        window = Window(rules, self, self.now if in_real_time else None)
        window.mark_ends(*self.snapshot.ends())
        return window


class Replica:
    """After `catch_up(head)`, the attributes hold everything up to `head`. Not thread-safe.

    A replay is not `in_real_time`: when its rows were written says nothing of their clocks.
    """

    head: Head
    settings: Settings
    window: Window
    _source: StoreSource

    def __init__(self, stream: StoredStream, room: Room, *, in_real_time: bool = True) -> None:
        self._stream, self._room, self._in_real_time = stream, room, in_real_time
        self._places = WindowPlaces(stream)
        self._whole = False

    @property
    def places(self) -> Places:
        """Of the locations that are forecast."""
        window = self.window
        if not (window.ready and self.head.config.located):
            return self._places.follow(self.head)
        planned = window.newcomer_inputs()
        return self._places.follow(
            self.head, window.locations, planned.locations if planned else ()
        )

    def forget(self) -> None:
        """The next `catch_up` builds the window afresh."""
        self._whole = False

    def catch_up(self, head: Head) -> None:
        before = self.head if self._whole else None
        if before and before.stored == head.stored:
            return
        # A failure half way must not leave a window that looks current.
        self._whole = False
        categories = tuple(self._stream.document(head, LABELS))
        if before and _can_follow(before, head) and categories == self.window.rules.categories:
            self._follow(before, head)
        else:
            vars(self).pop("window", None)  # so that two windows never fill memory at once
            self.settings = settings_in_force(head)
            self._source = StoreSource(self._stream, head)
            rules = replace(self._room.rules(self.settings), categories=categories)
            self.window = self._source.window(rules, in_real_time=self._in_real_time)
        self.head, self._whole = head, True

    def _follow(self, before: Head, head: Head) -> None:
        self._source.move_to(head)
        snapshot, expired = self._source.snapshot, head.segments.expired
        if expired is not None and head.segments.removed > before.segments.removed:
            self.window.expire(expired)
        if head.versions_of(ENDS, NEW_ENDS) != before.versions_of(ENDS, NEW_ENDS):
            self.window.mark_ends(*snapshot.ends())
        if head.sequence > before.sequence:
            for rows in snapshot.since(before.sequence):
                self.window.update(rows)


def _can_follow(before: Head, now: Head) -> bool:
    """Whether only rows were added, and few enough that following them beats reading afresh."""
    return now.only_grew_from(before) and 0 <= now.log.written - before.log.written <= before.rows
