"""A stream's effects: taken out of its history before it is forecast, and put back afterwards.

    reading = gain x adjusted reading + offset

A multiplicative effect is a gain and an additive one an offset. A closure makes both 0.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.effects.design import EffectDesign, Feature
from lagcast_core.forecasting.effects.inputs import read_input
from lagcast_core.forecasting.effects.regression import Regression, adjusted
from lagcast_core.forecasting.effects.search import fit_regression
from lagcast_core.forecasting.effects.signals import Extent, Posted, posted_signals
from lagcast_core.forecasting.moments import blocks, ratio, running_sums
from lagcast_core.history import History

_BLOCK_CELLS = 1 << 16
_MOST_VARIABLES = 64  # that are searched for the calendar's effects alone
_RECENT = 28  # steps up to an origin, whose mean effect the corrections are told
# The spans of lags over which they are told each input. A negative lag is after the step.
_TOLD_LAGS = ((0, 0), (1, 1), (2, 4), (5, 14), (15, 60), (-2, -1))
_LONGEST_LEAD = 3


class Assumption(NamedTuple):
    """About the steps after the origin, for the N series of some cells."""

    inputs: Mapping[str, Floats] = {}  # steps x N, in place of those posted
    silenced: str | None = None  # the name whose calendar and other locations count for nothing


class Driven(NamedTuple):
    """The effects at K x N cells, and features that describe them to the corrections."""

    gain: Floats
    offset: Floats
    features: dict[str, Floats]  # each rows x K x N


@dataclass(frozen=True)
class Effects:
    regressions: tuple[Regression, ...] = ()  # one for each variable that has any
    posted: tuple[Posted, ...] = ()

    @classmethod
    def fit(cls, context: Context) -> "Effects":
        posted = tuple(posted_signals(context))
        variable = np.where(context.angles, -1, context.ids.variable)
        varying = [one for one in posted if read_input(context, one.name).varies(context.rows)]
        variables = np.unique(variable[variable >= 0])
        if not varying and (not context.calendar().dated or len(variables) > _MOST_VARIABLES):
            return cls((), posted)
        cells = hp.EFFECT_CELLS // int(np.clip(len(variables), 1, 8))
        found = (
            fit_regression(context, np.flatnonzero(variable == one), varying, cells)
            for one in variables
        )
        return cls(tuple(filter(None, found)), posted)

    @property
    def names(self) -> list[str]:
        """Of the inputs, the holidays and the calendar, those that have an effect."""
        return sorted({name for regression in self.regressions for name in regression.names})

    @property
    def inputs(self) -> list[Posted]:
        """The posted signals of those."""
        names = self.names
        return [signal for signal in self.posted if signal.name in names]

    def summary(self) -> dict[str, Any]:
        return {one.variable: one.summary() for one in self.regressions}

    def taken_out(self, context: Context) -> History:
        values = context.history.values.copy()
        for regression, series in self._by_regression(context, np.arange(values.shape[1])):
            for block in blocks(len(series), max(_BLOCK_CELLS // context.rows, 8)):
                effects = regression.effects(Extent(context, range(context.rows), series[block]))
                values[:, series[block]] = adjusted(values[:, series[block]], *effects)
        return replace(context.history, values=values)

    def at(self, context: Context, cells: Cells, assumption: Assumption) -> Driven:
        shape = cells.ahead.shape
        gain, offset = np.ones(shape), np.zeros(shape)
        if not self.regressions:
            return Driven(gain, offset, {})
        told = tuple(self.inputs[: hp.RICH_SIGNALS])
        design = EffectDesign(
            told, tuple(Feature(k, "", *lags) for k in range(len(told)) for lags in _TOLD_LAGS)
        )
        effects = np.zeros((4, *shape), np.float32)
        inputs = np.zeros((len(design.features), *shape), np.float32)
        at_origin = np.zeros((len(told), 1, shape[1]), np.float32)
        for regression, extent, these, column in self._extents(context, cells, assumption):
            origin, target = (
                rows - extent.rows.start for rows in (cells.origin[these], cells.target[:, these])
            )
            gains, offsets = regression.effects(extent)
            gain[:, these], offset[:, these] = gains[target, column], offsets[target, column]
            size = np.log(gains.clip(hp.LEAST_GAIN)) + ratio(
                offsets, context.profiles.unit[extent.series]
            )
            sums, now = running_sums(size), size[target, column]
            recent = (sums[origin + 1, column] - sums[origin + 1 - _RECENT, column]) / _RECENT
            effects[..., these] = (
                now,
                now - size[origin, column],
                now - recent,
                now - size[target - 1, column],
            )
            for number, values in enumerate(design.columns(extent)):
                inputs[number][:, these] = values[target, column % values.shape[1]]
                if number % len(_TOLD_LAGS) == 0:
                    at_origin[number // len(_TOLD_LAGS), 0, these] = values[
                        origin, column % values.shape[1]
                    ]
        return Driven(
            gain, offset, {"effects": effects, "inputs": inputs, "inputs at the origin": at_origin}
        )

    def references(self, context: Context, series: Ints) -> dict[str, Floats]:
        """By input, the value that each series' effect is measured from."""
        return {
            signal.name: signal.reference(Extent.ahead(context, series, 0))
            for signal in self.posted
        }

    def at_reference(self, context: Context, name: str, series: Ints, steps: int) -> Assumption:
        """That this input, or the holidays or the calendar, has no effect for so many steps."""
        if (values := self.references(context, series).get(name)) is None:
            return Assumption(silenced=name)
        return Assumption({name: np.tile(values, (steps + _LONGEST_LEAD, 1))}, silenced=name)

    def nudges(
        self, context: Context, series: Ints, steps: int
    ) -> dict[str, tuple[Floats, Floats]]:
        """By numeric input: steps ahead x series, a little under and over what was posted."""
        extent = Extent.ahead(context, series, steps)
        return {signal.name: ends for signal in self.posted if (ends := signal.nudged(extent))}

    def unseen(self, context: Context, series: Ints, steps: int) -> Bools:
        """Steps ahead x series: where an input lies well outside what was seen of it."""
        extent, unseen = Extent.ahead(context, series, steps), np.zeros((steps, len(series)), bool)
        for signal in {signal.name: signal for signal in self.posted}.values():
            unseen |= signal.unseen(extent)
        return unseen

    def _extents(
        self, context: Context, cells: Cells, assumption: Assumption
    ) -> Iterator[tuple[Regression, Extent, Ints, Ints]]:
        """A few series at a time, with their cells' positions and those cells' columns."""
        rows = range(int(cells.origin.min()) - _RECENT, int(cells.target.max()) + 1)
        distinct, first, owner = np.unique(cells.series, return_index=True, return_inverse=True)
        for regression, chosen in self._by_regression(context, distinct):
            for block in blocks(len(chosen), max(_BLOCK_CELLS // len(rows), 8)):
                assumed = {
                    name: x[:, first[chosen[block]]] for name, x in assumption.inputs.items()
                }
                extent = Extent(
                    context, rows, distinct[chosen[block]], assumed, assumption.silenced
                )
                these = np.flatnonzero(np.isin(owner, chosen[block]))
                yield regression, extent, these, np.searchsorted(chosen[block], owner[these])

    def _by_regression(self, context: Context, series: Ints) -> Iterator[tuple[Regression, Ints]]:
        """Each with the positions of its series among these."""
        for regression in self.regressions:
            if regression.variable in context.ids.variables:
                code = context.ids.variables.index(regression.variable)
                chosen = (context.ids.variable[series] == code) & ~context.angles[series]
                yield regression, np.flatnonzero(chosen)
