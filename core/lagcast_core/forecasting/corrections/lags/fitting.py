"""Fits the lag regression's parts in turn, each to what the ones before it leave."""

from dataclasses import replace

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.corrections.correction import Field
from lagcast_core.forecasting.corrections.lags.autoregression import Autoregression, LagModel
from lagcast_core.forecasting.corrections.lags.links import fit_links
from lagcast_core.forecasting.corrections.lags.local import Local, fit_local
from lagcast_core.forecasting.corrections.lags.low_rank import fit_low_rank
from lagcast_core.forecasting.corrections.lags.own import OwnLags, fit_own, own_lags
from lagcast_core.forecasting.corrections.lags.past import FitRows, Lagged, lagged
from lagcast_core.forecasting.departures import departures_since
from lagcast_core.forecasting.linear import Solver
from lagcast_core.forecasting.moments import ratio, spaced

_MOST_CELLS, _LEAST_ROWS = 32_000_000, 168  # that are fitted on
_MEASURED_CELLS, _MEASURED_STEPS = 1_000_000, 200  # of forecasts that tell what the parts explain


def fit_lag_model(field: Field, solver: Solver) -> LagModel:
    sample, targets, own = _sample(field.context)
    model = LagModel(sample.own_lags, own, sample.noise, sample.variable, own)
    if len(sample.variable) < 2:
        return model
    left = (
        targets - OwnLags(sample.own_lags, own).predict(sample.past.departures)
    ) * sample.observed
    with_sparse, unexplained = _with_sparse_parts(model, field, sample, targets, left)
    low_rank = fit_low_rank(sample, unexplained, solver)
    if with_sparse.links and low_rank.explained > hp.RELINK_SHARE:
        # The links came first, and took some of what the low rank explains better.
        explained = low_rank.predict(sample.past) * sample.observed
        with_sparse, unexplained = _with_sparse_parts(
            model, field, sample, targets - explained, left - explained
        )
        low_rank = low_rank.refitted(sample.past, unexplained + explained, solver)
    return replace(with_sparse, low_rank=low_rank)


def update_lag_model(model: LagModel, field: Field, solver: Solver) -> LagModel:
    """Goes on from the low-rank factors, on the newest rows. The other parts stay as they are."""
    if (low_rank := model.low_rank) is None:
        return model
    others = Autoregression(replace(model, low_rank=None), field, low_rank.depth)
    stop = field.context.rows
    past, departures, observed = others.read(range(max(stop - low_rank.choice.rows, 1), stop))
    residuals = (departures - others.predict(past)) * observed
    return replace(model, low_rank=low_rank.refitted(past, residuals, solver))


def unexplained_shares(model: LagModel, field: Field) -> Floats:
    """Steps ahead x S: each series' squared error by all parts, over that by its own lags."""
    context, forecaster = field.context, Autoregression(model, field)
    if not forecaster.parts:
        return np.ones((1, len(context.source)), np.float16)
    steps = max(1, min(context.horizon, _MEASURED_STEPS, context.rows // 4))
    span = min(
        context.rows * 3 // 4, model.low_rank.choice.rows if model.low_rank else context.rows
    )
    count = int(np.clip(_MEASURED_CELLS // (len(context.source) * steps), 8, 256))
    origins = context.rows - 1 - steps - spaced(max(span - steps, 1), count)[::-1]
    table = departures_since(context, int(origins[0]))
    by_own, by_all = np.zeros((2, steps, len(context.source)))
    for some, *paths in forecaster.paths(origins, steps):
        rows = some + np.arange(1, steps + 1)[:, None] - table.first
        for squares, path in zip((by_own, by_all), paths, strict=True):
            squares += np.square((table.values[rows] - path) * table.observed[rows]).sum(1)
    # As if a quarter of an origin more had gained nothing, so that no series is thought certain.
    doubt = by_own / len(origins) / 4 + 1e-6
    shares: Floats = ((by_all + doubt) / (by_own + doubt)).clip(max=1).astype(np.float16)
    return shares


def _sample(context: Context) -> tuple[FitRows, Floats, Floats]:
    """With its n x S targets, and the weights of own lags alone that its innovations are from."""
    variable = context.ids.variable
    wanted = min(
        max(hp.LAG_ROWS, hp.LAG_ROWS_PER_SERIES * len(variable)), _MOST_CELLS // len(variable)
    )
    count = min(context.rows - 1, max(wanted, _LEAST_ROWS))
    means = own_lags(count, context.season)
    reach = max(hp.USUAL_LAGS, context.horizon, *(round(period) + 1 for period in context.periods))
    longest, own_depth = max(2, min(reach, hp.LONGEST_LAG, count // 6)), len(means.T)
    depth = max(longest, own_depth)
    first = max(context.rows - count, min(own_depth, context.rows // 8))  # earlier rows lack a past
    values, seen = departures_since(context, first - depth - own_depth).since(
        first - depth - own_depth
    )
    own_past, values, seen = lagged(values, own_depth), values[own_depth:], seen[own_depth:]

    own = fit_own(means, own_past[:, depth:], values[depth:], seen[depth:], variable)
    residuals = (values - OwnLags(means, own).predict(own_past)) * seen
    noise = np.sqrt(ratio((residuals[depth:] ** 2).sum(0), seen[depth:].sum(0))) + np.float32(0.01)
    residuals /= noise
    past = Lagged.before(
        values, residuals.clip(-hp.LARGEST_INNOVATION, hp.LARGEST_INNOVATION, out=residuals), depth
    )
    return FitRows(past, seen[depth:], variable, means, noise, longest), values[depth:], own


def _with_sparse_parts(
    model: LagModel, field: Field, sample: FitRows, targets: Floats, left: Floats
) -> tuple[LagModel, Floats]:
    """With local terms and links for targets of which own lags leave `left`; and the rest."""
    past, means, neighbours = sample.past, sample.own_lags, field.neighbour_matrix

    def own_beside(targets: Floats) -> tuple[Floats, Floats]:
        own = fit_own(means, past.departures, targets, sample.observed, sample.variable)
        return own, (targets - OwnLags(means, own).predict(past.departures)) * sample.observed

    own, innovations = model.own, left / sample.noise
    local = fit_local(sample, neighbours, targets, innovations)
    links = fit_links(sample, targets, innovations)
    # The one that explains more comes first, and the other is fitted again to what that leaves.
    linked = len(np.unique(links.target)) / len(sample.variable) if links else 0
    if links and (not local or links.explained * linked > local.explained):
        own, left = own_beside(targets := targets - links.predict(past))
        if local := local and fit_local(sample, neighbours, targets, left / sample.noise):
            own, left = own_beside(
                targets - Local(local, neighbours, sample.variable).predict(past)
            )
    elif local:
        targets = targets - Local(local, neighbours, sample.variable).predict(past)
        own, left = own_beside(targets)
        if links := links and fit_links(sample, targets, left / sample.noise):
            own, left = own_beside(targets - links.predict(past))
    return replace(model, own_beside=own, local=local, links=links), left
