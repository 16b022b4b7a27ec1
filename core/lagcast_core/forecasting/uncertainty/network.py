"""A small network that turns a forecast's circumstances into its quantiles.

Its outputs are a median and the gaps between neighbouring quantiles, so they cannot cross.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lagcast_core.arrays import Floats, Ints

_LOWER = np.array([0.001, 0.01, 0.04, 0.1, 0.2, 0.3, 0.4])
LEVELS = np.r_[_LOWER, 0.5, 1 - _LOWER[::-1]].astype(np.float32)
Q01, Q10, MEDIAN, Q90, Q99 = (
    int(np.abs(LEVELS - level).argmin()) for level in (0.01, 0.1, 0.5, 0.9, 0.99)
)
WIDTHS = (64, 64, 64)
BATCH = 256
_DECAY = 0.12
_LOSS_WEIGHTS = np.maximum(1, 0.2 / np.sqrt(np.minimum(LEVELS, 1 - LEVELS)))  # tails miss seldom
# Row k says which quantiles the k-th output moves: the median moves all, a gap those beyond it.
_LADDER = np.triu(np.ones((len(LEVELS),) * 2, np.float32))
_LADDER[:MEDIAN] = -np.tril(np.ones((MEDIAN, len(LEVELS)), np.float32))
_LADDER[MEDIAN] = 1


@dataclass(frozen=True)
class Examples:
    inputs: Floats  # N x D
    outcome: Floats  # N
    floor: Floats  # N: the least possible outcome
    weight: Floats  # N

    def take(self, rows: Ints) -> "Examples":
        return Examples(
            *(np.take(a, rows, 0) for a in (self.inputs, self.outcome, self.floor, self.weight))
        )


@dataclass(frozen=True)
class Network:
    sizes: tuple[int, ...]  # of the inputs and of each layer
    parameters: Floats  # every layer's weights and biases, end to end

    @classmethod
    def untrained(cls, examples: Examples, rng: np.random.Generator) -> "Network":
        """One that gives the outcomes' own quantiles, whatever the inputs."""
        sizes = (examples.inputs.shape[1], *WIDTHS, len(LEVELS))
        count = sum((before + 1) * after for before, after in pairwise(sizes))
        network = cls(sizes, np.zeros(count, np.float32))
        *hidden, (_, bias) = network.layers()
        for weights, _ in hidden:
            weights[:] = rng.standard_normal(weights.shape) / np.sqrt(len(weights))
        # An input that never varies teaches nothing, and must do nothing if it varies later.
        hidden[0][0][examples.inputs.std(0) < 0.02] = 0
        quantiles = np.quantile(examples.outcome, LEVELS)
        gaps = np.diff(quantiles).clip(0.01)
        # A small sample has not reached its tails yet; take them to be no lighter than normal.
        gaps[[0, -1]] = np.maximum(gaps[[0, -1]], 0.3 * np.diff(quantiles[[Q10, Q90]]))
        bias[:] = np.insert(_unsoften(gaps), MEDIAN, quantiles[MEDIAN])
        return network

    def layers(self) -> list[tuple[Floats, Floats]]:
        layers, start = [], 0
        for before, after in pairwise(self.sizes):
            block = self.parameters[start : start + (before + 1) * after].reshape(before + 1, after)
            layers.append((block[:-1], block[-1]))
            start += block.size
        return layers

    def quantiles(self, inputs: Floats) -> Floats:
        layers = self.layers()
        return np.vstack(
            [
                _forward(layers, inputs[start : start + 2048])[0]
                for start in range(0, len(inputs), 2048)
            ]
        )

    def tempered(self, examples: Examples) -> tuple[float, "Network"]:
        """Its loss and a copy, with the median's moves scaled down if that scores better.

        Spread is learnt from little data, while location is soon overfitted.
        """
        quantiles = self.quantiles(examples.inputs)
        typical = quantiles[:, MEDIAN].mean()
        moves = quantiles[:, MEDIAN, None] - typical
        losses = {}
        for share in (1.0, 0.6, 0.2):
            miss = examples.outcome[:, None] - np.maximum(
                quantiles - (1 - share) * moves, examples.floor[:, None]
            )
            losses[share] = examples.weight @ ((miss * (LEVELS - (miss < 0))) @ _LOSS_WEIGHTS)
        share = min(losses, key=losses.__getitem__)
        copy = Network(self.sizes, self.parameters.copy())
        weights, bias = copy.layers()[-1]
        weights[:, MEDIAN] *= share
        bias[MEDIAN] = typical + share * (bias[MEDIAN] - typical)
        return float(losses[share] / max(examples.weight.sum(), 1e-9)), copy


def train(
    start: Network,
    examples: Examples,
    rows: Ints,
    held_out: Examples,
    steps: int,
    rate: float,
    margin: float,
    rng: np.random.Generator,
) -> Network:
    """Adam on the pinball loss. Returns the running average of the weights at its best held out.

    That must beat the start by the share `margin`, or the start is returned.
    """
    network = Network(start.sizes, start.parameters.copy())
    average = Network(start.sizes, start.parameters.copy())
    gradient = Network(start.sizes, np.zeros_like(start.parameters))
    layers, slopes = network.layers(), gradient.layers()
    velocity, energy = np.zeros((2, len(start.parameters)), np.float32)
    (least, best), stale = start.tempered(held_out), 0
    needed = least * (1 - margin)
    check_every = max(25, steps // 10)
    for step in range(1, steps + 1):
        batch = examples.take(rows[rng.integers(len(rows), size=BATCH)])
        _backward(layers, slopes, batch)
        velocity += 0.1 * (gradient.parameters - velocity)
        energy += 0.01 * (np.square(gradient.parameters) + 1e-20 - energy)
        if step % 64 == 0:
            velocity[np.abs(velocity) < 1e-20] = 0  # subnormal numbers are very slow
        pace = rate * min(1, step / 20) * (1 - 0.8 * step / steps)
        correction = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        network.parameters[: -len(LEVELS)] *= 1 - pace * _DECAY
        network.parameters[...] -= pace * correction * velocity / (np.sqrt(energy) + 1e-7)
        if step % 4 == 0:
            share = min(1, max(16 / step, 0.01))
            average.parameters[...] += share * (network.parameters - average.parameters)
        if step % check_every == 0 or step == steps:
            loss, candidate = average.tempered(held_out)
            if loss < least:
                best, least, stale = candidate, loss, 0
            elif (stale := stale + 1) == 3:
                break
    return best if least < needed else start


def _soften(raw: Floats) -> tuple[Floats, Floats]:
    """A smooth positive part, and its slope."""
    root = np.sqrt(raw * raw + 0.25)
    positive = 0.5 * (raw + root)
    return 0.3 * positive, 0.3 * positive / root


def _unsoften(gaps: Floats) -> Floats:
    positive: Floats = gaps / 0.3
    return positive - 0.0625 / positive


def _forward(
    layers: list[tuple[Floats, Floats]], inputs: Floats
) -> tuple[Floats, list[Floats], Floats]:
    signals = [inputs]
    for weights, bias in layers[:-1]:
        signal = signals[-1] @ weights
        signal += bias
        signals.append(np.maximum(signal, 0, out=signal))
    raw = signals[-1] @ layers[-1][0] + layers[-1][1]
    outputs, slope = _soften(raw)
    outputs[:, MEDIAN], slope[:, MEDIAN] = raw[:, MEDIAN], 1
    return outputs @ _LADDER, signals, slope


def _backward(
    layers: list[tuple[Floats, Floats]], slopes: list[tuple[Floats, Floats]], batch: Examples
) -> None:
    quantiles, signals, slope = _forward(layers, batch.inputs)
    outcome, floor = batch.outcome[:, None], batch.floor[:, None]
    # An outcome at the floor only says that the quantile is no higher: at or below, it is right.
    over = quantiles > outcome
    pull = np.where(over, 1 - LEVELS, np.where(outcome <= floor, 0, -LEVELS))
    delta = (pull * _LOSS_WEIGHTS * batch.weight[:, None]) @ _LADDER.T * slope
    for depth in reversed(range(len(layers))):
        np.matmul(signals[depth].T, delta, out=slopes[depth][0])
        delta.sum(0, out=slopes[depth][1])
        if depth:
            delta = delta @ layers[depth][0].T
            delta *= signals[depth] > 0
