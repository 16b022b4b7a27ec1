"""No Docker engine is needed: the files are linted, and their commands run as plain processes."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.support.redis_servers import require_program
from tests.support.server import clean_environment, eventually, free_port

ROOT = Path(__file__).parents[2]
DOCKERFILE = ROOT / "docker/Dockerfile"
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
KEY = "a-key-for-the-compose-test"


def instructions(keyword):
    text = DOCKERFILE.read_text().replace("\\\n", " ")
    return re.findall(rf"^{keyword} (.*)$", text, re.MULTILINE)


def resolve_compose(env):
    command = [require_program("docker-compose"), "-f", ROOT / "docker/compose.yaml", "config"]
    env = clean_environment(env)
    return subprocess.run([*command, "--format", "json"], env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    resolved = resolve_compose({"LAGCAST_API_KEY": KEY, "LAGCAST_READ_KEY": KEY[::-1]})
    assert (resolved.returncode, resolved.stderr) == (0, "")
    return json.loads(resolved.stdout)["services"]


def test_the_dockerfile_passes_hadolint(monkeypatch):
    monkeypatch.setenv("PATH", PATH)
    linted = subprocess.run([require_program("hadolint"), DOCKERFILE], capture_output=True)
    assert (linted.returncode, linted.stdout) == (0, b"")


def test_the_image_copies_all_that_the_wheel_needs():
    copies = [line.split()[:-1] for line in instructions("COPY") if "--from" not in line]
    copied = [source for sources in copies for source in sources]
    allowed = (ROOT / "docker/Dockerfile.dockerignore").read_text().split()
    assert all((ROOT / source).exists() and f"!{source}" in allowed for source in copied)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    for needed in [*packages, project["project"]["readme"]]:
        assert any(Path(needed).is_relative_to(source) for source in copied), needed
    assert int(instructions("USER")[-1]) > 0


def test_only_the_api_is_published_and_only_on_loopback_with_a_key(services):
    ports = [(name, p["host_ip"]) for name, s in services.items() for p in s.get("ports", [])]
    assert ports == [("api", "127.0.0.1")]
    assert [(v["type"], v["target"]) for v in services["redis"]["volumes"]] == [("volume", "/data")]
    build = services["api"]["build"]
    assert Path(build["context"], build["dockerfile"]).resolve() == DOCKERFILE.resolve()
    assert "LAGCAST_API_KEY" in resolve_compose({}).stderr


def test_the_services_work_together_as_processes(services, tmp_path):
    """Only addresses differ from the files: free loopback ports stand in for the network."""
    redis_port, api_port = free_port(), free_port()
    image_env = dict(pair.split("=") for pair in shlex.split(instructions("ENV")[0]))
    local = {"PATH": PATH, "LAGCAST_HOST": "127.0.0.1", "LAGCAST_PORT": str(api_port)}
    health_check = json.loads(instructions("HEALTHCHECK")[0].partition("CMD")[2])

    def environment(name):
        stated = image_env | services[name].get("environment", {})
        moved = {k: v.replace("redis:6379", f"127.0.0.1:{redis_port}") for k, v in stated.items()}
        return clean_environment(moved | local)

    def passes(command, name):
        return subprocess.run(command, env=environment(name), capture_output=True).returncode == 0

    with ExitStack() as stack:

        def start(name, command):
            process = subprocess.Popen(command, env=environment(name), cwd=tmp_path)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        require_program("redis-server")
        address = ["--port", str(redis_port), "--bind", "127.0.0.1"]
        start("redis", [*services["redis"]["command"], *address])
        ping = services["redis"]["healthcheck"]["test"][1].replace("cli", f"cli -p {redis_port}")
        eventually(lambda: passes(["sh", "-c", ping], "redis"))
        assert not passes(health_check, "api")
        entrypoint = json.loads(instructions("ENTRYPOINT")[0])
        ours = [start(name, entrypoint + services[name]["command"]) for name in ("api", "worker")]
        eventually(lambda: passes(health_check, "api"))

        url = f"http://127.0.0.1:{api_port}/v1/streams/s"
        http = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=120))
        assert http.get("/forecast").status_code == 401
        http.headers["Authorization"] = f"Bearer {KEY}"
        rows = [{"time": t, "location": "a", "value": t % 7 + t / 99} for t in range(200)]
        assert http.post("/observations", json=rows).json()["accepted"] == 200
        eventually(lambda: http.get("/model").is_success)
        assert not any(row["simple"] for row in http.get("/forecast").json())
        http.headers["Authorization"] = f"Bearer {KEY[::-1]}"
        assert (http.get("/series").status_code, http.post("/refit").status_code) == (200, 403)
        for process in ours:
            process.terminate()
        assert ours[1].wait(60) == 0
        ours[0].wait(60)
