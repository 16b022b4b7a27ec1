"""Retrying a change that lost a compare-and-set.

A slow change could lose for ever to a run of quick ones. So after a few losses it leaves a note
that asks the others to pause. The note is only a courtesy: no change is safe because of it.
"""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec

from lagcast.store.errors import StoreUnavailable, Superseded, UnknownStream
from lagcast.store.head import Head
from lagcast.store.keys import StoredStream

T = TypeVar("T")

NOTE_KEY = "pause"
LOSSES_BEFORE_ASKING = 3
LONGEST_PAUSE = 30.0
POLL_SECONDS = 0.005


class _Note(msgspec.Struct):
    author: str
    seconds: float


def retrying(stream: StoredStream, change: Callable[[Head], T], *, or_new: bool = False) -> T:
    """Run `change` on the newest head until no other writer gets in between.

    With `or_new`, a stream that does not exist is made by the change's commit.
    """
    losses, asked = 0, False
    try:
        while True:
            head = _after_pause(stream, or_new)
            started = time.monotonic()
            try:
                return change(head)
            except Superseded:
                seconds = time.monotonic() - started
            try:
                if not head.exists:
                    continue
                stream.head_after(head)
            except UnknownStream:
                continue
            losses += 1
            if losses >= LOSSES_BEFORE_ASKING:
                asked |= _ask_for_pause(stream, head, min(losses * (seconds + 0.1), LONGEST_PAUSE))
    finally:
        if asked:
            with suppress(StoreUnavailable):
                _remove(stream, stream.pause_note)
            stream.pause_note = None


def _after_pause(stream: StoredStream, or_new: bool) -> Head:
    waiting_for, deadline = None, 0.0
    while True:
        head, (note,) = stream.head_with([NOTE_KEY], or_new=or_new)
        if note is None or note == stream.pause_note:
            return head
        if note != waiting_for:
            waiting_for = note
            deadline = time.monotonic() + msgspec.json.decode(note, type=_Note).seconds
        if time.monotonic() > deadline:  # its author has died, or is slower than it thought
            _remove(stream, note)
        time.sleep(POLL_SECONDS)


def _ask_for_pause(stream: StoredStream, head: Head, seconds: float) -> bool:
    note = msgspec.json.encode(_Note(uuid.uuid4().hex, seconds))
    expect = {"config": head.stored["config"], NOTE_KEY: None}
    if left := stream.backend.commit(stream.name, expect, {NOTE_KEY: note}):
        stream.pause_note = note
    return left


def _remove(stream: StoredStream, note: bytes | None) -> None:
    stream.backend.commit(stream.name, {NOTE_KEY: note}, {NOTE_KEY: None})
