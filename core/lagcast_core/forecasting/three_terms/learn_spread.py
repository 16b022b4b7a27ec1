"""Learns the networks and their calibration from the linear forecast's held-out errors."""

from dataclasses import dataclass, replace

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.linear.folds import FOLDS
from lagcast_core.forecasting.linear.local_filter import LocalFilter
from lagcast_core.forecasting.moments import mean_by, ratio, summing
from lagcast_core.forecasting.three_terms.field import Field, Origins, Targets
from lagcast_core.forecasting.three_terms.learn_filter import known_targets
from lagcast_core.forecasting.uncertainty.network import (
    BATCH,
    LEVELS,
    MEDIAN,
    Examples,
    Network,
    train,
)
from lagcast_core.forecasting.uncertainty.spread import Spread

_EXAMPLES = 300_000
_STEPS, _RATE = 1600, 1e-2
_WARM_STEPS, _WARM_RATE = 25, 1e-3
_FARTHEST = 100.0  # usual errors; no one outcome counts for more
_CHECKED = 6_000  # held-out examples per network


@dataclass(frozen=True)
class Trials:
    """Forecasts of known outcomes, by weights that never saw them. All on the standard scale."""

    targets: Targets
    outcome: Floats  # less baseline and level
    linear: Floats
    quantiles: Floats  # of the outcome


def learn_spread(
    field: Field,
    origins: Origins,
    local: LocalFilter,
    horizon: int,
    previous: Spread | None,
    rng: np.random.Generator,
) -> tuple[Spread, Trials]:
    anchors, variables = local.anchors, field.panel.variables
    targets, outcome = _sample_targets(
        field, origins, min(horizon, int(anchors[-1])), int(anchors[-1]), rng
    )
    linear = field.filtered(local, origins, targets)
    variable, fold = origins.series[targets.origin] % variables, origins.fold[targets.origin]
    spread = previous or Spread(
        anchors,
        _usual_errors(
            (outcome - linear) / origins.scale[targets.origin],
            variable,
            targets.ahead,
            anchors,
            variables,
        ),
        (),
        np.ones((variables, len(LEVELS)), np.float32),
    )
    unit = field.unit(spread, origins, targets)
    examples = _examples(field, origins, targets, outcome, linear, unit, int(anchors[-1]))
    readings = field.panel.readings
    margin = 0.7 / readings**0.5  # on little data, a network often wins its fold by luck
    networks, checked, quantiles = [], [], []
    for k in range(FOLDS):
        training, held = (
            np.flatnonzero(side) if side.any() else np.arange(len(fold))
            for side in (fold != k, fold == k)
        )
        held = rng.permutation(held)[: _CHECKED // (4 if previous else 1)]
        held_out = examples.take(held)
        if previous:
            start, steps, rate = previous.networks[k], _WARM_STEPS, _WARM_RATE
        else:
            start = Network.untrained(examples.take(rng.permutation(training)[:_CHECKED]), rng)
            steps, rate = min(_STEPS, 100 + 6 * len(training) // BATCH), _RATE
        networks.append(train(start, examples, training, held_out, steps, rate, margin, rng))
        checked.append(held)
        quantiles.append(networks[-1].quantiles(held_out.inputs))
    held, errors = np.concatenate(checked), np.vstack(quantiles)
    spread = replace(spread, networks=tuple(networks))
    if previous is None:
        stretch = _calibrate(errors, examples.take(held), variable[held], variables)
        # The folds also chose the model, so on little data they flatter it.
        spread = replace(
            spread, stretch=stretch * np.float32(1 + 10 / readings + 3 / field.panel.rows)
        )
    forecast = linear[held, None] + unit[held, None] * spread.stretched(errors, variable[held])
    return spread, Trials(targets.take(held), outcome[held], linear[held], forecast)


def _sample_targets(
    field: Field, origins: Origins, near: int, far: int, rng: np.random.Generator
) -> tuple[Targets, Floats]:
    """Mostly within the stream's horizon, with a share of very near and of far steps."""
    origin = np.repeat(
        np.arange(len(origins.rows)), min(_EXAMPLES // len(origins.rows), near + 1, 4)
    )
    kind, draw = rng.random((2, len(origin)))
    ahead = np.select(
        [kind < 0.1, kind > 0.9],
        [(near + 1) ** draw, near * (far / near) ** draw + 0.5],
        1 + near * draw,
    )
    targets, outcome = known_targets(field, origins, origin, ahead.astype(np.int64))
    known = np.flatnonzero(~np.isnan(outcome))
    return (
        (targets.take(known), outcome[known]) if len(known) else (targets, np.zeros_like(outcome))
    )


def _usual_errors(
    errors: Floats, variable: Ints, ahead: Ints, anchors: Ints, variables: int
) -> Floats:
    """M x A; rising with the horizon, and shaped like all variables' where samples are few."""
    nearest = np.abs(np.log(np.arange(1, anchors[-1] + 1)[:, None] / anchors)).argmin(1)[ahead - 1]
    cell = summing(variable * len(anchors) + nearest, variables * len(anchors))
    sums = (cell @ np.abs(errors).clip(max=_FARTHEST)).reshape(variables, -1)
    counts = cell.sum(1).reshape(sums.shape)
    overall = np.maximum.accumulate(ratio(sums.sum(0), counts.sum(0)))
    prior = ratio(sums.sum(1), counts @ overall)[:, None] * overall
    usual: Floats = 1.25 * np.maximum.accumulate((sums + 50 * prior) / (counts + 50), 1) + 1e-3
    return usual


def _examples(
    field: Field,
    origins: Origins,
    targets: Targets,
    outcome: Floats,
    linear: Floats,
    unit: Floats,
    longest: int,
) -> Examples:
    series = origins.series[targets.origin]
    height = field.anchor(origins, targets) + linear - field.floor[series]
    # The loss is in units of the usual error; weight it back towards the user's units.
    slope = np.where(field.baseline.scaling.rooted[series], np.maximum(height, 0) + unit, 1)
    weight = (unit * slope) ** 0.3
    variable = series % field.panel.variables
    weight = ratio(weight, mean_by(variable, weight, field.panel.variables)[variable])
    return Examples(
        field.describe(origins, targets, linear, longest),
        ((outcome - linear) / unit).clip(-_FARTHEST, _FARTHEST).astype(np.float32),
        (1e-3 - height / unit).astype(np.float32),
        np.minimum(weight, 10).astype(np.float32),
    )


def _calibrate(quantiles: Floats, examples: Examples, variable: Ints, variables: int) -> Floats:
    """Stretch each central interval until it covers its share of the held-out outcomes."""
    median = quantiles[:, MEDIAN, None]
    miss = examples.outcome[:, None] - median
    reach = np.abs(quantiles - median) + 1e-6
    # Where a variable often rests on its floor, ties make coverage meaningless.
    free = (mean_by(variable, (examples.outcome <= examples.floor) * 1.0, variables) < 0.05)[
        variable
    ]
    needed = np.where(miss < 0, -miss / reach[:, :MEDIAN], miss / reach[:, :MEDIAN:-1])
    covered = 1 - 2 * LEVELS[:MEDIAN]

    def stretch(rows: Floats, prior: Floats) -> Floats:
        if len(rows) < 20:
            return prior
        found = np.array(
            [np.quantile(column, share) for column, share in zip(rows.T, covered, strict=True)]
        )
        misses = len(rows) * (1 - covered)
        shrunk: Floats = prior + (found.clip(0.6, 1.6) - prior) * misses / (misses + 30)
        return shrunk

    overall = stretch(needed[free], np.ones(MEDIAN))
    half = np.ones((variables, MEDIAN))
    for m in np.unique(variable[free]):
        # The networks together err less than each did alone, so they need less widening.
        half[m] = 0.98 * stretch(needed[variable == m], overall) ** 0.5
    return np.hstack([half, np.ones((variables, 1)), half[:, ::-1]]).astype(np.float32)
