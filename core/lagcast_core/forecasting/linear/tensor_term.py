"""The third term: a low-rank regression on the lags of every series, fitted by TPG.

The field is first reduced to q patterns. The inputs are the patterns' means over spans of lags; the
outcome at each horizon is what the series' own lags leave of them. W is inputs x q x horizons.
"""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.linear.folds import FOLDS, Folds
from lagcast_core.forecasting.linear.panel import Panel
from lagcast_core.forecasting.linear.patterns import (
    MOST_ROWS,
    extend_patterns,
    pattern_inputs,
    pattern_outcomes,
    pattern_roughness,
    principal_patterns,
)
from lagcast_core.forecasting.linear.solver_run import SolverLog, SolverRun
from lagcast_core.forecasting.linear.tensor_choice import Choice, choose
from lagcast_core.forecasting.moments import between, blend, ratio, spaced
from lagcast_core.history import History
from lagcast_core.regression import Tucker, predict_slicewise

_SPAN_GAINS = np.array([[1], [0.7], [0.7], [0.7]], np.float32)  # older lags are shrunk more
_HORIZON_RANK = 4


@dataclass(frozen=True)
class TensorTerm:
    horizons: Ints
    patterns: Floats  # S x q
    gains: Floats  # spans x q: scales the inputs, so that one ridge weight suits them all
    weights: tuple[Tucker, ...]  # one without each fold, then one from all of them
    choice: Choice
    run: SolverRun

    def latent(self, panel: Panel, rows: Ints, fold: Ints) -> Floats:
        """The patterns' forecasts from each row: rows x horizons x q."""
        inputs = pattern_inputs(panel, self.patterns, rows) * self.gains.ravel()
        latent = np.empty((len(rows), len(self.horizons), self.patterns.shape[1]), np.float32)
        for k in np.unique(fold):
            latent[fold == k] = predict_slicewise(inputs[fold == k], self.weights[k]).transpose(
                0, 2, 1
            )
        return latent

    def spread_out(self, latent: Floats, series: Ints, row: Ints) -> Floats:
        """Each series' forecast (N x horizons) from its row of `latent`."""
        result = np.empty((len(series), len(self.horizons)), np.float32)
        for start in range(0, len(series), 4096):
            part = slice(start, start + 4096)
            result[part] = (latent[row[part]] @ self.patterns[series[part], :, None])[:, :, 0]
        return result

    def at(self, by_horizon: Floats, origin: Ints, ahead: Ints) -> Floats:
        """Interpolate rows of `spread_out`; the last horizon stands for later ones."""
        lower, upper, share = between(self.horizons, ahead)
        return blend(by_horizon[origin, lower], by_horizon[origin, upper], share)


def tensor_horizons(horizon: int, rows: int) -> Ints:
    last = min(horizon, max(1, rows // 4))
    return np.array([h for h in (1, 2, 3, 6, 12, 24, 72) if h < last] + [last])


def fit_tensor_term(
    history: History, panel: Panel, horizons: Ints, folds: Folds, previous: TensorTerm | None
) -> TensorTerm:
    """`previous` has rows of zeros in its patterns for series that are new."""
    patterns = extend_patterns(panel, previous.patterns) if previous else principal_patterns(panel)
    rows = 1 + spaced(panel.rows - int(horizons[-1]) - 1, MOST_ROWS)
    inputs = pattern_inputs(panel, patterns, rows)
    gains = previous.gains if previous else _gains(inputs)
    inputs *= gains.ravel()
    outcomes = pattern_outcomes(panel, patterns, rows, horizons)
    roughness = pattern_roughness(history, patterns)
    log = SolverLog()

    def solve(chosen: Ints | slice, start: Tucker | None, tolerance: float) -> Tucker:
        x, y = inputs[chosen], np.moveaxis(outcomes[:, chosen], 0, 2)
        ranks = (2 * choice.rank, choice.rank, _HORIZON_RANK)
        penalty = {"mu": choice.mu, "laplacian": roughness} if roughness is not None else {}
        return log.solve(
            x, y, ranks, ridge=choice.ridge * len(x), start=start, tolerance=tolerance, **penalty
        ).weights

    if previous:
        # The folds' weights stay as they are: rows that came since are unseen by all of them.
        choice, by_fold = previous.choice, previous.weights[:FOLDS]
    else:
        splits = folds.splits(history.steps[rows], int(horizons[-1]))
        choice = choose(inputs, outcomes, splits, roughness)
        by_fold = tuple(solve(training, None, 1e-3) for training, _ in splits)
    weights = solve(slice(None), previous.weights[-1] if previous else None, 1e-4)
    return TensorTerm(
        horizons, patterns, gains, (*by_fold, weights), choice, log.run(warm=previous is not None)
    )


def _gains(inputs: Floats) -> Floats:
    """Even out the patterns' sizes a little, and bring the inputs' mean square to one."""
    size = np.sqrt((inputs**2).mean(0)).reshape(len(_SPAN_GAINS), -1)
    gains = ratio(_SPAN_GAINS, size[0] ** 0.25)
    return ratio(gains, np.sqrt(((size * gains) ** 2).mean(keepdims=True)))
