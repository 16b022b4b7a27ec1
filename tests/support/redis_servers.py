"""Real Redis servers on free loopback ports."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import redis
from redis.backoff import ConstantBackoff
from redis.crc import key_slot
from redis.retry import Retry

from tests.support.server import eventually, free_port

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")
REPLICATED = (*DURABLE, "--repl-diskless-sync-delay", "0")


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
        while_loading = Retry(ConstantBackoff(0.05), 1200, (redis.BusyLoadingError,))
        self.client = redis.Redis("127.0.0.1", self.port, retry=while_loading)

    def start(self, *options):
        with (self.folder / "log").open("ab") as log:
            command = [*self.command, *options]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, process_group=0)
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

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def follow(self, primary):
        """Become its replica, and wait until it has all that the primary has."""
        self.client.replicaof("127.0.0.1", primary.port)
        eventually(lambda: self.port in primary.replica_ports())

    def replica_ports(self):
        role, _, *rest = self.client.execute_command("ROLE")
        return {int(port) for _, port, _ in rest[0]} if role == b"master" else set()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        self.kill()


class RedisSentinel:
    """A primary with its replicas, and three Sentinels that fail it over after a second."""

    def __init__(self, folder, replicas=2):
        self.nodes = [RedisServer(folder, REPLICATED) for _ in range(1 + replicas)]
        self.sentinels = [RedisServer(folder) for _ in range(3)]
        for sentinel in self.sentinels:
            (file := sentinel.folder / "sentinel.conf").write_text(
                f"port {sentinel.port}\nbind 127.0.0.1\ndir {sentinel.folder}\n"
                f"sentinel monitor store 127.0.0.1 {self.nodes[0].port} 2\n"
                "sentinel down-after-milliseconds store 1000\n"
                "sentinel failover-timeout store 3000\n"
            )
            sentinel.command = [sentinel.command[0], file, "--sentinel"]
        hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in self.sentinels)
        self.url = f"redis+sentinel://{hosts}/store"

    def __enter__(self):
        with ExitStack() as stack:
            for node in self.nodes:
                stack.enter_context(node)
            for node in self.nodes[1:]:
                node.follow(self.nodes[0])
            for sentinel in self.sentinels:
                stack.enter_context(sentinel)
            eventually(self.is_whole)
            self._stack = stack.pop_all()
        return self

    def shard(self, stream=None):
        """The primary and its replicas, as the first Sentinel has them."""
        port = self.sentinels[0].client.sentinel_master("store")["port"]
        return sorted(self.nodes, key=lambda node: node.port != port)

    def successor(self, old, stream=None):
        """The primary that has replaced it, if there is one yet."""
        ports = {s.client.sentinel_master("store")["port"] for s in self.sentinels}
        return len(ports) == 1 and old.port not in ports and self.shard()[0]

    def is_whole(self):
        primary, *replicas = self.shard()
        for client in (sentinel.client for sentinel in self.sentinels):
            seen = client.sentinel_master("store")
            up = [one for one in client.sentinel_slaves("store") if one["flags"] == "slave"]
            if (seen["flags"], seen["num-other-sentinels"], len(up)) != (
                "master",
                2,
                len(replicas),
            ):
                return False
        # After a full copy, a replica's own file is not whole until it has been rewritten.
        files = (node.client.info("persistence") for node in self.nodes)
        return len(primary.replica_ports()) == len(replicas) and not any(
            file["aof_rewrite_in_progress"] or file["aof_rewrite_scheduled"] for file in files
        )

    def __exit__(self, *_):
        self._stack.close()


class RedisCluster:
    """Three primaries. With a replica each, one is failed over after a second."""

    def __init__(self, folder, replicated=False):
        self.bus_ports = [free_port() for _ in range(6 if replicated else 3)]
        options = [*REPLICATED, "--cluster-enabled", "yes"]
        options += ["--cluster-node-timeout", "1000"] * replicated
        self.nodes = [
            RedisServer(folder, [*options, "--cluster-port", str(port)]) for port in self.bus_ports
        ]
        self.url = f"redis+cluster://127.0.0.1:{self.nodes[0].port}"

    def __enter__(self):
        with ExitStack() as stack:
            for number, node in enumerate(self.nodes):
                command = stack.enter_context(node).client.execute_command
                if number < 3:
                    slots = 16384 * number // 3, 16384 * (number + 1) // 3 - 1
                    command("CLUSTER ADDSLOTSRANGE", *slots)
                command("CLUSTER SET-CONFIG-EPOCH", number + 1)
                command("CLUSTER MEET", "127.0.0.1", self.nodes[0].port, self.bus_ports[0])
            for primary, replica in zip(self.nodes, self.nodes[3:], strict=False):
                name = primary.client.execute_command("CLUSTER MYID")
                eventually(lambda: name in replica.client.execute_command("CLUSTER", "NODES"))  # noqa: B023
                replica.client.execute_command("CLUSTER REPLICATE", name)
            eventually(self.is_whole)
            self._stack = stack.pop_all()
        return self

    def shard(self, stream):
        """The primary that has the stream, and its replicas."""
        first = 3 * key_slot(f"lagcast:stream:{stream}".encode()) // 16384
        return sorted(self.nodes[first::3], key=lambda node: not node.replica_ports())

    def successor(self, old, stream):
        new = self.nodes[(self.nodes.index(old) + 3) % 6]
        return new.client.execute_command("ROLE")[0] == b"master" and new

    def is_whole(self):
        replicas = len(self.nodes) - 3
        for node in self.nodes:
            listing = node.client.execute_command("CLUSTER", "NODES")
            if node.client.cluster("INFO")["cluster_state"] != "ok" or b"fail" in listing:
                return False
            if listing.count(b"slave") != replicas:
                return False
        return sum(len(node.replica_ports()) for node in self.nodes) == replicas

    def __exit__(self, *_):
        self._stack.close()
