"""A second opinion on the effects: the base's forecast of the readings as they are.

It is followed as far as the effects have done harm, as a regression on a short history can.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.calibration.terms import BASELINE, Term, TermKind
from lagcast_core.forecasting.corrections.correction import Correction, Field, Question, Training
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, Q10, Q90
from lagcast_core.forecasting.moments import ratio


@dataclass(frozen=True)
class WithoutEffects(Correction):
    @property
    def kinds(self) -> Mapping[str, TermKind]:
        return {"without_effects": TermKind(BASELINE, hp.UNTESTED_WITHOUT_EFFECTS)}

    def learn(self, training: Training) -> Self:
        return self

    def terms(self, field: Field, question: Question) -> dict[str, Term]:
        if question.unadjusted is None:
            return {}
        base = question.base
        found = question.unadjusted().quantiles
        low, median, high = question.frame.standard(found[[Q10, MEDIAN, Q90]]).clip(-1e6, 1e6)
        sides = ratio(np.diff(base.quantiles[[Q10, MEDIAN, Q90]], axis=0), base.deviation)
        stretch = np.log((np.array([median - low, high - median]) + 0.3) / (sides + 0.3)).clip(
            -1, 1
        )
        # An effect far larger than the noise is no accident of fitting, and stands.
        share = 1 / (1 + (median / hp.PLAIN_EFFECT) ** 4)
        return {"without_effects": Term(share * median * base.deviation, share * stretch)}
