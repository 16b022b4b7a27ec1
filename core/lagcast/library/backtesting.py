"""Replays a stream, asks one question at each origin, and scores the answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.answers.forecasts import series_table, totals_for
from lagcast.answers.queries import TotalQuery
from lagcast.answers.reach import Reach
from lagcast.answers.view import View
from lagcast.plans.rival import Rival
from lagcast.stream import MemoryStream
from lagcast.stream.replay import replay
from lagcast.tables import aligned, number_column, quantile_name
from lagcast_core.backtest import Scorecard, spread_origins
from lagcast_core.backtest.scoring import ORIGINS
from lagcast_core.errors import Conflict, InputError
from lagcast_core.forecasting import MAX_HORIZON
from lagcast_core.forecasting.moments import spaced
from lagcast_core.window.steps import Step

_LISTED_VARIABLES = 40
_SCORES = "variable", "count", "mae", "naive_mae", "rmse", "naive_rmse", "coverage"


@dataclass(frozen=True, repr=False)
class Backtest:
    """Print it for a report.

    `scores` has a row for each variable: `count, mae, naive_mae, rmse, naive_rmse`, the 80%
    interval's `coverage`, and for each further quantile the share of outcomes that it held and its
    pinball loss. `forecasts` has every forecast beside its `actual` outcome. With a rival,
    `scores` adds `wape, rival_wape, rival_mae, rival_rmse`, and `forecasts` the column `rival`.
    """

    scores: Any
    forecasts: Any
    report: str

    def __repr__(self) -> str:
        return self.report


class Replay:
    """`query` is asked from each time in `origins`; by default, 32 over the last fifth.

    With a `rival` only the cells that it has are scored, and by default from its own origins.
    """

    def __init__(
        self,
        stream: MemoryStream,
        query: TotalQuery,
        origins: Sequence[int] | None = None,
        rival: Rival | None = None,
    ) -> None:
        settings, window = stream.settings, stream.window()
        rules = settings.rules()
        self._stream, self.step = stream, window.grid.step
        self.horizon = reach = rules.horizon_steps(self.step)
        if query.period:  # the last period is forecast to its end
            reach += Step.parse(query.period, "period").in_steps(self.step, "period") + 1
        if reach > MAX_HORIZON:
            cause = f"that is {reach:,} steps of {self.step}, and the limit is {MAX_HORIZON:,}"
            raise InputError(cause, field="horizon")
        if query.period:
            query = query.model_copy(update={"horizon": str(rules.horizon or self.horizon)})
            settings = settings.model_copy(update={"horizon": reach})
        self._query, self._settings, self._places = query, settings, stream.all_places()
        truth = stream.window_under(settings.model_copy(update={"window": None, "retention": None}))
        View(truth, self._places, None).select(query)  # a mistake shows at once
        if origins is None and rival and rival.origins:
            due = [one for one in rival.origins if one < truth.grid.time_of(truth.origin)]
            origins = [due[at] for at in spaced(len(due), ORIGINS)] or None
        self._rival, within = rival, rival.span if rival else None
        self.origins = spread_origins(truth, within) if origins is None else origins
        self._scorecard = Scorecard(truth, sorted(query.quantile))

    def tables(self, more_levels: Sequence[float] = ()) -> Iterator[pa.Table]:
        """Each origin's answer with its outcomes, scored on the way."""
        query = self._query.model_copy(update={"quantile": [*self._query.quantile, *more_levels]})
        answered = False
        for view in replay(self._stream.rows, self._settings, self.origins, self._places):
            if (table := self._answer(view, query)) is not None:
                answered = True
                yield table
        if not answered:
            raise Conflict("none of these series had begun at any origin")

    def scores(self) -> pa.Table:
        rows = []
        for entry in self._scorecard.scores():
            rows.append({name: getattr(entry, name) for name in _SCORES})
            if entry.rival:
                mae, rmse, wape = entry.rival
                rows[-1] |= {
                    "wape": entry.wape,
                    "rival_wape": wape,
                    "rival_mae": mae,
                    "rival_rmse": rmse,
                }
            for level, (held, loss) in entry.quantiles.items():
                name = quantile_name(level)
                rows[-1] |= {f"{name}_coverage": held, f"{name}_loss": loss}
        return pa.Table.from_pylist(rows)

    def report(self) -> str:
        if not (scores := self._scorecard.scores()):
            return "No observation follows the origins, so there is nothing to score."
        rows = [["variable", "scored", "MAE", "naive MAE", "RMSE", "naive RMSE", "80% coverage"]]
        for name in map(quantile_name, scores[0].quantiles):
            rows[0] += [f"{name} coverage", f"{name} loss"]
        rows[0] += ["rival MAE", "WAPE", "rival WAPE"] * bool(self._rival)
        for entry in scores[:_LISTED_VARIABLES]:
            errors = entry.mae, entry.naive_mae, entry.rmse, entry.naive_rmse
            numbers = [f"{error:.4g}" for error in errors]
            rows.append([entry.variable, f"{entry.count:,}", *numbers, f"{entry.coverage:.0%}"])
            for held, loss in entry.quantiles.values():
                rows[-1] += [f"{held:.1%}", f"{loss:.4g}"]
            if entry.rival:
                rows[-1] += [f"{entry.rival[0]:.4g}", f"{entry.wape:.1%}", f"{entry.rival[2]:.1%}"]
        lines, season = [aligned(rows)], self._scorecard.season
        if len(scores) > _LISTED_VARIABLES:
            lines.append(f"and {len(scores) - _LISTED_VARIABLES:,} more variables")
        repeats = "the last value" if season == 1 else f"the last {season} steps"
        lines.append(f"\nSeasonal naive repeats {repeats}.")
        for error, other, pairs in (
            ("RMSE", "seasonal naive", [(s.rmse, s.naive_rmse) for s in scores]),
            ("MAE", "the rival", [(s.mae, s.rival[0]) for s in scores if s.rival]),
        ):
            if ratios := [own / theirs for own, theirs in pairs if own and theirs]:
                over = " (geometric mean over variables)" if len(ratios) > 1 else ""
                lines.append(
                    f"lagcast's {error} is {geometric_mean(ratios):.2f} times {other}'s{over}."
                )
        return "\n".join(lines)

    def _answer(self, view: View, query: TotalQuery) -> pa.Table | None:
        series = view.select_present(query)
        if not len(series) or (query.group_by and not view.live[series].any()):
            return None
        reach = Reach.of(view, query)
        outcomes = [*self._scorecard.outcomes(view.history.readings, view.grid, reach.horizon)]
        outcomes += [self._rival.values(view, reach.horizon)] if self._rival else []
        if query.group_by or query.joins_steps:
            kind = totals_for(query)
            make = kind.of_groups if query.group_by else kind.of_series
            totals = make(reach, series, query)
            table, (actual, naive, *rival) = totals.table(), map(totals.outcomes, outcomes)
        else:
            table = series_table(reach, series, query)
            actual, naive, *rival = (values[:, series].ravel("F") for values in outcomes)

        def column(name: str) -> Any:
            return table[name].to_numpy()

        names = pa.array(self._scorecard.variables)
        variable = pc.index_in(table["variable"], names).fill_null(-1).to_numpy()
        quantiles = {level: column(quantile_name(level)) for level in self._query.levels}
        self._scorecard.add(variable, actual, naive, column("mean"), quantiles, *rival)
        if rival:
            table = table.append_column("rival", number_column(np.asarray(rival[0])))
        return table.append_column("actual", number_column(np.asarray(actual)))
