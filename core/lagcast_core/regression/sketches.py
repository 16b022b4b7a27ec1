"""Random maps S from many samples to a few, with E[S^T S] = I."""

from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from numpy.typing import DTypeLike

from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError

# Quoted annotations keep scipy and numpy.random, both slow to import, out of start-up.
if TYPE_CHECKING:
    from scipy.sparse import csc_array

SketchKind = Literal["count", "gaussian", "sparse"]


def check_sketch(kind: SketchKind, size: int | None) -> None:
    if kind not in get_args(SketchKind):
        raise InputError(f"sketch must be one of {get_args(SketchKind)}, not {kind!r}")
    if size is not None and not (isinstance(size, int | np.integer) and size >= 1):
        raise InputError(f"sketch_size must be a positive integer, not {size}")


def draw_sketch(
    kind: SketchKind, size: int, samples: int, rng: "np.random.Generator", dtype: DTypeLike = float
) -> "Floats | csc_array":
    """A `size` x `samples` matrix.

    count: one random sign per sample. sparse: eight. gaussian: dense normal entries.
    """
    if kind == "gaussian":
        return np.asarray(rng.normal(0, size**-0.5, (size, samples)), dtype)
    from scipy.sparse import csc_array

    per_sample = 1 if kind == "count" else 8
    rows = rng.integers(size, size=samples * per_sample)
    signs = rng.choice([-1.0, 1.0], len(rows)) / per_sample**0.5
    starts = np.arange(samples + 1) * per_sample
    return csc_array((signs.astype(dtype), rows, starts), shape=(size, samples))
