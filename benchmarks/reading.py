"""How fast input is read, beside a peer in the same run, and in how much memory.

python -m benchmarks.reading                 request bodies
python -m benchmarks.reading --file-mb 1000  files of about that size
"""

import argparse
import io
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from pydantic import BaseModel, TypeAdapter

from lagcast.reading import read_file, read_whole
from lagcast.tables import encode, encode_chunks


class Row(BaseModel):
    time: datetime
    location: str
    variable: str
    value: float


def long_table(rows, first=0):
    """100 locations x 2 variables, a minute apart."""
    index = np.arange(first, first + rows)
    return pa.table(
        {
            "time": pa.array(
                (1_704_067_200 + index // 200 * 60) * 10**9, pa.timestamp("ns", "UTC")
            ),
            "location": pa.array([f"sensor-{n}" for n in range(100)]).take(index // 2 % 100),
            "variable": pa.array(["temperature", "humidity"]).take(index % 2),
            "value": np.random.default_rng(first).normal(20, 5, rows).round(3),
        }
    )


def cpu_seconds(works, rounds):
    """The median for each, taking turns so that all meet the same conditions."""
    seconds = np.zeros((rounds, len(works)))
    for turn, position in np.ndindex(seconds.shape):
        start = time.process_time()
        works[position]()
        seconds[turn, position] = time.process_time() - start
    return np.median(seconds, axis=0)


def bodies():
    def arrow_csv(body):
        return pyarrow.csv.read_csv(io.BytesIO(body), pyarrow.csv.ReadOptions(use_threads=False))

    def arrow_parquet(body):
        return pq.read_table(io.BytesIO(body), use_threads=False)

    cases = [
        ("json", 1_000, 500, "pydantic", TypeAdapter(list[Row]).validate_json),
        ("csv", 500_000, 5, "pyarrow", arrow_csv),
        ("parquet", 1_000_000, 9, "pyarrow", arrow_parquet),
    ]
    print(
        "| body | values | lagcast, ms | values a second | peer | peer, ms |\n" + "|---" * 6 + "|"
    )
    for kind, rows, rounds, name, peer in cases:
        body = encode(long_table(rows), kind)
        assert len(read_whole(body).observations) == rows
        ours, theirs = cpu_seconds([partial(read_whole, body), partial(peer, body)], rounds)
        rate = f"{rows / ours / 1e6:.1f} million"
        print(f"| {kind} | {rows:,} | {ours * 1e3:.3g} | {rate} | {name} | {theirs * 1e3:.3g} |")


def measure_file(path):
    start = time.process_time()
    values = sum(len(batch.observations) for batch in read_file(path))
    status = Path("/proc/self/status").read_text()
    return values, time.process_time() - start, int(status.split("VmHWM:")[1].split()[0]) / 1024


def files(megabytes):
    print("| file | MB | values | CPU seconds | peak memory, MiB |\n" + "|---" * 5 + "|")
    for kind in "csv", "json":
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"table.{kind}")
            rows = megabytes * 10**9 // len(encode(long_table(1000), kind))
            with path.open("wb") as file:
                tables = (long_table(100_000, first) for first in range(0, rows, 100_000))
                file.writelines(encode_chunks(tables, kind))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                values, seconds, peak = fresh.submit(measure_file, path).result()
            size = path.stat().st_size / 1e6
            print(f"| {kind} | {size:,.0f} | {values:,} | {seconds:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file-mb", type=int)
    size = parser.parse_args().file_mb
    files(size) if size else bodies()
