"""Generated series: all that the prior knows of the world.

A series is one of a few kinds of process, seen through an instrument, with accidents laid over it.
Sizes are drawn on a log scale, so that any part may be negligible or may rule.
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit


@dataclass(frozen=True)
class Calendar:
    periods: tuple[float, float]  # as the forecaster would be told them
    day: float  # steps in a day; under 1 where steps are longer
    horizon: int  # the farthest that people usually ask for
    share: float


CALENDARS = [
    Calendar((5760, 40320), 5760, 400, 0.1),
    Calendar((1440, 10080), 1440, 240, 0.3),
    Calendar((288, 2016), 288, 200, 1.0),
    Calendar((144, 1008), 144, 150, 0.5),
    Calendar((96, 672), 96, 150, 1.0),
    Calendar((48, 336), 48, 100, 0.7),
    Calendar((24, 168), 24, 72, 3.0),
    Calendar((8, 56), 8, 40, 0.4),
    Calendar((7, 364), 1, 56, 4.0),
    Calendar((5, 260), 1, 30, 0.5),
    Calendar((52.18, 0), 1 / 7, 26, 1.5),
    Calendar((12, 0), 1 / 30, 24, 3.0),
    Calendar((4, 0), 1 / 91, 12, 0.7),
    Calendar((0, 0), 1 / 365, 10, 1.2),
]
NO_CALENDAR = 0.12  # the share of streams on integer time


class Stream:
    """Series that share a length and a calendar. A `plain` one has more of the orderly kinds."""

    def __init__(self, random: np.random.Generator, plain: bool = False) -> None:
        self.random, self.orderly = random, 5 if plain else 1
        shares = np.array([calendar.share for calendar in CALENDARS])
        calendar = CALENDARS[random.choice(len(shares), p=shares / shares.sum())]
        self.periods, self.day, self.horizon = calendar.periods, calendar.day, calendar.horizon
        dated = not self.chance(NO_CALENDAR)
        if not dated and self.chance(0.5):  # opening hours end to end, or a machine's own rhythm
            self.day = round(self.size(6, 250))
            self.periods, self.horizon = (self.day, self.day * random.choice([5, 7])), 2 * self.day
        short, long = self.periods
        usual = 6 * long if self.day > 1 else {7: 1900, 5: 1500, 0: 90, 4: 140}.get(short, 480)
        self.steps = int(min(usual * self.size(0.4, 2.2), 7000))
        self.time = np.arange(self.steps)
        self.days = ((self.time + random.integers(1000)) / self.day).astype(int)
        weekly = self.day >= 1 and short != 5 and (self.day == 1 or long == 7 * self.day)
        self.weekend = (self.days % 7 >= 5) & weekly
        self.holiday = self.holidays() & (self.day >= 1)
        self.day_off = self.weekend | self.holiday & self.chance(0.3) if dated else self.time < 0
        self.told = self.periods
        if not dated:  # only what shows in the data is found
            self.told = ((short, long), (short, 0), (0, 0))[random.choice(3, p=[0.4, 0.3, 0.3])]

    def series(self) -> np.ndarray:
        kinds = {
            self.structural: 3.5,
            self.demand: 3.0,
            self.economic: 0.5 if self.day > 1 else 1.0 if self.day == 1 else 6.0,
            self.textbook: 1.5 * self.orderly,
            self.machine: 1.8 if self.day > 1 else 0.4,
            self.pulses: 0.8,
            self.waves: 1.0 if 0.1 < self.day <= 1 else 0.2,
            self.intermittent: 1.0,
            self.appliances: 0.8 if self.day > 1 else 0.05,
            self.filling: (0.7 if self.day >= 1 else 0.15) * self.orderly,
        }
        shares = np.array(list(kinds.values()))
        return self.accidents(
            list(kinds)[self.random.choice(len(kinds), p=shares / shares.sum())]()
        )

    # Draws

    def chance(self, probability):
        return self.random.random() < probability

    def size(self, low, high):
        return low * (high / low) ** self.random.random()

    def sometimes(self, probability, low, high):
        return self.size(low, high) if self.chance(probability) else 0.0

    def events(self, rate):
        return self.random.random(self.steps) < rate

    def some_days(self, rate):
        return (self.random.random(self.days[-1] + 1) < rate)[self.days]

    def holidays(self):
        """On fixed dates, on the Monday after one, and at times that no year repeats."""
        dates = (self.random.random((2, 366)) < [[0.012], [0.01]]).astype(bool)
        if self.chance(0.5):
            dates[0, : self.random.integers(2, 10)] = True
        date = ((self.days + self.random.integers(365)) % 365.25).astype(int)
        mondays = np.convolve(dates[1], np.ones(7))[date] * (self.days % 7 == 0) > 0
        return dates[0, date] | mondays | self.some_days(self.size(0.002, 0.02))

    def per_turn(self, period, offset=0.0):
        """Standard normal, drawn once a turn, with some memory of the turns before."""
        turn = (self.time / period + offset).astype(int)
        keep = self.random.uniform(0, 0.97)
        shocks = self.random.standard_normal(turn[-1] + 1)
        shocks[1:] *= np.sqrt(1 - keep**2)
        return lfilter([1], [1, -keep], shocks)[turn]

    def noise(self, heavy=0.5):
        noise = self.random.standard_normal(self.steps)
        if self.chance(heavy):
            tails = self.size(0.2, 0.8)
            noise *= np.exp(tails * self.random.standard_normal(self.steps) - tails**2)
        return noise

    def wander(self, memory, order=1, heavy=0.5):
        """Stationary, of unit size; smooth if the order is 2."""
        keep, values = np.exp(-1 / memory), self.noise(heavy)
        gain = np.sqrt(1 - keep**2)
        values[0] /= gain
        values = lfilter([gain], [1, -keep], values)
        if order == 2:
            values = lfilter([1 - keep], [1, -keep], values - values[0]) + values[0]
        return values

    def rough(self):
        """Wandering on many time scales at once, as most things in nature do."""
        memory, slope = self.size(0.5, 6), self.random.uniform(-0.15, 0.5)
        parts = [
            self.wander(memory * 5**k) * 5 ** (k * slope) * self.size(0.5, 2) for k in range(4)
        ]
        values = sum(parts[: self.random.integers(2, 5)])
        if self.chance(0.4):
            values = self.smoothed(values, self.size(0.4, 4))
        return values / values.std()

    def smoothed(self, values, memory):
        keep = np.exp(-1 / memory)
        return lfilter([1 - keep], [1, -keep], values - values[0]) + values[0]

    def oscillation(self, period):
        """A cycle that forgets its phase."""
        keep = np.exp(-1 / (period * self.size(0.15, 6)))
        values = lfilter([1], [1, -2 * keep * np.cos(2 * np.pi / period), keep**2], self.noise())
        return values / values.std()

    def regimes(self, length):
        """A new standard normal level about every so many steps."""
        return self.random.standard_normal(self.steps + 1)[self.events(1 / length).cumsum()]

    def episodes(self, apart, length):
        """True in runs of about that length."""
        starts = np.flatnonzero(self.events(1 / apart))
        ends = starts + np.ceil(length * np.exp(0.7 * self.random.standard_normal(len(starts))))
        reach = np.zeros(self.steps)
        reach[starts] = ends
        return np.maximum.accumulate(reach) > self.time

    def decaying(self, kicks, memory):
        return lfilter([1], [1, -np.exp(-1 / memory)], kicks)

    # Seasons and trends

    def shape(self, period, smooth=False):
        """One turn, repeated, of unit size."""
        bins = int(np.ceil(period))
        phase, kind = np.arange(bins) / bins, 0 if smooth else self.random.random()
        if kind < 0.55:
            k = np.arange(1, min(bins // 2, 30) + 1)
            decay = self.random.uniform(1.8, 4) if smooth else self.random.uniform(0.5, 2.2)
            weights = self.random.standard_normal(len(k)) / k**decay
            turn = np.fft.irfft(
                np.r_[0, weights * np.exp(2j * np.pi * self.random.random(len(k)))], bins
            )
        elif kind < 0.85:  # rush hours, office hours, a Christmas peak
            turn = np.zeros(bins)
            for _ in range(self.random.integers(1, 5)):
                away = np.abs((phase - self.random.random() + 0.5) % 1 - 0.5)
                width = max(self.size(0.02, 0.3), 0.6 / bins)
                turn += self.size(0.3, 1) * np.exp(
                    -((away / width) ** self.random.choice([2, 2, 8]))
                )
        else:
            turn = self.random.standard_t(4, bins)
        if not smooth and self.chance(0.3):
            turn += self.size(0.02, 0.3) * turn.std() * self.random.standard_normal(bins)
        turn = (turn - turn.mean()) / (turn.std() + 1e-9)
        if bins == period:
            return np.tile(turn, self.steps // bins + 1)[: self.steps]
        return turn[(self.time * (bins / period)).astype(int) % bins]

    def evolving(self, period, smooth=False):
        values = self.shape(period, smooth)
        if self.chance(0.7):
            values = values * np.exp(
                self.size(0.03, 0.5) * self.wander(period * self.size(0.4, 30), 2)
            )
        for _ in range(self.random.choice(4, p=[0.2, 0.35, 0.3, 0.15])):
            memory = period * self.size(0.5, 40)
            drift = self.regimes(3 * memory) if self.chance(0.2) else self.wander(memory, 2)
            values = values + self.size(0.02, 0.7) * drift * self.shape(period, smooth)
        if period > 12 and self.chance(0.3):  # early on some turns, late on others
            late = self.size(0.004, 0.05) * period * self.wander(period * self.size(0.3, 20), 2, 0)
            values = np.interp(self.time - late, self.time, values)
        return values

    def timer(self, period):
        """On once a turn, from about the same time, for about as long and as much as lately."""
        offset = self.random.random()
        phase = (self.time / period + offset) % 1 * period
        start, length, height = (self.per_turn(period, offset) for _ in range(3))
        start = period * (0.3 + self.sometimes(0.5, 0.003, 0.08) * start)
        length = max(1, period * self.size(0.01, 0.4)) * np.exp(
            self.sometimes(0.8, 0.03, 0.6) * length
        )
        on = (phase - start + 1).clip(0, 1) * (start + length - phase).clip(0, 1)
        if self.chance(0.35):
            on *= self.per_turn(period, offset) > -self.size(0.3, 2)
        if self.chance(0.35):
            on *= self.regimes(period * self.size(5, 60)) > -0.3
        return on * np.exp(self.size(0.01, 0.5) * height)

    def seasons(self, human):
        """People keep weekends and holidays; nature keeps smooth days and years."""
        short, long = self.periods
        if not short:
            return np.zeros(self.steps)
        year = self.day * (261 if short == 5 else 365.25)
        if self.day < 1:
            return self.evolving(short, not human and self.chance(0.7))
        if self.day == 1 and not human:
            return self.evolving(year, True)
        off = self.weekend | self.holiday & self.chance(0.7)
        if self.day == 1:
            values = self.evolving(short) * self.size(0.1, 1)
            days_off = self.sometimes(0.7, 0.3, 3) * self.random.choice([-1, -1, 1])
            values += days_off * off * np.exp(self.size(0.03, 0.3) * self.wander(self.size(1, 100)))
            values += self.sometimes(0.6, 0.1, 1.5) * self.evolving(year, self.chance(0.5))
            values += self.sometimes(0.25, 0.3, 2) * self.random.choice([-1, 1]) * self.timer(year)
            return values + self.sometimes(0.15, 0.1, 1) * self.shape(year / 12)
        values = self.evolving(short, not human and self.chance(0.7))
        if human and self.chance(0.8):
            quiet = self.random.uniform(0, 1) * (values - values.min()) + values.min()
            quiet += self.random.uniform(0, 0.7) * self.shape(short) + self.random.normal(0, 0.2)
            share = self.smoothed(off * 1.0, short * self.size(0.005, 0.2))
            values = values + share * (quiet - values)
        if human and self.chance(0.6):
            weekday = self.random.standard_normal(7)[self.days % round(long / short)]
            values += self.size(0.02, 0.3) * weekday * (1 + self.shape(short))
        if self.chance(0.2):
            values += self.size(0.02, 0.3) * self.evolving(self.short_period())
        return values

    def short_period(self):
        if self.day > 48 and self.chance(0.6):
            return max(2, round(self.day / 24 / self.random.choice([1, 1, 2, 4])))
        return round(self.size(2, 80)) if self.chance(0.8) else self.size(3, 100)

    def trend(self):
        """Of unit slope: steady, bending, or turning at corners."""
        bends = self.sometimes(0.7, 0.2, 2) * self.wander(self.size(3, 300))
        corners = self.sometimes(0.35, 0.3, 2) * self.regimes(self.steps * self.size(0.05, 1))
        return (self.random.normal(0.5, 0.8) + bends + corners).cumsum()

    def volatility(self):
        log = self.sometimes(0.6, 0.1, 0.7) * self.wander(self.size(3, 300), heavy=0)
        if self.periods[0] and self.chance(0.3):
            log = log + self.size(0.1, 0.6) * self.shape(self.periods[0], True)
        return np.exp(log)

    def counted(self, rate):
        shape = self.size(0.5, 200)
        return self.random.poisson(
            np.minimum(rate * self.random.gamma(shape, 1 / shape, self.steps), 1e12)
        )

    # Kinds of process

    def structural(self):
        """Weather, sensors, prices: slow and quick wandering, seen through a bent scale."""
        scale = max(self.day, 1) ** 0.5
        y = self.sometimes(0.6, 0.15, 4) * self.seasons(human=self.chance(0.3))
        if self.chance(0.6):
            y = y + self.rough()
        else:
            y = y + self.wander(self.size(0.7, 30) * scale, self.random.choice([1, 1, 2]))
        if self.chance(0.2):
            y += self.size(0.3, 2) * self.oscillation(self.size(4, 150))
        y += self.sometimes(0.7, 0.02, 1.2) * self.noise() * self.volatility()
        if self.chance(0.25):
            y += self.size(0.01, 0.7) / scale * (self.noise() * self.volatility()).cumsum()
        if self.chance(0.15):
            y += self.size(0.002, 0.1) / scale**2 * self.trend()
        y = (y - y.mean()) / y.std()
        link = self.random.choice(5, p=[0.5, 0.27, 0.11, 0.06, 0.06])
        if link == 0:
            return y + self.sometimes(0.65, 1, 100)
        if link == 1:
            return np.exp(y.clip(-5, 5) * self.size(0.15, 1.3))
        if link == 2:  # a turbine's power, a share, a battery
            margin = self.sometimes(0.6, 0.005, 0.1)
            return (
                expit(y * self.size(1, 4) + self.random.normal()) * (1 + 2 * margin) - margin
            ).clip(0, 1)
        if link == 3:  # rain, sunshine
            return np.maximum(y - self.random.normal(0.4, 0.7), 0) ** self.random.uniform(1, 2)
        free = 1 + self.size(0.005, 0.06) * self.wander(
            self.size(0.3, 3)
        )  # traffic: free, or jammed
        return free * (
            1 - self.random.uniform(0.4, 0.9) * expit((y - self.size(0.6, 2)) * self.size(3, 10))
        )

    def demand(self):
        """Sales, visits, load: a level times seasons times noise."""
        day = max(self.day, 1)
        season = self.seasons(human=True)
        if self.chance(0.5):
            y = np.exp(self.size(0.04, 0.9) * season.clip(-4, 4))
        else:  # next to nothing at the quietest time
            y = np.maximum(season - np.quantile(season, self.sometimes(0.5, 0.01, 0.4)), 0)
            y = (y + self.size(0.003, 3)) * np.ones(self.steps)
            y /= y.mean()
        calm = self.size(0.15, 1.5)
        log = calm * self.size(0.02, 0.3) * self.rough()
        log += calm * self.sometimes(0.7, 0.05, 0.5) * self.wander(day * self.size(2, 200))
        log += self.sometimes(0.4, 0.1, 1.5) * self.trend() / self.steps
        if self.day > 1 and self.chance(0.5):
            log += (
                calm
                * self.size(0.03, 0.2)
                * self.random.standard_normal(self.days[-1] + 1)[self.days]
            )
        if self.chance(0.25):  # promotions, news
            bursts = self.episodes(day * self.size(5, 100), day * self.size(0.5, 6)) * self.size(
                0.1, 1.5
            )
            log += self.smoothed(bursts * np.exp(0.5 * self.regimes(10 * day)), self.size(0.1, 3))
        if self.day >= 1 and self.chance(0.15):
            y = y * np.where(self.holiday, self.sometimes(0.5, 0.05, 0.7), 1)
        y = y * np.exp(log.clip(-8, 8))
        if self.chance(0.45):
            return self.counted(y * self.size(0.3, 1000))
        return y * np.exp(calm * self.size(0.005, 0.25) * self.noise() * self.volatility())

    def economic(self):
        """Growth that persists, with booms and slumps."""
        pace = self.size(0.001, 0.03) * min(1, (30 * self.day) ** -0.5)
        growth = self.sometimes(0.75, 0.1, 2) * self.random.normal(0.8, 0.8)
        growth = growth + self.sometimes(0.75, 0.1, 1.5) * self.wander(self.size(1.5, 40))
        growth += self.sometimes(0.4, 0.1, 1) * self.wander(self.size(30, 300))
        growth += self.size(0.05, 2.5) * self.noise(0.7) * self.volatility()
        if self.chance(0.35):
            slumps = self.episodes(self.size(20, 150), self.size(1, 12))
            growth -= self.size(0.7, 5) * self.smoothed(slumps * 1.0, self.size(0.3, 5))
        y = growth.cumsum() + self.sometimes(0.6, 0.1, 8) * self.noise()
        y += self.sometimes(0.35, 1, 10) * self.wander(self.size(1, 10))
        if self.periods[0] and self.day < 1:
            y += self.sometimes(0.7, 0.5, 40) * self.evolving(self.periods[0])
        if self.chance(0.7):
            return np.exp((pace * y).clip(-25, 25))
        return y + self.sometimes(0.8, 1, 10) * np.abs(y).max()

    def textbook(self):
        """The clean cases, in which a forecaster should be close to the best possible."""
        y = self.noise(0.2) * self.chance(0.75)
        if self.periods[0] and self.chance(0.65):
            wave = np.sin(2 * np.pi * (self.time / self.periods[0] + self.random.random()))
            shape = wave if self.chance(0.4) else self.shape(self.periods[0])
            if self.day > 1 and self.chance(0.25):
                shape = np.where(self.weekend, self.size(0.1, 1), 1) * (
                    shape + self.random.normal()
                )
            y = y + self.size(0.5, 40) * shape * (
                1 + self.sometimes(0.2, 0.3, 6) * self.time / self.steps
            )
        if self.chance(0.25):
            y = y + self.size(0.5, 20) * self.shape(self.short_period(), self.chance(0.5))
        if self.chance(0.3):
            y = y + self.size(0.5, 3) * self.wander(self.size(1, 15), heavy=0.2)
        if self.chance(0.3) or not y.any():
            y = y + self.size(0.1, 2) * self.noise(0.2).cumsum()
        if self.chance(0.35):
            y = y + self.size(0.003, 10) * self.random.choice([1, 1, -1]) * self.time
        if self.chance(0.1):
            y = y + self.size(0.003, 0.3) * self.noise(0.2).cumsum().cumsum()
        return y + self.sometimes(0.7, 1, 10) * (np.ptp(y) + 1)

    def machine(self):
        """A server's metric: a tight floor, scheduled jobs, bursts, a new level at each deploy."""
        y = self.size(0.01, 1) * self.noise(0.7)
        if self.chance(0.3):
            y = np.abs(y) ** self.random.uniform(1, 3)
        y += self.sometimes(0.4, 0.02, 1) * self.rough()
        y += self.sometimes(0.4, 0.05, 3) * self.seasons(human=self.chance(0.5))
        for _ in range(self.random.poisson(0.7)):
            period = self.short_period() if self.chance(0.6) else self.periods[0] or 24
            if self.chance(0.4):
                y += self.size(0.05, 2) * self.evolving(period)
            else:
                y += self.size(0.3, 50) * self.timer(period)
        for _ in range(self.random.poisson(0.7)):
            bursts = self.episodes(self.size(8, 500), self.size(0.3, 15))
            if self.chance(0.5):
                bursts &= self.episodes(self.size(100, 1000), self.size(20, 300))
            y += self.size(0.5, 100) * bursts * np.exp(self.size(0.02, 1) * self.noise(0))
        y += self.size(0.3, 50)
        if self.chance(0.5):
            level = self.regimes(self.steps * self.size(0.02, 1))
            level = np.sign(level) if self.chance(0.3) else level
            y = y * np.exp(self.sometimes(0.5, 0.05, 1) * level) + self.size(0.2, 10) * (
                level - level.min()
            )
        if self.chance(0.15):
            y = np.minimum(y, np.quantile(y, self.random.uniform(0.7, 0.99)))
        return np.maximum(y - self.chance(0.2) * np.quantile(y, self.random.uniform(0, 0.8)), 0)

    def pulses(self):
        """Rivers and fame: a sudden rise, then a long ebb."""
        rate = self.size(0.005, 0.3) * np.exp(
            self.sometimes(0.6, 0.2, 1.2) * self.seasons(False).clip(-3, 3)
        )
        kicks = self.events(rate * np.exp(self.size(0.1, 1) * self.wander(self.size(2, 50))))
        kicks = kicks * np.exp(self.random.uniform(0.5, 1.5) * self.noise(0))
        memory = self.size(0.5, 10)
        y = self.decaying(kicks, memory)
        y += self.size(0.02, 0.5) * self.decaying(kicks, memory * self.size(3, 30))
        y = (
            self.smoothed(y, self.size(0.1, 3)) / (y.mean() + 1e-9) + self.size(0.02, 3)
        ) ** self.random.uniform(1, 1.6)
        y *= np.exp(self.size(0.005, 0.25) * self.wander(self.size(0.3, 5)))
        return y * np.exp(self.sometimes(0.3, 0.02, 0.2) * self.seasons(True))

    def waves(self):
        """Epidemics and fashions: growth that turns into decline."""
        short = self.periods[0]
        if self.day < 1 and short > 4 and self.chance(0.7):
            turn, phase = np.divmod(self.time / short + self.random.random(), 1)
            peak, height = self.random.standard_normal((2, int(turn[-1]) + 1))[:, turn.astype(int)]
            away = (phase - 0.5 - self.size(0.01, 0.08) * peak) / self.size(0.03, 0.15)
            wave = np.exp(
                self.size(0.2, 1) * height + 1 - np.hypot(1, away) ** self.random.uniform(1, 2)
            )
            log = np.log(wave + self.size(0.001, 0.3))
        else:
            period = self.size(30, 300)
            log = self.smoothed(self.oscillation(period), period * self.size(0.01, 0.1))
            log += self.size(0.2, 1.5) * self.wander(period / 4, 2)
            log *= self.size(0.3, 1.3)
        log += self.size(0.005, 0.2) * self.wander(self.size(1, 10))
        if self.day == 1:
            log += self.sometimes(0.6, 0.03, 0.4) * self.evolving(short)
        rate = np.exp(log.clip(-12, 6)) * self.size(0.3, 5000)
        y = (
            self.counted(rate)
            if self.chance(0.6)
            else rate * np.exp(self.size(0.003, 0.1) * self.noise())
        )
        return (
            self.decaying(y, self.size(2, 15)).round() if self.chance(0.25) else y
        )  # those still ill

    def intermittent(self):
        """Spare parts and slow sellers."""
        log = self.sometimes(0.8, 0.3, 1.5) * self.wander(self.size(3, 100), heavy=0)
        log += self.sometimes(0.4, 0.1, 0.7) * self.seasons(True).clip(-3, 3)
        log += (
            self.sometimes(0.25, 0.5, 3) * self.random.normal(-0.3) * (self.time / self.steps - 0.5)
        )
        rate = self.size(0.006, 3) * np.exp(log)
        if self.chance(0.2):
            rate *= self.regimes(self.size(10, 300)) > -0.5
        sales = self.counted(rate) if self.chance(0.6) else self.random.poisson(rate)
        if self.chance(0.3):
            sales = sales * np.ceil(self.size(0.5, 20) * np.exp(self.size(0.1, 1) * self.noise(0)))
        return sales

    def appliances(self):
        """A home or a workshop: loads that switch on and off, more often at some times."""
        y = self.size(0.01, 0.3) * np.exp(self.size(0.05, 0.5) * self.wander(self.size(0.5, 50)))
        activity = self.seasons(human=True)
        home = ~self.episodes(self.steps * self.size(0.3, 5), max(self.day, 1) * self.size(1, 8))
        for _ in range(self.random.integers(1, 5)):
            wish = self.size(0.2, 3) * (
                activity if self.chance(0.6) else self.shape(self.periods[0] or 24)
            )
            wish = wish + self.wander(self.size(0.5, 8), heavy=0)
            if self.chance(0.2):
                pace = np.exp(self.size(0.01, 0.3) * self.wander(self.size(3, 100)))
                wish = np.sin(2 * np.pi * pace.cumsum() / self.size(2.5, 20))
            on = wish > np.quantile(wish, 1 - self.size(0.02, 0.6))
            if self.chance(0.35):
                on = self.timer(self.periods[0] or 24)
            y = y + self.size(0.05, 3) * on * (home | self.chance(0.3)) * np.exp(
                self.size(0.03, 0.7) * self.noise(0)
            )
        return y

    def filling(self):
        """Disks, leaks, stocks and meters: a flow that adds up, and may be reset."""
        flow = np.exp(self.sometimes(0.4, 0.05, 0.7) * self.rough())
        if self.chance(0.35):
            flow = flow * np.maximum(
                self.seasons(self.chance(0.5)) + self.random.uniform(-0.3, 2), 0
            )
        if self.chance(0.4):
            flow = flow * np.maximum(self.regimes(self.steps * self.size(0.1, 1)) + 0.4, 0)
        y = (flow + self.sometimes(0.3, 0.1, 2) * self.noise()).cumsum()
        if self.chance(0.6):
            length = self.steps * self.size(0.02, 2)
            resets = (
                self.time % round(length + 2) == 0 if self.chance(0.3) else self.events(1 / length)
            )
            start = np.maximum.accumulate(self.time * resets)
            y = y - y[start] + self.sometimes(0.5, 0.02, 0.3) * length * self.noise(0)[start]
        y = y * self.random.choice([1, 1, 1, -1]) + self.sometimes(0.6, 0.05, 10) * self.noise()
        return y - y.min() + self.sometimes(0.8, 0.1, 10) * np.ptp(y)

    def accidents(self, y):
        y, steps = y.astype(float), self.steps
        whole, positive, spread = not (y % 1).any(), y.min() >= 0, y.std() + 1e-9
        if self.chance(0.22):  # a new level
            level = self.regimes(steps * self.size(0.15, 1))
            if positive and self.chance(0.5):
                y *= np.exp(self.size(0.05, 2) * level)
            else:
                y += spread * self.size(0.3, 60) * (level - level.min())
        if self.chance(0.2):  # incidents and occasions
            length = self.size(1, 3 + max(self.day, 10))
            size = self.episodes(length * self.size(8, 100), length) * self.regimes(5 * length)
            size = self.smoothed(size + 0.0, length * self.size(0.01, 0.7))
            if positive and self.chance(0.7):
                y *= np.exp(self.size(0.05, 0.8) * size)
            else:
                y += spread * self.size(0.3, 2.5) * (np.abs(size) if positive else size)
        if self.chance(0.15):  # spikes
            y += (
                self.events(self.size(0.001, 0.03))
                * spread
                * self.size(0.5, 8)
                * self.random.exponential(size=steps)
            )
        if self.chance(0.05):  # wild readings
            wild = self.episodes(self.size(60, 1000), self.size(0.1, 1) if self.chance(0.8) else 4)
            y = np.where(wild, y + spread * self.size(10, 1e4) * self.random.choice([1, 1, -1]), y)
        if positive and self.chance(0.11):  # stock-outs, closures, dropouts
            y *= ~self.episodes(steps * self.size(0.05, 1), self.size(1, 7))
        if positive and self.chance(0.1):  # outages, and the recovery from them
            length = self.size(1, max(self.day / 3, 4))
            down = self.episodes(steps * self.size(0.1, 1), length) * self.random.uniform(0.4, 1)
            y *= 1 - np.maximum(down, self.smoothed(down, length * self.size(0.01, 0.5)))
        if positive and self.chance(0.06):  # launched late, or discontinued
            y *= (self.time < steps * self.random.random()) ^ self.chance(0.35)
        if self.chance(0.03):  # a stuck sensor
            y = y[np.maximum.accumulate(self.time * ~self.episodes(steps / 2, self.size(30, 600)))]
        if not whole:
            y *= self.size(0.1, 1000)
        if whole or self.chance(0.15):
            grain = 1 if whole else np.abs(np.diff(y)).mean() * self.size(0.05, 3) + 1e-9
            y = np.round(y / grain) * (grain if self.chance(0.5) else 1)
        if self.chance(0.12):
            y[self.events(self.size(0.005, 0.5))] = np.nan
        if self.chance(0.08):
            y[self.episodes(self.size(50, 1000), self.size(2, 50))] = np.nan
        return y
