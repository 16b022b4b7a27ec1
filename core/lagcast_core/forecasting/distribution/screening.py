"""Rules out crossings from the forecasts of a few steps.

In a fleet most series are nowhere near their threshold. Between two sampled steps a forecast can
stray only about as far as its series has ever moved in so short a time. A series that is well
inside its band at all of them, by that margin too, needs neither its other steps nor sample paths.
"""

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.distribution.quantiles import Distribution

SPACING = 32  # of the sampled steps
LEAST_HORIZON = 3 * SPACING  # over fewer steps, screening spares too little

_SAFE_SCORE = 4.3  # a chance of 1 in 100,000
_SWINGS = 1.5  # in the margin, as a season's swing may grow


def sampled_steps(horizon: int) -> Ints:
    """Those of a shorter horizon are among them, so a chance still never falls with the horizon."""
    return np.arange(0, horizon + SPACING, SPACING).clip(1)


def margins(values: Floats) -> Floats:
    """For each series of T x S values. NaN if it has no reading."""
    padded = np.pad(values, ((-len(values) % SPACING + SPACING, 0), (0, 0)), constant_values=np.nan)
    runs = padded.reshape(-1, SPACING, values.shape[1])
    low, high = np.fmin.reduce(runs, 1), np.fmax.reduce(runs, 1)
    swing = np.fmax.reduce(np.fmax(high[:-1], high[1:]) - np.fmin(low[:-1], low[1:]))
    margin: Floats = _SWINGS * swing
    return margin


def well_within(sampled: Distribution, margin: Floats, low: Floats, high: Floats) -> Bools:
    """For each series. `margin` may differ by step."""
    with np.errstate(invalid="ignore"):
        room = np.minimum(sampled.score_above(high - margin), -sampled.score_below(low + margin))
    return np.asarray(((room > _SAFE_SCORE) & np.isfinite(margin)).all(0))
