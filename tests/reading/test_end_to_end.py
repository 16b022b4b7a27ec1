"""Input that has broken other forecasting tools, through a real server and the command."""

import csv
import io
import json
import subprocess

import pandas as pd
import pytest
from influxdb_client import Point
from prometheus_client.parser import text_string_to_metric_families

from lagcast_client import Client
from tests.support.reading import hourly_rows, stored
from tests.support.server import LAGCAST, Server, clean_environment

NOON = "2024-01-01T12:00:00Z"
AWKWARD = [
    "a/b",
    "../x",
    'say "hi", twice',
    "it's",
    "São Paulo",
    "=1+1",
    "'=x",
    "+49",
    "@a",
    "a%2Fb&c#?",
]


@pytest.fixture
def path(stream_name):
    return f"/v1/streams/{stream_name}"


def test_a_corrected_cell_and_its_retry_are_stored_once(server, stream_name, path):
    def post(value, key):
        row = {"time": NOON, "location": "a", "value": value}
        answer = server.http.post(
            f"{path}/observations", json=[row], headers={"Idempotency-Key": key}
        )
        return answer.json()["replaced"]

    assert [post(10, "first"), post(14, "second"), post(14, "second")] == [0, 1, 1]
    post(10, "first")  # a retry that was overtaken
    assert stored(server, stream_name) == [(NOON, "a", "value", 14)]


def test_ids_that_look_like_numbers_stay_apart_after_a_restart(tmp_path):
    levels = {"007": 10, "07": 20, "7": 30, "NA": 40}
    table = pd.DataFrame(hourly_rows(levels)).to_csv(index=False)
    with Server(tmp_path) as server:
        server.http.post("/v1/streams/ids/observations", content=table).raise_for_status()
        server.kill()
        server.start()
        assert {row[1] for row in stored(server, "ids")} == set(levels)
        forecast = pd.DataFrame(server.http.get("/v1/streams/ids/forecast?horizon=24").json())
    assert forecast.groupby("location")["mean"].mean().to_dict() == pytest.approx(levels, abs=1)


def test_a_whole_number_then_a_fraction_is_one_series(server, stream_name, path):
    for hour, value in (0, 18), (1, 18.4):
        row = {"time": 1_704_067_200 + 3600 * hour, "location": "a", "room.temp": value}
        server.http.post(f"{path}/observations", json=[row]).raise_for_status()
    for hour, value in (2, "18i"), (3, "18.4"):
        line = f"room,location=a temp={value} {1_704_067_200 + 3600 * hour}"
        server.http.post(f"/api/v2/write?bucket={stream_name}&precision=s", content=line)
    found = [row[1:] for row in stored(server, stream_name)]
    assert found == [("a", "room.temp", value) for value in (18, 18.4, 18, 18.4)]


def test_a_null_is_a_gap_and_infinity_refuses_the_whole_request(server, stream_name, path):
    good = {"time": NOON, "location": "a", "temp": 18, "wind": None}
    body = json.dumps([good, good | {"location": "b", "wind": float("inf")}])
    refused = server.http.post(f"{path}/observations", content=body)
    assert (refused.status_code, refused.json()["row"], refused.json()["field"]) == (422, 2, "wind")
    assert server.http.get(path).status_code == 404
    answer = server.http.post(f"{path}/observations", json=[good | {"note": "fine"}]).json()
    assert (answer["accepted"], "note" in answer["unused_columns"]) == (1, True)
    assert stored(server, stream_name) == [(NOON, "a", "temp", 18)]


def test_options_are_query_parameters(server, stream_name, path):
    table = 'Tag;Filiale;Ware;Umsatz\n01/02/2024;Nord;Tee;"1,234"\n'
    options = {"location_column": ["Filiale", "Ware"], "date_order": "dmy", "decimal": ","}
    assert "date_order" in server.http.post(f"{path}/observations", content=table).json()["detail"]
    server.http.post(f"{path}/observations", content=table, params=options).raise_for_status()
    assert stored(server, stream_name) == [("2024-02-01T00:00:00Z", "Nord/Tee", "Umsatz", 1.234)]
    (place,) = server.http.get(f"{path}/locations").json()
    assert (place["Filiale"], place["Ware"]) == ("Nord", "Tee")


def is_inert(table):
    cells = [
        row[key] for row in csv.DictReader(io.StringIO(table)) for key in ("location", "variable")
    ]
    return cells and not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_awkward_ids_survive_every_route(server, stream_name, path):
    variable = '=µg/m³ "dry"'
    rows = [row | {"variable": variable} for row in hourly_rows(dict.fromkeys(AWKWARD, 10))]
    with Client(server.url) as client:
        stream = client.stream(stream_name)
        stream.observe(rows)
        places = [
            {"location": n, "latitude": 50 + i, "longitude": 7} for i, n in enumerate(AWKWARD)
        ]
        stream.set_locations(places)
        stream.set_edges([{"source": name, "target": AWKWARD[0]} for name in AWKWARD[1:]])
        stream.refit()

    def get(route, **parameters):
        return server.http.get(f"{path}/{route}", params=parameters).raise_for_status()

    assert {row["location"] for row in get("locations").json()} == set(AWKWARD)
    assert {row["source"] for row in get("edges").json()} == set(AWKWARD[1:])
    assert {row["location"] for row in get("accuracy", by="location").json()} == set(AWKWARD)
    for name in AWKWARD:
        ids = {"location": name, "variable": variable}
        for route in "forecast", "observations", "history", "series", "explain":
            found = {(row["location"], row["variable"]) for row in get(route, **ids).json()}
            assert found == {(name, variable)}, route
        assert get("coefficients", **ids).json()
        assert {row["source_location"] for row in get("influences", **ids).json()} <= set(AWKWARD)
        families = text_string_to_metric_families(get("gauges", **ids).text)
        assert {s.labels.get("location") for f in families for s in f.samples} == {None, name}

    before = stored(server, stream_name)
    for media_type in "text/csv", "application/vnd.apache.parquet":
        table = server.http.get(f"{path}/observations", headers={"Accept": media_type})
        assert media_type != "text/csv" or is_inert(table.text)
        answer = server.http.post(f"{path}/observations", content=table.content).json()
        assert answer["replaced"] == len(before)
    assert stored(server, stream_name) == before
    deleted = server.http.delete(f"{path}/observations", params={"location": "../x"})
    assert deleted.json()["deleted"] == 300


def test_awkward_ids_survive_line_protocol(server, stream_name):
    names = [name for name in AWKWARD if "=" not in name]
    lines = [Point("m").tag("location", name).field("v", 1).to_line_protocol() for name in names]
    lines.append(Point("m").tag("location", "=1+1").field("v", 1).to_line_protocol())
    server.http.post(f"/api/v2/write?bucket={stream_name}", content="\n".join(lines))
    assert {row[1] for row in stored(server, stream_name)} == {*names, "=1+1"}


def test_awkward_ids_survive_the_command(server, stream_name, tmp_path):
    frame = pd.DataFrame(hourly_rows(dict.fromkeys(set(AWKWARD) - {"'=x"}, 10), steps=30))
    frame.assign(remark="checked").to_csv(file := tmp_path / "ids.csv", index=False)

    def run(*arguments):
        command = [*LAGCAST, *arguments, file]
        return subprocess.run(command, env=clean_environment(), capture_output=True, text=True)

    loaded = run("load", "--stream", stream_name, "--url", server.url)
    assert "remark" in loaded.stderr, loaded
    assert {row[1] for row in stored(server, stream_name)} == set(frame["location"])
    forecast = run("forecast")
    assert is_inert(forecast.stdout) and "remark" in forecast.stderr, forecast
    shown = {row["location"].lstrip("'") for row in csv.DictReader(io.StringIO(forecast.stdout))}
    assert shown == set(frame["location"])
