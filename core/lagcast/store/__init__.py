"""The storage of streams, written once over a backend. `docs/storage.md` describes the layout."""

from lagcast.store.backend import Backend, MemoryBackend
from lagcast.store.change import Change
from lagcast.store.errors import (
    LossyStore,
    Outdated,
    StoreUnavailable,
    TooManySeries,
    UnknownStream,
    UnreadableStore,
    WouldDiscard,
)
from lagcast.store.head import Attempt, Head, ModelInfo
from lagcast.store.receipts import Receipt
from lagcast.store.snapshot import Snapshot
from lagcast.store.store import Store

__all__ = [
    "Attempt",
    "Backend",
    "Change",
    "Head",
    "LossyStore",
    "MemoryBackend",
    "ModelInfo",
    "Outdated",
    "Receipt",
    "Snapshot",
    "Store",
    "StoreUnavailable",
    "TooManySeries",
    "UnknownStream",
    "UnreadableStore",
    "WouldDiscard",
]
