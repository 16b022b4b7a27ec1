"""A small network that moves a forecast and stretches each side of it."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.forecasting.descent import descend
from lagcast_core.forecasting.distribution.quantiles import LEVELS
from lagcast_core.forecasting.loss import Outcomes

JUDGED = [2, 3, 5, 7, 9, 11, 12]  # the quantiles that it is trained on
_WIDTH, _BATCH, _RATE = 48, 512, 0.012
_DEEP, _DIRECT = 0.4, 0.1  # the gains of the two paths to the answer
_MOST_STRETCH = 4.0  # on a log scale
_LEVELS = LEVELS[JUDGED, None].astype(np.float32)
_EMPHASIS = np.array([[0.5], [1.5], [2], [2], [2], [1.5], [0.5]], np.float32)
_SIDES = np.hstack([_LEVELS < 0.5, _LEVELS > 0.5]).astype(np.float32)


@dataclass(frozen=True)
class Network:
    centre: Floats  # of each feature
    size: Floats
    weights: Floats  # all layers, flattened

    def standard(self, features: Floats) -> Floats:
        """Of features x n."""
        standard: Floats = (features - self.centre) / self.size
        return standard.clip(-5, 5, out=standard)

    def answer(self, standard: Floats) -> Floats:
        """3 x n: the shift in standard deviations, and the log of each side's stretch."""
        return _forward(_layers(self.weights, len(standard)), standard)[-1]


def train(
    features: Floats, knots: Floats, outcomes: Outcomes, steps: int, decay: float, noise: float
) -> Network:
    """`knots` are the `JUDGED` quantiles, in the outcomes' units."""
    random, count = np.random.default_rng(0), len(features)
    weights = np.zeros(sum(rows * columns for rows, columns in _shapes(count)), np.float32)
    network = Network(features.mean(1)[:, None], features.std(1)[:, None] + 0.05, weights)
    slopes = np.zeros_like(weights)
    layers, gradients = _layers(weights, count), _layers(slopes, count)
    for layer in layers[:2]:
        layer[:, :-1] = random.standard_normal(layer[:, :-1].shape) / layer.shape[1] ** 0.5
    examples = np.vstack([network.standard(features), knots, outcomes]).T.copy()
    jitter = noise * random.standard_normal(2 * count * _BATCH, np.float32)

    def of_batch(_: int) -> Floats:
        batch = examples.take(random.integers(len(examples), size=_BATCH), 0).T.copy()
        inputs, knots, outcomes = batch[:count], batch[count:-3], Outcomes(*batch[-3:])
        inputs += jitter[random.integers(inputs.size) :][: inputs.size].reshape(inputs.shape)
        first, second, answer = _forward(layers, inputs)
        knots = knots * np.exp(_SIDES @ answer[1:])
        by_knot = outcomes.slopes(knots + answer[0], _LEVELS, _EMPHASIS)
        by_answer = np.vstack([by_knot.sum(0), _SIDES.T @ (by_knot * knots)])
        by_second = layers[2][:, :-1].T @ by_answer * (second > 0)
        by_first = layers[1][:, :-1].T @ by_second * (first > 0)
        # Adam evens out each weight's slope, so the paths' gains can be left out of them.
        pairs = (inputs, by_first), (first, by_second), (second, by_answer), (inputs, by_answer)
        for gradient, (values, by_output) in zip(gradients, pairs, strict=True):
            gradient[:, :-1], gradient[:, -1] = by_output @ values.T, by_output.sum(1)
        return slopes

    descend(weights, of_batch, steps, _RATE, decay)
    return network


def _shapes(features: int) -> list[tuple[int, int]]:
    """Two hidden layers, the last, and a direct one. Each has its bias as its last column."""
    return [(_WIDTH, features + 1), (_WIDTH, _WIDTH + 1), (3, _WIDTH + 1), (3, features + 1)]


def _layers(weights: Floats, features: int) -> list[Floats]:
    shapes = _shapes(features)
    parts = np.split(weights, np.cumsum([rows * columns for rows, columns in shapes[:-1]]))
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def _forward(layers: list[Floats], inputs: Floats) -> tuple[Floats, Floats, Floats]:
    def through(index: int, values: Floats) -> Floats:
        outputs: Floats = layers[index][:, :-1] @ values
        outputs += layers[index][:, -1:]
        return outputs

    first = np.maximum(through(0, inputs), 0)
    second = np.maximum(through(1, first), 0)
    answer = _DEEP * through(2, second) + _DIRECT * through(3, inputs)
    answer[1:].clip(-_MOST_STRETCH, _MOST_STRETCH, out=answer[1:])
    return first, second, answer
