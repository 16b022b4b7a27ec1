"""A worker's fitting processes. Each starts when first needed and ends after a long idle time."""

import asyncio
import os
import sys
import time
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

import msgspec

from lagcast.stream.fitting import Fitted
from lagcast_service.refits import LENGTH
from lagcast_service.refits.messages import FitResult, Job, frame

COMMAND = (sys.executable, "-P", "-m", "lagcast_service.refits.fitter")
IDLE_SECONDS = 900
LONGEST_FIT_SECONDS = 6 * 3600


class _Fitter:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.streams: set[str] = set()
        self.idle_since: float | None = None

    async def fit(self, job: Job) -> FitResult:
        jobs, answers = self.process.stdin, self.process.stdout
        assert jobs and answers
        self.streams.add(job.stream)
        try:
            async with asyncio.timeout(LONGEST_FIT_SECONDS):
                jobs.write(frame(job))
                (length,) = LENGTH.unpack(await answers.readexactly(LENGTH.size))
                return msgspec.msgpack.decode(await answers.readexactly(length), type=FitResult)
        except asyncio.IncompleteReadError:
            code = await self.process.wait()
            hint = ", as when memory runs out" if code == -9 else ""
            return FitResult(Fitted(error=f"the fitting process ended with code {code}{hint}"))
        except TimeoutError:
            await self.kill()
            error = f"the fit was stopped after {LONGEST_FIT_SECONDS:,} s"
            return FitResult(Fitted(error=error), LONGEST_FIT_SECONDS)
        except asyncio.CancelledError:
            await self.kill()  # or its late answer would be taken for the next job's
            raise

    async def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()


class FittingProcesses:
    """As many as there are fits at once, which a worker keeps to `concurrency`."""

    def __init__(self) -> None:
        # The model's products are small, and more threads only spin.
        self._environment = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        self._fitters: list[_Fitter] = []
        self._closed = False

    async def fit(self, job: Job) -> FitResult | None:
        """None if the worker is shutting down."""
        fitter = self._idle_fitter(job.stream) or await self._start()
        fitter.idle_since = None
        if self._closed:
            await fitter.kill()
            return None
        outcome = await fitter.fit(job)
        fitter.idle_since = time.monotonic()
        return None if self._closed else outcome

    async def stop_idle(self) -> None:
        for fitter in list(self._fitters):
            if fitter.idle_since and time.monotonic() - fitter.idle_since > IDLE_SECONDS:
                fitter.idle_since = None
                await fitter.kill()

    async def close(self) -> None:
        self._closed = True
        for fitter in list(self._fitters):
            await fitter.kill()

    def _idle_fitter(self, stream: str) -> _Fitter | None:
        """For choice, one that has the stream's window."""
        self._fitters = [fitter for fitter in self._fitters if fitter.process.returncode is None]
        idle = [fitter for fitter in self._fitters if fitter.idle_since]
        return max(idle, key=lambda fitter: stream in fitter.streams, default=None)

    async def _start(self) -> _Fitter:
        environment = self._environment | dict(os.environ)
        process = await asyncio.create_subprocess_exec(
            *COMMAND, stdin=PIPE, stdout=PIPE, env=environment, limit=1 << 20
        )
        self._fitters.append(fitter := _Fitter(process))
        return fitter
