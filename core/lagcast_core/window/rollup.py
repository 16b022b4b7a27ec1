"""A stream's history at a longer step, which reaches further back and further ahead."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lagcast_core.arrays import Bools
from lagcast_core.errors import Conflict, InputError
from lagcast_core.history import History, Ids
from lagcast_core.window.grid import Grid
from lagcast_core.window.rules import Absent, Rules
from lagcast_core.window.steps import DAY, Step

STEPS = 1500  # of history
_WANTED_STEPS = 400  # that a question should span, at most
_LEAST_STEPS = 3
_ROUND = "1ms 10ms 100ms 1s 5s 15s 1min 5min 15min 1h 6h 1d 1w 1mo 1q 1y".split()


def longer_step(step: Step, count: int, period: Step | None, most: int) -> Step:
    """The finest round step at which `count` of these are few, and of which periods are made."""
    if step.unit == "step":
        ladder = [Step(step.count * n * 10**e, "step") for e in range(10) for n in (1, 2, 5)]
    else:
        ladder = [step, *(one for one in map(Step.parse, _ROUND) if one.length > step.length)]
    if period:
        ladder = [one for one in ladder if one == step or _divides(one, period)] + [period]
    for one in ladder:
        if (steps := count * step.length / one.length) <= _WANTED_STEPS:
            return one
    if steps > most - 2:
        cause = f"that is {steps:,.0f} steps of {one}, and the limit is {most:,}"
        raise InputError(cause, field="horizon")
    return one


def _divides(step: Step, period: Step) -> bool:
    if step.unit == period.unit:
        return not period.count % step.count
    return step.length <= DAY <= period.length and not DAY % step.length


def roll_up(
    reread: Callable[[Rules], tuple[Grid, History]],
    rules: Rules,
    grid: Grid,
    ids: Ids,
    zero: Bools,
    step: Step,
) -> tuple[Grid, History]:
    """Of these series, each long step holds the mean of the grid's steps within it.

    `zero` marks the series whose steps without a row count as zero.
    """
    rules = replace(rules, step=step, window=Step(STEPS, "step"), horizon=None, retention=None)
    amounts = zero | (rules.combine == "sum")
    parts = []
    if not amounts.all():
        parts.append((~amounts, *reread(replace(rules, absent="missing")), False))
    if amounts.any():
        absent: Absent = "zero" if zero.any() else "missing"
        parts.append((amounts, *reread(replace(rules, aggregate="sum", absent=absent)), True))
    _, longer, history, _ = parts[0]
    steps = history.steps
    if len(steps) < _LEAST_STEPS:
        raise Conflict(
            f"an answer that spans so long takes a history of {_LEAST_STEPS} steps of {step}"
        )
    held = grid.first_from(longer.starts(steps + 1)) - grid.first_from(longer.starts(steps))
    values = np.full((len(steps), len(ids.location)), np.nan)
    for chosen, _, history, summed in parts:
        source = ids.among(history.ids)
        columns = np.flatnonzero(chosen & (source >= 0))
        found = history.at(steps[:, None], source[columns])
        values[:, columns] = found / held.clip(1)[:, None] if summed else found
    return longer, History(values, steps, ids, longer)
