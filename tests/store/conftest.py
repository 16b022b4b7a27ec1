import pytest

from lagcast.store import MemoryBackend, Store, compaction, deletion, models
from lagcast_service.backends import open_store
from tests.support.redis_servers import RedisCluster, RedisServer


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def redis_cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(params=["memory", "sqlite", "redis_server", "redis_cluster"])
def connect(request, tmp_path):
    """Opens one store, each time as a further process would."""
    if request.param == "memory":
        backend = MemoryBackend()
        return lambda: Store(backend)
    if request.param == "sqlite":
        return lambda: open_store(str(tmp_path / "store.db"))
    url = request.getfixturevalue(request.param).url
    return lambda: open_store(url)


@pytest.fixture
def store(connect):
    with connect() as opened:
        yield opened
        for name in opened.names():
            opened.delete(name)
        assert opened.names() == []


@pytest.fixture
def other(connect):
    """The same store, as a second process sees it."""
    with connect() as opened:
        yield opened


@pytest.fixture
def tiny_segments(monkeypatch):
    sizes = dict(LOG_BATCHES=4, LOG_ROWS=60, SEGMENT_ROWS=20, SEGMENT_PIECES=3)
    for name, size in sizes.items():
        monkeypatch.setattr(compaction, name, size)
    monkeypatch.setattr(deletion, "REWRITE_ROWS", 50)
    monkeypatch.setattr(models, "PART_BYTES", 200)
