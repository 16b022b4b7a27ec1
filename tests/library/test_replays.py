"""Origins that are replayed together get the forecasts that each would get alone."""

import numpy as np
import pandas as pd
import pytest

import lagcast
from lagcast.answers.replays import earlier_views
from lagcast_core.forecasting import base, fit


def hours(ragged):
    """Across a change of the clocks."""
    random = np.random.default_rng(0)
    time = pd.date_range("2024-03-20", periods=400, freq="h", tz="Europe/Berlin")
    values = 20 + 5 * np.sin(np.arange(400) * np.pi / 12)[:, None] + random.normal(size=(400, 4))
    values[:, 1] = random.poisson(0.5, 400)
    if ragged:
        values[random.random(values.shape) < 0.1] = np.nan
        values[:330, 2] = values[350:, 3] = np.nan
        values[310:, 0] += 100
    wide = pd.DataFrame(values, time.rename("time"), list("abcd")).reset_index()
    return wide.melt("time", var_name="location").dropna()


@pytest.mark.parametrize("ragged", [False, True])
def test_together_as_alone(ragged):
    (forecaster := lagcast.Forecaster()).observe(hours(ragged))
    view, models = forecaster._stream.view(), []
    fit(view.history, horizon := view.usual_horizon, on_the_way=models.append)
    origins = [(375, models[1]), (351, models[1]), (327, models[0]), (303, models[0])]
    series = np.array([3, 0, 2, 1])
    for together, origin in zip(earlier_views(view, origins), origins, strict=True):
        assert base._shared(together.outlook.model.context)
        for steps in horizon, horizon + 1:
            found, alone = (
                one.outlook.distribution(steps, series) for one in (together, view.until(*origin))
            )
            np.testing.assert_allclose(found.mean, alone.mean, atol=1e-3)
            np.testing.assert_allclose(found.knots, alone.knots, atol=1e-3)
