"""Forecast reads for one series: their rate beside the peer's, and their p99 during a refit."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from urllib.parse import urlencode

from benchmarks.service import wrk
from benchmarks.service.peer import running_peer

STREAM, OTHER = "/v1/streams/air", "/v1/streams/refitted"
CONNECTIONS, SECONDS, ROUNDS = 16, 2, 3


def measure(server, data):
    http = server.http
    http.post(f"{STREAM}/observations", content=data.read_bytes()).raise_for_status()
    http.post(f"{STREAM}/refit").raise_for_status()
    series = http.get(f"{STREAM}/series").json()
    ids = [{name: row[name] for name in ("location", "variable")} for row in series]
    paths = [f"{STREAM}/forecast?{urlencode(one)}&horizon=24" for one in ids]
    for path in paths:
        http.get(path).raise_for_status()

    def load(url, script):
        return wrk.run(url, script, CONNECTIONS, SECONDS)

    with running_peer() as peer:
        loads = {
            "bare FastAPI": (peer, wrk.gets(["/"])),
            "forecast": (server.url, wrk.gets(paths)),
            "forecast, no request repeated": (server.url, wrk.gets(paths, unique=True)),
        }
        rounds = [{name: load(*job) for name, job in loads.items()} for _ in range(ROUNDS)]
    results = {name: wrk.median([one[name] for one in rounds]) for name in loads}

    # A retraction makes the next refit a cold one, the longest kind.
    http.post(f"{OTHER}/observations", content=data.read_bytes()).raise_for_status()
    done = threading.Event()

    def refit():
        for day in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            until = f"{date(2015, 3, 2) + timedelta(day)}T00:00Z"
            http.delete(f"{OTHER}/observations", params={"to": until}).raise_for_status()
            http.post(f"{OTHER}/refit").raise_for_status()

    with ThreadPoolExecutor(1) as pool:
        refits = pool.submit(refit)
        for name in list(loads)[1:]:
            results[f"{name}, during cold refits"] = load(*loads[name])
        done.set()
        refits.result()

    print("| reads | requests/s | of bare | p99, ms |\n|---|---|---|---|")
    for name, result in results.items():
        share = result.rate / results["bare FastAPI"].rate
        print(f"| {name} | {result.rate:,.0f} | {share:.2f} | {result.p99:.1f} |")
