"""The residual network as a correction: trained on the base's past errors, by pinball loss."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.calibration.terms import Term, TermKind
from lagcast_core.forecasting.corrections.correction import Correction, Field, Question, Training
from lagcast_core.forecasting.corrections.network.features import features
from lagcast_core.forecasting.corrections.network.network import TRAINED, Perceptron, train

_MOST_VARIABLES = 16  # that it tells apart
_SHORTEST_HORIZON = 6  # that the length of a history is measured in


@dataclass(frozen=True)
class ResidualNetwork(Correction):
    network: Perceptron | None = None
    variables: tuple[str, ...] = ()

    @property
    def kinds(self) -> Mapping[str, TermKind]:
        return {"network": TermKind("correction", hp.UNTESTED_NETWORK)}

    def learn(self, training: Training) -> Self:
        context, untrained = training.field.context, type(self)()
        readings = np.count_nonzero(context.values == context.values)
        horizons = context.rows / max(context.horizon, _SHORTEST_HORIZON)
        if readings < hp.NETWORK_LEAST_READINGS or horizons < hp.NETWORK_LEAST_HORIZONS:
            return untrained
        variables = context.ids.variables[:_MOST_VARIABLES]
        scored = training.scored(partial(_table, training.field, variables=variables), TRAINED)
        if scored is None:
            return untrained
        # Fewer readings get fewer steps, and weights that decay faster.
        scarcity = max(1, hp.NETWORK_AMPLE_READINGS / readings) ** 0.5
        steps, decay = round(hp.NETWORK_STEPS / min(scarcity, 4)), hp.NETWORK_DECAY * scarcity**2
        return replace(self, network=train(*scored, steps, decay), variables=variables)

    def terms(self, field: Field, question: Question) -> dict[str, Term]:
        if self.network is None:
            return {}
        ahead = question.cells.ahead
        table = _table(field, question, self.variables)
        answer = self.network.answer(table.reshape(len(table), -1)).reshape(3, *ahead.shape)
        answer *= np.minimum(
            field.context.horizon / ahead, 1
        )  # nothing was learnt past the horizon
        return {"network": Term(answer[0] * question.base.deviation, answer[1:])}


def _table(field: Field, question: Question, variables: tuple[str, ...]) -> Floats:
    """Features x K x N"""
    named, shape = features(field, question, variables), question.cells.ahead.shape
    parts = [np.broadcast_to(rows, (len(rows), *shape)) for rows in named.values()]
    return np.concatenate(parts, dtype=np.float32, casting="unsafe")
