"""The peers. Each takes a task and gives the forecasts that `Task.score` wants."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import ndtri

from benchmarks.accuracy.protocol import DECILES

CONTEXT, GROUP = 2048, 16  # steps, and series at a time, that Chronos-2 is given
_CHRONOS_LEVELS = [0.01, 0.05, *DECILES.round(1).tolist(), 0.95, 0.99]


def seasonal_naive(task):
    """It is told the season. Its errors are taken to be normal, and to add up turn by turn."""

    def forecast(past):
        past = pd.Series(past).ffill().dropna()
        season = task.season if len(past) > task.season + 1 else 1
        turns, phase = np.divmod(np.arange(task.horizon), season)
        deviation = np.sqrt((past.diff(season) ** 2).mean() * (turns + 1))
        values = np.outer(deviation, ndtri([0.5, *DECILES]))
        values += past.to_numpy()[-season:][phase, None]
        return values if past.min() < 0 else values.clip(0)

    return [
        np.stack([forecast(task.values[: origin + 1, one]) for one in series], 1)
        for origin, series in task.cases.items()
    ]


def chronos2(task):
    """Needs `chronos-forecasting`. Its mean is integrated from its quantiles."""
    levels = np.array(_CHRONOS_LEVELS)
    shares = np.diff([0, *(levels[1:] + levels[:-1]) / 2, 1])
    forecasts = []
    for origin, series in task.cases.items():
        parts, _ = _chronos_model().predict_quantiles(
            _chronos_inputs(task, origin, series),
            prediction_length=task.horizon,
            quantile_levels=_CHRONOS_LEVELS,
            batch_size=2 * GROUP,
        )
        quantiles = np.concatenate(parts).swapaxes(0, 1)
        forecasts.append(np.dstack([quantiles @ shares, quantiles[..., 2:-2]]))
    return forecasts


def _chronos_inputs(task, origin, series):
    past = task.values[: origin + 1][-CONTEXT:, series].T
    if not task.known_ahead:
        return np.split(past, range(GROUP, len(series), GROUP))
    inputs = task.inputs[origin + 1 - past.shape[1] : origin + 1 + task.horizon]

    def named(values):
        return dict(zip(task.known_ahead, values.T, strict=True))

    return [
        {
            "target": target,
            "past_covariates": named(inputs[: -task.horizon, place]),
            "future_covariates": named(inputs[-task.horizon :, place]),
        }
        for target, place in zip(past, series // len(task.variables), strict=True)
    ]


@cache
def _chronos_model():
    import torch
    from chronos import Chronos2Pipeline

    torch.set_num_threads(1)
    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    # Its best speed on a CPU, which is only fair where compute is compared.
    quicken = torch.autocast("cpu", torch.bfloat16)
    pipeline.model.encoder.forward = quicken(pipeline.model.encoder.forward)
    return pipeline


PEERS = {"chronos2": chronos2, "seasonal_naive": seasonal_naive}
