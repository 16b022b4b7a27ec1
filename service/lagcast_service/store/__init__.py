"""Durable storage of streams. `docs/storage.md` describes the layout and why it is safe."""

from lagcast_service.store.errors import (
    LossyStore,
    StoreUnavailable,
    TooManySeries,
    UnknownStream,
    UnreadableStore,
    WouldDiscard,
)
from lagcast_service.store.head import Attempt, Head, ModelInfo
from lagcast_service.store.receipts import Receipt
from lagcast_service.store.snapshot import Snapshot
from lagcast_service.store.store import Store, is_shared, open_store

__all__ = [
    "Attempt",
    "Head",
    "LossyStore",
    "ModelInfo",
    "Receipt",
    "Snapshot",
    "Store",
    "StoreUnavailable",
    "TooManySeries",
    "UnknownStream",
    "UnreadableStore",
    "WouldDiscard",
    "is_shared",
    "open_store",
]
