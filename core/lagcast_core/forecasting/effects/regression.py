"""One variable's fitted regression on its signals, and the effects that it gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.effects.closures import Closure, closed
from lagcast_core.forecasting.effects.design import EffectDesign
from lagcast_core.forecasting.effects.signals import Extent


@dataclass(frozen=True)
class Regression:
    """Its arrays have a column for each of its series, and a last one for a new series."""

    variable: str
    series: Ints  # their rising numbers at the fit
    design: EffectDesign
    closures: tuple[Closure, ...]
    multiplicative: bool
    weights: Floats  # F x columns; an additive regression's are in the series' units
    shapes: Floats  # phases x columns
    highest: Floats  # columns: the largest effect seen

    @property
    def names(self) -> set[str]:
        """Of the inputs, the holidays and the calendar, those that it reads."""
        read = [self.design.signals[feature.signal] for feature in self.design.features]
        return {signal.name for signal in read} | {one.signal.name for one in self.closures}

    def summary(self) -> dict[str, Any]:
        return {
            "form": "multiplicative" if self.multiplicative else "additive",
            "reads": sorted(self.names),
            "closed_by": sorted({one.signal.name for one in self.closures}),
        }

    def effects(self, extent: Extent) -> tuple[Floats, Floats]:
        """Rows x series gains and offsets."""
        before = extent.source[extent.series]
        column = np.where(before >= 0, np.searchsorted(self.series, before), -1)
        total = np.zeros((len(extent.rows), len(column)), self.weights.dtype)
        shared = {}
        for number, values in enumerate(
            self.design.columns(extent, self.shapes[:, column].astype(np.float32))
        ):
            if values.shape[1] < len(column):
                shared[number] = values
            else:
                total += values * self.weights[number, column]
        if shared:
            total += np.hstack(list(shared.values())) @ self.weights[list(shared)][:, column]
        is_open = ~closed(self.closures, extent)
        if not self.multiplicative:
            return is_open.astype(np.float32), total * is_open
        # Past the largest effect seen, the factor goes on in a straight line.
        seen = np.minimum(total, self.highest[column])
        return np.exp(seen.clip(-20, 20)) * (1 + total - seen) * is_open, np.zeros(
            total.shape, np.float32
        )


def adjusted(values: Floats, gain: Floats, offset: Floats) -> Floats:
    """A step at which a series was closed, or nearly, says nothing of it and becomes a gap."""
    return (values - offset) / np.where(gain > hp.LEAST_GAIN, gain, np.nan)
