"""Lists of ids that are worked on once, however often they come.

A fleet sends the same ids at every step, and any pass over them in Python costs more than all that
is done with the step's numbers.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import partial, wraps
from itertools import chain, count
from operator import is_
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from lagcast_core.arrays import Bools, Ints

T = TypeVar("T")
Union = tuple[tuple[str, ...], list[Ints]]

MANY_IDS = 1000  # fewer are quicker to work on than to recognise
_RECENT_LISTS, _RECENT_IDS = 64, 2_500_000  # in all; each id takes about 130 bytes


class SortedIds(tuple[str, ...]):
    """Distinct and rising. A part of a longer list knows that `whole`, and its positions there."""

    _part_of: "tuple[SortedIds, Ints] | None" = None

    def __eq__(self, other: object) -> bool:
        return self is other or super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        """The ids alone: the whole list may name deleted ones, and hashes differ by process."""
        return SortedIds, (tuple(self),)

    @property
    def whole(self) -> "SortedIds":
        return self._part_of[0] if self._part_of else self

    def in_whole(self, codes: Ints) -> Ints:
        return self._part_of[1][codes] if self._part_of else codes

    def only(self, kept: Bools) -> "SortedIds":
        if kept.all():
            return self
        at = np.flatnonzero(kept).astype(np.int32)
        part = SortedIds(map(self.__getitem__, at.tolist()))
        if 16 * len(part) > len(self.whole):  # or a few ids would keep many in memory
            part._part_of = self.whole, self.in_whole(at)
        return part

    def positions(self, held: Sequence[str]) -> Ints:
        if held is self:
            return np.arange(len(self), dtype=np.int32)
        return np.fromiter(map(partial(bisect_left, self), held), np.int32, len(held))

    def holds(self, name: str) -> bool:
        return self[(at := bisect_left(self, name)) : at + 1] == (name,)


_recent: list[SortedIds] = []  # newest first
_lock = Lock()
_last_union: list[tuple[Sequence[Sequence[str]], Union]] = [((), ((), []))]


def recent_ids() -> list[SortedIds]:
    """The long lists that `sorted_ids` gave lately, shortest first."""
    with _lock:
        return sorted(_recent, key=len)


def sorted_ids(names: Iterable[str]) -> SortedIds:
    """Of names that are distinct and rising: if it can be, the same object as last time."""
    ids = names if isinstance(names, SortedIds) else SortedIds(names)
    if len(ids) < MANY_IDS:
        return ids
    ids = next((one for one in recent_ids() if len(one) == len(ids) and one == ids), ids)
    with _lock:
        _recent[:] = [ids, *(one for one in _recent if one is not ids)][:_RECENT_LISTS]
        while sum(map(len, _recent)) > _RECENT_IDS:
            _recent.pop()
    return ids


def united(lists: Sequence[Sequence[str]]) -> Union:
    """All their ids, and where each list's stand among those. Sorted, if the lists are."""
    longest = max(lists, key=len)
    others = [one for one in lists if one is not longest]
    if isinstance(longest, SortedIds) and 4 * sum(map(len, others)) < len(longest):
        if all(map(longest.holds, chain(*others))):
            return longest, [longest.positions(one) for one in lists]
    known, found = _last_union[0]
    if len(known) == len(lists) and all(map(is_, known, lists)):
        return found  # as for each step of a stream that was loaded series by series
    ids: tuple[str, ...] = tuple(dict.fromkeys(chain(*lists)))
    if all(isinstance(one, SortedIds) for one in lists):
        ids = sorted_ids(sorted(ids))
    index = dict(zip(ids, count()))
    found = ids, [np.fromiter(map(index.__getitem__, one), np.int32, len(one)) for one in lists]
    if isinstance(ids, SortedIds) and len(ids) >= MANY_IDS:
        _last_union[0] = lists, found
    return found


def once_for_ids(compute: Callable[[Sequence[str]], T]) -> Callable[[Sequence[str]], T]:
    """Keep the result with the ids, if they are `SortedIds`. Nobody may change it."""
    name = f"{compute.__module__}.{compute.__qualname__}"

    @wraps(compute)
    def remembering(ids: Sequence[str]) -> T:
        known: dict[str, Any] = vars(ids) if isinstance(ids, SortedIds) else {}
        if name not in known:
            known[name] = compute(ids)
        result: T = known[name]
        return result

    return remembering
