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
from lagcast_service.refits.messages import LENGTH, Job, frame

NICENESS = 10


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    _give_way()
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not garble an answer
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_receive, args=[jobs], daemon=True).start()
    configure_logging()

    from lagcast_service.refits.fitting import Fitting  # slow to import, so at low priority

    fitting = Fitting()
    while True:
        job = jobs.get()
        started = time.process_time()
        outcome = fitting.run(job)
        outcome.cpu_seconds = time.process_time() - started
        answers.write(frame(outcome))
        answers.flush()


def _give_way() -> None:
    """Let requests have the CPU first, and be the one killed when memory runs out."""
    if sys.platform != "win32":
        os.nice(NICENESS)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _receive(jobs: SimpleQueue[Job]) -> None:
    """The pipe closes however the parent ends, `kill -9` included: then end too, even mid-fit."""
    try:
        while header := sys.stdin.buffer.read(LENGTH.size):
            data = sys.stdin.buffer.read(*LENGTH.unpack(header))
            jobs.put(msgspec.msgpack.decode(data, type=Job))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
