"""`lagcast` processes forked from one that has the imports done, so that a restart is quick."""

import multiprocessing
import os
import sys
from contextlib import suppress

import httpx

from lagcast.store import compaction
from lagcast_service.cli import main
from tests.support.server import clean_environment, eventually

LOG_BATCHES, SEGMENT_ROWS = 32, 2048  # far below the real sizes, so compaction is frequent

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["lagcast_service.server", "pytest", __name__])


def _lagcast(arguments, log_path):
    environment = clean_environment()
    os.environ.clear()
    os.environ.update(environment)
    with open(log_path, "ab") as log:
        os.dup2(log.fileno(), 2)
    compaction.LOG_BATCHES, compaction.SEGMENT_ROWS = LOG_BATCHES, SEGMENT_ROWS
    sys.argv = ["lagcast", *arguments]
    main()


class Forked:
    """`lagcast *arguments`. With a `url`, `start()` waits until it answers."""

    def __init__(self, folder, arguments, url=None):
        self.arguments, self.url = arguments, url
        self.log_path = folder / f"{arguments[0]}-{id(self)}.log"

    def start(self):
        self.process = _FORKS.Process(target=_lagcast, args=(self.arguments, self.log_path))
        self.process.start()
        if self.url:
            with httpx.Client(timeout=120, trust_env=False) as http:
                eventually(lambda: self._answers(http))
        return self

    def _answers(self, http):
        assert self.process.is_alive(), self.log_path.read_text()
        with suppress(httpx.TransportError):
            return http.get(f"{self.url}/healthz").is_success

    def kill(self):
        """`kill -9` of this process alone."""
        self.process.kill()
        self.process.join()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
