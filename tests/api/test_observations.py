import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.api.samples import CSV, PARQUET, column, hour, reading

ROWS = [reading(step, location, step + 0.1) for step in range(3) for location in ("007", "7")]


def parquet(rows):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue()


def csv(rows):
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines).encode()


BODIES = {
    "json": (json.dumps(ROWS).encode(), {"Content-Type": "application/json"}),
    "curl -d": (json.dumps(ROWS).encode(), {"Content-Type": "application/x-www-form-urlencoded"}),
    "lines": ("\n".join(map(json.dumps, ROWS)).encode(), {"Content-Type": "application/x-ndjson"}),
    "csv": (csv(ROWS), {"Content-Type": "text/csv"}),
    "gzip": (gzip.compress(csv(ROWS)), {"Content-Type": "text/csv", "Content-Encoding": "gzip"}),
    "parquet": (parquet(ROWS), {}),
}


@pytest.mark.parametrize("format", BODIES)
def test_the_first_post_creates_the_stream_and_rows_come_back_exactly(stream, format):
    content, headers = BODIES[format]
    receipt = stream.observe(content=content, headers=headers)
    assert (receipt["accepted"], receipt["replaced"], receipt["too_old"]) == (6, 0, 0)
    assert stream.get("/observations") == ROWS


def test_tables_come_as_csv_and_parquet(stream):
    stream.observe(ROWS)
    url = stream.path + "/observations"
    assert stream.http.get(url, headers=CSV).content == csv(ROWS)
    table = pq.read_table(io.BytesIO(stream.http.get(url, headers=PARQUET).content))
    assert table["value"].to_pylist() == column(ROWS, "value")
    preferring_csv = {"Accept": "application/json;q=0.5, text/csv"}
    assert stream.http.get(url, headers=preferring_csv).content == csv(ROWS)


@pytest.mark.parametrize(
    ("field", "bad"), [("time", "soon"), ("time", None), ("location", None), ("value", "much")]
)
def test_a_bad_row_is_named_and_nothing_is_stored(stream, field, bad):
    problem = stream.observe([ROWS[0], ROWS[1] | {field: bad}], status=422)
    assert (problem["row"], problem["field"]) == (2, field)
    stream.get(status=404)


def test_the_last_reading_wins_and_a_retry_is_harmless(stream):
    stream.observe([reading(0, value=10)])
    request = {"json": [reading(0, value=14)], "headers": {"Idempotency-Key": "k"}}
    first, retry = (stream.http.post(stream.path + "/observations", **request) for _ in range(2))
    assert first.json() == retry.json() and first.json()["replaced"] == 1
    assert [r.headers.get("idempotent-replayed") for r in (first, retry)] == [None, "true"]
    assert stream.get("/observations") == [reading(0, value=14)]


def test_concurrent_writers_are_all_stored(stream):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda step: stream.observe([reading(step, value=step)]), range(64)))
    assert column(stream.get("/observations"), "value") == list(range(64))


def test_filters_include_both_ends(stream):
    stream.observe(ROWS)
    chosen = stream.get("/observations", location="007", **{"from": hour(1), "to": hour(2)})
    assert chosen == [ROWS[2], ROWS[4]]
    assert stream.get("/observations", variable="other") == []
    unescaped_plus = stream.http.get(f"{stream.path}/observations?to=2024-01-01T01:00:00+01:00")
    assert unescaped_plus.json() == ROWS[:2]
    assert stream.get("/observations", to="7", status=422)["field"] == "to"


def test_deleted_rows_leave_the_store_and_the_forecast(stream):
    stream.observe([reading(step, value=5) for step in range(3)] + [reading(3, value=900)])
    assert stream.get("/forecast")[0]["origin"] == hour(3)
    assert stream.send("DELETE", "/observations", **{"from": hour(3)}) == {"deleted": 1}
    forecast = stream.get("/forecast")[0]
    assert (forecast["origin"], forecast["mean"]) == (hour(2), pytest.approx(5))


def test_a_delete_without_a_filter_or_with_an_unknown_one_is_refused(stream):
    stream.observe(ROWS)
    stream.send("DELETE", "/observations", status=422)
    stream.send("DELETE", "/observations", station="7", to=hour(1), status=422)
    assert stream.send("DELETE", "/observations", all=True) == {"deleted": 6}
    assert stream.get()["state"] == "empty"


def test_a_first_load_that_collides_is_asked_about(stream):
    trips = [reading(step // 4) for step in range(40)]
    assert stream.observe(trips, status=422)["field"] == "kind"
    stream.put({"kind": "events"})
    assert stream.observe(trips)["replaced"] == 0
    assert len(stream.get("/observations")) == 40


def test_unused_columns_are_reported(stream):
    row = {"time": hour(0), "location": "a", "x": 1, "remark": "fine"}
    assert stream.observe([row])["unused_columns"] == ["remark"]


def test_answers_use_the_offset_that_rows_were_written_in(stream):
    stream.observe([reading(0) | {"time": f"2024-01-01T0{h}:00:00+05:30"} for h in range(3)])
    assert stream.get("/forecast")[0]["time"] == "2024-01-01T03:00:00+05:30"
    assert "timezone" in stream.get()["inferred"]
    assert stream.put({"timezone": "UTC"})["origin"] == "2023-12-31T20:30:00Z"


def test_a_live_feed_shows_its_zone_when_the_clocks_change(stream):
    for time in ("00:00:00+01:00", "01:00:00+01:00", "03:00:00+02:00"):
        stream.observe([reading(0) | {"time": f"2024-03-31T{time}"}])
    assert stream.get()["settings"]["timezone"] == "Europe/Berlin"
    assert stream.get("/forecast")[0]["time"] == "2024-03-31T04:00:00+02:00"


def test_awkward_ids_survive_every_route(stream):
    ids = sorted(["a/b", 'say "hi"', "Zürich", "=1+1", "a,b", "<b>", "50% & more", "NA"])
    stream.observe([reading(step, name, 1, name) for step in range(3) for name in ids])
    for name in ids:
        for route in ("/observations", "/forecast", "/series", "/history"):
            rows = stream.get(route, location=name, variable=name)
            assert {(row["location"], row["variable"]) for row in rows} == {(name, name)}
    as_csv = stream.http.get(stream.path + "/forecast", params={"location": "=1+1"}, headers=CSV)
    assert ",'=1+1," in as_csv.text
