"""An approximate inverse of X^T X + ridge I, from a sketch of X."""

from collections.abc import Callable

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.regression.designs import Design
from lagcast_core.regression.sketches import SketchKind, draw_sketch


def sketched_inverse(
    design: Design, ridge: float, kind: SketchKind, size: int | None, rng: np.random.Generator
) -> Callable[[Floats], Floats]:
    """Apply the inverse, up to scale, of the slices' mean Gram matrix plus the ridge."""
    slices, dtype = len(design.values), design.values.dtype
    size = size or min(4 * design.inputs, 2000 if design.inputs <= 700 else 500)
    exact = slices * design.samples <= size
    if exact:
        rows = design.dense().reshape(-1, design.inputs)
    else:
        rows = np.zeros((size, design.inputs), dtype)
        for index in range(slices):
            rows += design.sketched(draw_sketch(kind, size, design.samples, rng, dtype), index)
    wide = len(rows) < design.inputs
    gram = (rows @ rows.T if wide else rows.T @ rows).astype(np.float64)
    damping = slices * ridge + np.finfo(dtype).eps * np.trace(gram) + 1e-30
    if not exact and size < 2 * design.inputs:
        damping += np.sort(np.linalg.eigvalsh(gram))[-size // 2]
    inverse = np.linalg.inv(gram + damping * np.eye(len(gram))).astype(dtype)
    if wide:
        return lambda gradient: gradient - rows.T @ (inverse @ (rows @ gradient))
    return lambda gradient: inverse @ gradient
