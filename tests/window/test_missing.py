"""A code for a missing reading is a gap; a value that only resembles one is not."""

import numpy as np
import pandas as pd
import pytest

import lagcast
from tests.support.windows import Feed, assert_same_window, hours, series

TIMES = hours(240)
WAVE = np.round(10 + 8 * np.sin(np.arange(240) / 5), 1)
SOME = np.arange(240) % 11 == 3


def seen(feed):
    return feed.window.history().values[:, 0]


@pytest.mark.parametrize(
    ("values", "code"),
    [
        *((WAVE, code) for code in (-999, -200, -99.9, 9999, 65535, 1e30, np.float32(-999.9))),
        (WAVE - 12, -99.9),
        (100 * WAVE, -200),
        (0 * WAVE, -9999),
    ],
)
def test_a_code_is_a_gap(values, code):
    feed = Feed(series(TIMES, np.where(SOME, code, values)))
    np.testing.assert_array_equal(seen(feed), np.where(SOME, np.nan, values))
    assert feed.window.status()["missing_codes"] == [code]


@pytest.mark.parametrize(
    "values",
    [
        np.where(SOME, 0, 500 + WAVE),  # closed days
        np.where(SOME, 2000, WAVE),  # bulk orders
        np.where(SOME, -200, 0),  # a battery that charges or rests
        np.where(SOME, 999, 50 * WAVE),
        np.round(-90 - WAVE),  # signal strength
        np.where(np.arange(240) == 7, -999, WAVE),  # once is an anomaly
        np.where(np.arange(240) > 200, 99.99, WAVE),  # a disk that is full
        np.where(SOME, 99.99, WAVE / 10),
        np.where(np.arange(240) > 200, 9999, WAVE),  # requests that have begun to time out
        np.where(np.arange(240) % 100 // 5 == 10, 65535, WAVE),  # a counter that was full twice
        np.where(SOME, 999, 20 * WAVE),  # good days
        np.where(np.arange(240) % 100 == 50, -200, 20 * WAVE),  # two refunds
    ],
)
def test_other_values_stay(values):
    feed = Feed(series(TIMES, values), absent="missing")
    np.testing.assert_array_equal(seen(feed), values)
    assert feed.window.status()["missing_codes"] == []


def test_bounds_that_include_it_make_it_a_reading():
    rows = series(TIMES, np.where(SOME, -200, WAVE))
    assert seen(Feed(rows, bounds=[-300, None]))[3] == -200
    assert np.isnan(seen(Feed(rows, bounds=[None, 100]))[3])


@pytest.mark.parametrize("aggregate", ["mean", "sum", "max"])
def test_a_step_of_several_readings_keeps_the_others(aggregate):
    coded = Feed(series(TIMES, np.where(SOME, -999, WAVE)), step="1d", aggregate=aggregate)
    expected = pd.Series(np.where(SOME, np.nan, WAVE)).groupby(np.arange(240) // 24).agg(aggregate)
    np.testing.assert_allclose(seen(coded), expected)


def test_codes_that_come_one_by_one_and_are_corrected():
    feed = Feed(series(TIMES, WAVE), series(TIMES[[5]], -999), series(hours(240, 241), -999))
    assert np.flatnonzero(np.isnan(seen(feed))).tolist() == [5, 240]
    feed.send(series(TIMES[[5]], 4))
    assert seen(feed)[[5, 240]].tolist() == [4, -999]
    assert_same_window(feed.window, feed.rebuilt())


def test_it_is_read_as_sent_and_left_out_of_the_forecast_with_a_note():
    frame = pd.DataFrame({"time": range(240), "rain": np.where(SOME, -999, WAVE)})
    frame.loc[236:, "rain"] = -999
    read = lagcast.read(frame)
    assert read.observations.value.tolist() == frame.rain.tolist()
    assert "-999 is taken for a gap" in repr(read)
    with pytest.warns(UserWarning, match="-999 is taken for a gap"):
        assert lagcast.forecast(frame, 4)["mean"].between(0, 20).all()
