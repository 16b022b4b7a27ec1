"""A sample of past forecasts, each made by a model that had seen nothing after its origin.

Outcomes are looked up in the history whenever they are wanted, so late ones and corrections count.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.combining.weights import SIGNS, Proposals, Weights, fit_weights
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution.quantiles import LEVELS
from lagcast_core.forecasting.moments import ratio, root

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
        proposals = Proposals(
            np.zeros(0),
            np.zeros(0),
            *(np.zeros((rows, 0), np.float32) for rows in (len(LEVELS), shifts, SIGNS)),
        )
        return cls(
            whole,
            whole,
            whole,
            small,
            np.zeros(0, np.float32),
            np.zeros(0, bool),
            np.zeros((3, 0)),
            proposals,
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
        profiles, outcome = context.profiles, self.outcomes(context)
        known = (
            context.sane(outcome, self.series)
            & (self.proposals.width > 0)
            & (profiles.change[self.series] > 0)
        )
        if not known.any():
            return Weights.default(trust, len(profiles.change))
        record = self.take(known)
        median, width, *_ = record.proposals
        series, rooted = record.series, record.rooted
        outcome = outcome[known]
        # Quantiles stop at zero, and those of counts are rounded: what is lower is all the same.
        whole = (np.bincount(series, outcome % 1) == 0)[series]
        floor = np.where(rooted & (outcome >= 0), whole * 0.5**0.5, -np.inf)
        standard = ((np.maximum(root(outcome, rooted), floor) - median) / width).clip(-1e6, 1e6)
        floor = (floor - median) / width
        # A miss counts in the user's units, against the series' usual change.
        centre, change = np.abs(profiles.centre[series]), profiles.change[series]
        importance = (
            width / change * np.where(rooted, ratio(np.abs(median) + width, centre + change), 1)
        )
        importance = importance.clip(max=20 * np.median(importance))
        evidence = _CAUTION * record._evidence(context, standard)
        return fit_weights(
            trust,
            record.proposals,
            standard.astype(np.float32),
            floor.astype(np.float32),
            importance,
            series,
            context.ids.variable,
            evidence,
        )

    def _evidence(self, context: Context, errors: Floats) -> float:
        """How many independent cells these are worth, given how their errors go together."""
        target, variable = self.origin_step + self.ahead, context.ids.variable[self.series]
        counts = [len(np.unique(codes)) for codes in (target, self.series, variable)]
        steps, series, variables = counts
        errors = errors.clip(-3, 3)
        along = _intraclass(errors, self.origin_step, self.series)
        # Two forecasts of one reading go together anyway, so take each reading once.
        once = np.unique(target * (self.series.max() + 1) + self.series, return_index=True)[1]
        across = _intraclass(errors[once], target[once], variable[once])
        in_time = steps / (1 + along * (context.horizon - 1))
        in_space = variables**0.5 / (across + (1 - across) * variables / series)
        return float(min(in_time * in_space, len(errors) / 2))


def _intraclass(errors: Floats, first: Ints, second: Ints) -> float:
    """The correlation, not centred, between errors that agree in both codes."""
    group = np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
    sizes = np.bincount(group)
    products = np.sum(np.bincount(group, errors) ** 2) - errors @ errors
    return float(
        np.clip(products / max(int(sizes @ (sizes - 1)), 1) / (np.mean(errors**2) + 1e-9), 0.02, 1)
    )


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
