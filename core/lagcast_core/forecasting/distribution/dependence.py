"""How forecast errors move together, across series and steps: a Gaussian copula from past errors.

Each series and step is a unit vector over N past origins, holding its errors there. The inner
product of two such vectors is their correlation, so no matrix over all pairs is ever formed.
"""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import LEAST_READINGS, Context
from lagcast_core.forecasting.distribution.quantiles import (
    MEDIAN,
    SCORES,
    Distribution,
    normal_scores,
)
from lagcast_core.forecasting.moments import blocks, interpolation, ratio, spaced

if TYPE_CHECKING:
    from lagcast_core.forecasting.model import PlacedModel

ORIGINS = 256
_MOST_ROWS = 2000
_MOST_AHEAD = 250
_RECENT = 6  # lags averaged for the second of the two regressors
_SURVEYED_SERIES = 24
_DOUBT = 5  # horizons' worth of a record that earn half of the trust in it
_MOST_SHARE = 0.8
_TOLERANCE = 1.25  # by which a forecast may be wider than past errors, and mean nothing by it
_EXCESS = 2  # times wider still, from where it is worth the work of reordering the paths
_GRID, _TIE_BREAK = np.linspace(SCORES[0], SCORES[-1], 64), 1e-3
_CACHED_SAMPLES = 1 << 17  # drawn at a time, so that they stay in the processor's cache


class Shares(NamedTuple):
    """By which the regression's errors are mixed with others, to go together as a model's did."""

    lasting: float = 0.0  # it knows the level and the seasons of its whole span, as no model did
    apart: float = 0.0  # what series have in common is partly foreseen, as from inputs
    bias: float = 0.0  # a slight one in all series does not average out in their total


class Errors(NamedTuple):
    vectors: Floats  # ORIGINS x H x S
    size: Floats  # H x S: their root mean square in the user's units, or infinite if unknown
    series: Ints
    shares: Shares


def past_errors(model: "PlacedModel", horizon: int, series: Ints) -> Errors:
    """Those of a small regression on each series' own past, corrected by the model's record.

    That is far cheaper than the full model, and has much the same part in common.
    """
    vectors, size = _regression_errors(model.context, horizon, series)
    shares = model.context.once("shares", lambda: _shares(model))
    return Errors(_with_lasting(model.context, vectors, shares.lasting), size, series, shares)


def sample_paths(distribution: Distribution, errors: Errors, mixer: Floats) -> Floats:
    """Draws x H x S."""
    horizon, count = distribution.mean.shape
    paths, (_, apart, bias) = np.empty((len(mixer), horizon, count)), errors.shares
    for block in blocks(count, _CACHED_SAMPLES // (len(mixer) * horizon)):
        vectors, series, part = (
            errors.vectors[..., block],
            errors.series[block],
            distribution[block],
        )
        scores = (mixer @ vectors.reshape(ORIGINS, -1)).reshape(-1, *vectors.shape[1:])
        if apart:  # each series takes that share from another draw
            draws = (np.arange(len(mixer))[:, None] + 1 + 37 * series % (len(mixer) - 1)) % len(
                mixer
            )
            scores = (1 - apart) ** 0.5 * scores + apart**0.5 * scores[
                draws, :, range(len(series))
            ].mT
        if bias:
            scores = (1 - bias) ** 0.5 * scores + bias**0.5 * np.roll(mixer[:, :1, None], 2, 0)
        _let_changes_last(scores, part.knots, vectors, errors.size[:, block])
        paths[..., block] = part.draw(scores)
    return paths


def _let_changes_last(scores: Floats, knots: Floats, vectors: Floats, size: Floats) -> None:
    """Reorder each step's draws, in place, where a forecast allows far more than any past error.

    That is a change of level or trend. Were it drawn afresh at each step, some step would have it.
    """
    gaps = knots - knots[MEDIAN]
    with np.errstate(invalid="ignore"):
        usual = np.fmax(
            _TOLERANCE * np.abs(SCORES)[:, None, None] * size,
            np.abs(gaps[:, :1]) * ratio(size, size[:1]),
        )
    if not (wide := (np.abs(gaps) > _EXCESS * usual).any((0, 1)) & size.all(0)).any():
        return
    gaps, usual = ((part[..., wide] / size[:, wide]).clip(-1e15, 1e15) for part in (gaps, usual))
    usual, passing = gaps.clip(-usual, usual), scores[..., wide]
    beyond = np.sign(gaps) * np.sqrt(gaps**2 - usual**2)
    # Between a random walk, and a jump or a slope that is settled at once.
    fading = np.arange(1, len(size) + 1, dtype=np.float32)[:, None] ** -0.5
    lasting = ratio((fading * passing).cumsum(1), _length((fading * vectors[..., wide]).cumsum(1)))
    lasting = np.roll(lasting, 1, 0)  # another draw's, which is independent
    rough = _roughly(usual, passing) + _roughly(beyond, lasting) + _TIE_BREAK * passing
    order = np.argsort(np.ascontiguousarray(rough.T))
    ranked = np.empty(order.shape, np.float32)
    np.put_along_axis(
        ranked, order, normal_scores((np.arange(len(scores)) + 0.5) / len(scores)), -1
    )
    scores[..., wide] = ranked.T


def block_size(horizon: int) -> int:
    """How many series to hold vectors or paths for at a time."""
    return max(1, 6000 // horizon)


@cache
def mixing(draws: int) -> Floats:
    """Draws x ORIGINS standard normal numbers, with no chance correlation and in mirrored pairs."""
    half = np.linalg.qr(np.random.default_rng(0).standard_normal((draws // 2, ORIGINS)))[0]
    return np.vstack([half, -half], dtype=np.float32) * np.float32(np.sqrt(draws // 2))


def _origins(context: Context) -> tuple[Ints, int, int]:
    """Rows among the newest so many, and how many steps follow each of them."""
    span = min(context.rows, _MOST_ROWS)
    reach = min(_MOST_AHEAD, span // 4)
    return spaced(span - reach, ORIGINS), span, reach


def _regression_errors(context: Context, horizon: int, series: Ints) -> tuple[Floats, Floats]:
    origins, span, reach = _origins(context)
    vectors = np.zeros((ORIGINS, horizon, len(series)), np.float32)
    size = np.full(vectors.shape[1:], np.inf)
    if reach >= 3:
        past = context.departures(slice(-span, None), series)
        past = np.nan_to_num(past) * (np.isfinite(past).sum(0) >= LEAST_READINGS)
        largest = np.abs(past).max(0)
        past = ratio(past, largest).astype(np.float32)
        later = past[origins[:, None] + 1 + np.arange(min(horizon, reach))]
        later -= later.mean(0)
        latest = past[origins]
        recent = past[(origins[:, None] - np.arange(_RECENT)).clip(0)].mean(1)
        latest = _unit(latest - latest.mean(0))
        memory = np.einsum("ns,nhs->hs", latest, _unit(later)) if horizon > reach else None
        recent -= recent.mean(0) + latest * (latest * recent).sum(0)
        for regressor in (latest, _unit(recent)):
            later -= regressor[:, None] * np.einsum("ns,nhs->hs", regressor, later)
        if memory is not None:
            later = _continued(later, memory.clip(0), horizon)
        size = _length(later) / np.sqrt(len(origins)) * largest * context.profiles.unit[series]
        limit = 3 / np.sqrt(len(origins))  # one shared spike is not a habit
        vectors[-len(origins) :] = _unit(_unit(later).clip(-limit, limit))
    # With nothing to go by, take a series to be a random walk of its own.
    for column in np.flatnonzero(~vectors.any(0).all(0)):
        steps = np.random.default_rng(int(series[column])).standard_normal((horizon, ORIGINS))
        vectors[:, :, column], size[:, column] = _unit(steps.cumsum(0).T), np.inf
    return vectors, size


def _continued(errors: Floats, memory: Floats, horizon: int) -> Floats:
    """Past their reach: other origins' errors, on top of what is remembered of the last one."""
    parts, random = [errors], np.random.default_rng(0)
    while len(parts) * errors.shape[1] < horizon:
        parts.append(errors[random.permutation(len(errors))] + memory * parts[-1][:, -1:])
    return np.hstack(parts)[:, :horizon]


def _with_lasting(context: Context, vectors: Floats, share: float) -> Floats:
    """That share is a random walk of other origins' errors, in which series move together."""
    if not share:
        return vectors
    walk, count = _unit(vectors.cumsum(1)), len(_origins(context)[0])
    walk[-count:] = np.roll(walk[-count:], count // 2, 0)
    return _unit((1 - share) ** 0.5 * vectors + share**0.5 * walk)


def _shares(model: "PlacedModel") -> Shares:
    if model.model is None or (horizon := model.model.horizon) < 2:
        return Shares()
    context, record = model.context, model.model.record.renumbered(model.source)
    outcome, (mean, low, high) = record.outcomes(context), record.served
    if not (known := np.isfinite(outcome) & (high > low)).any():
        return Shares()
    misses = ((outcome - mean)[known] / (high - low)[known]).clip(-10, 10)
    errors = misses.clip(-1, 1)
    origin, series = record.origin_step[known].astype(np.int64), record.series[known]
    count, variable = len(model.source), context.ids.variable
    forecasts, forecast = np.unique(origin * count + series, return_inverse=True)
    means = np.bincount(forecast, errors) / np.bincount(forecast)
    along = _correlation(errors, forecast)
    across = _correlation(means, forecasts // count * count + variable[forecasts % count])

    def own_along(vectors: Floats) -> float:
        return float(np.mean(_length(vectors.sum(1)) ** 2 - horizon) / (horizon * (horizon - 1)))

    series, spans = np.unique(series), (np.ptp(origin) + 1) / horizon
    surveyed = series[np.argsort(variable[series], kind="stable")]
    surveyed = surveyed[spaced(len(series), _SURVEYED_SERIES)]
    vectors = _regression_errors(context, horizon, surveyed)[0]
    least, most = own_along(vectors), own_along(_with_lasting(context, vectors, 1))
    evidence = spans * np.sqrt(len(series))
    lasting = (along - least) / max(most - least, 1e-3) * evidence / (evidence + _DOUBT)
    lasting = float(np.clip(np.nan_to_num(lasting), 0, _MOST_SHARE))
    recorded = spaced(horizon, round(len(errors) / len(means)))  # means of fewer steps agree less
    sums = _unit(_with_lasting(context, vectors, lasting)[:, recorded].sum(1))
    own = _correlation(
        sums.ravel(), (np.arange(ORIGINS)[:, None] * count + variable[surveyed]).ravel()
    )
    apart = (own - max(across, 0)) / max(own, 0.05) * spans / (spans + _DOUBT)
    # Errors that go together leave some mean by chance.
    bias = _correlation(misses, variable[record.series[known]]) - np.fmax(across, 0) * along / max(
        spans, 1
    )
    return Shares(lasting, *np.nan_to_num([apart, bias]).clip(0, _MOST_SHARE).tolist())


def _correlation(errors: Floats, groups: Ints) -> float:
    """Between those of one group, not centred. NaN if no group has two."""
    group = np.unique(groups, return_inverse=True)[1]
    sums, squares, sizes = (np.bincount(group, part) for part in (errors, errors**2, None))
    pairs = squares @ (sizes - 1)
    return float((sums @ sums - squares.sum()) / pairs) if pairs else np.nan


def _roughly(knots: Floats, scores: Floats) -> Floats:
    """The values at the nearest scores of a grid, which is quicker than drawing them."""
    table = np.tensordot(interpolation(SCORES, _GRID), knots.astype(np.float32), 1)
    spacing = np.float32(_GRID[1] - _GRID[0])
    nearest = (scores / spacing + len(_GRID) / 2).astype(np.int32).clip(0, len(_GRID) - 1)
    cells = np.arange(table[0].size, dtype=np.int32).reshape(table.shape[1:])
    values: Floats = table.take(nearest * cells.size + cells)
    return values


def _length(vectors: Floats) -> Floats:
    length: Floats = np.sqrt(np.einsum("n...,n...->...", vectors, vectors))
    return length


def _unit(vectors: Floats) -> Floats:
    return ratio(vectors, _length(vectors))
