"""Infer a stream's step from the gaps within its series."""

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.window.grid import MONDAY, month_of, month_start
from lagcast_core.window.statistics import lower_median, mode_and_share
from lagcast_core.window.steps import DAY, HOUR, MINUTE, MONTH, SECOND, Step

_ROUND_LENGTHS = np.array(
    [count * 10**power for power in range(9) for count in (1, 2, 5)]
    + [count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 5, 10, 15, 20, 30)]
    + [count * HOUR for count in (1, 2, 3, 4, 6, 12, 24, 7 * 24)]
)


def integer_step(gaps: Ints) -> Step:
    return Step(_common_divisor(gaps) if len(gaps) else 1, "step")


def calendar_step(wall: Ints, gaps: Ints, *, events: bool) -> Step:
    """The step of calendar times, from a sample on the `wall` clock and its gaps within series."""
    dates_only = not (wall % DAY).any()
    if not len(gaps):
        return Step(1, "d") if dates_only else Step(HOUR, "ns")
    typical = lower_median(gaps)
    if typical > 120 * MONTH:  # likelier a wrong clock among the first rows
        return calendar_step(wall, gaps[gaps < typical], events=events)
    if events and not dates_only:
        return Step(1, "d") if typical > 6 * HOUR else Step(HOUR, "ns")
    if typical >= 25 * DAY and _is_monthly(wall, gaps):
        return Step(_common_divisor(_in_units(gaps, MONTH)), "mo")
    if typical >= 20 * HOUR and _share_near(gaps, DAY, DAY // 4) >= 0.8:
        days = _in_units(gaps, DAY)
        weekly = lower_median(days) == 7 and _share_near(days, 7, 1) >= 0.9
        count = 7 if weekly else _common_divisor(days)
        return Step(1, "bd") if count == 1 and _works_five_days(wall) else Step(count, "d")
    length = _step_length(gaps, typical, min(len(gaps), len(np.unique(wall)) - 1))
    return Step(length, "ns") if length % DAY else Step(length // DAY, "d")


def first_workday(wall: Ints) -> int:
    """The weekday (0 is Monday) that follows the two quietest days in a row."""
    return int(_weekend_rows(wall).argmin())


def _step_length(gaps: Ints, typical: int, intervals: int) -> int:
    """The step, in nanoseconds, of readings that are exact, jittered, gappy or irregular.

    `typical` is the median gap. `intervals` counts the distinct ones between sampled times: series
    that share their times repeat the same few, which is no more evidence.
    """
    usual, share = mode_and_share(gaps)
    nearest = int(_ROUND_LENGTHS[np.abs(np.log(_ROUND_LENGTHS / typical)).argmin()])
    # Jitter cancels over many gaps, so their mean is the round step whichever is commonest.
    mean = gaps[np.abs(gaps / typical - 1) <= 0.25].mean()
    if 2 * abs(mean - nearest) < abs(mean - typical):
        return nearest
    # With few gaps, a jittered one can be the commonest by chance.
    if share >= 0.5 and (share * intervals >= 3 or not usual % MINUTE):
        return _common_divisor(gaps)
    # Gappy: the readings lie on a finer grid, and many of its steps are missed.
    finest = int(np.gcd.reduce(gaps))
    if not finest % HOUR or np.mean(gaps == finest) >= 0.25:
        return finest if intervals >= 3 else nearest
    # Jittered around a round step, or else around one that is not round.
    if abs(typical / nearest - 1) <= 0.12:
        return nearest
    if np.mean(np.abs(gaps / typical - 1) <= 0.1) >= 0.6:
        unit = next(unit for unit in (HOUR, MINUTE, SECOND, 10**6, 1) if typical >= 3 * unit - 2)
        return round(typical / unit) * unit
    # Irregular: the next round step at or above the median gap.
    above = _ROUND_LENGTHS[np.searchsorted(_ROUND_LENGTHS, typical) :]
    return int(above[0]) if len(above) else typical // DAY * DAY


def _common_divisor(gaps: Ints) -> int:
    """The longest step of which the usual gaps are all multiples. `gaps` are in time order."""
    lengths, counts = np.unique(gaps, return_counts=True)
    usual = lengths[counts.argmax()]
    if counts.max() < 0.5 * len(gaps):  # rows are sparse on a finer grid
        return int(np.gcd.reduce(lengths[counts >= 0.02 * counts.max()]))
    common = lengths[counts >= 0.25 * len(gaps)]
    # Wednesdays and Saturdays are 3 and 4 days apart by turns, so their step is a day. Gaps that
    # are nearly equal are jitter, and those that do not take turns are a change of pace.
    if np.mean(gaps != np.roll(gaps, 1)) >= 0.4:
        return int(np.gcd.reduce(common[(common == usual) | (np.abs(common / usual - 1) > 0.15)]))
    return int(common[usual % common == 0][0])


def _in_units(gaps: Ints, unit: int) -> Ints:
    """The gaps rounded to whole `unit`s, without those that round to zero."""
    whole = (gaps + unit // 2) // unit
    return whole[whole > 0]


def _share_near(gaps: Ints, unit: int, tolerance: int) -> float:
    """The share of gaps that are about a whole number of `unit`s."""
    return float(np.mean((gaps + tolerance) % unit <= 2 * tolerance))


def _is_monthly(wall: Ints, gaps: Ints) -> bool:
    day = (wall - month_start(month_of(wall))) // DAY
    same_day = mode_and_share(day)[1] >= 0.75
    # Every 28 or 30 days is not monthly: it drifts through the month.
    fixed = len(gaps) >= 3 and np.ptp(gaps) <= 2 * HOUR and len(np.unique(wall)) >= 4
    return same_day or (not fixed and _share_near(gaps, MONTH, 5 * DAY) >= 0.8)


def _works_five_days(wall: Ints) -> bool:
    """Whether the times fall on five days of the week, with next to none on two days in a row."""
    days = np.unique(wall // DAY)
    rows = _weekend_rows(days * DAY)
    enough = 8 if rows.argmin() == 0 else 20  # a weekend other than Saturday and Sunday is rarer
    open_days = int(np.count_nonzero(np.bincount(days % 7) > 0.02 * len(days)))
    return len(days) >= enough and open_days >= 5 and bool(rows.min() <= 0.02 * len(days))


def _weekend_rows(wall: Ints) -> Ints:
    """For each weekday, the rows on the two days before it."""
    rows = np.bincount((wall // DAY - MONDAY) % 7, minlength=7)
    return np.roll(rows, 1) + np.roll(rows, 2)
