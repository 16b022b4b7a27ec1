"""Steps are inferred, and answers keep the user's calendar convention."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.window.steps import DAY, HOUR, MINUTE, SECOND, Step
from lagcast_core.window.zones import from_wall, offsets, to_wall
from tests.support.windows import START, Feed, hours, ns, panel, series

BERLIN = "Europe/Berlin"


def calendar(freq, start="2021-01-01", periods=60, tz="UTC"):
    return pd.date_range(start, periods=periods, freq=freq, tz=tz).as_unit("ns").asi8


@pytest.mark.parametrize(
    "text", ["30s", "5min", "90min", "1h", "1d", "1bd", "2w", "3mo", "1y", "1"]
)
def test_a_step_is_spelled_as_it_was_written(text):
    assert str(Step.parse(text)) == text


@pytest.mark.parametrize("text", ["", "0h", "-1", "1.5h", "5m", "hour", "9" * 30, "999y", True])
def test_other_spellings_are_refused(text):
    with pytest.raises(InputError):
        Step.parse(text)


@pytest.mark.parametrize(
    ("length", "step", "count"),
    [("24h", "1h", 24), ("90min", "1h", 2), ("1w", "1bd", 5), ("1y", "1mo", 12), ("31d", "1mo", 1)],
)
def test_a_duration_is_a_count_of_steps(length, step, count):
    assert Step.parse(length).in_steps(Step.parse(step)) == count


@pytest.mark.parametrize("zone", [BERLIN, "America/Sao_Paulo", "Australia/Lord_Howe"])
def test_offsets_agree_with_the_standard_library(zone):
    seconds = np.random.default_rng(0).integers(0, 2 * 10**9, 2000)
    seconds = np.append(seconds, ns("2024-03-31T01:00") // SECOND + np.arange(-2, 3))
    expected = [
        datetime.fromtimestamp(s, ZoneInfo(zone)).utcoffset().total_seconds() for s in seconds
    ]
    assert (offsets(zone, seconds * SECOND) // SECOND).tolist() == expected
    wall = to_wall(zone, seconds * SECOND)
    np.testing.assert_array_equal(to_wall(zone, from_wall(zone, wall)), wall)


@pytest.mark.parametrize("zone", ["UTC", BERLIN, "Asia/Kolkata", "America/New_York"])
@pytest.mark.parametrize(
    ("freq", "start", "step"),
    [
        ("100ms", "2021-01-01", "100ms"),
        ("7min", "2021-01-01 00:03", "7min"),
        ("h", "2021-03-27", "1h"),
        ("h", "2021-10-30 00:15", "1h"),
        ("D", "2021-02-01", "1d"),
        ("D", "2021-09-15 09:00", "1d"),
        ("10D", "2021-01-01", "10d"),
        ("28D", "2021-01-01", "4w"),
        ("30D", "2021-01-01", "30d"),
        ("B", "2021-01-04", "1bd"),
        ("B", "2021-01-06 16:00", "1bd"),
        (pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu"), "2021-01-03", "1bd"),
        ("W-SUN", "2021-01-01", "1w"),
        ("W-WED", "2021-01-01", "1w"),
        ("MS", "2021-01-01", "1mo"),
        ("ME", "2021-01-01", "1mo"),
        (pd.DateOffset(months=1), "2021-01-15 12:00", "1mo"),
        ("QE", "2001-01-01", "3mo"),
        ("QS-FEB", "2001-01-01", "3mo"),
        ("YE", "1950-01-01", "1y"),
    ],
)
def test_the_grid_continues_the_calendar(freq, start, step, zone):
    times = calendar(freq, start, periods=75, tz=zone)
    for stated in ({}, {"step": step}):
        feed = Feed(series(times[:60]), timezone=zone, **stated)
        grid = feed.window.grid
        assert feed.step == step
        assert feed.values.shape == (60, 1, 1)
        np.testing.assert_array_equal(grid.times(feed.window.origin + np.arange(-59, 16)), times)
        steps = grid.index(times)
        np.testing.assert_array_equal(grid.index(grid.starts(steps)), steps)
        np.testing.assert_array_equal(grid.index(grid.starts(steps) - 1), steps - 1)


def test_six_hourly_readings_may_follow_either_the_local_clock_or_utc():
    wall = calendar("6h", "2021-03-20")
    local = Feed(series(from_wall(BERLIN, wall)), timezone=BERLIN)
    assert local.next_times() == ["2021-04-04T00:00:00+02:00"]
    assert Feed(series(wall), timezone=BERLIN).next_times() == ["2021-04-04T02:00:00+02:00"]


@pytest.mark.parametrize("start", ["2024-03-28", "2024-10-24"])
def test_the_phase_of_the_day_follows_the_local_clock(start):
    times = pd.date_range(start, periods=200, freq="h", tz=BERLIN)
    history = Feed(series(times.as_unit("ns").asi8), timezone=BERLIN).window.history()
    assert np.isfinite(history.values).sum() == len(history.steps) == 200
    assert (history.timeline.position(history.steps) % 24).tolist() == times.hour.tolist()


@pytest.mark.parametrize(
    ("step", "early", "late"),
    [("1h", 90, 90), ("1h", 0, 300), ("1h", 600, 600), ("5min", 20, 20), ("15s", 0.5, 0.5),
     ("1d", 3600, 3600), ("1w", 7200, 7200)],
)  # fmt: skip
def test_jittered_readings_land_on_round_times(step, early, late):
    random, labels = np.random.default_rng(0), START + Step.parse(step).length * np.arange(100)
    jitter = (random.uniform(-early, late, (4, 100)) * SECOND).astype(int)
    parts = [series(labels + jitter[p], np.arange(100) + 0.5, location=str(p)) for p in range(4)]
    feed = Feed(Observations.concat(parts))
    assert (feed.step, feed.origin) == (step, labels[-1])
    assert (feed.values[:, :, 0].T == np.arange(100) + 0.5).all()


def test_a_second_of_jitter_is_no_finer_step():
    late = SECOND * (np.arange(200) % 4 == 0)
    assert Feed(series(START + 5 * MINUTE * np.arange(200) + late)).step == "5min"


def test_the_step_is_the_gap_within_a_series_not_between_rows():
    staggered = [series(hours(50) + 10 * MINUTE * p, location=str(p)) for p in range(6)]
    feed = Feed(*staggered)
    assert feed.step == "1h"
    assert np.isfinite(feed.values).all()


def test_irregular_reporting_gets_a_round_step_that_most_often_holds_a_reading():
    gaps = np.random.default_rng(0).exponential(11 * MINUTE, 2000).astype(int)
    feed = Feed(series(START + gaps.cumsum() // SECOND * SECOND))
    assert feed.step == "10min"
    assert feed.origin % (10 * MINUTE) == 0


@pytest.mark.parametrize("kept", [0.1, 0.3, 0.7])
@pytest.mark.parametrize("step", ["1h", "1d"])
def test_sparse_rows_keep_their_lattice(step, kept):
    steps = np.flatnonzero(np.random.default_rng(0).random(600) < kept)
    assert Feed(series(START + Step.parse(step).length * steps)).step == step


def test_last_working_days_are_month_ends():
    feed = Feed(series(calendar("BME", "2021-01-01", 36)))
    assert feed.values.shape[0] == 36
    assert feed.next_times(2) == ["2024-01-31T00:00:00Z", "2024-02-29T00:00:00Z"]


@pytest.mark.parametrize("freq", ["MS", "ME"])
def test_months_gather_into_calendar_years(freq):
    feed = Feed(series(calendar(freq, "2019-03-01", 58), 1), step="1y", aggregate="sum")
    assert feed.values.ravel().tolist() == [10, 12, 12, 12, 12]
    assert feed.next_times() == ["2024-01-01T00:00:00Z"]


def test_a_holiday_is_a_gap_among_business_days():
    feed = Feed(series(np.delete(calendar("B", "2024-01-01", 100), [7, 40])))
    assert feed.step == "1bd"
    assert np.flatnonzero(np.isnan(feed.values)).tolist() == [7, 40]


@pytest.mark.parametrize(
    ("step", "first"),
    [("1h", "2024-01-02T05:00"), ("1d", "2024-01-02"), ("1w", "2024-01-01"), ("1mo", "2024-01-01")],
)
def test_a_coarser_step_begins_where_the_local_calendar_does(step, first):
    times = calendar("15min", "2024-01-02 05:00", 7000, "Asia/Kolkata")
    window = Feed(series(times), step=step, timezone="Asia/Kolkata").window
    first_time = window.grid.time_of(window.history().steps[0])
    assert first_time == ns(datetime.fromisoformat(first).isoformat() + "+05:30")


def test_step_numbers_keep_their_stride():
    feed = Feed(series(range(-7, 100, 5), clock="steps"))
    assert (feed.step, feed.next_times(2)) == ("5", [103, 108])


def test_the_step_is_inferred_again_as_rows_arrive():
    feed = Feed(panel([START]), panel([START + DAY]))
    assert feed.step == "1d"
    assert feed.send(panel(hours(30))).step == "1h"
    assert feed.values.shape == (30, 4, 1)


def test_one_stray_reading_does_not_change_the_step():
    assert Feed(panel(hours(50)), series([START + 20 * HOUR + SECOND])).step == "1h"


@pytest.mark.parametrize(
    ("rows", "settings"),
    [(series(range(9), clock="steps"), {"horizon": "24h"}), (series(hours(9)), {"step": 1})],
)
def test_a_length_must_suit_the_kind_of_time(rows, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Feed(rows, **settings)


def test_times_past_the_calendar_are_refused_not_wrapped():
    feed = Feed(series(calendar("YS", "1990")))
    with pytest.raises(InputError, match="2261"):
        feed.next_times(500)
