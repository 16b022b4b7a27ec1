import io
import sys
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from lagcast_client import Client, InvalidInput, Table

TIMES = pd.date_range("2024-01-01", periods=3, freq="h")
VALUES = [0.1 + 0.2, np.nan, 1e-300]
LONG = pd.DataFrame({"time": TIMES, "location": "007", "value": VALUES})
STORED = [
    {"time": f"2024-01-01T0{at}:00:00Z", "location": "007", "variable": "value", "value": value}
    for at, value in [(0, VALUES[0]), (2, VALUES[2])]
]
FORMS = {
    "pandas": LONG,
    "pandas with an index": LONG.set_index(["time", "location"]),
    "pandas, filtered": LONG.set_axis([7, 3, 9]),
    "pandas, nullable": LONG.astype({"value": "Float64"}),
    "pandas, object": LONG.astype(object),
    "pandas, categories": LONG.astype({"location": "category"}),
    "pandas, periods": LONG.assign(time=TIMES.to_period("h")),
    "pandas, unnamed time index": LONG.set_index("time").rename_axis(None),
    "pandas series": LONG.set_index(["time", "location"]).value,
    "polars": pl.from_pandas(LONG),
    "dicts": LONG.to_dict("records"),
    "numpy scalars": [
        {"time": time, "location": np.str_("007"), "value": value}
        for time, value in zip(TIMES.to_numpy(), np.array(VALUES), strict=True)
    ],
}


@pytest.fixture
def stream(server, stream_name):
    return Client(server.url).stream(stream_name)


def rows(count):
    return [{"time": step, "location": "a", "value": 1.0} for step in range(count)]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_is_stored_exactly(stream, form):
    assert stream.observe(FORMS[form]).accepted == 2
    assert stream.observations() == STORED


def test_pandas_works_without_pyarrow(stream, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    stream.observe(LONG)
    assert stream.observations() == STORED


def test_a_frame_with_a_column_per_location(stream):
    frame = pd.DataFrame({1: [1.0, 2, 3], 2: [4.0, 5, 6]}, index=TIMES)
    stream.observe(frame)
    assert [row["value"] for row in stream.observations("2")] == [4, 5, 6]
    assert list(frame.columns) == [1, 2]


def test_options_and_unused_columns_pass_through(stream):
    row = {"at": "01/02/2024", "where": "a", "value": Decimal("1.5"), "note": "fine"}
    receipt = stream.observe(row, time_column="at", location_column="where", date_order="dmy")
    assert receipt.unused_columns == {"note"}
    assert stream.observations()[0]["time"].startswith("2024-02-01")


@pytest.mark.parametrize("form", [iter, pd.DataFrame, pl.DataFrame])
def test_a_large_input_goes_in_chunks(server, stream_name, link, form):
    stream = Client(server.url, transport=link).stream(stream_name)
    assert stream.observe(form(rows(25)), chunk_cells=30).accepted == 25
    assert len(link.requests) == 3
    assert len(stream.observations()) == 25


def test_a_bad_row_is_numbered_over_the_whole_input_and_the_call_can_be_resumed(stream):
    stream.configure(kind="events")
    table = rows(25)
    table[22]["value"] = float("inf")
    with pytest.raises(InvalidInput, match=r"^row 23, field 'value'") as refusal:
        stream.observe(table, chunk_cells=30, idempotency_key="monday")
    assert (refusal.value.row, refusal.value.field) == (23, "value")
    assert "The first 20 rows are stored." in refusal.value.__notes__

    table[22]["value"] = 1.0
    stream.observe(table, chunk_cells=30, idempotency_key="monday")
    assert len(stream.observations()) == 25


def test_ready_made_bytes_count_once_under_a_key(stream):
    stream.configure(kind="events")
    file = io.BytesIO()
    pl.DataFrame(rows(4)).write_parquet(file)
    for _ in range(2):
        assert stream.observe_bytes(file.getvalue(), idempotency_key="once").accepted == 4
    assert len(stream.observations()) == 4


@pytest.mark.parametrize("bad", [["air.csv"], [(1, "a", 2.0)], [{"time": 1, "value": [1, 2]}]])
def test_what_is_no_table_is_refused_before_sending(stream, bad):
    with pytest.raises(TypeError, match="expected"):
        stream.observe(bad)


def test_tables_become_frames_with_real_times():
    times = ["2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00"]
    table = Table({"time": time, "location": "007", "mean": None} for time in times)
    table[1]["mean"] = 1.5
    instants = [datetime(2024, 10, 27, hour, tzinfo=UTC) for hour in (0, 1)]
    for frame in (table.to_pandas(), table.to_polars()):
        assert list(frame["time"]) == instants
        assert list(frame["location"]) == ["007", "007"]
        assert frame["mean"][1] == 1.5
    assert Table([{"time": 7}]).to_pandas().time[0] == 7
    assert Table().to_pandas().empty
