"""A stream's stored settings, which keep what was stated apart from what was inferred."""

from lagcast.serialising import Json
from lagcast.settings import Settings
from lagcast.store import Head

INFERRED = "inferred"
_DEFAULTS = Settings.checked({})


def stated_in(stored: Json) -> Json:
    return {name: value for name, value in stored.items() if name != INFERRED}


def inferred_in(stored: Json) -> Json:
    """What was inferred from how rows were written, and cannot be from the stored rows."""
    return dict(stored.get(INFERRED, {}))


def as_stored(stated: Json, inferred: Json) -> Json:
    return stated | {INFERRED: inferred} if inferred else stated


def settings_in_force(head: Head | None) -> Settings:
    if head is None or not head.settings:
        return _DEFAULTS
    return Settings.checked(inferred_in(head.settings) | stated_in(head.settings))
