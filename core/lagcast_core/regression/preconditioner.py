"""An approximate inverse of X^T X + ridge I: from a sketch of X, or from X if that costs little."""

from functools import reduce

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.regression.cholesky import Cholesky
from lagcast_core.regression.conjugate_gradients import Operator
from lagcast_core.regression.designs import Design
from lagcast_core.regression.sketches import SketchKind, draw_sketch

# What an iteration spends outside its products, in the flops that would take as long.
_OVERHEAD = 1e8


def build_preconditioner(
    design: Design,
    ridge: float,
    kind: SketchKind,
    size: int | None,
    iteration_flops: float,
    rng: "np.random.Generator",
) -> tuple[Operator, int | None]:
    """The inverse, up to scale, of the slices' mean Gram matrix plus the ridge; the sketch's rows.

    Without a `size`, spend about what the better steps will save: a few iterations' flops.
    """
    slices, steps, columns = design.values.shape
    inputs, rows, damping = design.inputs, slices * design.samples, slices * ridge
    budget = iteration_flops + _OVERHEAD
    by_inputs = slices * steps * columns * (2 * inputs - columns) + inputs**3 / 3
    by_samples = (slices * steps) ** 2 * columns + rows**3 / 3
    exact = size >= rows if size else min(by_inputs, by_samples) <= 4 * budget
    if exact:
        invert = _inverse_by_samples if by_samples < by_inputs else _inverse_by_inputs
        return invert(design, damping), None

    size = size or int(max(budget / inputs**2, (budget / inputs) ** 0.5 / 2, 16))
    sketched = np.zeros((size, inputs), design.values.dtype)
    parts = np.split(sketched, len(design.offsets), axis=1)
    for index in range(slices):
        sketch = draw_sketch(kind, size, design.samples, rng, sketched.dtype)
        for part, block in zip(parts, design.blocks(), strict=True):
            part += sketch @ block[index]
    if size < 2 * inputs:
        # Half the rows resolve about as many directions. What they leave of the last of them is
        # the level below which the sketch's spectrum is noise.
        half = sketched[: size // 2 + 1]
        pivots = Cholesky(half @ half.T, 0.0).pivots
        damping += 2 * float(pivots[-len(half) // 8 :].mean())
    invert = _inverse_by_samples if size < inputs else _inverse_by_inputs
    return invert(Design(sketched[None], size), damping), size


def _inverse_by_inputs(design: Design, damping: float) -> Operator:
    return Cholesky(design.gram(pooled=True)[0], damping).solve


def _inverse_by_samples(design: Design, damping: float) -> Operator:
    """Woodbury's identity, with X X^T summed from shifted parts of the window's own product."""
    slices, steps, columns = design.values.shape
    window = design.values.reshape(-1, columns)
    products = (window @ window.T).reshape(slices, steps, slices, steps)
    spans = [slice(offset, offset + design.samples) for offset in design.offsets]
    kernel = reduce(np.add, (products[:, span, :, span] for span in spans))
    factor = Cholesky(kernel.reshape(slices * design.samples, -1), damping)

    def apply(gradient: Floats) -> Floats:
        images = design.times(gradient).swapaxes(0, 1)
        solved = factor.solve(images.reshape(len(gradient), -1)).reshape(images.shape)
        return gradient - design.transposed_times(solved.swapaxes(0, 1))

    return apply
