"""One variable at a site without a sensor, as a weighted mean of the stations around it.

This is ordinary kriging with the variogram `nugget + distance ** power`. The variogram and the
shape of the errors come from estimating each station from the others. That says nothing of
distances unlike those between the stations, so as its error nears the spread of the readings
themselves, kriging gives way to the stations' plain mean.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from lagcast_core.arrays import Bools, Floats
from lagcast_core.filling.power import Power
from lagcast_core.forecasting.distribution.quantiles import LEVELS, MEAN_WEIGHTS, SCORES
from lagcast_core.forecasting.moments import intraclass, mean_of, ratio, spaced
from lagcast_core.forecasting.neighbours import directions

# The variograms that are tried. A distance of 1 is the stations' usual spacing.
_POWERS = 0.5, 1.0, 1.5, 1.9
_NUGGETS = 0.001, 0.1, 0.5, 2.0
_STRETCHES = 0.5, 1.0, 2.0  # of north-south distances against east-west ones
_PLAIN = _POWERS.index(1.0), _NUGGETS.index(0.1), _STRETCHES.index(1.0)
_LEAST_FOR_A_CHOICE = 5  # stations; fewer get the plain one
_FITTED_ROWS = 64
_FAR_ERROR = 2  # in standard deviations of all the stations' readings
_STEP_DOUBT = 6  # stations whose errors earn a step half of the trust in its own roughness


class StationWeights(NamedTuple):
    """For some steps, given which stations have a value at each."""

    stations: Floats  # steps x stations, adding up to 1
    variance: Floats  # steps: of the estimate's error, in the variogram's units
    misses: Floats  # steps x stations: each one's error from the others, in its own deviations


@dataclass(frozen=True)
class Kriging:
    power: Power  # of one series, which serves all
    variogram: Floats  # among the stations and, last, the site
    size: float  # the mean absolute miss
    quantiles: Floats  # at LEVELS, of an error over its deviation and its step's roughness
    lasting: float  # the share of an error's variance that is the same at all steps
    nearness: float  # a variance of 1 in the variogram's units, over that of a far site

    @classmethod
    def fit(cls, site: Floats, stations: Floats, values: Floats) -> Self:
        """From latitudes and longitudes, and the stations' steps x stations readings."""
        power = Power.shared(values)
        counts = np.isfinite(values).sum(1)
        rows = np.flatnonzero(counts >= np.median(counts[counts > 0]))
        roots = power.apply(values[rows[spaced(len(rows), _FITTED_ROWS)]])
        variograms = _variograms(site, stations)
        variogram = variograms[_PLAIN]
        if (known := np.asarray(np.isfinite(roots).any(0))).sum() >= _LEAST_FOR_A_CHOICE:
            variograms = variograms.reshape(-1, *variogram.shape)
            variogram = variograms[_mean_errors(variograms, roots, known).argmin()]
        misses = _weights(variogram, roots).misses
        if not (counted := np.isfinite(misses)).any():  # no two stations ever report together
            return cls(power, variogram, float(np.nanstd(roots)), SCORES, 1.0, _FAR_ERROR**-2)
        size = float(np.abs(misses[counted]).mean())
        errors = ratio(misses, _roughness(misses, size)[:, None])[counted]
        # With only a handful of stations, the site may be unlike them all.
        quantiles = np.quantile(np.append(errors, -errors), LEVELS) * (1 + (2 / known.sum()) ** 2)
        with np.errstate(invalid="ignore"):
            lasting = np.nan_to_num(intraclass(errors, np.nonzero(counted)[1]), nan=1)
        far = np.nanvar(power.apply(values)) * _FAR_ERROR**2
        nearness = float(ratio(size**2 * MEAN_WEIGHTS @ quantiles**2, far))
        return cls(power, variogram, size, quantiles, float(np.clip(lasting, 0, 1)), nearness)

    def weights(self, roots: Floats) -> StationWeights:
        kriged, variance, misses = _weights(self.variogram, roots)
        trust, present = 1 / np.hypot(1, variance * self.nearness), np.isfinite(roots)
        even = present / present.sum(1, keepdims=True).clip(1)
        return StationWeights(even + trust[:, None] * (kriged - even), trust * variance, misses)

    def estimate(self, values: Floats, doubts: Floats) -> Floats:
        """LEVELS x steps, from steps x stations values and the deviations of their roots."""
        roots = self.power.apply(values)
        weights, variance, misses = self.weights(roots)
        # A value that is itself an estimate is smooth, and would make the field seem so.
        own = np.sqrt(variance) * _roughness(np.where(doubts > 0, np.nan, misses), self.size)
        spread = self.power.bounded(self.quantiles[:, None] * own) ** 2
        spread += SCORES[:, None] ** 2 * ((weights * doubts) ** 2).sum(1)
        centre = np.vecdot(weights, np.nan_to_num(roots))
        return self.power.undo(centre + np.sign(SCORES)[:, None] * np.sqrt(spread))


def _variograms(site: Floats, stations: Floats) -> Floats:
    """Powers x nuggets x stretches x points x points."""
    up, east, north = directions(np.vstack([stations, site]))
    points = up @ np.column_stack([east[-1], north[-1], up[-1]])
    squares, apart = (points[:, None] - points) ** 2, 1 - np.eye(len(points))
    found = np.empty((len(_POWERS), len(_NUGGETS), len(_STRETCHES), *apart.shape))
    for at, stretch in enumerate(_STRETCHES):
        distance = np.sqrt(squares @ [1 / stretch, stretch, 1])
        nearest = np.where(distance > 0, distance, np.inf)[:-1, :-1].min(1)
        distance /= np.median(nearest) if np.isfinite(nearest).all() else distance.max() or 1
        for (row, power), (column, nugget) in product(enumerate(_POWERS), enumerate(_NUGGETS)):
            found[row, column, at] = distance**power + nugget * apart
    return found


def _inverses(variograms: Floats, present: Bools) -> Floats:
    """Of the kriging equations, whose last is that the weights add up to 1. They broadcast."""
    counted = np.concatenate([present, np.ones((*present.shape[:-1], 1), bool)], -1)
    matrices = -variograms
    matrices[..., -1, :] = matrices[..., -1] = 1
    matrices[..., -1, -1] = 0
    both = counted[..., None] & counted[..., None, :]
    return np.asarray(np.linalg.inv(np.where(both, matrices, np.eye(counted.shape[-1]))) * both)


def _mean_errors(variograms: Floats, roots: Floats, known: Bools) -> Floats:
    """Under each, of every station from the others. A gap is its station's mean plus its step's."""
    means = mean_of(roots)
    whole = np.where(np.isnan(roots), means + mean_of(roots - means, 1)[:, None], roots)
    inverses = _inverses(variograms, known)[:, :-1, :-1]
    errors = ratio(whole @ inverses, np.diagonal(inverses, 0, 1, 2)[:, None])
    return np.asarray((np.abs(errors) * np.isfinite(roots)).sum((1, 2)))


def _weights(variogram: Floats, roots: Floats) -> StationWeights:
    """NaN at a step without any station."""
    present = np.isfinite(roots)
    found = StationWeights(
        *(np.full(shape, np.nan) for shape in (roots.shape, len(roots), roots.shape))
    )
    packed = np.packbits(present, axis=1)
    keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    order = np.argsort(keys, kind="stable")
    towards = np.append(-variogram[-1, :-1], 1)
    for rows in np.split(order, np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1):
        if not (stations := present[rows[0]]).any():
            continue
        inverse = _inverses(variogram, stations)
        solution = inverse @ towards
        found.stations[rows], found.variance[rows] = solution[:-1], abs(solution @ towards)
        if stations.sum() > 1:
            deviations = np.sqrt(np.where(stations, inverse.diagonal()[:-1], np.nan))
            found.misses[rows] = np.nan_to_num(roots[rows]) @ inverse[:-1, :-1] / deviations
    return found


def _roughness(misses: Floats, usual: float) -> Floats:
    """Each step's mean absolute miss, drawn towards the usual one."""
    total, count = np.nansum(np.abs(misses), 1), np.isfinite(misses).sum(1)
    return np.asarray((total + _STEP_DOUBT * usual) / (count + _STEP_DOUBT))
