"""Chooses one variable's form and features on a sample of its series, and then fits them all."""

from collections.abc import Sequence

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting import prior
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.distribution.quantiles import LEVELS
from lagcast_core.forecasting.effects.closures import Closure, find_closures
from lagcast_core.forecasting.effects.design import (
    BENDS,
    LINE,
    EffectDesign,
    by_season,
    curve,
    delays,
    knots_of,
    lasting_curves,
)
from lagcast_core.forecasting.effects.discovery import with_discoveries
from lagcast_core.forecasting.effects.inputs import read_input
from lagcast_core.forecasting.effects.least_squares import LeastSquares
from lagcast_core.forecasting.effects.occasions import moving_feasts
from lagcast_core.forecasting.effects.panel import Panel, season_length
from lagcast_core.forecasting.effects.regression import Regression, adjusted
from lagcast_core.forecasting.effects.signals import (
    CALENDAR,
    Condition,
    Extent,
    GroupMean,
    Holidays,
    Occasions,
    Posted,
    Weekdays,
)
from lagcast_core.forecasting.moments import blocks, joined, ratio, spaced, standardised

_LEAST_ROWS, _LEAST_SERIES, _MOST_SERIES = 400, 8, 512  # in the sample, if there are so many
_BLOCK_VALUES = 1 << 22
_TRIED_ORIGINS = 200  # on which the two forms are compared
_NEGLIGIBLE = 1e-3  # of the residuals' size


def fit_regression(
    context: Context, series: Ints, posted: Sequence[Posted], cells: int
) -> Regression | None:
    """For one variable's series, chosen on about so many cells. None if nothing drives them."""
    rows = min(context.rows, max(cells // min(len(series), _LEAST_SERIES), _LEAST_ROWS))
    whole = Extent(context, range(context.rows - rows, context.rows), series)
    count = int(np.clip(cells // rows, _LEAST_SERIES, _MOST_SERIES))
    sample = whole._replace(series=series[spaced(len(series), count)])
    conditions: list[Condition] = [*posted, *_holidays(context)]
    closures = find_closures(conditions, whole)

    fit, posted = _first_fit(sample, closures, posted)
    multiplicative = fit.panel.multiplicative
    design, occasions = with_discoveries(fit, posted, all_series=count >= len(series))
    if occasions:
        closures = find_closures([*conditions, *occasions], whole)
    if len(design.features) > len(fit.design.features):
        panel = Panel(sample, closures, multiplicative) if occasions else fit.panel
        fit = _pruned(LeastSquares(design, panel).fit_pooled())

    pooled, penalty = fit.weights[0].astype(float), np.full(len(fit.design.features), 1e30)
    if len(series) > 1 and fit.design.features:
        pooled, penalty = fit.fit_mixed()
    used = (fit.sizes > _NEGLIGIBLE) & (bool(posted) or _is_material(fit))
    if not used.any() and not closures:
        return None
    return _for_all(
        whole, fit.design.keeping(used), closures, multiplicative, pooled[used], penalty[used]
    )


def _holidays(context: Context) -> list[Holidays]:
    return [Holidays()] if any(context.history.holidays) else []


def _first_fit(
    extent: Extent, closures: Sequence[Closure], posted: Sequence[Posted]
) -> tuple[LeastSquares, Sequence[Posted]]:
    """Pooled, in the form that forecasts better; and the posted signals that it has tried."""
    values = extent.values
    non_negative = (values < 0).sum() <= 0.01 * (values > 0).sum()
    panel = Panel(extent, closures, multiplicative=bool(non_negative))
    posted = _most_telling(panel, posted)
    fit = LeastSquares(_first_design(extent, posted), panel).fit_pooled()
    # An offset would turn a sparse series' zeros into noise, beside which its sales are outliers.
    if non_negative and posted and (panel.values == 0).sum() < (panel.values > 0).sum():
        additive = LeastSquares(
            fit.design, Panel(extent, closures, multiplicative=False)
        ).fit_pooled()
        if hp.ADDITIVE_HANDICAP * _forecast_loss(additive) < _forecast_loss(fit):
            fit = additive
    return _pruned(fit), posted


def _most_telling(panel: Panel, posted: Sequence[Posted]) -> Sequence[Posted]:
    """Of many signals, those that go most with what is unusual, the strongest first."""
    if len(posted) <= hp.RICH_SIGNALS:
        return posted
    residuals = panel.residuals(None) * panel.weights

    def explained(signal: Posted) -> float:
        unusual = panel.unusual(signal.read(panel.extent))
        squares = (unusual**2 * panel.weights).sum(0)
        return float(ratio((unusual * residuals).sum(0) ** 2, squares).sum())

    return sorted(posted, key=explained, reverse=True)[: hp.MOST_SIGNALS]


def _first_design(extent: Extent, posted: Sequence[Posted]) -> EffectDesign:
    context, design, rows = extent.context, EffectDesign(), len(extent.rows)
    season, seasonal = max(context.season, 4), season_length(context) > 1
    signals: list[Holidays | Posted] = [*_holidays(context), *posted]
    for rank, signal in enumerate(signals):
        values = signal.read(extent)
        knots = knots_of(values[spaced(rows, 2000)][:, spaced(values.shape[1], 16)])
        features = curve(knots)
        if rank < hp.RICH_SIGNALS:
            features += delays(span for span in hp.EFFECT_LAGS if span[1] <= rows // 8)
            if rows >= hp.SEASONS_FOR_SHAPES * season:
                features += lasting_curves(knots, season) + by_season(knots) * seasonal
        design = design.adding(signal, features)
    for one in posted[: hp.RICH_SIGNALS]:
        if read_input(context, one.name).by_location:
            for attribute in list(context.history.groups)[: hp.MOST_ATTRIBUTES]:
                design = design.adding(GroupMean(one, attribute))
    if context.calendar().monthly and seasonal:
        for days in (range(5), range(7), *([day] for day in range(7))):
            design = design.adding(Weekdays(tuple(days)))
        for feast in moving_feasts(context.calendar()):
            design = design.adding(Occasions((feast,)))
    return design


def _forecast_loss(fit: LeastSquares) -> float:
    """Of the base at some past cells, with the fit's effects taken out and put back."""
    values, extent = fit.panel.values, fit.panel.extent
    gain, offset = fit.panel.gains_and_offsets(fit.effects)
    context = extent.context.of_other(adjusted(values, gain, offset), extent.rows)
    random, (rows, count) = np.random.default_rng(0), values.shape
    origins = random.integers(rows // 3, rows - 1, _TRIED_ORIGINS)
    cells = context.sample(random, random.integers(count, size=_TRIED_ORIGINS), origins, 4)
    if not len(cells.series):
        return 0.0
    at = cells.target.clip(max=rows - 1), cells.series
    misses = values[at] - (prior.forecast(context, cells).quantiles * gain[at] + offset[at])
    misses = ratio(misses, standardised(values)[2][cells.series]).clip(-10, 10)[
        :, cells.target < rows
    ]
    return float(np.nansum(misses * (LEVELS[:, None] - (misses < 0))))


def _pruned(fit: LeastSquares) -> LeastSquares:
    """An input's curve stays without a pooled weight too: series may answer it in opposite ways."""
    signals, features = fit.design
    curves = [f.group in (LINE, BENDS) and signals[f.signal].name != CALENDAR for f in features]
    return fit.keeping((fit.weights[0] != 0) | np.array(curves, bool) & (len(fit.weights) > 1))


def _is_material(fit: LeastSquares) -> bool:
    """Whether effects that nobody asked for are worth what they cost the base.

    Taking them out turns counts into fractions, and every forecast needs its past adjusted.
    """
    sizes = ratio(np.abs(fit.panel.unusual(fit.effects)), fit.panel.spread(fit.residuals))
    return bool(np.mean(sizes**2) > hp.MATERIAL_SHARE or np.median(sizes.max(0)) > hp.MATERIAL_SIZE)


def _for_all(
    whole: Extent,
    design: EffectDesign,
    closures: tuple[Closure, ...],
    multiplicative: bool,
    pooled: Floats,
    penalty: Floats,
) -> Regression:
    """Each series' own weights, a few series at a time."""
    series, ids, parts = whole.series, whole.context.ids, []
    for block in blocks(
        len(series), _BLOCK_VALUES // len(whole.rows) // max(len(design.features), 8)
    ):
        panel = Panel(whole._replace(series=series[block]), closures, multiplicative)
        fit = LeastSquares(design, panel).fit_own(pooled, penalty)
        weights = fit.weights.T if multiplicative else fit.weights.T * panel.unit
        parts.append((weights, panel.shapes.astype(np.float16), fit.effects.max(0)))
    weights, shapes, highest = joined(parts)
    # A new series gets the pooled weights, unless they would have to be put into its units.
    weights = np.column_stack([weights, (pooled * multiplicative).astype(weights.dtype)])
    variable, shapes = ids.variables[ids.variable[series[0]]], np.pad(shapes, ((0, 0), (0, 1)))
    return Regression(
        variable,
        series,
        design,
        closures,
        multiplicative,
        weights,
        shapes,
        np.append(highest, highest.max()),
    )
