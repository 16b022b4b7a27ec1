"""What the series of one generated stream share: a step, a length and a calendar."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.forecasting.prior.cycles import CalendarMonth, FixedCycle
from lagcast_core.forecasting.prior.table import RowCalendar

YEAR = 365.2425  # days
_BUSINESS_WEEK = 5


class Step(NamedTuple):
    a_day: float  # steps in a day; under 1 where steps are longer
    periods: tuple[float, float]  # as the period finder gives them
    length: int  # a typical history
    horizon: int  # the farthest that people usually ask for
    share: float  # of the streams


STEPS = {
    "15 s": Step(5760, (5760, 40320), 14000, 1000, 0.2),
    "1 min": Step(1440, (1440, 10080), 7000, 240, 0.4),
    "5 min": Step(288, (288, 2016), 5000, 288, 1.1),
    "10 min": Step(144, (144, 1008), 4000, 200, 0.4),
    "15 min": Step(96, (96, 672), 4000, 150, 0.9),
    "30 min": Step(48, (48, 336), 3000, 120, 0.6),
    "hour": Step(24, (24, 168), 2200, 120, 3.0),
    "3 h": Step(8, (8, 56), 900, 40, 0.3),
    "day": Step(1, (7, 364), 1800, 60, 4.5),
    "business day": Step(1, (5, 260), 1300, 30, 0.4),
    "week": Step(1 / 7, (YEAR / 7, 0), 400, 40, 2.0),
    "month": Step(12 / YEAR, (12, 0), 330, 24, 3.0),
    "quarter": Step(4 / YEAR, (4, 0), 140, 12, 0.8),
    "year": Step(1 / YEAR, (0, 0), 80, 10, 1.0),
}
_UNDATED = 0.12  # the share of streams on integer time
_WITH_AN_UNNAMED_CYCLE = 0.05


@dataclass(frozen=True)
class Stream:
    a_day: float
    periods: tuple[float, float]  # the true ones
    unnamed_period: float  # of a cycle that most of its series have besides, or 0
    horizon: int
    time: Ints  # 0, 1, 2, ...
    date: Ints  # days since 1970
    month_starts: Ints
    weekend: Bools
    holiday: Bools
    clock: RowCalendar  # what the prior is told, which may be less

    @property
    def year(self) -> float:
        """In steps."""
        return self.a_day * YEAR * (_BUSINESS_WEEK / 7 if self.periods[0] == _BUSINESS_WEEK else 1)


def draw_stream(random: np.random.Generator) -> Stream:
    def log_uniform(low: float, high: float) -> float:
        return float(low * (high / low) ** random.random())

    shares = np.array([step.share for step in STEPS.values()])
    step = list(STEPS.values())[random.choice(len(STEPS), p=shares / shares.sum())]
    dated = random.random() > _UNDATED
    if not dated and random.random() < 0.6:  # opening hours end to end, or a machine's own rhythm
        period = log_uniform(6, 250)
        period = period if random.random() < 0.3 else round(period)
        week = period * int(random.choice([_BUSINESS_WEEK, 7, 7]))
        step = Step(period, (period, week), int(400 + 25 * period), int(10 + 2 * period), 0)
    elif not dated and random.random() < 0.5:  # no cycle at all
        step = Step(1, (0, 0), 1000, 60, 0)
    (short, long), time = step.periods, np.arange(int(step.length * log_uniform(0.5, 2)))

    days = random.uniform(9000, 20000) // min(1 / step.a_day, 1) * min(1 / step.a_day, 1)
    days = days + time / step.a_day
    if 0 < long == _BUSINESS_WEEK * short or short == _BUSINESS_WEEK:
        days = days // _BUSINESS_WEEK * 7 + days % _BUSINESS_WEEK + 4  # day 4 was a Monday
    date, daily = np.floor(days + 1e-6).astype(np.int64), step.a_day >= 1
    weekend, holiday = ((date + 3) % 7 >= 5) & daily, _holidays(random, date) & daily
    steps_a_day = (len(time) - 1) / (days[-1] - days[0])
    month = CalendarMonth.of(days, time, steps_a_day)
    months = month.starts if daily else time[:0]

    unnamed = log_uniform(2.5, min(400, len(time) / 4))
    unnamed *= random.random() < _WITH_AN_UNNAMED_CYCLE * (1 if dated else 4) and short > 0
    told = (short, long, unnamed) if unnamed else (short, long)
    if dated:
        day_off = weekend | holiday & (random.random() < 0.3)  # few streams name their region
        clock = RowCalendar(told, day_off[:, None], month if daily else FixedCycle.of(0))
    else:  # the period finder may miss a cycle, or be slightly off
        found = (short * random.normal(1, 0.003) if random.random() < 0.1 else short) * (
            random.random() < 0.85
        )
        told = (
            (found, found * (long / short if 0 < long < 8 * short else 7), *told[2:])
            if found
            else (0, 0)
        )
        if found and unnamed and random.random() < 0.5:
            told = (min(found, unnamed), max(found, unnamed))
        clock = RowCalendar(told, np.zeros((len(time), 1), bool), FixedCycle.of(0))
    return Stream(
        step.a_day, step.periods, unnamed, step.horizon, time, date, months, weekend, holiday, clock
    )


def _holidays(random: np.random.Generator, date: Ints) -> Bools:
    """On fixed dates, on a weekday after one, and on days that no year repeats."""
    fixed, floating = random.random((2, 366)) < [[0.012], [0.012]]
    if random.random() < 0.6:  # the turn of the year
        fixed[: random.integers(2, 11)] = True
    days = np.arange(date[0], date[-1] + 1)
    day_of_year = ((days + random.integers(365)) % YEAR).astype(int)
    that_week = np.convolve(floating, np.ones(7))[day_of_year] > 0
    on_weekday = that_week & ((days + 3) % 7 == random.choice([0, 0, 3, 4]))
    unrepeated = random.random(len(days)) < 0.001 * 15 ** random.random()
    holidays: Bools = (fixed[day_of_year] | on_weekday | unrepeated)[date - date[0]]
    return holidays
