"""Looks in a first fit's residuals for what it has missed: sharp delays, partners and occasions."""

from collections.abc import Sequence

import numpy as np
from numpy.fft import irfft, rfft

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.effects.design import EffectDesign, by_season, delays
from lagcast_core.forecasting.effects.inputs import read_input
from lagcast_core.forecasting.effects.least_squares import LeastSquares
from lagcast_core.forecasting.effects.occasions import find_occasions
from lagcast_core.forecasting.effects.panel import season_length
from lagcast_core.forecasting.effects.signals import Occasions, Partner, Posted
from lagcast_core.forecasting.moments import blocks, ratio

_LARGEST_RESIDUAL = 8  # standard deviations
_LONGEST_DELAY = 56  # steps, or two seasons if those are longer
_STRETCHES = 24
_LONGEST_STEP = 14  # days, in which an occasion can be found


def with_discoveries(
    fit: LeastSquares, posted: Sequence[Posted], all_series: bool
) -> tuple[EffectDesign, list[Occasions]]:
    """The fit's design with more features, and the occasions among them.

    Partners are looked for only if the fit has `all_series` of its variable.
    """
    design, panel, extent = fit.design, fit.panel, fit.panel.extent
    context, root = extent.context, np.sqrt(panel.weights)
    residuals = ratio(fit.residuals, panel.spread(fit.residuals)).clip(
        -_LARGEST_RESIDUAL, _LARGEST_RESIDUAL
    )
    for signal in posted:
        unusual = panel.unusual(signal.read(extent)) * root
        lags = _sharp_lags(
            unusual, residuals * root, max(_LONGEST_DELAY, 2 * season_length(context))
        )
        design = design.adding(signal, delays((lag, lag) for lag in lags))
        if all_series and read_input(context, signal.name).by_location:
            found = _partners(unusual, residuals * root, extent.locations)
            if (found >= 0).any():
                partner = np.full(len(extent.source), -1)
                partner[extent.series] = np.where(found >= 0, extent.series[found], -1)
                design = design.adding(Partner(signal, partner))

    calendar, weight = context.calendar(), panel.weights.sum(1)
    if not calendar.dated or calendar.days[0] > _LONGEST_STEP:
        return design, []
    pooled = ratio((residuals * panel.weights).sum(1), weight)
    sizes = find_occasions(calendar, extent.rows, pooled, weight, len(extent.series))
    occasions = [Occasions((occasion,)) for occasion in sizes]
    for one in occasions:
        design = design.adding(one)
    # The occasions change the day's or the week's shape in one way, each as far as it is large.
    for is_holiday in (
        (True, False) if season_length(context) > 1 and calendar.daily_or_finer else ()
    ):
        if chosen := {k: size for k, size in sizes.items() if k.anchor.is_holiday == is_holiday}:
            design = design.adding(Occasions(tuple(chosen), tuple(chosen.values())), by_season([]))
    return design, occasions


def _sharp_lags(signal: Floats, residuals: Floats, longest: int) -> list[int]:
    """The delays at which the signal's innovations go with the residuals, beyond chance."""
    lags = np.arange(2, min(longest, len(signal) // 4) + 1)
    if len(lags) < 4:
        return []
    memory = ratio((signal[1:] * signal[:-1]).sum(), (signal**2).sum())
    news, errors = (x[1:] - memory * x[:-1] for x in (signal, residuals))
    size = len(news) + lags[-1]
    products = irfft((rfft(errors, size, 0) * rfft(news, size, 0).conj()).sum(1), size)[lags]
    white = np.sqrt(((news**2).sum(0) * (errors**2).mean(0)).sum())
    noise = max(white, 1.5 * np.median(np.abs(products)))
    strongest = np.argsort(-np.abs(products))[: hp.MOST_SHARP_LAGS]
    return [int(lags[k]) for k in strongest if abs(products[k]) > hp.SHARP_LAG_SCORE * noise]


def _partners(signal: Floats, residuals: Floats, locations: Ints) -> Ints:
    """For each series, the one at another location whose signal goes most with it, or -1."""
    stretches = blocks(len(signal), -(-len(signal) // _STRETCHES))
    total, squares = np.zeros((2, len(locations), len(locations)), np.float32)
    for rows in stretches:
        total += (products := residuals[rows].T @ signal[rows])
        squares += products**2
    white = np.outer((residuals**2).mean(0), (signal**2).sum(0))
    scores = ratio(total**2, np.maximum(squares - total**2 / _STRETCHES, white))
    scores *= locations[:, None] != locations
    return np.where(scores.max(1) > 2 * np.log(len(locations)) + 16, scores.argmax(1), -1)
