"""Infer the grid: its step, and where the steps fall in the calendar."""

from dataclasses import replace

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.observations import Clock
from lagcast_core.window.cadence import calendar_step, first_workday, integer_step
from lagcast_core.window.grid import MONDAY, MONTH_END, Grid, month_of, month_start
from lagcast_core.window.rules import Rules
from lagcast_core.window.sample import TimeSample
from lagcast_core.window.statistics import lower_median, mode_and_share
from lagcast_core.window.steps import DAY, HOUR, MINUTE, SECOND, Step
from lagcast_core.window.zones import offsets, to_wall

_EXACT = 0.75  # the share of readings at one phase that makes it the grid's
_ROUND_PHASES = (DAY, HOUR, 30 * MINUTE, 15 * MINUTE, 5 * MINUTE, MINUTE, SECOND, 10**6, 1)


def infer_grid(sample: TimeSample, clock: Clock, rules: Rules) -> Grid:
    """The grid for a sample that holds at least one time."""
    rules.check_clock(clock)
    times, gaps = sample
    if clock == "steps":
        step = rules.step or integer_step(gaps[:0] if rules.events else gaps)
        phase, share = mode_and_share(times % step.count)
        return Grid(step, anchor=phase if share >= _EXACT else 0)
    zone = rules.timezone
    wall = to_wall(zone, times)
    step = rules.step or calendar_step(wall, gaps, events=rules.events)
    grid = Grid(step, zone, _frame(step, zone))
    once_per_step = not rules.events and (not len(gaps) or lower_median(gaps) >= 0.7 * step.length)
    if step.unit == "mo":
        return _align_months(grid, wall, once_per_step)
    return _align_even_steps(grid, times, wall, rules, once_per_step)


def calendar_grid(period: Step, timezone: str, near: int) -> Grid:
    """A grid of periods that begin on the local hour, at midnight, on Monday or on the 1st.

    `near` is a time at which to take the zone's offset.
    """
    if period.unit == "step":
        return Grid(period)
    grid = Grid(period, timezone, _frame(period, timezone), day=int(period.unit == "mo"))
    return replace(grid, anchor=_calendar_anchor(grid, np.array([near])))


def _frame(step: Step, zone: str) -> str:
    """Long steps follow the local clock. Short ones keep to UTC, and so to both repeated hours."""
    return zone if step.length >= 2 * HOUR else "UTC"


def _align_even_steps(
    grid: Grid, times: Ints, wall: Ints, rules: Rules, once_per_step: bool
) -> Grid:
    """Place steps of a fixed length, or business days, where the readings fall."""
    business_days = grid.step.unit == "bd"
    period = DAY if business_days else grid.step.length
    if grid.frame != "UTC" and _keeps_utc(times, wall, period):
        grid = replace(grid, frame="UTC")
    framed = times if grid.frame == "UTC" else wall
    phase = _phase(framed, period, rules, once_per_step)
    anchor, slack = phase or (_calendar_anchor(grid, times), 0)
    if period >= DAY and 3 * HOUR <= anchor % DAY <= 21 * HOUR and slack < DAY:
        slack = anchor % DAY  # a day begins at midnight, whatever hour it is reported at
    day = 0
    if business_days:
        from_midnight = framed - anchor + slack
        day = first_workday(from_midnight)
        # A stated `1bd` runs from Monday, unless the rows clearly show another weekend.
        if rules.step and not _is_closed_before(from_midnight, day):
            day = 0
    return replace(grid, anchor=anchor, slack=slack, day=day)


def _is_closed_before(wall: Ints, weekday: int) -> bool:
    """Whether a few weeks of rows leave the two days before `weekday` empty."""
    return int(np.ptp(wall)) >= 14 * DAY and bool(
        np.mean((wall // DAY - MONDAY - weekday) % 7 >= 5) < 0.02
    )


def _keeps_utc(times: Ints, wall: Ints, period: int) -> bool:
    """Whether readings follow UTC, as weather reports do, and not the local clock."""
    phase, share = mode_and_share(times % period)
    local_phase, local_share = mode_and_share(wall % period)
    rounder = not phase % DAY and bool(local_phase % DAY)
    return share >= _EXACT and (share > local_share or (share == local_share and rounder))


def _phase(times: Ints, period: int, rules: Rules, once_per_step: bool) -> tuple[int, int] | None:
    """The (anchor, slack) at which readings cluster, if they do."""
    phases = times % period
    phase, share = mode_and_share(phases)
    if rules.events:
        dates = period >= DAY and share >= _EXACT and not phase % (15 * MINUTE)
        return (phase, 0) if dates else None
    if share >= _EXACT:
        return phase, 0 if rules.step else min(period // 50, 30 * MINUTE)
    if not once_per_step:
        return None
    # Jittered readings: take the circular mean and standard deviation of their phases. The sum is
    # rounded, so that the order of the sample cannot matter.
    centre = np.exp(2j * np.pi * phases / period).mean().round(9)
    if abs(centre) < 0.5:
        return None
    mean = np.angle(centre) / (2 * np.pi) * period
    spread = np.sqrt(-2 * np.log(min(abs(centre), 1))) / (2 * np.pi) * period
    tolerance = max(2 * spread, min(period, DAY) / 20, 1)
    rounded = (round(mean / unit) * unit for unit in _ROUND_PHASES)
    return next(at for at in rounded if abs(at - mean) <= tolerance) % period, period // 2


def _calendar_anchor(grid: Grid, times: Ints) -> int:
    """Steps that gather many readings begin on the local hour, at midnight, or on Monday."""
    if grid.step.unit == "d":
        return MONDAY * DAY if not grid.step.count % 7 else 0
    if grid.frame == grid.timezone:
        return 0
    return -int(offsets(grid.timezone, times.max(keepdims=True))[0]) % min(grid.step.length, HOUR)


def _align_months(grid: Grid, wall: Ints, once_per_step: bool) -> Grid:
    """Label steps of whole months with the readings' usual day of the month and time of day."""
    time_of_day, share = mode_and_share(wall % DAY)
    months = month_of(wall)
    days = (wall - month_start(months)) // DAY + 1
    days[month_of(wall + DAY) > months] = MONTH_END
    day, same_day = mode_and_share(days)
    same_month = mode_and_share(months % grid.step.count)[1]
    if not once_per_step and min(same_day, same_month) < _EXACT:
        return replace(grid, day=1)
    slack = 0
    if same_day < _EXACT and (day <= 5 or day >= 26):
        # Around the turn of the month, as on its first or last working day.
        day, slack = (1, 10 * DAY) if day <= 5 else (MONTH_END, -10 * DAY)
    month = mode_and_share(month_of(wall + slack) % grid.step.count)[0]
    anchor = time_of_day if share >= 0.5 else 0
    return replace(grid, anchor=anchor, slack=slack, day=day, month=month)
