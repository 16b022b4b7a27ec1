"""Kill the API, the worker and Redis at random moments while writers post, then check every row.

python -m tests.faults.killing --store redis --kills 200
"""

import argparse
import io
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pyarrow.parquet as pq

from lagcast_service.store import StoreUnavailable, open_store
from lagcast_service.store.compaction import log_is_long
from tests.support.redis_servers import RedisCluster, RedisServer
from tests.support.server import Server, eventually
from tests.support.workers import Worker, fitting_processes, wait_until_gone

STREAMS = ("readings", "events")
WRITERS = 6
REQUEST_ROWS = (1, 5, 20, 200)


class Writer:
    """Posts to locations of its own, so that it alone knows what they must hold."""

    def __init__(self, url, number, seed):
        self.rng = random.Random(f"{seed}/{number}")
        self.stream = "events" if number % 3 == 2 else "readings"
        self.url = f"{url}/v1/streams/{self.stream}/observations"
        self.name = f"w{number}"
        self.held = {}  # what identifies a row -> the row
        self.abandoned = []  # requests that got no answer and were not retried
        self.counts = Counter()

    def run(self, stop):
        with httpx.Client(timeout=120, trust_env=False) as http:
            while not stop.is_set():
                self.counts["requests"] += 1
                if self.rng.random() < 0.2:
                    self._post_once(http)
                else:
                    self._post_until_acknowledged(http)

    def _post_until_acknowledged(self, http):
        rng, now = self.rng, self.counts["requests"] * 10
        reach = rng.choice([10, 10, 10, now])  # mostly new steps, at times late corrections
        rows = [
            (now - rng.randrange(reach), f"{self.name}-{rng.randrange(4)}", rng.random())
            for _ in range(rng.choice(REQUEST_ROWS))
        ]
        deadline = time.monotonic() + 120
        while (answer := self._post(http, rows)) is None:
            assert time.monotonic() < deadline, "the service did not come back"
            self.counts["retries"] += 1
            time.sleep(0.05)
        assert (answer["accepted"], answer["replaced"]) == (len(rows), self._hold(rows))

    def _post_once(self, http):
        now = self.counts["requests"] * 10
        rows = [(now - back, f"{self.name}-once", self.rng.random()) for back in range(10)]
        if self._post(http, rows) is None:
            self.abandoned.append(rows)
        else:
            self._hold(rows)

    def _post(self, http, rows):
        body = [{"time": t, "location": location, "value": v} for t, location, v in rows]
        key = f"{self.name}-{self.counts['requests']}"
        with suppress(httpx.TransportError):
            response = http.post(self.url, json=body, headers={"Idempotency-Key": key})
            if response.status_code != 503:
                return response.raise_for_status().json()
            assert "Retry-After" in response.headers

    def _hold(self, rows):
        """Note acknowledged rows, and count those that replace one."""
        before = len(self.held)
        self.held.update((row if self.stream == "events" else row[:2], row) for row in rows)
        self.counts["acknowledged rows"] += len(rows)
        return len(rows) - (len(self.held) - before)


def check_rows(http, stream, writers):
    accept = {"Accept": "application/vnd.apache.parquet"}
    response = http.get(f"/v1/streams/{stream}/observations", headers=accept).raise_for_status()
    table = pq.read_table(io.BytesIO(response.content), columns=["time", "location", "value"])
    rows = set(zip(*table.to_pydict().values(), strict=True))
    assert len(rows) == len(table), "a row is stored twice"
    expected = {row for writer in writers for row in writer.held.values()}
    assert not expected - rows, f"{len(expected - rows)} acknowledged rows are lost or changed"
    for request in (request for writer in writers for request in writer.abandoned):
        assert rows.issuperset(request) or rows.isdisjoint(request), "a request is half stored"
        rows.difference_update(request)
    assert rows == expected, "rows are stored that were replaced, or never sent"


def wait_for_compaction(url):
    """Return just as one starts: writers begin it when they find the log long."""
    with open_store(url) as store:
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            if any(log_is_long(store.head(name)) for name in STREAMS):
                return True
            time.sleep(0.002)
    return False


def run(folder, kind, kills, seed):
    rng, counts = random.Random(seed), Counter()
    with ExitStack() as stack:
        victims, url = {}, str(folder / "lagcast.db")
        if kind != "sqlite":
            redis = stack.enter_context(
                {"redis": RedisServer, "cluster": RedisCluster}[kind](folder)
            )
            url = redis.url
            victims["worker"] = [stack.enter_context(Worker(folder, url))]
            victims["Redis"] = getattr(redis, "nodes", [redis])
        api = stack.enter_context(Server(folder, store=url))
        victims["API"] = [api]
        for name in STREAMS:
            settings = {"kind": name, "step": 1, "window": 200, "refit_every": "2s"}
            api.http.put(f"/v1/streams/{name}", json=settings).raise_for_status()

        def is_serving():
            with suppress(StoreUnavailable), open_store(url) as store:
                return len(store.heads()) == len(STREAMS)

        writers, stop = (
            [Writer(api.url, number, seed) for number in range(WRITERS)],
            threading.Event(),
        )
        pool = stack.enter_context(ThreadPoolExecutor(WRITERS))
        stack.callback(stop.set)
        writing = [pool.submit(writer.run, stop) for writer in writers]

        for number in range(kills):
            role = sorted(victims)[number % len(victims)]
            victim = rng.choice(victims[role])
            time.sleep(rng.uniform(0.2, 1.5))
            if role != "worker" and number // len(victims) % 2 == 0 and wait_for_compaction(url):
                counts["kills aimed at a compaction"] += 1
                time.sleep(rng.uniform(0, 0.03))
            if role == "Redis":
                victim.kill()
                time.sleep(rng.uniform(0, 0.5))
            else:
                orphans = fitting_processes(victim.process)
                victim.process.kill()
                victim.process.wait()
                wait_until_gone(orphans)
            counts[f"kills of {role}"] += 1
            victim.start()
            if role == "Redis":
                eventually(is_serving)
                for worker in victims["worker"]:  # one that starts during an outage gives up
                    if worker.process.poll() is not None:
                        worker.start()
            assert not any(task.done() and task.exception() for task in writing)
        stop.set()
        for task in writing:
            task.result()

        with open_store(url) as store:
            for name in STREAMS:
                check_rows(api.http, name, [writer for writer in writers if writer.stream == name])

            def models_are_current():
                heads = store.heads().values()
                return all(head.model and head.model.revision == head.revision for head in heads)

            eventually(models_are_current, 300)
    return sum((writer.counts for writer in writers), counts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=["sqlite", "redis", "cluster"], default="sqlite")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for what, count in run(Path(scratch), options.store, options.kills, options.seed).items():
            print(f"{what}: {count:,}")
    print("every acknowledged row is stored exactly, and both models are current")
