"""Estimates of all that is missing in a panel: some related series over consecutive steps.

readings -> roots -> less the seasonal profile -> a Gaussian field, fitted by EM -> intervals
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # whose parts are slow to import, and come when first used

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.filling.errors import ErrorModel, Misses, Runs, hide_like
from lagcast_core.filling.field import GaussianField, bridge
from lagcast_core.filling.power import Power
from lagcast_core.forecasting.context import LEAST_READINGS
from lagcast_core.forecasting.moments import latest_rows, ratio, sums_by
from lagcast_core.forecasting.profiles import fit_profiles

_ROUNDS = 3  # of EM while readings are hidden; one more follows
_ITERATIONS, _LAST_ITERATIONS = 8, 16  # of conjugate gradients, at most
# A profile of fewer cycles is noisy. It is a first guess, and the field's spectrum has the season.
_CYCLES_TO_SUBTRACT = 8
# A small panel hides readings several times over, until it has missed so many stretches of them.
_MOST_TRIALS, _TRIAL_CELLS, _ENOUGH_MISSES = 8, 40_000, 400
_NEARBY_STEPS = 15  # whose surprises tell how rough a series is around a gap
_FEW_READINGS_ERROR = 0.3  # of a series' level, that one reading leaves open


@dataclass(frozen=True)
class Seasons:
    positions: Floats  # of each step
    cycles: tuple[float, ...]
    variable: Ints  # of each series


@dataclass(frozen=True)
class FilledPanel:
    power: Power
    cells: Ints  # rising: series * steps + step
    steps: int
    centre: Floats  # of each cell's root
    size: Floats  # of its error
    errors: ErrorModel

    @classmethod
    def fill(cls, values: Floats, gaps: Bools, seasons: Seasons) -> Self:
        """Both arrays are steps x series. `gaps` are the missing values to be estimated."""
        power = Power.fit(values, seasons.variable)
        roots, random = power.apply(values), np.random.default_rng(0)
        seen, like = np.ascontiguousarray(~np.isnan(roots.T)), Runs.of(gaps.T)
        inner = (like.start > 0) & (like.stop < len(gaps))  # the others are mostly not asked for
        like = like.take(inner) if inner.any() else like
        trials, missed = [], 0
        for trial in range(int(np.clip(_TRIAL_CELLS // seen.size, 1, _MOST_TRIALS))):
            hidden = hide_like(like, seen, random)
            known = seen & ~hidden
            guess = _first_guess(np.where(known.T, roots, np.nan), seasons)
            filled = _Filled(guess, known, seasons, _ROUNDS)
            trials.append(filled.misses(hidden, roots, trial))
            if (missed := missed + len(Runs.of(hidden).start)) >= _ENOUGH_MISSES:
                break
        errors = ErrorModel.fit(Misses(*map(np.concatenate, zip(*trials, strict=True))), len(seen))

        filled = _Filled(np.where(seen.T, roots, filled.roots), seen, seasons, 1)
        cells, readings = np.flatnonzero(gaps.T), seen.sum(1)
        series, step = np.divmod(cells, len(values))
        size = errors.sizes(filled.features(series, step), series) * filled.spread[series]
        least = np.where(readings < LEAST_READINGS, _FEW_READINGS_ERROR / readings.clip(1) ** 2, 0)
        least *= power.exponent
        size = np.maximum(size, least[series]).astype(np.float32)
        power = power._replace(widest=np.maximum(power.widest, least))
        return cls(power, cells, len(values), filled.roots[step, series], size, errors)

    def quantiles(self, series: Ints, step: Ints) -> Floats:
        """LEVELS x those of the gaps, in the user's units."""
        at = np.searchsorted(self.cells, series * self.steps + step)
        power, errors = self.power.take(series), self.errors.quantiles[:, None] * self.size[at]
        return power.undo(self.centre[at] + power.bounded(errors))


def _departures(roots: Floats, seasons: Seasons, cycles: tuple[float, ...]) -> tuple[Floats, ...]:
    """Series x steps, from their profiles; the profiles, steps x series; and the unit."""
    profiles = fit_profiles(roots, seasons.positions, seasons.variable, cycles, roots=False)
    shape = profiles.usual(seasons.positions[:, None], np.arange(roots.shape[1]))
    usual = profiles.centre + profiles.spread * shape
    return ratio(roots - usual, profiles.spread).T.astype(np.float32, "C"), usual, profiles.spread


def _first_guess(roots: Floats, seasons: Seasons) -> Floats:
    z, usual, spread = _departures(roots, seasons, seasons.cycles)
    missing = np.isnan(z)
    z[missing] = 0
    bridge(z, missing)
    return usual + spread * z.T


class _Filled:
    """The `roots` after so many rounds of fitting a field and filling from it."""

    def __init__(self, guess: Floats, known: Bools, seasons: Seasons, rounds: int) -> None:
        span = np.ptp(seasons.positions)
        cycles = tuple(one for one in seasons.cycles if _CYCLES_TO_SUBTRACT * one < span)
        z, usual, self.spread = _departures(guess, seasons, cycles)
        # The transform is quick at some lengths only, so the oldest steps are mirrored.
        extra = scipy.fft.next_fast_len(len(guess), real=True) - len(guess)
        series, step = np.nonzero(~known)
        cells = series * (len(guess) + extra) + extra + step
        for left in range(rounds, 0, -1):
            padded = np.pad(z, ((0, 0), (extra, 0)), "symmetric")
            field = GaussianField.fit(padded)
            field.fill(padded, cells, _ITERATIONS if left > 1 else _LAST_ITERATIONS)
            z = padded[:, extra:]
        self.roots: Floats = usual + self.spread * z.T
        self._known, self._seasons, self._likeness = known, seasons, field.likeness
        self._surprises = np.abs(field.surprises(padded)[:, extra:]) * known
        self._variances = np.zeros(known.shape, np.float32)
        self._variances[series, step] = field.chain(cells).variances()

    def misses(self, hidden: Bools, roots: Floats, trial: int) -> Misses:
        series, step = np.nonzero(hidden & (self.spread > 0)[:, None])
        error = (roots[step, series] - self.roots[step, series]) / self.spread[series]
        begins = np.diff(series * (len(roots) + 1) + step, prepend=-2) > 1
        run, apart = begins.cumsum(), trial * hidden.size
        return Misses(error, self.features(series, step), series, apart + run, apart + step)

    def features(self, series: Ints, step: Ints) -> Floats:
        """Cells x what tells how large the error of an estimate there may be."""
        known, counted = self._known, self._known.astype(np.float32)
        steps, readings = known.shape[1], counted.sum(1).clip(1)
        usual = self._surprises.sum(1) / readings + 1e-4
        relative = self._surprises / usual[:, None]

        def roughness(total: Floats, count: Floats) -> Floats:
            """The log of a mean of relative surprises, drawn towards 1."""
            return np.asarray(np.log((total.clip(0) + 1) / (count + 1)))

        around = (
            scipy.ndimage.uniform_filter1d(x, _NEARBY_STEPS)[series, step]
            for x in (relative, counted)
        )
        others = self._likeness - np.diag(self._likeness.diagonal())
        alike, reporting = ((others @ x)[series, step] for x in (relative, counted))
        before = step - latest_rows(~known.T)[step, series]
        after = steps - 1 - step - latest_rows(~known.T[::-1])[steps - 1 - step, series]
        distance = np.log1p(np.minimum(before, after))
        guess = np.log(self._variances[series, step]) / 2
        level = ratio(self.roots - self.roots.mean(0), self.roots.std(0))[step, series].clip(-3, 3)
        columns = [
            guess,
            guess * distance,
            distance,
            np.log(usual)[series],
            np.log(readings / steps)[series],
            roughness(*(_NEARBY_STEPS * mean for mean in around)),
            roughness(alike, reporting),
            np.log((reporting + 0.02) / (others.sum(1)[series] + 0.02)),
            level,
            np.abs(level),
        ]
        for cycle in self._seasons.cycles[:1]:
            phase = (self._seasons.positions % cycle).astype(np.int64)
            by_phase = (sums_by(phase, x.T)[phase[step], series] for x in (relative, counted))
            columns.append(roughness(*by_phase))
        return np.column_stack(columns)
