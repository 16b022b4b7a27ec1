"""Places without a sensor, between the stations of a smooth field."""

import numpy as np
import pandas as pd
import pytest

import lagcast
from tests.library.conftest import opened
from tests.library.shops import readings

STEPS = 240
STATIONS = {f"s{row}{column}": (50 + row, 8 + column) for row in range(4) for column in range(4)}
SITES = {"park": (51.5, 9.5), "far": (58.0, 20.0)}


def field(latitude, longitude, steps=STEPS):
    """A slope to the north, a daily cycle, and a wave that travels east."""
    hours = np.arange(steps)
    return 3 * (latitude - 45) + 4 * np.sin(hours * np.pi / 12) + np.sin(hours / 5 - longitude / 2)


def table_of(places):
    return pd.DataFrame(places, ["latitude", "longitude"]).T.reset_index(names="location")


def network(values, places):
    """From steps x stations readings, and stations x 2 coordinates."""
    names, model = [f"s{at}" for at in range(len(places))], lagcast.Forecaster(absent="missing")
    model.observe(readings(dict(zip(names, values.T, strict=True))))
    model.set_locations(table_of(dict(zip(names, places, strict=True))))
    return model


@pytest.fixture(scope="module", params=["library", "service"])
def air(request):
    random = np.random.default_rng(0)
    values = {name: field(*at) + random.normal(0, 0.1, STEPS) for name, at in STATIONS.items()}
    values["s11"][100:130] = np.nan
    with opened(request.param, request) as model:
        model.observe(readings(values))
        model.set_locations(table_of(STATIONS | SITES))
        model.refit()
        yield model


def test_a_sites_past_is_estimated_from_the_stations(air):
    rows = air.history(["s00", "park"], steps=STEPS, fill=True)
    assert rows.groupby("location").filled.sum().to_dict() == {"park": STEPS, "s00": 0}
    assert np.abs(rows.value[:STEPS] - field(*SITES["park"])).mean() < 0.3


def test_a_site_and_a_point_are_forecast(air):
    rows, point = (air.forecast(name, horizon=12) for name in ("park", "@51.5,9.5"))
    assert np.abs(rows["mean"] - field(*SITES["park"], STEPS + 12)[STEPS:]).mean() < 1
    assert set(rows.basis) == {"neighbours"}
    assert point.q90.tolist() == rows.q90.tolist()
    whole = air.forecast("park", horizon=12, over_steps=True).iloc[0]
    assert whole["mean"] == pytest.approx(rows["mean"].sum(), rel=1e-4)
    peak = air.forecast("park", horizon=12, aggregate="max").iloc[0]
    assert peak["mean"] == pytest.approx(rows["mean"].max(), abs=1)


def test_the_interval_widens_with_the_distance_to_the_stations(air):
    names = "@51,9.01", "park", "@54,12", "far"
    past = [air.history(name, steps=24, fill=True) for name in names]
    future = [air.forecast(name, horizon=1) for name in names[1:]]
    for tables in past, future:
        widths = [(rows.q90 - rows.q10).mean() for rows in tables]
        assert widths == sorted(widths)
        assert widths[-1] > 2 * widths[0]


@pytest.mark.parametrize("seed", range(12))
def test_estimates_stay_near_the_readings_however_little_is_known(seed):
    """Few and skewed readings, of stations that are unlike each other and may share a mast."""
    random = np.random.default_rng(seed)
    steps, count = (6, 40, 150)[seed % 3], (2, 3, 5, 7)[seed % 4]
    values = np.exp(random.normal(0, 2, (steps, count)) + random.normal(0, 2, count))
    values[3:-1][random.random((steps - 4, count)) < 0.6] = np.nan
    model = network(
        values, 50 + random.integers(2, size=(count, 2)) + random.normal(0, 1e-4, (count, 2))
    )
    points = ["@50.5,50.5", "@53,55", "@-30,-120"]
    rows = model.history([*points, "s0", "s1"], steps=steps, fill=True)
    assert rows[["mean", "q90"]].max(axis=None) < 20 * np.nanmax(values)
    highest = max(np.nanmax(values), model.forecast(horizon=1).q90.max())
    assert model.forecast(points, horizon=1)[["mean", "q90"]].max(axis=None) < 20 * highest


def test_far_from_every_station_a_site_is_much_like_any_of_them():
    places = np.array([*STATIONS.values()], float)
    smooth = np.array([field(*at, 100) for at in places]).T
    values = np.exp(smooth / 5 + np.random.default_rng(0).normal(0, 0.05, smooth.shape))
    model, far = network(values, places), ["@10,9", "@-50,-170"]
    for rows in model.history(far, steps=100, fill=True), model.forecast(far, horizon=24):
        assert ((rows.q10 < rows["mean"]) & (rows["mean"] < rows.q90)).all()
        assert 0.7 < rows["mean"].mean() / values.mean() < 2.5
        assert np.quantile(values, 0.8) < rows.q90.mean() < 3 * values.max()


def test_a_wind_from_the_north_is_not_averaged_into_one_from_the_south():
    places = np.array([*STATIONS.values()], float)
    truth = 25 * np.sin(np.arange(206) * np.pi / 12)
    values = (truth[:200, None] + np.random.default_rng(0).normal(0, 10, (200, 16))) % 360
    model = network(values, places)
    past, future = model.history("@51.5,9.5", fill=True), model.forecast("@51.5,9.5", horizon=6)
    bearings = np.append(past.value, future.q50)
    assert 0 <= bearings.min() < bearings.max() <= 360
    assert np.abs((bearings - truth + 180) % 360 - 180).max() < 30


def test_a_site_is_ranked_among_the_stations_by_when_it_crosses(air):
    """The daily cycle rises from 15 at s00, 19.5 at the park and 24 at s30."""
    rows = air.crossing(["park", "s00", "s30"], above=22, horizon=12)
    assert rows.location.tolist() == ["s30", "park", "s00"]
    assert rows.p_crossing.tolist() == pytest.approx([1, 1, 0], abs=0.1)
    spell = air.crossing(["park", "s00"], above=22, horizon=12, lasting=2, limit=1)
    assert spell.location.tolist() == ["park"]
    assert spell.time_q50[0] > rows.time_q50[1]


def test_a_plot_marks_a_sites_past_as_estimated():
    places = [*STATIONS.values()][:3]
    model = network(np.array([field(*at, 48) for at in places]).T, places)
    site, station = model.plot(["@50,8.5", "s0"], horizon=3).axes
    assert [axes.lines[0].get_label() for axes in (site, station)] == ["Estimated", "Observed"]
    assert site.lines[0].get_ydata() == pytest.approx(field(50, 8.5, 48)[-36:], abs=0.3)


def test_a_site_is_in_no_total_and_is_listed_only_when_named(air, refused):
    assert air.total(horizon=1).locations[0] == len(air.forecast(horizon=1)) == len(STATIONS)
    assert air.total(["park", "s00"], horizon=1).locations[0] == 1
    assert set(air.history(fill=True).location) == set(STATIONS)
    with refused("location", "in no total"):
        air.total("park")
    with refused("location", "fill=true"):
        air.history("park")
    with refused("location", "not a latitude"):
        air.forecast("@95,9")


def test_a_stream_without_coordinates_says_what_a_point_takes(model):
    model.observe(readings({"a": field(50, 8, 30), "b": field(51, 8, 30)}))
    with pytest.raises(Exception, match="2 locations with readings, a latitude and a longitude"):
        model.forecast("@50.5,8")
