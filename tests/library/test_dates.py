"""A stream of dates whose time zone changes."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lagcast
from lagcast.settings import Settings
from lagcast.store import MemoryBackend, Store, compaction, redating
from lagcast.stream import MemoryStream
from lagcast_core.window.steps import DAY, HOUR
from lagcast_core.window.zones import from_wall
from tests.library.shops import readings, shop_sales
from tests.support.windows import START, panel

NEW_YORK = "America/New_York"
DAYS = START + DAY * np.arange(100)


def wall_clock(table):
    times = {name: table[name].dt.tz_localize(None) for name in {"origin", "time"} & {*table}}
    return table.assign(**times)


def test_rows_and_past_forecasts_keep_their_dates(model):
    model.observe(shop_sales(60))
    model.refit()
    rows, past = model.observations(), model.past()
    model.configure(timezone=NEW_YORK)
    assert str(model.observations().time[0]) == "2024-01-01 00:00:00-05:00"
    assert_frame_equal(wall_clock(model.observations()), wall_clock(rows))
    model.observe(shop_sales(61).tail(4))
    model.refit()
    then = {"origin": "2024-02-29", "limit": 100}
    assert_frame_equal(*(wall_clock(one).iloc[:, :-2] for one in (model.past(**then), past)))


def test_a_download_from_before_still_corrects_its_dates(model):
    model.observe(shop_sales(10))
    old = model.observations()[["time", "location", "variable", "value"]]
    model.configure(timezone=NEW_YORK)
    assert model.observe(old).replaced == len(old)


def test_times_of_day_stay_the_same_instants(model):
    model.observe(readings({"a": np.arange(30.5)}))
    before = model.observations().time
    model.configure(timezone=NEW_YORK)
    assert (model.observations().time == before).all()


def test_a_stream_that_goes_on_with_times_of_day_takes_utc_midnights_as_they_come():
    (model := lagcast.Forecaster()).observe(readings({"a": [1.5]}))
    model.configure(timezone=NEW_YORK)
    for time in "2024-01-01T23:00Z", "2024-01-02T00:00Z":
        model.observe({"time": time, "location": "a", "value": 2.5})
    assert model.observations().time.iloc[-1] == pd.Timestamp("2024-01-02T00:00Z")


def stored(*batches, timezone=None):
    """As release 0.1 would have them, which moved nothing."""
    store = Store(MemoryBackend())
    store.put_settings("stream", Settings(timezone=timezone).stated())
    for batch in batches:
        store.append("stream", batch)
        compaction.compact(store.stream("stream"), store.head("stream"))
    store.change("stream", lambda change: change.configure(format=1))
    return store


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(compaction, "SEGMENT_ROWS", 8)
    monkeypatch.setattr(redating, "REWRITE_ROWS", 30)


@pytest.mark.parametrize(
    ("before", "after"), [("UTC", NEW_YORK), ("UTC", "Asia/Tokyo"), ("Europe/Berlin", NEW_YORK)]
)
def test_an_old_store_with_dates_in_two_zones_is_mended(small_segments, before, after):
    batches = panel(from_wall(before, DAYS[:90])), panel(from_wall(after, DAYS[80:]), value=7)
    stream = MemoryStream(store=stored(*batches, timezone=after))
    assert stream.head().rows == len(stream.rows) == 400
    np.testing.assert_array_equal(stream.rows.time, from_wall(after, DAYS).repeat(4))
    assert stream.rows.value.tolist() == [1.5] * 320 + [7] * 80


@pytest.mark.parametrize(
    "times",
    [DAYS[:60] + 5 * HOUR, np.append(DAYS[:60], DAYS[:60] - HOUR), START + HOUR * np.arange(99)],
    ids=["daily at six", "twice a day", "hourly"],
)
def test_an_old_store_with_times_of_day_is_left_as_it_is(times):
    stream = MemoryStream(store=stored(panel(times), timezone="Europe/Berlin"))
    stream.head()
    assert np.isin(stream.rows.time, times).all()


def test_a_move_that_broke_off_is_finished_by_the_next_request(small_segments, monkeypatch):
    stream = MemoryStream(store=stored(panel(DAYS)))
    commits, commit_some = iter([True, True]), redating._commit_some
    with monkeypatch.context() as crash, pytest.raises(StopIteration):
        crash.setattr(
            redating, "_commit_some", lambda *given: next(commits) and commit_some(*given)
        )
        stream.configure({"timezone": NEW_YORK})
    assert redating.is_due(stream.store.head("stream"))
    again = MemoryStream(store=stream.store)
    assert again.window().grid.time_of(again.window().origin) == from_wall(NEW_YORK, DAYS)[-1]
    np.testing.assert_array_equal(again.rows.time, from_wall(NEW_YORK, DAYS).repeat(4))
