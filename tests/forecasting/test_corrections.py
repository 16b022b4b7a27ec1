"""The contract that every correction keeps. A new one is one more entry in `CORRECTIONS`."""

from dataclasses import replace

import numpy as np
import pytest

from lagcast_core.forecasting import Cells, Model, PlacedModel, corrected, fit
from lagcast_core.forecasting.corrected import CORRECTIONS
from tests.forecasting.fields import cycle, hourly, noise, persistent

FITTED, HORIZON, SERIES = 399, 6, np.arange(8)
PRICE = np.random.default_rng(1).uniform(1, 3, (460, 1, 1))
# A swing that grows, a price, a slow wave that all share, and a series that repeats another.
VALUES = cycle(450) * np.linspace(1, 3, 450)[:, None, None] + noise(450)
VALUES += persistent(noise(450, 1, 1, seed=2), 0.9) - 2 * PRICE[:450]
VALUES[2:, 0, 0] += 2 * noise(450)[:-2, 1, 1]
CELLS = Cells(np.tile(SERIES, 8), np.arange(400, 440, 5).repeat(8), np.tile([[1], [2], [6]], 64))


def history_of(values):
    return hourly(values, inputs=PRICE, input_names=("price",))


def fitted_with(correction, values=VALUES):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corrected, "CORRECTIONS", (correction,))
        return fit(history_of(values).until(FITTED), HORIZON)


def proposed(model, history, cells=CELLS):
    """Its shifts and stretches x K x N, in the base's deviations."""
    _, shifts, stretches = model.method.recorded(
        PlacedModel(model, history).context, cells
    ).proposals
    return np.vstack([shifts, *stretches]).reshape(-1, *cells.ahead.shape)


@pytest.fixture(scope="module", params=CORRECTIONS, ids=lambda one: type(one).__name__)
def untrained(request):
    return request.param


@pytest.fixture(scope="module")
def model(untrained):
    return fitted_with(untrained)


def test_it_proposes_something_finite_under_each_of_its_names(untrained, model):
    shifts = proposed(model, history_of(VALUES))[: len(untrained.kinds)]
    assert model.method.weights.names == tuple(untrained.kinds)
    assert np.isfinite(shifts).all() and (np.abs(shifts).mean((1, 2)) > 0.01).all()


def test_it_reads_nothing_past_an_origin(model):
    changed, early = VALUES.copy(), CELLS.take(CELLS.origin <= 415)
    changed[416:] = 1000 * noise(34)
    before, after = (proposed(model, history_of(values), early) for values in (VALUES, changed))
    np.testing.assert_array_equal(before, after)


def test_a_cell_does_not_depend_on_the_others_asked_for(model):
    history = history_of(VALUES)
    one = Cells(CELLS.series[[56]], CELLS.origin[[56]], CELLS.ahead[:1, :1])
    np.testing.assert_allclose(
        proposed(model, history, one)[:, 0, 0], proposed(model, history)[:, 0, 56], atol=1e-3
    )


def test_units_do_not_change_it(untrained, model):
    tiny = VALUES * 2.0**-40
    np.testing.assert_allclose(
        proposed(fitted_with(untrained, tiny), history_of(tiny)),
        proposed(model, history_of(VALUES)),
        atol=1e-3,
    )


def test_it_is_stored_without_loss(model):
    restored, history = Model.from_arrays(model.to_arrays()), history_of(VALUES)
    np.testing.assert_array_equal(proposed(restored, history), proposed(model, history))


def test_it_takes_series_that_are_new_or_gone_and_gaps(model):
    values = VALUES.copy()
    values[:380, 0], values[405:412, 1] = np.nan, np.nan
    history = history_of(values)
    renamed = replace(history, ids=history.ids._replace(locations=("0", "1", "2", "new")))
    assert np.isfinite(proposed(model, renamed)).all()


def test_a_term_that_does_harm_falls_silent_and_one_that_helps_is_followed(model):
    record, context = model.record, PlacedModel(model, history_of(VALUES)).context
    errors = np.nan_to_num(record.frame.standard(record.outcomes(context))).astype(np.float32)
    for sign, low, high in ((-1, 0, 0), (1, 0.85, 1.15)):
        shifts = np.zeros_like(record.proposals.shifts)
        shifts[0] = sign * errors
        told = replace(record, proposals=record.proposals._replace(shifts=shifts))
        assert low <= model.method.calibrated(told, context).weights.values[0] <= high
