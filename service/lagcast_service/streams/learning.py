"""What a write tells besides its rows: the user's time zone, and attributes of locations."""

from functools import partial

import numpy as np

from lagcast.reading import Attributes, Batch
from lagcast.reading.times.zones import DAYLIGHT_ZONES
from lagcast_core.window.zones import offsets
from lagcast_service.store import Head, Store
from lagcast_service.streams.documents import (
    inferred_settings,
    settings_document,
    stated_settings,
    with_inferred_attributes,
)

_REMEMBERED_LOCATIONS = 250_000


class AttributeLearner:
    """Remembers what is stored, so that a small write need not read the whole locations table."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._stored: set[int] = set()

    def learn(self, name: str, before: Head | None, attributes: Attributes) -> None:
        if not attributes or (before and _marks(before, attributes) <= self._stored):
            return
        add = partial(with_inferred_attributes, attributes=attributes)
        marks = _marks(self._store.update_places(name, add), attributes)
        if len(self._stored) > _REMEMBERED_LOCATIONS:
            self._stored.clear()
        self._stored |= marks


def _marks(head: Head, attributes: Attributes) -> set[int]:
    return {hash((head.incarnation, location, *names)) for location, names in attributes.items()}


def learn_timezone(store: Store, name: str, before: Head | None, batch: Batch) -> None:
    """Take the zone from how the first rows were written, and refine it when the clocks change."""
    if not batch.zone or (before and "timezone" in stated_settings(before)):
        return
    zone: str | None = batch.zone
    if before and before.rows:
        known = inferred_settings(before).get("timezone", "")
        if known == batch.zone or not known.startswith(("+", "-")):
            return
        zone = _zone_of_both(store, name, known, batch.zone, int(batch.observations.time[-1]))
    while zone and (head := store.head(name)):
        document = settings_document(stated_settings(head), {"timezone": zone})
        if store.put_settings(name, document, events=head.events, if_version=head.settings_version):
            return


def _zone_of_both(store: Store, name: str, offset: str, later_zone: str, now: int) -> str | None:
    first, _ = store.snapshot(name).extent() or (now, now)
    times = np.array([first, now])
    written = [offsets(offset, times)[0], offsets(later_zone, times)[1]]
    candidates = (later_zone, *DAYLIGHT_ZONES)
    return next((zone for zone in candidates if (offsets(zone, times) == written).all()), None)
