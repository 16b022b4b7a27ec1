"""A sample of past forecasts, each made by a model that had seen nothing after its origin.

Outcomes are looked up in the history whenever they are wanted, so late ones and corrections count.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.combining.weights import Proposals, Weights, fit_weights
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.loss import Outcomes, scorable
from lagcast_core.forecasting.moments import intraclass

WARM_UP, HELD_OUT, LIVE = range(3)  # before there were weights; replayed by a cold fit; served
CAPACITY = 16_000  # cells
_MEMORY = 0.3  # of the history: a forecast so old is kept with a chance lower by a factor of e
_CAUTION = 0.7  # what the evidence is discounted by, as the future differs from the past
_HORIZONS = 4  # for each series and origin, at least


@dataclass(frozen=True)
class Record:
    """Of n cells."""

    series: Ints
    origin_step: Ints
    ahead: Ints
    source: Ints
    luck: Floats  # drawn once: the luckiest are kept longest
    rooted: Bools
    served: Floats  # 3 x n: the mean, and the 80% interval's ends
    proposals: Proposals

    @classmethod
    def empty(cls, shifts: int) -> "Record":
        whole, small = np.zeros(0, np.int32), np.zeros(0, np.int8)
        luck, rooted = np.zeros(0, np.float32), np.zeros(0, bool)
        return cls(
            whole, whole, whole, small, luck, rooted, np.zeros((3, 0)), Proposals.none(shifts)
        )

    def take(self, cells: Ints | Bools) -> "Record":
        return _mapped(lambda column: column[..., cells], self)

    def renumbered(self, source: Ints) -> "Record":
        """For series whose numbers here are `source`, without those that have gone."""
        now = np.full(max(self.series.max(initial=0), source.max()) + 1, -1)
        now[source[source >= 0]] = np.flatnonzero(source >= 0)
        return replace(self, series=now[self.series]).take(now[self.series] >= 0)

    def joined(self, newer: "Record", context: Context) -> "Record":
        both = _mapped(lambda *columns: np.concatenate(columns, -1), self, newer)
        age = context.rows - np.searchsorted(context.history.steps, both.origin_step)
        return both.take(
            np.sort(np.argsort(age / _memory(context) - both.luck, kind="stable")[:CAPACITY])
        )

    def outcomes(self, context: Context) -> Floats:
        return context.outcomes(self.origin_step + self.ahead, self.series)

    def weights(self, context: Context, trust: Mapping[str, float]) -> Weights:
        outcome, proposals = self.outcomes(context), self.proposals
        known = scorable(context, outcome, self.series, proposals.width, proposals.settled)
        if not known.any():
            return Weights.default(trust)
        record = self.take(known)
        outcomes = Outcomes.of(
            context, outcome[known], record.series, record.rooted, *record.proposals[:2]
        )
        evidence = _CAUTION * record._evidence(context, outcomes.value)
        return fit_weights(trust, record.proposals, outcomes, evidence)

    def _evidence(self, context: Context, errors: Floats) -> float:
        """How many independent cells these are worth, given how their errors go together."""
        target, variable = self.origin_step + self.ahead, context.ids.variable[self.series]
        counts = [len(np.unique(codes)) for codes in (target, self.series, variable)]
        steps, series, variables = counts
        errors = errors.clip(-3, 3)
        codes = int(self.series.max()) + 1
        along = intraclass(errors, self.origin_step * codes + self.series)
        # Two forecasts of one reading go together anyway, so take each reading once.
        once = np.unique(target * codes + self.series, return_index=True)[1]
        across = intraclass(errors[once], target[once] * codes + variable[once])
        along, across = np.fmax([along, across], 0.02).clip(max=1)
        in_time = steps / (1 + along * (context.horizon - 1))
        in_space = variables**0.5 / (across + (1 - across) * variables / series)
        return float(min(in_time * in_space, len(errors) / 2))


def cells_to_record(context: Context, first: int, last: int) -> tuple[Cells, Floats]:
    """From those origins, as many as would be kept, and their luck."""
    random = np.random.default_rng([abs(int(context.history.steps[first])), last - first + 1])
    count = len(context.angles)
    room = CAPACITY / (
        count * max(_memory(context), last + 1 - first)
    )  # cells for a series and origin
    horizons = min(max(int(room), _HORIZONS), context.horizon)
    pairs = (last + 1 - first) * count
    chosen = random.choice(
        pairs, min(pairs, max(round(pairs * room / horizons), 32)), replace=False
    )
    origins, series = np.divmod(np.sort(chosen), count)
    cells = context.cells(random, series, first + origins, horizons)
    return cells, random.exponential(size=cells.ahead.size).astype(np.float32)


def _memory(context: Context) -> float:
    return max(_MEMORY * context.rows, 2 * context.horizon)


def _mapped(function: Callable[..., Any], *records: Record) -> Record:
    *columns, proposals = ([getattr(record, f.name) for record in records] for f in fields(Record))
    mapped = [function(*column) for column in columns]
    mapped.append(Proposals(*map(function, *proposals)))
    return Record(*mapped)
