"""What is particular to one backend: refusing to open, outages and a full store."""

import sqlite3
from contextlib import closing

import pytest

from lagcast.store import LossyStore, StoreUnavailable, UnreadableStore
from lagcast_core.errors import InputError
from lagcast_service.backends import open_store
from tests.store.rows import ramp, stored, table
from tests.support.redis_servers import DURABLE, RedisCluster, RedisServer
from tests.support.server import eventually, free_port


@pytest.mark.parametrize(
    "setting, value",
    [
        ("appendonly", "no"),
        ("appendfsync", "everysec"),
        ("no-appendfsync-on-rewrite", "yes"),
        ("maxmemory-policy", "allkeys-lru"),
    ],
)
def test_a_lossy_redis_is_refused_by_name_unless_accepted(tmp_path, setting, value):
    with RedisServer(tmp_path, [*DURABLE, f"--{setting}", value]) as redis:
        with pytest.raises(LossyStore, match=f"{setting} must be '.*' but is '{value}'"):
            open_store(redis.url)
        open_store(redis.url, accept_loss=True).close()


def test_a_redis_that_hides_its_settings_is_refused(tmp_path):
    with RedisServer(tmp_path, [*DURABLE, "--rename-command", "CONFIG", ""]) as redis:
        with pytest.raises(LossyStore, match="cannot be read"):
            open_store(redis.url)


def test_every_node_of_a_cluster_is_checked(redis_cluster):
    node = redis_cluster.nodes[2].client
    node.config_set("appendfsync", "no")
    try:
        with pytest.raises(LossyStore, match="appendfsync"):
            open_store(redis_cluster.url)
    finally:
        node.config_set("appendfsync", "always")


def test_a_cluster_node_is_not_taken_for_a_single_server(redis_cluster):
    with pytest.raises(InputError, match=r"redis\+cluster://"):
        open_store(redis_cluster.nodes[0].url)


def test_no_error_shows_the_password(tmp_path):
    with RedisServer(tmp_path, [*DURABLE, "--requirepass", "right-secret"]) as redis:
        open_store(redis.url.replace("//", "//:right-secret@")).close()
        for url in [
            redis.url.replace("//", "//:wrong-secret@"),
            f"redis://:secret@127.0.0.1:{free_port()}",
            f"redis+cluster://:secret@127.0.0.1:{free_port()}",
            "redis://:secret/with-a-slash@127.0.0.1",
            "postgres://user:secret@127.0.0.1",
        ]:
            with pytest.raises((StoreUnavailable, InputError)) as refusal:
                open_store(url)
            assert "secret" not in str(refusal.value)


def test_a_cluster_spreads_streams_and_comes_back_from_a_node_crash(tmp_path):
    names = [f"stream-{number}" for number in range(12)]
    with RedisCluster(tmp_path) as cluster, open_store(cluster.url) as store:

        def refused(rows):
            failed = []
            for name in names:
                try:
                    store.append(name, table(rows))
                except StoreUnavailable:
                    failed.append(name)
            return failed

        assert not refused(ramp(0, 3))
        assert all(node.client.dbsize() for node in cluster.nodes)
        cluster.nodes[0].kill()
        assert refused(ramp(3, 5))
        with pytest.raises(StoreUnavailable):
            store.ping()
        cluster.nodes[0].start()
        eventually(lambda: not refused(ramp(3, 5)))
        assert all(stored(store, name) == ramp(0, 5) for name in names)


def test_a_cluster_that_is_down_is_not_ready_though_every_node_answers(tmp_path):
    with RedisCluster(tmp_path) as cluster, open_store(cluster.url) as store:
        store.ping()
        for node in cluster.nodes:
            node.client.execute_command("CLUSTER DELSLOTS", 0)
        eventually(
            lambda: (
                not any(n.client.cluster("INFO")["cluster_state"] == "ok" for n in cluster.nodes)
            )
        )
        with pytest.raises(StoreUnavailable):
            store.ping()


def test_a_full_redis_refuses_writes_but_lets_data_be_deleted(tmp_path):
    with RedisServer(tmp_path) as redis, open_store(redis.url) as store:
        store.append("s", table(ramp(0, 3)))
        store.append("spare", table(ramp(0, 3)))
        redis.client.config_set("maxmemory", 1)
        with pytest.raises(StoreUnavailable, match="maxmemory"):
            store.append("s", table(ramp(3, 5)))
        assert stored(store) == ramp(0, 3)
        assert store.retract("spare", stop=1) == 1
        assert store.delete("spare")
        redis.client.config_set("maxmemory", 0)
        assert store.append("s", table(ramp(3, 5))).replaced == 0


def test_another_programs_file_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE theirs (x)")
    (tmp_path / "data.csv").write_text("time,value\n" * 100)
    for path in tmp_path / "other.db", tmp_path / "data.csv":
        before = path.read_bytes()
        with pytest.raises((UnreadableStore, StoreUnavailable), match=path.name):
            open_store(str(path))
        assert path.read_bytes() == before


def test_a_backup_of_a_live_sqlite_store_is_a_store(tmp_path):
    live, backup = tmp_path / "live.db", tmp_path / "backup.db"
    with open_store(str(live)) as store, closing(sqlite3.connect(live)) as connection:
        store.append("s", table(ramp(0, 3)))
        connection.execute("VACUUM INTO ?", [str(backup)])
    with open_store(str(backup)) as store, closing(sqlite3.connect(backup)) as connection:
        assert stored(store) == ramp(0, 3)
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
