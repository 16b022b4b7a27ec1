"""Infer which variables leave out their zeros, as tables of sales do."""

import numpy as np

from lagcast_core.arrays import Bools, Floats
from lagcast_core.window.tensor import Tensor

STEPS = 512
LOCATIONS = 256
SMALL = 12  # a series' mean, up to which a zero now and then is to be expected
MANY_GAPS = 0.1


def zero_variables(tensor: Tensor) -> Bools:
    """Per variable: whole counts, never zero, whose gaps lie mostly in series of small ones."""
    shape = (-1, len(tensor.locations), len(tensor.variables))
    stride = -(-len(tensor.locations) // LOCATIONS)
    values = tensor.values[-STEPS:].reshape(shape)[:, ::stride]
    counts = tensor.counts[-STEPS:].reshape(shape)[:, ::stride]
    # A look at the last rows settles nearly all other data.
    zero = _are_counts(values[-4:], counts[-4:] > 0)
    if not zero.any():
        return zero
    values, seen = values[:, :, zero], counts[:, :, zero] > 0
    readings = seen.sum(axis=0)
    span = len(seen) - seen[::-1].argmax(axis=0) - seen.argmax(axis=0)
    gaps = np.where(readings > 0, span - readings, 0)
    # One long outage is no sign of left-out zeros, so count the runs too.
    runs = np.maximum((seen[:-1] & ~seen[1:]).sum(axis=0) - ~seen[-1], 0)
    total = np.where(seen, values.clip(0, 1e9), 0).sum(axis=0)
    telling = (total <= SMALL * readings) & (gaps >= MANY_GAPS * span)
    enough = (runs * telling).sum(axis=0) >= np.maximum(3, 1.5 * (telling & (runs > 0)).sum(axis=0))
    mostly = 2 * (gaps * telling).sum(axis=0) >= gaps.sum(axis=0)
    # Slow sellers settle it, also where most gaps are the closing days of busy ones.
    slow = ((total <= 2 * readings) & (gaps >= readings) & (runs >= 5)).any(axis=0)
    zero[zero] = _are_counts(values, seen) & (enough & mostly | slow)
    return zero


def _are_counts(values: Floats, seen: Bools) -> Bools:
    return np.asarray((~seen | (values >= 1) & (values == np.floor(values))).all(axis=(0, 1)))
