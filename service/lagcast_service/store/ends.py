"""End markers: a table with the time at which each series was last said to have ended."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from lagcast.limits import MAX_SERIES
from lagcast_core.observations import Observations
from lagcast_service.store.head import Head
from lagcast_service.store.parts import Selection, decode, encode
from lagcast_service.store.races import retrying
from lagcast_service.store.stream import StoredStream

ENDS_KEY = "ends"


def load(stream: StoredStream) -> Observations:
    (data,) = stream.read([ENDS_KEY])
    return decode(data).rows if data else Observations.empty()


def add(stream: StoredStream, markers: Observations) -> None:
    def merged(stored: Observations) -> Observations:
        same_clock = [stored] if stored.clock == markers.clock else []
        rows = Observations.concat([*same_clock, markers]).ordered()
        _, from_end = np.unique(rows.series[::-1], return_index=True)
        # By the time so many others have ended, a series has left the window.
        return rows.take(np.sort(len(rows) - 1 - from_end)[-MAX_SERIES:])

    _update(stream, merged)


def remove(stream: StoredStream, selection: Selection) -> None:
    _update(stream, lambda stored: stored.take(~selection.matches(stored)))


def _update(stream: StoredStream, change: Callable[[Observations], Observations]) -> None:
    def update(head: Head) -> None:
        before = load(stream)
        rows = change(before).trimmed()
        if len(rows) != len(before) or (len(rows) and encode(rows) != encode(before)):
            config = replace(head.config, ends_version=head.config.ends_version + 1)
            stream.commit(head, [], {ENDS_KEY: encode(rows), "config": config})

    retrying(stream, update)
