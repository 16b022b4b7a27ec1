"""The prior's network, written once for numpy, which serves it, and torch, which trains it.

The encoder runs once for each origin. It blends the series' levels and slopes into a few trends,
and sets the decoder's biases. The decoder is much smaller, and runs for each cell in two stages.
The first blends the simple forecasts roughly and guesses the error. The second sees them again,
measured from that blend in units of that error, so it can resolve a small noise on a large swing.
Its median is a weighted mean of the simple forecasts plus a small shift, so trends extrapolate.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

Array = Any  # numpy's or torch's

# The widths of the state, the gated units in a block, and the blocks.
_ENCODER, _ENCODER_GATES, _ENCODER_BLOCKS = 192, 128, 2
_DECODER, _DECODER_GATES, _DECODER_BLOCKS = 64, 64, 3
SIDE = 7  # quantiles on each side of the median
_OUTPUTS_A_SIDE = SIDE + 3  # their gaps; and a jump's size, rarity and sharpness
LEARNT_LEVELS = 4
# Trends that add to two learnt levels and to a seasonal forecast, then ones that multiply a
# learnt level and a seasonal forecast. Each fades at a learnt rate, which starts near e^this.
_ADDED, _TRENDS = 3, 5
_LOG_DAMPING = (-8.0, -3.0, -3.0, -4.0, -3.0)
_MOST_GROWTH, _MOST_DECAY = 2.0, 8.0  # as logarithms


class OriginInputs(NamedTuple):
    """Rows x N, and then N."""

    features: Array
    levels: Array
    slopes: Array
    floor: Array  # what growth is a multiple of
    height: Array  # of the series above that


class CellInputs(NamedTuple):
    """Rows x the cells' two axes."""

    features: Array
    forecasts: Array
    seasonal: Array  # an additive and a multiplicative seasonal forecast, to carry a trend
    extremes: Array  # the lowest and the highest precedent
    steps: Array  # the horizon; no rows


class Encoding(NamedTuple):
    """What the decoder needs of each origin, on the last axis."""

    biases: Array
    levels: Array
    slopes: Array  # for trends that multiply, rates of growth
    damping: Array
    floor: Array


class Output(NamedTuple):
    """For each cell, in standard units."""

    mean: Array
    quantiles: Array  # levels x cells
    rough: Array  # the first stage's forecast
    error: Array  # and the size of its error


def shapes(origin: OriginInputs, cell: CellInputs) -> dict[str, tuple[int, int]]:
    """Each layer's outputs and inputs, for inputs like these."""
    forecasts = len(cell.forecasts) + LEARNT_LEVELS + _TRENDS
    trends = LEARNT_LEVELS * len(origin.levels) + _TRENDS * (len(origin.slopes) + 1)
    layers = {"origin": (_ENCODER, len(origin.features))}
    for block in range(_ENCODER_BLOCKS):
        layers[f"encoder{block}.in"] = 2 * _ENCODER_GATES, _ENCODER
        layers[f"encoder{block}.out"] = _ENCODER, _ENCODER_GATES
    layers["cell"] = _DECODER, len(cell.features)
    layers["rough"] = forecasts + 1, _DECODER
    layers["relative"] = _DECODER, forecasts + 1
    for block in range(_DECODER_BLOCKS):
        layers[f"decoder{block}.in"] = 2 * _DECODER_GATES, _DECODER
        layers[f"decoder{block}.out"] = _DECODER, _DECODER_GATES
    layers["final"] = 2 * forecasts + 2 * _OUTPUTS_A_SIDE + 3, _DECODER
    layers["trends"] = trends, _ENCODER
    layers["biases"] = sum(layers[name][0] for name in _steered(layers)), _ENCODER
    return layers


def _steered(layers: Mapping[str, Any]) -> list[str]:
    """The decoder's layers that take their bias from the encoder."""
    gates = [name for name in layers if name.startswith("decoder") and name.endswith(".in")]
    return ["cell", "rough", *sorted(gates), "final"]


@dataclass(frozen=True)
class Network:
    """Training passes torch as `xp`, stops gradients with `constant`, bounds them with `head`."""

    weights: Mapping[str, Array]
    xp: Any = np
    constant: Callable[[Array], Array] = lambda values: values
    head: Callable[[Array], Array] = lambda values: values

    def encode(self, origin: OriginInputs) -> Encoding:
        xp = self.xp
        state = self._layer("origin", origin.features)
        for block in self._blocks("encoder"):
            state = self._block(block, state, self._bias(f"{block}.in"))
        state = self._normalised(state)
        out = self.head(self._layer("trends", state))
        split = LEARNT_LEVELS * len(origin.levels)
        for_levels = out[:split].reshape(len(origin.levels), LEARNT_LEVELS, -1)
        for_slopes = out[split:-_TRENDS].reshape(len(origin.slopes), _TRENDS, -1)
        slopes = self._blend(for_slopes, origin.slopes[:, None])
        start = xp.asarray(_LOG_DAMPING, dtype=xp.float32)[:, None]
        return Encoding(
            self._layer("biases", state),
            self._blend(for_levels, origin.levels[:, None]),
            xp.concatenate([slopes[:_ADDED], slopes[_ADDED:] / origin.height]),
            xp.exp((out[-_TRENDS:] + start).clip(-10, 1)),
            origin.floor,
        )

    def decode(self, origin: Encoding, cell: CellInputs) -> Output:
        """The encoding's last two axes must broadcast against the cells'."""
        xp, biases, start = self.xp, {}, 0
        for name in _steered(self.weights):
            biases[name] = origin.biases[start : (start := start + len(self.weights[name]))]
        first, *later = self._blocks("decoder")
        forecasts = self._with_trends(origin, cell)
        state = self._layer("cell", cell.features, biases["cell"])
        state = self._block(first, state, biases[f"{first}.in"])
        out = self.head(self._layer("rough", state, biases["rough"]))
        rough, log_error = self._blend(out[:-1], forecasts), out[-1:].clip(-6, 11)
        error = xp.exp(log_error[0])

        centre, unit = self.constant(rough), self.constant(error)
        relative = (forecasts - centre) / unit
        apart = abs(self.constant(relative)) + 1e-9
        distance = xp.log(apart + 1)
        shown = xp.concatenate(
            [self.constant(relative) / apart * distance, self.constant(log_error)]
        )
        state = state + self._product("relative", shown)
        for block in later:
            state = self._block(block, state, biases[f"{block}.in"])
        out = self.head(self._layer("final", state, biases["final"]))

        count = len(forecasts)
        for_median, for_mean, for_sides = out[:count], out[count : 2 * count], out[2 * count : -3]
        mean_shift, median_shift, size = out[-3], out[-2], xp.exp(out[-1].clip(-6, 5))
        # Less the distance, so that no wild forecast gets in by a tiny share.
        median = self._blend(for_median - distance, relative) + size * median_shift
        mean = self._blend(for_mean - distance, relative) + self.constant(size) * mean_shift
        least, most = (cell.extremes - centre) / unit - self.constant(median)
        below = self._side(for_sides[:_OUTPUTS_A_SIDE], size, (-least).clip(0))
        above = self._side(for_sides[_OUTPUTS_A_SIDE:], size, most.clip(0))
        quantiles = median + xp.concatenate([-xp.flip(below, (0,)), 0 * median[None], above])
        return Output(centre + unit * mean, centre + unit * quantiles, rough, error)

    def _side(self, out: Array, size: Array, extreme: Array) -> Array:
        """The quantiles' distances from the median on one side.

        Beside their gaps, the far ones may jump towards the series' own extreme. That is how a
        job that may run now, or a road that may jam, gets its second mode at the right height.
        """
        xp = self.xp
        gaps = 0.4 * size * xp.exp(out[:SIDE].clip(-8, 8))
        share, rank, sharpness = out[SIDE:]
        ranks = xp.arange(SIDE, dtype=xp.float32)[:, None, None]
        passed = (ranks - (SIDE - 1) - 2 * rank) * xp.exp(1 + sharpness.clip(-1, 2))
        jumps = extreme / (1 + xp.exp(-share.clip(-20, 20))) / (1 + xp.exp(-passed.clip(-30, 30)))
        return xp.stack(list(accumulate(gaps))) + jumps

    def _with_trends(self, origin: Encoding, cell: CellInputs) -> Array:
        xp = self.xp
        levels = xp.broadcast_to(origin.levels, (LEARNT_LEVELS, *cell.forecasts.shape[1:]))
        change = origin.slopes / origin.damping * -xp.expm1(-origin.damping * cell.steps)
        added = xp.concatenate([levels[:2], cell.seasonal[:1]]) + change[:_ADDED]
        bases = xp.concatenate([levels[2:3], cell.seasonal[1:]])
        growth = xp.expm1(change[_ADDED:].clip(-_MOST_DECAY, _MOST_GROWTH))
        return xp.concatenate(
            [cell.forecasts, levels, added, bases + (bases - origin.floor) * growth]
        )

    def _blocks(self, part: str) -> list[str]:
        ends = (name.rpartition(".") for name in self.weights if name.startswith(part))
        return sorted(block for block, _, end in ends if end == "in")

    def _block(self, name: str, state: Array, bias: Array) -> Array:
        """A residual block of gated linear units."""
        both = self._layer(f"{name}.in", self._normalised(state), bias)
        half = len(both) // 2
        gated = both[:half].clip(0, np.inf)  # numpy is faster with both bounds
        gated *= both[half:]
        change = self._product(f"{name}.out", gated)
        change += state
        return change

    def _layer(self, name: str, inputs: Array, bias: Array | None = None) -> Array:
        outputs = self._product(name, inputs)
        outputs += self._bias(name) if bias is None else bias
        return outputs

    def _product(self, name: str, inputs: Array) -> Array:
        flat = self.weights[name] @ inputs.reshape(len(inputs), -1)
        return flat.reshape(-1, *inputs.shape[1:])

    def _bias(self, name: str) -> Array:
        return self.weights[f"{name}.bias"]

    def _normalised(self, state: Array) -> Array:
        return state * ((state * state).mean(0) + 1e-3) ** -0.5

    def _blend(self, logits: Array, values: Array) -> Array:
        """The softmax-weighted mean along the first axis."""
        shares = self.xp.exp(logits.clip(-30, 30))
        return (shares * values).sum(0) / shares.sum(0)


def has_own_bias(layer: str) -> bool:
    return layer in ("origin", "trends", "biases") or (
        layer.startswith("encoder") and layer.endswith(".in")
    )
