"""The shared backend: Redis, alone, under Sentinel or as a cluster. A stream is one hash."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from redis import Redis
from redis.exceptions import (
    AskError,
    ClusterCrossSlotError,
    ClusterDownError,
    ConnectionError,
    MovedError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
    ResponseError,
    TimeoutError,
)

from lagcast.store import LossyStore, StoreUnavailable
from lagcast.store.backend import EPOCH
from lagcast_core.errors import InputError
from lagcast_service.backends.redis_servers import REPLICATION, Cluster, OneAddress, connect

T = TypeVar("T")
Command = tuple[object, ...]
Send = Callable[..., list[Any]]  # commands, together on one connection

PREFIX = "lagcast:stream:"
WAIT_MILLISECONDS = 5000  # for the replicas to confirm a write
REDIRECTS = 5

DURABLE_SETTINGS = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
}
_VALIDITY = "cluster-replica-validity-factor"  # at 0, a replica with no data can be promoted
_NEEDS_INFO = "a Redis with replicas needs a user who may call INFO (+info), to notice a failover"
_WITHOUT_INFO = "local id, online = '', {}\n"

# A change gives its result, and the replicas that are online. ARGV begins with the
# number that are needed, or -1 if none are waited for. With too few, nothing is written.
_CHANGE = """
local needed = tonumber(ARGV[1])
if #online < needed then return {-1, online} end
local result = change()
if needed >= 0 and #online > 0 and result >= 0 then
    -- WAIT covers only what came before this connection's last write, so there must be one.
    redis.call('HDEL', KEYS[1], 'fence')
    redis.call('HSET', KEYS[1], 'fence', '')
    redis.call('HDEL', KEYS[1], 'fence')
end
return {result, online}
"""
# Then come a count of expected pairs, those pairs, and the pairs to write; '' stands for absence.
# Redis refuses a script for lack of memory only before its first write, so none stops halfway.
_COMMIT = f"""
local function change()
    local first_change = 3 + 2 * ARGV[2]
    for i = 3, first_change - 1, 2 do
        local held = ARGV[i] == '{EPOCH}' and id or redis.call('HGET', KEYS[1], ARGV[i]) or ''
        if held ~= ARGV[i + 1] then return -2 end
    end
    for i = first_change, #ARGV, 2 do
        if ARGV[i + 1] == '' then
            redis.call('HDEL', KEYS[1], ARGV[i])
        else
            redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
        end
    end
    return 1
end
{_CHANGE}"""
_DROP = f"local function change() return redis.call('UNLINK', KEYS[1]) end{_CHANGE}"
_TOO_FEW_REPLICAS, _LOST_RACE = -1, -2


class RedisBackend:
    """A change is durable once it is on the primary's disk and its replicas have it."""

    holds_objects = False

    def __init__(self, url: str, *, accept_loss: bool) -> None:
        self._waits = not accept_loss
        with _failures():
            self._servers = servers = connect(url)
            primaries = servers.primaries()
            if isinstance(servers, OneAddress):
                _check_it_stands_alone(primaries[0])
            self._has_info = all(map(_may_call_info, primaries))
            if not accept_loss:
                self._refuse_loss()

    def names(self) -> list[str]:
        with self._noting_failures():
            keys = {
                key
                for primary in self._servers.primaries()
                for key in primary.scan_iter(match=f"{PREFIX}*", count=10_000)
            }
        return sorted(key.decode().removeprefix(PREFIX) for key in keys)

    def read(self, stream: str, keys: Sequence[str]) -> list[Any]:
        key = PREFIX + stream
        commands: list[Command] = [("HMGET", key, *keys)]
        if with_epoch := self._has_info and EPOCH in keys:
            commands.append(("EVAL", f"{REPLICATION} return id", 1, key))
        values, *epoch = self._on_primary(key, lambda _, send: send(*commands))
        if with_epoch:
            values[keys.index(EPOCH)] = epoch[0] or None
        return list(values)

    def commit(
        self, stream: str, expect: Mapping[str, bytes | None], changes: Mapping[str, Any]
    ) -> bool:
        pairs = [part or b"" for pair in [*expect.items(), *changes.items()] for part in pair]
        return self._change(stream, _COMMIT, len(expect), *pairs) != _LOST_RACE

    def drop(self, stream: str) -> bool:
        return bool(self._change(stream, _DROP))

    def run(self, script: str, keys: Sequence[str], arguments: Sequence[str]) -> Any:
        """For what need not survive a failover. The keys must be in one slot."""
        command = "EVAL", script, len(keys), *keys, *arguments
        return self._on_primary(keys[0], lambda _, send: send(command)[0])

    def purge(self) -> None:
        """Redis rewrites its append-only file by itself. Doing so forks the whole server."""

    def ping(self) -> None:
        # A cluster that is down answers PING, and a node that is down shows in few keys.
        with self._noting_failures():
            for primary in self._servers.primaries():
                primary.ping()
        self.read("", [EPOCH])

    def close(self) -> None:
        self._servers.close()

    def _change(self, stream: str, script: str, *arguments: object) -> int:
        key, prelude = PREFIX + stream, REPLICATION if self._has_info else _WITHOUT_INFO

        def confirmed(primary: Redis, send: Send) -> int:
            needed = self._replicas_needed(primary) if self._waits else -1
            result, online = send(("EVAL", prelude + script, 1, key, needed, *arguments))[0]
            if result == _TOO_FEW_REPLICAS:
                raise self._too_few(len(online), needed, "are connected")
            if result != _LOST_RACE and self._waits and self._has_info:
                self._confirm(primary, send, [address.decode() for address in online])
            return int(result)

        return self._on_primary(key, confirmed)

    def _confirm(self, primary: Redis, send: Send, online: list[str]) -> None:
        """WAIT does not say which replicas have the write, so all that are online must."""
        confirming = send(("WAIT", len(online), WAIT_MILLISECONDS))[0] if online else 0
        if confirming < len(online):
            raise self._too_few(confirming, len(online), "have confirmed the write")
        # Asked again, as the server may have stood still while it was being replaced.
        needed = self._servers.replicas_needed(primary, len(online))
        if (counting := sum(one not in needed.excused for one in online)) < needed.replicas:
            raise self._too_few(counting, needed.replicas, "have confirmed the write")

    def _replicas_needed(self, primary: Redis) -> int:
        if self._has_info:
            return self._servers.replicas_needed(primary).replicas
        has_list = not isinstance(self._servers, OneAddress)
        if (has_list and self._servers.replicas_needed(primary).replicas) or primary.wait(0, 0):
            raise StoreUnavailable(_NEEDS_INFO)
        return 0

    def _too_few(self, count: int, needed: int, what: str) -> StoreUnavailable:
        self._servers.look_again()
        return StoreUnavailable(
            f"Redis store: {count} of {needed} replicas {what}, and a failover could lose what "
            f"some lack. If a replica is gone for good, say so with {self._servers.forgetting}"
        )

    def _on_primary(self, key: str, work: Callable[[Redis, Send], T]) -> T:
        """Follows a cluster's redirections, which come before anything is done."""
        with self._noting_failures():
            servers, asking = self._servers, False
            primary = servers.primary(key)
            for _ in range(REDIRECTS):
                try:
                    with _connection(primary, asking) as send:
                        return work(primary, send)
                except AskError as redirect:  # MovedError is one too
                    assert isinstance(servers, Cluster)
                    if not (asking := not isinstance(redirect, MovedError)):
                        servers.look_again()
                    primary = servers.at(redirect.host, redirect.port)
        raise StoreUnavailable("Redis store: the cluster's nodes disagree on who has the stream")

    @contextmanager
    def _noting_failures(self) -> Iterator[None]:
        with _failures():
            try:
                yield
            except (ConnectionError, TimeoutError, ReadOnlyError, ClusterDownError):
                self._servers.look_again()
                raise

    def _refuse_loss(self) -> None:
        servers, faults = self._servers, list[str]()
        for primary in servers.primaries():
            faults += _wrong_settings(primary)
            try:
                self._replicas_needed(primary)
            except StoreUnavailable:
                if self._has_info:
                    raise
                faults.append(_NEEDS_INFO)
        for replica in servers.successors():
            with suppress(ConnectionError, TimeoutError):
                if _setting(replica, "cluster-replica-no-failover") != "yes":
                    faults += (f"on a replica, {fault}" for fault in _wrong_settings(replica))
                    if isinstance(servers, Cluster) and _setting(replica, _VALIDITY) == "0":
                        faults.append(f"{_VALIDITY} must not be 0")
        if faults:
            raise LossyStore(
                f"this Redis can lose acknowledged writes: {'; '.join(dict.fromkeys(faults))}. "
                "Change that, or take the risk with --accept-data-loss"
            )


@contextmanager
def _connection(server: Redis, asking: bool) -> Iterator[Send]:
    """WAIT must follow a write on the same connection."""
    pool = server.connection_pool
    connection: Any = pool.get_connection()

    def send(*commands: Command) -> list[Any]:
        if asking:
            commands = tuple(one for command in commands for one in (("ASKING",), command))
        connection.send_packed_command(connection.pack_commands(commands))
        replies = [connection.read_response() for _ in commands]
        return replies[1::2] if asking else replies

    try:
        yield send
    except BaseException:  # which may leave replies unread
        connection.disconnect()
        raise
    finally:
        pool.release(connection)


def _check_it_stands_alone(server: Redis) -> None:
    """Found out without INFO, which many users may not call."""
    try:
        server.exists(f"{PREFIX}{{a}}", f"{PREFIX}{{b}}")
    except (ClusterCrossSlotError, ClusterDownError):
        raise InputError("this Redis is part of a cluster: use redis+cluster://") from None
    except ResponseError as error:
        if "unknown command" in str(error):
            raise InputError("this is a Sentinel: use redis+sentinel://HOST:PORT/NAME") from None
        raise


def _may_call_info(server: Redis) -> bool:
    try:
        server.eval("return redis.call('INFO', 'replication')", 0)
    except ResponseError:
        return False
    return True


def _setting(server: Redis, name: str) -> str | None:
    try:
        value: str | None = server.config_get(name).get(name)
    except ResponseError:
        return None
    return value


def _wrong_settings(server: Redis) -> Iterator[str]:
    for name, safe in DURABLE_SETTINGS.items():
        if (actual := _setting(server, name)) != safe:
            found = f"is '{actual}'" if actual else "cannot be read with CONFIG GET"
            yield f"{name} must be '{safe}' but {found}"


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except (RedisError, RedisClusterException) as error:
        raise StoreUnavailable(f"Redis store: {error}") from error
