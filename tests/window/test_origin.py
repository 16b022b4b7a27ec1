"""Where the forecast starts, and which series are live."""

import numpy as np
import pytest

from lagcast_core.observations import Observations
from lagcast_core.window.steps import DAY, HOUR, MINUTE
from tests.support.windows import START, Feed, assert_same_window, hours, ns, panel, series


def hour(count):
    return START + count * HOUR


def trips(until, per_hour=40, seed=0):
    random = np.random.default_rng(seed)
    times = random.integers(START, until, per_hour * (until - START) // HOUR)
    return Observations.concat([series(times[p::4], 1, location=str(p)) for p in range(4)])


def test_the_origin_moves_when_half_of_the_series_have_reached_a_step():
    feed = Feed(panel(hours(100)), series([hour(100)], 7.5))
    assert feed.origin == hour(99)
    np.testing.assert_array_equal(feed.window.history().early.ravel(), [7.5, *[np.nan] * 3])
    assert feed.send(series([hour(100)], location="b")).origin == hour(100)
    assert feed.window.history().early is None


def test_series_that_stay_silent_stop_being_live_and_release_the_origin():
    feed = Feed(panel(hours(100)), series(hours(100, 120)))
    assert (feed.origin, feed.window.live.all()) == (hour(99), True)
    assert feed.send(series(hours(120, 200))).origin == hour(199)
    assert feed.window.live.tolist() == [True, False, False, False]
    assert len(feed.window.live) == 4


@pytest.mark.parametrize("step", [HOUR, DAY])
@pytest.mark.parametrize("open_shops", ["a", "abc"])
def test_shops_that_closed_long_ago_do_not_hold_the_origin(step, open_shops):
    times = START + step * np.arange(260)
    feed = Feed(panel(times[:200], map(str, range(100))), panel(times, open_shops))
    assert (feed.origin, feed.window.live.sum()) == (times[-1], len(open_shops))


@pytest.mark.parametrize("apart", [2, 5, 30])
def test_the_newest_of_series_that_end_on_different_dates_has_a_future(apart):
    days = START + DAY * np.arange(300)
    feed = Feed(*(series(days[: 300 - apart * at], location=str(at)) for at in range(5)))
    assert feed.origin == days[-1]


@pytest.mark.parametrize(
    ("ahead", "age", "origin"), [(7, 0, 99), (8, 0, 107), (2, 500, 99), (3, 500, 102)]
)
def test_series_that_are_late_together_are_awaited_briefly(ahead, age, origin):
    days = START + DAY * np.arange(100 + ahead)
    feed = Feed(panel(days[:100]), series(days), now=lambda: days[-1] + age * DAY)
    assert (feed.origin, feed.window.live.all()) == (days[origin], True)


def test_an_outage_of_all_series_ends_no_life():
    feed = Feed(panel(hours(100)), panel([hour(400)], "abc"), now=lambda: hour(400))
    assert (feed.origin, feed.window.live.all()) == (hour(400), True)


@pytest.mark.parametrize("aggregate", ["mean", "sum"])
def test_a_step_is_complete_with_its_usual_readings_or_once_time_has_passed(aggregate):
    times = START + 10 * MINUTE * np.arange(603)
    feed = Feed(panel(times), step="1h", aggregate=aggregate)
    assert (feed.origin, feed.window.history().early) == (hour(99), None)
    assert feed.send(panel(times[-3:] + 30 * MINUTE)).origin == hour(100)
    assert feed.send(panel([hour(101)]), panel([hour(102)])).origin == hour(101)


@pytest.mark.parametrize("locations", ["a", "ab", "abcd"])
@pytest.mark.parametrize("stray", ["2024-01-08", "2025-01-01", "2199-01-01T03:17:09"])
@pytest.mark.parametrize("sender", ["a", "new"])
def test_a_lone_row_far_ahead_is_reported_and_moves_nothing(locations, stray, sender):
    clean = Feed(panel(hours(100), locations), window=100, retention="10d")
    feed = Feed(panel(hours(100), locations), window=100, retention="10d")
    feed.send(series([stray], 99, location=sender))
    for _ in range(2):
        assert feed.window.status() == clean.window.status() | {"rows_far_ahead": 1}
        assert feed.window.retention_floor() == clean.window.retention_floor()
        np.testing.assert_array_equal(feed.values, clean.values)
        assert_same_window(feed.window, feed.rebuilt())
        for each in feed, clean:
            each.send(panel([hour(100)], locations))


def test_a_row_that_was_far_ahead_is_used_once_the_stream_gets_there():
    feed = Feed(panel(hours(100)), series([hour(150)], 9.5), panel(hours(100, 150)))
    feed.send(panel([hour(150)], "bcd"))
    assert (feed.values[-1, 0, 0], feed.window.status()["rows_far_ahead"]) == (9.5, 0)


def test_a_single_series_that_resumes_is_followed_from_its_second_step():
    feed = Feed(series(hours(100)), series([hour(5000)]))
    assert feed.origin == hour(99)
    assert feed.send(series([hour(5001)])).origin == hour(5001)
    assert np.isfinite(feed.values).sum() == 102
    assert len(feed.values) < 200  # the outage is cut short


def test_a_clock_that_stays_wrong_never_takes_over():
    feed = Feed(panel(hours(100)), now=lambda: hour(300))
    for step in range(100, 300, 20):
        feed.send(panel(hours(step, step + 20), "bcd"), series(hours(step, step + 20) + 365 * DAY))
    assert (feed.origin, feed.window.status()["rows_far_ahead"]) == (hour(299), 200)
    assert_same_window(feed.window, feed.rebuilt())


def test_series_expected_after_a_jump_are_counted_across_batches():
    feed = Feed(panel(hours(100)), panel([hour(400)], "z"), panel([hour(5000)], "az"))
    assert (feed.origin, feed.window.status()["rows_far_ahead"]) == (hour(99), 3)
    assert_same_window(feed.window, feed.rebuilt())


def test_a_short_window_gives_a_minority_no_more_say():
    feed = Feed(panel(hours(70), "bcd"), series(hours(100)), series(hours(200, 203)), window=20)
    assert feed.origin == hour(69)
    assert feed.send(series(hours(203, 300))).origin == hour(299)
    assert_same_window(feed.window, feed.rebuilt())


def test_a_lone_row_far_behind_is_not_history():
    feed = Feed(panel(hours(100)), series([ns("1970-01-02")]))
    assert feed.values.shape == (100, 4, 1)


@pytest.mark.parametrize(("minutes", "origin"), [(1, 99), (30, 99), (60, 100)])
def test_a_half_elapsed_hour_of_events_is_not_history(minutes, origin):
    feed = Feed(trips(hour(100) + minutes * MINUTE), kind="events")
    assert (feed.step, feed.origin) == ("1h", hour(origin))
    assert feed.window.history().early is None


def test_an_event_a_few_hours_ahead_makes_no_hours_of_zeros():
    feed = Feed(trips(hour(100)), series([hour(110) + MINUTE], 1, location="0"), kind="events")
    assert feed.origin == hour(99)


def test_a_day_of_sales_waits_for_most_of_its_rows():
    random, days = np.random.default_rng(0), START + DAY * np.arange(61)
    sales = [series(days[random.random(61) < 0.7], 2, location=f"{p:03}") for p in range(200)]
    rows = Observations.concat(sales)
    late = (rows.time == days[-1]) & (rows.location >= 20)
    feed = Feed(rows.take(~late))
    assert feed.origin == days[-2]
    assert feed.send(rows.take(late)).origin == days[-1]


def test_inputs_known_ahead_do_not_move_the_origin():
    holiday = series(hours(200), np.arange(200) % 2, location="*", variable="holiday")
    feed = Feed(holiday, known_ahead=["holiday"])
    assert not feed.window.ready
    history = feed.send(panel(hours(100))).window.history()
    assert (feed.origin, history.variables, history.input_names) == (hour(99), ("v",), ("holiday",))
    assert history.locations == tuple("abcd")
    assert history.inputs[:, 0, 0].tolist() == holiday.value.tolist()
    inputs = (
        feed.send(series([hour(100)], 5, location="b", variable="holiday")).window.history().inputs
    )
    assert inputs[100:102, :, 0].tolist() == [[0, 5, 0, 0], [1, 1, 1, 1]]


@pytest.mark.parametrize("sent_before", [0, 1, 2, 3])
@pytest.mark.parametrize("stated", [{}, {"step": "1h"}])
def test_a_wrong_clock_among_the_very_first_rows_is_found_out(sent_before, stated):
    batches = [series([time]) for time in hours(8)]
    batches.insert(sent_before, series(["2099-01-01"]))
    feed = Feed(retention="1d", **stated)
    for batch in batches:
        assert (feed.send(batch).window.retention_floor() or 0) < START
    assert (feed.origin, feed.window.status()["rows_far_ahead"]) == (hour(7), 1)
    assert_same_window(feed.window, feed.rebuilt())


def test_no_outage_ends_in_the_future():
    feed = Feed(panel(hours(100)), panel(hours(9000, 9003)), now=lambda: hour(100))
    assert (feed.origin, feed.window.status()["rows_far_ahead"]) == (hour(99), 12)


def test_retention_never_counts_back_from_the_future():
    feed = Feed(panel(hours(500)), now=lambda: hour(100), retention="24h", step="1h")
    assert feed.window.retention_floor() == hour(76)


def test_a_quiet_morning_after_a_long_closure_is_not_far_ahead():
    morning = panel(hours(200, 203), "ab", value=1)
    feed = Feed(panel(hours(100), "abcdefgh", value=1), morning, kind="events")
    assert (feed.origin, feed.window.status()["rows_far_ahead"]) == (hour(202), 0)
