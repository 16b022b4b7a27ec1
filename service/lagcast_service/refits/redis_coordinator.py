"""Coordination through Redis. Leases run by its clock, so the workers' clocks may differ."""

from collections.abc import Collection
from typing import Any

from lagcast_service.backends.redis import RedisBackend
from lagcast_service.refits.coordinator import LEASE_SECONDS

# The braces keep them in one slot of a cluster.
WORKERS, ASKED, CLAIMS = (f"lagcast:{{refits}}:{name}" for name in ("workers", "asked", "claims"))

# `workers` has the time of each one's last sign of life, `asked` that of each stream's request,
# and `claims` the worker of each stream. A claim holds for as long as its worker is alive.
_PRELUDE = f"""
local workers, asked, claims = KEYS[1], KEYS[2], KEYS[3]
local now = tonumber(redis.call('TIME')[1])
local alive_since = now - {LEASE_SECONDS}
"""
# It deletes first, as a Redis that is full lets a script go on once it has begun to write.
_RENEW = """
redis.call('ZREMRANGEBYSCORE', workers, '-inf', alive_since)
redis.call('ZADD', workers, now, ARGV[1])
local held, all = {}, redis.call('HGETALL', claims)
for i = 2, #ARGV do held[ARGV[i]] = true end
for i = 1, #all, 2 do
    local stream, worker = all[i], all[i + 1]
    if not redis.call('ZSCORE', workers, worker) or (worker == ARGV[1] and not held[stream]) then
        redis.call('HDEL', claims, stream)
    end
end
"""
_WORKERS = "return redis.call('ZCOUNT', workers, '(' .. alive_since, '+inf')"
_CLAIM = """
local holder = redis.call('HGET', claims, ARGV[2])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('ZREM', asked, ARGV[2])
redis.call('HSET', claims, ARGV[2], ARGV[1])
return 1
"""
_RELEASE = """
if redis.call('HGET', claims, ARGV[2]) == ARGV[1] then redis.call('HDEL', claims, ARGV[2]) end
"""
_ASK = "redis.call('ZADD', asked, 'NX', now, ARGV[1])"
_ASKED = "return redis.call('ZRANGE', asked, 0, 999)"


class RedisCoordinator:
    def __init__(self, backend: RedisBackend) -> None:
        self._backend = backend

    def renew(self, worker: str, streams: Collection[str]) -> None:
        self._run(_RENEW, worker, *streams)

    def workers(self) -> int:
        return int(self._run(_WORKERS))

    def claim(self, worker: str, stream: str) -> bool:
        return bool(self._run(_CLAIM, worker, stream))

    def release(self, worker: str, stream: str) -> None:
        self._run(_RELEASE, worker, stream)

    def ask(self, stream: str) -> None:
        self._run(_ASK, stream)

    def asked(self) -> list[str]:
        return [name.decode(errors="replace") for name in self._run(_ASKED)]

    def _run(self, script: str, *arguments: str) -> Any:
        return self._backend.run(_PRELUDE + script, [WORKERS, ASKED, CLAIMS], arguments)
