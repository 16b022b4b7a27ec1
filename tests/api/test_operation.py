"""The running service: restarts, replicas, outages, shutdown, metrics and idle streams."""

import http.client
import json
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from tests.api.samples import Stream, column, field, hour, reading
from tests.support.redis_servers import RedisServer
from tests.support.server import LAGCAST, Server, clean_environment, eventually


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return next(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def test_a_model_comes_by_itself_and_survives_kill_9_and_eviction(tmp_path):
    with Server(tmp_path, env={"LAGCAST_IDLE_SECONDS": "1"}) as server:
        stream = Stream(server, "s")
        stream.observe(field())
        eventually(lambda: stream.get()["state"] == "ready")
        observations, forecast = stream.get("/observations"), stream.get("/forecast")
        server.kill()
        server.start()
        assert (stream.get("/observations"), stream.get("/forecast")) == (observations, forecast)

        def has_left_memory():
            assert server.http.get("/v1/streams").json()[0]["series"] == 8  # as a dashboard polls
            return metric(server, "lagcast_streams_in_memory") == 0

        eventually(has_left_memory)
        assert stream.get("/forecast", start=1) == forecast


def test_replicas_agree_and_ride_out_an_outage(tmp_path):
    with (
        RedisServer(tmp_path) as redis,
        Server(tmp_path, store=redis.url) as first,
        Server(tmp_path, store=redis.url) as second,
    ):
        replicas = Stream(first, "s"), Stream(second, "s")
        for step in range(20):
            replicas[step % 2].observe([reading(step, value=step)])
            for replica in replicas if step >= 2 else ():
                assert replica.get("/forecast")[0]["origin"] == hour(step)
        replicas[0].put({"horizon": 2})
        assert len(replicas[1].get("/forecast")) == 2

        redis.kill()
        refused = first.http.post("/v1/streams/s/observations", json=[reading(20, value=20)])
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "2")
        replicas[1].get("/forecast", status=503)
        assert first.http.get("/readyz").status_code == 503
        assert first.http.get("/healthz").status_code == 200
        assert metric(first, "lagcast_store_up") == 0

        redis.start()
        eventually(lambda: all(s.http.get("/readyz").is_success for s in (first, second)))
        replicas[0].observe([reading(20, value=20)])
        assert column(replicas[1].get("/observations"), "value") == list(range(21))


def test_shutdown_finishes_the_write_under_way(tmp_path):
    body = json.dumps([reading(0)]).encode()
    with Server(tmp_path) as server:
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
        connection.request(
            "POST", "/v1/streams/s/observations", body[:9], {"Content-Length": len(body)}
        )
        server.http.get("/readyz")  # by its answer, the first request has been taken in
        server.process.terminate()
        eventually(lambda: not server.is_up())
        connection.send(body[9:])
        assert connection.getresponse().status == 200
        connection.close()
        assert server.process.wait(60) == 0


def test_a_port_in_use_is_a_one_line_error(server, tmp_path):
    env = clean_environment({"LAGCAST_PORT": str(server.port)})
    result = subprocess.run(
        [*LAGCAST, "serve"], env=env, cwd=tmp_path, capture_output=True, text=True
    )
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and f"port {server.port}" in line


def test_metrics_cover_ingest_latency_and_refits(server, fitted):
    fitted.get("/forecast")
    route = "/v1/streams/{stream}/forecast"
    assert metric(server, "lagcast_requests_total", route=route, status="200") >= 1
    assert metric(server, "lagcast_request_seconds_sum", route=route) > 0
    assert metric(server, "lagcast_ingested_observations_total", stream="fitted") == 2400
    assert metric(server, "lagcast_refit_seconds", stream="fitted") > 0
    assert metric(server, "lagcast_model_age_seconds", stream="fitted") > 0
    assert metric(server, "lagcast_refit_failures", stream="fitted") == 0


def test_ordinary_requests_log_no_warnings(tmp_path):
    with Server(tmp_path) as server:
        stream = Stream(server, "s")
        stream.observe([reading(0)])
        for route in "/forecast", "/total", "/series", "/history", "/observations":
            stream.get(route)
        assert {json.loads(line)["level"] for line in server.log().splitlines()} == {"INFO"}
