"""What every expert does. They are asked in turn, and each adds to the advice of those before."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution.quantiles import LEVELS, MEDIAN, deviation
from lagcast_core.forecasting.moments import root


@dataclass(frozen=True)
class Advice:
    """About K x N cells: a distribution, and what may move or widen it."""

    mean: Floats
    knots: Floats  # LEVELS x K x N
    guesses: Floats  # simple forecasts x K x N
    settled: (
        Floats  # N: near 0 after a lone jump or a stop, which voids what was learnt of the series
    )
    shifts: Mapping[str, Floats] = field(default_factory=dict)  # of the root, for a rooted series
    signs: Mapping[str, Floats] = field(default_factory=dict)  # of how wide the intervals should be

    @classmethod
    def none(cls, cells: Cells) -> "Advice":
        shape = cells.ahead.shape
        return cls(
            np.zeros(shape),
            np.zeros((len(LEVELS), *shape)),
            np.zeros((0, *shape)),
            np.ones(shape[1]),
        )

    def standard(self, context: Context, series: Ints) -> tuple[Floats, Floats]:
        """The median and a standard deviation, of the root for a rooted series."""
        profiles = context.profiles
        knots = root(self.knots, profiles.rooted[series])
        varies = knots[-1] > knots[0]
        return knots[MEDIAN], (deviation(knots) + 0.05 * profiles.change[series]) * varies


class Lesson(NamedTuple):
    """What a refit has to go by."""

    context: Context
    source: Ints  # each series' number at the fit before, or -1
    prior: Callable[[Cells], Advice]
    weights: Mapping[str, float]  # what each shift has lately been worth


class Expert(Protocol):
    """A frozen dataclass of arrays and numbers, so that it can be stored. It begins untaught."""

    trust: ClassVar[Mapping[str, float]]  # each of its shifts' weight, until there is a record

    def refit(self, lesson: Lesson) -> Self: ...

    def advise(self, context: Context, source: Ints, cells: Cells, advice: Advice) -> Advice:
        """Reads no value past a cell's origin. The context may have new rows and series."""
        ...
