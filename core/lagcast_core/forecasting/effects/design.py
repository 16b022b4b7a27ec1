"""The columns of the effects' regression: signals, delayed, bent or scaled by the season."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.calendar import weekday
from lagcast_core.forecasting.effects.signals import Extent, Signal
from lagcast_core.forecasting.moments import running_sums

LINE, BENDS = "line", "bends"  # the groups of a signal's curve
_SEASON, _SUNDAY = "season", "Sunday"  # the series' usual shape now, and on a Sunday at this time
_HARMONICS = ("sin 1", "cos 1", "sin 2", "cos 2")  # of the shorter season


class Feature(NamedTuple):
    """`max(the signal's mean over the lags first to last - knot, 0) * times`. Lag 0 is the step."""

    signal: int  # its position among the design's signals
    group: str  # a signal's features of one group share a penalty
    first: int = 0
    last: int = 0
    knot: float | None = None  # None leaves the mean as it is
    times: str | None = None


class EffectDesign(NamedTuple):
    signals: tuple[Signal, ...] = ()
    features: tuple[Feature, ...] = ()

    def adding(
        self, signal: Signal, features: Iterable[Feature] = (Feature(0, LINE),)
    ) -> "EffectDesign":
        """These features of a signal, which may be one that it has already."""
        known = [number for number, one in enumerate(self.signals) if one is signal]
        signals = self.signals if known else (*self.signals, signal)
        numbered = (
            feature._replace(signal=(known or [len(self.signals)])[0]) for feature in features
        )
        return EffectDesign(signals, (*self.features, *numbered))

    def keeping(self, kept: Bools) -> "EffectDesign":
        return self._replace(
            features=tuple(f for f, k in zip(self.features, kept, strict=True) if k)
        )

    @property
    def groups(self) -> Ints:
        """A number for each feature's signal and group."""
        codes: dict[tuple[int, str], int] = {}
        return np.array([codes.setdefault(f[:2], len(codes)) for f in self.features], np.int64)

    def columns(self, extent: Extent, shapes: Floats | None = None) -> Iterator[Floats]:
        """Each feature as rows x (series or 1). `shapes` are the series' usual ones, by phase."""
        before = max([0, *(feature.last for feature in self.features)])
        after = max([0, *(-feature.first for feature in self.features)])
        wider = extent._replace(rows=range(extent.rows.start - before, extent.rows.stop + after))

        @cache
        def values(signal: int) -> Floats:
            return self.signals[signal].read(wider)

        @cache
        def sums(signal: int) -> Floats:
            return running_sums(values(signal))

        @cache
        def mean(signal: int, first: int, last: int) -> Floats:
            start, stop, count = before - last, before - first + 1, len(extent.rows)
            if first == last:
                return values(signal)[start:][:count]
            return (sums(signal)[stop:][:count] - sums(signal)[start:][:count]) / (stop - start)

        factor = cache(lambda times: _factor(times, extent, shapes))
        for feature in self.features:
            column = mean(feature.signal, feature.first, feature.last)
            if feature.knot is not None:
                column = np.maximum(column - np.float32(feature.knot), 0)
            yield column if feature.times is None else column * factor(feature.times)


def _factor(times: str, extent: Extent, shapes: Floats | None) -> Floats:
    context, rows = extent.context, np.array(extent.rows).clip(0)
    calendar = context.calendar(extent.rows.stop)
    if times in _HARMONICS:
        harmonic, cosine = divmod(_HARMONICS.index(times), 2)
        return calendar.phases(context.periods[0] / (1 + harmonic))[cosine, rows, None]
    assert shapes is not None
    position = calendar.positions[rows]
    if times == _SUNDAY and (week := context.history.timeline.cycles().get("week")):
        position = position + (6 - weekday(calendar.first_day[rows])) * week / 7
    found: Floats = shapes.take(np.floor(position + 1e-4).astype(np.int64) % len(shapes), 0)
    return found


# The sets of features that a signal may have. `Design.adding` fills in which signal.


def knots_of(values: Floats) -> list[float]:
    """Quantiles that part the values, so none for a flag or for a price with one discount."""
    knots = np.unique(np.quantile(values, hp.EFFECT_KNOTS, method="nearest"))
    margin = 0.05 * np.ptp(np.quantile(values, [0.01, 0.99]))
    return [float(k) for k in knots if values.min() < k - margin and values.max() > k + margin]


def curve(knots: list[float]) -> list[Feature]:
    """The effect at the step itself: a line that bends at the knots, and goes on past the last."""
    return [Feature(0, LINE), *(Feature(0, BENDS, knot=knot) for knot in knots)]


def delays(spans: Iterable[tuple[int, int]]) -> list[Feature]:
    """Effects that come later or, as when a forecast of the weather is early, sooner."""
    return [Feature(0, f"lags {first} to {last}", first, last) for first, last in spans]


def lasting_curves(knots: list[float], season: int) -> list[Feature]:
    """A building answers to the last hours' heat, and a river to the last days' rain."""
    lasts = sorted({3, season - 1})
    return [Feature(0, f"bends to {last}", 0, last, knot) for last in lasts for knot in knots[::2]]


def by_season(knots: list[float]) -> list[Feature]:
    """Effects that differ with the time of day or the weekday, or that change the day's shape."""
    groups = dict.fromkeys((_SEASON, _SUNDAY), "shape") | dict.fromkeys(_HARMONICS, "phase")
    middle = knots[len(knots) // 2 :][:1]
    return [
        Feature(0, group, knot=knot, times=times)
        for knot in (None, *middle)
        for times, group in groups.items()
    ]
