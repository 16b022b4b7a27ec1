"""The second term: a ridge regression per horizon, pooled over locations.

Each variable's weights are drawn towards weights shared by all variables. The penalties are chosen
on held-out folds.
"""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.folds import FOLDS
from lagcast_core.forecasting.moments import between
from lagcast_core.forecasting.tune import K

# Penalties are relative to the inputs' mean square, so they mean the same at any sample size.
_OWN = (1e-4, 0.03, 0.3)
_OTHER = (1e-3, 0.03, 0.3, 3.0, 100.0)
_APART = (1e-3, 0.03, 0.3, 3.0, 100.0)


@dataclass(frozen=True)
class Moments:
    """Mean products of F inputs and the outcome (last), for each fold, horizon and variable."""

    products: Floats  # folds x A x M x (F + 1) x (F + 1), sums over samples
    counts: Floats  # folds x A x M


@dataclass(frozen=True)
class LocalFilter:
    anchors: Ints  # A horizons
    weights: Floats  # (folds + 1) x M x A x F; the last is fitted on every fold
    penalties: Floats  # A x 3: on own inputs, on other series', and on a variable's standing apart

    def apply(
        self,
        at_origin: Floats,
        at_target: Floats,
        origin: Ints,
        ahead: Ints,
        variable: Ints,
        fold: Ints,
    ) -> Floats:
        """Forecast samples; `origin` points to their rows of `at_origin`, `variable` and `fold`."""
        lower, upper, share = between(self.anchors, ahead)
        shared = at_origin.shape[1]
        weights = self.weights.reshape(-1, *self.weights.shape[2:])
        group = fold * self.weights.shape[1] + variable
        by_anchor = np.empty((len(group), len(self.anchors)), np.float32)
        order = np.argsort(group, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
            by_anchor[members] = at_origin[members] @ weights[group[members[0]], :, :shared].T
        late = np.ascontiguousarray(weights[:, :, shared:])
        low, high = (
            by_anchor[origin, side] + np.einsum("nf,nf->n", late[group[origin], side], at_target)
            for side in (lower, upper)
        )
        forecast: Floats = low + share * (high - low)
        return forecast

    def weights_at(self, variable: Ints, ahead: Ints, fold: Ints | int = FOLDS) -> Floats:
        lower, upper, share = between(self.anchors, ahead)
        low, high = self.weights[fold, variable, lower], self.weights[fold, variable, upper]
        return low + share[:, None] * (high - low)


def fit_filter(
    moments: Moments, anchors: Ints, own: Floats, penalties: Floats | None = None
) -> LocalFilter:
    """`own` is 1 for inputs from the series itself, 0 for other series' and -1 for the tensor term."""
    products = moments.products.astype(np.float64)
    training = products.sum(0) - np.concatenate([products, np.zeros_like(products[:1])])
    if penalties is None:
        penalties = np.stack(
            [_choose(training[:FOLDS, a], products[:, a], own) for a in range(len(anchors))]
        )
    weights = np.stack([_solve(training[:, a], own, *penalties[a]) for a in range(len(anchors))], 2)
    return LocalFilter(anchors, weights.astype(np.float32), penalties)


def held_out_error(weights: Floats, products: Floats) -> Floats:
    """Sums of squared errors, for weights (... x F) and products (... x F + 1 x F + 1)."""
    full = np.concatenate([weights, -np.ones_like(weights[..., :1])], -1)
    error: Floats = ((products @ full[..., None])[..., 0] * full).sum(-1)
    return error


def _choose(training: Floats, held_out: Floats, own: Floats) -> Floats:
    def error(*penalties: float) -> float:
        return float(held_out_error(_solve(training, own, *penalties), held_out).sum())

    pooled = np.inf if training.shape[1] > 1 else 0.0
    for_other = min(_OTHER, key=lambda penalty: error(_OWN[0], penalty, np.inf))
    apart = (
        min(_APART, key=lambda penalty: error(_OWN[0], for_other, penalty)) if pooled else np.inf
    )
    for_own = min(_OWN, key=lambda penalty: error(penalty, for_other, np.inf))
    return np.array([for_own, for_other, apart])


def _solve(products: Floats, own: Floats, for_own: float, for_other: float, apart: float) -> Floats:
    """Weights (folds x M x F) from products (folds x M x F + 1 x F + 1)."""
    gram, cross = products[..., :-1, :-1], products[..., :-1, -1:]
    pooled_gram = gram.sum(1, keepdims=True)
    size = np.einsum("...ii->...i", gram)
    size = size + 1e-3 * size.mean(-1, keepdims=True) + 1e-9
    identity = np.eye(len(own))
    penalty = np.select([own > 0, own < 0], [for_own, 0.02], for_other) * size.sum(1, keepdims=True)
    shared = np.linalg.solve(
        pooled_gram + penalty[..., None] * identity, cross.sum(1, keepdims=True)
    )
    if np.isinf(apart):
        return np.broadcast_to(shared[..., 0], size.shape)
    penalty = apart * np.where(own == 0, 1, K.get("ownapart", 0.1)) * size
    weights: Floats = shared + np.linalg.solve(
        gram + penalty[..., None] * identity, cross - gram @ shared
    )
    return weights[..., 0]
