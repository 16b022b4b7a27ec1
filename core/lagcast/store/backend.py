"""All that a database has to provide: named values per stream, changed by compare-and-set."""

from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any, Protocol

# A key that is never written. A backend that can fall back to an earlier state, as Redis does in
# a failover, gives it a new value whenever that may have happened. Others have no value for it.
EPOCH = "epoch"


class Backend(Protocol):
    """Every method is atomic and thread-safe, and raises `StoreUnavailable` on failure."""

    holds_objects: bool  # values are kept as they are given; otherwise they must be bytes

    def names(self) -> list[str]:
        """The streams that hold any key, sorted."""
        ...

    def read(self, stream: str, keys: Sequence[str]) -> list[Any]:
        """None for a key that is absent."""
        ...

    def commit(
        self, stream: str, expect: Mapping[str, bytes | None], changes: Mapping[str, Any]
    ) -> bool:
        """Apply `changes` if the keys in `expect` hold those values. None is absence.

        True means that they, and all that was read before, are durable. A store that is out of
        memory may still take a commit whose first change is a deletion.
        """
        ...

    def drop(self, stream: str) -> bool:
        """Durably delete all of the stream's keys, and say whether it had any."""
        ...

    def purge(self) -> None:
        """Take what has been deleted out of the files too, as far as that can be done now."""
        ...

    def ping(self) -> None: ...

    def close(self) -> None: ...


class MemoryBackend:
    """For the library and for backtests. Nothing is encoded, so nobody may change a value."""

    holds_objects = True

    def __init__(self, streams: dict[str, dict[str, Any]] | None = None) -> None:
        self._streams, self._lock = streams or {}, Lock()

    def names(self) -> list[str]:
        with self._lock:
            return sorted(name for name, values in self._streams.items() if values)

    def read(self, stream: str, keys: Sequence[str]) -> list[Any]:
        with self._lock:
            return list(map(self._streams.get(stream, {}).get, keys))

    def commit(
        self, stream: str, expect: Mapping[str, bytes | None], changes: Mapping[str, Any]
    ) -> bool:
        with self._lock:
            values = self._streams.setdefault(stream, {})
            if any(values.get(key) != value for key, value in expect.items()):
                return False
            for key, value in changes.items():
                if value is None:
                    values.pop(key, None)
                else:
                    values[key] = value
        return True

    def drop(self, stream: str) -> bool:
        with self._lock:
            return bool(self._streams.pop(stream, None))

    def purge(self) -> None:
        pass

    def ping(self) -> None:
        pass

    def close(self) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        return MemoryBackend, (self._streams,)
