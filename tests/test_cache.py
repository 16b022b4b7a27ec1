"""One budget holds for everything that a process keeps."""

import gc

import numpy as np

from lagcast_core.cache import CACHE, Cache, Section
from lagcast_core.forecasting import predict
from tests.forecasting.fields import daily, hourly

KIB = 1000


def test_sections_share_the_budget_and_the_least_recently_used_leave():
    cache = Cache(100 * KIB)
    one, other = Section(cache=cache), Section(cache=cache)
    for key in range(50):
        (one, other)[key % 2].put(key, "value", 9 * KIB)
        assert one.get(0) and cache.bytes <= cache.budget
    assert [key for key in range(50) if key in one or key in other] == [0, *range(41, 50)]


def test_cheap_entries_do_not_drive_out_a_window_even_one_past_the_budget():
    cache = Cache(100 * KIB)
    windows, forecasts = Section(costly=True, cache=cache), Section(cache=cache)
    windows.put("huge", "window", 500 * KIB)
    windows.put("small", "window", 5 * KIB)
    for key in range(100):
        forecasts.put(key, "block", 2 * KIB)
    assert (len(windows), 99 in forecasts) == (2, True)
    windows.put("another", "window", 60 * KIB)
    assert "huge" not in windows and cache.bytes <= cache.budget


def test_entries_leave_with_their_owner_or_when_idle():
    cache = Cache()
    dropped, idle = Section(cache=cache), Section(cache=cache)
    for section in dropped, idle:
        section.put("key", "value", 10 * KIB)
    both = cache.bytes
    del section, dropped
    gc.collect()
    assert (cache.bytes, cache.expire(60), cache.expire(0)) == (both // 2, 0, both // 2)
    assert idle.get("key") is None


def test_forecasts_at_many_horizons_stay_within_it(monkeypatch):
    monkeypatch.setattr(CACHE, "budget", 3 << 20)
    outlook, series = predict(None, hourly(daily(60, 100, 1))), np.arange(100)
    first = outlook.distribution(200, series).mean
    for horizon in 201, 202, 203:
        outlook.distribution(horizon, series)
        assert 0 < CACHE.bytes <= CACHE.budget
    np.testing.assert_array_equal(outlook.distribution(200, series).mean, first)
