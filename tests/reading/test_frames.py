"""pandas and polars frames in their less usual forms, in memory and as the client sends them."""

import io
import subprocess
import sys
from datetime import date, timedelta

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lagcast
from lagcast.library.frames import content_of
from lagcast_client.uploads import whole
from tests.support.reading import read_arrow, rows, rows_of

DATES = [date(2024, 1, 1), date(2024, 1, 2)]
WIDE = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 0.0]}, pd.DatetimeIndex(DATES))
COLUMNS = {"time": DATES, "a": [1, 2], "b": [3, 0]}
EXPECTED = [
    ("2024-01-01T00:00:00", "a", "value", 1),
    ("2024-01-01T00:00:00", "b", "value", 3),
    ("2024-01-02T00:00:00", "a", "value", 2),
    ("2024-01-02T00:00:00", "b", "value", 0),
]
FRAMES = {
    "stacked": lambda: WIDE.stack(),
    "unstacked": lambda: WIDE.unstack(),
    "an index of dates": lambda: WIDE.set_axis(DATES),
    "an index of text": lambda: WIDE.set_axis([str(day) for day in DATES]),
    "an Arrow index": lambda: WIDE.set_axis(WIDE.index.astype("timestamp[us][pyarrow]")),
    "joined with keys": lambda: pd.concat(
        {name: pd.DataFrame({"time": DATES, "value": COLUMNS[name]}) for name in "ab"}
    ),
    "sparse": lambda: WIDE.astype(pd.SparseDtype(float, 0)),
    "lazy": lambda: pl.LazyFrame(COLUMNS),
    "128 bits": lambda: pl.DataFrame(COLUMNS).cast({"a": pl.Int128}),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_is_read_alike_by_the_library_and_the_service(name):
    frame = FRAMES[name]()
    assert rows_of(read_arrow(content_of(frame))) == rows(whole(frame).content) == EXPECTED
    assert len(lagcast.read(frame).observations) == 4


@pytest.mark.parametrize("step", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h", "15min"])
def test_periods_in_parquet_are_their_starts(step):
    periods = pd.period_range("2023-05-17", periods=3, freq=step)
    found = rows(pd.DataFrame({"period": periods, "v": 1}).to_parquet())
    assert [row[0] for row in found] == [start.isoformat() for start in periods.start_time]


def test_periods_in_parquet_need_no_pandas(tmp_path):
    months = pd.period_range("2023-05", periods=3, freq="M")
    pd.DataFrame({"v": 1}, months).to_parquet(tmp_path / "months.parquet")
    command = [sys.executable, "-m", "lagcast_service", "inspect", tmp_path / "months.parquet"]
    shown = subprocess.run(command, capture_output=True, text=True).stdout
    assert "from 2023-05-01T00:00:00Z to 2023-07-01T00:00:00Z, in steps of 1mo" in shown


@pytest.mark.parametrize("offset", ["+05:30", "-02:30", "+02:00"])
def test_polars_takes_times_with_any_offset(offset):
    times = [f"2024-01-01T0{hour}:00{offset}" for hour in range(3)]
    found = lagcast.read(pa.table({"time": times, "v": [1, 2, 3]}), frames="polars").observations
    assert found["time"].to_list() == list(pd.to_datetime(times))


def test_the_hour_24_of_a_workbook_is_the_end_of_its_day():
    book = openpyxl.Workbook()
    for row in ("date", "time", "v"), *((DATES[0], timedelta(hours=h), h) for h in (23, 24)):
        book.active.append(row)
    book.save(file := io.BytesIO())
    found = [row[0] for row in rows(file.getvalue())]
    assert found == ["2024-01-01T23:00:00", "2024-01-02T00:00:00"]
