"""The three ways to run Redis: which server has a key, and how many replicas must confirm a write.

A failover may promote any replica, so a write is safe only once all of them have it. One that has
dropped off still counts, as it may be the very one that is promoted. Sentinel and a cluster choose
the replica that is furthest ahead, so there one is excused once they agree that it is down, as
long as another confirms.
"""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from threading import Lock
from typing import Any, Generic, NamedTuple, Protocol, TypeVar
from urllib.parse import parse_qsl, unquote, urlencode

from redis import Redis, RedisCluster
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException, RedisError
from redis.retry import Retry

from lagcast.store import StoreUnavailable
from lagcast_core.errors import InputError

T = TypeVar("T")

REPLICAS_KEY = "lagcast:replicas"
SURVEY_SECONDS = 1.0
SENTINEL_PORT = 26379

# Sets `id`, which names this server's history and changes with every promotion and restart, the
# one before it, and the addresses of the replicas that are `online`.
REPLICATION = """
local info = redis.call('INFO', 'replication')
if string.find(info, 'role:slave', 1, true) then
    return redis.error_reply('READONLY this server is a replica')
end
local id = string.match(info, 'master_replid:(%x+)') or ''
local earlier_id = string.match(info, 'master_replid2:(%x+)')
local online = {}
for host, port in string.gmatch(info, 'ip=([^,]*),port=(%d+),state=online') do
    table.insert(online, host .. ':' .. port)
end
"""
# The most replicas that the primary has had, less one for each that was promoted.
_COUNT_REPLICAS = f"""{REPLICATION}
local noted = redis.call('HMGET', KEYS[1], 'count', 'id')
local count = tonumber(noted[1]) or 0
if noted[2] == earlier_id and count > 1 then count = count - 1 end
count = math.max(count, #online)
if count > 0 and (count ~= tonumber(noted[1]) or id ~= noted[2]) then
    redis.call('DEL', KEYS[1])
    redis.call('HSET', KEYS[1], 'count', count, 'id', id)
end
return count
"""

_OPTIONS: dict[str, Any] = {
    "retry": Retry(NoBackoff(), 0),  # a resent commit that had been applied would look like a race
    "socket_connect_timeout": 2,
    "socket_timeout": 10,
    "max_connections": 1000,
}


class Needed(NamedTuple):
    """How many replicas must confirm a write. One that is `excused` cannot stand in for another."""

    replicas: int
    excused: frozenset[str] = frozenset()  # addresses

    @classmethod
    def of(cls, up: int, down: Collection[str]) -> "Needed":
        return cls(up, frozenset(down)) if up else cls(min(len(down), 1))


class Servers(Protocol):
    forgetting: str  # how to say that a replica is gone for good

    def primary(self, key: str) -> Redis: ...

    def primaries(self) -> list[Redis]: ...

    def successors(self) -> Iterator[Redis]:
        """The replicas that may be promoted, as far as they are known."""
        ...

    def replicas_needed(self, primary: Redis, online: int = 0) -> Needed:
        """`online` is how many it was just seen to have."""
        ...

    def look_again(self) -> None:
        """After a failure, which may mean that the primary has changed."""
        ...

    def close(self) -> None: ...


def connect(url: str) -> Servers:
    scheme, _, rest = url.partition("://")
    plain, _, kind = scheme.partition("+")
    try:
        kinds: dict[str, Callable[[str], Servers]] = {"cluster": Cluster, "sentinel": Sentinels}
        return kinds.get(kind, OneAddress)(f"{plain}://{rest}")
    except InputError:
        raise
    except ValueError:  # whose text can quote the password
        raise InputError("the Redis URL is malformed; percent-encode its password") from None


class _ShortCache(Generic[T]):
    """An answer that is asked for again once it is a second old."""

    def __init__(self) -> None:
        self._lock, self._until = Lock(), 0.0

    def get(self, ask: Callable[[], T]) -> T:
        if time.monotonic() >= self._until:
            # Threads that queue behind a question that hangs would each ask it again.
            if not self._lock.acquire(timeout=_OPTIONS["socket_connect_timeout"]):
                raise StoreUnavailable("Redis store: its servers do not answer")
            try:
                if time.monotonic() >= self._until:
                    self._value = ask()
                    self._until = time.monotonic() + SURVEY_SECONDS
            finally:
                self._lock.release()
        return self._value

    def forget(self) -> None:
        self._until = 0.0


class OneAddress:
    """It always leads to the primary. Nobody else lists the replicas, so a key counts them."""

    forgetting = f"DEL {REPLICAS_KEY}"

    def __init__(self, url: str) -> None:
        self._client = Redis.from_url(url, **_OPTIONS)
        self._count: _ShortCache[int] = _ShortCache()

    def primary(self, key: str) -> Redis:
        return self._client

    def primaries(self) -> list[Redis]:
        return [self._client]

    def successors(self) -> Iterator[Redis]:
        return iter(())

    def replicas_needed(self, primary: Redis, online: int = 0) -> Needed:
        def count() -> int:
            return int(primary.eval(_COUNT_REPLICAS, 1, REPLICAS_KEY))

        if online > self._count.get(count):
            self._count.forget()
        return Needed(self._count.get(count))

    def look_again(self) -> None:
        self._count.forget()
        self._client.connection_pool.disconnect(inuse_connections=False)  # to resolve the name anew

    def close(self) -> None:
        self._client.close()


class Sentinels:
    """`redis://[USER:PASSWORD@]HOST:PORT,HOST:PORT/NAME[/DB]`, with the Sentinels' addresses."""

    forgetting = "SENTINEL RESET on each Sentinel"

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        rest, _, query = rest.partition("?")
        user, at, rest = rest.rpartition("@")
        hosts, name, database = [*rest.split("/"), "", ""][:3]
        if not (hosts and name):
            raise InputError("give Sentinel's URL as redis+sentinel://HOST:PORT,HOST:PORT/NAME")
        options = dict(parse_qsl(query))
        login = {
            field: options.pop(f"sentinel_{field}", None) for field in ("username", "password")
        }
        query = urlencode(options)
        self._name = unquote(name)
        self._around_address = f"{scheme}://{user}{at}", f"/{database or 0}?{query}"
        self._sentinels = [
            Redis.from_url(
                f"{scheme}://{host}?{query}",
                **_OPTIONS | login | {"port": SENTINEL_PORT, "socket_timeout": 1},
            )
            for host in hosts.split(",")
        ]
        self._clients: dict[str, Redis] = {}
        self._survey: _ShortCache[tuple[Redis, list[Redis], Needed]] = _ShortCache()
        self._last: tuple[Redis, list[Redis], Needed] | None = None

    def primary(self, key: str) -> Redis:
        return self._survey.get(self._ask)[0]

    def primaries(self) -> list[Redis]:
        return [self.primary("")]

    def successors(self) -> Iterator[Redis]:
        return iter(self._survey.get(self._ask)[1])

    def replicas_needed(self, primary: Redis, online: int = 0) -> Needed:
        named, _, needed = self._survey.get(self._ask)
        if named is not primary:
            raise StoreUnavailable("Redis store: the primary has just changed")
        return needed

    def look_again(self) -> None:
        self._survey.forget()

    def close(self) -> None:
        for client in [*self._sentinels, *self._clients.values()]:
            client.close()

    def _ask(self) -> tuple[Redis, list[Redis], Needed]:
        """The primary, its replicas and how many are needed, according to most of the Sentinels."""
        answers: list[tuple[Any, Any]] = []
        majority, failure = len(self._sentinels) // 2 + 1, None
        for sentinel in list(self._sentinels):
            try:
                asked: Any = sentinel
                answers.append(
                    (asked.sentinel_master(self._name), asked.sentinel_slaves(self._name))
                )
            except RedisError as error:
                failure = error
                self._sentinels.remove(sentinel)
                self._sentinels.append(sentinel)
            if len(answers) == majority:
                break
        if not answers:
            if self._last is None:
                raise StoreUnavailable(f"Redis store: no Sentinel names the primary: {failure}")
            primary, known, _ = self._last  # without Sentinels, nobody fails it over
            return primary, known, Needed(len(known))
        newest = max(int(primary["config-epoch"]) for primary, _ in answers)
        current = [answer for answer in answers if int(answer[0]["config-epoch"]) == newest]
        listed = [one for _, replicas in current for one in replicas]
        # One server may be listed under two addresses.
        names = {one["name"]: one["runid"] for one in listed if one["runid"]}
        servers = {one["name"]: one for one in listed}
        agreed = len(answers) == majority
        up = {one["name"] for one in listed if not (one["is_sdown"] and agreed)}
        needed = Needed.of(len({names.get(name, name) for name in up}), servers.keys() - up)
        self._last = self._client(current[0][0]), [*map(self._client, servers.values())], needed
        return self._last

    def _client(self, server: dict[str, Any]) -> Redis:
        host = f"[{server['ip']}]" if ":" in server["ip"] else server["ip"]
        if (address := f"{host}:{server['port']}") not in self._clients:
            self._clients[address] = Redis.from_url(address.join(self._around_address), **_OPTIONS)
        return self._clients[address]


class Cluster:
    """A primary that has just been promoted may go without replicas. That is safe here, as a
    cluster never promotes a server that has not yet been in step with its primary.
    """

    forgetting = "CLUSTER FORGET on each node"

    def __init__(self, url: str) -> None:
        self._client: Any = RedisCluster.from_url(url, **_OPTIONS)
        self._needed: dict[int, _ShortCache[Needed]] = {}
        self._stale, self._looking = False, Lock()

    def primary(self, key: str) -> Redis:
        self._refresh()
        return self._connection(self._client.get_node_from_key(key))

    def primaries(self) -> list[Redis]:
        self._refresh()
        return [*map(self._connection, self._client.get_primaries())]

    def successors(self) -> Iterator[Redis]:
        return map(self._connection, self._client.get_replicas())

    def at(self, host: str, port: int) -> Redis:
        """Where a redirection leads."""
        if (node := self._client.get_node(host, port)) is None:
            self.look_again()
            raise StoreUnavailable("Redis store: the stream is being moved to a new node")
        return self._connection(node)

    def replicas_needed(self, primary: Redis, online: int = 0) -> Needed:
        def count() -> Needed:
            # Given as two words, it comes back as text. The parsed form merges nodes by address.
            listing = primary.execute_command("CLUSTER", "NODES")  # type: ignore[no-untyped-call]
            nodes = [line.split() for line in listing.decode().splitlines()]
            own = next(node[0] for node in nodes if "myself" in node[2])
            replicas = [
                (node[1].partition("@")[0], node[2].split(",")) for node in nodes if node[3] == own
            ]
            if all("nofailover" in flags for _, flags in replicas):
                return Needed(0)
            down = [address for address, flags in replicas if "fail" in flags]
            return Needed.of(len(replicas) - len(down), down)

        return self._needed.setdefault(id(primary), _ShortCache()).get(count)

    def look_again(self) -> None:
        self._stale, self._needed = True, {}

    def close(self) -> None:
        self._client.close()

    def _connection(self, node: Any) -> Redis:
        client: Redis = self._client.get_redis_connection(node)
        return client

    def _refresh(self) -> None:
        """One thread at a time, while the others go on with the shards that have not moved."""
        if self._stale and self._looking.acquire(blocking=False):
            try:
                with suppress(RedisError, RedisClusterException):
                    self._stale = False
                    self._client.nodes_manager.initialize()
            finally:
                self._looking.release()
