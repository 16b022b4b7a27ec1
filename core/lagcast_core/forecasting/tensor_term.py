"""The third term: a low-rank regression on the lags of every series, fitted by TPG.

The field is first reduced to q patterns. The inputs are the patterns' means over spans of lags; the
outcome at each horizon is what the series' own lags leave of them. W is inputs x q x horizons.
"""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.folds import FOLDS, Folds, surely_best
from lagcast_core.forecasting.lags import span_means
from lagcast_core.forecasting.moments import between, ratio, spaced
from lagcast_core.forecasting.neighbours import laplacian
from lagcast_core.forecasting.panel import PAD, Panel, blocks_of
from lagcast_core.forecasting.solver_run import SolverLog, SolverRun
from lagcast_core.forecasting.tune import K
from lagcast_core.history import History
from lagcast_core.regression import Solution, Tucker, predict_slicewise

EDGES = tuple(K.get("tedges", (0, 1, 2, 6, 24)))
MOST_PATTERNS = K.get("q", 64)
_MOST_ROWS = K.get("trows", 4000)
_RIDGES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001)  # relative to the inputs' mean square
_RANKS = (2, 4, 8, 16, 32, 64)
_MUS = (0.0, 1.0)


@dataclass(frozen=True)
class Choice:
    rank: int
    ridge: float
    mu: float


@dataclass(frozen=True)
class TensorTerm:
    horizons: Ints
    patterns: Floats  # S x q, orthonormal
    gains: Floats  # spans x q: scales the inputs, so that one ridge weight suits them all
    weights: tuple[Tucker, ...]  # one without each fold, then one from all of them
    choice: Choice
    run: SolverRun

    def latent(self, panel: Panel, rows: Ints, fold: Ints) -> Floats:
        """The patterns' forecasts from each row: rows x horizons x q."""
        inputs = _inputs(_scores(panel, self.patterns), rows) * self.gains.ravel()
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
        low, high = by_horizon[origin, lower], by_horizon[origin, upper]
        return low + share * (high - low)


def tensor_horizons(horizon: int, rows: int) -> Ints:
    last = min(horizon, max(1, rows // 4))
    return np.array([h for h in (1, 2, 3, 6, 12, 24, 72) if h < last] + [last])


def fit_tensor_term(
    history: History, panel: Panel, horizons: Ints, folds: Folds, previous: TensorTerm | None
) -> TensorTerm:
    """`previous` has rows of zeros in its patterns for series that are new."""
    if previous:
        patterns = _extended(panel, previous.patterns)
    else:
        patterns = _principal_patterns(panel)
    usable = panel.rows - int(horizons[-1])
    rows = spaced(usable - 1, _MOST_ROWS) + 1
    inputs = _inputs(_scores(panel, patterns), rows)
    outcomes = _outcomes(panel, patterns, rows, horizons)
    if previous:
        gains = previous.gains
    else:
        size = np.sqrt((inputs**2).mean(0)).reshape(len(EDGES) - 1, -1)
        gains = ratio(
            np.array(K.get("tg", [1, 0.7, 0.7, 0.7]), np.float32)[:, None],
            size[0] ** K.get("white", 0.25),
        )
        gains = ratio(gains, np.sqrt(((size * gains) ** 2).mean(keepdims=True)))
    inputs *= gains.ravel()
    roughness = _roughness(history, patterns)

    log = SolverLog()

    def solve(
        chosen: Ints | slice, choice: Choice, start: Tucker | None, tolerance: float
    ) -> Solution:
        x = inputs[chosen]
        ranks = (2 * choice.rank, choice.rank, min(len(horizons), K.get("hr", 4)))
        return log.solve(
            x,
            np.moveaxis(outcomes[:, chosen], 0, 2),
            ranks,
            ridge=choice.ridge * len(x),
            mu=choice.mu,
            laplacian=roughness if choice.mu else None,
            start=start,
            tolerance=tolerance,
        )

    if previous:
        choice, by_fold = previous.choice, previous.weights[:FOLDS]
        if roughness is None:
            choice = Choice(choice.rank, choice.ridge, 0.0)
    else:
        steps = history.steps[rows]
        splits = [
            (
                np.flatnonzero(folds.clear_of(k, steps, int(horizons[-1]))),
                np.flatnonzero(folds.of(steps) == k),
            )
            for k in range(FOLDS)
        ]
        choice = _choose(inputs, outcomes, splits, roughness)
        by_fold = tuple(solve(training, choice, None, 1e-3).weights for training, _ in splits)
    start = previous.weights[-1] if previous else None
    solution = solve(slice(None), choice, start, 1e-4)
    return TensorTerm(
        horizons,
        patterns,
        gains,
        (*by_fold, solution.weights),
        choice,
        log.run(warm=previous is not None),
    )


def _choose(
    inputs: Floats, outcomes: Floats, splits: list[tuple[Ints, Ints]], roughness: Floats | None
) -> Choice:
    """Score penalties and ranks on held-out folds, with truncated ridge solutions standing in.

    The score is the variance explained once the forecast is rescaled, as the local filter will.
    """
    patterns = outcomes.shape[2]
    ranks = [rank for rank in _RANKS if rank < patterns] + [patterns]
    mus = _MUS if roughness is not None else _MUS[:1]
    agreement, size = np.zeros((2, len(mus), len(_RIDGES), len(ranks), len(splits)))
    for fold, (training, held_out) in enumerate(splits):
        x = inputs[training]
        energy, axes = np.linalg.eigh(x.T @ x)
        cross = axes.T @ (x.T @ outcomes[:, training])
        seen, truth = inputs[held_out] @ axes, outcomes[:, held_out]
        seen_gram, seen_cross = seen.T @ seen, seen.T @ truth
        for i, mu in enumerate(mus):
            smooth = (
                cross @ np.linalg.inv(np.eye(patterns, dtype=np.float32) + mu * roughness)
                if mu and roughness is not None
                else cross
            )
            for j, ridge in enumerate(_RIDGES):
                shrink = 1 / (energy.clip(0) + ridge * max(len(x), 1))[:, None]
                fitted = (smooth * np.sqrt(shrink)).reshape(-1, patterns)
                order = np.linalg.eigh(fitted.T @ fitted)[1][:, ::-1]
                weights = smooth * shrink @ order
                kept = np.array(ranks) - 1
                agreement[i, j, :, fold] = np.cumsum((weights * (seen_cross @ order)).sum((0, 1)))[
                    kept
                ]
                size[i, j, :, fold] = np.cumsum((weights * (seen_gram @ weights)).sum((0, 1)))[kept]
    scale = ratio(agreement.sum(-1), size.sum(-1)).clip(0.3, K.get("tscale", 1.3))[..., None]
    errors = scale**2 * size - 2 * scale * agreement
    default = np.ravel_multi_index(
        (0, _RIDGES.index(3.0), min(3, len(ranks) - 1)), errors.shape[:-1]
    )
    i, j, k = np.unravel_index(
        surely_best(errors.reshape(-1, len(splits)), int(default)), errors.shape[:-1]
    )
    return Choice(ranks[k], _RIDGES[j], mus[i])


def _centred(panel: Panel, series: slice, rows: Ints) -> Floats:
    return panel.departure[series][:, PAD + rows] - panel.level_at(series, rows)


def _principal_patterns(panel: Panel) -> Floats:
    """The field's leading principal components, by a randomised power iteration."""
    rows = spaced(panel.rows, _MOST_ROWS)
    series = len(panel.departure)
    count = max(1, min(MOST_PATTERNS, series, panel.rows // 3))
    sketch = np.random.default_rng(0).standard_normal(
        (len(rows), min(count + 10, series)), np.float32
    )
    blocks = blocks_of(series, len(rows))
    for _ in range(3):
        basis = np.linalg.qr(
            np.vstack([_centred(panel, block, rows) @ sketch for block in blocks])
        )[0]
        scores = sum(_centred(panel, block, rows).T @ basis[block] for block in blocks)
        sketch, _, turn = np.linalg.svd(scores, full_matrices=False)
    patterns: Floats = basis @ turn[:count].T
    return patterns


def _extended(panel: Panel, patterns: Floats) -> Floats:
    """Give new series the loadings that best explain them by the known patterns."""
    new = np.flatnonzero(~patterns.any(1))
    if not len(new):
        return patterns
    scores = _scores(panel, patterns)[EDGES[-1] - 1 :]
    gram = scores.T @ scores
    gram += (0.01 * np.trace(gram) / len(gram) + 1e-9) * np.eye(len(gram), dtype=np.float32)
    extended = patterns.copy()
    extended[new] = np.linalg.solve(gram, (panel.departure[new, PAD:] @ scores).T).T
    return extended


def _scores(panel: Panel, patterns: Floats) -> Floats:
    """How strongly each pattern shows at each row, after enough zero rows for the longest lag."""
    level = (patterns.T @ panel.level)[:, panel.level_column(np.arange(panel.rows))]
    scores = patterns.T @ panel.departure[:, PAD:] - level
    return np.vstack([np.zeros((EDGES[-1] - 1, len(scores)), np.float32), scores.T])


def _inputs(scores: Floats, rows: Ints) -> Floats:
    windows = scores[rows[:, None] + np.arange(EDGES[-1])]
    inputs: Floats = (span_means(EDGES).T @ windows).reshape(len(rows), -1)
    return inputs


def _outcomes(panel: Panel, patterns: Floats, rows: Ints, horizons: Ints) -> Floats:
    """Horizons x rows x q: the patterns in what each variable's own lags fail to forecast."""
    outcomes = np.zeros((len(horizons), len(rows), patterns.shape[1]), np.float32)
    edges = np.array(EDGES)[:, None]
    for variable in range(panel.variables):
        for block in blocks_of(len(patterns), 8 * panel.rows, variable, panel.variables):
            values = np.ascontiguousarray(panel.departure[block, PAD - EDGES[-1] :].T)
            level = np.ascontiguousarray(panel.level[block].T)[panel.level_column(rows)]
            sums = np.cumsum(values, 0)[rows + EDGES[-1] - edges]
            own = (sums[:-1] - sums[1:]) / np.diff(edges, axis=0)[..., None].astype(
                np.float32
            ) - level
            own = own.reshape(len(own), -1)
            later = (values[rows + EDGES[-1] + horizons[:, None]] - level).reshape(
                len(horizons), -1
            )
            gram = own @ own.T
            gram += (1e-4 * np.trace(gram) + 1e-9) * np.eye(len(gram), dtype=np.float32)
            later -= np.linalg.solve(gram, own @ later.T).T @ own
            outcomes += later.reshape(len(horizons), len(rows), -1) @ patterns[block]
    return outcomes


def _roughness(history: History, patterns: Floats) -> Floats | None:
    """The location graph's Laplacian, as it acts on the patterns."""
    graph = laplacian(history)
    if graph is None:
        return None
    by_location = patterns.reshape(len(history.locations), -1)
    roughness: Floats = (patterns.T @ (graph @ by_location).reshape(patterns.shape)).astype(
        np.float32
    )
    return (roughness + roughness.T) / 2
