"""The p99 of cheap reads and writes beside the heaviest request that each route allows."""

import json
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import psutil

from benchmarks.measure import table
from benchmarks.service import wrk
from benchmarks.service.writes import steps_as_parquet
from lagcast import limits

WIDE, SMALL = "/v1/streams/wide", "/v1/streams/small"
SERIES, STEPS, SECONDS, PLACES = 2000, 400, 3, 200_000
PAUSE = "delay = function() return 5 end\n"  # ms between requests, so that they leave the CPU idle


def heaviest():
    """By route: the method, the URL and the body."""
    influenced = "&".join(f"location=site-{number}" for number in range(200))
    assumed = [
        {"time": STEPS, "location": f"site-{number}", "value": 0}
        for number in range(limits.MAX_ASSUMPTIONS)
    ]
    lines = (f"m,host={n % 1000} v={n} {n // 1000}\n" for n in range(limits.MAX_AGENT_VALUES))
    places = (f"site-{n},{n % 90},{n % 180}\n" for n in range(PLACES))
    reads = {
        "forecast": "horizon=700",
        "total": "horizon=1000",
        "explain": "horizon=600",
        "history": f"steps={STEPS}",
        "observations": "",
        "gauges": "horizon=25",
        "anomalies": "from=0",
        "influences": influenced,
        "accuracy": "by=location&by=horizon",
    }
    return {f"GET /{route}": ("GET", f"{WIDE}/{route}?{q}", None) for route, q in reads.items()} | {
        "POST /scenario": ("POST", f"{WIDE}/scenario?horizon=700", json.dumps(assumed)),
        "POST /observations": (
            "POST",
            "/v1/streams/large/observations",
            steps_as_parquet(0, limits.MAX_ROWS // 100),
        ),
        "POST /api/v2/write": ("POST", "/api/v2/write?bucket=lines&precision=s", "".join(lines)),
        "PUT /locations": (
            "PUT",
            "/v1/streams/places/locations",
            "location,latitude,longitude\n" + "".join(places),
        ),
    }


def measure(server, _):
    http = server.http
    for stream, locations in (WIDE, SERIES), (SMALL, 10):
        http.post(f"{stream}/observations", content=steps_as_parquet(0, STEPS, locations))
        http.post(f"{stream}/refit").raise_for_status()
    http.put("/v1/streams/fed", json={"refit_every": "1d"}).raise_for_status()
    row = json.dumps([{"time": "@", "location": "a", "value": 1.5}]).split("@")
    read = "{}/forecast?location=site-1&horizon=24"

    def p99s():
        scripts = {
            "read, same stream": wrk.gets([read.format(WIDE)], unique=True),
            "read, another": wrk.gets([read.format(SMALL)], unique=True),
            "write": wrk.posts("/v1/streams/fed/observations", row, int(time.time()) * 10 % 10**9),
        }
        return {name: wrk.run(server.url, s + PAUSE, 1, SECONDS).p99 for name, s in scripts.items()}

    p99s()
    rows = []
    for route, request in heaviest().items():
        idle = p99s()  # anew each time, since the machine's other load drifts
        with repeating(server, *request):
            beside = p99s()
        cells = {name: f"{idle[name]:.1f} -> {beside[name]:.1f}" for name in idle}
        rows.append({"p99 in ms, idle -> beside": route, **cells, "stops after, s": rest(server)})
        for name in "large", "lines", "places":
            http.delete(f"/v1/streams/{name}")
        rest(server, with_refits=True)
    print(table(rows))


@contextmanager
def repeating(server, method, url, body):
    """Send it again and again, and hang up at the end."""
    stop = threading.Event()

    def repeat():
        with httpx.Client(base_url=server.url, timeout=3 * SECONDS + 1, trust_env=False) as http:
            while not stop.is_set():
                # A new Accept each time keeps the answer out of the cache.
                accept = {"Accept": f"application/json;n={time.time_ns()}"}
                with (
                    suppress(httpx.ReadTimeout),
                    http.stream(method, url, content=body, headers=accept) as answer,
                ):
                    failures.extend([url] * answer.is_error)
                    any(stop.is_set() for _ in answer.iter_raw())

    failures, client = [], threading.Thread(target=repeat)
    client.start()
    yield
    stop.set()
    client.join()
    assert not failures, failures[0]


def rest(server, *, with_refits=False):
    """Wait until the server is idle, and give the seconds that took."""
    processes, started = [psutil.Process(server.process.pid)], time.perf_counter()
    processes += processes[0].children() * with_refits
    while max(process.cpu_percent(0.25) for process in processes) > 10:
        pass
    return round(time.perf_counter() - started - 0.25 * len(processes), 1)
