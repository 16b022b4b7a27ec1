"""The default model at an origin: reads the newest steps, whether or not it was fitted on them."""

from dataclasses import replace

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.baseline.scaling import learn_scaling
from lagcast_core.forecasting.baseline.shifts import fresh_shift
from lagcast_core.forecasting.baseline.term import Baseline
from lagcast_core.forecasting.linear.panel import PAD, level_decay, make_panel
from lagcast_core.forecasting.moments import mean_of, ratio
from lagcast_core.forecasting.three_terms.field import Field
from lagcast_core.forecasting.three_terms.parameters import ThreeTerms
from lagcast_core.forecasting.uncertainty.marginals import Marginals
from lagcast_core.forecasting.uncertainty.network import MEDIAN
from lagcast_core.forecasting.uncertainty.spread import in_user_units
from lagcast_core.history import History

_BLOCK_CELLS = 1_000_000
_FARTHEST = 30.0  # standard deviations; no series may shout louder at the others
_TARGETS = 30_000  # forecast steps worked on at a time


class ThreeTermForecaster:
    """`terms` must have the history's series. With `extra` rows, `one_step` can look back."""

    def __init__(self, terms: ThreeTerms, history: History, extra: int = 0) -> None:
        rows, _, variables = history.values.shape
        self._terms, self._history = terms, history
        self._values = history.values.reshape(rows, -1)
        context = np.arange(max(0, rows - terms.lags.reach - extra - 1), rows)
        self._baseline = baseline = _with_unknown_scales(terms.baseline, history, context)
        habits, every = terms.habits, np.arange(self._values.shape[1])
        expected = np.empty((len(every), len(context)), np.float32)
        residual = np.empty((len(context), len(every)), np.float32)
        wild = np.empty(residual.shape, bool)
        for series in np.array_split(every, -(-residual.size // _BLOCK_CELLS)):
            part = slice(series[0], series[-1] + 1)
            values = self._values[context[0] :, part]
            routine = baseline.at(history, context, series)
            expected[part] = routine.T
            residual[:, part] = (
                baseline.scaling.standardise(values, part).clip(-1e30, 1e30) - routine
            )
            wild[:, part] = (values < baseline.scaling.lowest[part]) | (
                values > baseline.scaling.highest[part]
            )
        wild |= np.abs(residual) > _FARTHEST
        unusual = (residual < habits.lowest) | (residual > habits.highest)
        strange = wild | (unusual & ~baseline.scaling.rooted)  # skewed series burst as a habit
        residual, self._shift = fresh_shift(residual, strange, wild, variables)
        residual = residual.clip(-_FARTHEST, _FARTHEST)
        unseen = residual[history.steps[context] > baseline.origin_step][
            : None if not extra else -extra
        ]
        weights = level_decay(baseline.steps_seen) ** -np.arange(1.0, len(unseen) + 1)
        level = ratio(
            habits.level * habits.level_weight + weights @ np.nan_to_num(unseen),
            habits.level_weight + weights @ np.isfinite(unseen),
        )
        departure = np.empty((len(every), PAD + len(context)), np.float32)
        departure[:, PAD:] = residual.T
        panel = make_panel(
            departure, expected, level[:, None].astype(np.float32), habits, variables
        )
        self._field = Field(history, panel, baseline, habits, terms.lags, terms.tensor)

    def marginals(self, horizon: int, series: Ints) -> Marginals:
        last = len(self._values) - 1
        return self._from_rows(np.array([last]), horizon, series, self._shift)

    def one_step(self, count: int, series: Ints) -> Marginals:
        """The forecast of each of the last `count` rows from the row before it."""
        rows = np.arange(len(self._values) - count, len(self._values)) - 1
        return self._from_rows(rows, 1, series, np.zeros_like(self._shift))

    def departures(self, rows: Ints, series: Ints) -> Floats:
        scaling = self._baseline.scaling
        values = scaling.tame(self._values[np.ix_(rows, series)], series)
        return scaling.standardise(values, series) - self._baseline.at(self._history, rows, series)

    def _from_rows(self, rows: Ints, horizon: int, series: Ints, shift: Floats) -> Marginals:
        blocks = np.array_split(
            series, min(len(series), -(-len(series) * len(rows) * horizon // _TARGETS))
        )
        return Marginals.join([self._block(rows, horizon, block, shift[block]) for block in blocks])

    def _block(self, rows: Ints, horizon: int, series: Ints, shift: Floats) -> Marginals:
        """Forecasts ordered by row, then step ahead, then series."""
        field, local, spread = self._field, self._terms.local, self._terms.spread
        skipped = len(self._values) - field.panel.rows
        origins = field.origins(np.tile(series, len(rows)), np.repeat(rows - skipped, len(series)))
        grid = np.indices((len(rows), horizon, len(series))).reshape(3, -1)
        origin, ahead = grid[0] * len(series) + grid[2], grid[1] + 1
        later = (rows[:, None] + np.arange(1, horizon + 1)).ravel()
        expected = self._baseline.at(self._history, later, series).ravel()
        targets = field.targets(origins, origin, ahead, expected)
        linear = field.filtered(local, origins, targets)
        variable = origins.series[origin] % field.panel.variables
        errors = spread.quantiles(
            field.describe(origins, targets, linear, int(local.anchors[-1])), variable
        )
        errors *= field.unit(spread, origins, targets)[:, None]

        own_inputs = origins.inputs.copy()
        own_inputs[:, field.lags.own_count :] = 0
        echoes = targets.inputs.copy()
        echoes[:, -1] = 0
        own = field.filtered(
            local, replace(origins, inputs=own_inputs), replace(targets, inputs=echoes)
        )

        shape = (len(later), len(series))
        anchor = field.anchor(origins, targets).reshape(shape).astype(float)
        centre = anchor + shift + linear.reshape(shape)
        scaling, floor = self._baseline.scaling, field.floor[series]
        mean, knots = in_user_units(
            scaling, series, centre, centre + errors.T.reshape(-1, *shape), floor
        )
        widening = spread.widening(variable, ahead, self._baseline.steps_seen).reshape(shape)
        knots += (knots - knots[MEDIAN]) * (widening - 1)
        stages = scaling.restore(
            np.stack([anchor, anchor + shift + own.reshape(shape), centre]), series
        )
        return Marginals(mean, knots, np.diff(stages, axis=0, prepend=0))


def _with_unknown_scales(baseline: Baseline, history: History, context: Ints) -> Baseline:
    """Scale series that were absent or constant at the fit by what they have done since."""
    series = np.flatnonzero(baseline.scaling.spread == 0)
    if not len(series):
        return baseline
    values = history.values.reshape(len(history.values), -1)[np.ix_(context, series)]
    found = learn_scaling(values, baseline.traits, series % len(history.variables))
    # Its mean so far holds whatever part of the borrowed profile it has lived through.
    routine = mean_of(np.where(np.isnan(values), np.nan, baseline.at(history, context, series)))
    found = replace(found, centre=found.centre - found.spread * routine)
    changes = {}
    for name in ("centre", "spread", "lowest", "highest"):
        changes[name] = getattr(baseline.scaling, name).copy()
        changes[name][series] = getattr(found, name)
    return replace(baseline, scaling=replace(baseline.scaling, **changes))
