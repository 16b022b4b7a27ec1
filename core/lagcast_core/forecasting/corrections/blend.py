"""Leans the base towards the simple forecasts that have beaten it on this stream.

The base cannot know that a stream's trends have always gone on, or that its swing grows with its
level. A handful of weights can learn that from far fewer readings than the network needs.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.calibration.terms import Term, TermKind
from lagcast_core.forecasting.corrections.correction import Correction, Field, Question, Training
from lagcast_core.forecasting.descent import descend
from lagcast_core.forecasting.distribution.quantiles import LEVELS, MEDIAN

_TRAINED = MEDIAN + np.array([-1, 0, 1])  # of the LEVELS
_FARTHEST = 3  # of the base's deviations, at which a simple forecast is held
_STEPS, _RATE = 60, 0.05


@dataclass(frozen=True)
class SimpleBlend(Correction):
    weights: Floats | None = None  # for each simple forecast

    @property
    def kinds(self) -> Mapping[str, TermKind]:
        return {"blend": TermKind("own_history", hp.UNTESTED_BLEND)}

    def learn(self, training: Training) -> Self:
        """A non-negative lasso, by pinball loss."""
        if (scored := training.scored(_distances, _TRAINED)) is None:
            return type(self)()
        (distances, quantiles, outcomes), levels = scored, LEVELS[_TRAINED, None].astype(np.float32)
        penalty = hp.BLEND_PENALTY * np.abs(distances) @ outcomes.importance
        weights, emphasis = np.zeros(len(distances), np.float32), np.full_like(levels, 1 / 3)

        def gradient(_: int) -> Floats:
            blended = quantiles + weights.clip(0, out=weights) @ distances
            found: Floats = distances @ outcomes.gradient(blended, levels, emphasis).sum(0)
            return found + penalty

        descend(weights, gradient, _STEPS, _RATE)
        return replace(self, weights=weights.clip(0) if (weights > 0).any() else None)

    def terms(self, field: Field, question: Question) -> dict[str, Term]:
        if self.weights is None:
            return {}
        shift = np.tensordot(self.weights, _distances(question), 1)
        return {"blend": Term(shift * question.base.deviation)}


def _distances(question: Question) -> Floats:
    return question.simple_distances().clip(-_FARTHEST, _FARTHEST)
