"""Series that drive each other by a known law. The forecast must find it, and show it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from lagcast_core.forecasting import fit, predict
from lagcast_core.history import History
from lagcast_core.insights.coefficients import coefficients, summary
from lagcast_core.insights.influences import find_influences
from tests.forecasting.fields import read, rms
from tests.forecasting.laws import Law, links, low_rank, tried

seeds = pytest.mark.parametrize("seed", range(2))


def strongest(placed, series, ahead=1, count=1):
    found = find_influences(placed, np.array([series]), ahead, count)
    return list(zip(found.source.tolist(), found.lag.tolist(), found.weight, strict=True))


@seeds
@pytest.mark.parametrize("lag", [1, 5])
def test_the_papers_model_is_learnt_at_its_rank_and_lag(seed, lag):
    found = tried(Law(low_rank(np.random.default_rng(seed), 60, 2, lag)), 1500, seed)
    about = summary(found.placed)
    assert found.share > 0.8 and 0.72 < found.coverage < 0.88
    assert lag in [block["lag"] for block in about["lag_regression"]["tensor"]["lags"]]
    assert about["ranks"][0] < 12 and about["terms"]["others"]["weight"] > 0.8


def test_a_wide_field_is_solved_with_a_sketch_and_refitted_from_its_factors():
    values, _ = Law(low_rank(np.random.default_rng(0), 900, 2)).simulate(2020, 0)
    history = History.from_array(values[..., None])
    cold = fit(history.until(1999), 1)
    before, after = (summary(predict(m, history).model) for m in (cold, fit(history, 1, cold)))
    assert before["lag_regression"]["tensor"]["explained"] > 0.25 and before["ranks"] == [2, 2, 1]
    assert after["solver"]["method"] == "tpg_sketched" and after["solver"]["warm"]
    assert after["solver"]["sketch_size"] < after["solver"]["samples"] / 2
    assert after["solver"]["solves"] == 1 and after["solver"]["iterations"] <= 2


@seeds
@pytest.mark.parametrize(("lag", "memory"), [(1, 0.3), (5, 0.95), (22, 0.3)])
def test_a_link_is_shown_at_its_lag_with_its_weight(seed, lag, memory):
    found = tried(Law(links(6, (2, 4, lag, 3), memory=memory)), 500, seed, scored=[2])
    (source, shown, weight), *others = strongest(found.placed, 2, count=2)
    assert (
        found.share > 0.9 and (source, shown) == (4, lag) and weight == pytest.approx(3, rel=0.15)
    )
    assert all(abs(other[2]) < 0.5 for other in others)
    table = coefficients(found.placed, 2)
    at = (table["source_location"] == "4") & (table["lag"] == lag)
    assert table["weight"][at].sum() == pytest.approx(weight)


def test_the_interval_narrows_as_far_as_the_link_reaches():
    values, _ = Law(links(4, (0, 1, 3, 2), memory=0), np.array([0.2, 1, 1, 1])).simulate(600, 0)
    history = History.from_array(values[..., None])
    placed = predict(fit(history, 5), history)
    mean, (_, low, high, _) = read(placed, history, 5)
    np.testing.assert_allclose(mean[:3, 0, 0], 50 + 2 * (values[-3:, 1] - 50), atol=0.5)
    assert (high - low)[:3, 0].max() < 0.9 and (high - low)[3:, 0].min() > 4  # true: 0.5 and 5.2
    assert strongest(placed.model, 0, ahead=3)[0][:2] == (1, 1)


def test_a_chain_is_followed_through_the_series_between():
    values, _ = Law(
        links(3, (1, 0, 2, 1), (2, 1, 2, 1), memory=0), np.array([1, 0.1, 0.1])
    ).simulate(600, 0)
    history = History.from_array(values[..., None])
    mean = read(predict(fit(history, 4), history), history, 4)[0]
    np.testing.assert_allclose(mean[2:, 2, 0], values[-2:, 0], atol=0.4)


@seeds
def test_a_few_followers_among_many_are_followed_in_full(seed):
    law = Law(links(200, *((target, 199, 2, 1.5) for target in range(5))))
    assert tried(law, 500, seed, scored=slice(5)).share > 0.85


@seeds
def test_a_lag_between_variables_is_pooled_over_locations(seed):
    law = Law(links(300, *((2 * shop + 1, 2 * shop, 4, 0.8) for shop in range(150))))
    assert tried(law, 80, seed, scored=slice(1, None, 2), variables=2).share > 0.7


@seeds
def test_edges_help_where_the_history_is_too_short_to_find_them(seed):
    law = Law(links(200, *((k + 1, k, 1, 0.5) for k in range(199))))
    linked, alone = (
        tried(law, 70, seed, edges=edges) for edges in (csr_array(np.eye(200, k=1)), None)
    )
    assert linked.share > 0.65 and alone.share < 0.4


@seeds
def test_coordinates_let_a_wind_be_learnt_from_a_short_history(seed):
    row, column = np.divmod(np.arange(144), 12)
    near = np.exp(-((row[:, None] - row) ** 2 + (column[:, None] - column - 1) ** 2) / 0.6)
    law, places = Law({1: 0.97 * near / near.sum(1).max()}), 0.1 * np.column_stack([row, column])
    placed, alone = (tried(law, 120, seed, coordinates=given) for given in (places, None))
    assert placed.share > 0.65 and placed.share > alone.share + 0.15


@seeds
def test_a_law_that_has_changed_is_forgotten(seed):
    random = np.random.default_rng(seed)
    assert (
        tried(Law(low_rank(random, 30, 1), later=low_rank(random, 30, 1)), 2000, seed).share > 0.7
    )


@seeds
def test_unrelated_series_are_left_alone(seed):
    values, _ = Law(links(60, memory=0.6)).simulate(400, seed)
    history = History.from_array(values[..., None])
    outlook = predict(fit(history, 3), history)
    assert rms(outlook.terms(3, np.arange(60))["other_series"]) < 0.02


def test_a_link_that_has_just_broken_is_not_followed():
    values, _ = Law(links(4, (0, 1, 2, 2)), np.array([0.2, 1, 1, 1])).simulate(630, 0)
    values[600:, 0] = 53 + 0.2 * np.random.default_rng(1).standard_normal(30)
    history = History.from_array(values[..., None])
    mean = read(predict(fit(history.until(599), 2), history), history, 2)[0]
    np.testing.assert_allclose(mean[:, 0, 0], 53, atol=1)


def test_a_wild_reading_of_a_source_is_not_passed_on():
    values, _ = Law(links(4, (0, 1, 2, 2))).simulate(600, 0)
    history = History.from_array(values[..., None])
    model, values = fit(history, 2), values.copy()
    values[-1, 1] = 3.4e38
    assert (
        np.abs(read(predict(model, replace(history, values=values)), history, 2)[0] - 50).max() < 10
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_link_in_one_series_of_three_is_followed_in_full(seed):
    values = np.random.default_rng(seed).normal([100, 0, 900], [20, 15, 30], (730, 3))
    values[:, 1] += 3 * np.roll(values[:, 0], 5)
    model = fit(History.from_array(values[:, None]), 5)
    assert model.method.weights.by_name["others"] == pytest.approx(1, abs=0.15)
