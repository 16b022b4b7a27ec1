"""Progress, notes and questions, all on stderr so that stdout holds only the result."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import TypeVar

import typer
from tqdm import tqdm

from lagcast.settings import Settings
from lagcast_core.window.collisions import ProbablyEvents

T = TypeVar("T")

tqdm.set_lock(RLock())  # its own is for several processes, and slow to make


def tell(*lines: str) -> None:
    for line in lines:
        tqdm.write(line, file=sys.stderr)


@contextmanager
def progress(label: str, *, keep: bool = False) -> Iterator[Callable[[float], None]]:
    """A bar, and the function that sets its share. In a log it is redrawn seldom."""
    terminal = sys.stderr.isatty()
    with tqdm(
        total=1.0,
        desc=label,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        leave=keep,
        delay=0 if keep else 1 if terminal else 10,
        mininterval=0.1 if terminal else 10,
    ) as bar:

        def advance(share: float) -> None:
            bar.update(min(share, 1.0) - bar.n)

        yield advance


def is_attended() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def asking_about_events(read: Callable[[Settings], T], settings: Settings) -> T:
    """Read a file. If its rows may be events and someone is at the terminal, ask what they are."""
    try:
        return read(settings)
    except ProbablyEvents as doubt:
        if settings.kind or not is_attended():
            raise
        tell(doubt.cause + ".")
        events = typer.confirm("Is each row an event?", default=None, err=True)
        return read(settings.model_copy(update={"kind": "events" if events else "readings"}))
