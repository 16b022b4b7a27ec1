"""With the store down or full a write gets 503, and the service recovers by itself."""

import random
import subprocess
import sys

import psutil
import pytest

from tests.support.redis_servers import RedisServer
from tests.support.server import LAGCAST, Server, clean_environment, eventually, free_port

PATH = "/v1/streams/s/observations"


def rows(start, stop):
    values = random.Random(start)
    cells = {"location": "a", "variable": "v"}
    return [{"time": time, **cells, "value": values.random()} for time in range(start, stop)]


def assert_unavailable(response):
    assert response.status_code == 503 and int(response.headers["Retry-After"]) > 0


@pytest.mark.skipif(sys.platform != "linux", reason="changes another process's file size limit")
def test_a_full_disk(tmp_path):
    with Server(tmp_path) as server:
        server.http.post(PATH, json=rows(0, 5)).raise_for_status()
        process = psutil.Process(server.process.pid)
        unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
        room = (tmp_path / "lagcast.db-wal").stat().st_size + 20_000
        process.rlimit(psutil.RLIMIT_FSIZE, (room, unlimited[1]))
        assert_unavailable(server.http.post(PATH, json=rows(5, 20_000)))
        assert server.http.get(PATH).json() == rows(0, 5)
        assert server.http.get("/v1/streams/s/forecast").is_success
        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        assert server.http.post(PATH, json=rows(5, 20_000)).json()["replaced"] == 0
        server.kill()
        assert server.start().http.get(PATH).json() == rows(0, 5) + rows(5, 20_000)


def test_a_redis_outage_with_two_replicas(tmp_path):
    with (
        RedisServer(tmp_path) as redis,
        Server(tmp_path, store=redis.url) as one,
        Server(tmp_path, store=redis.url) as two,
    ):
        for time in range(5, 15):
            writer, reader = (one, two) if time % 2 else (two, one)
            writer.http.post(PATH, json=rows(time - 5, time + 1)).raise_for_status()
            assert reader.http.get("/v1/streams/s/forecast").json()[0]["origin"] == time
        before = one.http.get(PATH).json()
        redis.kill()
        assert_unavailable(one.http.post(PATH, json=rows(15, 20)))
        assert_unavailable(one.http.post("/v1/streams/s/refit"))
        assert [one.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        redis.start()
        eventually(lambda: one.http.get("/readyz").is_success)
        assert one.http.post(PATH, json=rows(15, 20)).is_success
        assert two.http.get(PATH).json() == before + rows(15, 20)


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_nothing_starts_on_a_lossy_redis(tmp_path, command):
    with RedisServer(tmp_path, options=[]) as redis:
        env = clean_environment({"LAGCAST_STORE": redis.url, "LAGCAST_PORT": str(free_port())})
        ended = subprocess.run([*LAGCAST, command], env=env, capture_output=True, timeout=120)
    assert ended.returncode == 1 and b"appendonly must be 'yes' but is 'no'" in ended.stderr
    assert b"Traceback" not in ended.stderr
