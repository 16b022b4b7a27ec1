"""The contract that every expert keeps. A new expert is one more entry in `EXPERTS`."""

from dataclasses import replace

import numpy as np
import pytest

from lagcast_core.forecasting import Cells, archive
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.examples import Examples
from lagcast_core.forecasting.experts.plain_var import PlainVar
from lagcast_core.forecasting.experts.prior import Prior
from lagcast_core.forecasting.experts.protocol import Advice, Lesson
from lagcast_core.forecasting.forecaster import EXPERTS
from lagcast_core.forecasting.periods import find_periods
from tests.forecasting.fields import daily, hourly, noise, persistent, rms

FITTED, HORIZON, SAME = 249, 6, np.arange(8)
PRICE = np.random.default_rng(1).uniform(1, 3, (310, 1, 1))
VALUES = daily() + persistent(noise(300, 1, 1, seed=2), 0.9) - 2 * PRICE[:300]
CELLS = Cells(np.tile(SAME, 8), np.arange(250, 290, 5).repeat(8), np.tile([[1], [2], [6]], 64))


def history_of(values):
    return hourly(values, inputs=PRICE, input_names=("price",))


class Taught:
    def __init__(self, untaught, values=VALUES):
        self.plain, history = isinstance(untaught, PlainVar), history_of(values).until(FITTED)
        self.context = context = Context(history, find_periods(history), HORIZON, self.plain)
        examples = Examples()
        self.lesson = Lesson(context, np.full(8, -1), True, lambda: examples.all(context), True)
        self.expert = untaught.refit(self.lesson)

    def advise(self, values=VALUES, cells=CELLS, source=SAME, expert=None):
        known = self.context.profiles, source
        context = Context(history_of(values), self.context.periods, HORIZON, self.plain, known)
        return (expert or self.expert).advise(context, source, cells, prior(context, cells))


def prior(context, cells):
    return Prior().advise(context, SAME, cells, Advice.none(cells))


def numbers(advice):
    parts = advice.mean, *advice.knots, *advice.shifts.values(), *(advice.stretch + 0 * advice.mean)
    return np.stack(parts)


@pytest.fixture(scope="module", params=[*EXPERTS, PlainVar()], ids=lambda one: type(one).__name__)
def untaught(request):
    return request.param


@pytest.fixture(scope="module")
def taught(untaught):
    return Taught(untaught)


def test_advice_is_finite_ordered_and_named(taught):
    advice = taught.advise()
    assert numbers(advice).shape[1:] == (3, 64) and np.isfinite(numbers(advice)).all()
    assert (np.diff(advice.knots, axis=0) > 0).all()
    assert set(advice.shifts) <= set(taught.expert.trust)


def test_it_beats_the_last_reading(taught):
    advice, values = taught.advise(), VALUES.reshape(300, -1)
    outcome = values[CELLS.target, CELLS.series]
    naive = rms(values[CELLS.origin, CELLS.series] - outcome)
    assert rms(advice.mean + sum(advice.shifts.values()) - outcome) < 0.95 * naive


def test_it_reads_nothing_past_an_origin(taught):
    changed = VALUES.copy()
    changed[266:] = 1000 * noise(34)
    early = CELLS.take(CELLS.origin <= 265)
    before, after = (numbers(taught.advise(values, early)) for values in (VALUES, changed))
    np.testing.assert_array_equal(before, after)


def test_a_cell_does_not_depend_on_the_others_asked_for(taught):
    alone = taught.advise(cells=Cells(CELLS.series[[60]], CELLS.origin[[60]], CELLS.ahead[:1, :1]))
    among = numbers(taught.advise())[:, 0, 60]
    np.testing.assert_allclose(numbers(alone)[:, 0, 0], among, atol=1e-3)


def test_units_only_rescale_it(untaught, taught):
    usual, tiny = taught.advise(), Taught(untaught, VALUES * 2.0**-40).advise(VALUES * 2.0**-40)
    np.testing.assert_allclose(tiny.knots * 2**40, usual.knots, atol=1e-3)
    for name, shift in usual.shifts.items():
        np.testing.assert_allclose(tiny.shifts[name] * 2**40, shift, atol=1e-3)


def test_it_is_stored_and_refitted_without_loss(untaught, taught):
    restored = archive.unpack(type(untaught), archive.pack(taught.expert, 1), 1)
    np.testing.assert_array_equal(numbers(taught.advise(expert=restored)), numbers(taught.advise()))
    refitted = restored.refit(taught.lesson._replace(source=SAME))
    np.testing.assert_allclose(
        numbers(taught.advise(expert=refitted)), numbers(taught.advise()), atol=0.1
    )


def test_it_takes_series_that_are_new_or_gone_and_gaps(taught):
    values = VALUES.copy()
    values[:240, 0], values[255:262, 1] = np.nan, np.nan
    advice = taught.advise(values, source=np.r_[-1, -1, SAME[2:]])
    assert np.isfinite(numbers(advice)).all()


def test_untaught_it_leaves_the_advice_as_it_is(untaught, taught):
    expected = taught.advise(expert=Prior())
    np.testing.assert_array_equal(
        numbers(taught.advise(expert=replace(untaught))), numbers(expected)
    )
