"""Means of departures over spans of lags, for any series and origin in constant time."""

import numpy as np
from scipy.sparse import csr_array

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.moments import blocks, latest_rows, running_sums, summing

OWN_EDGES = np.array([0, 1, 2, 3, 4, 6, 9, 13, 24, 48, 96, 192])
EDGES = np.array([0, 1, 2, 6, 24])  # for other series
REACH = int(OWN_EDGES[-1])
_WILD = 8.0  # standard deviations at which a departure is held
_FADING = np.float32(0.9)  # of a series' last departure, for each step of a gap


class Lags:
    """Of all series from row `first` on, and of each variable's mean."""

    def __init__(self, context: Context, first: int) -> None:
        self.first, count = first, len(context.ids.variable)
        self.departures = np.empty((context.rows - first, count), np.float32)
        for block in blocks(count, max(64, 500_000 // len(self.departures))):
            found = context.departures(slice(first, None), np.arange(*block.indices(count)))
            found = found.clip(-_WILD, _WILD).astype(np.float32)
            if (gaps := np.isnan(found)).any():
                latest = latest_rows(gaps)
                age = np.arange(len(found), dtype=np.float32)[:, None] - latest.astype(np.float32)
                found = np.nan_to_num(np.take_along_axis(found, latest, 0)) * _FADING**age
            self.departures[:, block] = found
        self.sums: Floats = running_sums(self.departures)
        self.common = self.sums @ variable_means(context).T

    def spans(self, sums: Floats, rows: Ints, columns: Ints, edges: Ints) -> Floats:
        """N x spans, from running sums such as `sums`."""
        width = sums.shape[1]
        newest = (rows + (1 - self.first)) * width + columns
        # Before the first row, the index is clipped to a sum of nothing.
        at = sums.take(np.add.outer(-edges * width, newest), mode="clip")
        means: Floats = np.moveaxis(at[:-1] - at[1:], 0, -1) / np.diff(edges).astype(sums.dtype)
        return means

    def weighted(self, weights: csr_array, rows: Ints, source: Ints) -> Floats:
        """The same for N weighted sums of series. `source` numbers the weights' columns anew."""
        series = source[weights.indices]
        each = self.spans(self.sums, rows.repeat(np.diff(weights.indptr)), series, EDGES)
        adding = (weights.data * (series >= 0), np.arange(len(series)), weights.indptr)
        means: Floats = csr_array(adding, (len(rows), len(series))) @ each
        return means


def variable_means(context: Context) -> csr_array:
    """M x S"""
    variable = context.ids.variable
    means = summing(variable, len(context.ids.variables))
    means.data /= np.bincount(variable)[variable[means.indices]]
    return means


def lags_for(context: Context, origins: Ints) -> Lags:
    first = max(0, int(origins.min()) - REACH)
    return context.once(("lags", first), lambda: Lags(context, first))
