"""How forecast errors move together, across series and steps: a Gaussian copula from past errors.

Each series and step is a unit vector over N past origins, holding its errors there. The inner
product of two such vectors is their correlation, so no matrix over all pairs is ever formed.
"""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtri

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, SCORES, Distribution
from lagcast_core.forecasting.moments import ratio, spaced

if TYPE_CHECKING:
    from lagcast_core.forecasting.model import PlacedModel

ORIGINS = 256
_MOST_ROWS = 2000
_MOST_AHEAD = 250
_RECENT = 6  # lags averaged for the second of the two regressors
_SURVEYED_SERIES = 16
_DOUBT = 5  # horizons' worth of a record that earn half of the trust in it
_TOLERANCE = 1.25  # by which a forecast may be wider than past errors, and mean nothing by it
_EXCESS = 2  # times wider still, from where it is worth the work of reordering the paths


class Errors(NamedTuple):
    vectors: Floats  # ORIGINS x H x S
    size: Floats  # H x S: their root mean square in the user's units, or infinite if unknown


def past_errors(model: "PlacedModel", horizon: int, series: Ints) -> Errors:
    """Those of a small regression on each series' own past, as lasting as the model's have been.

    That is far cheaper than the full model, and has much the same part in common.
    """
    vectors, size = _regression_errors(model.context, horizon, series)
    if share := model.context.once("lasting share", lambda: _lasting_share(model)):
        vectors = _unit(
            (1 - share) ** 0.5 * vectors + share**0.5 * _lasting(model.context, vectors)
        )
    return Errors(vectors, size)


def sample_paths(distribution: Distribution, errors: Errors, mixer: Floats) -> Floats:
    """Draws x H x S.

    What a forecast allows beyond any past error is a change of level or trend. That lasts, so it
    must not be drawn afresh at each step, or some step would nearly always have it.
    """
    vectors, size = errors
    scores = (mixer @ vectors.reshape(ORIGINS, -1)).reshape(-1, *vectors.shape[1:])
    gaps = distribution.knots - distribution.knots[MEDIAN]
    with np.errstate(invalid="ignore"):
        usual = np.fmax(
            _TOLERANCE * np.abs(SCORES)[:, None, None] * size,
            np.abs(gaps[:, :1]) * ratio(size, size[:1]),
        )
    if (wide := (np.abs(gaps) > _EXCESS * usual).any((0, 1))).any():
        gaps, usual, passing = gaps[..., wide], usual[..., wide], scores[..., wide]
        usual = gaps.clip(-usual, usual)
        # Between a random walk, and a jump or a slope that is settled at once.
        fading = np.arange(1, len(size) + 1, dtype=np.float32)[:, None] ** -0.5
        walk = (fading * vectors[..., wide]).cumsum(1)
        lasting = ratio((fading * passing).cumsum(1), _length(walk))
        lasting = np.roll(lasting, 1, 0)  # another draw's, which is independent
        beyond = np.sign(gaps) * np.sqrt(np.abs(gaps - usual)) * np.sqrt(np.abs(gaps + usual))
        tie_break = 1e-3 * size[:, wide] * passing
        order = np.argsort(_at(usual, passing) + _at(beyond, lasting) + tie_break, 0)
        ranked = ndtri((np.arange(len(mixer)) + 0.5) / len(mixer))
        np.put_along_axis(passing, order, ranked[:, None, None], 0)
        scores[..., wide] = passing
    return distribution.draw(scores)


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


def _regression_errors(context: Context, horizon: int, series: Ints) -> Errors:
    origins, span, reach = _origins(context)
    vectors = np.zeros((ORIGINS, horizon, len(series)), np.float32)
    size = np.full(vectors.shape[1:], np.inf)
    if reach >= 3:
        past = np.nan_to_num(context.departures(slice(-span, None), series))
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
    return Errors(vectors, size)


def _continued(errors: Floats, memory: Floats, horizon: int) -> Floats:
    """Past their reach: other origins' errors, on top of what is remembered of the last one."""
    parts, random = [errors], np.random.default_rng(0)
    while len(parts) * errors.shape[1] < horizon:
        parts.append(errors[random.permutation(len(errors))] + memory * parts[-1][:, -1:])
    return np.hstack(parts)[:, :horizon]


def _lasting(context: Context, vectors: Floats) -> Floats:
    """A random walk of other origins' errors, which keeps what the series have in common."""
    walk, count = _unit(vectors.cumsum(1)), len(_origins(context)[0])
    walk[-count:] = np.roll(walk[-count:], count // 2, 0)
    return walk


def _lasting_share(model: "PlacedModel") -> float:
    """Of `_lasting`, for the steps of one forecast to err together as in the model's record.

    The regression knows the level and the seasons of its whole span, which no model did.
    """
    if model.model is None or (horizon := model.model.horizon) < 2:
        return 0.0
    context, record = model.context, model.model.record.renumbered(model.source)
    outcome, (mean, low, high) = record.outcomes(context), record.served
    known = np.isfinite(outcome) & (high > low)
    if not known.any():
        return 0.0
    errors = ((outcome - mean)[known] / (high - low)[known]).clip(-1, 1)
    origin, series = record.origin_step[known].astype(np.int64), record.series[known]
    forecast = np.unique(origin * len(model.source) + series, return_inverse=True)[1]
    sums, squares, cells = (np.bincount(forecast, part) for part in (errors, errors**2, None))
    recorded = (sums @ sums - squares.sum()) / max(squares @ (cells - 1), 1e-9)

    def along(vectors: Floats) -> float:
        return float(np.mean(_length(vectors.sum(1)) ** 2 - horizon) / (horizon * (horizon - 1)))

    series = np.unique(series)
    surveyed = series[spaced(len(series), _SURVEYED_SERIES)]
    vectors = _regression_errors(context, horizon, surveyed).vectors
    evidence = (np.ptp(origin) + 1) / horizon * np.sqrt(len(series))
    missing = (recorded - along(vectors)) * evidence / (evidence + _DOUBT)
    return float(
        np.clip(missing / max(along(_lasting(context, vectors)) - along(vectors), 1e-3), 0, 0.8)
    )


def _at(knots: Floats, scores: Floats) -> Floats:
    free = np.array(np.inf)
    return Distribution(knots[MEDIAN], knots, -free, free, np.array(False)).draw(scores)


def _length(vectors: Floats) -> Floats:
    length: Floats = np.sqrt(np.einsum("n...,n...->...", vectors, vectors))
    return length


def _unit(vectors: Floats) -> Floats:
    return ratio(vectors, _length(vectors))
