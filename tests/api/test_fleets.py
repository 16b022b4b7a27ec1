"""Fleets through a real server: retiring, the limit on series, and replicas that must agree."""

from lagcast.store.archive import export_stream, import_stream
from lagcast_service.backends import open_store
from tests.api.samples import Stream, column, reading
from tests.support.redis_servers import RedisServer
from tests.support.server import Server, eventually
from tests.support.workers import Worker


def pods(steps, name, count):
    return [reading(step, f"{name}-{pod}", 1.25) for step in steps for pod in range(count)]


def summed(stream):
    return stream.get("/total", horizon=1)[0]["locations"]


def test_a_retired_series_leaves_the_total_until_it_reports_again(stream):
    stream.observe(pods(range(20), "pod", 3))
    stream.send("POST", "/retire", status=422)
    stream.send("POST", "/retire", location="nobody", status=404)
    assert stream.send("POST", "/retire", location="pod-0") == {"retired": 1}
    assert (summed(stream), column(stream.get("/series"), "ended")) == (2, [True, False, False])
    assert len(stream.get("/observations")) == 60
    stream.observe(pods([20], "pod", 3))
    assert summed(stream) == 3


def test_retiring_travels_in_an_export_and_goes_with_deleted_rows(server, stream, tmp_path):
    stream.observe(pods(range(20), "pod", 3))
    stream.send("POST", "/retire", location="pod-0")
    with open_store(server.store) as source, open_store(str(tmp_path / "copy.db")) as copy:
        export_stream(source.stream(stream.name), tmp_path / "export")
        import_stream(copy.stream("s"), tmp_path / "export")
        assert copy.snapshot("s").ends()[-1].locations == ("pod-0",)
    stream.send("DELETE", "/observations", all=True)
    stream.observe(pods(range(20), "pod", 3))
    assert summed(stream) == 3


def test_churn_never_fills_a_stream_but_growth_does(tmp_path):
    with Server(tmp_path, env={"LAGCAST_MAX_SERIES": "20"}) as server:
        stream = Stream(server, "s")
        stream.observe([row for at in range(0, 30, 5) for row in pods(range(at, at + 5), at, 20)])
        for step in range(30, 60):
            stream.observe(pods([step], f"v{step // 5}", 20))
            assert summed(stream) == 20
        refusal = stream.observe(pods([59], "more", 1), status=413)
        assert "limit of 20 series" in refusal["detail"]
        stream.send("POST", "/retire", location="v11-0")
        stream.observe(pods([59], "more", 1))


def test_a_replica_that_followed_agrees_with_one_that_starts_after_rows_expired(tmp_path):
    with (
        RedisServer(tmp_path) as redis,
        Worker(tmp_path, redis.url),
        Server(tmp_path, store=redis.url) as first,
        Server(tmp_path, store=redis.url) as second,
    ):
        stream = Stream(first, "s")
        stream.put({"retention": "20d"})
        for steps in range(0, 400), range(400, 700, 6), range(700, 1000, 6):
            stream.observe(pods(steps, steps.start, 3))
            stream.get()
        eventually(lambda: stream.get()["model_is_current"])
        answers = [
            (
                Stream(server, "s").get() | {"model_age_seconds": 0},
                Stream(server, "s").get("/forecast"),
            )
            for server in (first, second)
        ]
    assert answers[0] == answers[1]
    assert answers[0][0]["step"] == "6h"
