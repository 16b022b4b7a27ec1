"""Storing a model, refitting it, and fitting whatever shape of data comes."""

import io
import json

import numpy as np
import pytest

from lagcast_core.forecasting import HELD_OUT, Model, VarOptions, fit, predict
from tests.forecasting.fields import (
    cycle,
    daily,
    described,
    hourly,
    noise,
    persistent,
    read,
    rms,
    total_of,
    weights_of,
)

either_model = pytest.mark.parametrize("var", [None, VarOptions(rank=3)])


@either_model
def test_a_stored_model_forecasts_the_same(var):
    history = hourly(daily(), coordinates=noise(4, 2, 1)[..., 0])
    model = fit(history, 24, var=var)
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **model.to_arrays())
    restored = Model.from_arrays(dict(np.load(io.BytesIO(file.getvalue()))))
    assert described(restored, history) == described(model, history)
    np.testing.assert_array_equal(
        read(predict(restored, history), history)[1], read(predict(model, history), history)[1]
    )


def test_a_model_of_another_format_is_refused():
    arrays = fit(hourly(daily(30)), 2).to_arrays() | {"format": np.array(99)}
    with pytest.raises(ValueError, match="format 99"):
        Model.from_arrays(arrays)


@either_model
def test_a_refit_is_warm_and_takes_fewer_iterations(var):
    history = hourly(
        cycle(400, 20) + persistent(noise(400, 20), 0.8) + persistent(noise(400, 1, seed=1), 0.9)
    )
    cold = fit(history.until(395), 24, var=var)
    before, after = (
        described(model, history)["solver"] for model in (cold, fit(history, 24, cold, var))
    )
    assert (before["warm"], after["warm"]) == (False, True)
    assert after["iterations"] < before["iterations"] / 2


def test_a_model_of_a_sliver_does_not_bind_the_next():
    history = hourly(daily())
    model = fit(history, 24, fit(history.until(24), 24))
    assert model.record.source.max() == HELD_OUT
    assert rms(read(predict(model, history), history)[0] - cycle(324)[300:]) < 0.35


def test_the_model_forgets_what_a_refit_no_longer_sees():
    values = daily()
    values[200:290, 0] += 30 * noise(90, 1)[:, 0]
    spoilt = fit(hourly(values), 24)
    values[200:290, 0] = np.nan
    history = hourly(values)
    assert (
        rms(read(predict(fit(history, 24, spoilt), history), history)[0] - cycle(324)[300:]) < 0.6
    )


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(40))
def test_any_shape_of_data_gives_finite_ordered_answers(seed):
    rng = np.random.default_rng(seed)
    shape = (rng.choice([24, 25, 37, 90]), rng.choice([1, 2, 5]), rng.choice([1, 2, 12]))
    kinds = [
        rng.standard_normal(shape).cumsum(0),
        rng.poisson(0.05, shape),
        rng.standard_cauchy(shape),
        np.ones(shape),
        cycle(*shape),
        np.exp(5 * rng.standard_normal(shape)),
    ]
    values = np.choose(
        rng.integers(len(kinds), size=shape[1:]) if seed % 2 else seed // 2 % len(kinds), kinds
    ) * 10.0 ** rng.choice([-30, 0, 0, 30])
    values[rng.random(shape) < rng.choice([0, 0.1, 0.9])] = np.nan
    coordinates = np.where(
        rng.random((shape[1], 1)) < 0.3, np.nan, rng.integers(2, size=(shape[1], 2))
    )
    history = hourly(values, coordinates=coordinates if seed % 3 else None)
    horizon, var = int(rng.choice([1, 5, 200])), VarOptions() if seed % 5 == 4 else None
    model = fit(history, horizon, fit(history.until(shape[0] - 2), horizon, var=var), var)
    outlook = predict(model, history)
    assert (np.diff(read(outlook, history, 50)[1], axis=0) >= 0).all()
    assumed = outlook.given(np.array([2]), np.array([0]), np.array([1.0]))
    total = total_of(assumed, 3, [np.arange(values[0].size)], over_steps=seed % 2)
    assert np.isfinite(total.knots).all() and np.isfinite(total.p_above(1)).all()
    if model:
        json.dumps(described(model, history), allow_nan=False)
        assert np.isfinite(weights_of(model, history, 0)["weight"]).all()


@pytest.mark.parametrize(("steps", "new", "since"), [(50, 12_000, 34), (100, 2000, 98)])
def test_a_fleet_that_has_just_joined_leaves_the_intervals_as_wide(steps, new, since):
    values = 10 + noise(steps, 3 + new, 1)
    values[:since, 3:] = np.nan
    history = hourly(values)
    found = predict(fit(history, 4), history).distribution(4, np.arange(3))
    assert np.diff(found.quantiles([0.1, 0.9])).mean() == pytest.approx(2.56, rel=0.3)


def test_a_constant_series_has_no_held_out_error():
    record = fit(hourly(np.full((40, 1, 1), 42.0)), 3).record
    assert record.served.size and (record.served == 42).all()
