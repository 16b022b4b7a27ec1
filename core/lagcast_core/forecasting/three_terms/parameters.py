"""The default model's parameters, and how they are fitted."""

from dataclasses import dataclass, fields, replace

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.baseline.cycles import LEAST_TURNS
from lagcast_core.forecasting.baseline.scaling import Traits
from lagcast_core.forecasting.baseline.term import Baseline, fit_baseline
from lagcast_core.forecasting.baseline.trend import Trend
from lagcast_core.forecasting.linear.folds import Folds, anchor_horizons
from lagcast_core.forecasting.linear.lags import Lags, choose_mixes, choose_spans
from lagcast_core.forecasting.linear.local_filter import LocalFilter
from lagcast_core.forecasting.linear.neighbours import find_neighbours
from lagcast_core.forecasting.linear.panel import PAD, Habits, learn_habits, make_panel
from lagcast_core.forecasting.linear.tensor_term import TensorTerm, fit_tensor_term, tensor_horizons
from lagcast_core.forecasting.three_terms.field import Field
from lagcast_core.forecasting.three_terms.learn_filter import (
    ORIGINS,
    WARM_ORIGINS,
    learn_filter,
    sample_origins,
)
from lagcast_core.forecasting.three_terms.learn_spread import learn_spread
from lagcast_core.forecasting.three_terms.validation import HeldOut, Validation, validate
from lagcast_core.forecasting.uncertainty.spread import Spread
from lagcast_core.history import History


@dataclass(frozen=True)
class ThreeTerms:
    baseline: Baseline
    habits: Habits
    lags: Lags
    local: LocalFilter
    tensor: TensorTerm
    spread: Spread
    folds: Folds
    validation: Validation
    held_out: HeldOut


def fit_three_terms(
    history: History,
    traits: Traits,
    horizon: int,
    previous: ThreeTerms | None,
    keep_neighbours: bool,
) -> ThreeTerms:
    """A warm fit keeps what validation chose for `previous`, which must have the same series."""
    rows, locations, variables = history.values.shape
    rng = np.random.default_rng(rows + int(history.steps[-1]) % 2**31 if previous else 0)
    expected = np.zeros((locations * variables, rows), np.float32)
    departure = np.zeros((len(expected), PAD + rows), np.float32)
    baseline = fit_baseline(
        history, traits, previous.baseline if previous else None, expected, departure[:, PAD:]
    )
    habits, level = learn_habits(departure[:, PAD:], variables)
    panel = make_panel(departure, expected, level, habits, variables)
    if previous:
        lags = (
            previous.lags
            if keep_neighbours
            else replace(previous.lags, neighbours=find_neighbours(history, panel))
        )
        folds, anchors, horizons = previous.folds, previous.local.anchors, previous.tensor.horizons
    else:
        lags = Lags(
            *choose_spans(rows, baseline.seasons, horizon),
            rows >= LEAST_TURNS * history.timeline.cycles().get("year", np.inf),
            choose_mixes(panel),
            find_neighbours(history, panel),
        )
        folds, anchors, horizons = (
            Folds.over(history.steps, horizon),
            anchor_horizons(horizon, rows),
            tensor_horizons(horizon, rows),
        )
    tensor = fit_tensor_term(history, panel, horizons, folds, previous.tensor if previous else None)
    field = Field(history, panel, baseline, habits, lags, tensor)
    origins = sample_origins(field, folds, WARM_ORIGINS if previous else ORIGINS, rng)
    local = learn_filter(field, origins, anchors, previous.local if previous else None)
    spread, trials = learn_spread(
        field, origins, local, horizon, previous.spread if previous else None, rng
    )
    validation, held_out = validate(field, origins, local, trials, horizon)
    return ThreeTerms(baseline, habits, lags, local, tensor, spread, folds, validation, held_out)


def for_locations(terms: ThreeTerms, source: Ints) -> ThreeTerms:
    """The same model for other locations: `source` is each one's old position, or -1 if it is new.

    A new location gets its variable's mean profile and habits, and a spread of zero, which marks
    its scale as unknown.
    """
    variables = len(terms.baseline.traits.rooted)
    known = source >= 0

    def moved(values: Floats, borrow: bool = True) -> Floats:
        by_location = values.reshape(-1, variables, *values.shape[1:])
        filler = by_location.mean(0, keepdims=True).astype(values.dtype) * borrow
        return np.concatenate([by_location, filler])[source].reshape(
            len(source) * variables, *values.shape[1:]
        )

    old = terms.baseline
    scaling = replace(
        old.scaling,
        rooted=np.tile(old.traits.rooted, len(source)),
        **{name: moved(getattr(old.scaling, name)) for name in ("centre", "lowest", "highest")},
        spread=moved(old.scaling.spread, borrow=False),
    )
    seasons = tuple(
        replace(season, shapes=moved(season.shapes.T).T.copy()) for season in old.seasons
    )
    effects = (
        moved(old.effects) if old.effects.size else np.zeros((len(scaling.spread), 0), np.float32)
    )
    baseline = replace(
        old,
        scaling=scaling,
        seasons=seasons,
        effects=effects,
        trend=Trend(moved(old.trend.slope, borrow=False), moved(old.trend.swell, borrow=False)),
    )
    habits = Habits(
        *(
            moved(getattr(terms.habits, f.name), borrow=not f.name.startswith("level"))
            for f in fields(Habits)
        )
    )
    near = terms.lags.neighbours
    position = np.full(len(near.index), -1)
    position[source[known]] = np.flatnonzero(known)
    index = position[near.index[source]]
    weights = near.weights[source] * ((index >= 0) & known[:, None])[:, None]
    return replace(
        terms,
        baseline=baseline,
        habits=habits,
        lags=replace(terms.lags, neighbours=replace(near, index=index.clip(0), weights=weights)),
        tensor=replace(terms.tensor, patterns=moved(terms.tensor.patterns, borrow=False)),
    )
