"""Kill the API, the worker and Redis at random moments while writers post, then check every row.

python -m tests.faults.killing --store redis --kills 200
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from lagcast.store import StoreUnavailable
from lagcast_service.backends import open_store
from tests.faults.forking import LOG_BATCHES, Forked
from tests.faults.writers import Writer, check_rows
from tests.support.redis_servers import RedisCluster, RedisServer
from tests.support.server import eventually, free_port
from tests.support.workers import fitting_processes, wait_until_gone

STREAMS = ("readings", "events")
WRITERS = 6


def wait_for_compaction(url):
    """Return just as one starts: writers begin it when they find the log long."""
    with open_store(url) as store:
        deadline = time.monotonic() + 600
        while max(len(store.head(name).log_keys()) for name in STREAMS) < LOG_BATCHES:
            assert time.monotonic() < deadline, "the writers have stalled"
            time.sleep(0.004)


def wait_for_progress(writers, writing):
    """Until each writer has had a further request acknowledged. A writer's failure is raised."""
    before = [writer.counts["acknowledged rows"] for writer in writers]
    for writer, task, rows in zip(writers, writing, before, strict=True):
        while writer.counts["acknowledged rows"] == rows:
            with suppress(TimeoutError):
                task.result(0.02)


def is_serving(url):
    with suppress(StoreUnavailable), open_store(url) as store:
        return len(store.heads()) == len(STREAMS)


def models_are_current(url):
    with open_store(url) as store:
        heads = store.heads().values()
    return all(head.model and head.model.revision == head.revision for head in heads)


def deploy(stack, folder, kind):
    """The store's URL, and the processes by role."""
    url, roles = str(folder / "lagcast.db"), {}
    if kind != "sqlite":
        redis = stack.enter_context(
            RedisServer(folder) if kind == "redis" else RedisCluster(folder)
        )
        url = redis.url
        roles["Redis"] = [redis] if kind == "redis" else redis.nodes
        roles["worker"] = [stack.enter_context(Forked(folder, ["worker", "--store", url]))]
    port = free_port()
    api = Forked(folder, ["serve", "--store", url, "--port", str(port)], f"http://127.0.0.1:{port}")
    roles["API"] = [stack.enter_context(api)]
    return url, roles


def crash_and_restart(role, victim, url, roles):
    """Gives the victim's fitting processes, which must end by themselves."""
    if role == "Redis":
        victim.kill()
        time.sleep(0.2)
        victim.start()
        eventually(lambda: is_serving(url))
        for worker in roles["worker"]:  # one that starts during an outage gives up
            if not worker.process.is_alive():
                worker.start()
        return []
    orphans = fitting_processes(victim.process)
    victim.kill()
    victim.start()
    return orphans


def run(folder, kind, kills, seed):
    rng, counts, stop, orphans = random.Random(seed), Counter(), threading.Event(), []
    with ExitStack() as stack:
        url, roles = deploy(stack, folder, kind)
        (api,) = roles["API"]
        http = stack.enter_context(httpx.Client(base_url=api.url, timeout=600, trust_env=False))
        for name in STREAMS:
            settings = {"kind": name, "step": 1, "window": 200, "refit_every": "2s"}
            http.put(f"/v1/streams/{name}", json=settings).raise_for_status()
        writers = [Writer(api.url, number, seed) for number in range(WRITERS)]
        pool = stack.enter_context(ThreadPoolExecutor(WRITERS))
        stack.callback(stop.set)
        writing = [pool.submit(writer.run, stop) for writer in writers]

        for number in range(kills):
            round_number, turn = divmod(number, len(roles))
            role = sorted(roles)[turn]
            time.sleep(rng.expovariate(1.5))
            if role != "worker" and round_number % 2 == 0:
                wait_for_compaction(url)
                time.sleep(rng.uniform(0, 0.02))
                counts["kills aimed at a compaction"] += 1
            print(f"kill {number + 1}: {role}", file=sys.stderr)
            orphans += crash_and_restart(role, rng.choice(roles[role]), url, roles)
            counts[f"kills of {role}"] += 1
            wait_for_progress(writers, writing)
        stop.set()
        for task in writing:
            task.result()

        for name in STREAMS:
            check_rows(http, name, [writer for writer in writers if writer.stream == name])
        wait_until_gone(orphans)
        eventually(lambda: models_are_current(url), 600)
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
