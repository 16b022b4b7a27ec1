"""A stream's stored settings and places. Both keep what was stated apart from what was inferred."""

from collections.abc import Mapping
from typing import Any

from lagcast.settings import Settings
from lagcast_core.window.places import Places
from lagcast_service.store import Head

INFERRED = "inferred"
# Kept with the places, as a change of settings would make the next refit start afresh.
LAYOUTS = "layouts"
_DEFAULTS = Settings.checked({})

Document = dict[str, Any]
Attributes = Mapping[str, Mapping[str, Any]]


def stated_settings(head: Head) -> Document:
    return {name: value for name, value in head.settings.items() if name != INFERRED}


def inferred_settings(head: Head) -> Document:
    """What was inferred from how rows were written, and cannot be from the stored rows."""
    return dict(head.settings.get(INFERRED, {}))


def settings_document(stated: Document, inferred: Document) -> Document:
    return stated | {INFERRED: inferred} if inferred else stated


def settings_in_force(head: Head | None) -> Settings:
    document = inferred_settings(head) | stated_settings(head) if head else {}
    return Settings.checked(document) if document else _DEFAULTS


def places_in_force(document: Document) -> Places:
    locations = _overlay(document.get(INFERRED, {}), document.get("locations", {}))
    return Places.from_json(document | {"locations": locations})


def with_inferred_attributes(document: Document, attributes: Attributes) -> Document:
    """The first value seen stays, so that a location does not change its group or position."""
    return document | {INFERRED: _overlay(attributes, document.get(INFERRED, {}))}


def _overlay(under: Attributes, over: Attributes) -> Document:
    return {name: {**under.get(name, {}), **over.get(name, {})} for name in {**over, **under}}
