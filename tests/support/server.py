"""A real `lagcast serve` on a free loopback port."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

LAGCAST = [sys.executable, "-m", "lagcast_service"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=120):
    """Poll until `check()` is truthy, and return what it gave."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {check}"
        time.sleep(0.05)
    return result


def clean_environment(extra=None):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("LAGCAST_")}
    return inherited | {"OPENBLAS_NUM_THREADS": "1"} | (extra or {})


class Server:
    """`with Server(tmp_path) as server: server.http.get("/v1/streams")`.

    `kill()` is `kill -9`; `start()` brings it back on the same port and store.
    """

    def __init__(self, folder, *, store=None, env=None, args=(), prefix=()):
        self.folder = Path(folder)
        self.store = str(store or self.folder / "lagcast.db")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log_path = self.folder / f"serve-{self.port}.log"
        self.env = clean_environment(env)
        self.command = [*prefix, *LAGCAST, "serve", "--port", str(self.port), "--store", self.store]
        self.command += args
        key = self.env.get("LAGCAST_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=180, trust_env=False)

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        eventually(self.is_up)
        return self

    def is_up(self):
        assert self.process.poll() is None, f"the server stopped:\n{self.log()}"
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").is_success

    def log(self):
        return self.log_path.read_text()

    def kill(self):
        """`kill -9` the server and the processes it started."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        """Shut down gracefully, and give the exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.http.close()
        self.kill()
