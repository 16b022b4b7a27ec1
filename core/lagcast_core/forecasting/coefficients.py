"""The linear terms' weights on each source series and span of lags, without ever forming W."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.archive import Arrays
from lagcast_core.forecasting.linear import swing
from lagcast_core.forecasting.linear.lags import COMMON_EDGES, NEAR_EDGES
from lagcast_core.forecasting.linear.patterns import EDGES
from lagcast_core.forecasting.moments import between, blend, ratio
from lagcast_core.forecasting.plain_var import PlainVar
from lagcast_core.forecasting.three_terms.parameters import ThreeTerms

MOST_SOURCES = 200  # the strongest are listed; the factors hold the rest


@dataclass(frozen=True)
class LagWeights:
    """Weights on the standard scale. Span j averages lags `edges[j] + 1` to `edges[j + 1]`."""

    term: str
    edges: tuple[int, ...]
    weights: Floats  # targets x sources x spans


def cross_weights(
    model: ThreeTerms | PlainVar, targets: Ints, sources: Ints, ahead: int
) -> list[LagWeights]:
    """How N target series at one horizon weigh their sources (N x k, or 1 x k for the same ones).

    Leaves out the local filter's spans and echoes of the target's own past.
    """
    if isinstance(model, PlainVar):
        return [_var_weights(model, targets, sources)]
    variables = len(model.baseline.traits.rooted)
    weights = model.local.weights_at(targets % variables, np.full(len(targets), ahead))
    return [
        _local_weights(model, weights, targets, sources),
        _tensor_weights(model, weights[:, -1], targets, sources, ahead),
    ]


def unit_sizes(model: ThreeTerms | PlainVar) -> Floats:
    """The user's units in one standard unit of each series; near its mean if it is rooted."""
    return (model.scaling if isinstance(model, PlainVar) else model.baseline.scaling).unit


def coefficient_table(model: ThreeTerms | PlainVar, target: int, horizon: int) -> Arrays:
    sizes = unit_sizes(model)
    every = np.arange(len(sizes))
    parts = []

    def add(
        term: str, sources: Ints, lags: Ints, last_lags: Ints, ahead: int, weights: Floats
    ) -> None:
        source = np.repeat(sources, len(lags))
        weight = ratio(weights.ravel() * sizes[target], sizes[source])
        columns = (
            term,
            source,
            np.tile(lags, len(sources)),
            np.tile(last_lags, len(sources)),
            ahead,
            weight,
        )
        parts.append([np.broadcast_to(column, source.shape) for column in columns])

    horizons = (
        [1] if isinstance(model, PlainVar) else model.local.anchors[model.local.anchors <= horizon]
    )
    for ahead in map(int, horizons):
        if isinstance(model, ThreeTerms):
            own = model.local.weights_at(
                np.array([target % len(model.baseline.traits.rooted)]), np.array([ahead])
            )[0]
            edges = np.array(model.lags.own_edges)
            add("own", every[[target]], edges[:-1] + 1, edges[1:], ahead, own[: len(edges) - 1])
            start = len(own) - 1 - len(swing.SPANS)
            start -= sum(len(echo.edges) - 1 for echo in model.lags.echoes)
            for echo in model.lags.echoes:
                lags, edges = echo.lags(np.array([ahead]))[0] + 1, np.array(echo.edges)
                add(
                    "seasonal",
                    every[[target]],
                    lags[edges[:-1]],
                    lags[edges[1:] - 1],
                    ahead,
                    own[start : start + len(edges) - 1],
                )
                start += len(edges) - 1
        for part in cross_weights(model, every[[target]], every[None], ahead):
            strength = np.abs(part.weights[0]).sum(1)
            sources = np.flatnonzero(strength) if strength.any() else every[[target]]
            if isinstance(model, ThreeTerms):
                sources = np.sort(
                    sources[np.argsort(-strength[sources], kind="stable")[:MOST_SOURCES]]
                )
            edges = np.array(part.edges)
            add(part.term, sources, edges[:-1] + 1, edges[1:], ahead, part.weights[0, sources])
    names = ("term", "source", "lag", "last_lag", "horizon", "weight")
    return {
        name: np.concatenate(column)
        for name, column in zip(names, zip(*parts, strict=True), strict=True)
    }


def _local_weights(model: ThreeTerms, weights: Floats, targets: Ints, sources: Ints) -> LagWeights:
    lags, variables = model.lags, len(model.baseline.traits.rooted)
    location, variable = np.divmod(targets, variables)
    source_location, source_variable = np.divmod(
        np.broadcast_to(sources, (len(targets), sources.shape[1])), variables
    )
    near_spans = len(NEAR_EDGES) - 1
    sizes = [
        lags.own_count,
        lags.neighbours.weights.shape[1] * near_spans,
        len(COMMON_EDGES) - 1,
        lags.mixes.shape[1] * near_spans,
    ]
    _, on_near, on_common, on_mixes, _ = np.split(weights, np.cumsum(sizes), 1)
    by_neighbour = lags.neighbours.weights[location].transpose(0, 2, 1) @ on_near.reshape(
        len(targets), -1, near_spans
    )
    is_neighbour = source_location[:, :, None] == lags.neighbours.index[location][:, None]
    result = np.repeat(on_common[:, None] / len(lags.neighbours.index), sources.shape[1], 1)
    result[..., :near_spans] += is_neighbour @ by_neighbour
    result *= (source_variable == variable[:, None])[..., None]
    if lags.mixes.size:
        by_variable = lags.mixes[source_variable] @ on_mixes.reshape(len(targets), -1, near_spans)
        result[..., :near_spans] += by_variable * (source_location == location[:, None])[..., None]
    return LagWeights("local", COMMON_EDGES, result)


def _tensor_weights(
    model: ThreeTerms, share: Floats, targets: Ints, sources: Ints, ahead: int
) -> LagWeights:
    term = model.tensor
    lower, upper, along = (side[0] for side in between(term.horizons, np.array([ahead])))
    core, (inputs, outputs, slices) = term.weights[-1]
    at_horizon = core @ blend(slices[lower], slices[upper], along)
    on_inputs = (term.patterns[targets] * share[:, None]) @ outputs @ at_horizon.T @ inputs.T
    on_patterns = on_inputs.reshape(len(targets), *term.gains.shape) * term.gains
    return LagWeights("tensor", EDGES, term.patterns[sources] @ on_patterns.transpose(0, 2, 1))


def _var_weights(model: PlainVar, targets: Ints, sources: Ints) -> LagWeights:
    core, (inputs, outputs, slices) = model.weights
    location, variable = np.divmod(targets, len(slices))
    source_location, source_variable = np.divmod(
        np.broadcast_to(sources, (len(targets), sources.shape[1])), len(slices)
    )
    mixed = np.einsum("abc,nb,nc->na", core, outputs[location], slices[variable], optimize=True)
    weights = np.einsum(
        "lnka,na->nkl", inputs.reshape(-1, len(outputs), inputs.shape[1])[:, source_location], mixed
    )
    return LagWeights(
        "var",
        tuple(range(model.options.lags + 1)),
        weights * (source_variable == variable[:, None])[..., None],
    )
