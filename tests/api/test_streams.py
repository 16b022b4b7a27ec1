import pytest

from tests.api.samples import CSV, column, hour, reading

ROWS = [reading(step, value=step) for step in range(10)]


def test_the_status_tells_stated_from_inferred(stream):
    assert stream.put({"horizon": "6h"})["state"] == "empty"
    stream.get("/forecast", status=409)
    stream.observe(ROWS)
    status = stream.get()
    assert (status["settings"]["step"], status["settings"]["horizon"]) == ("1h", 6)
    assert "step" in status["inferred"] and "horizon" not in status["inferred"]
    assert (status["origin"], status["series"], status["observations"]) == (hour(9), 1, 10)


def test_a_stream_with_only_values_known_ahead_says_so(stream):
    stream.put({"known_ahead": ["x"]})
    stream.observe(ROWS)
    assert "known ahead" in stream.get("/forecast", status=409)["detail"]


def test_the_list_has_a_flat_row_for_each_stream(stream):
    stream.observe(ROWS)
    (row,) = [row for row in stream.http.get("/v1/streams").json() if row["name"] == stream.name]
    assert row["steps"] == 10
    assert not any(isinstance(value, dict | list) for value in row.values())
    assert stream.name in stream.http.get("/v1/streams", headers=CSV).text


def test_put_keeps_other_settings_and_null_restores_a_default(stream):
    stream.observe(ROWS)
    stream.put({"step": "2h"})
    settings = stream.put({"aggregate": "sum"})["settings"]
    assert (settings["step"], settings["aggregate"]) == ("2h", "sum")
    assert column(stream.get("/history"), "value") == [1, 5, 9, 13, 17]
    assert stream.put({"step": None})["step"] == "1h"


@pytest.mark.parametrize(
    "bad",
    [
        {"step": "fortnight"},
        {"step": 3},
        {"timezone": "Mars/Olympus"},
        {"horizon": 10**6},
        {"horizon": "100000d"},
        {"horizn": 3},
    ],
    ids=str,
)
def test_settings_that_cannot_work_are_refused(stream, bad):
    stream.observe(ROWS)
    before = stream.get()["settings"]
    assert stream.put(bad, status=422)["field"] == next(iter(bad))
    assert stream.get()["settings"] == before


def test_a_horizon_stated_before_the_step_is_known_is_capped(stream):
    stream.put({"horizon": "365d"})
    stream.observe([reading(step, value=step % 5) for step in range(40)])
    assert stream.refit()["horizon"] == len(stream.get("/forecast")) == 1000
    assert stream.put({"aggregate": "max"})["settings"]["horizon"] == 1000
    assert stream.put({"horizon": "364d"}, status=422)["field"] == "horizon"
    assert stream.put({"step": "1d"})["settings"]["horizon"] == 365


def test_refused_settings_create_no_stream(stream):
    stream.put({"horizon": 10**6}, status=422)
    stream.put(None, content=b'{"horizon": NaN', status=422)
    stream.get(status=404)


def test_a_retention_that_discards_needs_confirming(stream):
    stream.observe(ROWS)
    assert "confirm=true" in stream.put({"retention": "3h"}, status=409)["detail"]
    assert len(stream.get("/observations")) == 10
    stream.put({"retention": "3h"}, confirm=True)
    assert column(stream.get("/observations"), "value") == [6, 7, 8, 9]
    receipt = stream.observe([reading(0), reading(10)])
    assert (receipt["accepted"], receipt["too_old"]) == (1, 1)
    stream.observe([reading(15)])
    assert stream.put({"retention": "4h"})["settings"]["retention"] == "4h"


def test_turning_events_into_readings_needs_confirming(stream):
    stream.put({"kind": "events"})
    stream.observe(ROWS + ROWS)
    assert stream.put({"kind": "readings"}, status=409)["field"] == "kind"
    assert len(stream.get("/observations")) == 20


def test_a_stream_made_again_has_nothing_of_the_old_one(stream):
    for value in (5, 700):
        stream.observe([reading(step, value=value) for step in range(3)])
        assert stream.get("/forecast")[0]["mean"] == pytest.approx(value)
        stream.send("DELETE", status=204)
        stream.get("/forecast", status=404)
    stream.send("DELETE", status=404)


def test_an_empty_answer_does_not_claim_to_be_json(stream):
    stream.observe(ROWS)
    assert "content-type" not in stream.http.delete(stream.path).headers


def test_places_are_replaced_and_read_back(stream):
    places = [{"location": "a", "latitude": 52.5, "longitude": 13.4, "region": "east"}]
    assert stream.put(places, "/locations")["rows"] == 1
    assert stream.get("/edges") == []
    stream.put(None, "/edges", content=b"source,target\na,b\n")
    assert stream.get("/locations") == places
    assert stream.get("/edges") == [{"source": "a", "target": "b", "weight": 1}]
    problem = stream.put([places[0] | {"latitude": 91}], "/locations", status=422)
    assert (problem["row"], problem["field"]) == (1, "latitude")


def test_id_columns_stay_as_attributes_under_a_locations_table(stream):
    rows = [{"time": hour(0), "shop": "s1", "product": "tea", "sold": 3}]
    stream.observe(rows, location_column=["shop", "product"])
    stream.put([{"location": "s1/tea", "size": "large"}], "/locations")
    assert stream.get("/locations") == [
        {"location": "s1/tea", "shop": "s1", "product": "tea", "size": "large"}
    ]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("GET", "/v1/nothing", 404), ("PATCH", "/v1/streams/a", 405), ("PUT", "/v1/streams/a b", 422)],
)
def test_errors_of_routing_are_problems_too(server, method, path, status):
    response = server.http.request(method, path)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status
