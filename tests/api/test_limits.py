"""Each limit, tried on a service whose memory is capped."""

import gzip
import http.client
import io
import json
import sys
from contextlib import ExitStack, closing
from selectors import EVENT_READ, DefaultSelector

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lagcast import limits
from tests.api.samples import Stream, reading
from tests.support.server import Server, eventually

MEMORY_CAP = 2 << 30
STREAMS = 8


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    env = {"LAGCAST_MAX_STREAMS": str(STREAMS)}
    with Server(tmp_path_factory.mktemp("capped"), env=env) as server:
        if sys.platform == "linux":
            psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        yield server
        assert "out of memory" not in server.log()


@pytest.fixture
def stream(capped):
    yield Stream(capped, "s")
    for row in capped.http.get("/v1/streams").json():
        capped.http.delete(f"/v1/streams/{row['name']}")


def parquet(**columns):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink, compression="zstd")
    return sink.getvalue()


def zeros(count):
    return np.zeros(count, np.int8)


def start_post(server, length, first_bytes=b""):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
    connection.request(
        "POST", "/v1/streams/s/observations", first_bytes, {"Content-Length": length}
    )
    return closing(connection)


def one_step_of(count):
    return parquet(time=zeros(count), location=np.arange(count).astype(str), value=zeros(count))


TOO_MUCH = {
    "an undeclared long body": lambda: (b" " * limits.MIB for _ in range(65)),
    "long after gunzip": lambda: gzip.compress(b" " * (limits.MAX_DECOMPRESSED_BYTES + 1), 1),
    "rows": lambda: parquet(time=zeros(limits.MAX_ROWS + 1), value=zeros(limits.MAX_ROWS + 1)),
    "columns": lambda: json.dumps([{"time": 1} | dict.fromkeys(range(limits.MAX_COLUMNS + 1), 1)]),
    "cells of CSV": lambda: "time,value" + "," * 998 + "\n" + ("1,2" + "," * 998 + "\n") * 20_001,
    "id length": lambda: json.dumps([reading(0, "x" * (limits.MAX_ID_LENGTH + 1))]),
    "nesting": lambda: b"[" * 100_000 + b"]" * 100_000,
    "series": lambda: one_step_of(limits.MAX_SERIES + 1),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_a_write_past_a_limit_is_refused_and_stores_nothing(stream, case):
    response = stream.http.post(stream.path + "/observations", content=TOO_MUCH[case]())
    assert response.status_code in (413, 422), response.text
    assert response.json()["status"] == response.status_code
    stream.get(status=404)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'[{"time_column": ["\\ud800"]}]', 422),
        (b'[{"constants": {"\\ud800": "\\udfff"}}]', 422),
        (b"[%b{}]" % (b"{}," * 300_000), 422),
        (b"[%b{}]" % (b"{}," * 700_000), 413),
    ],
    ids=["a lone surrogate", "one in a key", "too many", "too long"],
)
def test_a_bad_list_of_layouts_is_refused(stream, body, status):
    stream.put({})
    headers = {"Content-Type": "application/json"}
    response = stream.http.put(stream.path + "/layouts", content=body, headers=headers)
    assert (response.status_code, stream.get("/layouts")) == (status, [])


def test_a_declared_long_body_is_refused_unread(capped):
    with start_post(capped, limits.MAX_BODY_BYTES + 1) as connection:
        assert connection.getresponse().status == 413


def test_the_number_of_streams_is_limited(capped, stream):
    for number in range(STREAMS):
        Stream(capped, f"s{number}").put({})
    assert "limit" in stream.observe([reading(0)], status=422)["detail"]
    stream.put({}, status=422)
    stream.put([{"location": "a"}], "/locations", status=422)
    Stream(capped, "s0").observe([reading(0)])


def test_a_wide_gap_in_time_costs_no_memory(stream):
    stream.put({"step": "1s"})
    years = (1971, 2000, 2024)
    stream.observe(
        [reading(0) | {"time": f"{y}-01-01T00:00:0{s}Z"} for y in years for s in range(3)]
    )
    assert len(stream.get("/forecast", horizon=1)) == 1


def test_the_rows_of_a_forecast_are_limited_however_short_the_ids(stream):
    names = [chr(0x100 + number % 1500) + chr(65 + number // 1500) for number in range(45_001)]
    stream.observe([{"time": 1, "location": name, "variable": "v", "value": 1} for name in names])
    assert "45,000,000" in stream.get("/forecast", horizon=1000, status=413)["detail"]


def test_the_size_of_an_answer_is_limited(stream):
    stream.observe([reading(step, str(name)) for step in range(2) for name in range(6000)])
    assert len(stream.get("/forecast", horizon=5)) == 30_000
    many = list(np.linspace(0.01, 0.99, 99))
    stream.get("/forecast", horizon=1000, quantile=many, status=413)
    stream.get("/explain", horizon=1000, status=413)
    stream.get("/total", horizon=1000, group_by="location", status=413)
    stream.get("/forecast", quantile=list(np.linspace(0.1, 0.9, 100)), status=422)
    assumed = [reading(2, str(name)) for name in range(limits.MAX_ASSUMPTIONS + 1)]
    stream.send("POST", "/scenario", assumed, status=413)


@pytest.mark.parametrize(
    ("count", "length"),
    [
        (limits.MAX_QUEUED_REQUESTS + 1, 2),
        (limits.MAX_QUEUED_BYTES // limits.MAX_BODY_BYTES + 1, limits.MAX_BODY_BYTES),
    ],
    ids=["requests", "bytes"],
)
def test_waiting_work_is_limited_but_health_checks_pass(capped, stream, count, length):
    almost_all = b" " * (length - 1)
    with ExitStack() as unfinished, DefaultSelector() as answers:
        for _ in range(count):
            connection = unfinished.enter_context(start_post(capped, length, almost_all))
            answers.register(connection.sock, EVENT_READ, connection)
        refused = answers.select(50)[0][0].data.getresponse()
        assert (refused.status, refused.headers["retry-after"]) == (503, "2")
        assert capped.http.get("/healthz").is_success
    eventually(lambda: capped.http.post(stream.path + "/observations", json=[]).is_success)
