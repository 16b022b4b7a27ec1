"""Places without a sensor, between the stations of a smooth field."""

import numpy as np
import pandas as pd
import pytest

from tests.library.conftest import opened
from tests.library.shops import readings

STEPS = 240
STATIONS = {f"s{row}{column}": (50 + row, 8 + column) for row in range(4) for column in range(4)}
SITES = {"park": (51.5, 9.5), "far": (58.0, 20.0)}


def field(latitude, longitude, steps=STEPS):
    """A slope to the north, a daily cycle, and a wave that travels east."""
    hours = np.arange(steps)
    return 3 * (latitude - 45) + 4 * np.sin(hours * np.pi / 12) + np.sin(hours / 5 - longitude / 2)


@pytest.fixture(scope="module", params=["library", "service"])
def air(request):
    random = np.random.default_rng(0)
    values = {name: field(*at) + random.normal(0, 0.1, STEPS) for name, at in STATIONS.items()}
    values["s11"][100:130] = np.nan
    places = pd.DataFrame(STATIONS | SITES, ["latitude", "longitude"]).T.reset_index(
        names="location"
    )
    with opened(request.param, request) as model:
        model.observe(readings(values))
        model.set_locations(places)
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
