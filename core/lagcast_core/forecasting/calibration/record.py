"""A sample of past forecasts, each made by a model that had seen nothing after its origin.

Outcomes are looked up in the history whenever they are wanted, so late ones and corrections count.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.calibration.loss import Outcomes, ReferenceFrame
from lagcast_core.forecasting.calibration.terms import Base, TermKind
from lagcast_core.forecasting.calibration.weights import (
    Clusters,
    Proposals,
    Weights,
    distances_from_median,
    fit_weights,
)
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.moments import intraclass, ratio, renumbering, spaced, square
from lagcast_core.forecasting.prior import BaseForecast

WARM_UP, HELD_OUT, LIVE = range(3)  # before there were weights; replayed by a cold fit; served
CAPACITY = 16_000  # cells
_LEAST_HORIZONS = 4  # for each series and origin
# The lag regression forecasts all series from an origin at once, so a wide stream has few origins.
_FORECAST_CELLS, _LEAST_ORIGINS = 1_500_000, 12
_COMPARED_ROWS, _COMPARED_SERIES = 500, 100


@dataclass(frozen=True)
class Record:
    """Of n cells, which are the last axis of every array."""

    series: Ints
    origin_step: Ints
    ahead: Ints
    source: Ints
    priority: Floats  # drawn once: a cell with a higher one is kept longer
    served: Floats  # 3 x n: the mean, and the 80% interval's ends
    base_mean: Floats  # with the effects taken out
    frame: ReferenceFrame
    proposals: Proposals

    def take(self, cells: Ints | Bools) -> "Record":
        return _mapped(lambda column: column[..., cells], self)

    def renumbered(self, source: Ints) -> "Record":
        """For series whose numbers here are `source`, without those that have gone."""
        now = renumbering(source, max(self.series.max(initial=0), source.max()) + 1)[self.series]
        return replace(self, series=now).take(now >= 0)

    def joined(self, newer: "Record", context: Context) -> "Record":
        both = _mapped(lambda *columns: np.concatenate(columns, -1), self, newer)
        age = context.rows - np.searchsorted(context.history.steps, both.origin_step)
        order = np.argsort(age / _memory(context) - both.priority, kind="stable")
        return both.take(np.sort(order[:CAPACITY]))

    def latest(self, count: int) -> "Record":
        """Up to so many cells, from a few origins of the newer half."""
        origins = np.unique(self.origin_step)
        origins = origins[len(origins) // 2 :]
        chosen = np.flatnonzero(
            np.isin(self.origin_step, origins[spaced(len(origins), 4 * _LEAST_ORIGINS)])
        )
        return self.take(chosen[spaced(len(chosen), count)])

    def without(self, terms: Bools) -> "Record":
        """As if those terms had been silent."""
        gaps, shifts, stretches = self.proposals
        return replace(
            self,
            proposals=Proposals(gaps, shifts * ~terms[:, None], stretches * ~terms[:, None, None]),
        )

    def base(self) -> Base:
        """The base's forecasts as they were, but for its simple forecasts."""
        _, _, rooted, median, deviation = self.frame
        quantiles = median + distances_from_median(self.proposals.gaps) * deviation
        forecast = BaseForecast(self.base_mean, square(quantiles, rooted), {})
        return Base(forecast, quantiles, deviation, np.zeros(len(median), bool))

    def outcomes(self, context: Context) -> Floats:
        return context.outcomes(self.origin_step + self.ahead, self.series)

    def weights(self, readings: Floats, context: Context, kinds: Mapping[str, TermKind]) -> Weights:
        """`readings` are the `outcomes`, and `context` has the effects taken out."""
        known = self.frame.scorable(context, readings, self.series)
        if not known.any():
            return Weights.untested(kinds)
        record = self.take(known)
        outcomes = Outcomes.of(context, readings[known], record.series, record.frame)
        return fit_weights(kinds, record.proposals, outcomes, record._clusters(context, outcomes))

    def _clusters(self, context: Context, outcomes: Outcomes) -> Clusters:
        def stretches(steps: Ints) -> Ints:
            distinct, rank = np.unique(steps, return_inverse=True)
            return rank * hp.RECORD_STRETCHES // len(distinct)

        ways = [stretches(self.origin_step), stretches(self.origin_step + self.ahead), self.series]
        forecasts = self.origin_step.astype(np.int64) * len(context.source) + self.series
        lasting = np.nan_to_num(intraclass(outcomes.value.clip(-3, 3), forecasts))
        lasting = float(np.clip(lasting, *hp.LASTING_ERRORS))
        span = int(np.ptp(self.origin_step))
        return Clusters(ways, self.ahead, span, lasting, _independent_series(context))


def cells_to_record(context: Context, first: int, last: int) -> tuple[Cells, Floats]:
    """From those origins, as many as would be kept, and their priorities."""
    random = np.random.default_rng([abs(int(context.history.steps[first])), last - first + 1])
    count, rows = len(context.source), last + 1 - first
    share = rows / max(_memory(context), rows)  # of the record
    most = max(_FORECAST_CELLS / (count * context.horizon), _LEAST_ORIGINS)
    origins = first + np.sort(
        random.choice(rows, min(rows, round(share * most) + 1), replace=False)
    )
    pairs = len(origins) * count
    horizons = min(max(int(share * CAPACITY / pairs), _LEAST_HORIZONS), context.horizon)
    chosen = random.choice(
        pairs, min(pairs, max(round(share * CAPACITY / horizons), 32)), replace=False
    )
    which, series = np.divmod(np.sort(chosen), count)
    cells = context.sample(random, series, origins[which], horizons)
    return cells, random.exponential(size=cells.ahead.size).astype(np.float32)


def _independent_series(context: Context) -> float:
    """How many independent series the stream is worth: 1 over their mean squared correlation."""
    count, rows = len(context.source), slice(-_COMPARED_ROWS, None)
    departures = context.departures(rows, spaced(count, _COMPARED_SERIES))
    changes = np.nan_to_num(departures[1:] - 0.7 * departures[:-1]).clip(-5, 5)
    changes -= changes.mean(0)
    changes = ratio(changes, np.linalg.norm(changes, axis=0))
    squares = np.square(changes.T @ changes)[np.triu_indices(len(changes.T), 1)]
    shared = max(squares.sum() / max(len(squares), 1) - 1 / len(changes), 0)  # less chance's part
    return float(1 / (shared + (1 - shared) / count))


def _memory(context: Context) -> float:
    return max(hp.RECORD_MEMORY * context.rows, 2 * context.horizon)


def _mapped(function: Callable[..., Any], *records: Record) -> Record:
    """The function of each array, or of the like arrays of several records."""

    def apply(*parts: Any) -> Any:
        return (
            type(parts[0])(*map(function, *parts))
            if isinstance(parts[0], tuple)
            else function(*parts)
        )

    return Record(
        *(apply(*(getattr(record, f.name) for record in records)) for f in fields(Record))
    )
