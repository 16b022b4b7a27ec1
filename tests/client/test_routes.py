import inspect
import re
import subprocess
import sys

import httpx
import numpy as np
import pandas as pd
import pytest

from lagcast_client import (
    AsyncClient,
    Client,
    Conflict,
    InvalidInput,
    ModelNotReady,
    NotFound,
    Unauthorized,
)
from tests.support.fields import daily_cycles
from tests.support.server import Server

AWKWARD_IDS = ["007", "a/b", 'say "hi"', "=1+1", "Zürich", "a&b=c #1", "NA"]
PLACES = [
    {"location": name, "latitude": 50.0 + at % 2, "longitude": 8.0 + at, "side": "ab"[at % 2]}
    for at, name in enumerate(["north", "south", "east", "west"])
]


def test_every_route_of_the_api_is_reached(connect, server, stream_name, link, tmp_path):
    client = connect(server.url, transport=link)
    stream = client.stream(stream_name)
    assert stream.configure(horizon=6)["settings"]["horizon"] == 6
    stream.set_locations(PLACES)
    stream.set_edges([{"source": "north", "target": "south", "weight": 2.0}])
    assert stream.observe(daily_cycles()).accepted == 2400
    assert stream.refit()["origin"] == stream.status()["origin"]
    assert stream.wait_for_model()["origin"] == stream.model()["origin"]

    assert client.alive() and client.ready() and "lagcast_" in client.metrics()
    assert stream_name in [row["name"] for row in client.streams()]
    assert sorted(stream.locations(), key=lambda row: row["longitude"]) == PLACES
    assert stream.edges()[0]["weight"] == 2
    assert len(stream.series(variable="load")) == 4
    assert len(stream.history("north", "load", steps=5)) == 5
    assert len(stream.observations("north", "load", start="2024-01-02", end="2024-01-03")) == 25

    forecast = stream.forecast(["north", "east"], "load", horizon="3h", quantile=0.95, above=0)
    assert len(forecast) == 6
    assert all(row["q95"] > row["q50"] and row["p_above"] > 0.9 for row in forecast)
    totals = stream.total(variable="load", group_by="side", over_steps=True)
    assert sorted(row["side"] for row in totals) == ["a", "b"]
    assumed = {"time": forecast[0]["time"], "location": "north", "load": 55.0}
    assert stream.scenario(assumed, "north", "load")[0]["mean"] == pytest.approx(55, abs=0.1)
    assert stream.crossing(variable="load", above=75).to_pandas().location[0] == "west"
    assert stream.past("north", "load")[-1]["source"] == "served"
    assert "lagcast_forecast_p_above" in stream.gauges("north", above=50)
    assert "weight" in stream.coefficients("north", "load")[0]

    assert {row["horizon"] for row in stream.accuracy(by="horizon")} >= {1}
    assert len(stream.anomalies(limit=2)) <= 2
    assert stream.influences("south", "load", limit=1)[0]["source_location"] == "north"
    assert len(stream.explain("north", "load", horizon=2)) == 2
    assert stream.flow("load")["type"] == "FeatureCollection"
    stream.download_factors(tmp_path / "factors.npz")
    assert np.load(tmp_path / "factors.npz").files

    assert stream.publish("p", "north", horizon=2)["rows"] == 4
    override = stream.override("p", factor=2)["id"]
    assert [row["id"] for row in stream.overrides("p")] == [override]
    stream.take_back("p", override)
    stream.take_back("p")
    stream.delete_plan("p")
    assert stream.set_plan("p", assumed)["rows"] == 1
    assert len(stream.plans()) == len(stream.plans("p")) == 1

    stream.set_exclusions([])
    stream.exclude("2024-01-02", location="north")
    stream.delete_exclusion(stream.exclusions()[0]["id"])
    assert stream.retire("west") == 2
    assert stream.inspect({"time": "2024-01-01", "location": "west", "load": 2})["series"] == 1
    assert stream.inspect_locations({"location": "west", "side": "a"})["locations"] == 1
    stream.set_layouts(stream.layouts())
    upload = stream.observe({"time": "2024-01-01", "location": "west", "load": 2}).upload
    assert stream.uploads()[0]["id"] == upload and stream.undo(upload)["restored"] == 1
    assert stream.delete_observations("west", "price") == 300
    stream.delete()
    with pytest.raises(NotFound):
        stream.status()

    paths = server.http.get("/openapi.json").json()["paths"]
    served = {(verb.upper(), path) for path in paths for verb in paths[path]}
    reached = " ".join(f"{r.method}{r.url.path} " for r in link.requests)
    missed = {
        (verb, path)
        for verb, path in served
        if path.startswith("/v1/streams")
        and not re.search(verb + re.sub(r"{\w+}", "[^/ ]+", path) + " ", reached)
    }
    # Prometheus and Telegraf bring their own clients.
    assert missed <= {("POST", "/v1/streams/{stream}/prometheus")}
    assert all("idempotency-key" in r.headers for r in link.requests if r.method != "GET")


def test_awkward_ids_survive_filters_and_downloads(stream, tmp_path):
    stream.observe({"time": 1, "location": id, "value": at} for at, id in enumerate(AWKWARD_IDS))
    for at, id in enumerate(AWKWARD_IDS):
        assert [(row["location"], row["value"]) for row in stream.observations(id)] == [(id, at)]
    stream.download_observations(tmp_path / "all.parquet")
    assert set(pd.read_parquet(tmp_path / "all.parquet").location) == set(AWKWARD_IDS)


def test_a_failed_download_leaves_the_old_file(stream, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("old")
    with pytest.raises(NotFound):
        stream.download_observations(file)
    assert file.read_text() == "old" and list(tmp_path.iterdir()) == [file]


def test_an_empty_filter_deletes_nothing(stream):
    stream.observe({"time": 1, "location": "a", "value": 1})
    with pytest.raises(ValueError, match="location is empty"):
        stream.delete_observations(location=[], variable="value")
    with pytest.raises(InvalidInput):
        stream.delete_observations()
    assert stream.delete_observations(everything=True) == 1


@pytest.mark.parametrize("name", ["", ".", "..", "air/observations"])
def test_a_name_cannot_lead_to_another_route(name):
    with pytest.raises(ValueError, match="cannot name a stream"):
        Client().stream(name)


def test_waiting_for_a_model_that_cannot_come_says_why(stream):
    stream.observe({"time": step, "location": "a", "value": step} for step in range(3))
    with pytest.raises(Conflict):
        stream.model()
    with pytest.raises(ModelNotReady, match="3 steps"):
        stream.wait_for_model(timeout=0.1)


def test_waiting_ends_at_once_when_the_refit_has_failed(connect, server, link):
    status = {"model_age_seconds": None, "last_refit_error": "memory ran out", "steps": 500}
    link.faults = [httpx.Response(200, json=status)]
    with pytest.raises(ModelNotReady, match="its refit failed: memory ran out"):
        connect(server.url, transport=link).stream("any").wait_for_model()


def test_the_key_comes_from_the_argument_or_the_environment(tmp_path, monkeypatch):
    with Server(tmp_path, env={"LAGCAST_API_KEY": "a-long-enough-secret-key"}) as server:
        with pytest.raises(Unauthorized):
            Client(server.url).streams()
        assert Client(server.url, api_key="a-long-enough-secret-key").streams() == []
        monkeypatch.setenv("LAGCAST_API_KEY", "a-long-enough-secret-key\n")
        assert Client(server.url).streams() == []


def test_methods_keep_their_signature_and_help():
    blocking, awaited = (kind().stream("air").forecast for kind in (Client, AsyncClient))
    assert inspect.iscoroutinefunction(awaited) and not inspect.iscoroutinefunction(blocking)
    for method in (blocking, awaited):
        assert list(inspect.signature(method).parameters)[:2] == ["location", "variable"]
        assert "horizon" in method.__doc__


def test_the_client_works_with_httpx_alone(server, stream_name):
    script = f"""
import sys
for absent in ("numpy", "pandas", "polars", "pyarrow", "lagcast_core", "lagcast_service"):
    sys.modules[absent] = None
from lagcast_client import Client
stream = Client({server.url!r}).stream({stream_name!r})
print(stream.observe([{{"time": 1, "location": "a", "value": 2}}]).accepted)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"
