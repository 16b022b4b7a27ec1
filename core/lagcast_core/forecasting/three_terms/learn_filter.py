"""Learns the local filter from sampled origins, each forecast as if held out."""

from dataclasses import replace

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.linear.folds import FOLDS, Folds
from lagcast_core.forecasting.linear.local_filter import LocalFilter, fit_filter
from lagcast_core.forecasting.moments import ratio
from lagcast_core.forecasting.three_terms.field import Field, Origins, Targets

ORIGINS = 100_000
WARM_ORIGINS = 6_000


def sample_origins(field: Field, folds: Folds, most: int, rng: np.random.Generator) -> Origins:
    """Recent rows, and a variable's larger series, are drawn more often."""
    panel = field.panel
    size = (field.baseline.scaling.unit * (field.habits.spread > 0)).reshape(-1, panel.variables)
    appeal = np.minimum(ratio(size, size.mean(0)), 5).ravel() + 1e-9
    first = min(6, panel.rows // 8)
    recency = np.exp(1.5 * np.linspace(0, 1, panel.rows - 1 - first))
    count = min(most, 2 * panel.age.size)
    series = rng.choice(len(appeal), count, p=appeal / appeal.sum())
    rows = first + rng.choice(len(recency), count, p=recency / recency.sum())
    kept = panel.age[series, rows] < 48
    series, rows = (series[kept], rows[kept]) if kept.any() else (series, rows)
    fold = folds.of(field.history.steps[rows])
    order = np.lexsort((rows, series, series % panel.variables, fold))
    return field.origins(series[order], rows[order], fold[order])


def known_targets(
    field: Field, origins: Origins, origin: Ints, ahead: Ints
) -> tuple[Targets, Floats]:
    series, rows = origins.series[origin], origins.rows[origin]
    later = np.minimum(rows + ahead, field.panel.rows - 1)
    outcome = field.panel.outcome(series, rows, ahead)
    outcome[field.history.steps[later] - field.history.steps[rows] != ahead] = np.nan
    return field.targets(origins, origin, ahead, field.panel.baseline[series, later]), outcome


def _products(field: Field, origins: Origins, anchors: Ints) -> Floats:
    variables = field.panel.variables
    bounds = np.searchsorted(
        origins.fold * variables + origins.series % variables, np.arange(FOLDS * variables + 1)
    )
    every = np.arange(len(origins.rows))
    # Noisy series must not drown quiet ones, so each sample counts by its own scale.
    weight = (origins.scale + 0.02) ** -0.5
    shared = origins.inputs * weight[:, None]
    late, known = [], []
    for anchor in anchors:
        targets, outcome = known_targets(field, origins, every, np.full(len(every), anchor))
        known.append(~np.isnan(outcome))
        late.append(
            np.column_stack([targets.inputs, np.nan_to_num(outcome)])
            * (weight * known[-1])[:, None]
        )
    cut = shared.shape[1]
    size = cut + late[0].shape[1]
    products = np.zeros((FOLDS * variables, len(anchors), size, size), np.float32)
    for group, part in enumerate(map(slice, bounds, bounds[1:])):
        x = shared[part]
        gram = x.T @ x
        for a, (y, seen) in enumerate(zip(late, known, strict=True)):
            unseen = x[~seen[part]]
            products[group, a, :cut, :cut] = gram - unseen.T @ unseen if seen[part].any() else 0
            products[group, a, :cut, cut:] = x.T @ y[part]
            products[group, a, cut:, cut:] = y[part].T @ y[part]
    products[..., cut:, :cut] = products[..., :cut, cut:].swapaxes(-1, -2)
    return np.moveaxis(products.reshape(FOLDS, variables, -1, size, size), 2, 0)


def learn_filter(
    field: Field, origins: Origins, anchors: Ints, previous: LocalFilter | None
) -> LocalFilter:

    products = _products(field, origins, anchors)
    own = np.ones(products.shape[-1] - 1)
    own[field.lags.own_count : origins.inputs.shape[1]] = 0
    own[-1] = -1
    shape = (field.panel.rows, field.panel.readings)
    if previous is None:
        return fit_filter(products, anchors, shape, own)
    # A warm sample is small, so it moves the weights only by its share of a cold one.
    fresh = fit_filter(products, anchors, shape, own, previous.penalties)
    share = min(1.0, len(origins.rows) / min(ORIGINS, 2 * field.panel.age.size))
    return replace(fresh, weights=previous.weights + share * (fresh.weights - previous.weights))
