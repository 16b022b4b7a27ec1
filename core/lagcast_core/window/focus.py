"""What follows from the tensor as it now stands: zeros, live series, and the rows in view."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Bools
from lagcast_core.window.absent import zero_variables
from lagcast_core.window.intake import Intake
from lagcast_core.window.origin import OriginRule, reporting
from lagcast_core.window.rules import Rules
from lagcast_core.window.sample import TimeSample
from lagcast_core.window.strays import first_trusted
from lagcast_core.window.tensor import NEVER


@dataclass(frozen=True)
class Focus:
    origin: int
    rows: slice  # of the tensor, ending with the origin
    zero: Bools  # per variable: an empty step is a zero
    known: Bools
    live: Bools


def bring_into_focus(intake: Intake, sample: TimeSample, rules: Rules, origin: int | None) -> Focus:
    """Writes the zeros of empty steps into the tensor. Finds the origin unless one is given."""
    sheet, step = intake.readings, intake.grid.step
    tensor = sheet.tensor
    absent = rules.absent or ("zero" if rules.events else None)
    zero = np.full(len(tensor.variables), absent == "zero") if absent else zero_variables(tensor)
    zero_series = np.tile(zero, len(tensor.locations)) & (tensor.last >= tensor.steps[0])
    tensor.fill_zeros(np.where(zero_series, -NEVER if rules.events else tensor.first, NEVER))
    heard = reporting(sheet, step)
    if origin is None:
        rule = OriginRule(sheet, intake.grid, sample, intake.newest, rules.events)
        origin = rule.origin(heard, zero_series)
    oldest = min(first_trusted(sheet.filled), origin)
    if rules.retention:
        oldest = max(oldest, origin - rules.retention.in_steps(step))
    start, stop = np.searchsorted(tensor.steps, [oldest, origin + 1]).tolist()
    known = tensor.last >= oldest
    live = (heard | zero_series) & known
    return Focus(origin, slice(start, stop), zero, known, live)
