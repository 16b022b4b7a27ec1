"""Reads beside deletions get an answer, or are told that there is nothing to read."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.server import Server

ROUTES = [
    *("", "/history", "/series", "/forecast", "/observations", "/locations", "/gauges"),
    *("/total?period=1mo", "/forecast?horizon=60d"),
]
LINES = "".join(
    f"cpu,host={host} v={step % 7 + host}.5 {1_700_000_000 + 3600 * step}\n"
    for step in range(15)
    for host in range(3)
)


def test_reads_beside_deletions(tmp_path, rounds=40):
    statuses, done = Counter(), threading.Event()

    def read(routes):
        with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as http:
            while not done.is_set():
                for route in routes:
                    statuses[route, http.get(f"/v1/streams/s{route}").status_code] += 1

    with Server(tmp_path) as server, ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read, ROUTES[at::3]) for at in range(3)]
        try:
            for number in range(rounds):
                server.http.post("/api/v2/write?bucket=s&precision=s", content=LINES)
                how = ["/observations?all=true", "/observations?to=2023-11-15T03:00Z", ""]
                server.http.delete(f"/v1/streams/s{how[number % 3]}").raise_for_status()
        finally:
            done.set()
        for reader in readers:
            reader.result()
    found = {status for _, status in statuses}
    assert 200 in found and max(found) < 500, (statuses, server.log())
