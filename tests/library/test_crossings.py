"""When a threshold is reached, near and far ahead."""

import numpy as np
import pandas as pd
import pytest

import lagcast
from tests.library.shops import readings


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def disks(steps):
    """At 60% by the last step. In another third of the time `fast` reaches 70%."""
    to_go = 1 - np.arange(steps) / (steps - 1)
    rises = {"fast": 30, "flat": 0, "slow": 15}
    return {name: 60 - rise * to_go + 0.1 * noise(steps) for name, rise in rises.items()}


def steps_until(row, column, step):
    return (row[column] - row.origin) / pd.Timedelta(step)


def test_series_are_ranked_by_when_they_cross(model):
    model.observe(readings(disks(301)))
    model.refit()
    rows = model.crossing(above=62, horizon=60, quantile=0.05)
    assert rows.location.tolist() == ["fast", "slow", "flat"]
    assert rows.p_crossing.tolist() == pytest.approx([1, 1, 0], abs=0.15)
    assert steps_until(rows, "time_q50", "1h")[:2].tolist() == pytest.approx([20, 40], rel=0.2)
    fast = rows.iloc[0]
    assert fast.time_q05 <= fast.time_q10 < fast.time_q90 and pd.isna(rows.time_q10[2])
    assert model.crossing(above=62, horizon=60, limit=1).location.tolist() == ["fast"]


def test_below_mirrors_above(model):
    model.observe(readings({name: 200 - used for name, used in disks(301).items()}))
    rows = model.crossing(below=138, horizon=30)
    assert steps_until(rows, "time_q50", "1h")[0] == pytest.approx(20, rel=0.2)
    assert rows.time_q50[1:].isna().all()


def test_a_crossing_is_likelier_than_any_one_step_beyond(shops):
    steps = shops.forecast("7/tea", below=15)
    (chance,) = shops.crossing("7/tea", below=15).p_crossing
    assert 1.5 * steps.p_below.max() < chance <= steps.p_below.sum()
    one = shops.crossing("7/tea", below=15, start=3, horizon=3)
    assert one.p_crossing[0] == pytest.approx(steps.p_below[2], abs=0.03)


def test_each_item_runs_out_of_its_own_stock(shops, refused):
    rows = shops.crossing(above="stock", cumulative=True)
    assert rows.location.tolist() == ["12/tea", "7/tea", "7/rice"]  # 12/rice has no stock figure
    assert steps_until(rows, "time_q50", "1D")[:2].tolist() == pytest.approx([2, 5.5], abs=0.5)
    assert rows.p_crossing.tolist() == [1, 1, 0]
    with refused("above", "is 'rice', not a number"):
        shops.crossing(above="product")
    with refused("above", "give a threshold"):
        shops.crossing()


def test_two_weeks_ahead_of_15_second_samples_come_from_hours_beyond_the_window(model):
    steps = 21 * 5760
    daily = 10 * np.sin(2 * np.pi * np.arange(steps) / 5760)
    weekend = 20 * (np.arange(steps) // 5760 % 7 >= 5)
    frame = readings(
        {"load": 50 + daily - weekend + noise(steps), "disk": disks(steps)["fast"]}, "15s"
    )
    model.configure(window=2000)  # which keeps the fit that the service starts short
    model.observe(frame)
    rows = model.forecast("load", horizon="2w")
    assert rows.step.value_counts().to_dict() == {"15s": 1200, "1h": 331}
    last_week = (50 + daily - weekend)[-7 * 5760 :].reshape(168, -1).mean(1)
    forecast, actual = rows["mean"].to_numpy()[1200:], np.tile(last_week, 2)[5:]
    by_last_day = np.abs(
        np.tile(last_week[-24:], 14)[5:] - actual
    ).mean()  # all that a day could tell
    assert np.abs(forecast - actual).mean() < by_last_day / 3
    assert np.corrcoef(forecast, actual)[0, 1] > 0.98
    full = model.crossing("disk", above=70, horizon="2w")
    assert full.step[0] == "1h" and steps_until(full, "time_q50", "1D")[0] == pytest.approx(
        7, abs=1.5
    )

    model.observe(readings({"load": [50.5] * 240, "disk": 60.1}, "15s", "2024-01-22"))
    assert str(model.forecast("load", horizon="2w").time[1200]) == "2024-01-22 06:00:00+00:00"
    assert "step" not in model.forecast("load", horizon=1000)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_brief_peak_is_not_averaged_away_far_ahead(sign):
    peak = np.isin(np.arange(288 * 21) % 288, [150, 151])
    (model := lagcast.Forecaster()).observe(
        readings({"a": sign * (60 * peak + noise(288 * 21))}, "5min")
    )
    asked = {"above" if sign > 0 else "below": sign * 40}
    (far,) = model.crossing(start="2024-01-28", end="2024-01-29", **asked).itertuples()
    assert (far.p_crossing > 0.8, far.basis, far.time_q50.hour) == (True, "coarse", 12)


def test_a_stock_runs_out_on_the_right_day_far_ahead():
    (model := lagcast.Forecaster()).observe(readings({"a": 10 + noise(24 * 60)}))
    (far,) = model.crossing(above=10 * 24 * 70, cumulative=True, horizon="100d").itertuples()
    assert (far.time_q50 - far.origin).days == pytest.approx(70, abs=2)


@pytest.mark.parametrize("kind", ["readings", "events"])
def test_far_sums_count_the_streams_own_steps(model, kind):
    frame = readings({"a": [2.5] * 24 * 10}, start="2024-03-01", tz="Europe/Berlin")
    model.configure(step="1h", kind=kind)
    model.observe(frame)
    rows = model.total(period="1mo", horizon="3mo")
    assert rows.step.tolist() == ["1h", "6h", "6h", "6h"]
    assert rows["mean"].tolist() == pytest.approx(2.5 * np.array([743, 720, 744, 720]))
    assert rows.observed[0] == pytest.approx(600)
    assert model.total(horizon=1201, over_steps=True)["mean"][0] == pytest.approx(2.5 * 1201)


def test_what_cannot_be_rolled_up_is_refused(model, refused):
    model.observe(readings({"a": [2.5] * 30}, "15s"))
    with refused(None, "a history of 2 whole steps of 5min"):
        model.forecast(horizon="2w")
    with refused("time", "1,000 steps"):
        model.scenario({"time": "2024-01-02", "location": "a", "value": 1}, horizon="2w")


def test_one_call_takes_a_far_horizon_and_a_setting_says_that_it_is_cut():
    frame = readings({"a": [2.5] * 2000}, "15s")
    assert set(lagcast.forecast(frame, "2w").step) == {"15s", "15min", "1h"}
    with pytest.warns(UserWarning, match="cut to 1,000 steps"):
        lagcast.Forecaster(horizon="2w").observe(frame)
