import json
import subprocess

import httpx
import pytest

from tests.api.samples import reading
from tests.support.server import LAGCAST, Server, clean_environment

WRITE_KEY, READ_KEY = "write-4f1c9a", "read-77be20"
ROWS = [reading(step) for step in range(3)]


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    env = {"LAGCAST_API_KEY": WRITE_KEY, "LAGCAST_READ_KEY": READ_KEY, "LAGCAST_LOG_LEVEL": "debug"}
    with Server(tmp_path_factory.mktemp("keyed"), env=env) as server:
        server.http.post("/v1/streams/s/observations", json=ROWS).raise_for_status()
        yield server


def operations(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    return [(method, path.replace("{stream}", "s")) for path in paths for method in paths[path]]


def status(server, method, path, authorization="", **more):
    headers = {"Authorization": authorization}
    return server.http.request(method, path, headers=headers, **more).status_code


def test_only_health_checks_answer_without_the_key(keyed):
    unlocked = {path for method, path in operations(keyed) if status(keyed, method, path) != 401}
    assert {"/healthz", "/readyz"} <= unlocked <= {"/healthz", "/readyz", "/ping", "/health"}


@pytest.mark.parametrize("wrong", ["Bearer", "Bearer x", f"Basic {WRITE_KEY}", WRITE_KEY])
def test_a_wrong_key_is_refused(keyed, wrong):
    assert status(keyed, "GET", "/v1/streams", wrong) == 401


def test_the_read_key_changes_nothing(keyed):
    key = f"Bearer {READ_KEY}"
    for method, path in operations(keyed):
        if method not in ("get", "head") and not path.endswith("/scenario"):
            assert status(keyed, method, path, key) == 403, path
    assert status(keyed, "GET", "/v1/streams/s/forecast", key) == 200
    assert status(keyed, "POST", "/v1/streams/s/scenario", key, json=[reading(3)]) == 200


@pytest.mark.parametrize(("key", "access"), [(READ_KEY, "read"), (WRITE_KEY, "write")])
def test_the_list_of_streams_says_what_a_key_may_do(keyed, key, access):
    answer = keyed.http.get("/v1/streams", headers={"Authorization": f"Bearer {key}"})
    assert answer.headers["Lagcast-Access"] == access


def test_a_cached_answer_still_needs_the_key(keyed):
    assert status(keyed, "GET", "/v1/streams/s/forecast", f"Token {WRITE_KEY}") == 200
    assert status(keyed, "GET", "/v1/streams/s/forecast") == 401


def test_logs_are_json_and_hold_no_key(keyed):
    status(keyed, "GET", f"/v1/streams?key={WRITE_KEY}", f"Bearer {READ_KEY}")
    status(keyed, "GET", f"/{WRITE_KEY}", f"Bearer {WRITE_KEY}x")
    keyed.http.get("/healthz")
    log = keyed.log()
    assert WRITE_KEY not in log and READ_KEY not in log
    lines = [json.loads(line) for line in log.splitlines()]
    assert any((line.get("route"), line.get("status")) == ("/v1/streams", 422) for line in lines)


def test_listening_beyond_loopback_needs_a_key(tmp_path):
    # A store that cannot open: nothing could be served even if the check were missing.
    command = [*LAGCAST, "serve", "--host", "0.0.0.0", "--port", "0", "--store", "none://"]
    env = clean_environment({"LAGCAST_API_KEY": " "})
    result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and "LAGCAST_API_KEY" in result.stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8000"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_without_a_key_other_sites_can_neither_read_nor_write(stream, headers):
    stream.observe(ROWS, headers=headers, status=403)
    stream.get(headers=headers, status=403)
    stream.get(status=404)


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1", "[::1]"])
def test_without_a_key_the_services_own_pages_work(server, name):
    host = f"{name}:{server.port}"
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert server.http.get("/v1/streams", headers=headers).status_code == httpx.codes.OK
