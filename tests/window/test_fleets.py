"""Series that come and go, and clocks that are wrong."""

import tracemalloc

import numpy as np
import pytest

from lagcast_core.observations import Observations
from lagcast_core.window.selection import select_series
from lagcast_core.window.steps import DAY, HOUR, MINUTE, SECOND
from tests.support.windows import START, Feed, hours, panel, series


def minutes(*span):
    return START + MINUTE * np.arange(*span)


def minute(count):
    return START + count * MINUTE


def fleet(times, name, count, **fields):
    return panel(times, [f"{name}-{number}" for number in range(count)], **fields)


def jobs(times, count):
    return [series([times[7 * job % len(times)]], location=f"job-{job}") for job in range(count)]


def load(*parts, **settings):
    return Feed(Observations.concat(parts), **settings)


def named(feed, mask):
    """How many series of each name are in it."""
    names = [name.partition("-")[0] for name in np.compress(mask, feed.window.locations)]
    return {name: names.count(name) for name in names}


def oldest_kept(feed):
    grid = feed.window.grid
    return grid.time_of(grid.index_of(feed.window.retention_floor()))


def live(feed):
    return named(feed, feed.window.live)


@pytest.mark.parametrize("since", [0, 420, 590])
@pytest.mark.parametrize(
    ("right", "fast", "error", "now"),
    [
        (49, 1, 2 * HOUR, minute(599)),
        (49, 1, 2 * HOUR, minute(9000)),  # an old file
        (9, 1, 2 * HOUR, None),
        (3, 2, 9 * HOUR + 7 * SECOND, minute(599)),
        (1, 1, 30 * MINUTE, minute(599)),
    ],
)
def test_a_minority_with_a_fast_clock_moves_nothing(right, fast, error, now, since):
    times = np.append(minutes(since), minutes(since, 600) + error)
    parts = fleet(minutes(600), "host", right), fleet(times, "fast", fast)
    feed = load(*parts, now=now and (lambda: now), retention="1d")
    assert (feed.step, feed.origin) == ("1min", minute(599))
    assert live(feed) == {"host": right, "fast": fast}
    assert oldest_kept(feed) == minute(599) - DAY


def test_a_fast_clock_among_events_makes_no_hours_of_zeros():
    parts = fleet(minutes(600), "host", 9, value=1), series(minutes(720), 1, "fast")
    assert load(*parts, kind="events", step="1min", now=lambda: minute(599)).origin == minute(599)


def test_readings_from_past_the_real_time_are_not_taken_for_the_future():
    parts = fleet(minutes(600), "host", 9), series(minutes(720), location="fast")
    feed = load(*parts, now=lambda: minute(599))
    assert (len(feed.window.history().early), feed.window.status()["rows_far_ahead"]) == (1, 119)


def test_a_fleet_that_shrinks_goes_on_once_the_real_clock_vouches_for_the_rest():
    parts = fleet(minutes(300), "gone", 45), fleet(minutes(360), "host", 5)
    feed = load(*parts, now=lambda: minute(359))
    assert (feed.origin, live(feed)) == (minute(359), {"host": 5})


def test_a_clock_reset_to_1970_is_not_history():
    feed = load(fleet(minutes(100), "host", 20), series(MINUTE * np.arange(30), location="host-0"))
    assert len(feed.values) == 100


@pytest.mark.parametrize("ago", [1, 2, 10, 47, 100])
def test_pods_that_were_replaced_have_ended(ago):
    old, new = fleet(minutes(400 - ago), "old", 20), fleet(minutes(400 - ago, 400), "new", 20)
    feed = load(old, new, fleet(minutes(400), "db", 2))
    assert (feed.origin, live(feed)) == (minute(399), {"db": 2, "new": 20})
    assert named(feed, feed.window.ended) == {"old": 20}


@pytest.mark.parametrize("overlap", [-4, -3, 0, 3, 4])
def test_a_rolling_deploy_never_counts_a_pod_and_its_successor_for_long(overlap):
    parts = [series(minutes(370 + 2 * pod + overlap), location=f"old-{pod}") for pod in range(10)]
    parts += [series(minutes(370 + 2 * pod, 400), location=f"new-{pod}") for pod in range(10)]
    assert live(load(*parts)) == {"new": 10}


@pytest.mark.parametrize("life", [3, 24])
def test_one_deploy_after_another_with_a_read_after_every_half_step(life):
    feed = Feed(fleet(minutes(2), "first", 6))
    for step in range(2, 80):
        rows = fleet([minute(step)], f"deploy{step // life}", 6)
        for part in slice(2), slice(2, 6):
            assert feed.send(rows.take(part)).window.live.sum() == 6
        assert feed.origin == minute(step)


@pytest.mark.parametrize(
    "others",
    [
        [],
        [series(minutes(380, 400), location="added")],
        [series(minutes(395, 400), location="sensor-0", variable="w")],
        [fleet(minutes(395), "old", 3), fleet(minutes(395, 400), "new", 3)],
        jobs(minutes(400), 700),
    ],
    ids=["alone", "a sensor was added", "another variable began", "during a deploy", "among jobs"],
)
def test_a_sensor_that_is_merely_late_stays_live(others):
    late = series(minutes(-50, 395), location="late")
    window = load(fleet(minutes(-50, 400), "sensor", 3), late, *others).window
    (at,) = select_series(window.ids, ["late"], None)
    assert (window.live[at], window.ended[at]) == (True, False)


@pytest.mark.parametrize(("size", "late"), [(5, 1), (5, 20), (1000, 1), (1000, 2)])
def test_a_late_meter_is_not_replaced_by_a_stranger(size, late):
    meter = series(minutes(400 - late), 1000, "meter")
    new = series(minutes(400 - late, 400), size, "new")
    assert load(fleet(minutes(400), "host", 4), meter, new).window.live.all()


def test_a_single_pod_is_replaced_by_one_of_its_size_after_three_steps():
    old, new = series(minutes(397), 100, "old"), series(minutes(397, 400), 120, "new")
    assert live(load(fleet(minutes(400), "host", 4), old, new)) == {"host": 4, "new": 1}


def test_a_series_that_reports_now_and_then_is_not_replaced_in_between():
    slow, new = (
        series(minutes(0, 400, 10), location="slow"),
        series(minutes(391, 400), location="n"),
    )
    assert load(fleet(minutes(400), "host", 3), slow, new).window.live.all()


def test_markers_end_series_at_once_and_release_the_origin():
    feed = load(fleet(minutes(100), "gone", 8), fleet(minutes(101), "host", 2))
    assert feed.origin == minute(99)
    feed.end(fleet([minute(100)], "gone", 8))
    assert (feed.origin, live(feed)) == (minute(100), {"host": 2})
    assert live(feed.send(series([minute(101)], location="gone-3"))) == {"host": 2, "gone": 1}


def test_markers_of_a_deploy_do_not_hand_the_origin_to_a_fast_clock():
    pods = fleet(minutes(100), "old", 9), fleet([minute(100)], "new", 9)
    feed = load(*pods, series(minutes(130), location="fast")).end(fleet([minute(100)], "old", 9))
    assert feed.origin == minute(100)


@pytest.mark.parametrize("count", [100, 1000, 8000])
def test_jobs_that_report_once_decide_neither_step_nor_origin(count):
    feed = load(fleet(minutes(600), "host", 10), *jobs(minutes(600), count))
    assert (feed.step, feed.origin) == ("1min", minute(599))
    assert live(feed).get("job", 0) <= 3 * count / 600 + 1


@pytest.mark.parametrize(("hosts", "steps"), [(3, 30), (49, 600), (2000, 20)])
def test_one_series_that_reports_far_more_often_does_not_decide_the_step(hosts, steps):
    chatty = series(START + SECOND * np.arange(60 * steps), location="chatty")
    assert load(fleet(minutes(steps), "host", hosts), chatty).step == "1min"


def test_series_that_have_gone_stop_deciding_the_step():
    feed = load(fleet(minutes(-2000, 0), "old", 100))
    assert feed.send(fleet(minutes(0, 2000, 5), "new", 100)).step == "5min"


@pytest.mark.parametrize("locations", ["a", "abcdef"])
@pytest.mark.parametrize("count", [3, 240])
@pytest.mark.parametrize("creep", [-16, -7, 11])
def test_jitter_that_creeps_and_jumps_back_is_not_the_step(creep, count, locations):
    jitter = (creep * np.arange(count) + 60) % 121 - 60
    feed = Feed(panel(hours(count) + SECOND * jitter, locations))
    assert (feed.step, feed.origin) == ("1h", hours(count)[-1])


def test_an_odd_step_that_never_jumps_back_is_kept():
    assert Feed(series(START + 3584 * SECOND * np.arange(100))).step == "3584s"


@pytest.mark.parametrize("wrong", [[5000], range(5000, 5010), [520], [700]])
def test_a_mistyped_step_number_deletes_nothing(wrong):
    feed = Feed(panel(range(500), clock="steps"), panel(wrong, clock="steps"), retention=500)
    assert feed.window.retention_floor() <= 0
    if wrong[0] > 520:
        assert feed.send(panel(range(500, 510), clock="steps")).origin == 509


def test_a_mistyped_month_deletes_nothing_even_when_it_is_believed():
    feed = Feed(panel(hours(100)), panel(hours(5000, 5003)), retention="10d")
    assert (feed.origin, feed.window.retention_floor() < START) == (hours(5003)[-1], True)
    assert oldest_kept(feed.send(panel(hours(5003, 5241)))) == hours(5001)[-1]


def test_an_outage_that_ends_at_the_real_time_counts_towards_retention():
    now = hours(5001)[-1]
    feed = Feed(panel(hours(100)), panel([now]), retention="10d", now=lambda: now)
    assert oldest_kept(feed) == now - 10 * DAY


def test_series_that_stopped_long_ago_leave_and_come_back_whole():
    deploys = [fleet(minutes(at, at + 30), f"deploy{at}", 20) for at in range(0, 600, 30)]
    feed = Feed(*deploys, max_series=100)
    assert feed.window.status()["series"] == 100
    assert len(feed.values) == 150
    feed.send(series([minute(599)], location="deploy0-0"))
    assert (
        np.isfinite(feed.values[:, select_series(feed.window.ids, ["deploy0-0"], None)]).sum() == 31
    )


def test_only_series_that_still_report_take_up_room():
    def fitting(*parts):
        return int(feed.window.has_room_for(Observations.concat(parts)).sum())

    feed = Feed(fleet(minutes(100), "old", 10), max_series=10)
    assert fitting(fleet([minute(100)], "old", 10), fleet([minute(100)], "more", 5)) == 10
    assert fitting(fleet([minute(99)], "more", 5)) == 0
    assert fitting(fleet([minute(100)], "new", 12)) == 10  # they may be replacing the old
    assert fitting(*(fleet(minutes(at, at + 9), str(at), 10) for at in range(100, 190, 9))) == 900
    feed.end(fleet([minute(100)], "old", 3))
    assert fitting(fleet([minute(99)], "more", 5)) == 3
    # Past the limit, room is lent only by series that have missed the whole wait.
    feed.send(fleet([minute(100)], "old", 10), fleet([minute(100)], "new", 10))
    assert [fitting(fleet([minute(at)], "more", 12)) for at in (101, 150)] == [0, 10]


def test_memory_follows_the_series_that_exist():
    def held(variables):
        rows = [series(minutes(200), 1.5, str(at), f"v{at % variables}") for at in range(500)]
        feed = load(*rows)
        tracemalloc.start()
        window = feed.rebuilt()
        assert window.status()["series"] == 500
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size

    assert held(100) < 1.2 * held(1)
