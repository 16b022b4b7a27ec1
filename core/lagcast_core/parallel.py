"""Spreads blocks of array work over the cores. numpy lets go of the interpreter while it computes.

The blocks are the same however many threads there are, and so are the results.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial
from itertools import islice
from operator import call
from typing import Generic, TypeVar, cast

from lagcast_core.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 4  # by default; more would mostly wait for the interpreter
_AHEAD = 3  # items for each thread that may be under way or done, and not yet taken


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map`. An item's work must not change what another's reads.

    The caller does whatever no helper has begun, and waits only for items of its own that are
    under way. So it is never held up by other callers, and `work` may itself call this.
    """
    helpers, threads = _helpers()
    if helpers is None:
        yield from map(work, items)
        return
    tasks: deque[_Task[R]] = deque()
    items = iter(items)
    try:
        while True:
            for item in islice(items, _AHEAD * threads - len(tasks)):
                tasks.append(_Task(partial(work, item)))
                if len(tasks) > 1:  # the caller is about to do the first itself
                    with suppress(RuntimeError):  # no thread may start, as while Python exits
                        helpers.submit(copy_context().run, tasks[-1].do_unless_taken)
            if not tasks:
                return
            for task in tasks:
                if tasks[0].outcome.done():
                    break
                task.do_unless_taken()
            yield tasks.popleft().outcome.result()
    finally:
        # Without waiting: the garbage collector may get here on any thread, a helper's too.
        for task in tasks:
            task.take()


def for_each(work: Callable[[T], object], items: Iterable[T]) -> None:
    """The same, for work that fills its own part of an array."""
    deque(in_parallel(work, items), 0)


def both(first: Callable[[], T], second: Callable[[], R]) -> tuple[T, R]:
    """The caller does the `first`."""
    one, other = in_parallel(call, (first, second))
    return cast(T, one), cast(R, other)


class _Task(Generic[R]):
    def __init__(self, work: Callable[[], R]) -> None:
        self._work = [work]
        self.outcome: Future[R] = Future()

    def take(self) -> Callable[[], R] | None:
        """The work, for the one thread that asks first."""
        with suppress(IndexError):
            return self._work.pop()
        return None

    def do_unless_taken(self) -> None:
        if work := self.take():
            try:
                self.outcome.set_result(work())
            except BaseException as error:
                self.outcome.set_exception(error)
                raise


@cache
def _helpers() -> tuple[ThreadPoolExecutor | None, int]:
    """The process's, and how many threads they make with a caller."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    stated = os.environ.get("LAGCAST_THREADS", "").strip()
    if stated and not (stated.isdecimal() and int(stated)):
        raise InputError(f"{stated!r} is no number of threads", field="LAGCAST_THREADS")
    threads = int(stated) if stated else min(cores or 1, MOST_THREADS)
    return ThreadPoolExecutor(threads - 1, "lagcast") if threads > 1 else None, threads


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_helpers.cache_clear)
