"""A replay never sees past its origin, and scores what it should."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from lagcast.settings import Settings
from lagcast.stream.replay import replay
from lagcast_core.backtest import Scorecard, spread_origins
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.window.steps import DAY, HOUR, MINUTE
from tests.support.windows import START, Feed, hours, panel, series

SETTINGS = Settings(horizon=3)
ORIGINS = [START + 100 * HOUR, START + 119 * HOUR]
views = partial(replay, fitted=False)


def counts_with_gaps():
    """Hourly, with `absent` inferred as zero."""
    random, rows = np.random.default_rng(0), panel(hours(120), "abc")
    rows = replace(rows, value=random.poisson(1.5, len(rows)).astype(float))
    return rows.take(rows.value > 0)


def forecasts(rows):
    results = []
    for at in replay(rows, SETTINGS, ORIGINS):
        distribution = at.outlook.distribution(
            at.usual_horizon, np.arange(at.history.values.shape[1])
        )
        assert not at.outlook.simple.any()
        numbers = np.dstack([distribution.mean, distribution.quantiles(np.array([0.1, 0.9]))])
        results.append((at.grid, at.history.locations, at.history.variables, numbers.tolist()))
    return results


def test_nothing_after_an_origin_changes_its_forecast():
    past = counts_with_gaps()
    # Each part of this future would change the step, `absent`, the ids or the scale.
    future = [
        panel(START + 120 * HOUR + MINUTE * np.arange(2000), "abc", value=0),
        series(hours(120, 150), -1e9, location="0", variable="new"),
        series([START + 900 * DAY], 0.5),
    ]
    assert forecasts(Observations.concat([*future, past])) == forecasts(past)


def test_each_origin_has_the_window_a_server_would_have_had():
    rows = counts_with_gaps()
    for time, view in zip(ORIGINS, views(rows, SETTINGS, ORIGINS), strict=True):
        np.testing.assert_array_equal(
            view.history.values, Feed(rows.take(rows.time <= time)).window.history().values
        )


def test_an_origin_covers_its_whole_step_even_an_empty_one():
    rows = series(START + 30 * MINUTE * np.array([0, 1, 2, 3, 8]), [1.5, 2.5, 3.5, 4.5, 99])
    settings = Settings(step="1h", aggregate="sum")
    origins = START + MINUTE * np.array([60, 70, 180])
    seen = [view.history.values.ravel().copy() for view in views(rows, settings, origins)]
    np.testing.assert_equal(seen, [[4, 8], [4, 8, np.nan, np.nan]])


def test_inputs_are_known_up_to_the_horizon_and_no_further():
    rows = Observations.concat([panel(hours(200)), series(hours(200), 1, "*", "price")])
    view = next(views(rows, Settings(horizon=3, known_ahead=["price"]), ORIGINS))
    assert view.history.inputs.ravel().tolist() == [1] * (101 + 3)


def test_an_origin_before_the_data_is_refused():
    with pytest.raises(InputError, match="before the first"):
        next(views(panel(hours(9)), SETTINGS, [START - HOUR]))


def test_scores_of_known_errors():
    ramp = series(hours(30), np.arange(30) + 0.5)
    truth = Feed(ramp, horizon=3).window
    scorecard = Scorecard(truth, [0.9])
    at = next(replay(ramp, SETTINGS, [START + 27 * HOUR]))
    mean = np.array([28.5 + 3, 29.5 - 1, 1e9])  # the third step has no observation
    actual, naive = (values.ravel() for values in scorecard.outcomes(at.history, at.grid, 3))
    scorecard.add(np.zeros(3, int), actual, naive, mean, {0.1: mean - 2, 0.9: mean + 2})
    (scores,) = scorecard.scores()
    assert (scores.count, scores.mae, scores.rmse, scores.coverage) == (2, 2, 5**0.5, 0.5)
    assert (scorecard.season, scores.naive_mae, scores.naive_rmse) == (24, 24, 24)
    assert scores.quantiles == {0.9: (1, pytest.approx(0.1 * (5 + 1) / 2))}


def test_default_origins_leave_a_horizon_and_vary_in_hour():
    steps = (np.array(spread_origins(Feed(panel(hours(3960))).window)) - START) // HOUR
    assert (len(steps), steps.min() >= 0.79 * 3960, steps.max() < 3960 - 24) == (32, True, True)
    assert len(set(steps % 24)) > 12
