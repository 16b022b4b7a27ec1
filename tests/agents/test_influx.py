import gzip
import time

import pytest
from influxdb_client import InfluxDBClient, Point, WriteOptions
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException

from lagcast import limits
from lagcast_service.agents.line_protocol import read_lines
from tests.support.reading import rows_of, stored
from tests.support.server import Server

NEW_YEAR = 1_704_067_200


def write(server, bucket, body, **parameters):
    return server.http.post("/api/v2/write", params={"bucket": bucket, **parameters}, content=body)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("precision", "scale"), [("s", 1), ("ms", 10**3), ("ns", 10**9)])
def test_the_official_client(server, stream_name, precision, scale, packed):
    point = Point("air").tag("site", "a").tag("floor", "2").time(NEW_YEAR * scale, precision)
    point.field("co2", 412).field("open", True).field("state", "ok")
    with InfluxDBClient(server.url, token="unused", org="any", enable_gzip=packed) as client:
        assert client.ping()
        client.write_api(SYNCHRONOUS).write(stream_name, record=point)
    assert stored(server, stream_name) == [
        ("2024-01-01T00:00:00Z", "floor=2,site=a", "air.co2", 412),
        ("2024-01-01T00:00:00Z", "floor=2,site=a", "air.open", 1),
    ]
    (place,) = server.http.get(f"/v1/streams/{stream_name}/locations").json()
    assert (place["site"], place["floor"]) == ("a", "2")


def test_the_batching_client_with_a_token_feeds_a_forecast(tmp_path):
    lines = [f"cpu,host=a load=3.5 {(NEW_YEAR + 10 * step) * 10**9}" for step in range(50)]
    with Server(tmp_path, env={"LAGCAST_API_KEY": "a-long-enough-test-key"}) as server:
        with InfluxDBClient(server.url, token="a-long-enough-test-key", org="any") as client:
            with client.write_api(WriteOptions(batch_size=20)) as writer:
                writer.write("hosts", record=lines)
            with pytest.raises(ApiException, match="partial write") as partial:
                client.write_api(SYNCHRONOUS).write("hosts", record="cpu load=")
        with InfluxDBClient(server.url, token="wrong", org="any") as client:
            with pytest.raises(ApiException) as refused:
                client.write_api(SYNCHRONOUS).write("hosts", record=lines)
        (first,) = server.http.get("/v1/streams/hosts/forecast?horizon=1").json()
    assert (partial.value.status, refused.value.status) == (400, 401)
    assert (first["time"], first["mean"]) == ("2024-01-01T00:08:20Z", pytest.approx(3.5))


def test_a_bad_line_costs_only_itself(server, stream_name):
    body = f'# note\nm v=1 {NEW_YEAR}\n\nm v=NaN {NEW_YEAR + 1}\nm s="open\nm v=3 {NEW_YEAR + 2}\n'
    answer = write(server, stream_name, body, precision="s")
    assert (answer.status_code, answer.json()["code"]) == (400, "invalid")
    assert "2 dropped, the rest stored. The first: line 4" in answer.json()["message"]
    assert [row[3] for row in stored(server, stream_name)] == [1, 3]


def test_statuses_tell_telegraf_what_to_do(server, stream_name):
    too_large = gzip.compress(b"#" * limits.MIB) * (limits.MAX_DECOMPRESSED_BYTES // limits.MIB + 1)
    assert write(server, stream_name, too_large).status_code == 413
    assert write(server, stream_name, b"\x1f\x8b broken").status_code == 400
    assert write(server, "no/such name", "m v=1").status_code == 400
    assert "precision" in write(server, stream_name, f"m v=1 {NEW_YEAR}").json()["message"]
    assert write(server, stream_name, "").status_code == 204
    assert server.http.get(f"/v1/streams/{stream_name}").status_code == 404


def test_series_past_the_limit_do_not_cost_the_others(tmp_path):
    with Server(tmp_path, env={"LAGCAST_MAX_SERIES": "100"}) as server:
        assert write(server, "s", f"m,h=z v=1 {NEW_YEAR}", precision="s").status_code == 204
        lines = [f"m,h={at} v{at}=1 {NEW_YEAR}" for at in range(500)] + [
            f"m,h=z v=2 {NEW_YEAR + 9}"
        ]
        answer = write(server, "s", "\n".join(lines), precision="s")
        assert answer.status_code == 400
        assert "401 dropped" in answer.json()["message"] and "limit" in answer.json()["message"]
        assert [row[3] for row in stored(server, "s", location="h=z")] == [1, 2]


def test_a_retried_batch_of_events_counts_once(server, stream_name):
    server.http.put(f"/v1/streams/{stream_name}", json={"kind": "events"})
    for _ in range(2):
        write(server, stream_name, f"sale n=1 {NEW_YEAR}\nsale n=1 {NEW_YEAR}", precision="s")
    assert len(stored(server, stream_name)) == 2


def lines(body):
    readings = read_lines(body.encode(), "s", now := time.time_ns())
    assert not readings.dropped.count
    return readings.batch(), now


def test_different_tags_are_different_locations():
    tags = ["", ",src=a", ",dst=a", ",location=a", r",location=src\=a", r",a=b\,c\=d", ",a=b,c=d"]
    tags += [f",pod={'x' * 300}{end}" for end in "12"]
    batch, now = lines("\n".join(f"m{tag} v=1" for tag in tags))
    assert len(batch.observations.locations) == len(tags)
    assert {"all", "a", "src=a"} < set(batch.observations.locations)
    assert set(batch.observations.time) == {now}
    assert len(lines("m,a=1,b=2 v=1\nm,b=2,a=1 w=1")[0].observations.locations) == 1


def test_any_text_and_any_finite_number_is_read():
    body = b'm unit="\xb0C",tiny=2.964393875e-314,n=-3i,big=18446744073709551615u,off=FALSE,e=1e3 1'
    found = {row[2]: row[3] for row in rows_of(read_lines(body, "s", 0).batch())}
    assert found == {
        "m.tiny": 2.964393875e-314,
        "m.n": -3,
        "m.big": 2.0**64,
        "m.off": 0,
        "m.e": 1000,
    }


@pytest.mark.parametrize(
    "line",
    [b"m,t=\xb0 v=1", b"m \xb0=1", b"m", b"m v=", b"m,t v=1", b"m v=inf", b"m v=1_0", b"m v=1 x"],
)
def test_a_malformed_line_is_named_and_dropped(line):
    readings = read_lines(b"m v=1\n" + line, "s", 0)
    assert (len(readings.batch().observations), readings.dropped.count) == (1, 1)
    assert readings.dropped.first_cause.startswith("line 2")


def test_a_line_break_in_a_text_field_does_not_end_the_point():
    batch, _ = lines('m s="one\nm v=9 1\n\\"two\\"",v=1 1\r\nm v=2 2\r\n')
    assert [row[3] for row in rows_of(batch)] == [1, 2]
