"""What is an outlier, and what is merely unusual."""

import numpy as np
import pytest

from lagcast_core.forecasting.outliers import find_outliers, without_outliers


@pytest.fixture
def values():
    return np.random.default_rng(0).normal(50, 1, (2000, 3))


@pytest.mark.parametrize("rows", [[0], [700], [1998], [1999], [100, 1500], range(900, 912)])
@pytest.mark.parametrize("wild", [-999, 3.4e38])
def test_a_fault_or_two_is_found_wherever_it_lies(values, rows, wild):
    values[rows, 1] = wild
    assert (find_outliers(values) == (values == wild)).all()


@pytest.mark.parametrize("rows", [12, 30, 300])
def test_a_short_series_with_gaps_can_have_one(values, rows):
    values = values[:rows]
    values[3, 0], values[5] = 5000, np.nan
    assert np.argwhere(find_outliers(values)).tolist() == [[3, 0]]


@pytest.mark.parametrize(
    "rows", [np.s_[::288], np.s_[-2:], np.s_[-500:]], ids=["nightly", "new level", "old shift"]
)
def test_what_recurs_or_lasts_is_none(values, rows):
    values[rows] = 5000
    assert without_outliers(values) is values


def test_an_overflow_is_one_however_often_it_comes(values):
    values[::50, 0], values[-3:, 1], values[:, 2] = 3.4e38, -1e30, 7
    values[40, 2] = 3.4e38
    assert (np.isnan(without_outliers(values)) == (np.abs(values) > 100)).all()


@pytest.mark.parametrize("rows", [5, 20, 2000])
def test_ordinary_series_have_next_to_none(rows):
    random, shape = np.random.default_rng(0), (rows, 200)
    kinds = [
        random.normal(size=shape).cumsum(0),
        random.poisson(0.02, shape) * random.integers(1, 9, shape),
        random.lognormal(size=shape),
        np.exp(0.01 * np.arange(rows))[:, None] * random.normal(1, 0.01, shape),
        np.full(shape, np.nan),
    ]
    assert find_outliers(np.hstack(kinds)).mean() < 0.002
