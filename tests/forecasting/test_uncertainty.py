"""Quantiles, limits, totals and scenarios."""

from dataclasses import replace

import numpy as np
import pytest

from lagcast_core.forecasting import MAX_HORIZON, fit, predict
from lagcast_core.forecasting.distribution.dependence import draw_scores
from lagcast_core.forecasting.distribution.newcomers import Newcomer, WithNewcomers
from lagcast_core.forecasting.distribution.quantiles import SCORES
from lagcast_core.forecasting.distribution.replays import replay_spikes
from lagcast_core.history import History
from tests.forecasting.fields import (
    cycle,
    daily,
    forecast,
    hourly,
    noise,
    outlook_of,
    persistent,
    read,
    total_of,
)


def width(distribution):
    return np.diff(distribution.quantiles([0.1, 0.9]))[..., 0]


@pytest.fixture(scope="module")
def linked():
    """Locations 0 and 1 share most of their shocks; location 2 has its own."""
    shocks = noise(2000, 3, 1)
    shocks[:, 1] = 0.9 * shocks[:, 0] + 0.436 * shocks[:, 1]
    history = History.from_array(persistent(shocks, 0.8))
    return history, fit(history, 6)


def test_counts_stay_whole_and_non_negative():
    counts = np.random.default_rng(0).poisson((cycle(324) - 40) ** 2 / 40 + 0.01).astype(float)
    mean, quantiles = forecast(hourly(counts[:300]))
    assert mean.min() >= 0 and quantiles.min() == 0 and (quantiles == quantiles.round()).all()
    assert mean[6].max() < 0.3 and mean[18].mean() == pytest.approx(10, rel=0.15)


def test_rare_sales_keep_their_rate_and_no_sales_stay_zero():
    rates = np.linspace(0, 0.2, 30)
    sales = np.random.default_rng(0).poisson(rates[:, None], (400, 30, 1)).astype(float)
    mean, quantiles = forecast(History.from_array(sales))
    assert not mean[:, 0].any() and not quantiles[:, :, 0].any()
    assert mean.mean() == pytest.approx(0.1, rel=0.15)
    assert np.abs(mean.mean(0).ravel() - rates).mean() < 0.025


def test_stated_bounds_hold_even_if_stated_after_the_fit():
    history = hourly(np.minimum(daily() + 42, 100))
    bounded = replace(history, bounds=np.array([[0, 100], [85, 95.0]]))
    outlook = predict(fit(history, 24), bounded)
    mean, quantiles = read(outlook, bounded)
    assert quantiles[..., 0].max() == 100 and mean[..., 0].max() <= 100
    assert (quantiles[..., 1].min(), quantiles[..., 1].max()) == (85, 95)
    assert not outlook.distribution(24, np.array([0])).p_above(100).any()


def test_a_falling_temperature_may_go_below_zero():
    values = np.linspace(30, 1.5, 300)[:, None, None] + 0.3 * noise()
    assert values.min() > 0 > forecast(hourly(values), 48)[0][-1].max()


def test_quantiles_are_ordered_and_do_not_depend_on_each_other():
    distribution = outlook_of(hourly(cycle(300) + 5 * np.exp(noise()))).distribution(
        24, np.arange(8)
    )
    levels = [0.0001, 0.5, 0.9, 0.905, 0.995, 0.9999]
    together = distribution.quantiles(levels)
    assert (np.diff(together) > 0).all()
    for column, level in enumerate(levels):
        assert (distribution.quantiles([level])[..., 0] == together[..., column]).all()
        assert distribution.p_above(together[3, 2, column])[3, 2] == pytest.approx(1 - level)
    assert (distribution.mean > together[..., 1]).mean() > 0.9


def test_a_forecast_does_not_depend_on_what_else_was_asked(linked):
    outlook = predict(linked[1], linked[0])
    alone, among = outlook.distribution(2, np.array([1])), outlook.distribution(30, np.arange(3))
    np.testing.assert_allclose(alone.knots[..., 0], among.knots[:, :2, 1], atol=1e-4)


def test_intervals_of_random_walks_keep_widening():
    outlook = outlook_of(History.from_array(noise().cumsum(0)))
    widths = width(outlook.distribution(MAX_HORIZON, np.arange(8))).mean(1)
    assert (np.diff(widths[[0, 5, 23, 47, 71, 95, 119, 499, 999]]) > 0).all()
    assert widths[119] == pytest.approx(2.56 * 120**0.5, rel=0.4)


def test_intervals_cover_what_they_claim_on_new_data():
    history = hourly(
        cycle(900, 8) + persistent(np.random.default_rng(0).standard_t(4, (900, 8, 2)), 0.7)
    )
    model, outcomes = fit(history.until(599), 6), history.values.reshape(900, -1)
    chance = [
        predict(model, history.until(row))
        .distribution(6, np.arange(16))
        .score(outcomes[row + 1 : row + 7])
        for row in range(599, 893, 6)
    ]
    assert 0.76 < (np.abs(chance) < 1.2816).mean() < 0.84
    assert 0.96 < (np.abs(chance) < 2.3263).mean() < 0.995


@pytest.mark.parametrize(("sources", "ratio"), [(20, 20**0.5), (1, 20)])
def test_a_total_knows_whether_noise_is_shared(sources, ratio):
    outlook = outlook_of(hourly(cycle(300, 20, 1) + noise(300, sources, 1)))
    series = np.arange(20)
    each, total = outlook.distribution(24, series), total_of(outlook, 24, [series])
    np.testing.assert_allclose(total.mean[:, 0], each.mean.sum(1))
    assert width(total).mean() / width(each).mean() == pytest.approx(ratio, rel=0.15)


def test_totals_over_steps_keep_the_dependence_between_steps(linked):
    outlook, series = predict(linked[1], linked[0]), np.array([2])
    each = width(outlook.distribution(6, series))
    total = total_of(outlook, 6, [series], over_steps=True)
    assert 1.3 * np.linalg.norm(each) < width(total)[0, 0] < each.sum()


def test_groups_get_the_totals_they_would_get_alone(linked):
    outlook = predict(linked[1], linked[0])
    groups = [np.array([0, 1, 2]), np.array([], int), np.array([2, 0]), np.array([1])]
    together = total_of(
        outlook, 1000, groups, start=999
    )  # long enough to split groups between blocks
    for column, group in enumerate(groups):
        np.testing.assert_allclose(
            together.knots[..., column],
            total_of(outlook, 1000, [group], start=999).knots[..., 0],
            atol=1e-3,
        )


def test_a_scenario_moves_what_depends_on_it_and_nothing_else(linked):
    outlook, series = predict(linked[1], linked[0]), np.arange(3)
    before = outlook.distribution(3, series)
    after = outlook.given(np.array([1]), np.array([0]), before.mean[0, :1] + 3).distribution(
        3, series
    )
    moved = after.mean - before.mean
    np.testing.assert_allclose(moved[:, 0], [3, 2.4, 1.92], atol=0.4)
    assert moved[0, 1] == pytest.approx(2.7, abs=0.5) and np.abs(moved[:, 2]).max() < 0.1
    assert width(after)[0, 0] == 0 and width(after)[0, 1] < 0.6 * width(before)[0, 1]


@pytest.mark.parametrize(("jump", "followed"), [(3, 3), (3000, 0)])
def test_a_reading_ahead_of_the_origin_counts_unless_it_is_wild(linked, jump, followed):
    history, model = linked
    before, _ = read(predict(model, history), history, 2)
    early = np.full((1, 3), np.nan)
    early[0, 2] = before[0, 2, 0] + jump
    after, _ = read(predict(model, replace(history, early=early)), history, 2)
    np.testing.assert_allclose((after - before)[:, 2, 0], [followed, 0.8 * followed], atol=0.4)


def test_a_total_of_one_series_is_that_series_and_one_of_two_knows_their_link(linked):
    outlook = predict(linked[1], linked[0])
    each, totals = (
        outlook.distribution(2, np.arange(3)),
        total_of(outlook, 2, [[2], [0, 1], [0, 2]]),
    )
    np.testing.assert_allclose(totals.knots[..., 0], each.knots[..., 2], atol=1e-6)
    ratios = width(totals)[0, 1:] / width(each)[0].mean()
    np.testing.assert_allclose(ratios, np.sqrt([2 + 2 * 0.9, 2]), rtol=0.08)


def test_a_total_keeps_the_skew_of_a_series_that_outweighs_the_rest():
    values = 10 + 0.05 * noise(400, 30, 1)
    values[:, :1] += np.exp(noise(400, 1, 1, seed=1))
    outlook = outlook_of(History.from_array(values))
    found = outlook.distribution(3, np.array([0])), total_of(outlook, 3, [np.arange(30)])
    large, total = (np.diff(one.quantiles([0.1, 0.5, 0.9])) for one in found)
    assert (large[..., 1] > 1.3 * large[..., 0]).all()
    np.testing.assert_allclose(total, large, rtol=0.25)


def test_a_total_of_many_series_allows_for_the_models_own_bias():
    history, held = hourly(daily(348, 1000, 1)), []
    model = fit(history.until(299), 12)
    for row in range(299, 347, 12):
        total = total_of(predict(model, history.until(row)), 12, [np.arange(1000)])
        held += [np.abs(total.score(history.values[row + 1 : row + 13].sum(1)[:, None])) < 1.2816]
    assert np.mean(held) > 0.65


def test_one_spike_in_all_series_does_not_make_them_move_together():
    values = noise(300, 20, 1)
    values[150] += 30
    outlook, series = outlook_of(hourly(values)), np.arange(20)
    total, each = total_of(outlook, 24, [series]), outlook.distribution(24, series)
    assert width(total).mean() < 10 * width(each).mean()  # 20 if they did


@pytest.fixture(scope="module")
def chance_of_five_deviations():
    """That a level series passes them, in more steps than it has had."""
    outlook, never = outlook_of(hourly(60 + 0.1 * noise(300, 6, 1))), np.full(6, -np.inf)
    firsts = outlook.first_crossings(1, 336, np.arange(6), never, np.full(6, 60.5), None)
    return (np.hstack(list(firsts)) < 336).mean()


def test_a_change_of_level_that_may_come_is_not_drawn_afresh_at_each_step(
    chance_of_five_deviations,
):
    assert chance_of_five_deviations < 0.75  # it would be certain


@pytest.mark.xfail(reason="the prior doubts a short history too much: it is 0.51")
def test_a_level_series_more_likely_stays_level(chance_of_five_deviations):
    assert chance_of_five_deviations < 0.5


def test_terms_leave_little_of_the_mean_to_the_correction(linked):
    outlook, series = predict(linked[1], linked[0]), np.arange(3)
    found = outlook.distribution(6, series)
    left = found.mean - sum(outlook.terms(6, series).values())
    assert (np.abs(left) < 0.05 * np.ptp(found.quantiles([0.1, 0.9]), axis=-1)).all()


def test_a_scenario_does_not_carry_over_in_pure_noise():
    outlook, series = outlook_of(hourly(daily())), np.arange(8)
    assumed = outlook.given(np.array([1]), np.array([0]), np.array([-70.0]))
    moved = assumed.distribution(3, series).mean - outlook.distribution(3, series).mean
    assert assumed.distribution(1, series).mean[0, 0] == -70
    assert np.median(np.abs(moved[1:])) < 1e-3 and np.abs(moved[1:, 0]).max() < 1


def test_a_far_tail_that_the_past_never_showed_is_one_lasting_event():
    """The same tail is drawn afresh at each step of a series that has such spikes."""
    outlook = outlook_of(hourly(noise(2000, 1, 1)))
    knots = np.tile(SCORES[:, None, None], (1, 960, 1))
    knots[-1] = 400
    errors = outlook.errors(960, np.array([0]))
    for spike, least, most in (errors.spike, 0, 0.04), (np.array([400.0]), 0.3, 1):
        ((_, scores),) = draw_scores(knots, errors._replace(spike=spike), 0, 512)
        assert least <= (scores > SCORES[-1]).any(1).mean() < most
        assert scores.std() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("group", [1, 3])
def test_a_job_whose_start_wanders_is_likely_in_each_night_of_a_path(seed, group):
    """It has run each night at one of five steps, on the first of the series that are summed."""
    random, nights = np.random.default_rng(seed), np.arange(14)
    values = random.normal(200, 0.5, (96 * 14, 3, 1))
    values[96 * nights + 12 + random.integers(-2, 3, 14), 0] += 85
    outlook = predict(None, History.from_array(values))
    (paths,) = outlook.paths(np.arange(group), np.array([group]), 2 * 96)
    running = (paths[..., 0] - 200 * group > 85 / 2).reshape(-1, 2, 96)
    assert (running.any(2).mean(0) > 0.7).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_spike_that_each_cycle_had_once_is_in_each_path_once(sign):
    """Each of four cycles had it at a step of its own, so it is a quarter of each step's draws."""
    scores = np.random.default_rng(0).standard_normal((1, 4, 512))
    replay_spikes(scores, sign * 85.0 * np.eye(4)[..., None], *np.full((2, 4, 1), 40.0))
    far = sign * scores[0] > np.quantile(sign * scores[0], 0.75, axis=1, keepdims=True)
    assert (far.sum(0) == 1).all()


def test_a_newcomer_replays_no_spike_of_a_series_that_is_not_its_peer():
    values = np.random.default_rng(0).normal(200, 0.5, (96 * 14, 3, 1))
    values[12::96, 0] += 85
    new = Newcomer(np.array([1, 2]), 1, np.zeros((0, 2, 0)), np.zeros(0, bool))
    established = predict(None, History.from_array(values))
    outlook = WithNewcomers(established, np.array([0, 1, 2, -1]), {3: new})
    spiky, newcomer = outlook.errors(96, np.array([0, 3])).cycles.max((0, 1))
    assert spiky > 80 and newcomer < 5


def test_replaying_spikes_changes_no_steps_distribution():
    random = np.random.default_rng(0)
    scores, cycles = random.standard_normal((2, 30, 512)), random.standard_t(1, (8, 30, 2))
    replayed = scores.copy()
    replay_spikes(replayed, cycles, *np.full((2, 30, 2), 5.0))
    assert (replayed != scores).any()
    np.testing.assert_array_equal(np.sort(replayed), np.sort(scores))


def test_screening_keeps_every_series_that_can_cross():
    steps = np.arange(3000)[:, None]
    spikes = 20 * ((steps + 7) % 96 == 0)  # which none of the sampled steps has
    values = (
        50 + 0.2 * noise(3000, 4, 1)[..., 0] + np.hstack([0 * steps, spikes, steps / 200, -spikes])
    )
    outlook, series = predict(None, History.from_array(values[..., None])), np.arange(4)
    low, high = np.full((2, 4), [[35], [68]])
    chances = (np.hstack([*outlook.first_crossings(1, 960, series, low, high, None)]) < 960).mean(0)
    assert chances[0] < 0.01 and chances[1:].min() > 0.3
    assert outlook.may_cross(960, series, low, high).tolist() == [False, True, True, True]
