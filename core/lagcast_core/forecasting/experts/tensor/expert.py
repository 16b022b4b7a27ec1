"""Forecasts each series' departure from its profile directly, at a ladder of horizons.

A ridge regression on the series' own lags comes first. Two low-rank tensor regressions, fitted by
warm-started TPG, learn what it leaves:

- neighbours: the multi-task model of Yu and Liu (2016). Each variable and horizon is a task with
  its own weights on the lags of each kind of neighbour; W is features x horizons x variables.
- patterns: the whole field, reduced to its principal patterns; W is lags x patterns x horizons.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.experts.linear import LagWeights, SolverRun, named_factors
from lagcast_core.forecasting.experts.protocol import Advice, Lesson
from lagcast_core.forecasting.experts.tensor.lags import (
    EDGES,
    OWN_EDGES,
    Lags,
    lags_for,
    variable_means,
)
from lagcast_core.forecasting.experts.tensor.neighbours import Neighbours, find_neighbours
from lagcast_core.forecasting.moments import interpolation, ratio, spaced
from lagcast_core.regression import Tucker, predict_slicewise

_SAMPLES, _PATTERN_ROWS = 25_000, 3000
_MOST_CELLS = 16_000_000  # of the newest rows, that are learnt from
_MOST_TASKS = 64  # more variables than this share their weights
_PATTERNS = 48
_NEIGHBOUR_RANKS, _PATTERN_RANKS = (16, 4, 4), (_PATTERNS, 32, 4)
_RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_BOLDEST = 3.0  # of the prior's standard deviations, that a shift may reach
_MOST_ITERATIONS = 20
_TOLERANCES = {False: 1e-3, True: 0.05}  # of the gain; a warm refit is soon followed by the next


@dataclass(frozen=True)
class Structure:
    """What is chosen now and then, and kept by warm refits."""

    neighbours: Neighbours
    patterns: Floats  # S x q
    ridge: float


@dataclass(frozen=True)
class Fit:
    structure: Structure
    horizons: Ints
    own_edges: Ints
    task: Ints  # S
    own: Floats  # tasks x own spans x (features + horizons): both as their own lags predict them
    sizes: Floats  # of the features
    by_neighbours: Tucker | None
    centre: Floats  # q x spans, and `gains` likewise: they standardise the patterns' lags
    gains: Floats
    by_patterns: Tucker | None


@dataclass(frozen=True)
class Tensor:
    trust: ClassVar[Mapping[str, float]] = {"own": 0.05, "neighbours": 0.07, "patterns": 0.03}

    fit: Fit | None = None
    run: SolverRun = field(default_factory=SolverRun)

    def refit(self, lesson: Lesson) -> Self:
        context, old, run = lesson.context, self.fit, SolverRun()
        count, variable = len(lesson.source), context.ids.variable
        lags = Lags(context, max(0, context.rows - max(200, _MOST_CELLS // count)))
        rows, random = len(lags.departures), np.random.default_rng(0)
        warm = bool(
            old and not lesson.anew and np.array_equal(lesson.source, np.arange(len(old.task)))
        )
        structure = old.structure if old and warm else _structure(context, lags)
        solve = partial(run.solve, tolerance=_TOLERANCES[warm], max_iterations=_MOST_ITERATIONS)
        farthest = min(context.horizon, max(1, rows // 4))
        horizons = np.unique(np.geomspace(1, farthest, 7).round().astype(np.int64))
        own_edges = OWN_EDGES[: np.searchsorted(OWN_EDGES, max(6, rows // 3), "right")]
        first, last = lags.first + min(6, rows // 5), context.rows - 1 - farthest
        task = variable * (len(context.ids.variables) <= _MOST_TASKS)

        # Each task gets as many samples, the newer ones more often.
        members, sizes = np.argsort(task, kind="stable"), np.bincount(task)
        each = min(_SAMPLES // len(sizes), 2 * rows * int(sizes.max()))
        origins = np.sort(last - ((last + 1 - first) * random.random(each) ** 1.3).astype(np.int64))
        series = members[
            (sizes.cumsum() - sizes)[:, None]
            + random.integers(sizes[:, None], size=(len(sizes), each))
        ].ravel()
        origins = np.tile(origins, len(sizes))
        read = ~np.isnan(context.values[origins, series])[:, None]
        own = (lags.spans(lags.sums, origins, series, own_edges) * read).reshape(
            len(sizes), each, -1
        )
        others = _features(context, lags, structure.neighbours, np.arange(count), series, origins)
        later = lags.departures[origins[:, None] - lags.first + horizons, series[:, None]]
        left = (np.hstack([others, later]) * read).reshape(len(sizes), each, -1)

        doubt = 1 / (
            rows * float(sizes.mean()) ** 0.5
        )  # series that move together are no new evidence
        gram, cross = (x + 0.1 * x.mean(0) for x in (own.mT @ own, own.mT @ left))
        by_own = np.linalg.solve(
            gram + each * (0.001 + doubt) * np.eye(gram.shape[1]), cross
        ).astype(np.float32)
        left -= own @ by_own
        features = others.shape[1]
        size = np.sqrt((left[..., :features] ** 2).mean((0, 1))) + 0.05
        by_neighbours = None
        if features:
            x, y = (
                np.moveaxis(part, 0, 2)
                for part in (left[..., :features] / size, left[..., features:])
            )
            ridge = each * (0.01 + features * farthest**0.5 * doubt)
            by_neighbours = solve(
                x, y, _NEIGHBOUR_RANKS, old.by_neighbours if old else None, ridge=ridge
            )

        fit = Fit(
            structure,
            horizons,
            own_edges,
            task,
            by_own,
            size,
            by_neighbours,
            np.zeros(0),
            np.zeros(0),
            None,
        )
        if structure.patterns.size:
            fit = _with_patterns(
                fit,
                lags,
                first + spaced(last + 1 - first, _PATTERN_ROWS),
                solve,
                old.by_patterns if old and warm else None,  # other patterns mean other weights
            )
        return replace(self, fit=fit, run=run)

    def advise(self, context: Context, source: Ints, cells: Cells, advice: Advice) -> Advice:
        if self.fit is None or not len(cells.series):
            return advice
        profiles, series = context.profiles, cells.series
        positions = context.calendar(int(cells.target.max())).positions[cells.target]
        departures, spans = self._departures(context, source, cells)
        median, width = advice.standard(context, series)
        shifts = departures * profiles.spread[series]
        # Its own lags give a whole forecast, and the others what they add to one.
        shifts[0] += profiles.centre[series] - median
        shifts[0] += profiles.spread[series] * profiles.usual(positions, series)
        boldness = ratio(shifts, _BOLDEST * width).clip(-1e6, 1e6) ** 2
        boldness[0] *= 2 + boldness[0]  # far from the prior, they have missed a jump or a turn
        heed = advice.settled * context.tested(cells.ahead)
        # The weights are those of an average day, and effects are larger in lively times.
        liveliness = 1.35 * ratio(width, profiles.change[series]).clip(0.02, 50)
        shifts *= heed * np.sqrt(liveliness / (1 + boldness))
        # How each kind of neighbour has moved, and where the variable's mean stands.
        spans = spans.T.reshape(-1, len(EDGES) - 1, 1, len(series))
        moves = spans[:, :-1] - spans[:, 1:]
        clues = [part.reshape(-1, 1, len(series)) for part in (moves, spans[-1:])]
        return advice.adding(
            dict(zip(self.trust, shifts, strict=True)), neighbours=np.vstack(clues)
        )

    def departures(self, context: Context, source: Ints, cells: Cells) -> Floats:
        """3 x K x N, by own lags, neighbours and patterns; nothing for a series that is new."""
        return self._departures(context, source, cells)[0]

    def _departures(self, context: Context, source: Ints, cells: Cells) -> tuple[Floats, Floats]:
        """With them, the neighbours' features."""
        fit, lags = self.fit, lags_for(context, cells.origin)
        assert fit is not None
        before = source[cells.series]
        task, features = fit.task[before], len(fit.sizes)
        own = lags.spans(lags.sums, cells.origin, cells.series, fit.own_edges)
        parts = np.zeros((3, len(task), len(fit.horizons)), np.float32)
        others = _features(
            context, lags, fit.structure.neighbours, source, cells.series, cells.origin
        )
        if fit.by_neighbours:
            weights = fit.by_neighbours.dense() / fit.sizes[:, None, None]
        for one in np.unique(task):
            expected = own[task == one] @ fit.own[one]
            parts[0, task == one] = expected[:, features:]
            if fit.by_neighbours and others.shape[1] == features:
                parts[1, task == one] = (others[task == one] - expected[:, :features]) @ weights[
                    ..., one
                ]
        if fit.by_patterns:
            patterns = context.once(
                "patterns", lambda: fit.structure.patterns[source] * (source >= 0)[:, None]
            )
            scores = context.once(("scores", lags.first), lambda: lags.sums @ patterns)
            origins, which = np.unique(cells.origin, return_inverse=True)
            inputs = (_pattern_lags(lags, scores, origins) - fit.centre) * fit.gains
            latent = predict_slicewise(inputs.reshape(len(origins), -1), fit.by_patterns)
            parts[2] = (
                patterns[cells.series][:, None] @ latent[which if len(origins) > 1 else [0]]
            )[:, 0]
        departures: Floats = np.einsum(
            "knh,enh->ekn", interpolation(fit.horizons, cells.ahead), parts
        )
        return departures * (before >= 0), others * (before >= 0)[:, None]

    @property
    def horizons(self) -> Ints:
        assert self.fit is not None
        return self.fit.horizons

    def summary(self) -> dict[str, Any]:
        assert self.fit is not None
        patterns, neighbours = (
            list(w.core.shape) if w else [] for w in (self.fit.by_patterns, self.fit.by_neighbours)
        )
        return {"kind": "experts", "ranks": patterns, "neighbour_ranks": neighbours}

    def factors(self) -> dict[str, Any]:
        fit = self.fit
        assert fit is not None
        more = {
            "patterns": fit.structure.patterns,
            "gains": fit.gains,
            "horizons": fit.horizons,
            "lag_edges": EDGES,
        }
        return (
            named_factors(fit.by_patterns) | named_factors(fit.by_neighbours, "neighbour_") | more
        )

    def lag_weights(
        self, context: Context, source: Ints, series: int, ahead: int, trust: Mapping[str, float]
    ) -> list[LagWeights]:
        """For a series that the fit had."""
        fit = self.fit
        assert fit is not None
        share, task = interpolation(fit.horizons, np.array(ahead)), fit.task[source[series]]
        features, known = len(fit.sizes), np.flatnonzero(source >= 0)
        own = trust["own"] * fit.own[task, :, features:] @ share
        found = []
        if fit.by_neighbours:
            weights = trust["neighbours"] * fit.by_neighbours.dense()[..., task] @ share / fit.sizes
            own -= fit.own[task, :, :features] @ weights
            kinds = fit.structure.neighbours.rows(source[[series]]).toarray()[:, source[known]]
            common = variable_means(context)[[context.ids.variable[series]]].toarray()[:, known]
            found.append(
                LagWeights(
                    "local",
                    known,
                    EDGES,
                    np.vstack([kinds, common]).T @ weights.reshape(-1, len(EDGES) - 1),
                )
            )
        if fit.by_patterns:
            patterns = fit.structure.patterns
            weights = (
                trust["patterns"] * (fit.by_patterns.dense() @ share) @ patterns[source[series]]
            )
            found.append(
                LagWeights(
                    "tensor",
                    known,
                    EDGES,
                    patterns[source[known]] @ (weights.reshape(fit.gains.shape) * fit.gains),
                )
            )
        return [LagWeights("own", np.array([series]), fit.own_edges, own[None]), *found]


def _features(
    context: Context, lags: Lags, neighbours: Neighbours, source: Ints, series: Ints, origins: Ints
) -> Floats:
    """N x (kinds of neighbour, then the variable's mean) x spans, flattened."""
    if not neighbours.kinds:
        return np.zeros((len(series), 0), np.float32)
    now = np.full((len(neighbours.indptr) - 1) // neighbours.kinds, -1)
    now[source[source >= 0]] = np.flatnonzero(source >= 0)
    near = lags.weighted(
        neighbours.rows(source[series].clip(0)), np.tile(origins, neighbours.kinds), now
    )
    common = lags.spans(lags.common, origins, context.ids.variable[series], EDGES)
    return np.hstack([*near.reshape(neighbours.kinds, len(series), -1), common], dtype=np.float32)


def _structure(context: Context, lags: Lags) -> Structure:
    field = lags.departures[spaced(len(lags.departures), _PATTERN_ROWS)]
    field -= field.mean(0)
    count = min(_PATTERNS, field.shape[1], len(field) // 3) * (field.shape[1] > 2)
    basis = np.random.default_rng(0).standard_normal(
        (field.shape[1], min(count + 8, field.shape[1])), np.float32
    )
    for _ in range(3):  # a randomised power iteration
        basis = np.linalg.qr(field.T @ (field @ basis)).Q
    patterns = basis @ np.linalg.svd(field @ basis, full_matrices=False).Vh[:count].T
    return Structure(find_neighbours(context.history, lags.departures), patterns, 0.0)


def _pattern_lags(lags: Lags, scores: Floats, origins: Ints) -> Floats:
    return lags.spans(scores, origins[:, None], np.arange(scores.shape[1])[None], EDGES)


def _with_patterns(
    fit: Fit, lags: Lags, origins: Ints, solve: Callable[..., Tucker], start: Tucker | None
) -> Fit:
    patterns, rows = fit.structure.patterns, origins - lags.first
    scores = lags.sums @ patterns
    inputs = _pattern_lags(lags, scores, origins)
    centre = inputs.mean(0)
    size = np.sqrt(inputs.var(0).mean(keepdims=True))
    gains = ratio(np.ones_like(centre), size)
    x = ((inputs - centre) * gains).reshape(len(origins), -1)

    y = np.diff(scores, axis=0)[rows[:, None] + fit.horizons].mT
    for task, weights in enumerate(fit.own[..., len(fit.sizes) :]):  # less what own lags forecast
        sums = lags.sums[:, fit.task == task] @ patterns[fit.task == task]
        y -= (
            lags.spans(sums, origins[:, None], np.arange(y.shape[1])[None], fit.own_edges) @ weights
        )
    y -= y.mean(0)
    structure = (
        fit.structure
        if fit.structure.ridge
        else replace(fit.structure, ridge=_forward_ridge(x, y.reshape(len(y), -1)))
    )
    weights = solve(x, y, _PATTERN_RANKS, start, ridge=structure.ridge * len(x))
    return replace(fit, structure=structure, centre=centre, gains=gains, by_patterns=weights)


def _forward_ridge(x: Floats, y: Floats) -> float:
    """The penalty with which the first three quarters best forecast the last."""
    split = 3 * len(x) // 4
    energy, axes = np.linalg.eigh(x[:split].T @ x[:split])
    cross, later = axes.T @ (x[:split].T @ y[:split]), x[split:] @ axes
    errors = [np.square(later / (energy + r * split) @ cross - y[split:]).sum() for r in _RIDGES]
    return _RIDGES[int(np.argmin(errors))]
