"""The API process's memory: over a long feed into a full window, and under the largest writes."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.service.writes import steps_as_parquet
from lagcast import limits
from lagcast_core.window.rules import WINDOW_STEPS

STREAM = "/v1/streams/long"
STEPS, STEPS_A_REQUEST, LOCATIONS = 100_000, 25, 50


def long_feed(server, _):
    http, process = server.http, psutil.Process(server.process.pid)

    def feed(first, count):
        body = steps_as_parquet(first, count, LOCATIONS)
        http.post(f"{STREAM}/observations", content=body).raise_for_status()
        http.get(f"{STREAM}/forecast?location=site-0").raise_for_status()

    feed(0, WINDOW_STEPS)
    http.post(f"{STREAM}/refit").raise_for_status()
    for fed in range(STEPS_A_REQUEST, STEPS + 1, STEPS_A_REQUEST):
        feed(WINDOW_STEPS + fed - STEPS_A_REQUEST, STEPS_A_REQUEST)
        if fed % (STEPS // 10) == 0:
            print(f"{fed:>7,} steps: {process.memory_info().rss / limits.MIB:.0f} MiB", flush=True)


def largest_writes(server, _):
    rows = [
        {"time": i // 100, "location": f"site-{i % 100}", "value": 0.5} for i in range(1_150_000)
    ]
    bodies = json.dumps(rows).encode(), steps_as_parquet(0, limits.MAX_ROWS // 100)

    def post(number):
        url = f"/v1/streams/large{number}/observations"
        return server.http.post(url, content=bodies[number % 2]).status_code

    with ThreadPoolExecutor(16) as pool:
        statuses = Counter(pool.map(post, range(16)))
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    sizes = " and ".join(f"{len(body) / limits.MIB:.0f}" for body in bodies)
    print(f"16 writes at once, of {sizes} MiB: statuses {dict(statuses)}, peak {peak:,.0f} MiB")
