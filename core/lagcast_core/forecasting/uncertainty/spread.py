"""From the linear forecast to a distribution: its usual error, the networks, and a last check."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.baseline.scaling import Scaling
from lagcast_core.forecasting.moments import between, ratio
from lagcast_core.forecasting.uncertainty.network import LEVELS, MEDIAN, Network

NETWORK_SHARE = 0.65  # of the mean; the linear forecast has the rest


@dataclass(frozen=True)
class Spread:
    anchors: Ints  # A horizons
    error: Floats  # M x A: the linear forecast's held-out error, in local scales
    networks: tuple[Network, ...]  # network k has never seen fold k
    stretch: Floats  # M x levels: corrects each quantile's distance from the median

    def unit(self, variable: Ints, ahead: Ints) -> Floats:
        """The usual error, up to the last anchor."""
        lower, upper, share = between(self.anchors, ahead)
        variance = (
            self.error[variable, lower] ** 2 * (1 - share)
            + self.error[variable, upper] ** 2 * share
        )
        unit: Floats = np.sqrt(variance).astype(np.float32)
        return unit

    def widening(self, variable: Ints, ahead: Ints, rows: int) -> Floats:
        """For what a history of that many rows cannot show about series that wander."""
        last, early = self.anchors[-1], len(self.anchors) // 3
        span = max(np.log(last / self.anchors[early]), 0.5)
        growth = (np.log(self.error[:, -1] / self.error[:, early]) / span).clip(0.02, 0.5)
        beyond = np.maximum(ahead / last, 1) ** growth[variable]  # at the rate seen so far
        # A short stretch of a wandering series looks tamer than the series is.
        wandering = 1 - (self.error[:, 0] / self.error[:, -1]) ** 2
        factor: Floats = beyond * (1 + wandering[variable] * np.minimum(ahead, last) / rows)
        return factor

    def quantiles(self, inputs: Floats, variable: Ints) -> Floats:
        """The error's quantiles, in units."""
        return self.stretched(
            np.mean([network.quantiles(inputs) for network in self.networks], 0), variable
        )

    def stretched(self, quantiles: Floats, variable: Ints) -> Floats:
        median = quantiles[:, MEDIAN, None]
        stretched: Floats = np.sort(median + (quantiles - median) * self.stretch[variable], 1)
        return stretched


def _mean_weights() -> Floats:
    """Integrates a quantile function that is straight between the levels on a normal scale."""
    knots, fine = ndtri(LEVELS.astype(float)), np.linspace(-5, 5, 2001)
    upper = np.searchsorted(knots, fine).clip(1, len(knots) - 1)
    share = (fine - knots[upper - 1]) / (knots[upper] - knots[upper - 1])
    mass = np.gradient(ndtr(fine))
    weights = np.bincount(upper, mass * share) + np.bincount(
        upper - 1, mass * (1 - share), len(knots)
    )
    return ratio(weights.astype(float), np.asarray(weights.sum()))


MEAN_WEIGHTS = _mean_weights()


def in_user_units(
    scaling: Scaling, series: Ints, linear: Floats, quantiles: Floats, floor: Floats
) -> tuple[Floats, Floats]:
    """The mean and the quantiles (levels first) of forecasts on the standard scale.

    The networks' mean is averaged with the linear one, as their errors differ. Quantiles below the
    floor are left there: how far below says how likely the floor is.
    """
    knots = scaling.restore(quantiles, series)
    quantiles = np.maximum(quantiles, floor)
    by_networks = scaling.restore(np.tensordot(MEAN_WEIGHTS, quantiles, 1), series)
    pull = scaling.restore(np.maximum(linear, floor), series) - by_networks
    return np.tensordot(MEAN_WEIGHTS, scaling.restore(quantiles, series), 1) + (
        1 - NETWORK_SHARE
    ) * pull, knots
