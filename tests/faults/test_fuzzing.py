"""Damaged bodies, sent to every route of a real server that reads one.

FUZZ_ROUNDS=5000 makes a long run of it.
"""

import gzip
import io
import json
import os
import random

import pandas as pd
import pyarrow as pa
import pytest

from lagcast_service.agents.remote_write import messages
from tests.api.samples import Stream, field, reading
from tests.support.server import Server

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60))
AWKWARD = [
    *(bytes([byte]) for byte in b'\x00\xb0\xff\n\r"\\,= -[{'),
    *(
        text.encode()
        for text in ["2.9e-314", "1e999", "NaN", "9" * 30, "\\ud800", "\u2028", "null"]
    ),
]

ROWS = [reading(step, name, step + 0.5) for step in range(60, 64) for name in "ab"]
FRAME = pd.DataFrame(ROWS)
LINES = b'm,host=a\\ b v=1.5,n=2i,s="x\ny",on=t 1704067200000000000\n# note\nm v=-1e3\n'


def workbook():
    FRAME.to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


def write_request():
    series = messages()["Series"]()
    series.labels.add(name="__name__", value="hits_total")
    series.labels.add(name="job", value="web")
    for second in range(3):
        series.samples.add(timestamp=1_704_067_200_000 + 1000 * second, value=second)
    request = messages()["Request"](series=[series.SerializeToString()])
    request.metadata.add(family="hits", type=1)
    return request.SerializeToString()


def snappy(body):
    return pa.compress(body, "snappy", asbytes=True)


def as_json(document):
    return json.dumps(document).encode()


CSV, OBSERVE = FRAME.to_csv(index=False).encode(), "POST /v1/streams/{}/observations"
SETTINGS = {"step": "1h", "timezone": "Europe/Berlin", "bounds": {"x": [0, 9]}, "window": 50}
# The route, a sound body, and what wraps it once it is damaged.
TARGETS = {
    "csv": (OBSERVE, CSV, bytes),
    "gzip": (OBSERVE, gzip.compress(CSV, mtime=0), bytes),
    "json": (OBSERVE, as_json(ROWS), bytes),
    "json-lines": (OBSERVE, b"\n".join(map(as_json, ROWS)), bytes),
    "parquet": (OBSERVE, FRAME.to_parquet(compression=None), bytes),
    "xlsx": (OBSERVE, workbook(), bytes),
    "locations": ("PUT /v1/streams/{}/locations", b"location,latitude,longitude\na,1,2\n", bytes),
    "edges": ("PUT /v1/streams/{}/edges", b"source,target,weight\na,b,2\n", bytes),
    "settings": ("PUT /v1/streams/{}", as_json(SETTINGS), bytes),
    "scenario": ("POST /v1/streams/known/scenario", as_json(ROWS[:2]), bytes),
    "line-protocol": ("POST /api/v2/write?bucket={}", LINES, bytes),
    "protobuf": ("POST /v1/streams/{}/prometheus", write_request(), snappy),
    "snappy": ("POST /v1/streams/{}/prometheus", snappy(write_request()), bytes),
}


def damaged(body, noise):
    body = bytearray(body)
    for _ in range(noise.choice([1, 1, 2, 5])):
        at, length = noise.randrange(len(body) + 1), noise.choice([1, 1, 4, 40])
        match noise.randrange(4):
            case 0:
                body[at : at + 1] = noise.randbytes(1)
            case 1:
                body[at : at + noise.randrange(2)] = noise.choice(AWKWARD)
            case 2:
                del body[at : at + length]
            case 3:
                body[at:at] = body[at : at + length]
    return bytes(body)


@pytest.fixture(scope="module")
def target_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("fuzzed")) as server:
        Stream(server, "known").observe(field(60))
        yield server


@pytest.mark.parametrize("name", TARGETS)
def test_no_body_gets_a_server_error_or_spoils_its_stream(target_server, name):
    (route, sound, wrap), noise, http = TARGETS[name], random.Random(name), target_server.http
    method, url = route.format(name).split()
    assert http.request(method, url, content=wrap(sound)).is_success
    for number in range(ROUNDS):
        body = wrap(damaged(sound, noise))
        assert http.request(method, url, content=body).status_code < 500, body
        assert http.get(f"/v1/streams/{name}/forecast?horizon=1").status_code < 500, body
        if number % 10 == 9:
            http.delete(f"/v1/streams/{name}")
