"""Durable ingest beside the peer, and what a small write costs as the window grows."""

import io
import json
import statistics
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.service import wrk
from benchmarks.service.peer import running_peer

WRITERS, SECONDS, ROUNDS = 8, 3, 3
LOCATIONS = 100


def steps_as_parquet(first, count, locations=LOCATIONS):
    """A daily cycle and noise, on integer time."""
    step = np.arange(first, first + count).repeat(locations)
    noise = np.random.default_rng(first).normal(size=len(step))
    names = pa.array([f"site-{number}" for number in range(locations)])
    location = names.take(np.tile(np.arange(locations), count))
    sink = io.BytesIO()
    value = 5 * np.sin(step * np.pi / 12) + noise
    pq.write_table(pa.table({"time": step, "location": location, "value": value}), sink)
    return sink.getvalue()


def seconds(call, *args, **more):
    started = time.perf_counter()
    call(*args, **more).raise_for_status()
    return time.perf_counter() - started


def measure(server, data):
    _json(server)
    _parquet(server, data)
    _small_writes(server)


def _json(server):
    values = iter(np.random.default_rng(0).normal(20, 5, 1000).round(2))
    rows = [
        {"time": "@", "location": f"site-{p}", "variable": f"v{m}", "value": next(values)}
        for p in range(LOCATIONS)
        for m in range(10)
    ]
    pieces = json.dumps(rows).split("@")
    bare, ours = [], []
    with running_peer() as peer:
        for _ in range(ROUNDS):
            for results, url, path in (
                (bare, peer, "/validate"),
                (ours, server.url, "/v1/streams/json/observations"),
            ):
                results.append(
                    wrk.run(url, wrk.posts(path, pieces, 1_700_000_000), WRITERS, SECONDS)
                )
            server.http.delete("/v1/streams/json").raise_for_status()
    bare, ours = wrk.median(bare).rate, wrk.median(ours).rate
    print(f"JSON, 1,000 rows a request: {ours:,.0f} requests/s, pydantic alone {bare:,.0f}")
    print(f"  = {ours / bare:.2f} of it")


def _parquet(server, data):
    body, rates = data.read_bytes(), []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        receipt = server.http.post("/v1/streams/parquet/observations", content=body).json()
        rates.append(receipt["accepted"] / (time.perf_counter() - started))
        server.http.delete("/v1/streams/parquet").raise_for_status()
    print(f"Parquet, {data.name}: {statistics.median(rates):,.0f} values/s")


def _small_writes(server):
    http, sizes = server.http, (200, 20_000)
    for size in sizes:
        http.put(f"/v1/streams/w{size}", json={"window": size, "refit_every": "1d"})
        seconds(http.post, f"/v1/streams/w{size}/observations", content=steps_as_parquet(0, size))
        seconds(http.post, f"/v1/streams/w{size}/refit")
    times = {size: [] for size in sizes}
    for ahead in range(100):
        for size in sizes:
            path = f"/v1/streams/w{size}"
            row = {"time": size + ahead, "value": 1.5}
            rows = [row | {"location": f"site-{p}"} for p in range(LOCATIONS)]
            write = seconds(http.post, f"{path}/observations", json=rows)
            times[size].append((write, seconds(http.get, f"{path}/forecast?location=site-0")))
    for size in sizes:
        write, read = 1000 * np.median(times[size], axis=0)
        print(f"window of {size:,} steps: a write {write:.1f} ms, the next forecast {read:.1f} ms")
