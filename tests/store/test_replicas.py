"""Redis with replicas: what is acknowledged, and what a process believes after a rollback."""

import pytest

from lagcast.store import LossyStore, Outdated, StoreUnavailable
from lagcast_core.errors import InputError
from lagcast_service.backends import open_store, redis, redis_servers
from lagcast_service.streams.serving import ServedStream
from tests.store.rows import ramp, stored, table
from tests.support.redis_servers import REPLICATED, RedisCluster, RedisSentinel, RedisServer
from tests.support.server import eventually


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(redis_servers, "SURVEY_SECONDS", 0.05)


@pytest.fixture
def pair(tmp_path):
    with RedisServer(tmp_path, REPLICATED) as primary, RedisServer(tmp_path, REPLICATED) as replica:
        replica.follow(primary)
        yield primary, replica


def acknowledges(store, rows, **more):
    try:
        return store.append("s", table(rows), **more)
    except StoreUnavailable:
        return None


def test_without_its_replica_a_primary_takes_no_change_until_told_that_it_is_gone(pair):
    primary, replica = pair
    with open_store(primary.url) as store:
        store.append("s", table(ramp(0, 3)))
        assert replica.client.hgetall("lagcast:stream:s") == primary.client.hgetall(
            "lagcast:stream:s"
        )
    replica.client.replicaof("no", "one")
    eventually(lambda: not primary.replica_ports())
    with open_store(primary.url) as store:  # a process that never saw the replica
        for change in (
            lambda: store.append("s", table(ramp(3, 5))),
            lambda: store.put_settings("s", {"horizon": 2}),
            lambda: store.retract("s", stop=1),
            lambda: store.delete("s"),
        ):
            with pytest.raises(StoreUnavailable, match=r"0 of 1 replicas.*DEL lagcast:replicas"):
                change()
        assert (stored(store), store.head("s").settings) == (ramp(0, 3), {})
        primary.client.delete("lagcast:replicas")
        assert eventually(lambda: acknowledges(store, ramp(3, 5))).replaced == 0


def test_a_retry_is_not_acknowledged_before_the_replica_has_the_first_try(pair, monkeypatch):
    primary, replica = pair
    with open_store(primary.url) as store:
        store.create("s")
        with monkeypatch.context() as patch:
            patch.setattr(redis, "WAIT_MILLISECONDS", 50)
            replica.freeze()
            assert [acknowledges(store, ramp(0, 3), key="k") for _ in range(2)] == [None, None]
            replica.thaw()
        assert acknowledges(store, ramp(0, 3), key="k").repeated


def test_one_of_two_replicas_is_not_enough_unless_the_other_became_the_primary(pair, tmp_path):
    primary, replica = pair
    with RedisServer(tmp_path, REPLICATED) as promoted:
        promoted.follow(primary)
        with open_store(primary.url) as store:
            store.append("s", table(ramp(0, 3)))
            promoted.client.replicaof("no", "one")
            assert not acknowledges(store, ramp(3, 5))
        replica.follow(promoted)
        with open_store(promoted.url) as store:
            assert acknowledges(store, ramp(3, 5))


@pytest.mark.usefixtures("tiny_segments")
@pytest.mark.parametrize("later", [2, 3, 5], ids=["behind", "level", "ahead"])
def test_nothing_cached_outlives_a_rollback(tmp_path, later):
    """The same sequence numbers come to stand for other rows, as after a lossy failover."""
    with RedisServer(tmp_path) as server, open_store(server.url) as stale:
        stale.append("s", table(ramp(0, 10)))
        earlier, stream = server.client.dump("lagcast:stream:s"), ServedStream(stale, "s")
        for time in range(10, 13):
            stale.append("s", table(ramp(time, time + 1, "lost")))
        assert stream.view().ids.locations == ("a", "lost")
        server.client.restore("lagcast:stream:s", 0, earlier, replace=True)
        server.kill()
        server.start()
        with open_store(server.url) as fresh:
            for time in range(10, 10 + later):
                fresh.append("s", table(ramp(time, time + 1)))
            assert stream.view().ids.locations == ("a",)
            stale.retract("s", stop=1)
            assert stored(fresh) == stored(stale) == ramp(1, 10 + later)


def test_a_batch_from_one_primary_is_never_kept_for_the_head_of_another(pair, monkeypatch):
    """As when Sentinels that disagree are asked in turn."""
    old, new = pair
    with open_store(old.url, accept_loss=True) as deposed:
        deposed.append("s", table(ramp(0, 3)))
        eventually(lambda: new.client.hexists("lagcast:stream:s", "log"))
        new.client.replicaof("no", "one")
        deposed.append("s", table(ramp(3, 4, "lost")))
        with open_store(new.url, accept_loss=True) as writer, open_store(new.url) as reader:
            writer.append("s", table(ramp(3, 4)))
            snapshot = reader.snapshot("s")
            with monkeypatch.context() as patch, pytest.raises(Outdated):
                patch.setattr(reader.backend, "read", deposed.backend.read)
                list(snapshot.read())
            assert stored(reader) == ramp(0, 4)


def test_replicas_need_a_user_who_may_call_info(pair):
    primary, _ = pair
    primary.client.execute_command("ACL SETUSER app on >secret ~* +@all -info")
    with pytest.raises(LossyStore, match=r"\+info"):
        open_store(primary.url.replace("//", "//app:secret@"))


def test_sentinel_excuses_a_replica_that_is_down_but_not_the_last(tmp_path):
    with RedisSentinel(tmp_path) as sentinel:
        primary, first, second = sentinel.shard()
        with pytest.raises(InputError, match=r"redis\+sentinel://"):
            open_store(sentinel.sentinels[0].url)
        first.client.config_set("appendonly", "no")
        with pytest.raises(LossyStore, match="on a replica, appendonly"):
            open_store(sentinel.url)
        first.kill()
        sentinel.sentinels[0].kill()
        with open_store(sentinel.url) as store:
            eventually(lambda: acknowledges(store, ramp(0, 3)))
            second.kill()
            watcher = sentinel.sentinels[1].client
            eventually(lambda: all(one["is_sdown"] for one in watcher.sentinel_slaves("store")))
            assert not acknowledges(store, ramp(3, 5))
            second.start("--replicaof", "127.0.0.1", str(primary.port))
            eventually(lambda: acknowledges(store, ramp(3, 5)))


def test_a_cluster_goes_on_after_a_failover_and_never_promotes_the_stale_primary(tmp_path):
    with RedisCluster(tmp_path, replicated=True) as cluster, open_store(cluster.url) as store:
        store.append("s", table(ramp(0, 3)))
        old, new = cluster.shard("s")
        old.kill()
        eventually(lambda: acknowledges(store, ramp(3, 5)))
        new.kill()
        old.start()
        eventually(
            lambda: "Disconnected from master for longer" in (old.folder / "log").read_text()
        )
        assert not acknowledges(store, ramp(5, 6))
        new.start()
        eventually(lambda: acknowledges(store, ramp(5, 6)))
        assert stored(store) == ramp(0, 6)


def test_a_stream_is_followed_while_its_slot_moves(tmp_path):
    with RedisCluster(tmp_path) as cluster, open_store(cluster.url) as store:
        store.append("s", table(ramp(0, 3)))
        (source,) = cluster.shard("s")
        target = next(node for node in cluster.nodes if node is not source)
        ids = {node: node.client.execute_command("CLUSTER MYID") for node in (source, target)}
        slot = source.client.execute_command("CLUSTER KEYSLOT", "lagcast:stream:s")
        target.client.execute_command("CLUSTER SETSLOT", slot, "IMPORTING", ids[source])
        source.client.execute_command("CLUSTER SETSLOT", slot, "MIGRATING", ids[target])
        source.client.migrate("127.0.0.1", target.port, ["lagcast:stream:s"], 0, 60_000)
        store.append("s", table(ramp(3, 5)))
        for node in target, source:
            node.client.execute_command("CLUSTER SETSLOT", slot, "NODE", ids[target])
        store.append("s", table(ramp(5, 7)))
        assert stored(store) == ramp(0, 7)
