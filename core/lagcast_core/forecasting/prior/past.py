"""A series' past as the prior reads it: at fixed offsets from an origin, without wild readings.

Arrays have the N origins on their last axis. NaN means "not available".
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints

RECENT = 256  # steps that are all read
FAR_STEPS = 4096  # that the longer past is sampled from
FEW = 12  # equal readings that do not yet show a constant
LARGEST = 1e4
_FARTHEST_ZERO = 50
# The golden ratio's multiples fall evenly on the phases of any season.
_FAR = np.arange(1, 97)[:, None] * 0.6180339887 % 1


@dataclass(frozen=True)
class Table:
    """Series on one regular grid."""

    cells: Floats  # a NaN, then one series after another
    rows: int
    first: Ints  # each series' first row with a reading
    periods: tuple[float, float]  # the shorter and the longer season in steps, or 0
    day_off: Bools  # rows, the future's included, x series

    @classmethod
    def of(cls, values: Floats, periods: tuple[float, float], day_off: Bools) -> "Table":
        cells = np.full(1 + values.size, np.nan)
        by_series = cells[1:].reshape(values.shape[::-1])
        by_series[:] = values.T
        return cls(cells, len(values), np.isnan(by_series).argmin(1), periods, day_off)


@dataclass
class Seen:
    """Stacks of rows that the network will be shown: see `Description`."""

    of_origin: list[Floats]
    of_target: list[Floats]
    candidates: list[Floats]


class Past:
    """Values are in units of the series' usual step, from its latest level.

    `shared` tells, for some of the N, whether other series jumped at that origin too.
    """

    def __init__(
        self, table: Table, series: Ints, origins: Ints, shared: Callable[[Ints], Bools]
    ) -> None:
        self.table, self.series, self.origins = table, series, origins
        self.age = origins - table.first[series] + 1
        lags = np.arange(min(RECENT, max(int(self.age.max()) + 1, 5)))[:, None]
        recent = self._read(lags)
        self.whole = np.asarray(~(recent[:32] > np.floor(recent[:32])).any(0))
        if (regime := _present_regime(recent, table.periods[1])) is not None:
            self.age = np.minimum(self.age, regime)
            recent[lags >= self.age] = np.nan
        self._bounds = low, high = _tame_range(recent, self.whole, shared)
        wild = (recent < low) | (recent > high)
        self.gaps, self.skipped = np.isnan(recent), wild[0].astype(np.int64)
        recent[wild] = np.nan
        if wild[0].any():  # as if that reading had not come yet
            recent[:-1, wild[0]] = recent[1:, wild[0]]
            self.origins, self.age = origins - self.skipped, self.age - self.skipped
        absent = np.isnan(recent)
        if len(holed := np.flatnonzero((absent[:-1] > absent[1:]).any(0))):
            earlier = np.where(absent[:, holed], len(lags) - 1, lags)
            recent[:, holed] = recent[np.minimum.accumulate(earlier[::-1])[::-1], holed]
        far = self._read((_FAR * np.minimum(self.age, FAR_STEPS)).astype(np.int64))
        wild = (far < low) | (far > high)
        far[wild & (count(wild) <= len(far) // FEW)] = np.nan

        self.centre = zeroed(quantiles(recent[:5], [0.5])[0])
        steps = np.abs(recent[1:] - recent[:-1])
        scale = mean(np.minimum(steps, quantiles(steps, [0.98])))
        if not (scale > 0).all():
            for fallback in (mean(steps), 0.1 * mean(np.abs(far - self.centre))):
                scale = np.where(scale > 0, scale, fallback)
        self.sparse = count(~self.gaps) < FEW
        unsure = 0.1 * np.abs(self.centre) * self.sparse
        self.scale, self.still = np.where(scale > 0, scale, unsure), ~(scale > 0)
        self._gain = 1 / np.where(self.scale > 0, self.scale, 1)

        self.non_negative = ~((recent < 0).any(0) | (far < 0).any(0))
        self.is_zero = (recent == 0).astype(np.float32)
        # Gaps are filled, so only the oldest steps can be missing.
        self.recent, self.far = self._standard(recent), self._standard(far)
        self.zero = self._standard(np.zeros(len(series)))
        # Or a steady series far from zero, such as air pressure, would get absurdly long tails.
        self.near_zero = np.clip(self.zero, -_FARTHEST_ZERO, _FARTHEST_ZERO)

    def day_off(self, rows: Ints) -> Bools:
        return self.table.day_off.take(rows * len(self.table.first) + self.series, mode="clip")

    def back(self, lags: Ints) -> Floats:
        """So many steps before the origin; NaN after it, and if wild."""
        values = self._read(lags)
        values[(values < self._bounds[0]) | (values > self._bounds[1])] = np.nan
        return self._standard(values)

    def turns(self, lags: Ints) -> Floats:
        """The same for turns of a season, the first axis. What most of them have is not wild."""
        values = self._read(lags)
        low, high = self._bounds
        if len(wild := np.flatnonzero((values < low) | (values > high))):
            flat = values.reshape(len(values), -1)
            turn, column = np.divmod(wild, flat.shape[1])
            low, high = (bound[column % len(bound)] for bound in self._bounds)
            others = flat[:, column]
            seen = count(others == others)
            few = count((others < low) | (others > high)) <= np.maximum(seen // 5, 1)
            # Two turns cannot tell a wild reading from a season's peak, unless it is absurd.
            absurd = np.abs(2 * flat[turn, column] - low - high) > 4 * (high - low)
            values.put(wild[few & ((seen > 2) | absurd)], np.nan)
        return self._standard(values)

    def _read(self, lags: Ints) -> Floats:
        index = (1 + self.series * self.table.rows + self.origins) - lags
        if lags.min() < 0 or lags.max() >= self.age.min():
            index *= lags.view(np.uint64) < self.age.view(np.uint64)  # negative ones wrap round
        return self.table.cells.take(index, mode="clip")

    def _standard(self, values: Floats) -> Floats:
        """Overwrites them."""
        values -= self.centre
        values *= self._gain
        standard: Floats = values.astype(np.float32)
        return standard.clip(-LARGEST, LARGEST, out=standard)


def _present_regime(recent: Floats, season: float) -> Ints | None:
    """The steps since one huge jump, if that was too long ago to be a habit or to be undone."""
    if (least := max(RECENT // 2, season)) >= len(recent) - 1:
        return None
    steps = np.fmax(np.abs(recent[1:] - recent[:-1]), 0)
    since, largest = steps.argmax(0) + 1, steps.max(0)
    lone = count(steps > largest / 30) == 1
    return np.where(lone & (since > least), since, np.iinfo(np.int64).max)


def _tame_range(
    recent: Floats, whole: Bools, shared: Callable[[Ints], Bools]
) -> tuple[Floats, Floats]:
    """Readings outside it are wild: a few, in a run or two, apart from the rest by its whole range.

    A run that has not ended may be a new level, unless it is one reading of one series.
    """
    ranked, read = ordered(recent), count(recent == recent)
    few = read // FEW
    depth = np.minimum(np.arange(few.max() + 1)[:, None], few)
    sides = ranked(np.maximum(read - 1 - depth, 0)), -ranked(depth)
    bounds = []
    for sign, side, other in ((1, *sides), (-1, *sides[::-1])):
        span = side + other[-1]
        reach = np.where((span > 0) & (few > 0), side + span + 3 * whole, np.inf)
        bound = np.where(side[:-1] > reach[1:], reach[1:], reach[0]).min(0, initial=np.inf)
        bound = np.minimum(bound, reach[0])
        if len(some := np.flatnonzero(bound < side[0])):
            wild = sign * recent[:, some] > bound[some]
            lasting = wild[0] & wild[1]
            if len(sudden := np.flatnonzero(wild[0] & ~lasting)):
                lasting[sudden] = shared(some[sudden])
            ordinary = some[lasting | (count(wild[:-1] > wild[1:]) > 2)]
            bound[ordinary] = reach[0, ordinary]
        bounds.append(sign * bound)
    return bounds[1], bounds[0]


# Statistics over the first axis, of what is available


def count(flags: Bools) -> Ints:
    counts: Ints = np.add.reduce(flags.view(np.uint8), 0, np.int16)
    return counts


def means(weights: Floats, values: Floats) -> Floats:
    """One for each row of `weights`."""
    weights, flat = weights[:, : len(values)], values.reshape(len(values), -1)
    seen = flat == flat
    sums = weights @ (flat.view(f"i{flat.itemsize}") * seen).view(flat.dtype)  # beats `where`
    sums /= weights @ seen.astype(np.float32)
    shaped: Floats = sums.reshape(len(weights), *values.shape[1:])
    return shaped


def mean(values: Floats) -> Floats:
    plain: Floats = means(np.ones((1, len(values)), np.float32), values)[0]
    return plain


def ordered(values: Floats) -> Callable[[Ints], Floats]:
    """Gives the values of any ranks. Gaps rank last."""
    rows = values.reshape(len(values), -1).T.copy()  # sorting is far quicker along a row
    rows.sort()
    starts = np.arange(0, rows.size, len(values)).reshape(values.shape[1:])
    return lambda ranks: rows.take(starts + ranks)


def quantiles(values: Floats, levels: list[float]) -> Floats:
    """The nearest values."""
    last = np.maximum(count(values == values) - 1, 0)
    return ordered(values)((np.multiply.outer(levels, last) + 0.5).astype(np.int64))


def first_rows(values: Floats, rows: int, missing: float = 0.0) -> Floats:
    """So many, however many there are."""
    first = np.full((rows, values.shape[1]), missing, np.float32)
    first[: len(values)] = values[:rows]
    return first


def log_size(size: Floats) -> Floats:
    log: Floats = np.log(size + np.float32(0.01)) / 2
    return log


def zeroed(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0)
