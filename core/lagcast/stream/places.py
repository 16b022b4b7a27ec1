"""What is known of locations: the stated tables, over the attributes that came with the rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from lagcast.inspection.details import with_details
from lagcast.store import Head, attributes
from lagcast.store.contents import EXCLUSIONS, LABELS, LAYOUTS, PLACES
from lagcast.store.keys import StoredStream
from lagcast_core.window.places import Places

_DOCUMENTS = PLACES, LAYOUTS, LABELS, EXCLUSIONS


def all_places(stream: StoredStream, head: Head) -> Places:
    """Of every location that has rows, however long ago it stopped."""
    return _places(stream, head, attributes.every(stream, head))


class WindowPlaces:
    """The places of a window's locations. When those change, only the new ones are looked up."""

    def __init__(self, stream: StoredStream) -> None:
        self._stream = stream
        self._head: Head | None = None
        self._ids: tuple[Sequence[str], ...] = ()
        self._inferred: dict[str, attributes.AttributeRow] = {}
        self.places = Places()

    def follow(self, head: Head, *ids: Sequence[str]) -> Places:
        """The same object for as long as nothing in it changes."""
        before, inferred = self._head, self._inferred
        if before and _revised(before) != _revised(head):
            before, inferred = None, {}
        if head.config.located and not (
            before and before.config.located == head.config.located and ids == self._ids
        ):
            names = [name for some in ids for name in some]
            known = {name: inferred[name] for name in inferred.keys() & names}
            unknown = [name for name in names if name not in known] if known else names
            inferred = known | attributes.of(self._stream, head, unknown)
        if (
            not before
            or before.versions_of(*_DOCUMENTS) != head.versions_of(*_DOCUMENTS)
            or inferred != self._inferred
        ):
            self.places = _places(self._stream, head, inferred)
        self._head, self._ids, self._inferred = head, ids, inferred
        return self.places


def _revised(head: Head) -> tuple[str, int]:
    return head.history, head.config.attributes_revised


def _places(stream: StoredStream, head: Head, inferred: Mapping[str, Mapping[str, Any]]) -> Places:
    stated = stream.document(head, PLACES)
    keys = (layout.get("location_column", ()) for layout in stream.document(head, LAYOUTS) or ())
    return Places(
        with_details(stated, inferred),
        stated.get("edges", ()),
        tuple(names[0] for names in keys if len(names) == 1),
        stream.document(head, LABELS),
        stream.document(head, EXCLUSIONS),
    )
