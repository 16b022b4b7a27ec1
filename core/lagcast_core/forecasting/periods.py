"""Which seasonal cycles a stream has: those that its calendar names, and those that its data shows.

A cycle of period p shows in the spectrum as lines at the frequencies k / p. Each frequency gets a
normal score for how far its power stands above that of its neighbours, and a period is accepted if
the scores of its first 1, 2, 4, ... harmonics add up to more than chance allows (harmonic summing).
Comparing with neighbours, and not with the whole spectrum, keeps trends and random walks out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.fft import irfft, rfft

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.moments import carried_forward, mean_of, ratio, spaced
from lagcast_core.forecasting.outliers import without_outliers
from lagcast_core.history import History

# In steps: a short season and a long one, each 0 for none, and then a third if there is one.
Periods = tuple[float, ...]

_MOST_ROWS, _MOST_SERIES = 8192, 32  # that are searched
_STEADY_ROWS = 1024  # searched next, for a cycle that slips now and then
_LEAST_ROWS = 16
_LEAST_CYCLES = 3  # that the searched rows must hold
_MOST_HARMONICS = 64
# Frequencies are in cycles per searched history, and so are these.
_OVERSAMPLING, _FINE_OVERSAMPLING = 4, 32
_NEIGHBOURS = 24  # on each side, whose median power is a frequency's background
_LINE_WIDTH = 1.5  # on each side of a line
_TAPER = 0.1  # the share of the rows that is faded at each end
_RARE_EVENTS = 6  # the largest innovations are cut to the size of the sixth; a spike makes two
_LEAKAGE = 0.2  # of a line's power, that the taper spreads to a distance of 1; it falls as 1 / d^2
_STRONG_LINE = 10  # times the background
_FALSE_ALARMS = 0.01  # roughly, among streams without a cycle
_SPARSE_CAUTION = 3.0  # a few events fall on a grid by chance more often than normal noise does
_LINE_SCORE = 2.0  # needed of a line that is looked for in one place, and not searched for
_WEEK_SCORE = 2.5  # needed of a week, for which three lengths are tried
_MOST_PARTS = 12  # a period's fractions and multiples are tried up to this
_NEARLY_ALL = 0.9  # of a period's power: a fraction of it that holds so much takes its place
# A whole period is taken unless its log likelihood is lower by more than this share and amount.
_UNSTEADY, _BY_CHANCE = 0.95, 1.5
_CLEAR_SHARE = 0.05  # of the innovations' variance, that a cycle beside the calendar's must hold
_DAYS_IN_A_WEEK = (7, 5, 6)  # if opening days stand end to end, there may be fewer than 7
_DAILY_SHARE = 0.4  # of a week's lines, that are a day's own


def find_periods(history: History) -> Periods:
    """The calendar's two shortest cycles, and a clear cycle that it does not name.

    Without a calendar, or before one of its cycles has passed, only what the data shows counts.
    """
    named = sorted(history.timeline.cycles().values())
    short, long = [*named, 0.0, 0.0][:2]
    if long:
        long = long // short * short  # 52 weeks keep the day of the week
    values = _on_a_regular_grid(history)
    spectrum = _Spectrum.of(values)
    if 0 < short <= len(history.steps):
        unnamed = spectrum and _clear_period(spectrum, named)
        return (short, long, unnamed) if unnamed else (short, long)
    found = _periods_without_calendar(spectrum)
    if not found and len(values) > 2 * _STEADY_ROWS:
        found = _periods_without_calendar(_Spectrum.of(values[-_STEADY_ROWS:]))
    return found or (short, long)


def _clear_period(spectrum: "_Spectrum", known: Sequence[float]) -> float:
    """One that matters beside the known ones, or 0."""
    period = spectrum.best_period(known)
    return period if period and spectrum.share(period, known) > _CLEAR_SHARE else 0.0


def _periods_without_calendar(spectrum: "_Spectrum | None") -> Periods | None:
    if spectrum is None or not (first := spectrum.best_period([])):
        return None
    # The best period may be a week, most of whose lines are its days'.
    for days in _DAYS_IN_A_WEEK:
        day = first / days
        if (
            day >= min(_DAYS_IN_A_WEEK)
            and spectrum.share(day, []) > _DAILY_SHARE * spectrum.share(first, []) > 0
        ):
            first = spectrum.refined(day, _MOST_HARMONICS)
            break
    scores = [spectrum.score(days * first, [first]) for days in _DAYS_IN_A_WEEK]
    has_week = max(scores) > _WEEK_SCORE
    week = round(first * _DAYS_IN_A_WEEK[int(np.argmax(scores)) if has_week else 0], 3)
    second = _clear_period(spectrum, [first, week] if has_week else [first])
    if not second:
        return first, week
    if first < min(_DAYS_IN_A_WEEK) and second % first == 0:  # one harmonic of the second
        return second, second * _DAYS_IN_A_WEEK[0]
    return (first, week, second) if has_week or second < first else (first, second)


def _on_a_regular_grid(history: History) -> Floats:
    """The newest rows of some series, with NaN where an outage was cut out of the history."""
    back = history.steps[-1] - history.steps[-_MOST_ROWS:]
    back = back[back < min(_MOST_ROWS, 2 * len(back))]
    series = spaced(history.values.shape[1], _MOST_SERIES)
    values = np.full((back[0] + 1, len(series)), np.nan)
    values[back[0] - back] = history.values[-len(back) :, series]
    return values


@dataclass(frozen=True)
class _Spectrum:
    """The mean periodogram of some series' innovations."""

    rows: int
    power: Floats  # at `_OVERSAMPLING` points per unit of frequency, from 0 to rows / 2
    background: Floats
    scores: Floats  # standard normal where there is no line
    events: float  # how many innovations of equal size would be as sparse

    @classmethod
    def of(cls, values: Floats) -> "_Spectrum | None":
        rows = len(values) // 2 * 2
        if rows < _LEAST_ROWS:
            return None
        innovations = _innovations(values)[:, -rows:]
        if not len(innovations):
            return None
        from_end = np.minimum(np.arange(rows), np.arange(rows)[::-1]) + 0.5
        taper = np.sin(np.pi / 2 * np.minimum(from_end / (_TAPER * rows), 1)) ** 2
        transform = rfft((innovations * taper).astype(np.float32), _OVERSAMPLING * rows)
        power = (transform.real**2 + transform.imag**2).mean(0, dtype=np.float64)
        background, neighbours = _background(power)
        scores, background = _normal_scores(power, background, neighbours, len(innovations))
        squares = innovations**2
        events = squares.sum() ** 2 / (squares**2).sum()
        return cls(rows, power, background, scores, events)

    def best_period(self, known: Sequence[float]) -> float:
        """The most significant period, apart from the known ones' lines, or 0."""
        excluded = self._lines_of(known)
        scores = np.where(excluded, 0, self.scores)
        # The highest harmonic runs over all frequencies, and the others are fractions of it.
        highest, sums = np.arange(len(scores)), scores.copy()
        best, period, harmonics = 0.0, 0.0, 0
        for count in (2**power for power in range(_MOST_HARMONICS.bit_length())):
            if (first := count * _LEAST_CYCLES * _OVERSAMPLING) >= len(sums):
                break
            for order in range(1, count, 2):
                sums += scores[(highest * order + count // 2) // count]
            peak = first + sums[first:].argmax()
            if (margin := sums[peak] / count**0.5 - self._threshold(count)) > best:
                best, period, harmonics = margin, self.rows * _OVERSAMPLING * count / peak, count
        if not period:
            return 0.0
        period = self._fundamental(self.refined(period, harmonics), excluded)
        return 0.0 if excluded[self._harmonics(period, 1)[0]] else period

    def refined(self, period: float, harmonics: int) -> float:
        """The period nearby whose lines hold most power; a whole number, if that does as well."""
        size = _FINE_OVERSAMPLING * self.rows
        covariance = irfft(self.power)[: self.rows]
        fine = 2 * rfft(covariance, size).real - covariance[0]
        orders = np.arange(1, min(harmonics, max(round(period) // 2, 1)) + 1)
        weights = 1 / self.background[self._harmonics(period, len(orders))]

        def log_likelihood(periods: Floats) -> Floats:
            points = np.outer(size / periods, orders)
            held: Floats = np.interp(np.minimum(points, size - points), grid, fine) @ weights
            return held

        grid, shifts = np.arange(len(fine)), np.linspace(-0.5, 0.5, 201) / len(orders) ** 0.5
        nearby = (self.rows / (self.rows / period + shifts)).clip(2)
        best = nearby[log_likelihood(nearby).argmax()]
        exact, whole = log_likelihood(np.array([best, best.round()]))
        return float(best.round(0 if whole > _UNSTEADY * exact - _BY_CHANCE else 3))

    def score(self, period: float, known: Sequence[float]) -> float:
        """The normal score of one period, apart from the known ones' lines."""
        if period * _LEAST_CYCLES > self.rows:
            return 0.0
        points = self._harmonics(period, _MOST_HARMONICS)
        scores = self.scores[points][~self._lines_of(known)[points]]
        return float((scores.cumsum() / np.arange(1, len(scores) + 1) ** 0.5).max(initial=0))

    def share(self, period: float, known: Sequence[float]) -> float:
        """Of the variance outside the known periods' lines, what this one's lines hold."""
        outside = ~self._lines_of(known)
        excess = (self.power - self.background)[self._lines_of([period]) & outside]
        return float(excess.sum() / (self.power[outside].sum() or np.inf))

    def _threshold(self, harmonics: int) -> float:
        """The score that the best of all periods seldom reaches by chance."""
        normal = np.sqrt(2 * np.log(self.rows / _FALSE_ALARMS))
        return float(normal + _SPARSE_CAUTION * harmonics**0.5 / self.events)

    def _fundamental(self, period: float, excluded: Bools) -> float:
        """Scores level off for strong lines, so a fraction or multiple may be the real period."""
        excess = np.where(excluded, 0, self.power - self.background).clip(0)
        held = excess[self._harmonics(period, _MOST_HARMONICS)]
        held *= self.scores[self._harmonics(period, _MOST_HARMONICS)] > _LINE_SCORE
        for part in range(min(_MOST_PARTS, int(period / 2)), 1, -1):
            if held[part - 1 :: part].sum() > _NEARLY_ALL * held.sum():
                return self.refined(period / part, _MOST_HARMONICS)
        for multiple in range(min(_MOST_PARTS, int(self.rows / _LEAST_CYCLES / period)), 1, -1):
            scores = self.scores[self._harmonics(multiple * period, _MOST_HARMONICS)]
            own = np.arange(1, len(scores) + 1) % multiple == 0
            between = np.median(scores[~own])
            needed = max(self._threshold(1) / np.sqrt((~own).sum()), np.median(scores[own]) / 2)
            if between > needed:
                return self.refined(multiple * period, _MOST_HARMONICS)
        return period

    def _harmonics(self, period: float, most: int) -> Ints:
        orders = np.arange(1, min(most, max(round(period) // 2, 1)) + 1)
        points = np.rint(orders * self.rows * _OVERSAMPLING / period).astype(np.int64)
        return np.minimum(points, len(self.power) - 1)

    def _lines_of(self, periods: Sequence[float]) -> Bools:
        """The frequencies at these periods' harmonics, if those are far enough apart to tell."""
        frequency = np.arange(len(self.power)) / _OVERSAMPLING
        lines = np.zeros(len(frequency), bool)
        for period in periods:
            if (spacing := self.rows / period) >= _LEAST_CYCLES:
                order = np.rint(frequency / spacing).clip(1)
                lines |= np.abs(frequency - order * spacing) <= min(_LINE_WIDTH, spacing / 4)
        return lines


def _innovations(values: Floats) -> Floats:
    """Series x rows: what an AR(1) model leaves, with a variance of 1. Constants are left out."""
    values = without_outliers(values)
    centred = np.nan_to_num(carried_forward(values) - mean_of(values)).T
    held = ratio(centred, np.abs(centred).max(1, keepdims=True))
    left: Floats = np.zeros(held.shape)
    left[:, 1:] = held[:, 1:] - _persistence(held)[:, None] * held[:, :-1]
    seen = ~np.isnan(values.T)
    seen[np.arange(len(seen)), seen.argmax(1)] = False  # nothing came before the first reading
    left[~seen] = np.nan
    left = np.nan_to_num(left - mean_of(left, 1)[:, None])
    # One or two large accidents would drown the rest.
    limit = np.partition(np.abs(left), -_RARE_EVENTS)[:, [-_RARE_EVENTS]]
    left = left.clip(-limit, limit)
    size = left.std(1, keepdims=True)
    moving = (size[:, 0] > 1e-9) & (seen.sum(1) >= _LEAST_ROWS - 1)
    standard: Floats = left[moving] / size[moving]
    return standard


def _persistence(values: Floats) -> Floats:
    """Each row's autocorrelation at lag 1, without its strongest line, which is not noise."""
    power = np.abs(rfft(values)) ** 2
    cycles = power[:, _LEAST_CYCLES:]
    np.minimum(cycles, np.partition(cycles, -3)[:, [-3]], out=cycles)  # a line is two points wide
    covariance = irfft(power, values.shape[1])
    return ratio(covariance[:, 1], covariance[:, 0]).clip(0)


def _background(power: Floats) -> tuple[Floats, Floats]:
    """The median power around each frequency, and of how many neighbours."""
    independent = power[::_OVERSAMPLING]
    last = len(independent) - 1
    centres = np.r_[1 : min(_NEIGHBOURS, last), _NEIGHBOURS : last : _NEIGHBOURS // 4, last]
    offsets = np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    around = np.pad(independent, _NEIGHBOURS, "reflect")[_NEIGHBOURS + centres[:, None] + offsets]
    # Near frequency 0 the window shrinks on both sides, so that a slope makes no line. As a few
    # neighbours may be low by chance, the ones above also set a floor.
    reach = np.minimum(centres - 1, _NEIGHBOURS)
    inside = np.sort(np.where(np.abs(offsets) <= reach[:, None], around, np.inf))
    floor = np.median(around[:, _NEIGHBOURS:], 1) * (reach < _NEIGHBOURS // 2)
    medians = np.maximum(inside[np.arange(len(centres)), reach], floor) + 1e-7 * power.max()
    neighbours = (
        reach.clip(_NEIGHBOURS // 4) + np.minimum(reach.clip(_NEIGHBOURS // 4), last - centres) + 1
    )

    frequency = np.arange(len(power)) / _OVERSAMPLING
    background = np.exp(np.interp(frequency, centres, np.log(medians)))
    distance = np.abs(np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1e-9, 1 / _OVERSAMPLING))
    kernel = _LEAKAGE / _OVERSAMPLING * (distance > _LINE_WIDTH) / distance.clip(1) ** 2
    leaked = np.convolve((power - _STRONG_LINE * background).clip(0), kernel)
    background += leaked[len(kernel) // 2 :][: len(power)]
    return background, np.interp(frequency, centres, neighbours)


def _normal_scores(
    power: Floats, median: Floats, neighbours: Floats, series: int
) -> tuple[Floats, Floats]:
    """The scores, and the mean power without lines.

    Power over its background has an F distribution, and its cube root is nearly normal (Paulson's
    approximation). Series that move together count as fewer: the spread tells how many.
    """
    roots = np.cbrt(power / median)
    spread = np.median(np.abs(roots[_LEAST_CYCLES * _OVERSAMPLING :] - 1)) / 0.6745
    # The variance of the cube root of a mean of n exponentials is 1 / 9n.
    variance = float(np.clip(1.3 * spread**2, 1 / (9 * series), 1 / 9))
    of_median = variance * (np.pi / 2) / neighbours
    scores = (1 - variance) * (roots - 1) / np.sqrt(variance + of_median * roots**2)
    return scores, median / (1 - variance) ** 3
