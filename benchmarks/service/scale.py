"""One wide stream through a running service, at each of several numbers of series."""

import argparse
import io
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import table
from benchmarks.service.costs import running, spent
from lagcast_client.uploads import PARQUET

STREAM = "/v1/streams/wide"
STEPS, NEW_STEPS, REQUEST_ROWS = 168, 4, 1_000_000  # enough new steps to pay for a compaction
GB = 10**9


class Fleet:
    """Hourly readings, each series with a level and a daily cycle of its own."""

    def __init__(self, count):
        self._random = np.random.default_rng(0)
        self._names = pa.array([f"site-{number}" for number in range(count)])
        self._level = self._random.lognormal(3, 1, count)
        self._phase = self._random.normal(0, 2, count)

    def parquet(self, steps, series):
        step, one = steps.repeat(len(series)), np.tile(series, len(steps))
        cycle = np.sin((step + self._phase[one]) * np.pi / 12)
        value = self._level[one] * (1 + 0.3 * cycle + self._random.normal(0, 0.1, len(one)))
        rows = {
            "time": pa.array(1_704_067_200 + 3600 * step, pa.timestamp("s", "UTC")),
            "location": self._names.take(one),
            "value": value.round(2),
        }
        pq.write_table(pa.table(rows), sink := io.BytesIO(), use_dictionary=["time"])
        return sink.getvalue()


def stages(server, count, by_series, with_model):
    """Does the work of each stage, and then gives its name."""
    http, fleet, everyone = server.http, Fleet(count), np.arange(count)

    def post(steps, series):
        body = fleet.parquet(steps, series)
        http.post(f"{STREAM}/observations", content=body).raise_for_status()

    def forecast(number):
        return http.get(f"{STREAM}/forecast?location=site-{number}").raise_for_status().json()

    # A fixed pace keeps refits out of the later stages.
    http.put(STREAM, json={"refit_every": "1d"}).raise_for_status()
    requests = -(-count * STEPS // REQUEST_ROWS)
    for part in np.array_split(everyone if by_series else np.arange(STEPS), min(requests, STEPS)):
        post(*((np.arange(STEPS), part) if by_series else (part, everyone)))
    yield "load"
    if with_model:
        http.post(f"{STREAM}/refit").raise_for_status()
        yield "the first model"
    assert forecast(0)[0]["simple"] != with_model
    yield "the first answer"
    for step in range(STEPS, STEPS + NEW_STEPS):
        post(np.array([step]), everyone)
        assert forecast(0)[0]["origin"].startswith(f"2024-01-08T{step % 24:02}")
    yield f"{NEW_STEPS} new steps, each written and forecast from"
    for number in range(count // 20, count, count // 10):
        forecast(number)
    yield "10 series, far apart"
    if not with_model:
        return
    assert http.get(f"{STREAM}/total").raise_for_status().json()[0]["locations"] == count
    yield "the total"
    post(np.array([STEPS + NEW_STEPS]), everyone)  # so that no forecast is left from the total
    with (
        tempfile.TemporaryFile() as file,
        http.stream("GET", f"{STREAM}/forecast", headers={"Accept": PARQUET}) as answer,
    ):
        file.writelines(answer.raise_for_status().iter_raw())
        assert pq.read_metadata(file).num_rows == 24 * count
    yield "one more step, and all series as Parquet"


def measure(count, arguments):
    costs = {}
    with running(store=arguments.store) as server:
        work = stages(server, count, arguments.by_series, not arguments.no_model)
        while True:
            with spent(server) as cost:
                name = next(work, None)
            if name is None:
                break
            costs[name] = cost
            print(f"{count:,} series, {name}: {cost}", flush=True)
        if stored := sum(file.stat().st_size for file in server.folder.glob("lagcast.db*")):
            print(f"{count:,} series: {stored / GB:.2f} GB of SQLite store")
        server.http.delete(STREAM).raise_for_status()
    return costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=int, nargs="+", help="such as 100000 1000000")
    parser.add_argument("--store", help="a Redis URL; by default, a new SQLite file")
    parser.add_argument("--by-series", action="store_true", help="load whole series, not steps")
    parser.add_argument("--no-model", action="store_true", help="for a Redis without a worker")
    arguments = parser.parse_args()
    results = {count: measure(count, arguments) for count in arguments.series}
    rows = []
    for name in results[arguments.series[0]]:
        costs = {count: each[name] for count, each in results.items()}
        seconds = [cost.api + cost.fits for cost in costs.values()]
        cells = {
            f"{count:,}: CPU s, wall s, peak GB": f"{cpu:.3g}, {c.wall:.3g}, {c.peak / GB:.1f}"
            for (count, c), cpu in zip(costs.items(), seconds, strict=True)
        }
        rows.append({"stage": name, **cells, "CPU, last to first": seconds[-1] / seconds[0]})
    print(table(rows))
