"""Influences and flow find what was planted."""

from dataclasses import replace

import numpy as np
import pytest

from lagcast_core.forecasting import VarOptions, fit, predict
from lagcast_core.history import History
from lagcast_core.insights.flow import find_flow
from lagcast_core.insights.influences import find_influences
from tests.insights.simulated import network, wind

CELL_KM = 11.12


def influences(model, history, series, limit=1):
    return find_influences(predict(model, history).model, np.array([series]), 1, limit)


@pytest.mark.parametrize("var", [None, VarOptions(2, 24)])
def test_the_strongest_influence_is_the_true_edge_in_the_users_units(var):
    history, source, lag = network(12, 600)
    units = 10.0 ** np.arange(-6, 6)
    history = replace(history, values=history.values * units)
    model = fit(history, 1, var=var)
    for series in range(12):
        top = influences(model, history, series)
        assert (top.source[0], top.lag[0]) == (source[series], lag[series])
        assert 0.35 < top.weight[0] * units[source[series]] / units[series] < 0.65


def test_a_sparse_network_is_found_among_hundreds_of_locations():
    history, source, _ = network(200, 400)
    model = fit(history, 1)
    assert (
        np.mean([influences(model, history, at).source[0] == source[at] for at in range(200)])
        > 0.95
    )


def test_a_weight_is_how_far_the_source_moves_the_forecast():
    history, _, _ = network(6, 300)
    model = fit(history, 1, var=VarOptions(2, 6))
    top, values = influences(model, history, 0), history.values.copy()
    values[-top.lag[0], top.source[0]] += 1
    before, after = (
        predict(model, replace(history, values=given)).distribution(1, np.array([0])).mean.item()
        for given in (history.values, values)
    )
    assert after - before == pytest.approx(top.weight[0], 1e-3)


def test_a_lone_series_has_no_influences():
    history = History.from_array(np.random.default_rng(0).standard_normal((60, 1, 1)))
    assert not len(influences(fit(history, 1), history, 0).source)


@pytest.mark.parametrize(
    ("east", "north", "var"), [(0.7, 0.3, None), (-0.2, -0.4, None), (-0.5, 0.5, VarOptions())]
)
def test_the_flow_is_the_simulated_wind(east, north, var):
    history = wind(east, north, side=6, steps=900)
    history.coordinates[:, 1] = (history.coordinates[:, 1] + 359.75) % 360 - 180  # the date line
    locations, velocity = find_flow(predict(fit(history, 1, var=var), history).model, np.arange(36))
    relative = velocity @ [1, 1j] / (CELL_KM * complex(east, north))
    assert len(locations) == 36
    assert np.abs(np.angle(relative, deg=True)).max() < 30
    assert 0.7 < np.abs(relative).mean() < 1.3


def test_still_air_has_next_to_no_flow():
    history = wind(0, 0, side=6, steps=300)
    model = fit(history, 1)
    assert (
        np.hypot(*find_flow(predict(model, history).model, np.arange(36))[1].T).mean()
        < 0.2 * CELL_KM
    )
    one_place = replace(history, coordinates=np.zeros((36, 2)))
    assert not find_flow(predict(model, one_place).model, np.arange(36))[1].any()
