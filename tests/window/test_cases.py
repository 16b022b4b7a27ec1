"""Inputs about time, the grid and events that have broken other tools, against a real server."""

from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from lagcast_client import Client
from tests.support.commands import daily_cycle, trips


@pytest.fixture
def streams(server, stream_name):
    with Client(server.url, timeout=180) as client:
        pair = client.stream(stream_name), client.stream(f"{stream_name}-twin")
        yield pair
        server.http.delete(f"/v1/streams/{pair[1].name}")


@pytest.fixture
def stream(streams):
    return streams[0]


def rows(times, value=None):
    values = 10.5 + np.arange(len(times)) % 3 if value is None else [value] * len(times)
    return [{"time": t, "location": "a", "value": v} for t, v in zip(times, values, strict=True)]


def column(table, name):
    return [row[name] for row in table]


@pytest.mark.parametrize(
    ("start", "steps"),
    [("2024-03-18 12:00", 300), ("2024-10-14 12:00", 300), ("2024-10-16", 300)],
    ids=["into summer time", "into winter time", "after the repeated hour"],
)
def test_a_local_peak_keeps_its_hour_across_a_clock_change(stream, start, steps):
    frame = daily_cycle(steps, "ab", start, "Europe/Berlin", ["traffic"])
    stream.configure(timezone="Europe/Berlin")
    receipt = stream.observe(frame.assign(time=[time.isoformat() for time in frame.time]))
    assert (receipt.accepted, receipt.replaced) == (len(frame), 0)
    assert None not in column(stream.history("a", steps=steps), "value")
    stream.refit()
    peak = max(stream.forecast("a", horizon=24), key=lambda row: row["mean"])
    assert peak["time"][11:] == ("08:00:00+02:00" if "-03-" in start else "08:00:00+01:00")


@pytest.mark.parametrize(
    ("freq", "days"), [("ME", ["01-31", "02-29", "03-31"]), ("MS", ["01-01", "02-01", "03-01"])]
)
def test_months_keep_their_day(stream, freq, days):
    stream.observe(rows(pd.date_range("2021-01-01", periods=36, freq=freq).strftime("%Y-%m-%d")))
    assert column(stream.forecast(horizon=3), "time") == [f"2024-{day}T00:00:00Z" for day in days]


def test_two_spellings_of_a_half_hour_zone_are_one_grid(stream):
    india = pd.date_range("2024-01-01", periods=20, freq="h", tz=timezone(timedelta(hours=5.5)))
    stream.observe(rows([(t.tz_convert("UTC") if t.hour % 2 else t).isoformat() for t in india]))
    assert (stream.status()["step"], stream.status()["steps"]) == ("1h", 20)
    assert pd.Timestamp(stream.forecast()[0]["time"]) == india[-1] + pd.Timedelta("1h")


def test_weekends_are_neither_zeros_nor_gaps(stream):
    stream.observe(rows(pd.bdate_range("2024-01-01", periods=100).strftime("%Y-%m-%d"), 3))
    assert column(stream.history(), "value") == [3] * 100
    days = [time[5:10] for time in column(stream.forecast(horizon=6), "time")]
    assert days == ["05-20", "05-21", "05-22", "05-23", "05-24", "05-27"]


def test_a_retried_correction_counts_once(stream):
    stream.configure(aggregate="sum")
    stream.observe(rows(range(5), 10))
    for _ in range(2):
        assert stream.observe(rows([4], 14), idempotency_key="correction").replaced == 1
    assert column(stream.history(), "value") == [10, 10, 10, 10, 14]
    assert column(stream.observations(), "value") == [10, 10, 10, 10, 14]


def assert_same_forecast(streams, tolerance):
    for stream in streams:
        stream.refit()
    first, second = (stream.forecast().to_pandas() for stream in streams)
    pd.testing.assert_frame_equal(first, second, rtol=tolerance)


def test_shuffled_batches_give_the_same_step_and_forecast(streams):
    frame = daily_cycle()
    streams[0].observe(frame)
    shuffled = frame.sample(frac=1, random_state=0)
    for start in range(0, len(frame), 170):
        streams[1].observe(shuffled[start : start + 170])
        streams[1].status()
    assert streams[1].status()["step"] == "1h"
    assert streams[0].history(steps=300) == streams[1].history(steps=300)
    assert_same_forecast(streams, 0.02)


def test_late_rows_are_used_unless_past_retention(streams):
    frame = daily_cycle()
    late = (frame.location == "b") & frame.time.between("2024-01-12 04:00Z", "2024-01-12 09:00Z")
    for stream in streams:
        stream.configure(retention="30d")
    streams[0].observe(frame)
    streams[1].observe(frame[~late])
    assert column(streams[1].history("b", "u"), "value").count(None) == 6
    old = frame[:1].assign(time=pd.Timestamp("2023-06-01", tz="UTC"), v=np.nan)
    receipt = streams[1].observe(pd.concat([frame[late], old]))
    assert (receipt.accepted, receipt.too_old) == (12, 1)
    assert streams[0].history(steps=300) == streams[1].history(steps=300)
    assert_same_forecast(streams, 0.02)


def test_days_without_a_sale_count_as_zero(stream):
    random, days = np.random.default_rng(1), pd.date_range("2023-01-01", periods=300)
    sold = {"bread": random.poisson(8, 300), "cake": random.poisson(2, 300)}
    frame = pd.DataFrame(sold | {"caviar": random.random(300) < 0.1}, days, dtype=float)
    frame = frame.rename_axis("date").reset_index().melt("date", var_name="location")
    stream.observe(frame[frame.value > 0])
    stream.refit()
    assert np.mean(column(stream.forecast("caviar"), "mean")) == pytest.approx(0.1, abs=0.07)


def test_each_trip_counts_once_and_half_an_hour_is_no_slump(stream):
    frame = trips(hours=72.5)
    stream.configure(kind="events")
    stream.observe(frame)
    twin = {"time": "2024-01-03T23:10:05Z", "location": "depot"}
    for key in ("first", "second", "second"):
        stream.observe(twin, idempotency_key=key)
    expected = frame.groupby(frame.time.dt.floor("h")).size()[:72].tolist()
    assert column(stream.history(), "value") == [*expected[:-1], expected[-1] + 2]
    stream.refit()
    first = stream.forecast()[0]
    assert first["time"] == "2024-01-04T00:00:00Z"
    assert first["mean"] == pytest.approx(30, rel=0.2)


def test_deleted_rows_leave_the_window(stream):
    stream.observe(rows(range(10), 5.5) + rows([10], 1e6))
    assert stream.status()["origin"] == 10
    assert stream.delete_observations(start=10) == 1
    assert stream.status()["origin"] == 9
    assert column(stream.forecast(horizon=1), "mean") == pytest.approx([5.5])


def test_a_wrong_clock_is_stored_and_reported_and_deletes_nothing(stream):
    stream.configure(retention="2d")
    stream.observe(rows(pd.date_range("2024-01-01", periods=10, freq="h")))
    before = stream.history()
    stream.observe(rows(["2099-01-01T00:00:00Z"]))
    assert (stream.status()["rows_far_ahead"], stream.history()) == (1, before)
    assert stream.observe(rows(["2024-01-01T10:00:00Z"])).too_old == 0
    assert len(stream.observations()) == 12
