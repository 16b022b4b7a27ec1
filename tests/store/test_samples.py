"""Every release must open what earlier ones stored. Add samples; never write these again."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from lagcast.store.archive import import_stream
from lagcast_service.backends import open_store
from tests.support.server import Server, eventually

SAMPLES = Path(__file__).with_name("samples")
ANSWERS = json.loads((SAMPLES / "format-1.json").read_text())  # as given when they were written


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    shutil.copy(SAMPLES / "format-1.sqlite", folder / "lagcast.db")
    with open_store(str(folder / "lagcast.db")) as store:
        import_stream(store.stream("imported"), SAMPLES / "format-1.lagcast")
    with Server(folder) as server:
        server.http.base_url = f"{server.url}/v1/streams"
        yield server.http


@pytest.mark.parametrize("name", ["air", "imported"])
def test_readings_settings_and_places(http, name):
    assert http.get(f"/{name}/observations").text.count('"time"') == ANSWERS["rows"]
    last = http.get(f"/{name}/observations", params={"from": ANSWERS["newest"][0]["time"]})
    assert last.json() == ANSWERS["newest"]
    assert http.get(f"/{name}").json()["settings"].items() >= ANSWERS["settings"].items()
    for table in ("locations", "edges"):
        assert http.get(f"/{name}/{table}").json() == ANSWERS[table]


def test_events_and_their_idempotency_keys(http):
    retry = {"json": ANSWERS["trips"][:2], "headers": {"Idempotency-Key": "first"}}
    assert http.post("/trips/observations", **retry).json()["accepted"] == 2
    assert http.get("/trips/observations").json() == ANSWERS["trips"]


@pytest.mark.parametrize("name", ["air", "imported"])
def test_a_model_of_an_older_format_is_replaced_by_itself(http, name):
    def refitted():
        forecast = pd.DataFrame(http.get(f"/{name}/forecast?location=007").json())
        return None if forecast.simple.any() else [forecast]

    (forecast,), before = eventually(refitted), pd.DataFrame(ANSWERS["forecast"])
    keys = ["origin", "time", "location", "variable"]
    assert_frame_equal(forecast[keys], before[keys])
    assert forecast["mean"].between(before.q10, before.q90).all()
    assert http.get(f"/{name}/accuracy").is_success
    assert http.get(f"/{name}/model").json()["version"] > ANSWERS["model_version"]
