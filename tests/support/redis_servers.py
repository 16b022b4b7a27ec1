"""Real Redis servers on free loopback ports."""

import os
import shutil
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.server import eventually, free_port

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")


def require_program(name):
    """Its path. Without it the test is skipped, except in CI."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


class RedisServer:
    """`kill()` is `kill -9`; `start()` brings it back on the same port and files."""

    def __init__(self, folder, options=DURABLE):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.folder = Path(folder) / f"redis-{self.port}"
        self.folder.mkdir()
        self.command = [require_program("redis-server"), "--save", "", *options]
        self.command += ["--port", str(self.port), "--bind", "127.0.0.1", "--dir", self.folder]
        self.client = redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0))

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, process_group=0)
        eventually(self._is_up)
        return self

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, 9)  # with the child that may be rewriting its files
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        self.kill()


class RedisCluster:
    """Three primaries."""

    def __init__(self, folder):
        self.bus_ports = [free_port() for _ in range(3)]
        self.nodes = [
            RedisServer(folder, [*DURABLE, "--cluster-enabled", "yes", "--cluster-port", str(port)])
            for port in self.bus_ports
        ]
        self.url = f"redis+cluster://127.0.0.1:{self.nodes[0].port}"

    def __enter__(self):
        with ExitStack() as stack:
            for number, node in enumerate(self.nodes):
                command = stack.enter_context(node).client.execute_command
                slots = 16384 * number // 3, 16384 * (number + 1) // 3 - 1
                command("CLUSTER ADDSLOTSRANGE", *slots)
                command("CLUSTER SET-CONFIG-EPOCH", number + 1)
                command("CLUSTER MEET", "127.0.0.1", self.nodes[0].port, self.bus_ports[0])
            eventually(self.is_whole)
            self._stack = stack.pop_all()
        return self

    def is_whole(self):
        return all(node.client.cluster("INFO")["cluster_state"] == "ok" for node in self.nodes)

    def __exit__(self, *_):
        self._stack.close()
