"""Where workers show that they are alive, claim streams, and are asked for refits.

It holds only names and times, and none of them needs to last: what is due is read from the store,
and a refit that runs twice does no harm.
"""

import time
from collections.abc import Collection
from threading import Lock
from typing import Protocol

LEASE_SECONDS = 10  # after a worker's last sign of life, its streams are free for others


class Coordinator(Protocol):
    """Blocking and thread-safe. It raises `StoreUnavailable` on failure."""

    def renew(self, worker: str, streams: Collection[str]) -> None:
        """A sign of life, which also renews the worker's claims to these streams."""
        ...

    def workers(self) -> int: ...

    def claim(self, worker: str, stream: str) -> bool:
        """Unless another worker has it. This answers whoever has asked for it."""
        ...

    def release(self, worker: str, stream: str) -> None: ...

    def ask(self, stream: str) -> None: ...

    def asked(self) -> list[str]:
        """Longest waiting first."""
        ...


class LocalCoordinator:
    """For a process that is its own and only worker."""

    def __init__(self) -> None:
        self._asked: dict[str, float] = {}
        self._lock = Lock()

    def renew(self, worker: str, streams: Collection[str]) -> None:
        pass

    def workers(self) -> int:
        return 1

    def claim(self, worker: str, stream: str) -> bool:
        with self._lock:
            self._asked.pop(stream, None)
        return True

    def release(self, worker: str, stream: str) -> None:
        pass

    def ask(self, stream: str) -> None:
        with self._lock:
            self._asked.setdefault(stream, time.time())

    def asked(self) -> list[str]:
        with self._lock:
            return list(self._asked)
