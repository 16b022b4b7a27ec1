"""Random maps S from many samples to a few, with E[S^T S] = I."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError

SketchKind = Literal["count", "gaussian", "sparse"]
Sketch = Floats | sparse.csc_array


def check_sketch(kind: SketchKind, size: int | None) -> None:
    if kind not in get_args(SketchKind):
        raise InputError(f"sketch must be one of {get_args(SketchKind)}, not {kind!r}")
    if size is not None and not (isinstance(size, int | np.integer) and size >= 1):
        raise InputError(f"sketch_size must be a positive integer, not {size}")


def draw_sketch(
    kind: SketchKind, size: int, samples: int, rng: np.random.Generator, dtype: DTypeLike = float
) -> Sketch:
    """A `size` x `samples` matrix.

    count: one random sign per sample. sparse: eight. gaussian: dense normal entries.
    """
    if kind == "gaussian":
        return np.asarray(rng.normal(0, size**-0.5, (size, samples)), dtype)
    per_sample = 1 if kind == "count" else 8
    rows = rng.integers(size, size=samples * per_sample)
    signs = rng.choice([-1.0, 1.0], len(rows)) / per_sample**0.5
    starts = np.arange(samples + 1) * per_sample
    return sparse.csc_array((signs.astype(dtype), rows, starts), shape=(size, samples))
