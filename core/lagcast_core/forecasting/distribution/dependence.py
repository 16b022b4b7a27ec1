"""How forecast errors move together, across series and steps: a Gaussian copula from past errors.

Each series and step is a unit vector over N past origins, holding its errors there. The inner
product of two such vectors is their correlation, so no matrix over all pairs is ever formed.
"""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import LEAST_READINGS, Context
from lagcast_core.forecasting.distribution.quantiles import (
    MEDIAN,
    SCORES,
    even_scores,
)
from lagcast_core.forecasting.moments import blocks, interpolation, intraclass, ratio, spaced

if TYPE_CHECKING:
    from lagcast_core.forecasting.model import PlacedModel

ORIGINS = 256
DRAWS = 2 * ORIGINS
_MOST_ROWS = 2000
_MOST_AHEAD = 250
_RECENT = 6  # lags averaged for the second of the two regressors
_SURVEYED_SERIES = 24
_DOUBT = 5  # horizons' worth of a record that earn half of the trust in it
_MOST_SHARE = 0.8
_ROUNDING = 1e-5  # a regressor with no more than this share of its own adds nothing
_TOLERANCE = 1.25  # by which a forecast may be wider than past errors, and mean nothing by it
_EXCESS = 2  # times wider still, from where it is worth the work of reordering the paths
_LEAD = 1.5  # the weight in that order of what lasts, against what passes
_GRID, _TIE_BREAK = np.linspace(SCORES[0], SCORES[-1], 64), 1e-3
_CACHED_CELLS = 3072
_CACHED_SAMPLES = 1 << 17  # drawn at a time, so that they stay in the processor's cache


class Shares(NamedTuple):
    """By which the regression's errors are mixed with others, to go together as a model's did."""

    lasting: float = 0.0  # it knows the level and the seasons of its whole span, as no model did
    apart: float = 0.0  # what series have in common is partly foreseen, as from inputs


class Errors(NamedTuple):
    vectors: Floats  # ORIGINS x H x S
    size: Floats  # H x S: their root mean square in the user's units, or zero if unknown
    bias: Floats  # H x S: the share of a forecast's variance that is the same at all steps


def past_errors(context: Context, horizon: int, series: Ints) -> Errors:
    """Those of a small regression on each series' own past.

    That is far cheaper than the full model, and has much the same part in common.
    """
    span = min(context.rows, _MOST_ROWS)
    reach = min(_MOST_AHEAD, span // 4)
    origins = spaced(span - reach, ORIGINS)
    vectors = np.zeros((len(series), horizon, ORIGINS), np.float32)
    size = np.zeros((len(series), horizon))
    if reach >= 3:
        past = context.departures(slice(-span, None), series)
        gaps = ~np.isfinite(past)
        past[gaps | (span - gaps.sum(0) < LEAST_READINGS)] = 0
        largest = np.abs(past).max(0)
        errors = _misses(ratio(past, largest).T.astype(np.float32, "C"), origins, reach, horizon)
        size = length(errors.T).T / np.sqrt(len(origins))
        limit = 3 * size[..., None].astype(np.float32)  # one shared spike is not a habit
        np.maximum(np.minimum(errors, limit, out=errors), -limit, out=errors)
        scale = ratio(np.ones(size.shape, np.float32), length(errors.T).T)
        np.multiply(errors, scale[..., None], out=vectors[..., : len(origins)])
        size *= (largest * context.profiles.unit[series])[:, None]
    # With nothing to go by, take a series to be a random walk of its own.
    for at in np.flatnonzero(~size.all(1)):
        steps = np.random.default_rng(int(series[at])).standard_normal(
            (horizon, ORIGINS), np.float32
        )
        vectors[at], size[at] = _unit(steps.cumsum(0).T).T, 0
    return Errors(vectors.T, size.T, np.zeros(size.T.shape))


def shares_of(model: "PlacedModel") -> Shares:
    return model.context.once("shares", lambda: _shares(model))


def draw_scores(
    knots: Floats, errors: Errors, lasting: float, draws: int
) -> Iterator[tuple[slice, Floats]]:
    """A few series at a time, and each one's paths as standard normal scores: draws x H x S."""
    horizon, count = errors.size.shape
    mixer = _mixing(draws)
    for block in blocks(count, _CACHED_SAMPLES // (draws * horizon)):
        vectors = _with_lasting(errors.vectors[..., block], lasting)
        half = (mixer @ vectors.reshape(ORIGINS, -1)).reshape(-1, *vectors.shape[1:])
        if (bias := errors.bias[:, block].astype(np.float32)).any():
            half = np.sqrt(1 - bias) * half + np.sqrt(bias) * np.roll(mixer[:, :1, None], 2, 0)
        scores = np.concatenate([half, -half])
        _let_changes_last(scores, knots[..., block], vectors, errors.size[:, block])
        yield block, scores


def _let_changes_last(scores: Floats, knots: Floats, vectors: Floats, size: Floats) -> None:
    """Reorder each step's draws, in place, where a forecast allows far more than any past error.

    That is a change of level or trend. Were it drawn afresh at each step, some step would have it.
    """
    gaps = knots - knots[MEDIAN]
    usual = np.maximum(
        _TOLERANCE * np.abs(SCORES)[:, None, None] * size,
        np.abs(gaps[:, :1]) * ratio(size, size[:1]),
    )
    # From the first such step on, so that the steps before it do not depend on the horizon.
    changed = np.logical_or.accumulate((np.abs(gaps) > _EXCESS * usual)[1:-1].any(0))
    if not (wide := changed[-1] & size.all(0)).any():
        return
    gaps, usual = ((part[..., wide] / size[:, wide]).clip(-1e15, 1e15) for part in (gaps, usual))
    usual, passing = gaps.clip(-usual, usual), scores[..., wide]
    beyond = np.sign(gaps) * np.sqrt(gaps**2 - usual**2)
    # Between a random walk, and a jump or a slope that is settled at once.
    fading = np.arange(1, len(size) + 1, dtype=np.float32)[:, None] ** -0.5
    lasting = ratio((fading * passing).cumsum(1), length((fading * vectors[..., wide]).cumsum(1)))
    lasting = np.roll(lasting, 1, 0)  # another draw's, which is independent
    rough = _roughly(usual, passing) + _LEAD * _roughly(beyond, lasting) + _TIE_BREAK * passing
    order = np.argsort(np.ascontiguousarray(rough.T))
    ranked = np.empty(order.shape, np.float32)
    np.put_along_axis(ranked, order, even_scores(len(scores)), -1)
    scores[..., wide] = np.where(changed[:, wide], ranked.T, passing)


def block_size(horizon: int) -> int:
    """How many series to hold vectors for at a time, so that they stay in the cache."""
    return int(np.clip(_CACHED_CELLS // horizon, 1, 256))


@cache
def _mixing(draws: int) -> Floats:
    """Half the draws x ORIGINS standard normal numbers, with no chance correlation."""
    half = np.linalg.qr(np.random.default_rng(0).standard_normal((draws // 2, ORIGINS))).Q
    return np.asarray(half * np.sqrt(draws // 2), np.float32)


def _misses(past: Floats, origins: Ints, reach: int, horizon: int) -> Floats:
    """S x H x origins, of S x T departures. Only `reach` steps follow every origin."""
    later = past.take(origins + 1 + np.arange(min(horizon, reach))[:, None], 1)
    latest = past.take(origins, 1)
    recent = past.take((origins - np.arange(_RECENT)[:, None]).clip(0), 1).mean(1)
    basis = np.stack([np.ones_like(latest), latest, recent], 1)
    for done, regressor in enumerate(basis.swapaxes(0, 1)):  # made orthonormal, in place
        before = length(regressor.T)
        regressor -= (regressor[:, None] @ basis[:, :done].mT @ basis[:, :done])[:, 0]
        left = length(regressor.T)
        regressor *= ratio(np.ones_like(left), left * (left > _ROUNDING * before))[:, None]
    slopes = later @ basis.mT
    later -= slopes @ basis
    # Farther on: other origins' errors, on top of what is remembered of the last one.
    parts = [later]
    for turn in range(1, -(-horizon // reach)):
        spread = np.hypot(length(later.T).T, length(slopes[..., 1:].T).T)
        memory = ratio(slopes[..., 1], spread).clip(0)[..., None]
        others = later[..., np.random.default_rng(turn).permutation(len(origins))]
        parts.append(others + memory * parts[-1][:, -1:])
    return np.hstack(parts)[:, :horizon] if parts[1:] else later


def _with_lasting(vectors: Floats, share: float) -> Floats:
    """That share is a random walk of other origins' errors."""
    if not share:
        return vectors
    walk = np.roll(_unit(vectors.cumsum(1)), ORIGINS // 2, 0)
    return _unit((1 - share) ** 0.5 * vectors + share**0.5 * walk)


def _shares(model: "PlacedModel") -> Shares:
    if model.model is None or model.model.record is None or (horizon := model.model.horizon) < 2:
        return Shares()
    context, record = model.context, model.model.record.renumbered(model.source)
    outcome, (mean, low, high) = record.outcomes(context), record.served
    if not (known := np.isfinite(outcome) & (high > low)).any():
        return Shares()
    errors = ((outcome - mean)[known] / (high - low)[known]).clip(-1, 1)
    origin, series = record.origin_step[known].astype(np.int64), record.series[known]
    count, variable = len(model.source), context.ids.variable
    forecasts, forecast = np.unique(origin * count + series, return_inverse=True)
    means = np.bincount(forecast, errors) / np.bincount(forecast)
    along = intraclass(errors, forecast)
    across = intraclass(means, forecasts // count * count + variable[forecasts % count])

    def own_along(vectors: Floats) -> float:
        return float(np.mean(length(vectors.sum(1)) ** 2 - horizon) / (horizon * (horizon - 1)))

    series, spans = np.unique(series), (np.ptp(origin) + 1) / horizon
    surveyed = series[np.argsort(variable[series], kind="stable")]
    surveyed = surveyed[spaced(len(series), _SURVEYED_SERIES)]
    vectors = past_errors(model.adjusted, horizon, surveyed).vectors
    least, most = own_along(vectors), own_along(_with_lasting(vectors, 1))
    evidence = spans * np.sqrt(len(series))
    lasting = (along - least) / max(most - least, 1e-3) * evidence / (evidence + _DOUBT)
    lasting = float(np.clip(np.nan_to_num(lasting), 0, _MOST_SHARE))
    recorded = spaced(horizon, round(len(errors) / len(means)))  # means of fewer steps agree less
    sums = _unit(_with_lasting(vectors, lasting)[:, recorded].sum(1))
    own = intraclass(
        sums.ravel(), (np.arange(ORIGINS)[:, None] * count + variable[surveyed]).ravel()
    )
    apart = (own - max(across, 0)) / max(own, 0.05) * spans / (spans + _DOUBT)
    return Shares(lasting, float(np.clip(np.nan_to_num(apart), 0, _MOST_SHARE)))


def _roughly(knots: Floats, scores: Floats) -> Floats:
    """The values at the nearest scores of a grid, which is quicker than drawing them."""
    table = np.tensordot(interpolation(SCORES, _GRID), knots.astype(np.float32), 1)
    spacing = np.float32(_GRID[1] - _GRID[0])
    nearest = (scores / spacing + len(_GRID) / 2).astype(np.int32).clip(0, len(_GRID) - 1)
    cells = np.arange(table[0].size, dtype=np.int32).reshape(table.shape[1:])
    values: Floats = table.take(nearest * cells.size + cells)
    return values


def length(vectors: Floats) -> Floats:
    length: Floats = np.sqrt(np.einsum("n...,n...->...", vectors, vectors))
    return length


def _unit(vectors: Floats) -> Floats:
    return ratio(vectors, length(vectors))
