"""What the store can refuse or fail with."""

from lagcast_core.errors import Conflict, InputError, LimitError


class StoreUnavailable(OSError):
    """The store is down or full. A write that ends so is stored either whole or not at all."""


class Outdated(StoreUnavailable):
    """What the work had read so far no longer holds. Begun again, it can succeed."""


class LossyStore(OSError):
    """The store is set up in a way that can lose acknowledged writes."""


class UnreadableStore(OSError):
    """The stored bytes are not in a format that this release knows."""


class UnknownStream(InputError):
    """The stream does not exist, or was deleted while it was being read."""

    def __init__(self, cause: str = "the stream does not exist") -> None:
        super().__init__(cause)


class WouldDiscard(Conflict):
    """The new settings would delete stored observations, and that was not confirmed."""


class TooManySeries(LimitError):
    """The rows bring new series, and with them the stream would have more than it may."""


class Superseded(Exception):
    """Another process changed the stream first: read its head again and retry."""
