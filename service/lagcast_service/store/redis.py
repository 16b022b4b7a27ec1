"""The shared backend: Redis or Redis Cluster. A stream is one hash, so it lives in one slot."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from redis import Redis, RedisCluster
from redis.backoff import NoBackoff
from redis.exceptions import (
    ClusterCrossSlotError,
    ClusterDownError,
    RedisClusterException,
    RedisError,
    ResponseError,
)
from redis.retry import Retry

from lagcast_core.errors import InputError
from lagcast_service.store.errors import LossyStore, StoreUnavailable

PREFIX = "lagcast:stream:"

DURABLE_SETTINGS = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
}
# Replication is asynchronous, so a promoted replica may lack acknowledged writes.
DURABLE_REPLICA_SETTINGS = {"cluster-replica-no-failover": "yes"}

# ARGV is a count of expected pairs, those pairs, then the pairs to write; '' stands for absence.
# Redis refuses a script for lack of memory only before its first write, so none stops halfway.
COMMIT = """
local first_change = 2 + 2 * ARGV[1]
for i = 2, first_change - 1, 2 do
    if (redis.call('HGET', KEYS[1], ARGV[i]) or '') ~= ARGV[i + 1] then return 0 end
end
for i = first_change, #ARGV, 2 do
    if ARGV[i + 1] == '' then
        redis.call('HDEL', KEYS[1], ARGV[i])
    else
        redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
    end
end
return 1
"""


class RedisBackend:
    def __init__(self, url: str, *, accept_loss: bool) -> None:
        with _failures():
            self._client: Any = _connect(url)
            self._is_cluster = isinstance(self._client, RedisCluster)
            if not self._is_cluster and _is_cluster_node(self._client):
                raise InputError("this Redis is part of a cluster: use redis+cluster://")
            if not accept_loss:
                self._refuse_loss()

    def names(self) -> list[str]:
        with _failures():
            keys = set(self._client.scan_iter(match=f"{PREFIX}*", count=10_000))
        return sorted(key.decode().removeprefix(PREFIX) for key in keys)

    def read(self, stream: str, keys: Sequence[str]) -> list[bytes | None]:
        with _failures():
            return list(self._client.hmget(PREFIX + stream, keys))

    def commit(
        self, stream: str, expect: Mapping[str, bytes | None], changes: Mapping[str, bytes | None]
    ) -> bool:
        pairs = [part or b"" for pair in [*expect.items(), *changes.items()] for part in pair]
        with _failures():
            return bool(self._client.eval(COMMIT, 1, PREFIX + stream, len(expect), *pairs))

    def drop(self, stream: str) -> bool:
        with _failures():
            return bool(self._client.unlink(PREFIX + stream))

    def ping(self) -> None:
        with _failures():
            # A cluster that is down answers PING, and a node that is down shows in few keys.
            self._client.ping(
                **({"target_nodes": RedisCluster.PRIMARIES} if self._is_cluster else {})
            )
            self._client.exists(PREFIX)

    def close(self) -> None:
        self._client.close()

    def _refuse_loss(self) -> None:
        servers = [(self._client, DURABLE_SETTINGS)]
        if self._is_cluster:
            connect = self._client.get_redis_connection
            servers = [(connect(node), DURABLE_SETTINGS) for node in self._client.get_primaries()]
            replicas = self._client.get_replicas()
            servers += [(connect(node), DURABLE_REPLICA_SETTINGS) for node in replicas]
        faults = [fault for server, wanted in servers for fault in _wrong_settings(server, wanted)]
        if faults:
            raise LossyStore(
                f"this Redis can lose acknowledged writes: {'; '.join(dict.fromkeys(faults))}. "
                "Change that, or take the risk with --accept-data-loss"
            )


def _connect(url: str) -> Any:
    kind = RedisCluster if "+cluster" in url.partition("://")[0] else Redis
    try:
        return kind.from_url(
            url.replace("+cluster://", "://", 1),
            # A resent commit that had been applied would look like a lost race.
            retry=Retry(NoBackoff(), 0),
            socket_connect_timeout=2,
            socket_timeout=10,
            max_connections=1000,
        )
    except ValueError:  # whose text can quote the password
        raise InputError("the Redis URL is malformed; percent-encode its password") from None


def _is_cluster_node(server: Any) -> bool:
    """Found out without INFO, which many users may not call."""
    try:
        server.exists(f"{PREFIX}{{a}}", f"{PREFIX}{{b}}")
    except (ClusterCrossSlotError, ClusterDownError):
        return True
    return False


def _wrong_settings(server: Any, wanted: Mapping[str, str]) -> Iterator[str]:
    for setting, safe in wanted.items():
        try:
            actual = server.config_get(setting).get(setting)
        except ResponseError:
            actual = None
        if actual != safe:
            yield f"{setting} must be '{safe}' but " + (
                f"is '{actual}'" if actual else "cannot be read with CONFIG GET"
            )


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except (RedisError, RedisClusterException) as error:
        raise StoreUnavailable(f"Redis store: {error}") from error
