"""A real `lagcast worker`."""

import subprocess
import uuid
from pathlib import Path

import psutil

from tests.support.server import LAGCAST, clean_environment, eventually


class Worker:
    """`kill()` is `kill -9` of the worker alone: its fitting processes have to follow."""

    def __init__(self, folder, store):
        self.command = [*LAGCAST, "worker", "--store", store]
        self.log_path = Path(folder) / f"worker-{uuid.uuid4().hex[:8]}.log"

    def start(self):
        with self.log_path.open("ab") as log:
            env = clean_environment()
            self.process = subprocess.Popen(self.command, env=env, stdout=log, stderr=log)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


def fitting_processes(parent):
    return psutil.Process(parent.pid).children()


def wait_until_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(lambda: all(map(is_gone, processes)))
