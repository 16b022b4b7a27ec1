"""Stored models: named groups of arrays in one npz file, published by compare-and-set."""

import io
import time
import uuid
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lagcast_service.store import past
from lagcast_service.store.errors import Superseded, UnknownStream
from lagcast_service.store.head import FORMAT, Attempt, Head, ModelInfo, Revision, check_format
from lagcast_service.store.races import retrying
from lagcast_service.store.stream import StoredStream

ArrayGroups = dict[str, dict[str, NDArray[Any]]]
Cost = tuple[float, float]  # seconds by the clock, and of CPU

MODEL_KEY = "model/arrays"
STAGED_KEY = "model/staged"  # lists the parts of a model that is not yet published
PART_BYTES = 16 << 20  # a larger commit would hold up other writers, and Redis ends at 512 MiB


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
    while True:
        head, (first,) = stream.head_with([MODEL_KEY])
        if not (head.model and first):
            return None
        rest = [stream.read([key])[0] or b"" for key in head.model.parts]
        if all(rest) or stream.head().model == head.model:
            data, rest = b"".join([first, *rest]), []
            return head.model, unpack(data)


def publish(
    stream: StoredStream,
    fitted: Head,
    model: bytes | None,
    grid: str,
    cost: Cost,
    new: past.NewPast | None,
) -> bool:
    data = model or b""
    starts = {f"model/{uuid.uuid4().hex}": at for at in range(PART_BYTES, len(data), PART_BYTES)}
    staged = {STAGED_KEY: msgspec.json.encode(list(starts))} if starts else {}
    if staged and not _stage(stream, staged, starts, data):
        return False

    def changes(head: Head) -> dict[str, Any]:
        now, revision, log = time.time(), fitted.revision, fitted.log
        version = (head.attempt.published if head.attempt else 0) + bool(model)
        info = ModelInfo(
            version, revision, grid, log.written, fitted.rows, now, cost[0], (*starts,)
        )
        return {
            **dict.fromkeys([*(head.model.parts if head.model else ()), *staged]),
            "attempt": Attempt(revision, now, *cost, version),
            "model": info if model else None,
            MODEL_KEY: data[:PART_BYTES] or None,
            **(past.changes(stream, new) if new else {}),
        }

    if not (published := _conclude(stream, fitted, changes, staged)) and staged:
        stream.backend.commit(stream.name, staged, dict.fromkeys([*starts, *staged]))
    return published


def _stage(
    stream: StoredStream, staged: dict[str, bytes], starts: dict[str, int], data: bytes
) -> bool:
    """Write the parts one by one, in place of any other refit's. False if that happens to these."""
    commit, name = stream.backend.commit, stream.name
    while True:
        config, others = stream.read(["config", STAGED_KEY])
        if config is None:
            return False
        left_over = dict.fromkeys(msgspec.json.decode(others or b"[]"))
        if commit(name, {"config": config, STAGED_KEY: others}, left_over | staged):
            break
    return all(
        commit(name, staged, {key: data[at : at + PART_BYTES]}) for key, at in starts.items()
    )


def record_failure(stream: StoredStream, fitted: Head, error: str, cost: Cost) -> bool:
    def changes(head: Head) -> dict[str, Any]:
        last = head.attempt
        published, failures = (last.published, last.failures + 1) if last else (0, 1)
        return {"attempt": Attempt(fitted.revision, time.time(), *cost, published, error, failures)}

    return _conclude(stream, fitted, changes, {})


def discard(stream: StoredStream, unusable: ModelInfo) -> None:
    def remove(head: Head) -> None:
        if head.model == unusable:
            # As if no refit had seen any rows, so that one is due. Versions go on rising.
            attempt = Attempt(Revision(0, 0, 0, 0), 0.0, 0.0, 0.0, unusable.version)
            changes = dict.fromkeys([MODEL_KEY, *unusable.parts, "model"]) | {"attempt": attempt}
            stream.commit(head, ["attempt", "segments"], changes)

    retrying(stream, remove)


def _conclude(
    stream: StoredStream,
    fitted: Head,
    changes: Callable[[Head], dict[str, Any]],
    staged: dict[str, bytes],
) -> bool:
    def conclude(head: Head) -> bool:
        if not head.only_grew_from(fitted) or head.is_fitted_through(fitted.revision):
            return False
        try:
            stream.commit(head, ["attempt", "segments"], changes(head), staged)
        except Superseded:
            if stream.read(list(staged)) == list(staged.values()):
                raise
            return False
        return True

    try:
        return retrying(stream, conclude)
    except UnknownStream:
        return False
