"""The lag regression as a correction.

Each series' next departure is predicted by its own lags, and by three parts that read other series:
local terms, links and a low-rank tensor. Each part is used only if it wins on rows that it was not
fitted on. Two forecasts are rolled forward, one by own lags alone and one by all parts, and their
difference is what the other series add.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.calibration.terms import Term, TermKind
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.corrections.correction import Correction, Field, Question, Training
from lagcast_core.forecasting.corrections.lags.autoregression import Autoregression, LagModel
from lagcast_core.forecasting.corrections.lags.fitting import (
    fit_lag_model,
    unexplained_shares,
    update_lag_model,
)
from lagcast_core.forecasting.corrections.lags.past import Lagged
from lagcast_core.forecasting.linear import LagWeights, Solver, SolverRun, named_factors
from lagcast_core.forecasting.moments import ratio


@dataclass(frozen=True)
class LagRegression(Correction):
    model: LagModel | None = None
    # Steps ahead x S: the share of its own lags' squared error that a series is left with.
    unexplained: Floats = field(default_factory=lambda: np.ones((1, 1)))
    solver: SolverRun = field(default_factory=SolverRun)
    untested: float = 0.0  # the first weight of `others`

    @property
    def kinds(self) -> Mapping[str, TermKind]:
        return {
            "own": TermKind("own_history", hp.UNTESTED_OWN),
            "others": TermKind("other_series", self.untested),
        }

    def learn(self, training: Training) -> Self:
        solver = Solver()
        model = fit_lag_model(training.field, solver)
        unexplained = unexplained_shares(model, training.field)
        untested = _untested(model.explained, unexplained, training.field.context)
        return type(self)(model, unexplained, solver.run, untested)

    def update(self, field: Field) -> Self:
        solver = Solver()
        model = self.model and update_lag_model(self.model, field, solver)
        return replace(self, model=model, solver=solver.run)

    def terms(self, field: Field, question: Question) -> dict[str, Term]:
        if self.model is None:
            return {}
        context, cells, base = field.context, question.cells, question.base
        forecaster = self._on(field)
        profiles, before = context.profiles, context.source[cells.series]
        if forecaster.parts:
            by_own, by_all, recent = forecaster.forecast(cells)
            explained, working = self._explained(cells.ahead, before, recent)
        else:
            by_own = by_all = forecaster.by_own_lags(cells)
            explained = working = np.zeros(1)

        positions = context.calendar(int(cells.target.max())).positions[cells.target]
        spread = profiles.spread[cells.series]
        own = profiles.centre[cells.series] + spread * (
            profiles.usual(positions, cells.series) + by_own
        )
        # A departure past the largest was not read as it is, so own lags have nothing to say.
        newest = context.departures_at(cells.origin, cells.series)
        readable = (before >= 0) & (spread > 0) & ~(np.abs(newest) > hp.LARGEST_DEPARTURE)
        own = (own - base.median) * readable
        # Own lags pull towards the old mean. Far from the base, the level has more likely moved.
        own = own / (1 + ratio(own, base.deviation).clip(-1e6, 1e6) ** 2)
        # Each of two forecasts counts by the other's variance; one as good as the base, in full.
        variance = (
            ratio(spread * forecaster.own_deviations(cells), base.deviation).clip(0, 1e6) ** 2
        )
        alone, together = (
            own * np.minimum(2 / (1 + v), 1) for v in (variance, (1 - explained) * variance)
        )
        # Past the horizon nothing has been tested, and a recursion may run away.
        added = working * spread * (by_all - by_own)
        tested = np.abs(added * (cells.ahead <= context.horizon)).max(0)
        limit = np.maximum(tested, hp.UNTESTED_REACH * np.sqrt(explained) * base.deviation)
        # As far as the other series explain the error, the base's guess and its interval give way.
        others = added.clip(-limit, limit) + explained * together
        return {
            "own": Term((1 - explained) * alone),
            "others": Term(others, np.log1p(-explained) / 2),
        }

    def lag_weights(
        self, field: Field, series: int, ahead: int, weights: Mapping[str, float]
    ) -> list[LagWeights]:
        """The terms as a linear function of the departures, but for the base."""
        if self.model is None:
            return []
        forecaster = self._on(field)
        alone, by_part = forecaster.own_weights(series, ahead), forecaster.weights(series, ahead)
        left = float(
            self.unexplained[min(ahead, len(self.unexplained)) - 1, field.context.source[series]]
        )
        followed = {name: weights["others"] * part for name, part in by_part.items()}
        followed["own"] += (weights["own"] - weights["others"]) * left * alone
        return [LagWeights(*each) for each in followed.items()]

    def next_departures(self, field: Field, rows: range) -> Floats:
        if self.model is None:
            return super().next_departures(field, rows)
        forecaster = self._on(field)
        return forecaster.present(forecaster.predict(forecaster.read(rows)[0]))

    def summary(self) -> dict[str, Any]:
        if self.model is None:
            return {}
        parts: dict[str, Any] = {"local": None, "links": None, "tensor": None}
        if local := self.model.local:
            parts["local"] = {"explained": local.explained, "count": len(local.lag)}
        if links := self.model.links:
            parts["links"] = {"explained": links.explained, "count": len(links.lag)}
        if low_rank := self.model.low_rank:
            blocks, ridge, rows, _ = low_rank.choice
            lags = [
                {"reads": Lagged._fields[reads], "lag": a, "last_lag": b} for reads, a, b in blocks
            ]
            parts["tensor"] = {
                "explained": low_rank.explained,
                "lags": lags,
                "ridge": ridge,
                "steps": rows,
            }
        return {"ranks": list(self.solver.ranks), "lag_regression": parts, "solver": self.solver}

    def factors(self) -> dict[str, Floats | Ints]:
        if self.model is None or (low_rank := self.model.low_rank) is None:
            return {}
        return {
            **named_factors(low_rank.tucker),
            "blocks": np.array(low_rank.choice.blocks),
            "output_scale": low_rank.scale,
            "own_weights": self.model.own_lags.T @ self.model.own,
            "innovation_scale": self.model.noise,
        }

    def _explained(self, ahead: Ints, before: Ints, recent: Floats) -> tuple[Floats, Floats]:
        """K x N shares of the error, and N shares of the parts' forecast that are followed.

        A link that has just stopped working, as after a change of level, is not followed.
        """
        measured = len(self.unexplained)
        left = self.unexplained[ahead.clip(max=measured) - 1, before].astype(np.float32)
        excess = (recent / self.unexplained[0, before] / hp.BROKEN_RATIO - 1).clip(0)
        working = (before >= 0) / (1 + excess**2)
        return working * (1 - left ** np.minimum(measured / ahead, 1)), working

    def _on(self, field: Field) -> Autoregression:
        model = self.model
        assert model is not None
        return field.context.once(
            ("autoregression", id(model)), lambda: Autoregression(model, field)
        )


def _untested(explained: float, unexplained: Floats, context: Context) -> float:
    """Other series that explain much of a long history need not wait for the record.

    Long is beside the steps ahead that they reach: slow series that drift together prove little.
    """
    by_step = 1 - unexplained.mean(1, dtype=np.float32)
    reach = context.horizon * float(ratio(by_step.mean(), by_step.max()))
    convincing = explained**2 / (explained**2 + hp.CONVINCING_SHARE**2)
    convincing *= context.rows / (context.rows + hp.CONVINCING_REACHES * reach)
    return convincing + (1 - convincing) * hp.UNTESTED_OTHERS * (explained > 0)
