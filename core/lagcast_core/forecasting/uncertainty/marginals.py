"""What every kind of model gives: one distribution for each series and step."""

from dataclasses import dataclass, fields
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.uncertainty.network import LEVELS

SCORES = ndtri(LEVELS.astype(float))  # the levels on a normal scale
TERMS = ("baseline", "own_history", "other_series")


@dataclass(frozen=True)
class Marginals:
    """In the user's units."""

    mean: Floats  # H x S
    knots: Floats  # levels x H x S: the quantiles at LEVELS
    terms: Floats  # TERMS x H x S; what they leave of the mean is the correction

    @classmethod
    def normal(cls, terms: Floats, deviation: Floats) -> "Marginals":
        mean = terms.sum(0)
        return cls(mean, mean + SCORES[:, None, None] * deviation, terms)

    @classmethod
    def join(cls, parts: "list[Marginals]") -> "Marginals":
        """The parts' series side by side."""
        return cls(
            *(np.concatenate([getattr(part, f.name) for part in parts], -1) for f in fields(cls))
        )

    def take(self, columns: Ints) -> "Marginals":
        return Marginals(self.mean[:, columns], self.knots[..., columns], self.terms[..., columns])


class Forecaster(Protocol):
    """A model, placed at the origin of a history."""

    def marginals(self, horizon: int, series: Ints) -> Marginals: ...

    def departures(self, rows: Ints, series: Ints) -> Floats:
        """Rows x series, on any scale: the values less what is routine, NaN in gaps."""
        ...
