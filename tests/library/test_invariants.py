"""What holds for every stream, tried on random ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lagcast

NUMBERS = ["mean", "q10", "q50", "q90"]
# A step, a period that is made of it, a longer period, and a horizon of over 1,000 steps.
SCALES = [("5min", "1h", "1d", "9d"), ("h", "1d", "1mo", "70d"), ("D", "1d", "1q", "3y")]


@dataclass
class Case:
    rows: pd.DataFrame
    settings: dict
    period: str
    longer_period: str
    far: str

    def stream(self, *batches):
        model = lagcast.Forecaster(**self.settings)
        for batch in batches or [self.rows]:
            model.observe(batch, location_column=["region", "shop"])
            model.status()
        return model


def random_case(seed):
    """Shops that open late, close early, miss readings and send values that look like codes."""
    random = np.random.default_rng(seed)
    step, *asked = SCALES[seed % len(SCALES)]
    zone = random.choice(["UTC", "Europe/Berlin", "Asia/Kolkata"])
    times = pd.date_range("2024-03-20", periods=random.integers(300, 500), freq=step, tz=zone)
    sparse, parts = seed % 2, []
    for shop in range(6):
        usual = random.uniform(0.2, 3) if sparse else random.uniform(50, 400)
        season = 1 + 0.4 * np.sin(2 * np.pi * np.arange(len(times)) / random.choice([7, 24]))
        units = random.poisson(usual * season) + (not sparse) * random.random(len(times))
        units[random.integers(len(times), size=3)] = random.choice([999, 99.99, -999, 5])
        life = np.arange(len(times)) >= random.choice([0, 0, 100]) * (shop > 0)
        life &= np.arange(len(times)) < len(times) - random.choice([0, 0, 3, 200]) * (shop > 3)
        kept = life & (units != 0) & (random.random(len(times)) > 0.05 * (shop > 2))
        columns = {"time": times, "region": "NS"[shop % 2], "shop": f"s{shop}", "units": units}
        parts.append(pd.DataFrame(columns)[kept])
    settings = {"kind": "readings", "timezone": zone, "window": random.choice([None, 120])}
    return Case(pd.concat(parts, ignore_index=True), settings, *asked)


@pytest.fixture(scope="module", params=range(6))
def case(request):
    return random_case(request.param)


@pytest.fixture(scope="module")
def stream(case):
    return case.stream()


def test_the_window_is_a_function_of_the_rows_and_the_settings(case, stream):
    shuffled = case.rows.sample(frac=1, random_state=0)
    wrong = shuffled[:50].assign(units=7.25)  # and corrected later
    other = case.stream(wrong, shuffled[::2], shuffled[1::2])
    assert_frame_equal(other.history(steps=1000), stream.history(steps=1000))
    assert other.status()["origin"] == stream.status()["origin"]


def test_observed_is_the_sum_of_the_stored_readings(case, stream):
    stored = stream.observations()
    rows = stream.total(period=case.period, start=stored.time.min(), group_by="region")
    stored = stored[stored.time <= rows.origin[0]]
    starts = rows.time.drop_duplicates().sort_values()
    period = starts.iloc[starts.searchsorted(stored.time, "right") - 1].set_axis(stored.index)
    expected = stored.value.groupby([stored.region, period]).sum()
    observed = rows.set_index(["region", "time"]).observed
    np.testing.assert_allclose(observed, expected.reindex(observed.index, fill_value=0), atol=1e-6)
    assert observed.sum() == pytest.approx(stored.value.sum())


@pytest.mark.parametrize("route", ["forecast", "total"])
@pytest.mark.parametrize("by_period", [False, True])
def test_a_longer_question_contains_the_shorter_ones_answer(case, stream, route, by_period):
    asked = {"where": {"region": "N"}, "period": case.period if by_period else None}
    longest = getattr(stream, route)(horizon=case.far, **asked)
    for horizon in 5, 1000, 1050:
        shorter = getattr(stream, route)(horizon=horizon, **asked)
        same = shorter[["time", *{"location"} & {*shorter}]].merge(longest)
        np.testing.assert_allclose(same[NUMBERS], shorter[NUMBERS], rtol=1e-3, atol=0.02)
        assert same.basis.tolist() == shorter.basis.tolist()


@pytest.mark.parametrize("cumulative", [False, True])
def test_the_chance_of_crossing_never_falls_with_the_horizon(case, stream, cumulative):
    own = case.rows.query("shop == 's0' and 0 < units < 999").units
    threshold = 300 * own.median() if cumulative else own.quantile(0.9)
    chances = [
        stream.crossing("N/s0", above=threshold, cumulative=cumulative, horizon=horizon).p_crossing[
            0
        ]
        for horizon in (1, 5, 30, 300, 1000, 1050, case.far)
    ]
    assert chances == sorted(chances) and chances[0] < chances[-1]


def test_totals_are_the_sums_of_the_rows_that_are_shown(case, stream):
    long = stream.total(period=case.longer_period, horizon=case.far, group_by="region")
    span = {"start": long.time.min(), "end": long.until.max()}
    short = stream.total(period=case.period, group_by="region", **span)
    within = pd.merge_asof(
        short.sort_values("time"), long[["time"]].drop_duplicates().assign(of=long.time)
    )
    sums = within.groupby(["region", "of"])[["mean", "observed"]].sum()
    np.testing.assert_allclose(sums, long[["mean", "observed"]], rtol=1e-6)

    whole = stream.total(period=case.longer_period, horizon=case.far)
    np.testing.assert_allclose(long.groupby("time")["mean"].sum(), whole["mean"], rtol=1e-6)
    live = stream.series().query("live").location.tolist()
    each = stream.forecast(live, horizon=case.far).groupby("time")["mean"].sum()
    np.testing.assert_allclose(each, stream.total(horizon=case.far)["mean"], rtol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_a_date_stays_that_date_whatever_the_zone_is_or_becomes(seed):
    random = np.random.default_rng(seed)
    zones = [None, "America/New_York", "Europe/Berlin", "Pacific/Auckland", "America/Santiago"]
    dates = pd.date_range("2023-01-01", periods=40, freq=random.choice(["D", "9D", "MS", "B"]))
    model, sent = lagcast.Forecaster(frames="pandas"), {}
    for stop in range(10, 41, 10):
        model.configure(timezone=zones[random.integers(len(zones))])
        new = {f"{date:%F}": random.random() for date in dates[max(stop - 13, 0) : stop - 1]}
        receipt = model.observe(pd.DataFrame({"date": list(new), "sales": list(new.values())}))
        assert receipt.replaced == len(new.keys() & sent.keys())
        sent |= new
        stored = model.observations()
        assert dict(zip(stored.time.dt.strftime("%F"), stored.value, strict=True)) == sent
        assert model.status()["observations"] == len(sent)
        assert model.forecast(horizon=1).time[0].date() == dates[stop - 1].date()


def test_an_answer_that_rests_on_a_guess_says_so_in_its_own_row(case, stream):
    rows = stream.forecast(horizon=case.far).merge(stream.series()[["location", "live"]])
    far = rows.step != stream.status()["step"]
    assert far.any() and (rows.basis == "coarse").equals(far)
    assert (rows.basis[rows.simple | ~rows.live] != "model").all()
    assert "model" in set(rows.basis)
    assert set(stream.total(horizon=case.far, over_steps=True).basis) == {"coarse"}
    assert set(case.stream(case.rows.nsmallest(8, "time")).forecast().basis) == {"prior"}
