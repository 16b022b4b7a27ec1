"""All that a database has to provide: named bytes per stream, changed by compare-and-set."""

from collections.abc import Mapping, Sequence
from typing import Protocol


class Backend(Protocol):
    """Every method is atomic and thread-safe, and raises `StoreUnavailable` on failure."""

    def names(self) -> list[str]:
        """The streams that hold any key."""
        ...

    def read(self, stream: str, keys: Sequence[str]) -> list[bytes | None]: ...

    def commit(
        self, stream: str, expect: Mapping[str, bytes | None], changes: Mapping[str, bytes | None]
    ) -> bool:
        """Durably apply `changes` if the keys in `expect` hold those values. None is absence.

        A store that is out of memory may still take a commit whose first change is a deletion.
        """
        ...

    def drop(self, stream: str) -> bool:
        """Durably delete all of the stream's keys, and say whether it had any."""
        ...

    def ping(self) -> None: ...

    def close(self) -> None: ...
