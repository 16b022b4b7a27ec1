"""Remote write with requests made here, so that each sample's time and order can be chosen."""

import struct

import pyarrow as pa
import pytest

from lagcast.store.memos import Memos
from lagcast_service.agents.prometheus import TYPES_MEMO
from lagcast_service.agents.remote_write import TYPES, messages
from lagcast_service.backends import open_store
from tests.support.reading import stored
from tests.support.redis_servers import RedisServer
from tests.support.server import Server, eventually

START = 1_704_067_200_000
(STALE,) = struct.unpack(">d", bytes.fromhex("7ff0000000000002"))
TYPE_NUMBERS = {name: number for number, name in TYPES.items()}


def send(server, stream, types=None, job="web", **metrics):
    """Each metric maps seconds to values."""
    request = messages()["Request"]()
    for name, samples in metrics.items():
        series = messages()["Series"]()
        series.labels.add(name="__name__", value=name)
        series.labels.add(name="job", value=job)
        for second, value in samples.items():
            series.samples.add(timestamp=START + 1000 * second, value=value)
        request.series.append(series.SerializeToString())
    for family, kind in (types or {}).items():
        request.metadata.add(family=family, type=TYPE_NUMBERS[kind])
    body = pa.compress(request.SerializeToString(), "snappy", asbytes=True)
    return server.http.post(f"/v1/streams/{stream}/prometheus", content=body)


def values(server, stream):
    found = {}
    for time, _, variable, value in stored(server, stream):
        found.setdefault(variable, {})[int(time[17:19])] = value
    return found


def test_rates_across_batches_resets_retries_and_stale_markers(server, stream_name):
    batches = [{0: 100}, {10: 120, 20: 150}, {10: 120, 20: 150}, {0: 100}, {30: 40}, {35: STALE}]
    for samples in [*batches, {50: 140}]:
        assert send(server, stream_name, hits_total=samples, level=samples).status_code == 204
    assert values(server, stream_name) == {
        "hits_total": {10: 2, 20: 3, 30: 4, 50: 5},
        "level": {0: 100, 10: 120, 20: 150, 30: 40, 50: 140},
    }
    assert {row[1] for row in stored(server, stream_name)} == {"job=web"}


def test_a_stale_marker_ends_a_series_at_once_and_a_sample_revives_it(server, stream_name):
    def total():
        (row,) = server.http.get(f"/v1/streams/{stream_name}/total?horizon=1").json()
        return int(row["origin"][17:19]), row["locations"]

    for job in "abcd":
        send(server, stream_name, job=job, level=dict.fromkeys(range(21), 1.25))
    send(server, stream_name, job="a", level={21: 1.25})
    send(server, stream_name, job="b", level={21: float("nan")})
    assert total() == (20, 4)
    for job in "bcd":
        assert send(server, stream_name, job=job, level={21: STALE}).status_code == 204
    assert total() == (21, 1)
    send(server, stream_name, job="d", level={22: 1.75})
    assert total() == (22, 2)


def test_a_sample_from_a_wrong_clock_does_not_stop_the_rates(server, stream_name):
    for samples in {10**8: 5}, {0: 10}, {10: 20}:
        send(server, stream_name, hits_total=samples)
    assert values(server, stream_name) == {"hits_total": {10: 1}}


def test_rates_across_replicas_a_restart_and_an_outage(tmp_path):
    with (
        RedisServer(tmp_path) as redis,
        Server(tmp_path, store=redis.url) as first,
        Server(tmp_path, store=redis.url) as second,
    ):
        send(first, "web", hits_total={0: 0})
        send(second, "web", hits_total={10: 10})
        send(first, "web", hits_total={10: 10})
        first.kill()
        first.start()
        send(first, "web", hits_total={20: 30})
        redis.kill()
        assert send(second, "web", hits_total={30: 60}).status_code == 503
        influx = second.http.post("/api/v2/write?bucket=web", content="m v=1")
        assert (influx.status_code, "retry-after" in influx.headers) == (503, True)
        redis.start()
        eventually(lambda: send(second, "web", hits_total={30: 60}).is_success)
        assert values(second, "web") == {"hits_total": {10: 1, 20: 2, 30: 3}}


def test_names_and_metadata_tell_counters_from_gauges(server, stream_name):
    assert send(server, stream_name, {"sent": "counter", "disks_total": "gauge"}).status_code == 204
    names = ["sent", "disks_total", "wait_sum", "wait_count", "wait_bucket", "thread_count"]
    send(server, stream_name, **{name: {0: 10, 10: 30} for name in names})
    last = {name: found[10] for name, found in values(server, stream_name).items()}
    assert last == dict(zip(names, [2, 30, 2, 2, 2, 30], strict=True))


def test_late_metadata_never_mixes_rates_with_values(server, stream_name):
    send(server, stream_name, sent={0: 10}, disks_total={0: 4, 10: 4})
    send(server, stream_name, {"sent": "counter", "disks_total": "gauge"})
    send(server, stream_name, sent={10: 20, 20: 40}, disks_total={20: 4})
    assert values(server, stream_name) == {
        "sent": {0: 10},
        "sent:rate": {20: 2},
        "disks_total": {10: 0},
        "disks_total:value": {20: 4},
    }


@pytest.mark.parametrize("metadata_first", [False, True])
def test_a_counters_metadata_leaves_the_gauge_of_its_name_alone(
    server, stream_name, metadata_first
):
    gauges = dict.fromkeys(["go_memstats_alloc_bytes", "classes_loaded", "sessions"], "counter")
    send(server, stream_name, gauges if metadata_first else None)
    for time in 0, 20:
        rising, dipping = {time: 50 + time, time + 10: 60 + time}, {time: 50, time + 10: 45}
        metrics = dict(zip(gauges, [rising, rising, dipping], strict=True))
        send(server, stream_name, **metrics, classes_loaded_total=rising)
        send(server, stream_name, gauges)
    found = values(server, stream_name)
    assert found.pop("classes_loaded_total") == {10: 1, 20: 1, 30: 1}
    assert [list(one.values()) for one in found.values()] == [[50, 60, 70, 80]] * 2 + [[50, 45] * 2]


def test_an_unusable_series_costs_only_itself(server, stream_name):
    answer = send(server, stream_name, ratio={0: float("inf")}, level={0: 1}, **{"": {0: 1}})
    assert (answer.status_code, "2 dropped" in answer.json()["detail"]) == (400, True)
    assert values(server, stream_name) == {"level": {0: 1}}


def test_a_refused_request_leaves_no_stream_and_no_types(server, stream_name):
    path = f"/v1/streams/{stream_name}"
    refused = send(server, stream_name, {"level": "counter"}, level={0: float("inf")})
    assert (refused.status_code, server.http.get(path).status_code) == (400, 404)
    server.http.post(f"{path}/observations", json=[{"time": 1, "location": "a", "value": 1}])
    assert send(server, stream_name, {"level": "counter"}, level={0: 1}).status_code == 400
    with open_store(server.store) as store:
        assert Memos(store, stream_name).read([TYPES_MEMO]) == {TYPES_MEMO: None}


@pytest.mark.parametrize(
    ("body", "content_type", "status"),
    [
        (b"not snappy", "application/x-protobuf", 400),
        (b"\x02\x04\xff\xff", "application/x-protobuf", 400),
        (b"\xff\xff\xff\x7f", "application/x-protobuf", 413),
        (b"\0", "application/x-protobuf;proto=io.prometheus.write.v2.Request", 415),
        (b"\0", "application/x-protobuf", 204),
    ],
)
def test_what_cannot_succeed_is_not_to_be_retried(server, stream_name, body, content_type, status):
    path, headers = f"/v1/streams/{stream_name}", {"Content-Type": content_type}
    assert (
        server.http.post(f"{path}/prometheus", content=body, headers=headers).status_code == status
    )
    assert server.http.get(path).status_code == 404
