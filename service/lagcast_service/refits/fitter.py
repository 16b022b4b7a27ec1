"""The main program of a fitting process. It only reads the store; its parent publishes."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

import msgspec

from lagcast_service.logs import configure_logging
from lagcast_service.refits import LENGTH

NICENESS = 10
CACHE_BYTES = 1 << 30  # mostly for the windows of streams that it fitted lately


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    _give_way()
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not garble an answer
    jobs: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_receive, args=[jobs], daemon=True).start()
    configure_logging()

    # These are slow to import, so that is done at low priority.
    from lagcast_core.cache import CACHE
    from lagcast_service.refits.fitting import Fitting
    from lagcast_service.refits.messages import FitResult, Job, frame

    CACHE.budget, fitting = CACHE_BYTES, Fitting()
    while True:
        job = msgspec.msgpack.decode(jobs.get(), type=Job)
        started = time.process_time()
        answers.write(frame(FitResult(fitting.run(job), time.process_time() - started)))
        answers.flush()


def _give_way() -> None:
    """Let requests have the CPU first, and be the one killed when memory runs out."""
    if sys.platform != "win32":
        os.nice(NICENESS)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _receive(jobs: SimpleQueue[bytes]) -> None:
    """The pipe closes however the parent ends, `kill -9` included: then end too, even mid-fit."""
    try:
        while header := sys.stdin.buffer.read(LENGTH.size):
            jobs.put(sys.stdin.buffer.read(*LENGTH.unpack(header)))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
