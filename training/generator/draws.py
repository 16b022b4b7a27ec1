"""The random parts that series are built from: noises, events, seasons and trends."""

import numpy as np
from scipy.signal import lfilter

from lagcast_core.arrays import Bools, Floats, Ints
from training.generator.streams import Stream

_FEW_EVENTS = 12


def decaying(kicks: Floats, memory: float) -> Floats:
    """Each kick fades by a factor of e in so many steps."""
    values: Floats = lfilter([1], [1, -np.exp(-1 / memory)], kicks)
    return values


def smoothed(values: Floats, memory: float) -> Floats:
    """An exponential moving mean."""
    return (1 - np.exp(-1 / memory)) * decaying(values - values[0], memory) + float(values[0])


def standardised(values: Floats) -> Floats:
    return (values - float(values.mean())) / (float(values.std()) + 1e-9)


class Draws:
    """For one stream. Series have a value for each of its steps, and are of unit size.

    Events that come only a few times in a series, such as new levels, come `calm` times less often.
    """

    def __init__(self, random: np.random.Generator, stream: Stream, calm: float = 1) -> None:
        self.random, self.stream, self.calm = random, stream, calm
        self.time, self.steps, self.a_day = stream.time, len(stream.time), stream.a_day
        self.day = max(stream.a_day, 1)  # in steps, or one step where those are longer
        self.short, self.long = stream.periods

    # Numbers

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def size(self, low: float, high: float) -> float:
        """Log-uniform."""
        return float(low * (high / low) ** self.random.random())

    def sometimes(self, probability: float, low: float, high: float) -> float:
        """A size, or else 0."""
        return self.size(low, high) if self.chance(probability) else 0.0

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.random.random()

    def sign(self, up: float = 0.5) -> int:
        return 1 if self.chance(up) else -1

    def short_period(self) -> float:
        """That of a cycle which the calendar does not name, such as a job's on the hour."""
        if self.a_day > 48 and self.chance(0.6):
            return max(2, round(self.a_day / 24 / int(self.random.choice([1, 1, 2, 4, 12]))))
        return round(self.size(2, 80)) if self.chance(0.7) else self.size(3, 120)

    # Noise

    def normal(self) -> Floats:
        return self.random.standard_normal(self.steps)

    def noise(self, heavy: float = 0.5) -> Floats:
        """Independent draws. With that chance they have heavy tails, perhaps on one side."""
        noise = self.normal()
        if not self.chance(heavy):
            return noise
        tails = self.size(0.2, 0.8)
        if self.chance(0.3):
            return (
                self.sign(0.7)
                * np.expm1(tails * noise - tails**2 / 2)
                / (np.expm1(tails**2) ** 0.5)
            )
        return noise * np.exp(tails * self.normal() - tails**2)

    def wander(self, memory: float, heavy: float = 0.5) -> Floats:
        """A stationary AR(1) process."""
        gain, shocks = np.sqrt(1 - np.exp(-2 / memory)), self.noise(heavy)
        shocks[1:] *= gain
        return decaying(shocks, memory)

    def drift(self, memory: float) -> Floats:
        """The same, but smooth."""
        stride = max(int(memory / 8), 1)  # a slow drift needs few draws
        shocks = self.random.standard_normal(self.steps // stride + 2)
        shocks[1:] *= np.sqrt(1 - np.exp(-2 * stride / memory))
        coarse = smoothed(decaying(shocks, memory / stride), memory / stride)
        return np.interp(self.time, stride * np.arange(len(coarse)), coarse)

    def rough(self) -> Floats:
        """Wandering on several time scales at once, as most things in nature do."""
        memory, slope = self.size(0.5, 6), self.uniform(-0.15, 0.6)
        values = self.wander(memory)
        for scale in 5.0 ** np.arange(1, self.random.integers(2, 6)):
            slow = (
                self.drift(memory * scale / 2) if self.chance(0.4) else self.wander(memory * scale)
            )
            values += slow * scale**slope * self.size(0.5, 2)
        if self.chance(0.4):
            values = smoothed(values, self.size(0.4, 4))
        return values / float(values.std())

    def oscillation(self, period: float, cycles: float) -> Floats:
        """An AR(2) process, which forgets its phase in about so many cycles."""
        keep = np.exp(-1 / (period * cycles))
        poles = [1, -2 * keep * np.cos(2 * np.pi / period), keep**2]
        return standardised(lfilter([1], poles, self.noise()))

    def volatility(self) -> Floats:
        """A factor for noise: calm and restless spells, and times of the day or year."""
        log = np.zeros(self.steps)
        if self.chance(0.6):
            log += self.size(0.1, 0.7) * self.wander(self.size(3, 300), heavy=0)
        if self.short and self.chance(0.3):
            log += self.size(0.1, 0.6) * self.shape(self.short, smooth=True)
        return np.exp(log)

    def counts(self, rate: Floats) -> Floats:
        """Poisson or negative binomial."""
        if self.chance(0.8):
            shape = self.size(0.7, 300)
            rate = rate * self.random.gamma(shape, 1 / shape, self.steps)
        return self.random.poisson(rate.clip(0, 1e12)).astype(float)

    # Events

    def events(self, rate: float | Floats) -> Bools:
        rare = np.mean(rate) * self.steps < _FEW_EVENTS
        return self.random.random(self.steps) < rate / (self.calm if rare else 1)

    def regimes(self, length: float) -> Floats:
        """A new standard normal level about every so many steps."""
        regime = self.events(1 / length).cumsum()
        return self.random.standard_normal(regime[-1] + 1)[regime]

    def episodes(self, apart: float | Floats, length: float) -> Bools:
        """True in runs of about that length."""
        starts = np.flatnonzero(self.events(1 / apart))
        lengths = length * self.random.lognormal(0, self.uniform(0.3, 1.0), len(starts))
        ends = np.zeros(self.steps)
        ends[starts] = starts + np.ceil(lengths)
        return np.maximum.accumulate(ends) > self.time

    def sized(self, flags: Bools, spread: float) -> Floats:
        """Each run of flags at its own log-normal height."""
        run = (np.diff(flags, prepend=False) & flags).cumsum()
        return flags * self.random.lognormal(0, spread, run[-1] + 1)[run]

    def each(self, group: Ints, persistence: float | None = None) -> Floats:
        """One standard normal draw for each group, such as a day, with some memory of the last."""
        keep = self.uniform(0, 0.95) if persistence is None else persistence
        shocks = self.random.standard_normal(group[-1] - group[0] + 1)
        shocks[1:] *= np.sqrt(1 - keep**2)
        values: Floats = lfilter([1], [1, -keep], shocks)[group - group[0]]
        return values

    def since(self, flags: Bools) -> Ints:
        """The last step that was flagged, or 0."""
        return np.maximum.accumulate(self.time * flags)

    # Seasons and trends

    def shape(self, period: float, smooth: bool = False) -> Floats:
        """One cycle, repeated."""
        bins = int(period) if period % 1 == 0 else int(4 * period)
        phase, kind = np.arange(bins) / bins, 0 if smooth else self.random.random()
        if kind < 0.55:
            order = np.arange(1, min(int(period) // 2, 30) + 1)
            decay = self.uniform(1.8, 4) if smooth else self.uniform(0.5, 2.2)
            weights = self.random.standard_normal((2, len(order))) / order**decay
            cycle = np.fft.irfft(np.r_[0, weights[0] + 1j * weights[1]], bins)
        elif kind < 0.87:  # rush hours, office hours, a Christmas peak
            cycle = np.zeros(bins)
            for _ in range(self.random.integers(1, 5)):
                away = np.abs((phase - self.random.random() + 0.5) % 1 - 0.5)
                width = max(self.size(0.015, 0.3), 0.6 / period)
                edge = 8 if self.chance(0.3) else 2
                cycle += self.sign(0.85) * self.size(0.3, 1) * np.exp(-((away / width) ** edge))
        else:
            cycle = self.random.standard_t(4, int(period) + 1)[(phase * period).astype(int)]
        if not smooth and self.chance(0.3):
            cycle += self.size(0.02, 0.3) * cycle.std() * self.random.standard_normal(bins)
        place = self.time if bins == period else (self.time * (bins / period)).astype(int)
        return standardised(cycle)[place % bins]

    def evolving(self, period: float, smooth: bool = False) -> Floats:
        """A shape whose size, form and timing change from cycle to cycle."""
        values = self.shape(period, smooth)
        if self.chance(0.7):
            values = values * np.exp(self.size(0.03, 0.5) * self.drift(period * self.size(0.3, 30)))
        for _ in range(self.random.choice(4, p=[0.2, 0.35, 0.3, 0.15])):
            memory = period * self.size(0.5, 40)
            weight = self.regimes(3 * memory) if self.chance(0.2) else self.drift(memory)
            values = values + self.size(0.02, 0.6) * weight * self.shape(period, smooth)
        if period > 12 and self.chance(0.3):  # early in some cycles, late in others
            late = self.size(0.004, 0.05) * period * self.drift(period * self.size(0.3, 20))
            values = np.interp(self.time - late, self.time, values)
        return values

    def timer(self, period: float, ramp: bool = False, wandering: float = 0.55) -> Floats:
        """A job that runs once a cycle, from about the same time, for about as long as lately.

        As a `ramp` it grows while it runs, as the files that it writes do.
        """
        cycle, phase = np.divmod(self.time + period * self.random.random(), period)
        cycle = cycle.astype(int)
        wander = self.sometimes(wandering, 0.3, 0.05 * period + 0.5)
        start = np.round(
            0.3 * period + wander * self.each(cycle, self.chance(0.4) * self.uniform(0, 0.95))
        )
        usual = max(1, period * self.size(0.02 if ramp else 0.001, 0.4))
        length = (usual * np.exp(self.sometimes(0.6, 0.03, 0.6) * self.each(cycle))).clip(1)
        running = np.floor(phase) - start
        on = (running >= 0) * (length - running).clip(0, 1) * (running / usual if ramp else 1)
        if self.chance(0.25):  # not every time
            on *= self.each(cycle) > -self.size(0.3, 2)
        if self.chance(0.15) and self.a_day > 1:
            on *= ~self.stream.weekend
        if self.chance(0.25):  # set up and taken down again
            on *= self.regimes(period * self.size(5, 60)) > -0.3
        values: Floats = on * np.exp(self.sometimes(0.8, 0.01, 0.5) * self.each(cycle))
        return values

    def monthly(self) -> Floats:
        """Paydays and bills."""
        starts = self.stream.month_starts
        day = (self.time - starts[np.searchsorted(starts, self.time, "right") - 1]) // self.day
        days = np.arange(32)
        kicks = np.isin(
            days, [0, *self.random.choice([0, 14, 24, 27, 9], 2)]
        ) * self.random.lognormal(0, 0.5, 32)
        return standardised(decaying(kicks, self.size(0.2, 10)))[day.astype(int).clip(0, 31)]

    def natural_seasons(self) -> Floats:
        """Nature keeps smooth days and years."""
        if not self.short:
            return np.zeros(self.steps)
        if self.a_day <= 1:
            return self.evolving(self.stream.year, smooth=self.a_day == 1 or self.chance(0.7))
        values = self.evolving(self.short, smooth=self.chance(0.7))
        return values * np.exp(
            self.sometimes(0.5, 0.1, 0.5) * self.drift(self.short * self.size(0.2, 2))
        )

    def human_seasons(self) -> Floats:
        """People also keep weekends, holidays and paydays."""
        if not self.short:
            return np.zeros(self.steps)
        if self.a_day < 1:
            values = self.evolving(self.short)
            if self.short > 12 and self.chance(0.3):  # weeks that hold a payday
                values += self.size(0.1, 0.7) * self.shape(self.short / 12, smooth=True)
            if self.short == 12 and self.chance(0.3):  # months with more Saturdays
                values += self.size(0.03, 0.4) * self.shape(2.873, smooth=True)
            return values
        off = self.stream.weekend | self.stream.holiday & self.chance(0.75)
        values = self._days(off) if self.a_day == 1 else self._times_of_day(off)
        if self.chance(0.15 if self.a_day == 1 else 0.03):
            values += self.size(0.1, 1) * self.monthly()
        return values

    def seasons(self, human: float) -> Floats:
        """Human ones with that chance, and otherwise natural ones."""
        return self.human_seasons() if self.chance(human) else self.natural_seasons()

    def trend(self) -> Floats:
        """Of unit slope: steady, bending, or turning at corners."""
        slope = np.full(self.steps, self.random.normal(0.5, 0.8))
        if self.chance(0.7):
            slope += self.size(0.2, 2) * self.wander(self.size(3, 300))
        if self.chance(0.35):
            slope += self.size(0.3, 2) * self.regimes(self.steps * self.size(0.05, 1))
        return slope.cumsum()

    def _days(self, off: Bools) -> Floats:
        year, values = self.stream.year, self.evolving(self.short) * self.size(0.08, 1)
        if self.chance(0.7):
            depth = self.sign(0.3) * self.size(0.3, 3)
            values += depth * off * np.exp(self.size(0.02, 0.25) * self.wander(self.size(1, 100)))
            if self.chance(0.5):  # the days around a holiday are half one
                around = np.convolve(self.stream.holiday, self.random.normal(0.15, 0.2, 5), "same")
                values += depth * around * ~off
        if self.chance(0.7):
            values += self.size(0.08, 1.2) * self.evolving(year, self.chance(0.5))
        if self.chance(0.25):
            values += self.sign() * self.size(0.3, 2) * self.timer(year)
        return values

    def _times_of_day(self, off: Bools) -> Floats:
        values = self.evolving(self.short)
        if self.chance(0.8):
            quiet = self.random.random() * (values - values.min()) + values.min()
            quiet += self.uniform(0, 0.7) * self.shape(
                self.short, self.chance(0.5)
            ) + self.random.normal(0, 0.2)
            values += smoothed(off * 1.0, self.short * self.size(0.005, 0.2)) * (quiet - values)
        for _ in range(self.random.poisson(0.9)):  # Monday mornings, Friday nights
            weekday = self.random.standard_t(4, 7)[self.stream.date % 7]
            values += (
                self.size(0.015, 0.2) * weekday * (self.random.random() + self.shape(self.short))
            )
        if self.chance(0.2):
            values += self.size(0.02, 0.3) * self.evolving(self.short_period())
        return values
