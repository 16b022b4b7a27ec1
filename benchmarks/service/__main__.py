"""Measure a real `lagcast serve`: `python -m benchmarks.service DATA_FOLDER PART`. Needs `wrk`."""

import argparse
from pathlib import Path

from benchmarks.service import memory, neighbours, reads, writes
from benchmarks.service.costs import running

PARTS = {
    "reads": reads.measure,
    "writes": writes.measure,
    "neighbours": neighbours.measure,
    "long-feed": memory.long_feed,
    "largest-writes": memory.largest_writes,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds beijing_air.parquet")
parser.add_argument("part", choices=PARTS)
arguments = parser.parse_args()

with running() as server:
    PARTS[arguments.part](server, arguments.data / "beijing_air.parquet")
