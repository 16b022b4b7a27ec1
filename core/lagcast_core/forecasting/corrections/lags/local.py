"""The local terms: one weight for each kind of neighbour and lag, shared by a variable's series.

So a wind, or a flow along edges, is learnt from all locations at once, even on a short history.
"""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from scipy.sparse import csr_array

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.corrections.lags.own import own_features
from lagcast_core.forecasting.corrections.lags.past import (
    DEPARTURES,
    STRETCHES,
    FitRows,
    Lagged,
    explained_share,
    relagged,
    unlagged,
    with_handicap,
)
from lagcast_core.forecasting.moments import ratio, spaced, sums_by

_CELLS, _LEAST_ROWS = 100_000, 300  # that are fitted on
_DENSE = 300  # series, up to which a dense matrix multiplies faster than a sparse one
_BORROWED = 0.05  # of the other variables' data, so that one with few series has weights too


@dataclass(frozen=True)
class LocalWeights:
    kind: Ints  # F
    lag: Ints  # F
    weights: Floats  # F x variables
    explained: float  # the share of the later squared error


class Local:
    """The weights on a field's neighbours, as an S x S matrix for each lag."""

    def __init__(self, fitted: LocalWeights, neighbours: csr_array, variable: Ints) -> None:
        count = len(variable)
        self._matrices: dict[int, Floats | csr_array] = {}
        for lag in np.unique(fitted.lag).tolist():
            these = fitted.lag == lag
            rows = (fitted.kind[these, None] * count + np.arange(count)).ravel()
            entries = fitted.weights[these][:, variable].ravel(), (rows % count, rows)
            matrix = csr_array(entries, neighbours.shape[::-1]) @ neighbours
            self._matrices[lag] = matrix.toarray() if count <= _DENSE else matrix
        self.depth = max(self._matrices)

    def predict(self, past: Lagged) -> Floats:
        first, *others = (w @ past.departures[lag - 1].T for lag, w in self._matrices.items())
        predicted: Floats = sum(others, first).T
        return predicted

    def add_weights(self, targets: Floats, weights: Floats) -> None:
        for lag, matrix in self._matrices.items():
            weights[DEPARTURES, lag - 1] += matrix.T @ targets


def fit_local(
    sample: FitRows, neighbours: csr_array, targets: Floats, innovations: Floats
) -> LocalWeights | None:
    """For n x S targets, of which own lags leave those `innovations`. None if they lose later."""
    count, kinds = targets.shape[1], neighbours.shape[0] // targets.shape[1]
    if not kinds:
        return None
    rows = min(max(_LEAST_ROWS, _CELLS // count), len(targets))
    sample, targets, innovations = sample.last(rows), targets[-rows:], innovations[-rows:]
    series = np.argsort(sample.variable, kind="stable")[spaced(count, _CELLS // rows)]
    chosen = neighbours[(np.arange(kinds)[:, None] * count + series).ravel()]
    variable, used = sample.variable[series], np.unique(chosen.indices)

    def means(past: Floats) -> Floats:
        """Series x kinds x lags x n"""
        values = chosen[:, used] @ unlagged(past[: min(sample.longest_lag, hp.USUAL_LAGS)], used).T
        return relagged(values.reshape(kinds, len(series), -1).swapaxes(0, 1), rows)

    earlier = slice(sample.split)
    news = means(sample.past.innovations)[..., earlier]
    kind, lag = _lags_worth_reading(news, innovations[earlier, series].T, variable)
    table = np.hstack([means(sample.past.departures)[:, kind, lag - 1], targets.T[series, None]])
    weights = (sample.observed[:, series] / sample.noise[series]).T[:, None]
    own = own_features(sample.own_lags, sample.past.departures, series)
    table = _beside_own(own * weights, table * weights, variable)
    moments = np.array(
        [
            sums_by(variable, table[..., a:b] @ table[..., a:b].mT, sample.variable.max() + 1)
            for a, b in pairwise(sample.edges)
        ],
        float,
    )
    later = moments[-STRETCHES:]

    def gains(memory: int, ridge: float) -> Floats:
        found = _ridge(moments[memory:-STRETCHES].sum(0), ridge)
        by_weight = 2 * later[..., :-1, -1] - np.einsum("tmij,mj->tmi", later[..., :-1, :-1], found)
        by_stretch: Floats = np.einsum("mi,tmi->t", found, by_weight)
        return by_stretch

    choices = product(range(len(sample.memories)), hp.LOCAL_RIDGES)
    memory, ridge = max(choices, key=lambda choice: with_handicap(gains(*choice).sum(), choice[0]))
    if not (explained := explained_share(gains(memory, ridge), later[..., -1, -1].sum())):
        return None
    return LocalWeights(
        kind, lag, _ridge(moments[memory:].sum(0), ridge).T.astype(np.float32), explained
    )


def _lags_worth_reading(news: Floats, innovations: Floats, variable: Ints) -> tuple[Ints, Ints]:
    """Kinds and lags: the first two lags, and those at which a variable clearly follows a kind."""
    products = sums_by(variable, np.einsum("skln,sn->skl", news, innovations.clip(-3, 3)))
    squares = sums_by(variable, np.vecdot(news[:, :, :1], news[:, :, :1]))
    scores = ratio(np.abs(products), np.sqrt(squares))
    # Series that move together make all scores larger, so the usual score is the yardstick.
    scores = (scores / np.maximum(1.5 * np.median(scores, 2, keepdims=True), 1)).max(0)
    scores[:, :2] = np.inf
    weakest = np.sort(scores, None)[::-1][: 2 * len(scores) + hp.MOST_SHARP_LAGS][-1]
    kind, lag = np.nonzero(scores >= max(weakest, hp.SHARP_LAG_SCORE))
    return kind, lag + 1


def _beside_own(own: Floats, table: Floats, variable: Ints) -> Floats:
    """Series x columns x n, less what each series' own features explain, as `fit_own` would."""
    gram, cross = (own @ own.mT).astype(float), (own @ table.mT).astype(float)
    identity, penalty = np.eye(gram.shape[1]), hp.OWN_WEIGHT_SPREAD**-2
    gram += 1e-5 * gram[:, :1, :1] * identity
    usual = np.linalg.solve(sums_by(variable, gram) + identity, sums_by(variable, cross))[variable]
    on_own = np.linalg.solve(gram + penalty * identity, cross + penalty * usual)
    left: Floats = table - on_own.mT.astype(np.float32) @ own
    return left


def _ridge(moments: Floats, ridge: float) -> Floats:
    """Variables x F weights, from the moments of F features and the target."""
    moments = moments + _BORROWED * moments.mean(0)
    gram, cross = moments[:, :-1, :-1], moments[:, :-1, -1:]
    size = np.einsum("mii->m", gram)[:, None, None] / gram.shape[1] + 1e-6
    return np.linalg.solve(gram + ridge * size * np.eye(gram.shape[1]), cross)[..., 0]
