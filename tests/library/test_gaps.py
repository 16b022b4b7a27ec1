"""Estimates of missing readings, in the history and in a period's total."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter

import lagcast
from lagcast_core.filling.panel import FilledPanel
from tests.library.shops import readings

OUTAGE = slice(400, 472)


def meters(count=6, steps=720):
    """Hours x meters, of a daily cycle and a weather that all share. Their own noise is 0.3."""
    random = np.random.default_rng(0)
    weather = pd.Series(random.normal(0, 8, steps)).ewm(alpha=0.1, adjust=False).mean().to_numpy()
    shared = 30 + 4 * np.sin(np.arange(steps) * np.pi / 12) + weather
    return shared[:, None] + np.arange(count) + random.normal(0, 0.3, (steps, count))


def observed(values, model=None, **options):
    model = model or lagcast.Forecaster()
    model.observe(readings({f"m{at}": each for at, each in enumerate(values.T)}, **options))
    return model


def without(values, *cells):
    values = values.copy()
    values[cells] = np.nan
    return values


def test_an_outage_is_filled_from_the_other_series_and_no_reading_changes(model):
    truth = meters()
    observed(without(truth, OUTAGE, 0), model)
    rows = model.history("m0", steps=720, fill=True)
    assert np.flatnonzero(rows.filled).tolist() == [*range(400, 472)]
    assert np.abs(rows.value - truth[:, 0])[OUTAGE].mean() < 0.5
    read = rows[~rows.filled]
    for name in "value", "mean", "q10", "q90":
        assert read[name].tolist() == truth[read.index, 0].tolist()
    assert model.history("m0", steps=720).value.isna().tolist() == rows.filled.tolist()
    assert len(model.observations()) == truth.size - 72


def test_an_estimate_does_not_depend_on_what_else_is_asked(model, refused):
    observed(without(meters(), OUTAGE, slice(2)), model)
    day = model.history("m1", start="2024-01-18", end="2024-01-18", fill=True)
    every = model.history(steps=720, fill=True).query("location == 'm1'")
    assert (len(day), day.filled.all()) == (24, True)
    assert day.q90.tolist() == every.q90[every.time.isin(day.time)].tolist()
    with refused("from", "either steps or from"):
        model.history(steps=5, start="2024-01-18")


def test_scattered_gaps_have_intervals_that_hold():
    truth = meters(9)
    hidden = np.random.default_rng(1).random(truth.shape) < 0.2
    rows = observed(without(truth, hidden)).history(steps=720, fill=True)
    actual = truth.ravel("F")[rows.filled]
    rows = rows[rows.filled]
    assert len(rows) > 0.98 * hidden.sum()
    assert np.abs(rows.value - actual).mean() < 0.35
    assert 0.72 < ((rows.q10 <= actual) & (actual <= rows.q90)).mean() < 0.88


def test_a_lone_series_is_filled_from_its_season_and_less_surely_deep_in_a_gap():
    steps = np.arange(720)
    walk = np.random.default_rng(0).normal(0, 0.1, 720).cumsum()
    truth = (50 + 10 * np.sin(steps * np.pi / 12) + walk)[:, None]
    rows = observed(without(truth, OUTAGE)).history(steps=720, fill=True)[OUTAGE]
    assert np.abs(rows.value - truth[OUTAGE, 0]).mean() < 1.5
    widths = (rows.q90 - rows.q10).to_numpy()
    assert widths[30:42].mean() > 1.3 * widths[[0, -1]].mean()


def test_a_month_includes_its_gaps_and_observed_does_not(model):
    values = np.random.default_rng(0).normal(10, 1, (24 * 40, 1))
    observed(without(values, slice(216, 384)), model)
    ((_, month),) = model.forecast(period="1mo", start="2024-01", end="2024-01").iterrows()
    assert month.observed == pytest.approx(values[:744].sum() - values[216:384].sum())
    assert (month.gaps, month.basis) == (168, "filled")
    assert month["mean"] == pytest.approx(month.observed + month.estimated)
    assert month["mean"] == pytest.approx(7440, rel=0.02)
    assert 15 < month.q90 - month.q10 < 200
    hours = model.history(start="2024-01", end="2024-01", fill=True)
    assert hours["mean"].sum() == pytest.approx(month["mean"])
    average = model.total(period="1mo", start="2024-01", aggregate="mean").iloc[0]
    assert average["mean"] == pytest.approx(month["mean"] / 744)


def test_a_gap_from_before_the_window_counts_too():
    model = lagcast.Forecaster(window=100)
    values = np.random.default_rng(0).normal(10, 1, (700, 1))
    month = observed(without(values, slice(100, 268)), model).total(period="1mo").iloc[0]
    assert (month.gaps, month.estimated) == (168, pytest.approx(1680, rel=0.05))


def test_closed_hours_and_days_are_no_gaps():
    times = pd.date_range("2024-01-01", periods=24 * 42, freq="h")
    is_open = (times.hour >= 9) & (times.hour < 18) & (times.day_of_week < 6)
    lost = is_open & (times.day_of_year == 17)
    values = without(meters(2, len(times)), ~is_open | lost)
    model = observed(values, lagcast.Forecaster(absent="missing"))
    rows = model.history("m0", steps=len(times), fill=True)
    assert rows.time[rows.filled].dt.tz_localize(None).tolist() == times[lost].tolist()
    assert model.total(period="1mo", start="2024-01").gaps[0] == 2 * lost.sum()


def test_the_time_before_a_series_began_or_after_it_ended_is_no_gap():
    values = meters(4)
    values[:300, 0] = values[500:, 1] = values[OUTAGE, :2] = np.nan
    model = observed(values)
    rows = model.history(steps=720, fill=True)
    assert rows.groupby("location").filled.sum().tolist() == [72, 72, 0, 0]
    assert model.total(period="1mo").gaps[0] == 144


@pytest.mark.parametrize(
    ("lost", "before", "after"), [([OUTAGE], 0, 0), ([350, slice(400, 404)], 15, 15)]
)
def test_a_variable_that_came_and_went_is_filled_little_beyond_its_readings(lost, before, after):
    no2, ozone = meters(2).T
    for steps in slice(300), slice(600, None), *lost:
        ozone[steps] = np.nan
    model = lagcast.Forecaster()
    model.observe(pd.DataFrame({"time": range(720), "site": "park", "no2": no2, "ozone": ozone}))
    rows = model.history(variable="ozone", steps=720, fill=True)
    assert rows.time[rows.value.notna()].tolist() == [*range(300 - before, 600 + after)]


def test_an_outage_is_not_taken_for_a_closure_whose_steps_are_zeros():
    values = meters(2)
    values[[50, 130, 600], 0] = values[200:400, 0] = np.nan
    assert observed(values).history("m0", steps=720).value.isna().sum() == 203


def test_an_outage_of_the_whole_stream_is_filled():
    truth = meters(2, 2000)
    rows = observed(without(truth, slice(600, 1600))).history("m0", steps=2000, fill=True)
    assert (len(rows), rows.filled.sum()) == (2000, 1000)
    assert rows.value[rows.filled].mean() == pytest.approx(30, abs=3)


def test_estimates_keep_to_what_a_series_can_be():
    random = np.random.default_rng(0)
    counts, meter = random.poisson(0.7, 720), random.gamma(2, 1, 720).cumsum()
    values = without(np.column_stack([counts, meter, np.full(720, 7.5)]), OUTAGE)
    rows = observed(values, lagcast.Forecaster(absent="missing")).history(steps=720, fill=True)
    count, rising, constant = (part for _, part in rows[rows.filled].groupby("location"))
    assert count.q10.min() >= 0
    assert (count.value % 1 == 0).all()
    assert meter[399] <= rising.q10.min() < rising.q90.max() <= meter[472]
    assert constant[["q10", "q90"]].to_numpy() == pytest.approx(7.5, abs=0.01)


def test_one_series_costs_one_panel_of_a_large_stream(monkeypatch):
    sizes, fill = [], FilledPanel.fill

    def counted(values, *others):
        sizes.append(values.shape[1])
        return fill(values, *others)

    monkeypatch.setattr(FilledPanel, "fill", counted)
    model = observed(without(meters(2000, 48), slice(20, 24), slice(None, None, 2)))
    for _ in range(2):
        assert model.history("m1000", fill=True).filled.sum() == 4
    assert sizes == [250]


def test_a_plans_month_includes_the_gaps_as_the_forecasts_does():
    model = observed(without(meters(2, 600), OUTAGE, 0))
    model.publish("january", end="2024-01-31")
    served, plan = (model.total(period="1mo", plan=name).iloc[0] for name in (None, "january"))
    same = ["observed", "estimated", "gaps", "mean"]
    assert plan[same].tolist() == pytest.approx(served[same].tolist())
    assert plan.gaps == 72


def test_an_outage_in_a_smooth_field_is_filled_to_within_the_sensors_noise():
    """The stations share their slow swings and not their noise, which is 1."""
    random = np.random.default_rng(0)
    field = gaussian_filter(random.normal(size=(504, 4, 5)), (3, 1.5, 1.5)).reshape(504, -1)
    truth = 30 + 7 * field / field.std()
    values = truth + random.normal(0, 1, truth.shape)
    values[100:124, 6] = values[200:224, 7] = values[300:324, 12] = values[400:424, 13] = np.nan
    rows = observed(values).history([f"m{at}" for at in (12, 13, 6, 7)], steps=504, fill=True)
    actual = truth[:, [12, 13, 6, 7]].ravel("F")
    assert np.abs(rows.value - actual)[rows.filled].mean() < 0.85
    assert (rows.q90 - rows.q10)[rows.filled].mean() < 4.5
