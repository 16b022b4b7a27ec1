"""Stored models: named groups of arrays in one npz file, published by compare-and-set."""

import io
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagcast_service.store import past
from lagcast_service.store.errors import UnknownStream
from lagcast_service.store.head import FORMAT, Attempt, Head, ModelInfo, Revision, check_format
from lagcast_service.store.races import retrying
from lagcast_service.store.stream import StoredStream

ArrayGroups = dict[str, dict[str, NDArray[Any]]]
Cost = tuple[float, float]  # seconds by the clock, and of CPU

MODEL_KEY = "model/arrays"


def pack(groups: ArrayGroups) -> bytes:
    arrays = {f"{group}/{name}": a for group, named in groups.items() for name, a in named.items()}
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, format=FORMAT, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> ArrayGroups:
    groups: ArrayGroups = {}
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        check_format(int(arrays["format"]))
        for path in arrays.files:
            group, _, name = path.partition("/")
            if name:
                groups.setdefault(group, {})[name] = arrays[path]
    return groups


def load(stream: StoredStream) -> tuple[ModelInfo, ArrayGroups] | None:
    head, (data,) = stream.head_with([MODEL_KEY])
    return (head.model, unpack(data)) if head.model and data else None


def publish(
    stream: StoredStream,
    fitted: Head,
    model: bytes | None,
    grid: str,
    cost: Cost,
    new: past.NewPast | None,
) -> bool:
    def changes(last: Attempt | None) -> dict[str, Any]:
        now, revision = time.time(), fitted.revision
        version = (last.published if last else 0) + bool(model)
        info = ModelInfo(version, revision, grid, fitted.log.written, fitted.rows, now, cost[0])
        attempt = Attempt(revision, now, *cost, version)
        kept = past.changes(stream, new) if new else {}
        return {"attempt": attempt, "model": info if model else None, MODEL_KEY: model, **kept}

    return _conclude(stream, fitted, changes)


def record_failure(stream: StoredStream, fitted: Head, error: str, cost: Cost) -> bool:
    def changes(last: Attempt | None) -> dict[str, Any]:
        published, failures = (last.published, last.failures + 1) if last else (0, 1)
        return {"attempt": Attempt(fitted.revision, time.time(), *cost, published, error, failures)}

    return _conclude(stream, fitted, changes)


def discard(stream: StoredStream, unusable: ModelInfo) -> None:
    def remove(head: Head) -> None:
        if head.model == unusable:
            # As if no refit had seen any rows, so that one is due. Versions go on rising.
            attempt = Attempt(Revision(0, 0, 0, 0), 0.0, 0.0, 0.0, unusable.version)
            changes = {MODEL_KEY: None, "model": None, "attempt": attempt}
            stream.commit(head, ["attempt", "segments"], changes)

    retrying(stream, remove)


def _conclude(
    stream: StoredStream, fitted: Head, changes: Callable[[Attempt | None], dict[str, Any]]
) -> bool:
    def conclude(head: Head) -> bool:
        if not head.only_grew_from(fitted) or head.is_fitted_through(fitted.revision):
            return False
        stream.commit(head, ["attempt", "segments"], changes(head.attempt))
        return True

    try:
        return retrying(stream, conclude)
    except UnknownStream:
        return False
