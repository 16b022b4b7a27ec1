"""The prior's network, written once for numpy, which serves it, and torch, which trains it.

A first stage blends the simple forecasts roughly and guesses the error. The second sees them again,
from that blend and in units of that error, so it resolves a small noise on a large swing. The
answer is a weighted mean of the simple forecasts plus a small offset, so trends extrapolate.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

Array = Any  # numpy's or torch's
SIDE = 7  # quantiles on each side of the median
HEADS = ("rough", "final", "favour")  # the layers that give the two stages' answers


class Output(NamedTuple):
    """For K x N targets, in the units of the simple forecasts."""

    mean: Array
    knots: Array  # levels x K x N
    rough: Array  # the first stage's forecast
    error: Array  # and the size of its error


def shapes(
    of_origin: int, of_target: int, candidates: int, width: int
) -> dict[str, tuple[int, int]]:
    """Each layer's outputs and inputs."""
    wide = 2 * width  # an origin's layers are shared by all its horizons, and so cost little
    layers = {"origin": (wide, of_origin), "join": (width, wide), "rejoin": (width, wide)}
    layers |= {"favour": (candidates, wide)}
    layers |= {"target": (width, of_target + candidates), "rough": (candidates + 1, width)}
    layers |= {"again": (width, candidates + 1), "final": (2 * candidates + 2 * SIDE + 3, width)}
    for block, size in [("o1", wide), ("o2", wide), ("t1", width), ("t2", width), ("t3", width)]:
        layers |= {f"{block}.in": (size, size), f"{block}.out": (size, size // 2)}
    return layers


def forward(
    weights: Mapping[str, Array],
    of_origin: Array,
    of_target: Array,
    candidates: Array,
    xp: Any = np,
    constant: Callable[[Array], Array] = lambda values: values,
    head: Callable[[Array], Array] = lambda values: values,
) -> Output:
    """From the arrays of a `Description`.

    Training passes torch as `xp`, stops gradients with `constant` and bounds them with `head`.
    """
    count, *shape = candidates.shape

    def layer(name: str, inputs: Array) -> Array:
        outputs = weights[name] @ inputs
        outputs += weights[f"{name}.bias"]
        return outputs

    def with_origin(name: str, values: Array) -> Array:
        return (values.reshape(-1, *shape) + layer(name, origin)[:, None]).reshape(len(values), -1)

    def block(name: str, state: Array) -> Array:
        both = layer(f"{name}.in", state * ((state * state).mean(0) + 1e-3) ** -0.5)
        half = len(both) // 2
        return state + layer(f"{name}.out", both[:half].clip(0) * both[half:])

    def squash(values: Array) -> Array:
        return xp.copysign(xp.log(abs(values) + 1), values)

    def blend(logits: Array, values: Array) -> Array:
        shares = xp.exp(logits.clip(-30, 30)) * available
        return (shares * values).sum(0) / shares.sum(0)

    candidates = candidates.reshape(count, -1)
    available = candidates == candidates
    candidates = xp.where(available, candidates, 0)
    squashed = squash(candidates)
    origin = block("o2", block("o1", layer("origin", of_origin)))
    state = layer("target", xp.concatenate([of_target.reshape(len(of_target), -1), squashed]))
    state = block("t1", with_origin("join", state))
    first = head(layer("rough", state))
    rough, log_error = blend(first[:-1], squashed), first[-1:].clip(-6, 9)
    rough, error = xp.copysign(xp.exp(abs(rough)) - 1, rough), xp.exp(log_error[0])

    centre, unit = constant(rough), constant(error)
    relative = (candidates - centre) * available / unit
    squashed = squash(relative)
    state = state + layer("again", xp.concatenate([squashed, constant(log_error)]))
    state = block("t3", block("t2", with_origin("rejoin", state)))
    out = head(layer("final", state))
    far = abs(squashed)  # so that no wild reading gets in by a tiny share
    size, shift, lean = xp.exp(out[-1].clip(-5, 5)), out[-2], out[-3]
    median = blend(with_origin("favour", out[:count]) - far, relative) + size * shift
    mean = blend(out[count : 2 * count] - far, relative) + constant(size) * lean
    gaps = 0.5 * size * xp.exp(out[2 * count : -3].clip(-8, 8))
    below, above = xp.flip(gaps[:SIDE].cumsum(0), (0,)), gaps[SIDE:].cumsum(0)
    knots = xp.concatenate([median - below, median[None], median + above])
    return Output(
        (centre + unit * mean).reshape(shape),
        (centre + unit * knots).reshape(-1, *shape),
        rough.reshape(shape),
        error.reshape(shape),
    )
