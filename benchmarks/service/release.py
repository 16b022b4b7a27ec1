"""The service beside an earlier release's: writes, fits, totals, an alert scrape and the page."""

import argparse
import io
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.measure import table
from benchmarks.service.costs import running, spent
from benchmarks.service.writes import steps_as_parquet
from tests.support.browser import chromium

SERIES, WRITES = 100_000, 4  # enough of them to pay for a compaction
SMALL_SERIES, SMALL_STEPS = 5, 200
TOTAL_SERIES = 10_000
HOSTS, SCRAPED_STEPS = 500, 5760
WALL = "the same in wall time"
REPEATS = 3  # of which the quickest counts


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
            time.sleep(0.25)

    load([0, 1, 2])  # so that a short run does not count the fitting processes' start
    with spent(server) as cost:
        load(range(3, 3 + arguments.streams))
    what = f"{arguments.streams:,} streams of {SMALL_SERIES} x {SMALL_STEPS}, loaded and fitted"
    return {what: cost.api + cost.fits, "of that, the API process": cost.api, WALL: cost.wall}


def after_new_steps(server, rows, steps, questions):
    """The least that each question costs, when they are asked in turn after each new step."""
    stream, http, costs = "/v1/streams/fleet", server.http, []
    http.put(stream, json={"refit_every": "1d", "horizon": 24}).raise_for_status()
    http.post(f"{stream}/observations", content=rows(0, steps)).raise_for_status()
    http.post(f"{stream}/refit").raise_for_status()
    for step in range(steps, steps + REPEATS):
        http.post(f"{stream}/observations", content=rows(step, 1)).raise_for_status()
        for question in questions:
            with spent(server) as cost:
                http.get(f"{stream}/{question}").raise_for_status()
            costs.append((cost.api, cost.wall))
    http.delete(stream).raise_for_status()
    return np.reshape(costs, (REPEATS, len(questions), 2)).min(0).tolist()


def total(server, _):
    rows = partial(steps_as_parquet, locations=TOTAL_SERIES)
    ((cpu, wall),) = after_new_steps(server, rows, 168, ["total"])
    _, (later, _) = after_new_steps(server, rows, 168, ["forecast", "total"])
    what = f"`/total` of {TOTAL_SERIES:,} series, first after a new step"
    return {what: cpu, WALL: wall, "the same after `/forecast`": later}


def disks(lowest, highest):
    """A day of 15 s steps. Half of the disks fill, and every tenth holds a nightly backup."""
    random, step = np.random.default_rng(0), np.arange(SCRAPED_STEPS + REPEATS)[:, None]
    shape, host = (len(step), HOSTS), np.arange(HOSTS)
    hourly = random.exponential(0.2, HOSTS) * (host % 2)
    used = random.uniform(lowest, highest, HOSTS) + hourly * (step - SCRAPED_STEPS) / 240
    used += random.normal(0, 0.01, shape).cumsum(0) + random.normal(0, 0.05, shape)
    used += 5 * (host % 10 == 0) * (step // 240 == 2)
    names = pa.array([f"host-{number}" for number in host])

    def rows(first, count):
        seconds = 1_704_067_200 + 15 * np.arange(first, first + count).repeat(HOSTS)
        columns = {
            "time": pa.array(seconds, pa.timestamp("s", "UTC")),
            "location": names.take(np.tile(host, count)),
            "value": used[first : first + count].ravel(),
        }
        pq.write_table(pa.table(columns), sink := io.BytesIO())
        return sink.getvalue()

    return rows


def scrape(server, _):
    """That of docs/integrations.md."""
    question, seconds = "gauges?above=90&horizon=4h&only=crossing&only=anomaly", {}
    for span in (20, 88), (85, 90):
        ((cpu, _),) = after_new_steps(server, disks(*span), SCRAPED_STEPS, [question])
        seconds[f"the alert scrape of {HOSTS} disks, {span[0]}-{span[1]}% full"] = cpu
    return seconds


def page(server, _):
    """From opening a stream's link in a browser with an empty cache, until its chart is drawn."""
    server.http.post("/v1/streams/shown/observations", content=steps_as_parquet(0, 400, 120))
    server.http.post("/v1/streams/shown/refit").raise_for_status()

    def first_view(latency):
        with browser.new_context() as context:
            tab = context.new_page()
            link = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
            session = context.new_cdp_session(tab)
            session.send("Network.enable")
            session.send("Network.emulateNetworkConditions", link | {"latency": latency})
            tab.goto(f"{server.url}/#stream=shown", wait_until="commit")
            drawn = "document.querySelector('#forecast path.mean') && performance.now()"
            return tab.wait_for_function(f"() => {drawn}", polling=5).json_value() / 1000

    with chromium() as browser:
        return {
            f"the page's first view in wall time, {latency} ms away": min(
                first_view(latency) for _ in range(2 * REPEATS)
            )
            for latency in (0, 50)
        }


PARTS = {
    "step": wide_steps,
    "streams": small_streams,
    "total": total,
    "scrape": scrape,
    "page": page,
}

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
