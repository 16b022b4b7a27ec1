"""How well each term did on held-out blocks of time, in the user's units."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.linear.local_filter import LocalFilter
from lagcast_core.forecasting.moments import mean_by, ratio
from lagcast_core.forecasting.three_terms.field import Field, Origins
from lagcast_core.forecasting.three_terms.learn_spread import Trials
from lagcast_core.forecasting.uncertainty.network import Q01, Q10, Q90
from lagcast_core.forecasting.uncertainty.spread import in_user_units

STAGES = ("baseline", "local", "tensor", "correction")
_KEPT = 20_000


@dataclass(frozen=True)
class Validation:
    """Errors are relative to each variable's mean absolute deviation."""

    rmse: tuple[float, ...]  # after adding each of STAGES
    coverage_80: float
    coverage_98: float
    forecasts: int


@dataclass(frozen=True)
class HeldOut:
    """A sample of cross-validated forecasts. Each is given as forecast less outcome."""

    series: Ints
    origin_step: Ints
    ahead: Ints
    mean: Floats
    q10: Floats
    q90: Floats


def validate(
    field: Field, origins: Origins, local: LocalFilter, trials: Trials, horizon: int
) -> tuple[Validation, HeldOut]:
    targets, variables = trials.targets, field.panel.variables
    series, rows = origins.series[targets.origin], origins.rows[targets.origin]
    variable = series % variables
    anchor = field.anchor(origins, targets)

    def restored(standard: Floats) -> Floats:
        return field.baseline.scaling.restore(
            np.maximum(standard + anchor, field.floor[series]), series
        )

    moves = field.baseline.scaling.spread[series] > 0
    on_floor = moves & (trials.outcome + anchor < field.floor[series] + 1e-5)  # but for rounding
    actual = np.where(on_floor, 0, restored(trials.outcome))
    mean, knots = in_user_units(
        field.baseline.scaling,
        series,
        anchor + trials.linear,
        anchor + trials.quantiles.T,
        field.floor[series],
    )
    tensor = (
        targets.inputs[:, -1]
        * local.weights_at(variable, targets.ahead, origins.fold[targets.origin])[:, -1]
    )
    stages = (
        restored(np.zeros_like(anchor)),
        restored(trials.linear - tensor),
        restored(trials.linear),
        mean,
    )
    centre = mean_by(series, actual, len(field.floor))[series]
    size = mean_by(variable, np.abs(actual - centre), variables)[variable]
    near = np.flatnonzero(targets.ahead <= max(horizon, targets.ahead.min()))
    counted = field.baseline.traits.counted[variable]
    knots = np.where(counted, knots.round(), knots).clip(
        np.where(np.isfinite(field.floor[series]), 0, -np.inf)
    )
    miss = (knots - np.where(counted, actual.round(), actual))[:, near]

    def coverage(low: int) -> float:
        return float(((miss[low] <= 0) & (miss[-1 - low] >= 0)).mean())

    rmse = tuple(
        float(np.sqrt(np.mean(ratio(stage - actual, size)[near] ** 2))) for stage in stages
    )
    kept = np.random.default_rng(0).permutation(len(near))[:_KEPT]
    chosen = near[kept]
    held_out = HeldOut(
        series[chosen].astype(np.int32),
        field.history.steps[rows[chosen]],
        targets.ahead[chosen].astype(np.int16),
        (mean - actual)[chosen],
        miss[Q10, kept],
        miss[Q90, kept],
    )
    return Validation(rmse, coverage(Q10), coverage(Q01), len(near)), held_out
