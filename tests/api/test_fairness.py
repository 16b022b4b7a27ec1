"""No stream and no request takes the service from the others."""

import asyncio
import json
import socket
import threading
import time
from contextlib import ExitStack

import pytest
from prometheus_client.parser import text_string_to_metric_families

from lagcast import limits
from lagcast_core.cancellation import checkpoint
from lagcast_service.backends import open_store
from lagcast_service.streams.fairness import expect
from lagcast_service.streams.streams import Streams
from tests.api.samples import Stream, column, field, reading
from tests.store.rows import ramp, table
from tests.support.server import Server, eventually


def send_and_hold(server, stack, request):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
    connection.sendall(request.replace("\n", "\r\n").encode())
    return connection


def answered(server, status):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = [s for f in families for s in f.samples if s.name == "lagcast_requests_total"]
    return sum(s.value for s in samples if s.labels["status"] == str(status))


def test_heavy_reads_hold_up_nothing_cheap_and_stop_when_they_are_cancelled(tmp_path):
    running, begun = threading.Semaphore(0), []

    def endless(view):
        expect(10**9)
        begun.append(view.name)
        running.release()
        while True:
            checkpoint()
            time.sleep(0.001)

    async def scenario(streams):
        heavy = [asyncio.create_task(streams.read("s", endless)) for _ in range(20)]
        assert await asyncio.to_thread(running.acquire, timeout=60)
        streams.store.append("s", table(ramp(9, 10)))
        assert await streams.read("s", lambda view: view.origin) == 9
        assert await streams.study("other", lambda view: view.origin) == 8
        for task in heavy:
            task.cancel()
        await asyncio.wait(heavy)  # each waits for its thread
        assert len(begun) <= 2

    with open_store(str(tmp_path / "store.db")) as store:
        for name in "s", "other":
            store.append(name, table(ramp(0, 9)))
        streams = Streams(store, remote=False, idle_seconds=60)
        asyncio.run(asyncio.wait_for(scenario(streams), 120))


def test_reads_whose_client_has_left_give_up_their_places(server, stream):
    stream.observe([reading(step, str(name)) for step in range(2) for name in range(1000)])
    before = answered(server, 499)
    with ExitStack() as clients:
        for _ in range(100):
            request = f"GET {stream.path}/forecast?horizon=1000 HTTP/1.1\nHost: localhost\n\n"
            send_and_hold(server, clients, request)
        assert len(stream.get("/forecast", location="7")) == 24
    eventually(lambda: answered(server, 499) == before + 100)


def test_one_stream_cannot_take_every_place(server, stream):
    before = answered(server, 503)
    request = (
        "POST /v1/streams/greedy/observations HTTP/1.1\nHost: localhost\nContent-Length: 9\n\n"
    )
    with ExitStack() as clients:
        for _ in range(limits.MAX_QUEUED_REQUESTS):
            send_and_hold(server, clients, request)
        eventually(lambda: answered(server, 503) >= before + limits.MAX_QUEUED_REQUESTS // 2)
        stream.observe([reading(0)])


def test_the_work_of_a_total_is_limited(stream):
    stream.observe([reading(0, str(name)) for name in range(limits.MAX_SUMMED_CELLS // 1000 + 1)])
    assert "for totals" in stream.get("/total", horizon=1000, status=413)["detail"]


def test_an_idle_connection_outlasts_the_pause_between_prometheus_sends(server):
    with ExitStack() as stack:
        connection = send_and_hold(server, stack, "GET /ping HTTP/1.1\nHost: localhost\n\n")
        assert connection.recv(1000).startswith(b"HTTP/1.1 204")
        connection.settimeout(6)
        with pytest.raises(TimeoutError):
            connection.recv(1)


def test_streams_that_cannot_be_read_stop_no_other_and_can_be_deleted(tmp_path):
    configs = {
        "damaged": [],
        "later-format": {"format": 99},
        "later-setting": {"format": 1, "incarnation": "x", "settings": {"of_a_later_release": 1}},
    }
    with open_store(str(tmp_path / "lagcast.db")) as store:
        for name, config in configs.items():
            store.stream(name).backend.commit(name, {}, {"config": json.dumps(config).encode()})
    with Server(tmp_path) as server:
        stream = Stream(server, "sound")
        stream.observe(field(60))
        eventually(lambda: stream.get()["state"] == "ready")
        states = column(server.http.get("/v1/streams").json(), "state")
        assert states == ["unreadable"] * len(configs) + ["ready"]
        assert 'lagcast_stored_observations{stream="sound"}' in server.http.get("/metrics").text
        for name in configs:
            Stream(server, name).send("DELETE", status=204)
            Stream(server, name).send("DELETE", status=404)
