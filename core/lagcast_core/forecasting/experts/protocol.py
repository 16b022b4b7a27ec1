"""What every expert does. They are asked in turn, and each adds to the advice of those before."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution.quantiles import LEVELS, MEDIAN, Q10, Q90, SCORES
from lagcast_core.forecasting.moments import root


@dataclass(frozen=True)
class Advice:
    """About K x N cells: a distribution, and what may move or widen it."""

    mean: Floats
    knots: Floats  # LEVELS x K x N
    settled: Floats  # N: near 0 after a lone jump or a stop, which voids what was learnt
    shifts: Mapping[str, Floats] = field(default_factory=dict)  # of the root, for a rooted series
    # 2 x K x N: the log of a factor for the gaps below the median, and for those above.
    stretch: Floats = field(default_factory=lambda: np.zeros((2, 1, 1)))
    clues: Mapping[str, Floats] = field(default_factory=dict)  # rows x K x N, for later experts

    @classmethod
    def none(cls, cells: Cells) -> "Advice":
        shape = cells.ahead.shape
        return cls(np.zeros(shape), np.zeros((len(LEVELS), *shape)), np.ones(shape[1]))

    def adding(
        self, shifts: Mapping[str, Floats], stretch: Floats | float = 0.0, **clues: Floats
    ) -> "Advice":
        shifts, clues = {**self.shifts, **shifts}, {**self.clues, **clues}
        return replace(self, shifts=shifts, stretch=self.stretch + stretch, clues=clues)

    def standard(self, context: Context, series: Ints) -> tuple[Floats, Floats]:
        """The median and a standard deviation, of the root for a rooted series."""
        profiles = context.profiles
        low, median, high = root(self.knots[[Q10, MEDIAN, Q90]], profiles.rooted[series])
        width = (high - low) / (SCORES[Q90] - SCORES[Q10]) + 0.05 * profiles.change[series]
        return median, width * (self.knots[-1] > self.knots[0])


Example = tuple[Cells, Advice]


class Lesson(NamedTuple):
    """What a refit has to go by."""

    context: Context
    source: Ints  # each series' number at the fit before, or -1
    anew: bool  # so much has changed that what is kept between refits should be learnt again
    examples: Callable[[], list[Example]]  # past cells, as the experts before this one advise them
    explaining: bool  # one of those has found inputs or dates that matter


class Expert(Protocol):
    """A frozen dataclass of arrays and numbers, so that it can be stored. It begins untaught."""

    trust: ClassVar[Mapping[str, float]]  # each of its shifts' weight, until there is a record

    def refit(self, lesson: Lesson) -> Self: ...

    def advise(self, context: Context, source: Ints, cells: Cells, advice: Advice) -> Advice:
        """Reads no value past a cell's origin. The context may have new rows and series."""
        ...
