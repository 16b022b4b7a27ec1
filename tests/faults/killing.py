"""Kill processes at random moments while writers post, then check every row.

python -m tests.faults.killing --store redis --kills 200       the API, the worker and Redis in turn
python -m tests.faults.killing --store sentinel --failovers 100       the primary, with two APIs
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from argparse import RawTextHelpFormatter
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import cycle, product
from pathlib import Path

import httpx

from lagcast.store import StoreUnavailable
from lagcast_service.backends import open_store
from tests.faults.forking import LOG_BATCHES, Forked
from tests.faults.writers import Writer, check_rows
from tests.support.redis_servers import RedisCluster, RedisSentinel, RedisServer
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


def start_api(stack, folder, url):
    port = free_port()
    api = Forked(folder, ["serve", "--store", url, "--port", str(port)], f"http://127.0.0.1:{port}")
    return stack.enter_context(api)


def deploy(stack, folder, redis):
    """The store's URL, and the processes by role. Without a Redis, the store is SQLite."""
    url, roles = str(folder / "lagcast.db"), {}
    if redis:
        url = stack.enter_context(redis).url
        roles["Redis"] = getattr(redis, "nodes", [redis])
        roles["worker"] = [stack.enter_context(Forked(folder, ["worker", "--store", url]))]
    roles["API"] = [start_api(stack, folder, url)]
    return url, roles


def client_of(stack, api):
    return stack.enter_context(httpx.Client(base_url=api.url, timeout=600, trust_env=False))


@contextmanager
def writing(apis, seed, counts, pause=0):
    """Gives a function that waits until all writers have made progress. Ends with their check."""
    with ExitStack() as stack:
        clients, stop = [client_of(stack, api) for api in apis], threading.Event()
        for name in STREAMS:
            settings = {"kind": name, "step": 1, "window": 200, "refit_every": "2s"}
            clients[0].put(f"/v1/streams/{name}", json=settings).raise_for_status()
        writers = [Writer(apis[n % len(apis)].url, n, seed, pause) for n in range(WRITERS)]
        pool = stack.enter_context(ThreadPoolExecutor(WRITERS))
        stack.callback(stop.set)
        tasks = [pool.submit(writer.run, stop) for writer in writers]
        yield partial(wait_for_progress, writers, tasks)
        stop.set()
        for task in tasks:
            task.result()
        for name, http in product(STREAMS, clients):
            check_rows(http, name, [writer for writer in writers if writer.stream == name])
    counts += sum((writer.counts for writer in writers), Counter())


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


def run_kills(folder, kind, kills, seed):
    rng, counts, orphans = random.Random(seed), Counter(), []
    redis = {"redis": RedisServer, "cluster": RedisCluster}.get(kind)
    with ExitStack() as stack:
        url, roles = deploy(stack, folder, redis and redis(folder))
        with writing(roles["API"], seed, counts) as progress:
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
                progress()
        wait_until_gone(orphans)
        eventually(lambda: models_are_current(url), 600)
    return counts


def fail_over(redis, stream, fault):
    """Have the stream's primary replaced, and let it rejoin."""
    old, *replicas = redis.shard(stream)
    if fault == "frozen":  # it wakes up to the writes that were on their way, as a primary
        old.freeze()
    elif fault == "killed":
        old.kill()
    else:  # its last writes never reach the replicas, which crash with them unread
        for replica in replicas:
            replica.freeze()
        time.sleep(0.4)
        for node in old, *replicas:
            node.kill()
        for replica in replicas:
            replica.start("--replicaof", "127.0.0.1", str(old.port))
    new = eventually(lambda: redis.successor(old, stream))
    old.thaw() if fault == "frozen" else old.start()
    if isinstance(redis, RedisSentinel):
        time.sleep(0.5)
        # As Sentinel would, but only after some ten seconds. It may yet choose another primary.
        old.client.replicaof("127.0.0.1", new.port)
    eventually(redis.is_whole)


def read_until(stop, clients):
    """So that each API has cached whatever a failover takes back. No answer may be a 500."""
    while not stop.wait(0.05):
        for http, name in product(clients, STREAMS):
            response = http.get(f"/v1/streams/{name}/series")
            assert response.status_code in (200, 409, 503), response.text


def check_agreement(stack, redis, apis):
    """Every API gives the same answers, and every Redis replica holds what its primary does."""
    clients = [client_of(stack, api) for api in apis]
    for name, route in product(STREAMS, ["history", "series", "forecast", "past"]):
        first, *others = (c.get(f"/v1/streams/{name}/{route}").raise_for_status() for c in clients)
        assert all(other.content == first.content for other in others), f"{name}: {route} differs"
    for name in STREAMS:
        shard = redis.shard(name)
        with ExitStack() as connections:
            held = []
            for client in (connections.enter_context(node.client.client()) for node in shard):
                if isinstance(redis, RedisCluster):
                    client.readonly()
                held.append(client.hgetall(f"lagcast:stream:{name}"))
        assert held[0] and all(other == held[0] for other in held), f"{name}: the replicas differ"


def run_failovers(folder, kind, failovers, seed):
    rng, counts, stop = random.Random(seed), Counter(), threading.Event()
    redis = RedisSentinel(folder) if kind == "sentinel" else RedisCluster(folder, replicated=True)
    # A cluster never promotes a replica that has restarted and not yet caught up.
    faults = ["cut off", "frozen", "killed"] if kind == "sentinel" else ["frozen", "killed"]
    with ExitStack() as stack:
        url, roles = deploy(stack, folder, redis)
        apis = [*roles["API"], start_api(stack, folder, url)]
        with writing(apis, seed, counts, pause=0.05) as progress, ThreadPoolExecutor(1) as pool:
            reading = pool.submit(read_until, stop, [client_of(stack, api) for api in apis])
            try:
                for number, fault in zip(range(failovers), cycle(faults), strict=False):
                    progress()
                    time.sleep(rng.expovariate(1.5))
                    print(f"failover {number + 1}: {fault}", file=sys.stderr)
                    fail_over(redis, rng.choice(STREAMS), fault)
                    counts[f"failovers of a primary that was {fault}"] += 1
                progress()
            finally:
                stop.set()
            reading.result()
        eventually(lambda: models_are_current(url), 600)
        check_agreement(stack, redis, [*apis, start_api(stack, folder, url)])
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    stores = ["sqlite", "redis", "sentinel", "cluster"]
    parser.add_argument("--store", choices=stores, default="sqlite")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--failovers", type=int, help="in place of kills")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if (options.store == "sentinel") != bool(options.failovers) and options.store != "cluster":
        parser.error("--failovers goes with sentinel or cluster, and sentinel only with that")
    run = run_failovers if options.failovers else run_kills
    with tempfile.TemporaryDirectory() as scratch:
        counts = run(Path(scratch), options.store, options.failovers or options.kills, options.seed)
    for what, count in counts.items():
        print(f"{what}: {count:,}")
    print("every acknowledged row is stored exactly, and both models are current")
