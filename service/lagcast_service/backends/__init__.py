"""The databases that a store can live in."""

from pathlib import Path

from lagcast.store import Store
from lagcast_core.errors import InputError
from lagcast_service.backends.sqlite import SqliteBackend

REDIS_SCHEMES = [
    scheme + kind for kind in ("", "+sentinel", "+cluster") for scheme in ("redis", "rediss")
]


def is_shared(url: str) -> bool:
    """Whether several processes serve this store together, as opposed to a SQLite file."""
    return "://" in url


def open_store(url: str, *, accept_loss: bool = False) -> Store:
    """`url` is the path of a SQLite file, or a Redis URL."""
    if not is_shared(url):
        return Store(SqliteBackend(Path(url).absolute()))
    if url.partition("://")[0] not in REDIS_SCHEMES:
        schemes = ", ".join(f"{scheme}://" for scheme in REDIS_SCHEMES)
        raise InputError(f"a store is a file or a URL that starts with one of {schemes}")
    from lagcast_service.backends.redis import RedisBackend

    return Store(RedisBackend(url, accept_loss=accept_loss))
