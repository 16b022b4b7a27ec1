"""Stored models: named groups of arrays in one npz file, published by compare-and-set."""

import io
import time
import uuid
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lagcast.store import past
from lagcast.store.change import Change
from lagcast.store.errors import Superseded, UnknownStream
from lagcast.store.head import MODEL_FORMAT, Attempt, Head, ModelInfo, Revision, check_format
from lagcast.store.keys import StoredStream
from lagcast.store.races import retrying

ArrayGroups = dict[str, dict[str, NDArray[Any]]]
Cost = tuple[float, float]  # seconds by the clock, and of CPU

MODEL_KEY = "model/arrays"
STAGED_KEY = "model/staged"  # lists the parts of a model that is not yet published
PART_BYTES = 16 << 20  # a larger commit would hold up other writers, and Redis ends at 512 MiB


def pack(groups: ArrayGroups) -> bytes:
    arrays = {f"{group}/{name}": a for group, named in groups.items() for name, a in named.items()}
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, format=MODEL_FORMAT, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> ArrayGroups:
    groups: ArrayGroups = {}
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        check_format(int(arrays["format"]), MODEL_FORMAT)
        for path in arrays.files:
            group, _, name = path.partition("/")
            if name:
                groups.setdefault(group, {})[name] = arrays[path]
    return groups


def load(stream: StoredStream) -> tuple[ModelInfo, Any] | None:
    while True:
        head = stream.head()
        if head.model is None:
            return None
        info, first = stream.read(["model", MODEL_KEY])
        rest = [stream.read([key])[0] or b"" for key in head.model.parts]
        if info == head.stored["model"] and (all(rest) or stream.head().model == head.model):
            return first and (head.model, b"".join([first, *rest]) if rest else first)


def publish(
    stream: StoredStream,
    fitted: Head,
    model: Any,
    grid: str,
    cost: Cost,
    new: past.NewPast | None,
    cold_origin: int | None,
) -> bool:
    """`model` is packed, unless the backend holds objects."""
    data = model if isinstance(model, bytes) else b""
    starts = {f"model/{uuid.uuid4().hex}": at for at in range(PART_BYTES, len(data), PART_BYTES)}
    staged = {STAGED_KEY: msgspec.json.encode(list(starts))} if starts else {}
    if staged and not _stage(stream, staged, starts, data):
        return False

    def edit(change: Change) -> None:
        now, revision, last = time.time(), fitted.revision, change.head.attempt
        version = (last.published if last else 0) + (model is not None)
        withdraw(change)
        change.drop(staged)
        change.write_json("attempt", Attempt(revision, now, *cost, version))
        if model is not None:
            about = fitted.log.written, fitted.rows, now, cost[0], (*starts,), cold_origin
            change.write_json("model", ModelInfo(version, revision, grid, *about))
            change.values[MODEL_KEY] = data[:PART_BYTES] or model
        if new:
            past.add(change, new)

    if not (published := _conclude(stream, fitted, edit, staged)) and staged:
        stream.backend.commit(stream.name, staged, dict.fromkeys([*starts, *staged]))
    return published


def withdraw(change: Change) -> None:
    """Delete the served model. The commit must be on condition that `attempt` is unchanged."""
    if model := change.head.model:
        change.drop(["model", MODEL_KEY, *model.parts])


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
    def edit(change: Change) -> None:
        last = change.head.attempt
        published, failures = (last.published, last.failures + 1) if last else (0, 1)
        attempt = Attempt(fitted.revision, time.time(), *cost, published, error, failures)
        change.write_json("attempt", attempt)

    return _conclude(stream, fitted, edit, {})


def discard(stream: StoredStream, unusable: ModelInfo) -> None:
    def remove(head: Head) -> None:
        if head.model == unusable:
            withdraw(change := Change(stream, head))
            # As if no refit had seen any rows, so that one is due. Versions go on rising.
            attempt = Attempt(Revision(0, 0, 0, 0), 0.0, 0.0, 0.0, unusable.version)
            change.write_json("attempt", attempt)
            change.commit("attempt", "segments")

    retrying(stream, remove)


def _conclude(
    stream: StoredStream, fitted: Head, edit: Callable[[Change], None], staged: dict[str, bytes]
) -> bool:
    def conclude(head: Head) -> bool:
        if not head.only_grew_from(fitted) or head.is_fitted_through(fitted.revision):
            return False
        edit(change := Change(stream, head))
        try:
            change.commit("attempt", "segments", holding=staged)
        except Superseded:
            if stream.read(list(staged)) == list(staged.values()):
                raise
            return False
        return True

    try:
        return retrying(stream, conclude)
    except UnknownStream:
        return False
