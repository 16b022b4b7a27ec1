"""Gathers everything that a batch of forecasts is made from. Fitting and serving share it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.baseline.term import Baseline, steps_at
from lagcast_core.forecasting.linear.folds import FOLDS
from lagcast_core.forecasting.linear.lags import Lags, stir_at_phase
from lagcast_core.forecasting.linear.local_filter import LocalFilter
from lagcast_core.forecasting.linear.panel import PAD, Habits, Panel
from lagcast_core.forecasting.linear.swing import Swing, recent_swing
from lagcast_core.forecasting.linear.tensor_term import TensorTerm
from lagcast_core.forecasting.moments import ratio
from lagcast_core.forecasting.uncertainty.circumstances import (
    describe_course,
    describe_moments,
    describe_origin,
    describe_series,
    describe_target,
    local_scale,
)
from lagcast_core.forecasting.uncertainty.spread import Spread
from lagcast_core.history import History

_REACH = 5  # standard deviations of the departure
_CHUNK = 8192  # origins gathered at a time, which keeps the work in cache


@dataclass(frozen=True)
class Origins:
    """N places to forecast from."""

    series: Ints
    rows: Ints
    fold: Ints  # whose weights to use: FOLDS for those fitted on everything
    inputs: Floats  # N x the local filter's inputs that all horizons share
    swing: Swing
    tensor: Floats  # N x the tensor term's horizons
    scale: Floats
    described: Floats  # N x the network's inputs that all horizons share


@dataclass(frozen=True)
class Targets:
    """Forecast steps, each from one of a batch of origins."""

    origin: Ints
    ahead: Ints
    expected: Floats  # the baseline
    # The local filter's inputs that depend on the horizon: echoes, swing and, last, tensor term.
    inputs: Floats

    def take(self, rows: Ints | slice) -> "Targets":
        return Targets(self.origin[rows], self.ahead[rows], self.expected[rows], self.inputs[rows])


@dataclass(frozen=True)
class Field:
    """`panel` holds the newest rows of `history`."""

    history: History
    panel: Panel
    baseline: Baseline
    habits: Habits
    lags: Lags
    tensor: TensorTerm

    @cached_property
    def floor(self) -> Floats:
        """Each series' natural floor on the standard scale."""
        scaling = self.baseline.scaling
        floored = np.tile(self.baseline.traits.floored, len(self.history.locations))
        return np.where(floored, ratio(-scaling.centre, scaling.spread), -np.inf).astype(np.float32)

    @cached_property
    def _described_series(self) -> Floats:
        return describe_series(self.baseline.scaling, self.baseline.traits, self.habits)

    def origins(self, series: Ints, rows: Ints, fold: Ints | None = None) -> Origins:
        fold = np.full(len(rows), FOLDS) if fold is None else fold
        distinct, first, row = np.unique(rows, return_index=True, return_inverse=True)
        tensor = self.tensor.spread_out(
            self.tensor.latent(self.panel, distinct, fold[first]), series, row
        )
        parts = []
        for start in range(0, len(series), _CHUNK):
            chosen, at = series[start : start + _CHUNK], rows[start : start + _CHUNK]
            own = self.panel.recent(chosen, at, self.lags.own_edges[-1])
            inputs = self.lags.at_origin(self.panel, chosen, at, own)
            scale = local_scale(own, self.habits.spread[chosen])
            described = describe_origin(
                self.lags, self.panel, chosen, at, own, inputs, scale, self.floor[chosen]
            )
            described = np.hstack([described, self._described_series[chosen]])
            parts.append((inputs, scale, described, *recent_swing(self.panel, chosen, at, own)))
        inputs, scale, described, *swing = map(np.concatenate, zip(*parts, strict=True))
        return Origins(series, rows, fold, inputs, Swing(*swing), tensor, scale, described)

    def targets(self, origins: Origins, origin: Ints, ahead: Ints, expected: Floats) -> Targets:
        echoes = self.lags.at_target(
            self.panel, origins.series[origin], origins.rows[origin], ahead, expected
        )
        swing = origins.swing.carried_on(origin, expected)
        tensor = self.tensor.at(origins.tensor, origin, ahead)
        return Targets(origin, ahead, expected, np.column_stack([echoes, swing, tensor]))

    def filtered(self, local: LocalFilter, origins: Origins, targets: Targets) -> Floats:
        """The local and tensor terms together, held within reach of what the series has done."""
        variable = origins.series % self.panel.variables
        linear = local.apply(
            origins.inputs, targets.inputs, targets.origin, targets.ahead, variable, origins.fold
        )
        lately = np.abs(origins.inputs[:, : self.lags.own_count]).max(1)
        reach = 1.25 * lately + _REACH * self.habits.spread[origins.series]
        return linear.clip(-reach[targets.origin], reach[targets.origin])

    def anchor(self, origins: Origins, targets: Targets) -> Floats:
        """The baseline with its slow level: what the other terms add to."""
        return targets.expected + self.panel.level_at(origins.series, origins.rows)[targets.origin]

    def unit(self, spread: Spread, origins: Origins, targets: Targets) -> Floats:
        """Each forecast's usual error. A lagging series is that much further from its data."""
        age = self.panel.age[origins.series, origins.rows].astype(np.int64)
        scale = origins.scale * (1 + 0.2 * age / (age + 5)).astype(np.float32)
        variable = origins.series % self.panel.variables
        return (
            spread.unit(variable[targets.origin], targets.ahead + age[targets.origin])
            * scale[targets.origin]
        )

    def describe(self, origins: Origins, targets: Targets, linear: Floats, longest: int) -> Floats:
        """The network's inputs. Horizons past the `longest` it has learnt count as that."""
        parts = [slice(start, start + _CHUNK) for start in range(0, len(linear), _CHUNK)]
        first = self._describe(origins, targets.take(parts[0]), linear[parts[0]], longest)
        inputs = np.empty((len(linear), first.shape[1]), np.float32)
        inputs[parts[0]] = first
        for part in parts[1:]:
            inputs[part] = self._describe(origins, targets.take(part), linear[part], longest)
        return inputs

    def _describe(self, origins: Origins, targets: Targets, linear: Floats, longest: int) -> Floats:
        series, rows = origins.series[targets.origin], origins.rows[targets.origin]
        scale, level = origins.scale[targets.origin], self.panel.level_at(series, rows)
        height = self.panel.departure[series, rows + PAD] + self.panel.baseline[series, rows]
        forecast = targets.expected + level + linear
        stir = stir_at_phase(self.panel, self.lags.periods, series, rows, targets.ahead)
        later = rows + targets.ahead + (len(self.history.steps) - self.panel.rows)
        steps = steps_at(self.history, np.arange(later.min(), later.max() + 1))
        moments = describe_moments(self.history.timeline, steps, self.lags.yearly)
        parts = [
            origins.described[targets.origin],
            describe_course(
                np.column_stack([targets.inputs, linear, forecast - height]), stir, scale
            ),
            describe_target(
                np.minimum(targets.ahead, longest),
                targets.expected,
                forecast,
                self.floor[series],
                scale,
            ),
            moments[later - later.min()],
        ]
        return np.hstack(parts, dtype=np.float32)
