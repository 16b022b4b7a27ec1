"""The service's CPU beside an earlier release's, for wide writes and for many small streams."""

import argparse
import io
import json
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.measure import table
from benchmarks.service.costs import running, spent
from benchmarks.service.writes import steps_as_parquet

SERIES, WRITES = 100_000, 4  # enough of them to pay for a compaction
SMALL_SERIES, SMALL_STEPS = 5, 200


def one_step(step, form, shuffled):
    """The route and the body."""
    random = np.random.default_rng(step)
    order = random.permutation(SERIES) if shuffled else range(SERIES)
    names = [f"site-{number}" for number in order]
    values = random.normal(20, 5, SERIES).round(2)
    if form == "line protocol":
        seconds = 1_704_067_200 + 3600 * step
        lines = (f"m,host={name} v={v} {seconds}\n" for name, v in zip(names, values, strict=True))
        return "/api/v2/write?bucket=wide&precision=s", "".join(lines)
    times = [f"2024-01-01T{step:02}:00:00Z"] * SERIES
    rows, sink = pa.table({"time": times, "location": names, "value": values}), io.BytesIO()
    if form == "JSON":
        sink.write(json.dumps(rows.to_pylist()).encode())
    elif form == "CSV":
        pyarrow.csv.write_csv(rows, sink, pyarrow.csv.WriteOptions(quoting_style="none"))
    else:
        pq.write_table(rows, sink)
    return "/v1/streams/wide/observations", sink.getvalue()


def wide_steps(server, arguments):
    seconds = {}
    for form in arguments.form or ("JSON", "CSV", "Parquet", "line protocol"):
        steps = [one_step(step, form, arguments.shuffled) for step in range(2 + WRITES)]
        for url, body in steps[:2]:
            server.http.post(url, content=body).raise_for_status()
        with spent(server) as cost:
            for url, body in steps[2:]:
                server.http.post(url, content=body).raise_for_status()
        seconds[f"one step of {SERIES:,} series as {form}"] = cost.api / WRITES
        server.http.delete("/v1/streams/wide").raise_for_status()
    return seconds


def small_streams(server, arguments):
    def load(names):
        for name in names:
            body = steps_as_parquet(name, SMALL_STEPS, SMALL_SERIES)
            server.http.post(f"/v1/streams/{name}/observations", content=body).raise_for_status()
        while any(row["state"] != "ready" for row in server.http.get("/v1/streams").json()):
            time.sleep(1)

    load([0, 1, 2])  # so that a short run does not count the fitting processes' start
    with spent(server) as cost:
        load(range(3, 3 + arguments.streams))
    what = f"{arguments.streams:,} streams of {SMALL_SERIES} x {SMALL_STEPS}, loaded and fitted"
    return {what: cost.api + cost.fits, "of that, the API process": cost.api}


PARTS = {"step": wide_steps, "streams": small_streams}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path, help="a checkout, with its dependencies installed")
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--form", action="append", help="of the wide step; by default, all")
    parser.add_argument("--shuffled", action="store_true", help="each step in another order")
    parser.add_argument("--streams", type=int, default=1000)
    arguments, results = parser.parse_args(), []
    for checkout in arguments.earlier, None:
        with running(checkout) as server:
            results.append(PARTS[arguments.part](server, arguments))
    before, now = results
    rows = [
        {"CPU seconds": name, "earlier": before[name], "now": now[name]}
        | {"times faster": before[name] / now[name]}
        for name in now
    ]
    print(table(rows))
