"""Stored rows at a longer step."""

import numpy as np
import pandas as pd
import pytest

from lagcast_core.observations import Observations
from lagcast_core.window.alignment import calendar_grid
from lagcast_core.window.steps import DAY, MINUTE, Step
from tests.support.windows import START, Feed, hours, panel, series

DAYS = calendar_grid(Step(1, "d"), "UTC", START)


def daily(window, statistic):
    last = DAYS.index_of(window.grid.time_of(window.origin + 1)) - 1
    return window.stored.rolled_up(DAYS, statistic, last, window.ids, window.zero, window.codes)


@pytest.mark.parametrize("statistic", ["sum", "min", "max"])
@pytest.mark.parametrize("kind", ["readings", "events"])
def test_a_long_step_is_made_of_the_streams_own(statistic, kind):
    random = np.random.default_rng(0)
    times = np.append(START + MINUTE * np.unique(random.integers(0, 14400, 500)), hours(1)[0])
    values = pd.Series(random.normal(5, 9, len(times)), pd.to_datetime(times))
    feed = Feed(series(times, values), series(hours(241, 243)), step="1h", kind=kind, window=30)
    own = values.resample("h").agg("sum" if kind == "events" else "mean")
    expected = own.resample("D").agg("mean" if statistic == "sum" else statistic)
    np.testing.assert_allclose(daily(feed.window, statistic)[:, 0], expected)


@pytest.mark.parametrize("seed", range(5))
def test_one_that_has_followed_the_stream_equals_a_new_one_and_reads_little(seed):
    random, feed = np.random.default_rng(seed), Feed(panel(hours(100)), window=50)
    for now in range(100, 700, 30):
        pods = [f"{now // 60}-{pod}" for pod in range(3)]
        late = series(hours(now)[random.integers(now, size=1)], random.normal())
        batch = panel(hours(now, now + 30), ["a", *pods], value=random.normal(size=30))
        feed.send(Observations.concat([batch, late] if random.random() < 0.3 else [batch]))
        if random.random() < 0.2:
            feed.expire(START + (now // 48) * DAY // 2)
        np.testing.assert_array_equal(daily(feed.window, "sum"), daily(feed.rebuilt(), "sum"))
    feed.send(panel(hours(700, 730), ["a", *pods]))
    feed.rows_read = 0
    daily(feed.window, "sum")
    assert feed.rows_read <= 4 * 48
