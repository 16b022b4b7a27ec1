"""A stream's stored settings, which keep what was stated apart from what was inferred."""

from typing import Any

from lagcast.settings import Settings
from lagcast_service.store import Head

INFERRED = "inferred"
_DEFAULTS = Settings.checked({})

Document = dict[str, Any]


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
