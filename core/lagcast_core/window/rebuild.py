"""Read a window from its source, chunk by chunk."""

from collections.abc import Callable

from lagcast_core.observations import Clock
from lagcast_core.window.alignment import infer_grid
from lagcast_core.window.grid import Grid
from lagcast_core.window.intake import Intake, split_inputs
from lagcast_core.window.rules import Rules
from lagcast_core.window.sample import READINGS, TimeSample
from lagcast_core.window.source import Source
from lagcast_core.window.tensor import NEVER

Now = Callable[[], int] | None


def rebuild(rules: Rules, source: Source, now: Now) -> tuple[TimeSample, Intake | None]:
    """Try a short end of the source first, so that old rows which cannot matter stay unread."""
    if not (extent := source.extent()):
        return TimeSample(), None
    first, last = extent
    for start in (last - (last - first) // 256, last - (last - first) // 16):
        sample, grid = _survey(rules, source, start)
        if grid is None:
            continue
        # Twice the window, and enough for a full sample.
        needed = 2 * max(rules.window_steps(grid.step), 2 * READINGS)
        if (last - start) // grid.step.length >= needed:
            intake = load(rules, source, grid, now, start)
            if intake and intake.readings.floor > grid.index_of(start) + needed // 4:
                return sample, intake
    sample, grid = _survey(rules, source, -NEVER)
    return sample, load(rules, source, grid, now) if grid else None


def load(rules: Rules, source: Source, grid: Grid, now: Now, start: int = -NEVER) -> Intake | None:
    """Place the rows from `start` on a known grid. None if there is nothing to forecast."""
    intake = Intake(rules, source, grid, now)
    for chunk in source.read(start, NEVER):
        intake.add(*split_inputs(chunk, rules))
    intake.refresh()
    return intake if len(intake.readings.filled) else None


def _survey(rules: Rules, source: Source, start: int) -> tuple[TimeSample, Grid | None]:
    sample = TimeSample()
    clock: Clock | None = None
    for chunk in source.read(start, NEVER):
        if sample.add(split_inputs(chunk, rules)[0]):
            clock = chunk.clock
    return sample, infer_grid(sample, clock, rules) if clock else None
