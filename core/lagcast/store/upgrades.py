"""Brings a stream that an earlier release stored to the present format, when it is first read.

Each step is one commit, so a crash or a second process at the same work does no harm.
"""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from lagcast.serialising import Json
from lagcast.store import attributes, redating
from lagcast.store.change import Change
from lagcast.store.contents import ENDS, LAYOUTS, PAST, PLACES
from lagcast.store.errors import Superseded
from lagcast.store.head import Head
from lagcast.store.keys import StoredStream


def upgrade(stream: StoredStream, head: Head) -> None:
    change = Change(stream, head)
    change.configure(format=head.config.format + 1)
    with suppress(Superseded):
        _STEPS[head.config.format](change)
        change.commit("log", "segments", "attempt")


def _split_places(change: Change) -> None:
    """Format 1 kept attributes and layouts with the stated places, and listed no documents."""
    head, listed = change.head, (ENDS.name, PAST.name)
    places, *others = change.stream.read_at(head, [PLACES.name, *listed])
    change.configure(versions={name: 1 for name, data in zip(listed, others, strict=True) if data})
    stated = msgspec.json.decode(places or b"{}", type=Json)
    attributes.learn(change, stated.pop("inferred", {}))
    layouts = stated.pop("layouts", None)
    if head.sequence and not head.rows:  # those of an emptied stream no longer held
        layouts = []
    if layouts is not None:
        change.put(LAYOUTS, layouts)
    change.put(PLACES, stated)
    # Nothing that the model was fitted on has changed.
    change.configure(places_version=head.places_version, stated_places=head.config.stated_places)


def _from_format_1(change: Change) -> None:
    _split_places(change)
    settings = change.head.settings
    if change.head.clock == "utc" and "timezone" in settings:
        first_zone = settings.get("inferred", {}).get("timezone", "UTC")
        redating.note_stranded_dates(change, first_zone, settings["timezone"])


_STEPS: dict[int, Callable[[Change], None]] = {1: _from_format_1}
