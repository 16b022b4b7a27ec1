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
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, Q01, Q10, Q90, Q99, SCORES
from lagcast_core.forecasting.distribution.replays import past_cycles, replay_spikes
from lagcast_core.forecasting.moments import blocks, intraclass, ratio, spaced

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
_EXCESS = 2  # times wider still, from where a tail is taken to be one lasting event
_SPIKE = 8  # times the shorter side of the 80% interval
_TAIL = Q10 + 1  # levels on each side that may be
_TAIL_STARTS = np.r_[np.inf, -SCORES[1 : _TAIL + 1]]  # by how many of them are
_RUN = 32  # steps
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
    spike: Floats  # S: the largest passing error that the past makes plausible, or infinity
    cycles: Floats  # cycles x H x S, for paths to replay


def past_errors(context: Context, horizon: int, series: Ints) -> Errors:
    """Those of a small regression on each series' own past.

    That is far cheaper than the full model, and has much the same part in common.
    """
    span = min(context.rows, _MOST_ROWS)
    reach = min(_MOST_AHEAD, span // 4)
    origins = spaced(span - reach, ORIGINS)
    vectors = np.zeros((len(series), horizon, ORIGINS), np.float32)
    size, spike = np.zeros((len(series), horizon)), np.full(len(series), np.inf)
    if reach >= 3:
        past = context.departures(slice(-span, None), series)
        gaps = ~np.isfinite(past)
        readings = span - gaps.sum(0)
        past[gaps | (readings < LEAST_READINGS)] = 0
        largest = np.abs(past).max(0)
        errors = _misses(ratio(past, largest).T.astype(np.float32, "C"), origins, reach, horizon)
        size = length(errors.T).T / np.sqrt(len(origins))
        # One shared spike is not a habit. The first limit is still swollen by it.
        left = size * np.sqrt(len(origins))
        for _ in range(2):
            limit = (3 / np.sqrt(len(origins)) * left[..., None]).astype(np.float32)
            np.maximum(np.minimum(errors, limit, out=errors), -limit, out=errors)
            left = length(errors.T).T
        scale = ratio(np.ones(size.shape, np.float32), left)
        np.multiply(errors, scale[..., None], out=vectors[..., : len(origins)])
        size *= (largest * context.profiles.unit_of(series))[:, None]
        spike = largest * context.profiles.unit_of(series, largest)
        spike *= np.sqrt(_MOST_ROWS / readings.clip(1))  # a short past says little of rare ones
    # With nothing to go by, take a series to be a random walk of its own.
    for at in np.flatnonzero(~size.all(1)):
        steps = np.random.default_rng(int(series[at])).standard_normal(
            (horizon, ORIGINS), np.float32
        )
        vectors[at], size[at], spike[at] = _unit(steps.cumsum(0).T).T, 0, np.inf
    cycles = past_cycles(context, horizon, series)
    return Errors(vectors.T, size.T, np.zeros(size.T.shape), spike, cycles)


def shares_of(model: "PlacedModel") -> Shares:
    return model.context.once("shares", lambda: _shares(model))


def draw_scores(
    knots: Floats, errors: Errors, lasting: float, draws: int
) -> Iterator[tuple[slice, Floats]]:
    """A few series at a time, and each one's paths as standard normal scores: draws x H x S.

    A path's first steps do not depend on the horizon.
    """
    horizon, count = errors.size.shape
    mixer, change = _mixing(draws), _Change.of(knots, errors)
    shares = 1 - (1 - lasting) * (1 - change.share)
    for block in blocks(count, _CACHED_SAMPLES // (draws * horizon)):
        # Series x steps x draws from here on, so that numpy's inner loops are long.
        vectors = errors.vectors[..., block].T
        half: Floats = (vectors.reshape(-1, ORIGINS) @ mixer.T).reshape(*vectors.shape[:2], -1)
        share, low, high, bias = (
            part[:, block].T[..., None].astype(np.float32)
            for part in (shares, change.low, change.high, errors.bias)
        )
        has_tails = np.isfinite(low).any() or np.isfinite(high).any()
        if share.any() or has_tails:
            walk = _walk(half)
            half = _mixed(half, walk, share)
        if bias.any():
            half = np.sqrt(1 - bias) * half + np.sqrt(bias) * np.roll(mixer[:, 0], 2)
        scores = np.concatenate([half, -half], -1)
        if has_tails:
            # A path is in a tail just when an independent walk is. That leaves each step normal.
            walk = np.roll(walk, 1, -1)
            event = np.concatenate([walk, -walk], -1)
            in_tail = (np.minimum(scores, event) < low) | (np.maximum(scores, event) > high)
            np.copyto(scores, event, where=in_tail)
        replay_spikes(scores, errors.cycles[..., block], *change.spikes[..., block])
        yield block, scores.T


class _Change(NamedTuple):
    """H x S: where a forecast allows far more than any past error, as for a new level or trend.

    That doubt is about one lasting event. Were it drawn afresh at each step, some step would have
    the event for sure. But where past cycles had a spike at that phase, paths replay those.
    """

    share: Floats  # of the variance in the middle of the distribution
    low: Floats  # the scores beyond which a tail is all such doubt, or infinity
    high: Floats
    spikes: Floats  # 2 x H x S: the least past dip and peak that would explain a tail, or infinity

    @classmethod
    def of(cls, knots: Floats, errors: Errors) -> "_Change":
        gaps, size = np.abs(knots - knots[MEDIAN]), errors.size
        # What passes is as large as past errors, with the tails of the forecast's first step.
        tails = np.minimum(gaps[:, :1] * ratio(size, size[:1]), errors.spike)
        usual = np.maximum(_TOLERANCE * np.abs(SCORES)[:, None, None] * size, tails)
        usual = np.where(size > 0, usual, gaps)
        width, passing = gaps[Q10] + gaps[Q90], usual[Q10] + usual[Q90]
        share = (width > 0) - ratio(np.minimum(passing, width), width) ** 2
        wide = gaps > _EXCESS * usual
        sides = np.stack([wide[:_TAIL], wide[::-1][:_TAIL]], 1)  # from the outside in
        low, high = _TAIL_STARTS[np.logical_and.accumulate(sides).sum(0)]
        # A spike reaches half way into such a tail, and is far beyond the noise on the calm side.
        spikes = np.maximum(gaps[[Q01, Q99]] / 2, _SPIKE * np.minimum(gaps[Q10], gaps[Q90]))
        return cls(share, -low, high, np.where(sides[Q01:].any(0), spikes, np.inf))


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


def _walk(steps: Floats) -> Floats:
    """Of S x H x N: the running sums over H, each with the length of one step.

    Later steps count less, so it lies between a random walk and a change that is settled at once.
    """
    count, horizon, draws = steps.shape
    padded = np.zeros((count, -(-horizon // _RUN), min(horizon, _RUN), draws), np.float32)
    sums = padded.reshape(count, -1, draws)[:, :horizon]
    np.multiply(steps, np.arange(1, horizon + 1, dtype=np.float32)[:, None] ** -0.5, out=sums)
    # numpy's cumsum is slow along any axis but the last, so runs of steps are summed side by side.
    for step in range(1, padded.shape[2]):
        padded[:, :, step] += padded[:, :, step - 1]
    padded[:, 1:] += padded[:, :-1, -1:].cumsum(1)
    return _as_long_as(sums, steps)


def _mixed(passing: Floats, walk: Floats, share: Floats | float) -> Floats:
    """S x H x N. That share of the variance is the walk of other draws, which is independent."""
    mixed = np.roll(walk, walk.shape[-1] // 2, -1)
    mixed *= share**0.5
    mixed += (1 - share) ** 0.5 * passing
    return _as_long_as(mixed, passing)


def _as_long_as(vectors: Floats, others: Floats) -> Floats:
    """In place, along the last axis."""
    vectors *= np.sqrt(ratio(np.vecdot(others, others), np.vecdot(vectors, vectors)))[..., None]
    return vectors


def _with_lasting(vectors: Floats, share: float) -> Floats:
    return _mixed(vectors.T, _walk(vectors.T), share).T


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


def length(vectors: Floats) -> Floats:
    length: Floats = np.sqrt(np.einsum("n...,n...->...", vectors, vectors))
    return length


def _unit(vectors: Floats) -> Floats:
    return ratio(vectors, length(vectors))
