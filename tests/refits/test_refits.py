import asyncio
import math
import random
import sys
from pathlib import Path

import psutil
import pytest

from lagcast_service.backends import open_store
from lagcast_service.refits import processes
from lagcast_service.refits.schedule import needs_refit
from lagcast_service.refits.worker import Refits
from lagcast_service.streams.serving import ServedStream
from tests.store.rows import stored, table
from tests.support.redis_servers import RedisCluster, RedisServer
from tests.support.server import Server, eventually
from tests.support.workers import Worker, fitting_processes, wait_until_gone


def wave(start, stop, locations="abc"):
    noise = random.Random(start)
    return [
        (time, location, "v", math.sin(time / 2 + phase) + noise.gauss(0, 0.1))
        for time in range(start, stop)
        for phase, location in enumerate(locations)
    ]


def is_current(store, name):
    head = store.head(name)
    return head.model and head.model.revision == head.revision and head


@pytest.fixture
def refitting(tmp_path):
    """Run `scenario(store, refit_now)` in a thread, beside a worker on SQLite."""
    url = str(tmp_path / "store.db")

    async def run(scenario):
        loop = asyncio.get_running_loop()
        with open_store(url) as store:
            async with Refits(store, url) as refits:

                def refit_now(name):
                    return asyncio.run_coroutine_threadsafe(refits.refit_now(name), loop).result(
                        120
                    )

                await asyncio.to_thread(scenario, store, refit_now)

    return lambda scenario: asyncio.run(run(scenario))


def test_models_follow_data_settings_places_and_deletions(refitting):
    def scenario(store, refit_now):
        store.append("s", table(wave(0, 3)))
        head = refit_now("s")
        assert (head.model, head.attempt.error) == (None, None)
        changes = [
            lambda: store.append("s", table(wave(3, 150))),
            lambda: store.put_settings("s", {"horizon": 3, "retention": 120}),
            lambda: ServedStream(store, "s").set_places(edges=[["a", "b", 1.0]]),
            lambda: store.retract("s", locations=["c"]),
        ]
        for version, change in enumerate(changes, 1):
            change()
            assert eventually(lambda: is_current(store, "s")).model.version == version
        assert 149 - 120 <= stored(store)[0][0] <= 150 - 120
        assert refit_now("s").model.version == len(changes)
        store.retract("s")
        eventually(lambda: store.model("s") is None)

    refitting(scenario)


def test_a_stream_in_trouble_keeps_its_model_and_starves_no_other(refitting, monkeypatch):
    troubled = Path(__file__).with_name("troubled_fitter.py")
    monkeypatch.setattr(processes, "COMMAND", (sys.executable, str(troubled)))

    def scenario(store, refit_now):
        store.append("slow", table(wave(0, 100, ["hang"])))
        eventually(lambda: any(str(troubled) in p.cmdline() for p in psutil.Process().children()))
        for trouble, message in [("nan", "not finite"), ("crash", "ended with code -9")]:
            store.append(trouble, table(wave(0, 100)))
            good = refit_now(trouble).model
            store.append(trouble, table(wave(0, 100, [trouble])))
            head = refit_now(trouble)
            assert message in head.attempt.error and head.model == good is not None
            store.retract(trouble, locations=[trouble])
            assert refit_now(trouble).attempt.error is None
        assert store.head("slow").attempt is None

    refitting(scenario)
    assert not any(str(troubled) in process.cmdline() for process in psutil.Process().children())


def test_a_refit_is_warm_and_a_restart_serves_the_same_forecast(tmp_path):
    def post(rows):
        body = [dict(zip(("time", "location", "variable", "value"), r, strict=True)) for r in rows]
        server.http.post("/v1/streams/s/observations", json=body).raise_for_status()
        return server.http.post("/v1/streams/s/refit").raise_for_status().json()

    with Server(tmp_path) as server, open_store(server.store) as store:
        cold, warm = post(wave(0, 300)), post(wave(300, 301))
        assert (cold["solver"]["warm"], warm["solver"]["warm"]) == (False, True)
        before = store.head("s"), server.http.get("/v1/streams/s/forecast").json()
        orphans = fitting_processes(server.process)
        assert orphans and all(
            p.nice() > psutil.Process().nice() or p.nice() == 19 for p in orphans
        )
        server.process.kill()
        wait_until_gone(orphans)
        server.start().http.post("/v1/streams/s/refit").raise_for_status()
        assert (store.head("s"), server.http.get("/v1/streams/s/forecast").json()) == before


def test_a_killed_workers_refit_is_redone_on_a_cluster(tmp_path):
    with RedisCluster(tmp_path) as cluster, open_store(cluster.url) as store:
        store.append("s", table(wave(0, 100)))
        with Worker(tmp_path, cluster.url) as worker:
            orphans = eventually(lambda: fitting_processes(worker.process))
        wait_until_gone(orphans)
        assert store.head("s").attempt is None
        with Worker(tmp_path, cluster.url) as worker:
            eventually(lambda: is_current(store, "s"))
            worker.process.terminate()
            assert worker.process.wait(60) == 0


def test_a_refit_that_is_asked_for_overtakes_those_that_are_due(refitting):
    def scenario(store, refit_now):
        for number in range(100):
            store.append(f"queued-{number}", table(wave(0, 60)))
        eventually(lambda: store.head("queued-0").attempt)
        store.append("urgent", table(wave(0, 60)))
        before = sum(map(needs_refit, store.heads().values()))
        assert refit_now("urgent").model
        assert sum(map(needs_refit, store.heads().values())) > before / 2

    refitting(scenario)


def test_refits_work_for_a_user_without_info_or_channels(tmp_path):
    async def refit(url):
        with open_store(url) as store:
            store.append("s", table(wave(0, 60)))
            async with Refits(store, url, work=True) as refits:
                return await refits.refit_now("s")

    with RedisServer(tmp_path) as redis:
        url = redis.url.replace("//", "//app:secret@")
        redis.client.execute_command("ACL SETUSER app on >secret ~* +@all -info resetchannels")
        assert asyncio.run(refit(url)).model


def test_a_refit_without_a_worker_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("lagcast_service.refits.worker.NO_WORKER_SECONDS", 0.2)

    async def refit(store, url):
        async with Refits(store, url) as refits:
            await refits.refit_now("s")

    with RedisServer(tmp_path) as redis, open_store(redis.url) as store:
        store.append("s", table(wave(0, 100)))
        with pytest.raises(TimeoutError, match="lagcast worker"):
            asyncio.run(refit(store, redis.url))
