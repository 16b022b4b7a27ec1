"""Inspecting a table, and what a stream remembers of it, through the service and its client."""

import io

import pandas as pd
import pyarrow as pa
import pytest

from lagcast_client import Client, InvalidInput, NotFound
from lagcast_service.backends import open_store
from tests.support.published import PUBLISHED, log
from tests.support.reading import read, stored
from tests.support.server import Server

SALES = PUBLISHED["labels of any name"]


@pytest.fixture
def stream(server, stream_name):
    with Client(server.url) as client:
        yield client.stream(stream_name)


def roles(preview):
    return {column["name"]: column["role"] for column in preview["columns"]}


def expected(file):
    return [
        (time if isinstance(time, int) else f"{time}Z", *rest) for time, *rest in file.expected()
    ]


def test_every_published_file_is_stored_right_and_so_is_its_last_row(server, stream):
    for name, file in PUBLISHED.items():
        assert stream.inspect(file.text().encode())["values"] == len(file.expected()), name
        stream.observe_bytes(file.text().encode())
        again = stream.observe_bytes(file.text(slice(-1, None)).encode())
        assert again.replaced == again.accepted > 0, name
        assert stored(server, stream.name) == expected(file), name
        stream.delete()


def test_inspecting_stores_nothing_and_options_change_the_roles(stream, tmp_path):
    (path := tmp_path / "sales.csv").write_text(SALES.text())
    preview = stream.inspect(path)
    assert list(roles(preview).values()) == ["time", "unused", "location", "location", "value"]
    assert (preview["refusal"], preview["step"], preview["series"]) == (None, "1d", 4)
    assert preview["columns"][3]["examples"] == ["tea", "cake", "tea"]
    assert tuple(preview["first_rows"][0].values()) == expected(SALES)[0]
    assert stream.inspect(pa.table(pd.read_csv(path)), **preview["options"]) == preview
    changed = stream.inspect(path, location_column="branch", variable_column="article")
    assert changed["first_series"][0] == {"location": "Camden", "variable": "bagel", "values": 30}
    with pytest.raises(NotFound):
        stream.status()


def test_a_refused_table_still_shows_its_columns(stream):
    preview = stream.inspect(b"when,v\n01/02/2024,1\n")
    assert (roles(preview), preview["refusal"]["row"]) == ({"when": None, "v": None}, 1)
    assert stream.inspect(b"when,v\n01/02/2024,1\n", date_order="dmy")["refusal"] is None
    assert "empty" in stream.inspect(b"")["refusal"]["detail"]


def test_the_advice_on_a_log_works_as_a_parameter(stream):
    trips = log(100, trip_id=lambda _, row: row)
    preview = stream.inspect(trips)
    assert (preview["kind"], "to events" in preview["refusal"]["detail"]) == ("events", True)
    with pytest.raises(InvalidInput, match="to events"):
        stream.observe(trips)
    with pytest.raises(NotFound):
        stream.status()
    for part in trips[:99], trips[99:]:
        stream.observe(part, kind="events", timezone="Asia/Tokyo")
    assert [row["value"] for row in stream.observations()] == [1] * 100
    assert stream.status()["settings"]["timezone"] == "Asia/Tokyo"
    with pytest.raises(InvalidInput, match="PUT"):
        stream.observe(trips, kind="readings")


def test_a_scenario_is_read_like_the_streams_tables(stream):
    stream.observe_bytes(SALES.text().encode())
    assumed = {"date": "2024-05-31", "branch": "Soho", "article": "tea", "units": 14}
    assert stream.scenario(assumed, "Soho/tea", horizon=1)[0]["mean"] == pytest.approx(14)


def test_layouts_outlast_changes_and_end_with_the_rows(stream):
    frame = pd.read_csv(io.StringIO(SALES.text()))
    stream.observe(frame)
    stream.configure(horizon=3)
    stream.set_locations([{"location": "Soho/tea", "latitude": 1, "longitude": 2}])
    assert stream.layouts()[0]["location_column"] == ["branch", "article"]
    assert roles(stream.inspect(frame[:1]))["article"] == "location"
    stream.delete_observations(everything=True)
    stream.observe(frame, location_column="branch", variable_column="article")
    assert roles(stream.inspect(frame[:1]))["article"] == "variable"
    stream.set_layouts([])
    assert roles(stream.inspect(frame[:1]))["article"] == "unused"


def test_layouts_outlast_a_restart_and_older_streams_read_as_before(tmp_path):
    feed = b"entity_id,state,last_changed\nsensor.a,2,2024-05-01\n"
    with Server(tmp_path) as server:
        client = Client(server.url)
        client.stream("new").observe_bytes(SALES.text().encode())
        server.kill()
        with open_store(str(server.store)) as store:
            store.append("old", read("time,location,value\n2024-05-01,state,2").observations)
        server.start()
        client = Client(server.url)
        assert client.stream("new").observe_bytes(SALES.text(slice(1)).encode()).replaced == 1
        assert client.stream("old").observe_bytes(feed).replaced == 1
        assert [schema.get("values") for schema in client.stream("old").layouts()] == [
            None,
            ["state"],
        ]
