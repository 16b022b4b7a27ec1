"""A habit limits a forecast, and what only looks like one does not."""

import numpy as np
import pytest

from lagcast_core.forecasting import predict
from tests.forecasting.fields import hourly, noise

WOBBLE, STEP = noise(300, 1, 1).ravel(), np.arange(300)


def chance_above(values, level):
    outlook = predict(None, hourly(values[:, None, None]))
    return outlook.distribution(48, np.array([0])).p_above(level).max()


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(20.5 + np.repeat(WOBBLE[:10], 30), id="a set point"),
        pytest.param(np.where(STEP % 60 < 30, 50 + 5 * WOBBLE, 4.5), id="a machine that idles"),
    ],
)
def test_a_series_that_has_rested_before_is_not_stuck(values):
    assert chance_above(values, values[-1]) > 0.05


def test_output_stays_under_the_ceiling_that_it_has_always_run_into():
    assert chance_above(np.minimum(90 + 10 * WOBBLE, 100), 100) == 0


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.minimum(np.round(3 + 1.2 * WOBBLE), 5).clip(0), id="small counts"),
        pytest.param(np.where(STEP == 99, 1, 1000 + 0.02 * STEP + WOBBLE), id="one dropout"),
        pytest.param(100 + STEP + WOBBLE, id="a rise"),
    ],
)
def test_the_highest_reading_is_not_always_a_ceiling(values):
    assert chance_above(values, values.max()) > 0.001
