"""A small neural network that shifts a forecast and stretches each side of it."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.calibration.loss import Outcomes
from lagcast_core.forecasting.descent import descend
from lagcast_core.forecasting.distribution.quantiles import LEVELS

TRAINED = np.searchsorted(LEVELS, [0.039, 0.099, 0.29, 0.49, 0.69, 0.89, 0.95])  # of the LEVELS
_LEVELS = LEVELS[TRAINED, None].astype(np.float32)
_EMPHASIS = np.array([[0.5], [1.5], [2], [2], [2], [1.5], [0.5]], np.float32)  # their spacing
_SIDES = np.hstack([_LEVELS < 0.5, _LEVELS > 0.5]).astype(np.float32)
_BATCH, _LARGEST_INPUT = 512, 5
_DEEP, _DIRECT = 0.4, 0.1  # the gains of the two paths to the answer
_MOST_STRETCH = 4.0  # on a log scale


@dataclass(frozen=True)
class Perceptron:
    centre: Floats  # of each feature
    spread: Floats
    lowest: Floats  # of each standardised feature, in training
    highest: Floats
    weights: Floats  # all layers, flattened

    def answer(self, features: Floats) -> Floats:
        """3 x n, from features x n: the shift in deviations, and the log of each side's stretch.

        It fades as the features leave the range of those that it was trained on.
        """
        standard = (features - self.centre) / self.spread
        familiar = standard.clip(self.lowest, self.highest)
        novelty = np.square(standard - familiar).sum(0)
        inputs = familiar.clip(-_LARGEST_INPUT, _LARGEST_INPUT)
        answer: Floats = _forward(_layers(self.weights, len(features)), inputs)[-1]
        answer /= 1 + novelty / hp.NETWORK_NOVELTY**2
        return answer


def train(
    features: Floats, quantiles: Floats, outcomes: Outcomes, steps: int, decay: float
) -> Perceptron:
    """`quantiles` are the base's `TRAINED` ones, in the outcomes' frame."""
    random, count = np.random.default_rng(hp.SEED), len(features)
    weights = np.zeros(sum(rows * columns for rows, columns in _shapes(count)), np.float32)
    centre, spread = features.mean(1, keepdims=True), features.std(1, keepdims=True) + 0.05
    standard = (features - centre) / spread
    ends = np.quantile(
        standard[:, :: max(1, standard.shape[1] // 4000)], [0.001, 0.999], 1, keepdims=True
    )
    lowest, highest = ends.astype(np.float32)
    network = Perceptron(centre, spread, lowest, highest, weights)
    gradient = np.zeros_like(weights)
    layers, gradients = _layers(weights, count), _layers(gradient, count)
    for layer in layers[:2]:
        layer[:, :-1] = random.standard_normal(layer[:, :-1].shape) / layer.shape[1] ** 0.5
    examples = np.vstack(
        [standard.clip(-_LARGEST_INPUT, _LARGEST_INPUT), quantiles, outcomes]
    ).T.copy()
    jitter = hp.NETWORK_NOISE * random.standard_normal(2 * count * _BATCH, np.float32)

    def of_batch(_: int) -> Floats:
        batch = examples.take(random.integers(len(examples), size=_BATCH), 0)
        inputs = (
            batch[:, :count]
            + jitter[random.integers(count * _BATCH) :][: count * _BATCH].reshape(_BATCH, count)
        ).T
        rest = batch[:, count:].T.copy()
        quantiles, outcomes = rest[:-3], Outcomes(*rest[-3:])
        first, second, answer = _forward(layers, inputs)
        quantiles = quantiles * np.exp(_SIDES @ answer[1:])
        by_quantile = outcomes.gradient(quantiles + answer[0], _LEVELS, _EMPHASIS)
        by_answer = np.vstack([by_quantile.sum(0), _SIDES.T @ (by_quantile * quantiles)])
        by_second = layers[2][:, :-1].T @ by_answer * (second > 0)
        by_first = layers[1][:, :-1].T @ by_second * (first > 0)
        # Adam evens out each weight's gradient, so the paths' gains can be left out of them.
        pairs = (inputs, by_first), (first, by_second), (second, by_answer), (inputs, by_answer)
        for layer, (values, by_output) in zip(gradients, pairs, strict=True):
            layer[:, :-1], layer[:, -1] = by_output @ values.T, by_output.sum(1)
        return gradient

    descend(weights, of_batch, steps, hp.NETWORK_RATE, decay)
    return network


def _shapes(features: int) -> list[tuple[int, int]]:
    """Two hidden layers, the last, and a direct one. Each has its bias as its last column."""
    width = hp.NETWORK_WIDTH
    return [(width, features + 1), (width, width + 1), (3, width + 1), (3, features + 1)]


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
