import numpy as np
import pytest

from tests.api.samples import CSV, LEVELS, Stream, column, field, hour, reading
from tests.support.server import Server

PER_STEP = 2 * len(LEVELS)
COORDINATES = [
    {"location": name, "latitude": 50 + at % 2, "longitude": at} for at, name in enumerate("abc")
]


@pytest.fixture(scope="module", params=["default", "var"])
def troubled(request, server):
    """`a, x` has a spike at step 280, all of `y` jumps at 290, and `d, x` ends at 291."""
    rows = []
    for index, row in enumerate(field()):
        step, series = index // PER_STEP, (row["location"], row["variable"])
        row["value"] += 15 * (step == 280 and series == ("a", "x"))
        row["value"] += 25 * (step == 290 and series[1] == "y")
        if step <= 291 or series != ("d", "x"):
            rows.append(row)
    stream = Stream(server, f"troubled-{request.param}")
    stream.put({"model": {"lags": 2, "rank": 2}} if request.param == "var" else {})
    stream.put(COORDINATES, "/locations")
    stream.observe(rows)
    stream.refit()
    yield stream
    stream.send("DELETE", status=204)


def test_a_loaded_stream_has_held_out_scores_at_once(troubled):
    rows = [row for row in troubled.get("/accuracy") if row["source"] == "held_out"]
    assert column(rows, "variable") == ["x", "y"]
    assert all(0.5 < row["coverage"] < 0.95 and 0.5 < row["mae"] < row["rmse"] for row in rows)
    parts = troubled.get("/accuracy", variable="x", by=["location", "horizon"])
    assert list(parts[0])[:4] == ["location", "horizon", "source", "count"]
    assert sum(column(parts, "count")) == rows[0]["count"]
    assert {row["location"] for row in parts} == set(LEVELS)
    assert troubled.get("/accuracy", by="colour", status=422)["field"] == "by"


def test_live_scores_are_those_of_the_forecasts_served_and_survive_a_kill(tmp_path):
    rows = field(204)
    truth = {(row["time"], row["location"], row["variable"]): row["value"] for row in rows}
    with Server(tmp_path) as server:
        stream, served = Stream(server, "live"), []
        stream.put({"horizon": 3, "refit_every": "1d"})
        stream.observe(rows[: 200 * PER_STEP])
        stream.refit()
        assert set(column(stream.get("/accuracy"), "source")) == {"held_out"}
        for step in range(200, 204):
            served += stream.get("/forecast", variable="x")
            stream.observe(rows[step * PER_STEP : (step + 1) * PER_STEP])
            if step < 202:
                stream.refit()
        scores = stream.get("/accuracy")
        kept = {row["origin"] for row in stream.get("/past") if row["source"] == "served"}
        server.kill()
        server.start()
        assert stream.get("/accuracy") == scores
        stream.send("DELETE", "/observations", **{"from": hour(199)})
        stream.refit()
        assert set(column(stream.get("/accuracy"), "source")) == {"held_out"}

    due = [(row, truth.get((row["time"], row["location"], "x"))) for row in served]
    due = [(row, value) for row, value in due if value is not None and row["origin"] in kept]
    live = scores[0]
    assert (live["variable"], live["source"], live["count"]) == ("x", "live", len(due))
    assert live["mae"] == pytest.approx(np.mean([abs(row["mean"] - v) for row, v in due]), 1e-4)
    assert live["coverage"] == np.mean([row["q10"] <= v <= row["q90"] for row, v in due])


def test_anomalies_tell_a_sensor_from_an_event_from_silence(troubled):
    rows = troubled.get("/anomalies")
    assert column(rows, "time") == sorted(column(rows, "time"), reverse=True)
    assert {(row["time"], row["location"], row["variable"], row["kind"]) for row in rows} == {
        (hour(292), "d", "x", "silent"),
        *((hour(290), location, "y", "event") for location in LEVELS),
        (hour(280), "a", "x", "sensor"),
    }
    assert rows[0]["value"] is None
    assert rows[-1]["value"] - rows[-1]["expected"] == pytest.approx(15, abs=1.5)


def test_anomalies_can_be_narrowed(troubled):
    rows = troubled.get("/anomalies")
    assert troubled.get("/anomalies", limit=2) == rows[:2]
    assert troubled.get("/anomalies", location="a", variable="x") == rows[-1:]
    spike = troubled.get("/anomalies", **{"from": hour(280), "to": hour(280)})
    assert column(spike, "kind") == ["sensor"]
    assert troubled.get("/anomalies", **{"from": hour(400)}) == []
    assert troubled.get("/anomalies", to=hour(0)) == []
    assert troubled.get("/anomalies", threshold=1e6) == []
    empty = troubled.http.get(f"{troubled.path}/anomalies", params={"to": hour(9)}, headers=CSV)
    assert empty.text.replace('"', "").split() == [",".join(rows[0])]
    troubled.get("/anomalies", location="nowhere", status=404)


def test_influences_are_other_series_strongest_first(troubled):
    rows = troubled.get("/influences", location="a", limit=5)
    assert len(rows) == 5
    assert column(rows, "strength") == sorted(column(rows, "strength"), reverse=True)
    assert all((r["source_location"], r["source_variable"]) != ("a", r["variable"]) for r in rows)


def test_the_terms_add_up_to_the_forecast(troubled):
    rows = troubled.get("/explain", location="b", horizon="6h")
    forecast = troubled.get("/forecast", location="b", horizon="6h")
    for name in ("time", "variable", "mean"):
        assert column(rows, name) == column(forecast, name)
    for row in rows:
        terms = row["baseline"] + row["own_history"] + row["other_series"] + row["correction"]
        assert terms == pytest.approx(row["mean"], 1e-12)


def test_flow_is_geojson_of_the_locations_with_coordinates(troubled):
    answer = troubled.http.get(f"{troubled.path}/flow", params={"variable": "x"})
    assert answer.headers["content-type"] == "application/geo+json"
    features = answer.json()["features"]
    assert [feature["geometry"]["coordinates"] for feature in features] == [
        [place["longitude"], place["latitude"]] for place in COORDINATES
    ]
    arrow = features[0]["properties"]
    assert arrow["location"] == "a"
    assert arrow["east"] == pytest.approx(arrow["strength"] * np.sin(np.radians(arrow["bearing"])))


def test_what_is_missing_is_named(server, stream_name):
    stream = Stream(server, stream_name)
    stream.put({"refit_every": "1d"})
    stream.observe([reading(step, value=step) for step in range(3)])
    for route in ("/accuracy", "/anomalies", "/influences", "/flow"):
        assert "too short" in stream.get(route, status=409)["detail"]
    assert stream.get("/explain", horizon=1)[0]["simple"]
    stream.observe(field(40))
    stream.refit()
    assert "coordinates" in stream.get("/flow", status=409)["detail"]
    stream.observe([reading(39, "new"), reading(39, "a", variable="fresh")])
    assert "simple" in stream.get("/influences", location="new", status=409)["detail"]
    assert stream.get("/influences", location="a") and stream.get("/accuracy")
    assert stream.get("/anomalies", location="new") == []
