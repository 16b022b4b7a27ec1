"""The one cache of a process: windows, forecasts, answers and decoded rows share its budget."""

import time
import weakref
from collections import OrderedDict, deque
from collections.abc import Hashable
from threading import Lock
from typing import Any, Generic, TypeVar

V = TypeVar("V")

DEFAULT_BYTES = 2 << 30
_ENTRY_BYTES = 400  # of the bookkeeping for one entry


class _Account:
    """The sizes of a section's entries, least recently used first. It outlives the section."""

    def __init__(self, section: "Section[Any]", tier: "_Tier") -> None:
        self.section, self.tier = weakref.ref(section), tier
        self.sizes: OrderedDict[Hashable, int] = OrderedDict()
        self.bytes = 0


class _Tier:
    """When each entry was last used, oldest first."""

    def __init__(self) -> None:
        self.used: OrderedDict[tuple[_Account, Hashable], float] = OrderedDict()
        self.bytes = 0


class Cache:
    """Drops what was used least recently when its sections together pass `budget` bytes.

    A window takes far longer to rebuild than anything that is worked out from it. So windows are
    in a `costly` tier, which gives way only once the rest is down to an eighth of the budget.
    """

    def __init__(self, budget: int = DEFAULT_BYTES) -> None:
        self.budget = budget
        self._lock = Lock()
        self._cheap, self._costly = _Tier(), _Tier()
        # A section may be collected at any moment, even while this thread holds the lock.
        self._collected: deque[_Account] = deque()

    @property
    def bytes(self) -> int:
        with self._lock:
            self._settle()
            return self._cheap.bytes + self._costly.bytes

    def expire(self, idle_seconds: float) -> int:
        """Drop what has not been used for so long, and give the bytes freed."""
        before, oldest = self.bytes, time.monotonic() - idle_seconds
        with self._lock:
            for tier in self._cheap, self._costly:
                while tier.used and next(iter(tier.used.values())) < oldest:
                    self._drop(*next(iter(tier.used)))
        return before - self.bytes

    def _open(self, section: "Section[Any]", costly: bool) -> _Account:
        account = _Account(section, self._costly if costly else self._cheap)
        weakref.finalize(section, self._collected.append, account).atexit = False
        with self._lock:
            self._settle()
        return account

    def _settle(self) -> None:
        while self._collected:
            account = self._collected.popleft()
            for key in list(account.sizes):
                self._drop(account, key)

    def _drop(self, account: _Account, key: Hashable) -> None:
        if (size := account.sizes.pop(key, None)) is not None:
            del account.tier.used[account, key]
            account.bytes -= size
            account.tier.bytes -= size
            if (section := account.section()) is not None:
                del section._values[key]

    def _make_room(self) -> None:
        cheap, costly = self._cheap, self._costly
        self._settle()
        while cheap.bytes + costly.bytes > self.budget:
            spare = cheap.bytes > self.budget // 8 or (cheap.used and len(costly.used) <= 1)
            self._drop(*next(iter((cheap if spare else costly).used)))
            self._settle()


CACHE = Cache()


class Section(Generic[V]):
    """One owner's entries, which are freed with it. Safe to share between threads.

    `most_bytes` is for entries that are seldom used twice, and are not worth the whole budget.
    """

    def __init__(
        self, *, most_bytes: float = float("inf"), costly: bool = False, cache: Cache = CACHE
    ) -> None:
        self._cache, self._most_bytes, self._costly = cache, most_bytes, costly
        self._values: dict[Hashable, V] = {}
        self._account = cache._open(self, costly)

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def get(self, key: Hashable) -> V | None:
        account = self._account
        with self._cache._lock:
            if (value := self._values.get(key)) is not None:
                account.sizes.move_to_end(key)
                account.tier.used[account, key] = time.monotonic()
                account.tier.used.move_to_end((account, key))
            return value

    def put(self, key: Hashable, value: V, size: int) -> None:
        """A cheap value that would push out much of the rest is not kept.

        A costly one that is larger than the budget is, as it could not be used otherwise.
        """
        cache, account, size = self._cache, self._account, size + _ENTRY_BYTES
        with cache._lock:
            cache._drop(account, key)
            if self._costly:
                size = size if size <= cache.budget else cache.budget * 3 // 4
            elif size > min(self._most_bytes, cache.budget) / 3:
                return
            self._values[key], account.sizes[key] = value, size
            account.tier.used[account, key] = time.monotonic()
            account.bytes += size
            account.tier.bytes += size
            while account.bytes > self._most_bytes:
                cache._drop(account, next(iter(account.sizes)))
            cache._make_room()

    def discard(self, key: Hashable) -> None:
        if key in self._values:
            with self._cache._lock:
                self._cache._drop(self._account, key)
