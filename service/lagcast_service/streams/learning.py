"""What a write tells besides its rows: its layout, its time zone, attributes of locations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from threading import Lock

from cachetools import LRUCache, cached

from lagcast.answers.places import LABELS, LAYOUTS, labels_of, with_inferred_attributes
from lagcast.limits import MAX_SERIES, MAX_STREAMS
from lagcast.reading import Attributes, Batch, Labels, Layouts, Remembered, remember
from lagcast.reading.categories import recoded
from lagcast.reading.times.zones import zone_after
from lagcast_core.arrays import Floats
from lagcast_service.store import Head, Store
from lagcast_service.streams.documents import (
    Document,
    inferred_settings,
    settings_document,
    stated_settings,
)

_REMEMBERED_LOCATIONS = 2 * MAX_SERIES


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


def layouts_in_force(store: Store, name: str, head: Head | None) -> Layouts:
    """A stream that has lost all its rows starts anew."""
    if head is None or (head.sequence and not head.rows):
        return ()
    stored = _stored_layouts(store, name, head)
    return stored if head.rows else stored or ()


@cached(
    LRUCache(MAX_STREAMS),
    lambda store, name, head: (name, head.incarnation, head.places_version),
    Lock(),
)
def _stored_layouts(store: Store, name: str, head: Head) -> Layouts:
    return _layouts_of(store.places(name))


def _layouts_of(document: Document) -> Layouts:
    return [Remembered(**entry) for entry in document[LAYOUTS]] if LAYOUTS in document else None


def learn_layout(
    store: Store, name: str, before: Head | None, known: Layouts, batch: Batch
) -> None:
    """`known` are the layouts that were in force when the batch was read."""
    new = batch.layout
    if known is None or new is None or not len(batch.observations) or remember(known, new) == known:
        return
    emptied = before is not None and before.sequence and not before.rows
    change_layouts(store, name, lambda stored: remember([] if emptied else stored, new))


def change_layouts(
    store: Store, name: str, change: Callable[[Sequence[Remembered]], Sequence[Remembered]]
) -> None:
    def update(document: Document) -> Document:
        layouts = change(_layouts_of(document) or [])
        return document | {LAYOUTS: [entry.model_dump(exclude_defaults=True) for entry in layouts]}

    store.update_places(name, update)


def labels_in_force(store: Store, name: str, head: Head | None) -> Labels:
    return _stored_labels(store, name, head) if head else {}


@cached(
    LRUCache(MAX_STREAMS),
    lambda store, name, head: (name, head.incarnation, head.places_version),
    Lock(),
)
def _stored_labels(store: Store, name: str, head: Head) -> Labels:
    return labels_of(store.places(name))


def learn_labels(store: Store, name: str, before: Head | None, batch: Batch) -> Batch:
    """Store the batch's new labels, before any row needs them. Gives it the stream's codes."""

    def stored_values(variable: str) -> Iterator[Floats]:
        for rows in store.snapshot(name).read() if before else ():
            yield rows.value[rows.matches(variables=[variable])]

    known = labels_in_force(store, name, before)
    rows, labels = recoded(batch, known, stored_values)

    def extend(document: Document) -> Document:
        nonlocal rows, labels
        rows, labels = recoded(batch, labels_of(document), stored_values)
        return document | {LABELS: labels}

    if labels != known:
        store.update_places(name, extend)
    return replace(batch, observations=rows, labels=labels) if labels else batch


def learn_timezone(store: Store, name: str, before: Head | None, batch: Batch) -> None:
    """Take the zone from how the first rows were written, and refine it when the clocks change."""
    if not batch.zone or (before and "timezone" in stated_settings(before)):
        return
    zone: str | None = batch.zone
    if before and before.rows:
        now = int(batch.observations.time[-1])

        def span() -> tuple[int, int]:
            return (store.snapshot(name).extent() or (now, now))[0], now

        zone = zone_after(inferred_settings(before).get("timezone", ""), batch.zone, span)
    while zone and (head := store.head(name)):
        document = settings_document(stated_settings(head), {"timezone": zone})
        if store.put_settings(name, document, events=head.events, if_version=head.settings_version):
            return
