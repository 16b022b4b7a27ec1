"""The inputs X of a slice-wise regression, as products that never form more than they must.

Users' tensors are samples x columns x slices. In here the slice comes first, so that each slice is
a matrix that BLAS can read. A design shared by all slices has a first axis of length one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError

_CACHED_VALUES = 1 << 16


def as_floats(values: ArrayLike) -> Floats:
    """float32 stays float32; anything else becomes float64."""
    array = np.asarray(values)
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def slices_first(values: ArrayLike, name: str, dtype: DTypeLike | None = None) -> Floats:
    """slices x samples x columns with contiguous rows; a view if the memory already is that."""
    tensor = as_floats(values)
    if tensor.ndim not in (2, 3) or not tensor.size:
        raise InputError(f"{name} must be samples x columns [x slices], not {tensor.shape}")
    view = np.atleast_3d(tensor).transpose(2, 0, 1)
    dtype = np.dtype(dtype or view.dtype)
    if view.dtype == dtype and view.strides[2] == view.itemsize:
        return view
    copy: Floats = np.empty(view.shape, dtype)
    # Transposing a block at a time reads memory once instead of once per slice.
    step = max(1, _CACHED_VALUES // tensor[0].size)
    for row in range(0, len(tensor), step):
        copy[:, row : row + step] = view[:, row : row + step]
    return copy


def sum_of_squares(slices: Floats, name: str) -> float:
    """Also the check that the values can be fitted at all."""
    total = float(np.vecdot(slices, slices).sum(dtype=np.float64))
    if not np.isfinite(total):
        raise InputError(f"{name} holds NaN, infinite or overflowing values")
    return total


@dataclass(frozen=True)
class Design:
    """Row t of slice m is `values[m, t + offset]` for each offset, side by side."""

    values: Floats
    samples: int
    offsets: tuple[int, ...] = (0,)

    @property
    def inputs(self) -> int:
        return len(self.offsets) * int(self.values.shape[2])

    def blocks(self) -> list[Floats]:
        """Views that, joined along their last axis, are X."""
        return [self.values[:, offset : offset + self.samples] for offset in self.offsets]

    def dense(self) -> Floats:
        blocks = self.blocks()
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=2)

    def gram(self, *, pooled: bool = False) -> Floats:
        """X_m^T X_m for each slice, or their sum as the only slice."""
        values, samples, columns = self.values, self.samples, self.values.shape[2]

        @cache
        def product(start: int, stop: int, gap: int) -> Floats:
            each = values[:, start:stop].mT @ values[:, start + gap : stop + gap]
            return each.sum(axis=0, keepdims=True) if pooled else each

        count, lags = 1 if pooled else len(values), len(self.offsets)
        gram = np.empty((count, lags, columns, lags, columns), values.dtype)
        for i, row in enumerate(self.offsets):
            # Lags the same distance apart share all but a few steps at the edges.
            shared = min(max(self.offsets), row + samples)
            cuts = [row, shared, max(shared, samples), row + samples]
            for j, column in enumerate(self.offsets):
                if row <= column:
                    parts = (product(a, b, column - row) for a, b in pairwise(cuts) if a < b)
                    gram[:, i, :, j] = block = reduce(np.add, parts)
                if row < column:
                    gram[:, j, :, i] = block.mT
        return gram.reshape(count, self.inputs, self.inputs)

    def times(self, directions: Floats) -> Floats:
        """X_m times each row of `directions`: slices x directions x samples."""
        slices, steps, columns = self.values.shape
        # One wide product reads the window once for all lags.
        wide = (
            directions.astype(self.values.dtype, copy=False).reshape(-1, columns) @ self.values.mT
        )
        wide = wide.reshape(slices, len(directions), -1, steps)
        parts = (wide[:, :, n, at : at + self.samples] for n, at in enumerate(self.offsets))
        return reduce(np.add, parts)

    def transposed_times(self, residuals: Floats) -> Floats:
        """The adjoint of `times`, which sums over the slices: directions x inputs."""
        slices, steps, _ = self.values.shape
        if slices < len(residuals):
            residuals = residuals.sum(axis=0, keepdims=True)
        wide = np.zeros((slices, residuals.shape[1], len(self.offsets), steps), self.values.dtype)
        for block, offset in enumerate(self.offsets):
            wide[:, :, block, offset : offset + self.samples] = residuals
        total: Floats = reduce(np.add, wide.reshape(slices, -1, steps) @ self.values)
        return total.reshape(-1, self.inputs)


def as_design(inputs: ArrayLike | Design) -> Design:
    """samples x inputs x slices, or samples x inputs for one matrix that all slices share."""
    if isinstance(inputs, Design):
        return inputs
    values = slices_first(inputs, "X")
    return Design(values, samples=values.shape[1])


def checked_targets(design: Design, targets: ArrayLike) -> Floats:
    """Y with its slices first, in the design's precision."""
    slices = slices_first(targets, "Y", design.values.dtype)
    if slices.shape[1] != design.samples or len(design.values) not in (1, len(slices)):
        raise InputError(
            f"X has {design.samples} samples and {len(design.values)} slices,"
            f" but Y has {slices.shape[1]} and {len(slices)}"
        )
    return slices


def lagged(
    window: ArrayLike, lags: int | Sequence[int], dtype: DTypeLike | None = None
) -> tuple[Design, Floats]:
    """X and Y of the autoregression of a steps x locations x variables window, as views of it.

    With `lags=K`, input `k * locations + p` of the row for step t is `window[t - 1 - k, p]`. A
    sequence names the lags instead; 0 is the step itself. Y is `window[max(lags):]`.
    """
    values = slices_first(window, "the window", dtype)
    back = [int(lag) for lag in (lags if np.iterable(lags) else range(1, lags + 1))]
    if not back or min(back) < 0 or max(back) >= values.shape[1]:
        raise InputError(f"lags={lags} does not fit a window of {values.shape[1]} steps")
    longest = max(back)
    design = Design(values, values.shape[1] - longest, tuple(longest - lag for lag in back))
    return design, np.moveaxis(values[:, longest:], 0, 2)
