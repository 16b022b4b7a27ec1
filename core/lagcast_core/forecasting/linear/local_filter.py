"""The second term: a ridge regression per horizon, pooled over locations.

Each variable's weights are drawn towards weights shared by all variables. The penalties are chosen
on held-out folds.
"""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.linear.folds import FOLDS, surely_best
from lagcast_core.forecasting.moments import between, blend

# Penalties are relative to the inputs' mean square, so they mean the same at any sample size.
# The first of each is the default.
_PENALTIES = (
    (0.03, 1e-4, 0.003, 0.3, 3.0, 100.0),  # on other series' inputs
    (0.02, 1e-3, 0.5, 3.0, 100.0),  # on the tensor term
    (0.003, 1e-5, 0.03, 0.3),  # on the series' own inputs
    (1.0, 1e-3, 0.03, 0.2, 10.0, 300.0),  # on a variable's standing apart from the others
)


_SILENCED = 1e6


@dataclass(frozen=True)
class LocalFilter:
    anchors: Ints  # A horizons
    weights: Floats  # (folds + 1) x M x A x F; the last is fitted on every fold
    penalties: Floats  # A x the four kinds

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
        return blend(low, high, share)

    def weights_at(self, variable: Ints, ahead: Ints, fold: Ints | int = FOLDS) -> Floats:
        lower, upper, share = between(self.anchors, ahead)
        low, high = self.weights[fold, variable, lower], self.weights[fold, variable, upper]
        return blend(low, high, share[:, None])


def fit_filter(
    products: Floats,
    anchors: Ints,
    shape: tuple[int, int],
    own: Floats,
    penalties: Floats | None = None,
) -> LocalFilter:
    """`products` (A x folds x M x F + 1 x F + 1) are those of the F inputs and the outcome.

    `shape` is the history's rows and readings. `own` is 1 for inputs from the series itself, 0 for
    other series' and -1 for the tensor term.
    """
    sizes = np.einsum("fmii->mi", products[0])[:, :-1].astype(float)
    sizes += 1e-3 * sizes.mean(-1, keepdims=True) + 1e-9
    rows, readings = shape
    wary = max(_PENALTIES[0][0], 30 * len(own) / readings)  # on little data, doubt the others first
    chosen, weights = [], []
    for a, anchor in enumerate(anchors):
        total = products[a].sum(0, dtype=float)
        # A far horizon has few independent examples, whatever validation makes of them.
        ridge = _Ridge(
            np.concatenate([total - products[a], total[None]]),
            sizes,
            own,
            0.3 * anchor / rows + (3 * anchor / rows) ** 3,
        )
        chosen.append(_choose(ridge, products[a], wary) if penalties is None else penalties[a])
        weights.append(ridge.solve(*chosen[-1]))
    return LocalFilter(anchors, np.stack(weights, 2).astype(np.float32), np.stack(chosen))


class _Ridge:
    """One horizon's problem, without each fold and then with all of them."""

    def __init__(self, products: Floats, sizes: Floats, own: Floats, least: float) -> None:
        self.variables = len(sizes)
        self._products, self._pooled = products, products.sum(1, keepdims=True)
        self._sizes, self._own = sizes, own
        self._least = least * np.where(own > 0, 0.1, 1)

    def solve(self, for_other: float, for_tensor: float, for_own: float, apart: float) -> Floats:
        """Weights: (folds + 1) x M x F."""
        own, identity = self._own, np.eye(len(self._own))
        penalty = (
            np.select([own > 0, own < 0], [for_own, for_tensor], for_other) + self._least
        ) * self._sizes.sum(0)
        shared = np.linalg.solve(
            self._pooled[..., :-1, :-1] + penalty * identity, self._pooled[..., :-1, -1:]
        )
        if np.isinf(apart):
            return np.repeat(shared[..., 0], self.variables, 1)
        gram, cross = self._products[..., :-1, :-1], self._products[..., :-1, -1:]
        silenced = (own < 0) * (for_tensor == _SILENCED) * _SILENCED
        penalty = (apart * np.where(own == 0, 1, 0.1) + self._least + silenced) * self._sizes
        weights: Floats = shared + np.linalg.solve(
            gram + penalty[..., None] * identity, cross - gram @ shared
        )
        return weights[..., 0]


def _choose(ridge: _Ridge, held_out: Floats, wary: float) -> Floats:
    """One penalty at a time. Variables stand apart last, as that takes a solve for each."""
    held_out = held_out.astype(float)
    others, tensor, own, apart = _PENALTIES
    kinds = [(wary, *others), (wary * tensor[0] / others[0], *tensor), own, apart]
    chosen = np.array([options[0] for options in kinds[:-1]] + [np.inf])
    for which, options in enumerate(kinds[: None if ridge.variables > 1 else -1]):
        errors = []
        for penalty in options:
            chosen[which] = penalty
            weights = ridge.solve(*chosen)[:FOLDS]
            misfit = np.concatenate([weights, -np.ones_like(weights[..., :1])], -1)
            errors.append(((held_out @ misfit[..., None])[..., 0] * misfit).sum((1, 2)))
        chosen[which] = options[surely_best(np.array(errors), 0)]
    if ridge.solve(chosen[0], chosen[1], chosen[2], apart=np.inf)[-1, 0, -1] < 0:
        chosen[1] = _SILENCED  # a tensor term that only helps upside down is noise
    return chosen
