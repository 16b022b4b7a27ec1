"""Lets long work be stopped between its blocks, by whoever started it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

_stop: ContextVar[Event | None] = ContextVar("stop", default=None)


class Cancelled(BaseException):
    """No `Exception`, so that code which survives errors does not carry on after this."""


def checkpoint() -> None:
    """Call this where stopping leaves nothing half done. It costs next to nothing."""
    if (stop := _stop.get()) and stop.is_set():
        raise Cancelled


@contextmanager
def cancelled_by(stop: Event | None) -> Iterator[None]:
    """Within this, `checkpoint` raises once `stop` is set. With None it never does."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)
