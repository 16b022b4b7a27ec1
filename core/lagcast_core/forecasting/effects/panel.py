"""Some series' readings, set against their own local level and season.

Only what is unusual beside those is put down to an input. So a change of level is never taken for
an effect, and an effect never pulls a series back to an old level.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from lagcast_core.arrays import Floats
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.effects.closures import Closure, closed
from lagcast_core.forecasting.effects.signals import Extent
from lagcast_core.forecasting.moments import mean_of, ratio, standardised, summing
from lagcast_core.forecasting.outliers import Fences

_LOWEST_RATIO = 0.1  # added before a log is taken, so that a zero has one
_LEAST_NOISE = 1e-3  # of a series' standard deviation
_LARGEST_RESIDUAL = 6  # standard deviations, past which a residual pulls no harder


def season_length(context: Context) -> int:
    """The longest season of which each phase has come often enough to have a mean, or 1.

    A year of weeks or days is left out: the level follows its smooth part, and occasions the rest.
    """
    year = context.history.timeline.cycles().get("year", np.inf)
    periods = [p for p in context.periods[:2] if p <= 12 or p < 0.9 * year]
    return max([1, *(round(p) for p in periods if context.rows >= hp.SEASONS_FOR_MEANS * p)])


class Panel:
    """An extent's B series. The steps at which they were closed do not count.

    A multiplicative effect e scales a series by exp(e). An additive one adds e of its `unit`s.
    """

    def __init__(self, extent: Extent, closures: Sequence[Closure], multiplicative: bool) -> None:
        self.extent, self.multiplicative = extent, multiplicative
        context, count, season = extent.context, len(extent.rows), season_length(extent.context)
        positions = context.calendar().positions[extent.rows.start : extent.rows.stop]
        self._phases = summing(np.floor(positions + 1e-4).astype(np.int64) % season, season)
        # Whole seasons lie between the level's knots, so that it holds nothing of the season.
        self._tents = _tents(
            count, season * -(-hp.LEVEL_STEPS // season) if season > 1 else hp.LEVEL_STEPS // 2
        )

        # A reading far outside its series' range may be a rare flag's doing, so it is only held.
        fences = Fences(*(fence[extent.series] for fence in context.profiles.fences))
        self.values = np.where(closed(closures, extent), np.nan, extent.values.clip(*fences))
        standard, _, spread = standardised(self.values)
        self._seen = (np.isfinite(self.values) & (spread > 0)).astype(np.float32)
        age = np.arange(count, 0, -1, dtype=np.float32)[:, None]
        self.weights = self._seen * np.exp(-age / np.float32(hp.EFFECT_MEMORY * count))
        if multiplicative:
            self.unit = mean_of(self.values.clip(0) / count) * count
            self._scaled = np.nan_to_num(ratio(self.values.clip(0), self.unit)).astype(np.float32)
            changes = (np.diff(self._scaled, axis=0) ** 2).sum(0)
            self._dispersion = ratio(changes, 2 * self._seen.sum(0))
            expected, by_phase = self._expected(self._seen)
            self.shapes: Floats = np.log(by_phase + _LOWEST_RATIO)
            self.weights *= expected.clip(
                max=2
            )  # a count's relative error is less where it is high
        else:
            standard = np.nan_to_num(standard)
            unusual = self.spread(self.unusual(standard)).clip(_LEAST_NOISE)
            self.unit, self._scaled = spread * unusual, ratio(standard, unusual)
            level = _smoothed(self._tents, self._scaled * self._seen, self._seen)
            self.shapes = ratio(
                self._phases @ ((self._scaled - level) * self._seen), self._phases @ self._seen
            )
        self.weights = ratio(self.weights, ratio(self.weights.sum(0), self._seen.sum(0)))
        # Each series' readings, less the numbers that its level and season take.
        taken = sum(((basis @ self._seen) > 0.5).sum(0) for basis in (self._phases, self._tents))
        self.freedom: Floats = np.maximum(self._seen.sum(0) - taken, 0.1 * self._seen.sum(0))

    def unusual(self, x: Floats) -> Floats:
        """Rows x B (x features), less their mean at that phase and their local level."""
        weights = self.weights.reshape(*self.weights.shape, *[1] * (x.ndim - 2))
        for basis in (self._phases, self._tents):
            x = x - _smoothed(basis, x * weights, weights)
        return x

    def smoothed(self, x: Floats) -> Floats:
        """The local level of these rows x B values."""
        return _smoothed(self._tents, x * self.weights, self.weights)

    def residuals(self, effects: Floats | None) -> Floats:
        """What is still unusual beside these effects, on their scale. None is for the first round.

        Later rounds hold far residuals back. The first must not, to find large effects at once.
        """
        if self.multiplicative:
            factor = (
                self._seen if effects is None else self._seen * self.gains_and_offsets(effects)[0]
            )
            ratios = ratio(self._scaled, factor * self._expected(factor)[0])
            if effects is None:
                return self.unusual(np.log(ratios + _LOWEST_RATIO))
            # The relative error is right for the mean even among zeros, where a log would not be.
            return self.unusual(np.minimum(ratios - 1, 1 + np.log(np.maximum(ratios - 1, 1))))
        residuals = self.unusual(self._scaled if effects is None else self._scaled - effects)
        limit = np.inf if effects is None else _LARGEST_RESIDUAL * self.spread(residuals)
        return residuals.clip(-limit, limit)

    def gains_and_offsets(self, effects: Floats) -> tuple[Floats, Floats]:
        if self.multiplicative:
            return np.exp(effects.clip(-20, 20)), np.zeros_like(effects)
        return np.ones_like(effects), effects * self.unit

    def spread(self, residuals: Floats) -> Floats:
        """Each series' weighted root mean square."""
        return np.sqrt(ratio((residuals**2 * self.weights).sum(0), self.weights.sum(0)))

    def _expected(self, factor: Floats) -> tuple[Floats, Floats]:
        """Level times season, as ratios of sums beside these factors; and the season by phase."""

        def towards_one(basis: csr_array, expected: Floats) -> Floats:
            """Or a phase without a sale so far would be expected never to have one."""
            return ratio(
                basis @ self._scaled + self._dispersion, basis @ expected + self._dispersion
            )

        season = np.ones(1, np.float32)
        for _ in range(2):
            level = self._tents.T @ towards_one(self._tents, factor * season)
            by_phase = towards_one(self._phases, factor * level)
            season = self._phases.T @ by_phase
        return level * season, by_phase


def _smoothed(basis: csr_array, sums: Floats, weights: Floats) -> Floats:
    """The ratio of these under each of the basis's functions, spread back over the rows."""
    count = basis.shape[0]
    top, bottom = (
        (basis @ x.reshape(len(x), x[0].size)).reshape(count, *x.shape[1:]) for x in (sums, weights)
    )
    smooth: Floats = basis.T @ ratio(top, bottom).reshape(count, top[0].size)
    return smooth.reshape(sums.shape)


def _tents(rows: int, spacing: int) -> csr_array:
    """Functions x rows: triangles that add up to 1, with a peak at the last row."""
    knot, past = np.divmod(np.arange(rows)[::-1], spacing)
    share = (past / spacing).astype(np.float32)
    return csr_array(
        (np.r_[1 - share, share], (np.r_[knot, knot + 1], np.tile(np.arange(rows), 2)))
    )
