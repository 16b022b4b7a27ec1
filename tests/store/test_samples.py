"""Every release must open what earlier ones stored. Add samples; never write these again."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from lagcast.store.archive import export_stream, import_stream
from lagcast_service.backends import open_store
from tests.support.server import Server, eventually

SAMPLES = Path(__file__).with_name("samples")
ANSWERS = json.loads((SAMPLES / "format-1.json").read_text())  # as given when they were written
# From the second release, whose format 1 has layouts, past forecasts and end markers too.
LATER = json.loads((SAMPLES / "format-1-later.json").read_text())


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


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    folder = tmp_path_factory.mktemp("later")
    shutil.copy(SAMPLES / "format-1-later.sqlite", folder / "lagcast.db")
    with open_store(str(folder / "lagcast.db")) as store:
        import_stream(store.stream("imported"), SAMPLES / "format-1-later.lagcast")
        # An export upgrades nothing, as the release that wrote the store may still be serving it.
        assert export_stream(store.stream("shops", as_it_is=True), folder / "x").config.format == 1
        import_stream(store.stream("exported"), folder / "x")
    with Server(folder) as server:
        server.http.base_url = f"{server.url}/v1/streams"
        yield server


@pytest.mark.parametrize("name", ["shops", "imported", "exported"])
def test_the_later_sample_is_whole_and_can_forget_a_shop_that_it_once_deleted(later, name):
    def get(route, **query):
        return later.http.get(f"/{name}/{route}", params=query).raise_for_status().json()

    def like(rows, sample):
        return [{key: row[key] for key in sample[0]} for row in rows]

    assert later.http.get(f"/{name}").json()["settings"].items() >= LATER["settings"].items()
    assert get("observations", **{"from": "2024-05-02"}) == LATER["newest"]
    for table in "locations", "edges", "layouts", "series":
        assert like(get(table), LATER[table]) == LATER[table]
    week = [row for row in LATER["past"] if row["origin"] == LATER["past"][0]["origin"]]
    assert like(get("past", location="Süd/tea", origin="2024-04-25"), week) == week
    retry = {"content": LATER["last_upload"], "headers": {"Idempotency-Key": "week-9"}}
    assert later.http.post(f"/{name}/observations", **retry).headers["Idempotent-Replayed"]
    assert len(get("observations")) == LATER["rows"] and len(get("past")) >= LATER["past_rows"]

    assert "Old/tea" in str(get("past"))
    deleted = later.http.delete(f"/{name}/observations", params={"where": "shop:Old"}).json()
    assert deleted == {"deleted": 0} and "Old/" not in str([get("past"), get("locations")])
