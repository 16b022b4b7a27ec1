"""What the model sees: the same tensor however the rows came, within stated limits."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from lagcast_core.errors import InputError, LimitError
from lagcast_core.observations import Observations
from lagcast_core.window.places import Places
from lagcast_core.window.rules import Rules
from lagcast_core.window.selection import select_series
from lagcast_core.window.source import MemorySource
from lagcast_core.window.steps import DAY, HOUR, MINUTE, Step
from lagcast_core.window.window import Window
from tests.support.windows import START, Feed, assert_same_window, hours, panel, series


def messy_rows(random, per_hour):
    """Series that start late, stop early, have gaps, and share an outage."""
    parts = []
    for location in "abcde":
        for variable in "uvw":
            first, last = random.integers(40), random.choice([90, 298, 300, 300, 300])
            times = START + HOUR // per_hour * np.arange(first * per_hour, last * per_hour)
            keep = (random.random(len(times)) < 0.8) & (abs(times - START - 200 * HOUR) > 4 * HOUR)
            parts.append(series(times[keep], random.normal(size=keep.sum()), location, variable))
    return Observations.concat(parts)


@pytest.mark.parametrize("order", ["shuffled", "rising", "falling", "by series"])
@pytest.mark.parametrize(
    ("per_hour", "settings"),
    [
        (1, {}),
        (1, {"window": 50}),
        (1, {"absent": "zero", "window": 150}),
        (1, {"known_ahead": ["w"], "window": 100}),
        (1, {"retention": "2d"}),
        (4, {"step": "1h"}),
        (4, {"step": "3h", "aggregate": "last", "timezone": "Asia/Kolkata"}),
        (4, {"step": "1h", "kind": "events", "window": 100}),
    ],
)
def test_order_and_batching_never_change_the_window(order, per_hour, settings):
    random = np.random.default_rng(len(str(settings)))
    rows = messy_rows(random, per_hour)
    keys = {"shuffled": random.random(len(rows)), "rising": rows.time, "falling": -rows.time}
    sent = rows.take(np.argsort(keys.get(order, rows.series), kind="stable"))
    feed = Feed(**settings)
    for batch in sent.chunks(len(rows) // 12):
        feed.send(batch).window.status()
        feed.window.update(batch)  # as when a reader has already seen it in the store
    assert_same_window(feed.window, Feed(rows, **settings).window)
    assert_same_window(feed.window, feed.rebuilt())


@pytest.mark.parametrize(
    ("aggregate", "expected"), [(None, 5), ("sum", 15), ("last", 4), ("min", 2), ("max", 9)]
)
def test_readings_within_a_step_combine(aggregate, expected):
    feed = Feed(series(hours(10), 2), step="1h", aggregate=aggregate)
    feed.send(series([START + 59 * MINUTE], 4), series([START + 20 * MINUTE], 100))
    feed.send(series([START + 20 * MINUTE] * 2, [50, 9]))  # the last one sent wins
    assert feed.values[:2, 0, 0].tolist() == [expected, 2]


def test_every_event_counts_and_an_empty_step_is_zero():
    feed = Feed(series(hours(10), 1), kind="events")
    feed.send(*[series([START + 2 * HOUR + MINUTE], 1, location="b")] * 2)
    assert feed.values[:4, 1, 0].tolist() == [0, 0, 2, 0]
    assert feed.window.live.all()


@pytest.mark.parametrize("together", [False, True])
def test_an_input_sent_again_is_a_correction_even_among_events(together):
    prices = [series([START + 10 * HOUR], price, "*", "price") for price in (9, 4)]
    feed = Feed(series(hours(10), 1), kind="events", known_ahead=["price"])
    feed.send(*([Observations.concat(prices)] if together else prices))
    for window in feed.window, feed.rebuilt():
        assert window.history().inputs[10].item() == 4


def sales(random, rate, location, first=0):
    counts = random.poisson(rate, 300)
    days = first + np.flatnonzero(counts[first:])
    return series(START + DAY * days, counts[days], location, "sold")


def test_days_without_a_sale_are_zero_from_the_first_row_on():
    random = np.random.default_rng(0)
    new = sales(random, 2, "new", first=250)
    busy = [sales(random, 30, f"busy{p}") for p in range(20)]
    feed = Feed(*busy, sales(random, 0.1, "rare"), new)
    first = (new.time[0] - START) // DAY
    assert np.isnan(feed.values[:first, -2]).all()
    assert np.isfinite(feed.values[first:, -2]).all()
    assert np.nanmean(feed.values[:, -1]) == pytest.approx(0.1, abs=0.04)
    assert feed.window.status()["settings"]["absent"] == "zero"
    # One written zero may be a sale and its refund, but many show that zeros are written.
    feed.send(series([START + 5 * DAY], 0, "rare", "sold"))
    assert np.nanmean(feed.values[:, -1]) == pytest.approx(0.1, abs=0.04)
    feed.send(series(START + DAY * np.arange(0, 300, 3), 0, "rare", "sold"))
    assert np.isnan(feed.values[:, -1]).sum() > 100


@pytest.mark.parametrize("odd", [0.5, 1.5, -1, -2.5])
@pytest.mark.parametrize("count", [1, 20])
def test_some_halves_or_refunds_among_sparse_sales_leave_their_zeros_zeros(odd, count):
    random = np.random.default_rng(0)
    rows = Observations.concat([sales(random, 0.2, str(item)) for item in range(count)])
    rows.value[::8], rows.value[-1] = odd, odd
    assert Feed(rows).window.zero.all()


@pytest.mark.parametrize("weekdays", [(2, 5), (0, 2, 4), (4, 5), (1, 3), (0, 1, 3, 4), range(6)])
@pytest.mark.parametrize(("noise", "zero"), [(15, True), (1, False)], ids=["takings", "a gauge"])
def test_a_market_on_fixed_weekdays_has_daily_steps(weekdays, noise, zero):
    days = np.flatnonzero(np.isin(np.arange(280) % 7, weekdays))
    values = np.random.default_rng(0).normal(100, noise, len(days)).round(2)
    feed = Feed(series(START + DAY * days, values))
    expected = np.full(days[-1] + 1, 0.0 if zero else np.nan)
    expected[days] = values
    assert feed.step == "1d"
    np.testing.assert_array_equal(feed.values.ravel(), expected[days[0] :])


def test_an_hour_that_a_noisy_gauge_skips_each_night_is_a_gap():
    times = hours(500)[np.arange(500) % 24 != 2]
    assert not Feed(series(times, np.random.default_rng(0).lognormal(3, 1, len(times)))).window.zero


def test_a_return_among_slow_sales_leaves_their_zeros_zeros():
    sold = np.random.default_rng(0).random(300) < 0.1
    feed = Feed(panel(hours(300)[sold], value=2)).send(series(hours(300)[sold][5:6], -1))
    assert feed.window.status()["zero_variables"]


@pytest.mark.parametrize(("spread", "zero"), [(8, True), (1, False)])
def test_hours_that_never_have_rows_are_zero_for_counts_but_not_for_a_smooth_gauge(spread, zero):
    times = hours(672)[np.isin(np.arange(672) % 24, range(8, 18))]
    values = np.random.default_rng(0).normal(60, spread, len(times)).round()
    assert (Feed(series(times, values)).values == 0).any() == zero


def test_rows_within_a_step_add_up_where_no_row_means_zero():
    feed = Feed(series(hours(72), 2), step="1d", absent="zero")
    assert feed.values.ravel().tolist() == [48] * 3


@pytest.mark.parametrize(
    ("value", "kept"),
    [(2.5, "some"), (60, "some"), (-2, "some"), (3, "all but an outage"), (3, "nearly all")],
)
def test_other_gaps_stay_missing(value, kept):
    chance = np.random.default_rng(0).random(300)
    keep = {"some": chance < 0.6, "nearly all": chance < 0.97}.get(kept, np.arange(300) // 60 != 2)
    feed = Feed(panel(hours(300)[keep], value=value))
    assert not (feed.values == 0).any()


def test_the_window_counts_steps_that_hold_data():
    feed = Feed(series(hours(100)), series(hours(130, 140)), window=50)
    assert (np.isfinite(feed.values).sum(), len(feed.values)) == (50, 80)


def test_the_window_shrinks_to_its_memory_budget():
    feed = Feed(panel(hours(500)), max_cells=1000)
    assert feed.values.shape == (250, 4, 1)
    assert feed.send(series([hours(500)[-1]], location="e")).values.shape == (200, 5, 1)
    assert feed.window.status()["settings"]["window"] == 200
    with pytest.raises(LimitError, match="105 series"):
        feed.send(panel(hours(499, 500), map(str, range(100))))


def test_series_leave_with_their_last_step():
    feed = Feed(panel(hours(10), "ab"), panel(hours(10, 100), "bc"), window=50)
    assert feed.window.locations == ("b", "c")
    with pytest.raises(InputError, match="no location 'a'"):
        select_series(feed.window.ids, ["a"], None)


def test_retention_counts_back_from_the_origin():
    feed = Feed(series(hours(100)), retention="24h", step="1h")
    assert feed.window.retention_floor() == START + 75 * HOUR
    assert len(feed.values) == 25


def test_a_new_step_reads_nothing_back_and_history_copies_nothing():
    feed = Feed(panel(hours(1000)))
    before, read = feed.window.history().values, feed.rows_read
    after = feed.send(panel(hours(1000, 1001))).window.history().values
    assert feed.rows_read == read
    assert np.shares_memory(before, after)
    feed.send(series([START + 500 * HOUR], 8))
    assert feed.rows_read == read + 4  # a correction reads its own step only


def test_rows_that_expire_before_a_window_has_moved_past_them_cost_no_rebuild():
    feed = Feed(panel(hours(100)), retention="50h")
    read = feed.rows_read
    feed.expire(feed.window.retention_floor() + HOUR)
    assert (len(feed.send(panel(hours(100, 101))).values), feed.rows_read) == (51, read)


def test_a_rebuild_reads_only_the_end_of_a_long_stream():
    feed = Feed(series(hours(100_000)), window=100)
    feed.rows_read = 0
    assert_same_window(feed.window, feed.rebuilt())
    assert feed.rows_read < 20_000


def test_memory_is_flat_over_100_000_steps_of_a_full_window():
    first = panel(hours(250))
    source = MemorySource(first)
    window, held = Window(Rules(window=Step(500, "step")), source), []
    tracemalloc.start()
    for batch in range(1, 400):
        # Ids come and go, as those of containers do.
        rows = replace(first, time=first.time + 250 * HOUR * batch, locations=(*"abc", f"x{batch}"))
        window.update(rows)
        window.history()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert window.history().values.shape == (500, 5)
    # Keeping one number for each step would take 700 kB; the interpreter's caches take some.
    assert held[-1] - held[50] < 150_000


def test_bounds_and_places_line_up_with_sorted_ids():
    rows = Observations.concat([panel(hours(9), "ba"), panel(hours(9), "c", variable="h")])
    places = Places({"b": {"latitude": 1, "longitude": 2}}, [("c", "a", 3), ("c", "unknown", 1)])
    history = Feed(rows, bounds={"h": [None, 100]}).window.history(places)
    assert history.bounds.tolist() == [[-np.inf, 100], [-np.inf, np.inf]]
    np.testing.assert_array_equal(history.coordinates, [[np.nan] * 2, [1, 2], [np.nan] * 2])
    assert history.edges.toarray().tolist() == [[0, 0, 0], [0, 0, 0], [3, 0, 0]]
