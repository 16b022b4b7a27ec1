"""What a running service spends: CPU and memory, of the API process and of its fitting ones."""

import os
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.support.server import Server


@contextmanager
def running(checkout=None, store=None):
    """A server of this checkout or of another, on an empty store."""
    folders = ("core", "service", "clients/python") if checkout else ()
    path = [str(checkout.absolute() / folder) for folder in folders]
    env = {"PYTHONPATH": os.pathsep.join(filter(None, [*path, os.environ.get("PYTHONPATH")]))}
    # Not the system's temporary folder, which may be in memory and so sync for free.
    with (
        TemporaryDirectory(dir=Path.home()) as folder,
        Server(folder, store=store, env=env) as server,
    ):
        server.http.timeout = None
        yield server


@dataclass
class Cost:
    api: float = 0.0  # seconds of CPU
    fits: float = 0.0
    wall: float = 0.0
    peak: int = 0  # bytes resident in all of its processes at once


@contextmanager
def spent(server):
    """Gives a `Cost`, which is filled in at the end."""
    api, cost, done = psutil.Process(server.process.pid), Cost(), threading.Event()

    def clocks():
        own = api.cpu_times()
        fits = sum(sum(child.cpu_times()[:2]) for child in api.children()) + sum(own[2:4])
        return sum(own[:2]), fits, time.perf_counter()

    def watch():
        while not done.wait(0.2 if cost.peak else 0):
            with suppress(psutil.NoSuchProcess):
                resident = sum(one.memory_info().rss for one in (api, *api.children()))
                cost.peak = max(cost.peak, resident)

    before, watcher = clocks(), threading.Thread(target=watch)
    watcher.start()
    try:
        yield cost
    finally:
        done.set()
        watcher.join()
    cost.api, cost.fits, cost.wall = (b - a for a, b in zip(before, clocks(), strict=True))
