"""The record of how forecasts fared, kept from refit to refit.

A forecast is written down by the model that served its origin, waits until its outcome arrives, and
is then added to the sums. So no score comes from a model that had learnt anything past the origin.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.backtest.naive import naive_at
from lagcast_core.forecasting import Model, VarOptions, archive, fit, predict
from lagcast_core.history import History
from lagcast_core.insights.records import Forecasts, Sums, join, readings, renumbered, take

FORMAT = 1
PERIOD = 500  # steps; the sums cover the present period and the one before
GRACE = 48  # steps that a forecast waits for a late outcome
_ORIGINS = 4  # scored of those that one model served
_FORECASTS = 6_000  # made for them together, or one for each series if that is more
_SUMS = 200_000  # series x horizons, as far as three horizons allow
_HORIZONS = 24
_TRIAL_SHARE, _TRIAL_ORIGINS, _TRIAL_AGAIN = 0.2, 16, 1.25


@dataclass(frozen=True)
class Ledger:
    locations: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    waiting: Forecasts = field(default_factory=Forecasts.none)
    live: Sums = field(default_factory=Sums.none)
    trial: Sums = field(default_factory=Sums.none)  # see `with_trial`
    trial_rows: int = 0

    def to_arrays(self) -> archive.Arrays:
        return archive.pack(self, FORMAT)

    @classmethod
    def from_arrays(cls, arrays: archive.Arrays | None) -> "Ledger":
        return archive.unpack(cls, arrays, FORMAT) if arrays else cls()

    def advanced(self, served: Model | None, history: History) -> "Ledger":
        """Brought up to the history's origin. `served` is the model that this ledger came with."""
        ids, origin = (self.locations, self.variables), int(history.steps[-1])
        waiting = renumbered(self.waiting, *ids, history)
        if served is not None:
            waiting = join(waiting, _forecasts_since(served, history, _ORIGINS))
        scored, waiting = _settle(waiting, history)
        live = join(renumbered(self.live, *ids, history), scored).merged(PERIOD)
        # Periods in which nothing was scored, as in an outage, do not count.
        recent = np.isin(live.step, np.unique(live.step)[-2:])
        return Ledger(
            history.locations,
            history.variables,
            take(waiting, waiting.step > origin - GRACE),
            take(live, recent),
            renumbered(self.trial, *ids, history),
            self.trial_rows,
        )

    def with_trial(self, history: History, horizon: int, var: VarOptions) -> "Ledger":
        """With held-out scores for the plain VAR, whose fit holds nothing out by itself.

        They come from a second fit, which lacks the last fifth of the history.
        """
        rows = len(history.steps)
        if rows < _TRIAL_AGAIN * self.trial_rows:
            return self
        model = fit(history.until(int((1 - _TRIAL_SHARE) * rows) - 1), horizon, var=var)
        if model is None:
            return self
        trial, _ = _settle(_forecasts_since(model, history, _TRIAL_ORIGINS), history)
        return replace(self, trial=trial, trial_rows=rows)


def _settle(forecasts: Forecasts, history: History) -> tuple[Sums, Forecasts]:
    outcome = readings(history, forecasts.step, forecasts.series)
    known = ~np.isnan(outcome)
    return take(forecasts, known).scored(outcome[known]), take(forecasts, ~known)


def _forecasts_since(model: Model, history: History, most: int) -> Forecasts:
    """Of a sample of the origins from the model's own to the one before the history's."""
    rows = np.arange(np.searchsorted(history.steps, model.origin_step), len(history.steps) - 1)
    count = history.values[0].size
    if not len(rows):
        return Forecasts.none()
    # Placing a model at an origin reads every series, so a large stream affords only one.
    origins = min(len(rows), max(1, min(most, most * _FORECASTS // (4 * count))))
    each = max(1, max(_FORECASTS, count) * most // (_ORIGINS * origins * model.horizon))
    # Evenly spaced origins could all fall at one hour of the day.
    random = np.random.default_rng(abs(model.origin_step))
    return join(
        *(
            _forecasts_at(
                model, history.until(random.choice(block)), random.permutation(count), each
            )
            for block in np.array_split(rows, origins)
        )
    )


def _forecasts_at(model: Model, history: History, candidates: Ints, most: int) -> Forecasts:
    reporting = ~np.isnan(history.values[-GRACE:]).all(0).ravel()
    series = np.sort(candidates[reporting[candidates]][:most])
    horizons = min(model.horizon, np.clip(_SUMS // len(candidates), 3, _HORIZONS))
    scored = np.linspace(0, model.horizon - 1, horizons).round().astype(np.int64)
    distribution = predict(model, history).distribution(model.horizon, series)
    low, high = distribution.quantiles([0.1, 0.9])[scored].reshape(-1, 2).T
    ahead, series = np.repeat(scored + 1, len(series)), np.tile(series, horizons)
    naive = naive_at(history, np.full(len(series), len(history.steps) - 1), ahead, series)
    values = np.column_stack([distribution.mean[scored].ravel(), low, high, naive])
    return Forecasts(series, history.steps[-1] + ahead, ahead, values)
